"""The functions of `functional` in `torch.ops.fastgcn`, on a square matrix given by its entries."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from fastgcn_ext import functional
from fastgcn_ext.graph.lookup import graph_of_edges
from fastgcn_ext.ops.library import LIBRARY


def _register(function: Callable[..., Tensor], other_arguments: str) -> None:
    def on_entries(edge_index: Tensor, values: Tensor | None, x: Tensor, *others: Any) -> Tensor:
        nodes = x.size(-2 if x.dim() > 1 else 0)
        return function(graph_of_edges(edge_index, values, nodes), x, *others)

    arguments = f"Tensor edge_index, Tensor? values, Tensor x{other_arguments}"
    name = LIBRARY.define(f"{function.__name__}({arguments}) -> Tensor")
    # Shapes and derivatives follow from the primitives that the function calls.
    for key in ("CompositeImplicitAutograd", "FuncTorchDynamicLayerFrontMode"):
        LIBRARY.impl(name, on_entries, key)


_register(functional.spmm, "")
_register(functional.cheb_basis, ", int K")
_register(functional.cheb_filter, ", Tensor coefficients")
_register(functional.cheb_conv, ", Tensor weight, Tensor? bias=None")
_register(functional.gcn_conv, ", Tensor weight, Tensor? bias=None")
