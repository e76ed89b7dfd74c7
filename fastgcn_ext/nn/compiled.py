"""A layer on a fixed graph as one op, so that compiled code runs what eager code runs.

Traced step by step, a layer would normalise its graph on every call and fuse nothing. The op finds
the normalised graph in the cache instead, and calls the fused kernels.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from fastgcn_ext import _checks, _modes
from fastgcn_ext.functional import layer_operands
from fastgcn_ext.graph import Adjacency, Graph
from fastgcn_ext.graph.lookup import graph_of_edges
from fastgcn_ext.graph.normalise import cheb_operator, gcn_operator
from fastgcn_ext.ops import library
from fastgcn_ext.ops.cheb_conv import ChebConv
from fastgcn_ext.ops.gcn_conv import GcnConv
from fastgcn_ext.ops.node import Computation

_ARGUMENTS = (
    "Tensor x, Tensor weight, Tensor? bias, Tensor edges, Tensor? values, bool transposed, "
    "str? rule, float? number, bool reverse, ScalarType dtype"
)


class Normalisation(NamedTuple):
    rule: Any  # GCN's for self loops (None not to normalise), or the Laplacian's normalization
    number: float | None  # the weight of the added loops, or lambda_max
    reverse: bool  # whether the Laplacian is then transposed
    dtype: torch.dtype


def can_run(g: Adjacency, x: Any) -> bool:
    return (
        _modes.is_compiling_first_order()
        and type(x) in _modes.PLAIN_TYPES
        and type(g) is Graph
        and g.has_fixed_edges_only()
    )


def layer(g: Any, how: Normalisation, x: Any, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`gcn_layer` or, for stacked weights, `cheb_layer` on the normalised graph."""
    return _forward_op(*layer_operands(g, x, weight, bias), *g.stored(), *how)[0]


def _computation(
    x: Tensor, weight: Tensor, edges: Tensor, values: Tensor | None, transposed: bool, *how: Any
) -> Computation:
    rule, number, reverse, dtype = how
    g = graph_of_edges(edges, values, x.size(-2))
    g = g.t() if transposed else g
    if weight.dim() == 2:
        return GcnConv(g if rule is None else gcn_operator(g, number, rule, dtype))
    l = cheb_operator(g, rule, number, None, dtype)
    return ChebConv(l.t() if reverse else l)


@torch.no_grad()
def _forward(x: Tensor, weight: Tensor, bias: Tensor | None, *graph: Any) -> tuple[Tensor, Tensor]:
    computation: Any = _computation(x, weight, *graph)
    out = computation(*layer_operands(computation.operator, x, weight, bias))
    return out.contiguous(), _copy_of_values(*graph)


def _fake_forward(x: Tensor, weight: Tensor, _: Any, *graph: Any) -> tuple[Tensor, Tensor]:
    return x.new_empty((*x.shape[:-1], weight.size(-2))), _copy_of_values(*graph)


def _copy_of_values(edges: Tensor, values: Tensor | None, *_: Any) -> Tensor:
    """For the backward pass: the caller may change its own, or have made them in inference mode."""
    if values is None:
        return edges.new_empty(0)
    return values.clone(memory_format=torch.contiguous_format)


@torch.no_grad()
def _backward(
    grad: Tensor, needs: list[bool], x: Tensor, weight: Tensor, bias: Tensor | None, *graph: Any
) -> list[Tensor]:
    computation = _computation(x, weight, *graph)
    inputs: Any = layer_operands(computation.operator, x, weight, bias)
    _checks.check_like("the gradient", grad, (*x.shape[:-1], weight.size(-2)), x)
    found = computation.backward(grad, needs, None, *inputs)
    return [one.to(x.dtype).contiguous() for one in found if one is not None]


def _fake_backward(grad: Tensor, needs: list[bool], *inputs: Any) -> list[Tensor]:
    return [t.new_empty(t.shape) for t, needed in zip(inputs[:3], needs, strict=True) if needed]


class Layer:
    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: tuple[Tensor, Tensor]) -> None:
        ctx.mark_non_differentiable(output[1])
        ctx.save_for_backward(*inputs[:4], None if inputs[4] is None else output[1])
        ctx.constants = inputs[5:]

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Any) -> Any:
        x, weight, bias, *graph = ctx.saved_tensors + ctx.constants
        needs = ctx.needs_input_grad[:3]
        if torch.is_grad_enabled():  # only a back end that runs eagerly allows this
            found = _computation(x, weight, *graph).backward(grad, needs, None, x, weight, bias)
        else:
            each = iter(_backward_op(grad, needs, x, weight, bias, *graph))
            found = [next(each) if needed else None for needed in needs]
        return *found, *[None] * len(graph)


_forward_op = library.define(f"_layer({_ARGUMENTS}) -> (Tensor, Tensor)", _forward, _fake_forward)
_backward_op = library.define(
    f"_layer_backward(Tensor grad, bool[] needs, {_ARGUMENTS}) -> Tensor[]",
    _backward,
    _fake_backward,
)
library.differentiable(_forward_op, _forward, Layer)
