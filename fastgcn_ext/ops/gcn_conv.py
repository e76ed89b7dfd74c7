"""A @ x @ weight^T + bias, with the sparse product at the narrower width."""

from typing import Any

from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._native import NO_TERMS, Taps, Terms
from fastgcn_ext.ops import dense
from fastgcn_ext.ops.node import Computation
from fastgcn_ext.structure.matrix import Matrix


class GcnConv(Computation):
    """Takes x, a weight [F_out, F_in] as linear layers store it, and a bias or None."""

    def composed(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if weight.size(0) <= weight.size(1):
            return self.operator.product(dense.linear(x, weight), Terms(bias=bias))
        out = dense.linear(self.operator.product(x, NO_TERMS), weight)
        return out if bias is None else out + bias

    def fused(
        self, matrix: Matrix, needs: Any, x: Tensor, weight: Tensor, bias: Tensor | None
    ) -> Tensor:
        out_width, in_width = weight.shape
        if out_width < in_width:
            return matrix.product(dense.project(x, weight.t()), Terms(bias=bias))
        if needs[1] and in_width < out_width:
            self.kept = _native.empty(x, x.shape)
        out = dense.empty_projection(x, out_width)
        bias = None if bias is None else _native.addressable(bias)
        dense.tapped_product(matrix, x, NO_TERMS, Taps(weight.t(), bias, out), self.kept)
        return out

    def gradients(
        self, grad: Tensor, needs: Any, a_x: Tensor | None, x: Tensor, weight: Tensor, _: Any
    ) -> tuple[Tensor | None, ...]:
        out_width, in_width = weight.shape
        d_x = _native.empty(x, x.shape) if needs[0] else None
        d_weight = dense.empty_sums(x, out_width, in_width) if needs[1] else None
        d_bias = dense.empty_sums(x, out_width) if needs[2] else None
        gram = None if d_weight is None else d_weight.t()
        if in_width < out_width or not (needs[0] or needs[1]):
            if needs[1] and a_x is None:
                a_x = self.matrix(grad, transposed=False).product(x, NO_TERMS)
            dense.tap(grad, Taps(weight, None, d_x, False, a_x, gram, d_bias))
            if d_x is not None:
                d_x = self.matrix(grad, transposed=True).product(d_x, NO_TERMS)
        else:
            taps = Taps(weight, None, d_x, False, x, gram, d_bias)
            dense.tapped_product(self.matrix(grad, transposed=True), grad, NO_TERMS, taps)
        return d_x, d_weight, d_bias
