"""What one layer costs on a graph, and where its time goes."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

import fastgcn_ext as fg
from fastgcn_ext._native import accumulator
from fastgcn_ext.graph.normalise import cheb_operator, gcn_operator
from fastgcn_ext.profiling import footprint
from fastgcn_ext.profiling.kernels import build_graph
from fastgcn_ext.profiling.layers import Layer, Step, warm_up
from fastgcn_ext.profiling.memory import peak_memory
from fastgcn_ext.profiling.rows import OURS, Row, Settings
from fastgcn_ext.profiling.subject import Subject
from fastgcn_ext.profiling.timing import Contender, race, timed


@dataclass(frozen=True)
class Pass:
    """The kernels fuse the two kinds of work, so the sparse part is also timed alone."""

    seconds: float
    sparse_seconds: float
    dense_seconds: float  # the rest

    @staticmethod
    def of(seconds: float, sparse_alone: float) -> "Pass":
        sparse = min(seconds, sparse_alone)
        return Pass(seconds, sparse, seconds - sparse)


@dataclass(frozen=True)
class LayerCost:
    row: Row
    forward: Pass
    backward: Pass
    operations: int  # floating-point, in both passes
    predicted_bytes: int
    peak_bytes: int | None  # from the edges to the end of the first backward pass

    def as_dict(self) -> dict[str, Any]:
        figures = asdict(self)
        del figures["row"]
        return {**self.row.as_dict(), **figures}


def layer_cost(layer: Layer, subject: Subject, settings: Settings) -> LayerCost:
    warm_up(subject.device)
    with peak_memory(subject.device) as peak:
        graph, building = build_graph(subject)
        step = Step(layer, subject, settings)
        forward = partial(step.module, step.x, graph)
        first = timed(step.contender(OURS, forward).call, subject.device)[1]
    passes = _passes(step, graph)
    row = step.race(forward, step.hand_written(), step.pyg())
    row.preparation_seconds = building + max(0.0, first - row.ours.seconds)
    sparse = 2 * layer.work.products * subject.entries * layer.work.columns
    dense = 6 * (layer.K or 1) * subject.nodes * layer.in_channels * layer.out_channels
    predicted = footprint.predict(layer, subject.nodes, subject.entries, settings.dtype)
    return LayerCost(row, *passes, sparse + dense, predicted, peak.added)


def _passes(step: Step, graph: fg.Graph) -> tuple[Pass, Pass]:
    # The layer's own operator, which the graph remembers: no second copy is made.
    dtype, K = accumulator(step.x.dtype), step.layer.K
    propagate: Callable[[fg.Graph, Tensor], Tensor] = fg.spmm
    if K is None:
        operator = gcn_operator(graph, 1.0, "keep their sum", dtype)
    else:
        operator = cheb_operator(graph, "sym", None, None, dtype)
        propagate = partial(fg.cheb_filter, coefficients=step.grad.new_ones(K))
    out = step.module(step.x, graph)
    parts: dict[str, Callable[[], object]] = {
        "forward": partial(step.module, step.x, graph),
        "sparse forward": partial(propagate, operator, step.x.detach()),
        "backward": partial(torch.autograd.grad, out, step.leaves, step.grad, retain_graph=True),
        "sparse backward": partial(propagate, operator.t(), step.grad),
    }
    contenders = (Contender.unchecked(name, call) for name, call in parts.items())
    found = race(contenders, step.subject.device, step.settings.budget)
    forward, backward = (
        Pass.of(found[name].seconds, found[f"sparse {name}"].seconds)
        for name in ("forward", "backward")
    )
    return forward, backward
