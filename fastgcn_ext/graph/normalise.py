"""The propagation matrices of GCN and ChebNet, by PyG's rules."""

from typing import Any, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext._modes import is_plain
from fastgcn_ext.graph.adjacency import Adjacency
from fastgcn_ext.graph.conversion import bare_indices
from fastgcn_ext.ops.guards import checked_batch

A = TypeVar("A", bound=Adjacency)

# What becomes of the self loops that a node already has when GCN adds one.
LoopRule = Literal["keep their sum", "keep the last", "add to them"]


def gcn_norm(g: A, improved: bool = False, add_self_loops: bool = True) -> A:
    """D^-1/2 (A + I) D^-1/2, where D holds in-degrees; `improved` adds 2 I.

    A node that has a self loop keeps it in place of the added one.
    """
    fill = (2.0 if improved else 1.0) if add_self_loops else None
    return gcn_operator(g, fill, "keep their sum", exact_dtype(g))


def laplacian(g: A, normalization: str | None = "sym") -> A:
    """I - D^-1/2 A D^-1/2 ("sym"), I - A D^-1 ("rw") or D - A (None).

    Self loops are dropped, and D holds out-degrees.
    """
    return _laplacian(g, normalization, exact_dtype(g))


def scaled_laplacian(
    g: A, normalization: str | None = "sym", lambda_max: float | Tensor | None = None
) -> A:
    """2 L / lambda_max - I. By default `lambda_max` is twice the largest entry of L."""
    return cheb_operator(g, normalization, lambda_max, None, exact_dtype(g))


def gcn_operator(g: A, fill: float | None, rule: LoopRule, dtype: torch.dtype) -> A:
    """`gcn_norm` with added loops of weight `fill`, if any, computed in `dtype`."""

    def make() -> A:
        _checks.check_square("the graph", g.shape)
        a, loops = g.astype(dtype), None
        if fill is not None and rule != "add to them":
            a, loops = a.without_loops(), a.loop_weights(fill, rule == "keep the last")
        degrees = a.row_sums()
        if fill is not None:
            loops = torch.full_like(degrees, fill) if loops is None else loops
            degrees = degrees + loops
        scale = _inverse_root(a, degrees)
        return a.scaled(scale, scale, None if loops is None else scale * loops * scale)

    return g.derived(("gcn", fill, rule, dtype), make)


def cheb_operator(
    g: A, normalization: str | None, lambda_max: Any, batch: Tensor | None, dtype: torch.dtype
) -> A:
    """`scaled_laplacian` in `dtype`; `batch` names the graph of each node, each with its value."""
    check_normalization(normalization)
    if _is_fixed_number(lambda_max):
        lambda_max = float(lambda_max)  # under which the result can be remembered
    if lambda_max is None or isinstance(lambda_max, int | float):
        return g.derived(
            ("cheb", normalization, lambda_max, dtype),
            lambda: _rescale(_laplacian(g, normalization, dtype), lambda_max, None),
        )
    matrix = g.derived(
        ("laplacian", normalization, dtype), lambda: _laplacian(g, normalization, dtype)
    )
    return _rescale(matrix, lambda_max, batch)


def check_normalization(normalization: Any) -> None:
    if normalization not in ("sym", "rw", None):
        raise ValueError(f"normalization must be 'sym', 'rw' or None, not {normalization!r}")


def _is_fixed_number(value: Any) -> bool:
    if not isinstance(value, Tensor):
        return isinstance(value, np.generic)
    return is_plain(value) and value.is_cpu and value.numel() == 1 and not value.requires_grad


def exact_dtype(g: Any) -> torch.dtype:
    """A type that loses nothing, whatever features the result will meet."""
    if not isinstance(g, Adjacency):
        raise TypeError(f"g must be a Graph, not {type(g).__name__}")
    return torch.float64 if g.device.type in ("cpu", "cuda") else torch.float32


def _laplacian(g: A, normalization: str | None, dtype: torch.dtype) -> A:
    check_normalization(normalization)
    _checks.check_square("the graph", g.shape)
    a = g.astype(dtype).without_loops()
    degrees = a.column_sums()
    ones = torch.ones_like(degrees)
    if normalization is None:
        return a.scaled(-ones, ones, degrees)
    if normalization == "rw":
        return a.scaled(-ones, _reciprocal(degrees), ones)
    scale = _inverse_root(a, degrees)
    return a.scaled(-scale, scale, ones)


def _rescale(matrix: A, lambda_max: Any, batch: Tensor | None) -> A:
    ones = torch.ones(matrix.shape[0], dtype=matrix.dtype, device=matrix.device)
    if lambda_max is None:
        lambda_max = 2 * matrix.largest_value()
    else:
        lambda_max = _per_node(lambda_max, batch, ones)
    return matrix.scaled(ones, _reciprocal(lambda_max / 2) * ones, -ones)


def _per_node(lambda_max: Any, batch: Tensor | None, ones: Tensor) -> Tensor:
    if isinstance(lambda_max, int | float):
        if not 0 <= lambda_max < float("inf"):
            raise ValueError(f"lambda_max must be finite and not negative, not {lambda_max}")
        return ones * lambda_max
    lambda_max = torch.as_tensor(lambda_max, dtype=ones.dtype, device=ones.device).flatten()
    if lambda_max.size(0) == 1:
        return lambda_max
    if batch is None:
        raise ValueError(f"lambda_max has {len(lambda_max)} values, so it needs `batch`")
    _checks.check_tensor("batch", batch)
    if batch.dtype not in (torch.int64, torch.int32):
        raise TypeError(f"batch must be int64 or int32, not {batch.dtype}")
    _checks.check_device("batch", batch, ones.device)
    _checks.check_shape("batch", batch, ones.shape)
    batch = checked_batch(bare_indices(batch), lambda_max.size(0))
    # Unlike indexing, an embedding sums its gradient in a fixed order.
    return torch.nn.functional.embedding(batch, lambda_max.unsqueeze(1)).squeeze(1)


# Both are 0 at 0. The inner mask keeps the gradient there finite.
def _reciprocal(values: Tensor) -> Tensor:
    is_zero = values == 0
    return values.masked_fill(is_zero, 1).reciprocal().masked_fill(is_zero, 0)


def _inverse_root(a: Adjacency, degrees: Tensor) -> Tensor:
    is_zero = a.zero_degrees(degrees)
    if is_zero is None:
        return degrees.rsqrt()
    return degrees.masked_fill(is_zero, 1).rsqrt().masked_fill(is_zero, 0)
