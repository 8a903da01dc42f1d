"""Cleaning another classifier's labels on embeddings alone."""

import torch
import torch.nn.functional as F
from embeddings import domains

from tams.features.linear import accuracy
from tams.features.noisy_labels import cleaned_labels


def mistaken(labels, classes, share, towards=None):
    generator = torch.Generator().manual_seed(0)
    others = torch.randint(classes, labels.shape, generator=generator) if towards is None else towards
    return F.one_hot(
        torch.where(torch.rand(len(labels), generator=generator) < share, others, labels), classes
    ).float()


def test_a_class_that_the_classifier_neglects_is_recovered():
    _, target, labels = domains([60] * 6)
    noisy = torch.where((labels == 5)[:, None], mistaken(labels, 6, 0.7, towards=0), mistaken(labels, 6, 0))
    assert accuracy(cleaned_labels([target], noisy), labels) > 0.95


def test_absent_classes_stay_absent():
    _, target, labels = domains([80, 80] + [0] * 10)
    assert accuracy(cleaned_labels([target], mistaken(labels, 12, 0.3)), labels) > 0.98


def test_a_right_classifier_keeps_its_say_where_the_features_are_weak():
    _, target, labels = domains([100] * 4, noise=1.5)
    assert accuracy(cleaned_labels([target], mistaken(labels, 4, 0)), labels) > 0.95


def test_images_without_a_label_get_their_neighbours():
    _, target, labels = domains([40] * 4)
    noisy = mistaken(labels, 4, 0) * (torch.arange(160) % 2)[:, None]
    assert accuracy(cleaned_labels([target], noisy), labels) > 0.98


def test_labels_stand_where_the_clusters_are_styles():
    _, styles, _ = domains([80] * 5, seed=1)
    _, faint, labels = domains([80] * 5, noise=3)
    shuffled = torch.randperm(400, generator=torch.Generator().manual_seed(0))
    assert accuracy(cleaned_labels([6 * styles[shuffled] + faint], mistaken(labels, 5, 0)), labels) == 1


def test_one_image_keeps_its_label():
    assert cleaned_labels([torch.ones(1, 8)], torch.tensor([[0.0, 1.0, 0.0]])).argmax() == 1
