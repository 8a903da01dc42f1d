"""The perceptron that tells source from target."""

from torch import Tensor, nn


class Discriminator(nn.Sequential):
    """Gives a logit, positive for the source, for each vector along the last dimension; or `outputs` logits."""

    def __init__(self, width: int, hidden: int, dropout: float = 0.5, outputs: int = 1) -> None:
        super().__init__(
            nn.Linear(width, hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, outputs),
        )

    def forward(self, vectors: Tensor) -> Tensor:
        return super().forward(vectors).squeeze(-1)
