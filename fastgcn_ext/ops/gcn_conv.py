"""A @ x @ weight + bias, with the sparse product at the narrower width."""

from typing import Any

from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._native import Taps, Terms
from fastgcn_ext.ops import dense
from fastgcn_ext.ops.node import Computation
from fastgcn_ext.structure.matrix import Matrix


class GcnConv(Computation):
    def composed(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if weight.size(1) <= weight.size(0):
            return self.operator.product(dense.linear(x, weight), Terms(bias=bias))
        out = dense.linear(self.operator.product(x, Terms()), weight)
        return out if bias is None else out + bias

    def fused(
        self, matrix: Matrix, needs: Any, x: Tensor, weight: Tensor, bias: Tensor | None
    ) -> Tensor:
        in_width, out_width = weight.shape
        if out_width < in_width:
            return matrix.product(dense.project(x, weight), Terms(bias=bias))
        if needs[1] and in_width < out_width:
            self.kept = _native.empty(x, x.shape)
        out = dense.empty_projection(x, out_width)
        dense.tapped_product(matrix, x, Terms(), Taps(weight, bias, out), self.kept)
        return out

    def gradients(
        self, grad: Tensor, needs: Any, a_x: Tensor | None, x: Tensor, weight: Tensor, _: Any
    ) -> tuple[Tensor | None, ...]:
        in_width, out_width = weight.shape
        d_x = dense.empty_projection(grad, in_width) if needs[0] else None
        d_weight = dense.empty_sums(grad, in_width, out_width) if needs[1] else None
        d_bias = dense.empty_sums(grad, out_width) if needs[2] else None
        back = weight.t() if needs[0] else None
        if in_width < out_width:
            dense.tap(grad, Taps(back, None, d_x, False, a_x, d_weight, d_bias))
            if d_x is not None:
                d_x = self.matrix(grad, transposed=True).product(d_x, Terms())
        else:
            taps = Taps(back, None, d_x, False, x if needs[1] else None, d_weight, d_bias)
            dense.tapped_product(self.matrix(grad, transposed=True), grad, Terms(), taps)
        return d_x, d_weight, d_bias
