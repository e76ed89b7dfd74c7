"""Products, polynomial filters and convolutions on a prepared graph.

All are differentiable in every tensor, the graph's values included, and return x's dtype.
"""

from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _checks, _native
from fastgcn_ext._native import Terms
from fastgcn_ext.graph import Graph
from fastgcn_ext.graph.lookup import graph_of_sparse
from fastgcn_ext.ops.basis import basis
from fastgcn_ext.ops.cheb_conv import ChebConv, sum_projections
from fastgcn_ext.ops.cheb_filter import ChebFilter
from fastgcn_ext.ops.gcn_conv import GcnConv
from fastgcn_ext.ops.operator import Operator
from fastgcn_ext.ops.recurrence import FAMILIES, Polynomials


def spmm(a: Operator, x: Tensor) -> Tensor:
    """a @ x, for x of shape [N] or [..., N, F]."""
    _check_operator("a", a)
    return a @ x


def cheb_basis(l: Operator, x: Tensor, K: int, *, polynomials: str = "chebyshev") -> Tensor:
    """T_0(l) x, ..., T_(K-1)(l) x, stacked along a new first dimension.

    `polynomials` may also be "second-kind" or "monomial".
    """
    if _is_vector(x):
        return cheb_basis(l, x.unsqueeze(1), K, polynomials=polynomials).squeeze(-1)
    _check_signal(l, x)
    return basis(l, x, _checks.checked_count("K", K, 1), _family(polynomials))


def cheb_filter(
    l: Operator, x: Tensor, coefficients: Any, *, polynomials: str = "chebyshev"
) -> Tensor:
    """The sum of coefficients[k] T_k(l) x. Coefficients [M, K] give M results, stacked first."""
    if _is_vector(x):
        return cheb_filter(l, x.unsqueeze(1), coefficients, polynomials=polynomials).squeeze(-1)
    _check_signal(l, x)
    dtype = _native.accumulator(x.dtype)
    if not isinstance(coefficients, Tensor):
        coefficients = torch.tensor(coefficients, dtype=dtype, device=x.device)
    _checks.check_floats("coefficients", coefficients, x.device)
    if coefficients.dim() not in (1, 2) or coefficients.size(-1) == 0:
        shape = list(coefficients.shape)
        raise ValueError(f"coefficients must have shape [K] or [M, K] with K > 0, not {shape}")
    if not torch.compiler.is_compiling():
        _checks.checked_count("K", coefficients.size(-1), 1)
    return ChebFilter(l, _family(polynomials))(x, coefficients.to(dtype))


def gcn_conv(a: Operator, x: Tensor | Graph, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """a @ x @ weight + bias, for a weight [F_in, F_out]. x may be sparse."""
    _check_operator("a", a)
    return gcn_layer(a, x, _stored_form(weight, ("F_in", "F_out")), bias)


def cheb_conv(l: Operator, x: Tensor | Graph, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The sum of T_k(l) x weight[k], plus bias, for a weight [K, F_in, F_out]. x may be sparse."""
    _check_operator("l", l)
    weight = _stored_form(weight, ("K", "F_in", "F_out"))
    _checks.checked_count("K", weight.size(0), 1)
    return cheb_layer(l, x, weight, bias)


def gcn_layer(a: Operator, x: Tensor | Graph, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`gcn_conv` on a weight [F_out, F_in], as layers store it."""
    x, weight, bias = layer_operands(a, x, weight, bias)
    if isinstance(x, Tensor):
        return GcnConv(a)(x, weight, bias)
    return a.product(x @ weight.t(), Terms(bias=bias))


def cheb_layer(l: Operator, x: Tensor | Graph, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`cheb_conv` on weights [K, F_out, F_in], as layers store them."""
    x, weight, bias = layer_operands(l, x, weight, bias)
    if isinstance(x, Tensor):
        return ChebConv(l)(x, weight, bias)
    return sum_projections(l, x @ weight.flatten(0, 1).t(), weight.size(0), bias)


def _is_vector(x: Any) -> bool:
    return isinstance(x, Tensor) and x.dim() == 1


def _family(polynomials: str) -> Polynomials:
    if polynomials not in FAMILIES:
        raise ValueError(f"polynomials must be one of {list(FAMILIES)}, not {polynomials!r}")
    return FAMILIES[polynomials]


def _check_operator(name: str, a: Any) -> None:
    if not isinstance(a, Operator):
        raise TypeError(f"{name} must be a Graph, not {type(a).__name__}")


def _check_signal(l: Operator, x: Any) -> None:
    _check_operator("l", l)
    _checks.check_square("l", l.shape)
    _checks.check_features("x", x, l.shape[1], l.device)


def _stored_form(weight: Any, sizes: tuple[str, ...]) -> Tensor:
    _checks.check_tensor("weight", weight)
    if weight.dim() != len(sizes):
        raise ValueError(f"weight must have shape [{', '.join(sizes)}], not {list(weight.shape)}")
    return weight.mT


def layer_operands(
    a: Operator, x: Any, weight: Tensor, bias: Tensor | None
) -> tuple[Tensor | Graph, Tensor, Tensor | None]:
    shape, device = a.shape, a.device
    _checks.check_square("the graph", shape)
    _checks.check_floats("weight", weight, device)
    if isinstance(x, Tensor) and x.layout is not torch.strided:
        x = graph_of_sparse(x)
    if isinstance(x, Tensor) or not isinstance(x, Graph):
        _checks.check_features("x", x, shape[1], device)
        weight = weight if weight.dtype is x.dtype else weight.to(x.dtype)
    elif x.shape[0] != shape[1]:
        raise ValueError(f"x must have {shape[1]} rows to fit the graph, not {x.shape[0]}")
    *_, out_width, in_width = weight.shape
    if x.shape[-1] != in_width:
        raise ValueError(f"x has {x.shape[-1]} features, but weight takes {in_width}")
    if bias is not None:
        _checks.check_floats("bias", bias, device)
        _checks.check_shape("bias", bias, (out_width,))
        bias = bias if bias.dtype is weight.dtype else bias.to(weight.dtype)
    return x, weight, bias
