"""The propagation models that Kipf and Welling compare, as operators on one layer.

With S = D^-1/2 A D^-1/2, a layer computes either M X W or the sum of T_k(M) X W_k.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from fastgcn_ext import functional
from fastgcn_ext.graph import Graph, gcn_norm, scaled_laplacian
from fastgcn_ext.nn import inputs

PropagationName = Literal[
    "gcn", "cheb", "first-order", "single-parameter", "first-order-only", "mlp"
]


class Propagation(NamedTuple):
    operator: Callable[[Graph], Graph]  # M, from the adjacency
    terms: int | None = None  # of the Chebyshev sum; None for M X W


def propagation_of(name: str, K: int) -> Propagation:
    table = {
        "gcn": Propagation(gcn_norm),
        "cheb": Propagation(scaled_laplacian, K),
        "first-order": Propagation(_normalised, 2),  # X W0 + S X W1
        "single-parameter": Propagation(_identity_plus_normalised),
        "first-order-only": Propagation(_normalised),
        "mlp": Propagation(_no_edges, 1),
    }
    if name not in table:
        raise ValueError(f"propagation must be one of {', '.join(table)}, not {name!r}")
    return table[name]


class Convolution(torch.nn.Module):
    """A layer on a ready operator. Its weight is [F_in, F_out], or [terms, F_in, F_out]."""

    def __init__(self, in_channels: int, out_channels: int, terms: int | None, bias: bool) -> None:
        super().__init__()
        stack = () if terms is None else (terms,)
        self.weight = torch.nn.Parameter(torch.empty(*stack, in_channels, out_channels))
        self.bias = torch.nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot = (6 / sum(self.weight.shape[-2:])) ** 0.5
        torch.nn.init.uniform_(self.weight, -glorot, glorot)
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def forward(self, x: Tensor | Graph, operator: Graph) -> Tensor:
        convolve = functional.gcn_conv if self.weight.dim() == 2 else functional.cheb_conv
        return convolve(operator, *inputs.autocast(x, self.weight), self.bias)

    def extra_repr(self) -> str:
        return f"weight={list(self.weight.shape)}, bias={self.bias is not None}"


def _normalised(g: Graph) -> Graph:
    return gcn_norm(g, add_self_loops=False)


def _identity_plus_normalised(g: Graph) -> Graph:
    s = _normalised(g)
    ones = torch.ones(s.shape[0], dtype=s.dtype, device=s.device)
    return s.scaled(ones, ones, diagonal=ones)


def _no_edges(g: Graph) -> Graph:
    edges = torch.empty(2, 0, dtype=torch.long, device=g.device)
    return Graph.from_edge_index(edges, num_nodes=g.shape[0])
