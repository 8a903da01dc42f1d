"""Predicting a costly backbone's embeddings from a cheap one's, by kernel ridge regression."""

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.features.neighbours import SLAB

# A Gaussian kernel so wide that every image has a say, and little ridge: embeddings are not noisy labels.
KERNEL_SHARPNESS, RIDGE = 2.0, 0.1


def imputed(features: Tensor, rows: Tensor, known: Tensor) -> Tensor:
    """An embedding of unit length for each row of `features`, given the `known` ones of its `rows`."""
    features, known = F.normalize(features), F.normalize(known)
    features, mean = F.normalize(features - features[rows].mean(0)), known.mean(0)
    examples = features[rows]

    def kernel(queries: Tensor) -> Tensor:
        return (KERNEL_SHARPNESS * (queries @ examples.T - 1)).exp()

    weights = torch.linalg.solve(kernel(examples) + RIDGE * torch.eye(len(rows)), known - mean)
    predicted = torch.cat([kernel(slab) @ weights for slab in features.split(SLAB)]) + mean
    return F.normalize(predicted).index_copy(0, rows, known)
