"""The Chebyshev graph convolution of Defferrard, Bresson and Vandergheynst."""

from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _checks, functional
from fastgcn_ext._native import accumulator
from fastgcn_ext.graph import Adjacency, Graph
from fastgcn_ext.graph.lookup import TrustedLookup, graph_of
from fastgcn_ext.graph.normalise import cheb_operator, check_normalization
from fastgcn_ext.nn import compiled, inputs
from fastgcn_ext.nn.linear import Linear, bare_weight, make_linear


class ChebConv(torch.nn.Module):
    """The sum of T_k(2 L / lambda_max - I) X W_k over K terms, with the arguments of PyG's.

    `edge_index` may also be a sparse tensor or a `Graph`, and x may be sparse. `cached`, which
    PyG's lacks, means what it does in `GCNConv`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        K: int,
        normalization: str | None = "sym",
        bias: bool = True,
        *,
        cached: bool = False,
        flow: str = "source_to_target",
        node_dim: int = -2,
        **options: Any,
    ) -> None:
        super().__init__()
        inputs.check_options(flow, options)
        check_normalization(normalization)
        self.in_channels = _checks.checked_count("in_channels", in_channels, -1)
        self.out_channels = _checks.checked_count("out_channels", out_channels, 0)
        self.normalization = normalization
        self.cached = cached
        self.flow = flow
        self.node_dim = node_dim
        self.lins = torch.nn.ModuleList(
            make_linear(in_channels, out_channels) for _ in range(_checks.checked_count("K", K, 1))
        )
        self.register_parameter(
            "bias", torch.nn.Parameter(torch.empty(out_channels)) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        lin: Any
        for lin in self.lins:
            lin.reset_parameters()
        if isinstance(self.bias, Tensor):
            torch.nn.init.zeros_(self.bias)
        self._trusted = TrustedLookup()

    def forward(
        self,
        x: Tensor | Graph,
        edge_index: Tensor | Adjacency,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        lambda_max: float | Tensor | None = None,
    ) -> Tensor:
        lookup = self._trusted if self.cached else graph_of
        return cheb_forward(self, x, edge_index, edge_weight, batch, lambda_max, lookup, Linear)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, "
            f"K={len(self.lins)}, normalization={self.normalization})"
        )


def cheb_forward(
    layer: Any,
    x: Any,
    edge_index: Any,
    edge_weight: Tensor | None,
    batch: Tensor | None,
    lambda_max: Any,
    lookup: inputs.Lookup,
    bare_type: type,
    autocasts: bool = True,
) -> Tensor:
    """The forward pass of any layer with `ChebConv`'s attributes."""
    x = inputs.features(x, layer.node_dim)
    dtype = inputs.feature_dtype(x, layer)
    g = inputs.adjacency(edge_index, edge_weight, x, layer.flow, lookup)
    reverse, exact = layer.flow == "target_to_source", accumulator(dtype)
    weights: list[Any] = [bare_weight(lin, x, bare_type) for lin in layer.lins]
    weight = torch.stack(weights) if all(weight is not None for weight in weights) else None
    if weight is not None and autocasts:
        x, weight = inputs.autocast(x, weight)
    if weight is not None and compiled.can_run(g, x) and _is_constant(lambda_max):
        how = compiled.Normalisation(layer.normalization, lambda_max, reverse, exact)
        return inputs.restore_nodes(compiled.layer(g, how, x, weight, layer.bias), layer.node_dim)

    l = cheb_operator(g, layer.normalization, lambda_max, batch, exact)
    l = l.t() if reverse else l
    if weight is not None:
        return inputs.restore_nodes(functional.cheb_layer(l, x, weight, layer.bias), layer.node_dim)
    basis = functional.cheb_basis(l, inputs.as_dense(x, dtype), len(weights))
    out, *terms = (
        lin(inputs.restore_nodes(vector, layer.node_dim))
        for lin, vector in zip(layer.lins, basis.unbind(), strict=True)
    )
    out = sum(terms, out)
    return out if layer.bias is None else out + layer.bias.to(out.dtype)


def _is_constant(lambda_max: Any) -> bool:
    return lambda_max is None or isinstance(lambda_max, int | float)
