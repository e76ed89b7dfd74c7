"""Checks for functions that need a whole graph, not just an operator."""

import math
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext.graph.graph import Graph
from fastgcn_ext.graph.normalise import exact_dtype

_ROUNDING_OF_WEIGHTS = 1e-6
_PROBES = 4


def check_is_graph(g: Any) -> None:
    if not isinstance(g, Graph):
        raise TypeError(f"g must be a Graph, not {type(g).__name__}")


def check_graph(g: Any) -> Tensor:
    """`g` must be a square `Graph` with finite weights, which this returns."""
    check_is_graph(g)
    _checks.check_square("the graph", g.shape)
    weights = g.values
    for extreme in map(float, weights.detach().aminmax() if weights.numel() else ()):
        if not math.isfinite(2 * weights.numel() * extreme):
            raise ValueError(f"the weights and their sum must be finite, but one is {extreme}")
    return weights


def check_undirected(g: Graph, purpose: str) -> None:
    if not asymmetry(g) <= _ROUNDING_OF_WEIGHTS:
        raise ValueError(f"{purpose} needs an undirected graph, with equal weights both ways")


@torch.no_grad()
def asymmetry(g: Graph) -> float:
    """About |A - A^T| / |A|, from u^T A v - v^T A u, which needs no transpose to be prepared."""
    probes = fixed_probes(g, _PROBES)
    images = g @ probes
    if not images.any():
        return 0.0
    images /= images.abs().max()  # squares stay finite
    pairs = probes.t() @ images
    return float((pairs - pairs.t()).norm() / images.norm()) * math.sqrt(
        len(probes) / (_PROBES - 1)
    )


def fixed_probes(g: Graph, count: int) -> Tensor:
    """[N, count]: random signals, the same on every call, whose mean squared length is 1."""
    generator = torch.Generator().manual_seed(0)
    probes = torch.randn(g.shape[0], count, dtype=torch.float32, device="cpu", generator=generator)
    probes = probes.to(g.device, exact_dtype(g))
    return probes.div_(probes.norm() / math.sqrt(count))
