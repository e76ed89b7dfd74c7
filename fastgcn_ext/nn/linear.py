"""The bias-free linear map inside each layer."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules.lazy import LazyModuleMixin
from torch.nn.parameter import UninitializedParameter, is_lazy

from fastgcn_ext._modes import has_hooks, lasting
from fastgcn_ext.graph.lookup import graph_of_sparse
from fastgcn_ext.nn import inputs


class Linear(torch.nn.Module):
    """x @ weight^T, with Glorot weights drawn as PyG draws them."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.out_channels = out_channels
        self.register_parameter("bias", None)
        self.weight: Any = (
            torch.nn.Parameter(torch.empty(out_channels, in_channels))
            if in_channels > 0
            else UninitializedParameter()
        )
        self.reset_parameters()

    @property
    def in_channels(self) -> int:
        return -1 if is_lazy(self.weight) else self.weight.size(1)

    def reset_parameters(self) -> None:
        if not is_lazy(self.weight):
            bound = math.sqrt(6 / sum(self.weight.shape))
            torch.nn.init.uniform_(self.weight, -bound, bound)

    def forward(self, x: Tensor) -> Tensor:
        if x.layout is torch.strided:
            return torch.nn.functional.linear(x, self.weight)
        matrix, weight = inputs.autocast(graph_of_sparse(x), self.weight)
        return matrix @ weight.t()

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, bias=False"


class LazyLinear(LazyModuleMixin, Linear):
    """Becomes a `Linear` when its first input tells it its width."""

    cls_to_become = Linear

    @lasting
    def initialize_parameters(self, x: Any) -> None:
        if is_lazy(self.weight):
            self.weight.materialize((self.out_channels, x.shape[-1]))
            self.reset_parameters()


def make_linear(in_channels: int, out_channels: int) -> Linear:
    return (Linear if in_channels > 0 else LazyLinear)(in_channels, out_channels)


def bare_weight(lin: Any, x: Any, bare_type: Any) -> Tensor | None:
    """The weight of `lin`, unless calling it would do more than multiply by that."""
    if type(lin) is LazyLinear and not torch.compiler.is_compiling():
        lin._infer_parameters(lin, (x,), {})
    if type(lin) is not bare_type or has_hooks(lin) or "forward" in vars(lin):
        return None
    # Attributes of a module are slow to read; a replica's weight is not among its parameters.
    parameters = lin._parameters
    if parameters.get("bias") is not None:
        return None
    weight = parameters.get("weight")
    return lin.weight if weight is None else weight
