"""An adviser sees few images, and the rest of its embeddings are imputed."""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from embeddings import domains

import tams
from tams.features.imputation import imputed
from tams.features.linear import accuracy
from tams.features.self_training import label_with_advice
from tams.pipeline import advice, screening
from tams.pipeline.backbones import Backbones, Embeddings
from tams.pipeline.tiers import advised_images


class ImageRows(list):
    def subset(self, rows):
        return torch.stack([self[row] for row in rows])


def test_imputed_embeddings_resemble_the_real_ones_and_known_ones_stay():
    (_, cheap, _), (_, costly, _) = (domains([60] * 5, noise=0.3, seed=seed) for seed in (0, 1))
    rows = torch.arange(0, 300, 6)
    cosines = F.cosine_similarity(imputed(cheap, rows, costly[rows]), costly)
    assert cosines[rows].min() > 0.9999
    assert cosines.mean() > 0.8 > 0.5 > F.cosine_similarity(costly.mean(0, keepdim=True), costly).mean()


def test_an_adviser_helps_more_on_doubtful_images_than_on_random_ones(monkeypatch):
    source, target, labels = domains([80] * 5, noise=1.8)
    costly_source, costly, _ = domains([80] * 5, noise=0.3, seed=1)
    order = torch.randperm(400, generator=torch.Generator().manual_seed(0))
    target, costly, labels = target[order], costly[order], labels[order]
    # An image set here is just its adviser's embeddings.
    splits = SimpleNamespace(
        has_source=True,
        head_images=lambda share: costly_source.features[:50],
        target=ImageRows(costly),
        examples=lambda features: source,
        by_target=lambda label: label(torch.arange(400)),
    )
    backbones = SimpleNamespace(
        embed_splits=lambda *_: Embeddings(source.features, target[:3], target), embed=lambda _, rows, what: rows
    )

    def score(random_images):
        monkeypatch.setattr(advice, "TRIAL_IMAGES", random_images)
        plan = SimpleNamespace(student="cheap", advisers=["costly"], advised_images=120)
        _, view = advice.embed_views(plan, splits, backbones)
        return accuracy(label_with_advice(source, target, [(view.source, view.target)], 10.0), labels)

    assert score(random_images=0) > score(random_images=120) + 0.02


def test_a_run_shows_its_adviser_no_more_and_seeks_strangers_without_it(
    tmp_path, source, target, tiny, backbone, monkeypatch
):
    shown, views, embed, search = set(), [], Backbones.embed, screening.unknown_probabilities

    def spied_embed(self, spec, images, *rest):
        shown.update(images.digests if spec.endswith("@48") else ())
        return embed(self, spec, images, *rest)

    monkeypatch.setattr(Backbones, "embed", spied_embed)
    monkeypatch.setattr(screening, "unknown_probabilities", lambda *a: views.append(len(a[1])) or search(*a))
    run = tams.adapt(source, target, out=tmp_path, **tiny, advisers=[f"{backbone}@48"], advised_images=5)
    assert len(shown & set(run.evidence.target_digests)) == 5 and views == [1]
    assert tams.evaluate(run, target).accuracy > 0.8


@pytest.mark.parametrize(
    ("settings", "images"),
    [({}, 1000), ({"preset": "best"}, None), ({"unknown": True}, None), ({"advised_images": 7}, 7)],
)
def test_the_preset_says_how_many_images_an_adviser_sees(settings, images):
    assert advised_images(tams.Settings(**{"preset": "quick"} | settings)) == images
