"""The settings of node classification."""

from dataclasses import dataclass
from typing import Any, Literal

import torch

from fastgcn_ext._checks import checked_count
from fastgcn_ext.models import GCN
from fastgcn_ext.models.propagation import PropagationName, propagation_of

Scaling = Literal["auto", "rows", "columns", "none"]

LAYER_BYTES = 1 << 13  # the Python objects of a module and its autograd nodes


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
        checked_count("K", self.K, 1)
        checked_count("num_layers", self.layers, 1)
        check_schedule(self, "learning_rate", "weight_decay", "patience", "laplacian_penalty")

    def build(self, features: int, classes: int) -> GCN:
        return GCN(features, self.hidden, classes, self.layers, self.dropout, self.model, self.K)

    def training_bytes(self, nodes: int, features: int, classes: int) -> int:
        """About the peak of training, beyond the data."""
        terms = propagation_of(self.model, self.K).terms or 1
        inner = self.layers - 1
        weights = self.hidden * (features + (inner - 1) * self.hidden + classes)
        weights = terms * (weights if inner else features * classes)
        activations = nodes * (inner * self.hidden + classes)
        # A weight has two moments and a gradient, and an activation is kept before and after
        # dropout; each has two temporaries too.
        return 4 * (6 * weights + 4 * activations) + LAYER_BYTES * self.layers * terms


def check_schedule(recipe: Any, *amounts: str) -> None:
    """A recipe needs an epoch or more, and its named amounts must be finite and not negative."""
    for name in amounts:
        if not 0 <= (value := getattr(recipe, name)) <= torch.finfo(torch.float32).max:
            raise ValueError(f"{name} must be finite in float32 and not negative, not {value}")
    if recipe.epochs < 1:
        raise ValueError(f"epochs must be at least 1, not {recipe.epochs}")
