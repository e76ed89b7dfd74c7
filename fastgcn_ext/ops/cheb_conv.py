"""The sum of T_k(A) x W_k, with the recurrence at the narrower width and no basis saved.

Both passes are made of two sweeps. `_sweep_up` propagates and then projects; `_sweep_down`
projects and then propagates.
"""

from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._native import Taps, Terms
from fastgcn_ext.ops import basis, dense
from fastgcn_ext.ops.node import Computation
from fastgcn_ext.ops.operator import Operator
from fastgcn_ext.ops.recurrence import CHEBYSHEV, adding, ascend, descend
from fastgcn_ext.structure.matrix import Matrix


def side_by_side(weight: Tensor) -> Tensor:
    """[K, F_in, F_out] as [F_in, K * F_out]."""
    return weight.transpose(0, 1).flatten(1)


def sum_projections(a: Operator, projected: Tensor, count: int, bias: Tensor | None) -> Tensor:
    """The layer's result, given x @ side_by_side(weight)."""
    addends = projected.unflatten(-1, (count, projected.size(-1) // count)).unbind(-2)
    return basis.clenshaw(a, addends, CHEBYSHEV, bias)


class ChebConv(Computation):
    def composed(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        count, in_width, out_width = weight.shape
        if out_width < in_width:
            projected = dense.linear(x, side_by_side(weight))
            return sum_projections(self.operator, projected, count, bias)
        out = bias
        vectors = basis.basis_vectors(self.operator, x, count, CHEBYSHEV)
        for vector, term_weight in zip(vectors, weight.unbind(), strict=True):
            term = dense.linear(vector, term_weight)
            out = term if out is None else out + term
        assert out is not None
        return out

    def fused(
        self, matrix: Matrix, needs: Any, x: Tensor, weight: Tensor, bias: Tensor | None
    ) -> Tensor:
        count, in_width, out_width = weight.shape
        if out_width < in_width and count > 1:
            return _sweep_down(matrix, x, weight, bias)
        out = dense.empty_projection(x, out_width)
        _sweep_up(matrix, x, count, Taps(weight, bias, out))
        return out

    def gradients(
        self, grad: Tensor, needs: Any, _kept: None, x: Tensor, weight: Tensor, _bias: Any
    ) -> tuple[Tensor | None, ...]:
        count, in_width, out_width = weight.shape
        d_x = d_weight = None
        d_bias = dense.empty_sums(grad, out_width) if needs[2] else None
        if d_bias is not None:
            dense.tap(grad, Taps(totals=d_bias))
        # One sweep over the gradient yields both results; at x's width each takes its own.
        if count == 1 or out_width <= in_width * (needs[0] + needs[1]):
            d_x = dense.empty_projection(grad, in_width) if needs[0] else None
            d_weight = dense.empty_sums(grad, in_width, count, out_width) if needs[1] else None
            back, against = weight.mT if needs[0] else None, x if needs[1] else None
            taps = Taps(back, None, d_x, False, against, d_weight)
            _sweep_up(self.matrix(grad, transposed=True), grad, count, taps)
            return d_x, None if d_weight is None else d_weight.transpose(0, 1), d_bias
        if needs[1]:
            gram = dense.empty_sums(grad, out_width, count, in_width)
            _sweep_up(self.matrix(grad, transposed=False), x, count, Taps(against=grad, gram=gram))
            d_weight = gram.permute(1, 2, 0)
        if needs[0]:
            d_x = _sweep_down(self.matrix(grad, transposed=True), grad, weight.mT, None)
        return d_x, d_weight, d_bias


def _prefers_one_projection(count: int, narrow: int, wide: int) -> bool:
    """Whether holding all terms side by side beats passing over the wide tensor for each."""
    return count > 1 and count * narrow <= 2 * wide


def _sweep_up(matrix: Matrix, x: Tensor, count: int, taps: Taps) -> None:
    """Runs the taps on every T_k x; their weight is [K, F, wide] and their gram [wide, K, F]."""
    weight, bias, out, _, against, gram, _ = taps
    wide = out if out is not None else against
    if wide is None:
        return
    if _prefers_one_projection(count, x.size(-1), wide.size(-1)):
        weight = None if weight is None else weight.flatten(0, 1)
        gram = None if gram is None else gram.flatten(1)
        dense.tap(_wide_basis(matrix, x, count), Taps(weight, bias, out, False, against, gram))
        return

    weights = [None] * count if weight is None else weight.unbind()
    grams = None if gram is None else gram.new_empty(count, len(gram), x.size(-1))

    def taps_of(k: int) -> Taps:
        term_gram = None if grams is None else grams[k]
        return Taps(weights[k], bias if k == 0 else None, out, k > 0, against, term_gram)

    def step(k: int, old: Tensor, terms: Terms) -> Tensor:
        if k == count - 1:  # nothing reads the last vector
            dense.tapped_product(matrix, old, terms, taps_of(k))
            return old
        new = terms.z if k > 2 and terms.z is not None else _native.empty(x, x.shape)
        dense.tapped_product(matrix, old, terms, taps_of(k), new)
        return new

    dense.tap(x, taps_of(0))
    for _ in ascend(step, x, count, CHEBYSHEV):
        pass
    if gram is not None and grams is not None:
        gram.copy_(grams.transpose(0, 1))


def _wide_basis(matrix: Matrix, x: Tensor, count: int) -> Tensor:
    """[..., N, K * F]."""
    if basis.is_narrow(x) or x.dim() > 3:
        # Copying node by node keeps both sides of this transposition in cache.
        by_node = basis.folded_basis(matrix, x, count, CHEBYSHEV).movedim((-2, 0), (0, -2))
        wide = _native.empty(x, by_node.shape).copy_(by_node).flatten(-2).movedim(0, -2)
        return _native.addressable(wide)
    wide = _native.empty(x, (*x.shape[:-1], count, x.size(-1)))
    basis.fill_basis(matrix, x, wide.unbind(-2), CHEBYSHEV)
    return wide.flatten(-2)


def _sweep_down(matrix: Matrix, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    count, wide, narrow = weight.shape
    if not _prefers_one_projection(count, narrow, wide):
        return _sweep_down_term_by_term(matrix, x, weight, bias)
    addends = dense.project(x, side_by_side(weight)).unflatten(-1, (count, narrow))
    if x.dim() == 2 or not basis.is_narrow(addends):
        return _clenshaw_in_place(matrix, addends.unbind(-2), bias)
    by_node = addends.movedim((-3, -2), (0, 1))
    folded = _native.empty(x, by_node.shape).copy_(by_node)
    total = _clenshaw_in_place(matrix, folded.flatten(2).unbind(1), None)
    total = total.view(folded[:, 0].shape).movedim(0, -2)
    out = dense.empty_projection(x, narrow)
    return out.copy_(total) if bias is None else torch.add(total, bias, out=out)


def _clenshaw_in_place(matrix: Matrix, addends: Any, bias: Tensor | None) -> Tensor:
    def step(k: int, old: Tensor, terms: Terms) -> Tensor:
        if k == 0:
            return matrix.product(old, adding(terms, addends[0], bias))
        reusable = addends[k] if addends[k].dim() <= 3 else None
        return matrix.product(old, adding(terms, addends[k]), reusable)

    return descend(step, addends[-1], len(addends), CHEBYSHEV)


def _sweep_down_term_by_term(
    matrix: Matrix, x: Tensor, weight: Tensor, bias: Tensor | None
) -> Tensor:
    weights = weight.unbind()
    spare = None

    def step(k: int, old: Tensor, terms: Terms) -> Tensor:
        nonlocal spare
        new = dense.project(x, weights[k], spare)
        spare = terms.z
        return matrix.product(old, adding(terms, new, bias if k == 0 else None), new)

    return descend(step, dense.project(x, weights[-1]), len(weights), CHEBYSHEV)
