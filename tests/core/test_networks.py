"""The wrappers against timm's own forward, and against whole attention matrices."""

import by_hand
import numpy as np
import pytest
import torch
from torch.testing import assert_close
from toys import save_tiny_resnet, tiny_model

from tams.models.backbones import create_network, wrap
from tams.models.masks import draw_masks
from tams.models.network import Input
from tams.models.transformer import Transformer

FAMILIES = {
    "vit": ("vit_tiny_patch16_224", {}),
    "deit": ("deit_tiny_patch16_224", {}),
    "deit3": ("deit3_small_patch16_224", {}),
    "dinov2": ("vit_small_patch14_dinov2", {}),
    "dinov2 with registers": ("vit_small_patch14_reg4_dinov2", {}),
    "clip": ("vit_base_patch16_clip_224", {}),
    "normalised queries and keys": ("vit_tiny_patch16_224", {"qk_norm": True, "qkv_bias": False}),
}
IMAGES, OTHERS = torch.rand(2, 3, 3, 32, 32, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
MASK = draw_masks(np.random.default_rng(0), 3, 4, 0.4)


@pytest.fixture(params=FAMILIES)
def network(request):
    name, changes = FAMILIES[request.param]
    wrapped = wrap(tiny_model(name, **changes), 32).double()
    assert isinstance(wrapped, Transformer)
    return wrapped


def plain_tokens(network, images, *masking):
    return by_hand.last_input(network.model, network.normalise(images) / 2 + 0.5, *masking)


def opinionated_discriminator(network, gated=False):
    discriminator = network.add_patch_discriminator(dropout=0, gated=gated)
    for parameter in discriminator.parameters():
        parameter.data *= 3
    return discriminator


def test_the_unmasked_path_is_timms(network):
    assert_close(network(IMAGES).logits, network.model(network.normalise(IMAGES)))


def test_cross_attention(network):
    discriminator = opinionated_discriminator(network)
    logits = network.cross_logits(*network.encode([Input(IMAGES), Input(OTHERS)]))
    source, target = plain_tokens(network, IMAGES), plain_tokens(network, OTHERS)
    assert_close(logits, by_hand.cross_logits(network.model, discriminator, source, target))


def test_gated_attention(network):
    discriminator, model = opinionated_discriminator(network, gated=True), network.model
    tokens = plain_tokens(network, IMAGES)
    queries, keys, values = by_hand.queries_keys_values(model, tokens)
    weights = by_hand.entropy_weights(discriminator, keys, network.prefix)
    expected = model.head(by_hand.finish(model, tokens, by_hand.attend(queries, keys, values, weights))[:, 0])
    assert_close(network.eval()(IMAGES).logits, expected)
    assert not torch.allclose(expected, model(network.normalise(IMAGES)), atol=1e-3)


def test_masked_patches_come_out_as_from_the_whole_last_block(network):
    (encoding,) = network.encode([Input(IMAGES, MASK, reconstruct=True)])
    tokens = plain_tokens(network, IMAGES, MASK.hidden, network.mask_token)
    patches = network.model.norm(network.model.blocks[-1](tokens))[:, network.prefix :]
    assert_close(encoding.hidden_tokens, patches[torch.arange(3)[:, None], MASK.hidden])


def with_other_pixels(flags, grid):
    side = 32 // grid
    pixels = flags.view(3, 1, grid, grid).repeat_interleave(side, 2).repeat_interleave(side, 3)
    return torch.where(pixels, OTHERS, IMAGES)


@pytest.mark.parametrize("early", [True, False])
def test_a_transformer_cannot_see_masked_pixels(network, early):
    network.early_mask_tokens = early
    opinionated_discriminator(network, gated=True)
    plain, changed_hidden, changed_visible = (
        network.encode([Input(images, MASK, reconstruct=True)])[0]
        for images in (IMAGES, with_other_pixels(MASK.flags(), 4), with_other_pixels(~MASK.flags(), 4))
    )
    for part in ("logits", "features", "patch_domains", "hidden_tokens"):
        assert torch.equal(getattr(plain, part), getattr(changed_hidden, part))
        assert not torch.equal(getattr(plain, part), getattr(changed_visible, part))


def test_a_resnet_cannot_see_masked_pixels(tmp_path):
    network = create_network(str(save_tiny_resnet(tmp_path)), 3, 32).double().train()
    mask = draw_masks(np.random.default_rng(0), 3, network.grid, 0.5)
    features = network(IMAGES, mask).features
    assert torch.equal(features, network(with_other_pixels(mask.flags(), network.grid), mask).features)
    assert not torch.equal(features, network(with_other_pixels(~mask.flags(), network.grid), mask).features)


@pytest.mark.parametrize(
    ("name", "changes"), [("vit_tiny_patch16_224", {"global_pool": "avg"}), ("vit_base_patch16_siglip_224", {})]
)
def test_other_transformers_serve_without_tokens(name, changes):
    network = wrap(tiny_model(name, **changes), 32).double()
    assert not isinstance(network, Transformer)
    assert_close(network(IMAGES).logits, network.model(network.normalise(IMAGES)))
