"""The transformer's last block written plainly, with whole attention matrices."""

import torch


def last_input(model, images, hidden=None, mask_token=None):
    """The tokens that enter the last block. `hidden` lists each image's masked patches."""
    patches = model.patch_embed((images - 0.5) / 0.5).clone()
    for image, places in enumerate(() if hidden is None else hidden):
        patches[image, places] = mask_token
    return model.blocks[:-1](model.norm_pre(model._pos_embed(patches)))


def queries_keys_values(model, tokens):
    block = model.blocks[-1]
    joined = block.attn.qkv(block.norm1(tokens)).reshape(*tokens.shape[:2], 3, block.attn.num_heads, -1)
    queries, keys, values = joined.permute(2, 0, 3, 1, 4)
    return block.attn.q_norm(queries), block.attn.k_norm(keys), values


def attend(queries, keys, values, weights=None):
    matrix = (queries @ keys.mT / keys.shape[-1] ** 0.5).softmax(-1)
    return (matrix if weights is None else matrix * weights[:, :, None, :]) @ values


@torch.no_grad()
def entropy_weights(discriminator, keys, prefix=1):
    p = discriminator(keys).sigmoid()
    weights = -p * p.log2() - (1 - p) * (1 - p).log2()
    weights[:, :, :prefix] = 1
    return weights


def finish(model, residual, attended):
    block = model.blocks[-1]
    tokens = residual + block.ls1(block.attn.proj(attended.transpose(1, 2).flatten(2)))
    return model.norm(tokens + block.ls2(block.mlp(block.norm2(tokens))))


def cross_logits(model, discriminator, source, target):
    """Eq. 6, from the tokens that enter the last block."""
    (q_s, k_s, v_s), (q_t, k_t, v_t) = (queries_keys_values(model, tokens) for tokens in (source, target))
    w_s, w_t = (entropy_weights(discriminator, keys, model.num_prefix_tokens) for keys in (k_s, k_t))
    mixed = (attend(q_s, k_t, v_t, w_t) + attend(q_t, k_s, v_s, w_s)) / 2
    return model.head(finish(model, (source + target) / 2, mixed)[:, 0])
