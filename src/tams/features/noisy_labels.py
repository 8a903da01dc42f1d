"""Another classifier's predictions as noisy labels, cleaned on embeddings of the target alone.

Its mistakes are scattered among images that look alike, so what the other images say of one outvotes them.
"""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from sklearn.metrics import mutual_info_score
from torch import Tensor

from tams.features.class_prior import effective_classes, perplexity
from tams.features.diffusion import joined
from tams.features.estimate import MOST_SKILL, Estimate
from tams.features.linear import accuracy
from tams.features.neighbours import Graph, neighbours_for
from tams.features.pseudo_labels import NEIGHBOURS, SMOOTHING, standardised

# The ridge's penalty, as a share of the total variance. More lets the widest directions, often style, decide.
RIDGE = 0.002
ROUNDS = 10
# Where classes are not clusters, the rounds drift to clusters of style, which say less about the noisy labels.
# Cleaning is undone if the others' cleaned labels tell of an image's noisy one under this share of what their
# noisy labels do, in mutual information.
VETO = 0.8
# With this many images to a class, the others' vote and the classifier's weigh the same.
TELLING_SIZE = 4


def cleaned_labels(views: Sequence[Tensor], noisy: Tensor) -> Tensor:
    """Class probabilities, from embeddings and noisy probabilities. A row of zeros is an image with no label."""
    features, classes = joined(views), noisy.shape[1]
    told = noisy.any(1, keepdim=True)
    noisy = torch.where(told, noisy, F.normalize(noisy.sum(0) + 1e-6, p=1, dim=0))
    by_the_others = _leave_one_out_ridge(features)
    graph = Graph(features, neighbours_for(len(features) / classes, NEIGHBOURS))
    labels = noisy
    for _ in range(ROUNDS):
        looks = standardised(by_the_others(_contrasts(labels))).softmax(1)
        looks = looks.lerp(graph.average(looks), SMOOTHING)
        # Bayes's rule with the classifier's confusions, so it keeps its say where it is seldom contradicted.
        confusion = F.normalize(looks.T @ noisy + 1 / classes, p=1)
        probabilities = F.normalize(looks * (noisy @ confusion.T), p=1)
        labels = F.normalize(probabilities**2, p=1)

    def information(labels: Tensor) -> float:
        guesses = by_the_others(labels - labels.mean(0)) + labels.mean(0)
        return mutual_info_score(guesses.argmax(1), noisy.argmax(1))

    if information(probabilities) < VETO * information(F.one_hot(noisy.argmax(1), classes).float()):
        return noisy
    class_size = len(noisy) / effective_classes(noisy)
    return noisy.lerp(probabilities, class_size / (class_size + TELLING_SIZE))


def estimate_from_teacher(features: Tensor, logits: Tensor, noisy: Tensor) -> Estimate:
    """A guess, with no source to bound it. An overruled label is a toss-up, and neighbours have to concur."""
    labels, classes = logits.argmax(1), logits.shape[1]
    graph = Graph(joined([features]), neighbours_for(len(labels) / classes, NEIGHBOURS))
    concurring = accuracy(graph.average(F.one_hot(labels, classes).float()), labels)
    guess = concurring * (1 + accuracy(noisy, labels)) / 2
    return Estimate(min(max(guess, 1 / classes), MOST_SKILL), 0.0, 1.0)


def _contrasts(labels: Tensor) -> Tensor:
    """A shift makes a classifier neglect some classes. Those are lifted, as far as all classes seem present."""
    evenness = perplexity(labels.mean(0)) / labels.shape[1]
    return (labels - labels.mean(0)) / (labels.std(0, correction=0) + 1e-3) ** evenness


def _leave_one_out_ridge(features: Tensor) -> Callable[[Tensor], Tensor]:
    """Ridge regression's fit to centred values, less each image's own part in it."""
    scatter = features.T @ features
    penalty = RIDGE * scatter.trace().clamp_min(1e-6) * torch.eye(len(scatter))
    dual = torch.linalg.solve(scatter + penalty, features.T).T
    leverage = (dual * features).sum(1, keepdim=True)
    return lambda values: dual @ (features.T @ values) - leverage * values
