"""The settings of node classification."""

import math
from dataclasses import dataclass
from typing import Literal

from fastgcn_ext.models import GCN
from fastgcn_ext.models.propagation import PropagationName

Scaling = Literal["auto", "rows", "columns", "none"]


@dataclass(frozen=True)
class Recipe:
    """The defaults are those of Kipf and Welling."""

    model: PropagationName = "gcn"
    K: int = 3
    layers: int = 2
    hidden: int = 16
    dropout: float = 0.5
    learning_rate: float = 0.01
    weight_decay: float = 5e-4  # of the first layer only
    epochs: int = 200
    patience: int = 10  # the window of the stopping rule; 0 never stops early
    laplacian_penalty: float = 0.0
    normalize: Scaling = "auto"

    def __post_init__(self) -> None:
        for name in ("learning_rate", "weight_decay", "patience", "laplacian_penalty"):
            if not 0 <= (value := getattr(self, name)) < math.inf:
                raise ValueError(f"{name} must be finite and not negative, not {value}")
        if self.epochs < 1:
            raise ValueError(f"epochs must be at least 1, not {self.epochs}")

    def build(self, features: int, classes: int) -> GCN:
        return GCN(features, self.hidden, classes, self.layers, self.dropout, self.model, self.K)
