"""The paper's objective in gated mode, written plainly: eager float32, whole passes, Pillow for each image."""

import copy
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, RandomSampler
from torchvision import transforms

from benchmarks.plain.inference import WORKERS, Files

MASK_RATIO, THRESHOLD, EMA = 0.4, 0.5, 0.99


class Augment:
    """A weak and a strong view of one image."""

    def __init__(self, size: int) -> None:
        self.crop = transforms.Compose(
            [
                transforms.Resize((size * 9 // 8,) * 2),
                transforms.RandomCrop(size),
                transforms.RandomHorizontalFlip(),
            ]
        )
        jitter = transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8)
        self.colour = transforms.Compose([jitter, transforms.RandomGrayscale(0.2)])
        self.finish = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.5, 0.5)])

    def __call__(self, image: Image.Image) -> tuple[Tensor, Tensor]:
        weak = self.crop(image)
        return self.finish(weak), self.finish(self.colour(weak))


def batches(paths: Sequence[Path], size: int, batch: int, steps: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Weak views, strong views and labels."""
    names = sorted({path.parent.name for path in paths})
    labels = torch.tensor([names.index(path.parent.name) for path in paths])
    sampler = RandomSampler(paths, num_samples=batch * steps)
    for (weak, strong), rows in DataLoader(
        Files(paths, Augment(size)), batch, sampler=sampler, num_workers=WORKERS
    ):
        yield weak, strong, labels[rows]


def reverse(values: Tensor) -> Tensor:
    return 2 * values.detach() - values


def discriminator(width: int, hidden: int) -> nn.Module:
    layers = [(nn.Linear(inputs, hidden), nn.ReLU(), nn.Dropout()) for inputs in (width, hidden)]
    return nn.Sequential(*layers[0], *layers[1], nn.Linear(hidden, 1))


def domain_loss(source: Tensor, target: Tensor) -> Tensor:
    return (F.softplus(-source).mean() + F.softplus(target).mean()) / 2


class GatedViT(nn.Module):
    def __init__(self, vit: Any) -> None:
        super().__init__()
        self.vit, head_size = vit, vit.blocks[-1].attn.head_dim
        self.mask_token = nn.Parameter(torch.zeros(vit.embed_dim))
        self.patch_discriminator = discriminator(head_size, head_size)

    def forward(self, images: Tensor, hidden: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Logits, every output token, and the patch discriminator's logits."""
        vit, prefix = self.vit, self.vit.num_prefix_tokens
        patches = vit.patch_embed(images)
        if hidden is not None:
            patches = torch.where(hidden[..., None], self.mask_token, patches)
        tokens = vit.blocks[:-1](vit.norm_pre(vit._pos_embed(patches)))

        block = vit.blocks[-1]
        projected = block.attn.qkv(block.norm1(tokens)).unflatten(-1, (3, block.attn.num_heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)
        domains = self.patch_discriminator(reverse(keys[:, :, prefix:]))[..., 0]
        entropy = torch.distributions.Bernoulli(logits=domains.detach(), validate_args=False).entropy()
        attention = (queries @ keys.mT * block.attn.scale).softmax(-1)
        attention = attention * F.pad(entropy / math.log(2), (prefix, 0), value=1.0)[:, :, None]
        tokens = tokens + block.ls1(block.attn.proj((attention @ values).transpose(1, 2).flatten(2)))
        tokens = vit.norm(tokens + block.ls2(block.mlp(block.norm2(tokens))))
        return vit.head(tokens[:, 0]), tokens, domains


def train(
    vit: Any, source: Sequence[Path], target: Sequence[Path], batch: int, steps: int, device: torch.device
) -> Iterator[float]:
    """Yield each step's loss. The student sees the source and the masked target, and the teacher the target."""
    size, patch = vit.patch_embed.img_size[0], vit.patch_embed.patch_size[0]
    student, decoder = GatedViT(vit), nn.Linear(vit.embed_dim, 3 * patch**2)
    critic = discriminator(vit.embed_dim, vit.embed_dim // 4)
    trained = nn.ModuleList([student, decoder, critic]).to(device).train()
    teacher = copy.deepcopy(student).requires_grad_(False).eval()
    optimiser = torch.optim.SGD(trained.parameters(), lr=0.003, momentum=0.9)

    for from_source, from_target in zip(*(batches(p, size, batch, steps) for p in (source, target)), strict=True):
        images, labels, weak, strong = (part.to(device) for part in (*from_source[1:], *from_target[:2]))
        confidence, guesses = teacher(weak)[0].softmax(1).max(1)
        hidden = torch.rand(batch, vit.patch_embed.num_patches, device=device) < MASK_RATIO
        source_logits, source_tokens, source_domains = student(images)
        logits, tokens, domains = student(strong, hidden)

        adversarial = domain_loss(critic(reverse(source_tokens[:, 0])), critic(reverse(tokens[:, 0])))
        distillation = (F.cross_entropy(logits, guesses, reduction="none") * (confidence >= THRESHOLD)).mean()
        pixels = F.unfold(strong, patch, stride=patch).mT
        reconstruction = F.l1_loss(decoder(tokens[:, vit.num_prefix_tokens :])[hidden], pixels[hidden])
        beliefs = logits.softmax(1).clamp_min(1e-12)
        information = torch.special.entr(beliefs.mean(0)).sum() - torch.special.entr(beliefs).sum(1).mean()
        loss = (
            F.cross_entropy(source_logits, labels)
            + 0.1 * (adversarial + distillation + reconstruction - information)
            + 0.01 * domain_loss(source_domains, domains)
        )

        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(trained.parameters(), 1.0)
        optimiser.step()
        for average, parameter in zip(teacher.parameters(), student.parameters(), strict=True):
            average.mul_(EMA).add_(parameter.detach(), alpha=1 - EMA)
        yield loss.item()
