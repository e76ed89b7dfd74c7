"""What the layers and recurrences ask of a linear operator on node features."""

from abc import ABC, abstractmethod
from typing import Any, Self

import torch
from torch import Tensor

from fastgcn_ext._modes import plain_apply
from fastgcn_ext._native import NO_TERMS, Terms
from fastgcn_ext.ops.product import addend_gradients
from fastgcn_ext.structure.matrix import Matrix


class Operator(ABC):
    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The rows of a product's result, and of its x."""

    @property
    @abstractmethod
    def device(self) -> torch.device: ...

    @abstractmethod
    def t(self) -> Self:
        """The transpose."""

    @abstractmethod
    def product(self, x: Tensor, terms: Terms) -> Tensor:
        """A @ x with the given terms (all but `gamma`), differentiably."""

    @abstractmethod
    def prepared(self, dtype: torch.dtype, transposed: bool = False) -> Matrix | None:
        """The matrix for the fused nodes, if there is one and its values need no gradient."""

    def __matmul__(self, x: Tensor) -> Tensor:
        if isinstance(x, Tensor) and x.dim() == 1:
            return self.product(x.unsqueeze(1), NO_TERMS).squeeze(1)
        return self.product(x, NO_TERMS)


class FixedProduct(torch.autograd.Function):
    """The product with an operator whose values need no gradient. It saves no tensor."""

    @staticmethod
    def forward(ctx: Any, operator: Operator, x: Tensor, *terms: Any) -> Tensor:
        ctx.operator, ctx.alpha, ctx.beta = operator, terms[0], terms[2]
        return operator.product(x, Terms(*terms))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        _, for_x, _, for_z, _, for_w, for_bias, _ = ctx.needs_input_grad
        d_x = ctx.operator.t().product(grad, Terms(ctx.alpha)) if for_x else None
        d_z, d_w, d_bias = addend_gradients(grad, ctx.beta, (for_z, for_w, for_bias))
        return None, d_x, None, d_z, None, d_w, d_bias, None


fixed_product = plain_apply(FixedProduct)
