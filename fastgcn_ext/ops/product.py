"""fastgcn::product: alpha * (A + diag(diagonal)) @ x + beta * z + w + bias.

A has `values` at [edges[1], edges[0]], or at [edges[0], edges[1]] if `transposed`.
"""

from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext._native import Terms, accumulator
from fastgcn_ext.ops import library
from fastgcn_ext.structure.cache import pattern_of
from fastgcn_ext.structure.matrix import Matrix
from fastgcn_ext.structure.pattern import check_edge_index

SCHEMA = (
    "product(Tensor edges, Tensor values, Tensor x, SymInt rows, bool transposed=False, "
    "Tensor? diagonal=None, float alpha=1, Tensor? z=None, float beta=0, Tensor? w=None, "
    "Tensor? bias=None) -> Tensor"
)
Optional = Tensor | None


def _kernel(
    edges: Tensor,
    values: Tensor,
    x: Tensor,
    rows: int,
    transposed: bool = False,
    diagonal: Optional = None,
    alpha: float = 1.0,
    z: Optional = None,
    beta: float = 0.0,
    w: Optional = None,
    bias: Optional = None,
) -> Tensor:
    check_edge_index(edges)
    _checks.check_floats("values", values, edges.device)
    _checks.check_shape("values", values, (edges.size(1),))
    columns = x.size(-2) if x.dim() > 1 else 0
    _checks.check_features("x", x, columns, edges.device)
    _checks.check_addends(_checks.checked_count("rows", rows, 0), x, z, w, bias)
    if diagonal is not None:
        _checks.check_square("a matrix with a diagonal", (rows, columns))
        _checks.check_floats("diagonal", diagonal, edges.device)
        _checks.check_shape("diagonal", diagonal, (rows,))
    pattern = pattern_of(edges, (columns, rows) if transposed else (rows, columns))
    matrix = Matrix(pattern, transposed, values, diagonal, accumulator(x.dtype))
    return matrix.product(x, Terms(alpha, z, beta, w, bias))


def _fake(edges: Tensor, values: Tensor, x: Tensor, rows: int, *_: Any) -> Tensor:
    return x.new_empty((*x.shape[:-2], rows, x.size(-1)))


def addend_gradients(grad: Tensor, beta: float, needs: Any) -> tuple[Optional, Optional, Optional]:
    """The gradients of z, w and bias."""
    needs_z, needs_w, needs_bias = needs
    return (
        beta * grad if needs_z else None,
        grad if needs_w else None,
        grad.sum(tuple(range(grad.dim() - 1))) if needs_bias else None,
    )


class Product:
    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        edges, values, x, ctx.rows, ctx.transposed, diagonal, ctx.alpha, _, ctx.beta, _, _ = inputs
        ctx.columns = x.size(-2)
        learns = values.requires_grad or (diagonal is not None and diagonal.requires_grad)
        ctx.save_for_backward(edges, values, x if learns else None, diagonal)
        ctx.save_for_forward(edges, values, x, diagonal)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        edges, values, x, diagonal = ctx.saved_tensors
        _, for_values, for_x, _, _, for_diagonal, _, for_z, _, for_w, for_bias = (
            ctx.needs_input_grad
        )
        d_values = d_x = d_diagonal = None
        if for_values:
            targets, sources = (x, grad) if ctx.transposed else (grad, x)
            d_values = ctx.alpha * torch.ops.fastgcn.edge_dot(edges, targets, sources)
        if for_x:
            d_x = product(edges, values, grad, ctx.columns, not ctx.transposed, diagonal, ctx.alpha)
        if for_diagonal:
            dtype = accumulator(x.dtype)
            all_but_nodes = (*range(x.dim() - 2), -1)
            d_diagonal = ctx.alpha * (grad.to(dtype) * x.to(dtype)).sum(all_but_nodes)
        d_z, d_w, d_bias = addend_gradients(grad, ctx.beta, (for_z, for_w, for_bias))
        return None, d_values, d_x, None, None, d_diagonal, None, d_z, None, d_w, d_bias

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        edges, values, x, diagonal = ctx.saved_tensors
        _, d_values, d_x, _, _, d_diagonal, _, d_z, _, d_w, d_bias = tangents
        form = ctx.rows, ctx.transposed
        # The parts are added inside the op: an outer jvp would not see a bare `+` here.
        part = product(edges, values, d_x, *form, diagonal, ctx.alpha, d_z, ctx.beta, d_w, d_bias)
        return product(edges, d_values, x, *form, d_diagonal, ctx.alpha, None, 0.0, part)


def _vmap(info: Any, dims: Any, *args: Any) -> tuple[Tensor, int]:
    batchable = (2, 7, 9)  # x, z and w
    if any(dim is not None for at, dim in enumerate(dims) if at not in batchable):
        return library.map_samples(product, info.batch_size, dims, args)
    batched = list(args)
    for at, (arg, dim) in enumerate(zip(args, dims, strict=True)):
        if at in batchable and arg is not None:
            batched[at] = (
                arg.expand(info.batch_size, *arg.shape) if dim is None else arg.movedim(dim, 0)
            )
    return product(*batched), 0


product = library.differentiable(library.define(SCHEMA, _kernel, _fake, _vmap), _kernel, Product)
