"""The sum of c[m, k] P_k(A) x for each filter m of a bank, on one shared recurrence."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._native import Terms
from fastgcn_ext.ops import basis
from fastgcn_ext.ops.node import Computation
from fastgcn_ext.ops.operator import Operator
from fastgcn_ext.ops.recurrence import Polynomials, adding, ascend, descend
from fastgcn_ext.structure.matrix import Matrix

# A bank takes in this many vectors with each pass over its large result.
_GROUP = 8


class ChebFilter(Computation):
    """Takes x, and coefficients [K] or [M, K] in the accumulator type."""

    def __init__(self, operator: Operator, family: Polynomials) -> None:
        super().__init__(operator)
        self.family = family

    def composed(self, x: Tensor, coefficients: Tensor) -> Tensor:
        by_term = coefficients.movedim(-1, 0)
        by_term = by_term.reshape(*by_term.shape, *(1,) * x.dim())
        vectors = basis.basis_vectors(self.operator, x, len(by_term), self.family)
        out = by_term[0] * next(vectors)
        for factor, vector in zip(by_term[1:].unbind(), vectors, strict=True):
            out = out + factor * vector
        return out.to(x.dtype)

    def fused(self, matrix: Matrix, needs: Any, x: Tensor, coefficients: Tensor) -> Tensor:
        if coefficients.dim() == 1:
            return self._single(matrix, x, coefficients)
        out = _native.empty(x, (len(coefficients), *x.shape), coefficients.dtype)
        flat = out.flatten(1)
        for first, group in self._groups(matrix, x, coefficients.size(1)):
            factors = coefficients[:, first : first + len(group)]
            flat.addmm_(factors, group.to(out.dtype), beta=min(first, 1))
        return out.to(x.dtype)

    def gradients(
        self, grad: Tensor, needs: Any, _kept: None, x: Tensor, coefficients: Tensor
    ) -> tuple[Tensor | None, ...]:
        d_x = d_coefficients = None
        if needs[0]:
            adjoint = self._single if coefficients.dim() == 1 else self._merge_bank
            d_x = adjoint(self.matrix(grad, transposed=True), grad, coefficients)
        if needs[1]:
            count = coefficients.size(-1)
            flat = grad.to(coefficients.dtype).reshape(coefficients.numel() // count, x.numel())
            by_term = flat.new_empty(count, len(flat))
            for first, group in self._groups(self.matrix(grad, transposed=False), x, count):
                torch.mm(group.to(flat.dtype), flat.t(), out=by_term[first : first + len(group)])
            d_coefficients = by_term.t().reshape(coefficients.shape)
        return d_x, d_coefficients

    def _single(self, matrix: Matrix, x: Tensor, coefficients: Tensor) -> Tensor:
        factors = _native.readable(coefficients).unbind()

        def step(k: int, old: Tensor, terms: Terms) -> Tensor:
            return matrix.product(old, terms._replace(w=x, gamma=factors[k]), terms.z)

        top = torch.mul(x, factors[-1], out=_native.empty(x, x.shape))
        return descend(step, top, len(factors), self.family)

    def _merge_bank(self, matrix: Matrix, grad: Tensor, coefficients: Tensor) -> Tensor:
        addends = _addends_from_the_top(grad, coefficients)

        def step(k: int, old: Tensor, terms: Terms) -> Tensor:
            return matrix.product(old, adding(terms, next(addends)), terms.z)

        return descend(step, next(addends).clone(), coefficients.size(1), self.family)

    def _groups(self, matrix: Matrix, x: Tensor, count: int) -> Iterator[tuple[int, Tensor]]:
        """Runs of basis vectors as rows of one reused buffer, each with its first term's index."""
        ring = _native.empty(x, (min(count, _GROUP), *x.shape))
        slots = ring.unbind()

        def step(k: int, old: Tensor, terms: Terms) -> Tensor:
            return matrix.product(old, terms, slots[k % _GROUP])

        for k, _ in enumerate(ascend(step, slots[0].copy_(x), count, self.family)):
            filled = k % _GROUP + 1
            if filled == _GROUP or k == count - 1:
                yield k + 1 - filled, ring[:filled].flatten(1)


def _addends_from_the_top(grad: Tensor, coefficients: Tensor) -> Iterator[Tensor]:
    """The sum of coefficients[m, k] grad[m], for k falling. Each holds until the next is taken."""
    flat = grad.to(coefficients.dtype).flatten(1)
    room = _native.empty(flat, (min(coefficients.size(1), _GROUP), flat.size(1)))
    for factors in coefficients.t().flip(0).split(_GROUP):
        group = torch.mm(factors, flat, out=room[: len(factors)])
        yield from group.to(grad.dtype).view(len(factors), *grad.shape[1:]).unbind()
