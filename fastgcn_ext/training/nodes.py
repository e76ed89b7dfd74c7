"""Full-batch node classification."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam

from fastgcn_ext.graph import Graph
from fastgcn_ext.models import GCN
from fastgcn_ext.training.capture import repeated
from fastgcn_ext.training.recipe import Recipe
from fastgcn_ext.training.task import Task

_UNDER_WAY = 0.95  # the share of its first value to which the validation loss must have fallen


class Epoch(NamedTuple):
    """`loss` is what the step descends; the rest is taken after it, without dropout.

    Both losses include weight decay, and only `loss` the Laplacian penalty.
    """

    epoch: int
    loss: float
    train_accuracy: float
    validation_loss: float
    validation_accuracy: float


@dataclass(frozen=True)
class Run:
    seed: int
    model: GCN  # with the last epoch's weights, in evaluation mode
    history: list[Epoch]
    test_accuracy: float
    seconds: float

    @property
    def validation_accuracy(self) -> float:
        return self.history[-1].validation_accuracy


def train_nodes(
    task: Task, recipe: Recipe, seed: int = 0, on_epoch: Callable[[Epoch], None] | None = None
) -> Run:
    """Train a new model, after seeding torch's generators."""
    torch.manual_seed(seed)
    model = recipe.build(task.x.shape[1], task.classes).to(task.graph.device).eval()
    first_weight = next(model.parameters()).detach()

    def decay() -> float:
        return recipe.weight_decay / 2 * float(torch.linalg.vector_norm(first_weight)) ** 2

    step = training_step(task, recipe, model)
    if isinstance(task.graph, Graph):  # the ranks of a sharded one wait for each other
        step = repeated(step, task.graph.device)
    history: list[Epoch] = []
    decay_loss = decay()
    start = time.perf_counter()
    while len(history) < recipe.epochs and not _should_stop(history, recipe.patience):
        loss, logits = step()
        train_loss, decay_loss = loss.item() + decay_loss, decay()
        if not math.isfinite(train_loss):
            raise ValueError(
                f"the loss is {train_loss} in epoch {len(history) + 1}; lower the learning rate "
                "or normalize the features"
            )
        epoch = Epoch(
            len(history) + 1,
            train_loss,
            task.train.accuracy(logits),
            task.validation.loss(logits).item() + decay_loss,
            task.validation.accuracy(logits),
        )
        history.append(epoch)
        if on_epoch:
            on_epoch(epoch)
    return Run(seed, model, history, task.test.accuracy(logits), time.perf_counter() - start)


def training_step(task: Task, recipe: Recipe, model: GCN) -> Callable[[], tuple[Tensor, Tensor]]:
    """A function that takes one step, and returns the loss before it and the logits after it."""
    parameters: list[Tensor] = list(model.parameters())
    descend = _fused_adam(parameters, recipe.learning_rate)
    operator = model.operator(task.graph)
    loss_and_gradients = task.objective(model, recipe.laplacian_penalty)

    def step() -> tuple[Tensor, Tensor]:
        loss, gradients = loss_and_gradients()
        with torch.no_grad():
            gradients[0] = gradients[0].contiguous().add_(parameters[0], alpha=recipe.weight_decay)
            descend(gradients)
            return loss.detach(), model.activations(task.x, operator)[-1]

    return step


def _should_stop(history: list[Epoch], patience: int) -> bool:
    """The authors' rule: the validation loss has risen above its mean over the epochs before.

    It waits until that loss has begun to fall. At first it can be flat for dozens of epochs, and
    a ripple there would end the run with a model that only guesses.
    """
    if patience == 0 or len(history) < patience + 2:
        return False
    losses = [epoch.validation_loss for epoch in history]
    *before, last = losses[-patience - 1 :]
    return last > fmean(before) and min(losses) < _UNDER_WAY * losses[0]


def _fused_adam(parameters: list[Tensor], learning_rate: float) -> Callable[[list[Tensor]], None]:
    """Adam's step, given the gradients.

    `torch.optim.Adam` imports the compiler, which takes longer than training on Cora does.
    """
    means, squares = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
    steps = [torch.zeros((), device=p.device) for p in parameters]

    def step(gradients: list[Tensor]) -> None:
        # The fused kernel ignores strides.
        gradients = [gradient.contiguous() for gradient in gradients]
        adam(
            parameters, gradients, means, squares, [], steps, fused=True, lr=learning_rate,
            beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False,
        )  # fmt: skip

    return step
