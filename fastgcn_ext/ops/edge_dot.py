"""fastgcn::edge_dot: out[e] = <g[edges[1, e]], x[edges[0, e]]> + w[e], summed over a batch."""

from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _checks, _native
from fastgcn_ext.ops import library
from fastgcn_ext.structure import reference
from fastgcn_ext.structure.cache import pattern_of
from fastgcn_ext.structure.pattern import Pattern, check_edge_index

SCHEMA = "edge_dot(Tensor edges, Tensor g, Tensor x, Tensor? w=None) -> Tensor"


def dot_pattern(pattern: Pattern, g: Tensor, x: Tensor) -> Tensor:
    if pattern.shared is not None:
        pattern.shared.before_reading()
    dot = _native.edge_dot if _native.has_kernels(x.device) else reference.edge_dot
    return dot(pattern.edges, g, x)


def _kernel(edges: Tensor, g: Tensor, x: Tensor, w: Tensor | None = None) -> Tensor:
    check_edge_index(edges)
    rows, columns = (tensor.size(-2) if tensor.dim() > 1 else 0 for tensor in (g, x))
    _checks.check_features("x", x, columns, edges.device)
    _checks.check_like("g", g, (*x.shape[:-2], rows, x.size(-1)), x)
    out = dot_pattern(pattern_of(edges, (rows, columns)), g, x)
    _checks.check_like("w", w, out.shape, out)
    return out if w is None else out.add_(w)


def _fake(edges: Tensor, g: Tensor, x: Tensor, w: Tensor | None = None) -> Tensor:
    return x.new_empty(edges.size(1), dtype=_native.accumulator(x.dtype))


class EdgeDot:
    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:3])
        ctx.save_for_forward(*inputs[:3])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        edges, g, x = ctx.saved_tensors
        _, for_g, for_x, for_w = ctx.needs_input_grad
        return (
            None,
            torch.ops.fastgcn.product(edges, grad, x, g.size(-2)) if for_g else None,
            torch.ops.fastgcn.product(edges, grad, g, x.size(-2), True) if for_x else None,
            grad if for_w else None,
        )

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        edges, g, x = ctx.saved_tensors
        _, d_g, d_x, d_w = tangents
        return edge_dot(edges, d_g, x, edge_dot(edges, g, d_x, d_w))


edge_dot = library.differentiable(library.define(SCHEMA, _kernel, _fake), _kernel, EdgeDot)
