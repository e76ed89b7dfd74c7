"""The graph CNN of Defferrard, Bresson and Vandergheynst, which classifies signals on one graph."""

import re
from typing import Literal, NamedTuple, get_args

import torch
from torch import Tensor

from fastgcn_ext import _checks, nn
from fastgcn_ext.coarsening import coarsen, scatter_nodes
from fastgcn_ext.graph import Graph
from fastgcn_ext.spectral import FourierBasis

FilterName = Literal["chebyshev", "spline", "nonparametric"]

DEEP = "GC32-P4-GC64-P4-FC512"
_DEVIATION = 0.1  # of the initial weights, and the value of the initial biases


class Stage(NamedTuple):
    kind: str  # GC, P or FC
    size: int


def parse_architecture(architecture: str) -> list[Stage]:
    """GCk is a graph convolution with k maps, Pk a max pool by k, and FCk a dense layer."""
    stages: list[Stage] = []
    for word in architecture.split("-"):
        match = re.fullmatch(r"(GC|P|FC)([1-9][0-9]*)", word.strip().upper())
        if match is None:
            raise ValueError(f"{word!r} is no layer: an architecture looks like {DEEP}")
        stage = Stage(match[1], int(match[2]))
        if stage.kind == "P" and stage.size.bit_count() != 1:
            raise ValueError(f"a pool's size must be a power of two, unlike {word}")
        if stages and stages[-1].kind == "FC" and stage.kind != "FC":
            raise ValueError(f"{word} cannot follow a dense layer, whose result lies on no graph")
        stages.append(stage)
    return stages


class ChebNet(torch.nn.Module):
    """Maps signals [..., N, in_channels] on `graph`, in its own node order, to class scores.

    Convolutions and dense layers end in a ReLU, dense layers also in dropout, and a last linear
    layer follows the architecture. `seed` is that of the coarsening.
    """

    positions: Tensor

    def __init__(
        self,
        graph: Graph,
        in_channels: int,
        classes: int,
        architecture: str = DEEP,
        filter: FilterName = "chebyshev",
        K: int = 25,
        dropout: float = 0.5,
        seed: int = 0,
    ) -> None:
        super().__init__()
        if filter not in get_args(FilterName):
            raise ValueError(f"filter must be one of {get_args(FilterName)}, not {filter!r}")
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and less than 1, not {dropout}")
        stages = parse_architecture(architecture)
        tree = coarsen(
            graph, sum(size.bit_length() - 1 for kind, size in stages if kind == "P"), seed
        )
        if not len(tree.positions):
            raise ValueError("the graph has no nodes, so there is no signal to classify")
        self.register_buffer("positions", tree.positions)
        self.in_channels = _checks.checked_count("in_channels", in_channels, 1)
        self.padded_nodes = len(tree.real[0])

        self.features = torch.nn.Sequential()
        level, width = 0, in_channels
        for kind, size in stages:
            if kind == "GC":
                conv = _convolution(filter, tree.graphs[level], width, size, K)
                self.features.extend([conv, torch.nn.ReLU()])
                width = size
            elif kind == "P":
                # Ahead of the ReLU, with which it commutes, so that the ReLU has less to do.
                follows_relu = bool(self.features) and isinstance(self.features[-1], torch.nn.ReLU)
                pool = nn.MaxPool(tree.real[level], size)
                self.features.insert(len(self.features) - follows_relu, pool)
                level += size.bit_length() - 1

        self.classifier = torch.nn.Sequential()
        width *= len(tree.real[level])
        for size in (size for kind, size in stages if kind == "FC"):
            dense = torch.nn.Linear(width, size)
            self.classifier.extend([dense, torch.nn.ReLU(), torch.nn.Dropout(dropout)])
            width = size
        self.classifier.append(torch.nn.Linear(width, _checks.checked_count("classes", classes, 1)))
        self.to(graph.device).reset_parameters()

    def reset_parameters(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.ChebConv):
                _initialise(layer, len(layer.lins) * layer.in_channels)
            elif isinstance(layer, nn.SplineFilterConv | nn.NonParametricConv):
                _initialise(layer, layer.in_channels)
            elif isinstance(layer, torch.nn.Linear):
                _initialise(layer, layer.in_features)

    def forward(self, x: Tensor) -> Tensor:
        _checks.check_features("x", x, len(self.positions), self.positions.device)
        if x.size(-1) != self.in_channels:
            raise ValueError(f"x has {x.size(-1)} features, but the model takes {self.in_channels}")
        x = self.features(scatter_nodes(x, self.positions, self.padded_nodes))
        return self.classifier(x.flatten(-2))


class _ChebConvOnGraph(torch.nn.Module):
    """A `ChebConv` whose graph moves and is saved with it."""

    def __init__(self, graph: Graph, in_channels: int, out_channels: int, K: int) -> None:
        super().__init__()
        self.conv = nn.ChebConv(in_channels, out_channels, K)
        self.register_buffer("edge_index", graph.edge_index)
        self.register_buffer("edge_weight", graph.values.to(torch.get_default_dtype()))

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x, self.edge_index, self.edge_weight, lambda_max=2.0)


def _convolution(
    filter: FilterName, graph: Graph, in_channels: int, out_channels: int, K: int
) -> torch.nn.Module:
    if filter == "chebyshev":
        return _ChebConvOnGraph(graph, in_channels, out_channels, K)
    basis = FourierBasis(graph).to(torch.get_default_dtype())
    if filter == "spline":
        return nn.SplineFilterConv(in_channels, out_channels, basis, K)
    return nn.NonParametricConv(in_channels, out_channels, basis)


def _initialise(layer: torch.nn.Module, fan_in: int) -> None:
    # The paper has no cap. Then wide layers start so loud that the first steps kill most ReLUs.
    deviation = min(_DEVIATION, fan_in**-0.5)
    for name, parameter in layer.named_parameters():
        if name == "bias":
            torch.nn.init.constant_(parameter, _DEVIATION)
        else:
            torch.nn.init.trunc_normal_(parameter, 0, deviation, -2 * deviation, 2 * deviation)
