"""Checks for functions that need a whole graph, not just an operator."""

from typing import Any

from fastgcn_ext import _checks
from fastgcn_ext.graph.graph import Graph


def check_graph(g: Any) -> None:
    """`g` must be a square `Graph` with finite weights."""
    if not isinstance(g, Graph):
        raise TypeError(f"g must be a Graph, not {type(g).__name__}")
    _checks.check_square("the graph", g.shape)
    if g.dtype is not None and not g.values.isfinite().all():
        raise ValueError("the graph's weights must be finite, but some are NaN or infinite")
