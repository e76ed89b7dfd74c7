"""Classifying MNIST digits with a graph CNN."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fastgcn_ext._checks import checked_count
from fastgcn_ext.data.capacity import check_fits
from fastgcn_ext.data.mnist import CLASSES, SIDE, Digits, Signals, pixel_graph
from fastgcn_ext.models.chebnet import DEEP, ChebNet, FilterName, parse_architecture
from fastgcn_ext.training.recipe import LAYER_BYTES, check_schedule

BATCH = 100
MOMENTUM = 0.9
DECAY = 0.95  # of the learning rate, after each epoch


@dataclass(frozen=True)
class DigitRecipe:
    """The defaults are those of Defferrard, Bresson and Vandergheynst."""

    architecture: str = DEEP
    filter: FilterName = "chebyshev"
    K: int = 25
    dropout: float = 0.5
    learning_rate: float = 0.03
    weight_decay: float = 5e-4  # of the dense layers only
    epochs: int = 20

    def __post_init__(self) -> None:
        parse_architecture(self.architecture)
        checked_count("K", self.K, 1)
        check_schedule(self, "learning_rate", "weight_decay")

    def build(self) -> ChebNet:
        shape = self.architecture, self.filter, self.K, self.dropout
        return ChebNet(pixel_graph(), 1, CLASSES, *shape)

    def training_bytes(self) -> int:
        """About the peak of a training step."""
        stages = parse_architecture(self.architecture)
        # Every node of the coarsest graph stands for a full block of the finest, real or not.
        nodes = max(SIDE * SIDE, math.prod(size for kind, size in stages if kind == "P"))
        width, weights, activations, modules = 1, 0, nodes, 0
        for kind, size in [*stages, ("FC", CLASSES)]:
            if kind == "P":
                nodes //= size
                continue
            if kind == "FC":
                weights, nodes = weights + nodes * width * size, 1
            else:
                terms = nodes if self.filter == "nonparametric" else self.K
                weights, modules = weights + terms * width * size, modules + terms
            width, activations = size, activations + nodes * size
        return 4 * (5 * weights + 5 * BATCH * activations) + LAYER_BYTES * modules

    def optimizer(self, model: ChebNet) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = [
            {"params": model.features.parameters()},
            {"params": model.classifier.parameters(), "weight_decay": self.weight_decay},
        ]
        return torch.optim.SGD(groups, self.learning_rate, MOMENTUM, fused=True)


class Epoch(NamedTuple):
    loss: float  # the mean over its batches, without the weight decay
    validation_accuracy: float
    seconds: float


class DigitRun(NamedTuple):
    seed: int
    model: ChebNet
    history: list[Epoch]
    test_accuracy: float

    @property
    def seconds(self) -> float:
        return sum(epoch.seconds for epoch in self.history)

    @property
    def validation_accuracy(self) -> float:
        return self.history[-1].validation_accuracy


def train_digits(
    data: Digits,
    recipe: DigitRecipe,
    seed: int = 0,
    device: torch.device | str = "cpu",
    on_batch: Callable[[], None] = lambda: None,
    on_epoch: Callable[[int, Epoch], None] = lambda number, epoch: None,
) -> DigitRun:
    """Trains a model and tests its last weights."""
    what = f"{recipe.architecture} with K = {recipe.K:,}"
    check_fits(what, recipe.training_bytes(), torch.device(device))
    torch.manual_seed(seed)
    model = recipe.build().to(device)
    train, validation, test = (Signals(x.to(device), labels.to(device)) for x, labels in data)
    optimizer = recipe.optimizer(model)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, DECAY)
    history: list[Epoch] = []
    for number in range(1, recipe.epochs + 1):
        start, losses = time.perf_counter(), []
        model.train()
        for batch in torch.randperm(len(train.x)).to(device).split(BATCH):
            losses.append(train_step(model, optimizer, train.x[batch], train.labels[batch]))
            on_batch()
        loss, seconds = float(torch.stack(losses).mean()), time.perf_counter() - start
        if not math.isfinite(loss):
            raise ValueError(f"training diverged in epoch {number}: lower the learning rate")
        schedule.step()
        history.append(Epoch(loss, accuracy(model, validation), seconds))
        on_epoch(number, history[-1])
    return DigitRun(seed, model, history, accuracy(model, test))


def train_step(
    model: torch.nn.Module, optimizer: torch.optim.Optimizer, x: Tensor, labels: Tensor
) -> Tensor:
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(x), labels)
    loss.backward()
    optimizer.step()
    return loss.detach()


@torch.no_grad()
def accuracy(model: torch.nn.Module, signals: Signals) -> float:
    model.eval()
    predicted = torch.cat([model(x).argmax(1) for x in signals.x.split(BATCH)])
    return int((predicted == signals.labels).sum()) / len(predicted)
