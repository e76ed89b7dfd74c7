"""Two doors onto one computation: a fused autograd node, and a composition of the primitives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _checks, _native
from fastgcn_ext._modes import is_plain, needs_grad, plain_apply
from fastgcn_ext.ops.operator import Operator
from fastgcn_ext.structure.matrix import Matrix


class Computation(ABC):
    """A function of x and other tensors on a fixed operator.

    Plain eager calls take `fused` and `gradients`, which reuse buffers and save little. Transforms,
    tracing, learnable edge values and higher derivatives take `composed`.
    """

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.kept: Tensor | None = None  # what `fused` leaves for `gradients`, beside the inputs

    def __call__(self, x: Tensor, *others: Tensor | None) -> Tensor:
        matrix = self.operator.prepared(x.dtype) if is_plain(x, *others) else None
        if matrix is None:
            return self.composed(x, *others)
        if needs_grad(x, *others):
            return _apply_fused(self, matrix, x, *others)
        return self.fused(matrix, (False,) * (1 + len(others)), _native.addressable(x), *others)

    def backward(
        self, grad: Tensor, needs: Any, kept: Tensor | None, x: Tensor, *others: Any
    ) -> Sequence[Tensor | None]:
        """The gradient of each input that `needs` one, and None for the rest."""
        if torch.is_grad_enabled() or not is_plain(grad):
            return _composed_gradients(self, grad, needs, [x, *others])
        for tensor in (grad, x, *others):
            if tensor is not None:
                _checks.check_memory("a tensor that the backward pass needs", tensor)
        grad, x = _native.addressable(grad), _native.addressable(x)
        return self.gradients(grad, needs, kept, x, *others)

    @abstractmethod
    def composed(self, *inputs: Any, **_: Any) -> Tensor: ...

    @abstractmethod
    def fused(self, *matrix_needs_and_inputs: Any, **_: Any) -> Tensor: ...

    @abstractmethod
    def gradients(self, *grad_needs_kept_and_inputs: Any, **_: Any) -> tuple[Tensor | None, ...]:
        """`backward` in the fused kernels. What is not `kept` is computed again."""

    def matrix(self, grad: Tensor, transposed: bool) -> Matrix:
        matrix = self.operator.prepared(grad.dtype, transposed)
        assert matrix is not None
        return matrix


class Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, computation: Computation, matrix: Matrix, x: Tensor, *rest: Any
    ) -> Tensor:
        out = computation.fused(matrix, ctx.needs_input_grad[2:], _native.addressable(x), *rest)
        ctx.save_for_backward(computation.kept, x, *rest)
        ctx.computation, computation.kept = computation, None
        ctx.forms = _forms(x, *rest)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        kept, *inputs = ctx.saved_tensors
        # Autograd does not see changes through `.data`, such as those of `model.half()`.
        if _forms(*inputs) != ctx.forms:
            raise RuntimeError(
                "the shape, type or device of a layer's input or weight was modified by an inplace "
                "operation between forward and backward"
            )
        return None, None, *ctx.computation.backward(grad, ctx.needs_input_grad[2:], kept, *inputs)


_apply_fused = plain_apply(Fused)


def _forms(*tensors: Tensor | None) -> list[Any]:
    return [t if t is None else (t.shape, t.dtype, t.device) for t in tensors]


def _composed_gradients(
    computation: Computation, grad: Tensor, needs: Any, inputs: list[Any]
) -> list[Tensor | None]:
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # Aliases keep the derivatives partial when one input was computed from another.
        inputs = [None if tensor is None else tensor.view_as(tensor) for tensor in inputs]
        out = computation.composed(*inputs)
    wanted = [tensor for tensor, needed in zip(inputs, needs, strict=True) if needed]
    found = iter(torch.autograd.grad(out, wanted, grad, create_graph=create_graph))
    return [next(found) if needed else None for needed in needs]
