"""Probes and self-training on embeddings."""

import pytest
import torch
from adaptation.clusters import domains
from sklearn.linear_model import LogisticRegression

from tams.adaptation.clustering import recluster
from tams.adaptation.linear import accuracy, fit_head, spread
from tams.adaptation.neighbours import nearest
from tams.adaptation.self_training import class_mix
from tams.adaptation.warm_start import adapt_head


def adapted(source, target):
    probe = fit_head(source)(target)
    head, beliefs = adapt_head(source, target, [], 10.0, probe)
    return probe, head(target), beliefs


def test_the_head_is_scikit_learns_logistic_regression():
    source, target, _ = domains([20] * 4, noise=1.5)
    centre, scale = source.features.mean(0), spread(source.features)
    reference = LogisticRegression(C=10, tol=1e-8, max_iter=1000).fit(
        (source.features - centre) / scale, source.probabilities.argmax(1), source.weights
    )
    expected = torch.tensor(reference.predict_proba((target - centre) / scale), dtype=torch.float32)
    torch.testing.assert_close(fit_head(source)(target).softmax(1), expected, atol=0.03, rtol=0)


def test_the_head_does_not_depend_on_the_scale_of_the_features():
    source, target, _ = domains([20] * 4)
    small = fit_head(source._replace(features=source.features / 100 + 3))
    torch.testing.assert_close(small(target / 100 + 3), fit_head(source)(target), atol=0.02, rtol=0)


def test_neighbours_found_in_slabs_are_the_true_ones():
    points = torch.randn(1100, 8, generator=torch.Generator().manual_seed(0))
    unit = points / points.norm(dim=1, keepdim=True)
    torch.testing.assert_close(nearest(points, points, 3)[0], (unit @ unit.T).topk(3).values)


def test_self_training_undoes_a_shift():
    source, target, labels = domains([60] * 6, shift=0.9)
    probe, logits, _ = adapted(source, target)
    assert accuracy(probe, labels) < 0.8
    assert accuracy(logits, labels) > 0.95


@pytest.mark.parametrize(
    "counts", [[0, 80, 0, 60, 0, 0, 0, 0], [0, 0, 100, 0, 0, 0, 0, 0], [4, 100, 60, 35, 20, 12, 8, 5], [2] * 8]
)
def test_an_uneven_target_is_not_harmed_and_its_mix_is_found(counts):
    source, target, labels = domains(counts, shift=0.3, noise=0.7)
    probe, logits, beliefs = adapted(source, target)
    assert accuracy(logits, labels) >= accuracy(probe, labels) - 0.01
    assert (class_mix(beliefs) - torch.tensor(counts) / sum(counts)).abs().max() < 0.07


def test_reclustering_leaves_an_uneven_target_alone():
    source, target, _ = domains([200, 10, 10, 0])
    given = fit_head(source)(target).softmax(1)
    assert recluster(source, target, given) is given
