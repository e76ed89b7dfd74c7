"""The polynomial basis P_0(A) x, ..., P_(K-1)(A) x, and its adjoint, a sum by Clenshaw's rule."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._modes import is_plain
from fastgcn_ext._native import Terms
from fastgcn_ext.ops.operator import Operator
from fastgcn_ext.ops.recurrence import Polynomials, adding, ascend, descend
from fastgcn_ext.structure.matrix import Matrix

# Rows narrower than this leave most of each cache line and vector unused.
_NARROW = 16


def basis_vectors(a: Operator, x: Tensor, count: int, family: Polynomials) -> Iterator[Tensor]:
    return ascend(lambda _, old, terms: a.product(old, terms), x, count, family)


def clenshaw(
    a: Operator, addends: Sequence[Tensor], family: Polynomials, bias: Tensor | None = None
) -> Tensor:
    """The sum of P_k(A) addends[k], differentiably. The last product, if any, adds the bias."""

    def step(k: int, old: Tensor, terms: Terms) -> Tensor:
        return a.product(old, adding(terms, addends[k], bias if k == 0 else None))

    return descend(step, addends[-1], len(addends), family)


def basis(a: Operator, x: Tensor, count: int, family: Polynomials) -> Tensor:
    """[count, ..., N, F]."""
    matrix = a.prepared(x.dtype) if is_plain(x) else None
    if matrix is None:
        return torch.stack(list(basis_vectors(a, x, count, family)))
    return _Basis.apply(a, matrix, x, count, family)


def fill_basis(matrix: Matrix, x: Tensor, vectors: Sequence[Tensor], family: Polynomials) -> None:
    def step(k: int, old: Tensor, terms: Terms) -> Tensor:
        return matrix.product(old, terms, vectors[k])

    for _ in ascend(step, vectors[0].copy_(x), len(vectors), family):
        pass


def is_narrow(x: Tensor) -> bool:
    return x.size(-1) < _NARROW


def folded_basis(matrix: Matrix, x: Tensor, count: int, family: Polynomials) -> Tensor:
    """The basis as a [count, ..., N, F] view, computed with the batch folded into the columns."""
    by_node = x.movedim(-2, 0)
    folded = _native.empty(x, (count, *by_node.shape))
    columns = folded.view(count, len(by_node), math.prod(by_node.shape[1:]))
    folded[0].copy_(by_node)
    fill_basis(matrix, columns[0], columns.unbind(), family)
    return folded.movedim(1, -2)


class _Basis(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, a: Operator, matrix: Matrix, x: Tensor, count: int, family: Polynomials
    ) -> Tensor:
        ctx.operator, ctx.family = a, family
        out = _native.empty(x, (count, *x.shape))
        if x.dim() > 2 and is_narrow(x):
            return out.copy_(folded_basis(matrix, x, count, family))
        fill_basis(matrix, x, out.unbind(), family)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return None, None, clenshaw(ctx.operator.t(), grad.unbind(), ctx.family), None, None
