"""The sum of T_k(A) x W_k, with the recurrence at the narrower width and no large basis saved.

Both passes are made of two sweeps. `_sweep_up` propagates and then projects; `_sweep_down`
projects and then propagates.
"""

import math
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

# A basis held in one piece is kept for the backward pass if it is this small, or no larger than the
# result.
_MOST_KEPT_NODES = 4096
_MOST_KEPT_BYTES = 32 << 20


def sum_projections(a: Operator, projected: Tensor, count: int, bias: Tensor | None) -> Tensor:
    """The layer's result, given x's projections by all weights side by side."""
    if count == 1:  # and not a view from `unbind`, which callers could not change in place
        return projected if bias is None else projected + bias
    addends = projected.unflatten(-1, (count, projected.size(-1) // count)).unbind(-2)
    return basis.clenshaw(a, addends, CHEBYSHEV, bias)


class ChebConv(Computation):
    """Takes x, weights [K, F_out, F_in] as linear layers store them, and a bias or None."""

    def composed(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        count, out_width, in_width = weight.shape
        if out_width < in_width:
            projected = dense.linear(x, weight.flatten(0, 1))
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
        count, out_width, in_width = weight.shape
        if out_width < in_width and count > 1:
            return _sweep_down(matrix, x, weight.mT, bias)
        out = dense.empty_projection(x, out_width)
        bias = None if bias is None else _native.addressable(bias)
        wide = _sweep_up(matrix, x, count, Taps(weight.mT, bias, out))
        if needs[1] and 2 * in_width < out_width:
            size = math.prod(x.shape[:-2]) * matrix.all_rows * count * in_width * x.itemsize
            is_small = matrix.all_rows <= _MOST_KEPT_NODES and size <= _MOST_KEPT_BYTES
            self.kept = wide if is_small or count * in_width <= out_width else None
        return out

    def gradients(
        self, grad: Tensor, needs: Any, wide: Tensor | None, x: Tensor, weight: Tensor, _: Any
    ) -> tuple[Tensor | None, ...]:
        count, out_width, in_width = weight.shape
        d_weight = dense.empty_sums(x, count, out_width, in_width) if needs[1] else None
        d_bias = dense.empty_sums(x, out_width) if needs[2] else None
        # One sweep over the gradient yields both results; at x's width each takes its own.
        if count == 1 or out_width <= in_width * (needs[0] + needs[1]):
            d_x = _native.empty(x, x.shape) if needs[0] else None
            gram = None if d_weight is None else d_weight.mT
            taps = Taps(weight, None, d_x, False, x, gram, d_bias)
            _sweep_up(self.matrix(grad, transposed=True), grad, count, taps)
            return d_x, d_weight, d_bias
        if d_bias is not None:
            dense.tap(grad, Taps(totals=d_bias))
        taps = Taps(against=grad, gram=d_weight)
        if wide is not None:
            _tap_all_terms(wide, taps)
        elif d_weight is not None:
            _sweep_up(self.matrix(grad, transposed=False), x, count, taps)
        if not needs[0]:
            return None, d_weight, d_bias
        return _sweep_down(self.matrix(grad, transposed=True), grad, weight, None), d_weight, d_bias


def _prefers_one_projection(count: int, narrow: int, wide: int) -> bool:
    """Whether holding all terms side by side beats passing over the wide tensor for each."""
    # One at a time, terms narrower than a vector would also leave the dense blocks mostly empty.
    return count > 1 and count * narrow <= max(2 * wide, 128 if narrow < 8 else 0)


def _sweep_up(matrix: Matrix, x: Tensor, count: int, taps: Taps) -> Tensor | None:
    """Runs the taps, whose weight and gram are stacked by term, on every T_k x.

    Returns the terms side by side if they were held so.
    """
    weight, bias, out, _, against, gram, totals = taps
    other = against if out is None else out
    assert other is not None
    if _prefers_one_projection(count, x.shape[-1], other.shape[-1]):
        if totals is not None:
            dense.tap(x, Taps(totals=totals))
        wide = _wide_basis(matrix, x, count)
        _tap_all_terms(wide, taps)
        return wide

    weights = [None] * count if weight is None else weight.unbind()
    grams = [None] * count if gram is None else gram.unbind()

    def step(k: int, old: Tensor, terms: Terms) -> Tensor:
        term_taps = Taps(weights[k], None, out, True, against, grams[k])
        if k == count - 1:  # nothing reads the last vector
            dense.tapped_product(matrix, old, terms, term_taps)
            return old
        new = terms.z if k > 2 and terms.z is not None else _native.empty(x, x.shape)
        dense.tapped_product(matrix, old, terms, term_taps, new)
        return new

    dense.tap(x, Taps(weights[0], bias, out, False, against, grams[0], totals))
    for _ in ascend(step, x, count, CHEBYSHEV):
        pass
    return None


def _tap_all_terms(wide: Tensor, taps: Taps) -> None:
    weight, bias, out, _, against, gram, _ = taps
    weight = None if weight is None else weight.flatten(0, 1)
    if gram is None:
        return dense.tap(wide, Taps(weight, bias, out))
    count, rows, width = gram.shape
    side_by_side = dense.empty_sums(wide, rows, count * width)
    dense.tap(wide, Taps(weight, bias, out, False, against, side_by_side))
    gram.copy_(side_by_side.view(rows, count, width).transpose(0, 1))


def _wide_basis(matrix: Matrix, x: Tensor, count: int) -> Tensor:
    """[..., N, K * F]."""
    if basis.is_narrow(x) or x.dim() > 3:
        vectors = basis.folded_basis(matrix, x, count, CHEBYSHEV)
        if x.dim() == 2 and x.size(1) > 1:  # here `cat` is mostly faster than `copy_`
            return torch.cat(vectors.unbind(), 1, out=dense.empty_projection(x, count * x.size(1)))
        # Copying node by node keeps both sides of this transposition in cache.
        by_node = vectors.movedim((-2, 0), (0, -2))
        wide = _native.empty(x, by_node.shape).copy_(by_node).flatten(-2).movedim(0, -2)
        return _native.addressable(wide)
    wide = _native.empty(x, (*x.shape[:-1], count, x.size(-1)))
    basis.fill_basis(matrix, x, wide.unbind(-2), CHEBYSHEV)
    return wide.flatten(-2)


def _sweep_down(matrix: Matrix, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    count, wide, narrow = weight.shape
    if not _prefers_one_projection(count, narrow, wide):
        return _sweep_down_term_by_term(matrix, x, weight, bias)
    addends = dense.project(x, weight.transpose(0, 1).flatten(1)).unflatten(-1, (count, narrow))
    if x.dim() == 2 or not basis.is_narrow(addends):
        return _clenshaw_overwriting(matrix, addends.unbind(-2), bias)
    by_node = addends.movedim((-3, -2), (0, 1))
    folded = _native.empty(x, by_node.shape).copy_(by_node)
    total = _clenshaw_overwriting(matrix, folded.flatten(2).unbind(1), None)
    total = total.view(folded[:, 0].shape).movedim(0, -2)
    out = dense.empty_projection(x, narrow)
    return out.copy_(total) if bias is None else torch.add(total, bias, out=out)


def _clenshaw_overwriting(matrix: Matrix, addends: Any, bias: Tensor | None) -> Tensor:
    # Narrow terms side by side share cache lines, so writing one stalls the next one's readers.
    share_lines = basis.is_narrow(addends[0]) and not addends[0].is_contiguous()

    def step(k: int, old: Tensor, terms: Terms) -> Tensor:
        if k == 0:
            return matrix.product(old, adding(terms, addends[0], bias))
        if share_lines:  # z is a tensor of its own from the third step on
            reusable = terms.z if k + 3 < len(addends) else None
        else:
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
