"""Checks for functions that need a whole graph, not just an operator."""

from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext.graph.graph import Graph
from fastgcn_ext.graph.normalise import exact_dtype

_ROUNDING_OF_WEIGHTS = 1e-6


def check_is_graph(g: Any) -> None:
    if not isinstance(g, Graph):
        raise TypeError(f"g must be a Graph, not {type(g).__name__}")


def check_graph(g: Any) -> None:
    """`g` must be a square `Graph` with finite weights."""
    check_is_graph(g)
    _checks.check_square("the graph", g.shape)
    if g.dtype is not None and not g.values.isfinite().all():
        raise ValueError("the graph's weights must be finite, but some are NaN or infinite")


def check_undirected(g: Graph, purpose: str) -> None:
    if asymmetry(g) > _ROUNDING_OF_WEIGHTS:
        raise ValueError(f"{purpose} needs an undirected graph, with equal weights both ways")


@torch.no_grad()
def asymmetry(g: Graph) -> float:
    """About |A - A^T| / |A|, from one product with each."""
    probe = fixed_probe(g)
    forward, backward = g @ probe, g.t() @ probe
    if torch.equal(forward, backward):
        return 0.0
    scale = torch.maximum(forward.abs().max(), backward.abs().max())  # squares could overflow
    return float(((forward - backward) / scale).norm() / (forward / scale).norm())


def fixed_probe(g: Graph) -> Tensor:
    """A random unit signal that is the same on every call."""
    dtype = exact_dtype(g)
    probe = torch.randn(
        g.shape[0], dtype=dtype, device="cpu", generator=torch.Generator().manual_seed(0)
    )
    return (probe / probe.norm()).to(g.device)
