"""The graph convolution of Kipf and Welling."""

from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _checks, functional
from fastgcn_ext._native import Terms, accumulator
from fastgcn_ext.graph import Adjacency, Graph
from fastgcn_ext.graph.lookup import TrustedLookup, graph_of
from fastgcn_ext.graph.normalise import LoopRule, gcn_operator
from fastgcn_ext.nn import compiled, inputs
from fastgcn_ext.nn.linear import Linear, bare_weight, make_linear


class GCNConv(torch.nn.Module):
    """D^-1/2 (A + I) D^-1/2 X W + b, with the arguments of PyG's `GCNConv`.

    `edge_index` may also be a sparse tensor or a `Graph`, and x may be sparse.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        improved: bool = False,
        cached: bool = False,
        add_self_loops: bool | None = None,
        normalize: bool = True,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        **options: Any,
    ) -> None:
        super().__init__()
        inputs.check_options(flow, options)
        if add_self_loops and not normalize:
            raise ValueError("add_self_loops=True needs normalize=True")
        self.in_channels = _checks.checked_count("in_channels", in_channels, -1)
        self.out_channels = _checks.checked_count("out_channels", out_channels, 0)
        self.improved = improved
        self.cached = cached
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        self.normalize = normalize
        self.flow = flow
        self.node_dim = node_dim
        self.lin = make_linear(in_channels, out_channels)
        self.register_parameter(
            "bias", torch.nn.Parameter(torch.empty(out_channels)) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.lin.reset_parameters()
        if isinstance(self.bias, Tensor):
            torch.nn.init.zeros_(self.bias)
        self._trusted = TrustedLookup()

    def forward(
        self, x: Tensor | Graph, edge_index: Tensor | Adjacency, edge_weight: Tensor | None = None
    ) -> Tensor:
        fill = 2.0 if self.improved else 1.0
        return gcn_forward(self, x, edge_index, edge_weight, fill, Linear)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels})"


def gcn_forward(
    layer: Any,
    given: Any,
    edge_index: Any,
    edge_weight: Tensor | None,
    fill: float,
    bare_type: type,
    sum_dtype: torch.dtype | None = None,
) -> Tensor:
    """The forward pass of any layer with `GCNConv`'s attributes.

    With a `sum_dtype`, the projected features are cast to it before they are propagated.
    """
    x = inputs.features(given, layer.node_dim)
    dtype = inputs.feature_dtype(x, layer)
    lookup = layer._trusted if layer.cached else graph_of
    a = inputs.adjacency(edge_index, edge_weight, x, layer.flow, lookup)
    if layer.flow == "target_to_source":
        a = a.t()
    rule = _loop_rule(edge_index) if layer.normalize else None
    loops, exact = fill if layer.add_self_loops else None, accumulator(sum_dtype or dtype)

    lin, bias = layer.lin, layer.bias
    weight = bare_weight(lin, x, bare_type)
    is_fused = sum_dtype is None and (rule is not None or a.shape[0] == a.shape[1])
    if weight is not None and is_fused and compiled.can_run(a, x):
        how = compiled.Normalisation(rule, loops, False, exact)
        out = compiled.layer(a, how, *inputs.autocast(x, weight), bias)
        return inputs.restore_nodes(out, layer.node_dim)
    if rule is not None:
        a = gcn_operator(a, loops, rule, exact)
    if weight is not None and is_fused:
        x, weight = inputs.autocast(x, weight)
        return inputs.restore_nodes(functional.gcn_layer(a, x, weight, bias), layer.node_dim)
    if weight is not None and isinstance(x, Graph):
        projected = x @ inputs.autocast(x, weight)[1].t()
    else:
        projected = lin(inputs.as_sparse(given, dtype) if isinstance(given, Graph) else given)
    projected = projected.movedim(layer.node_dim, -2).to(sum_dtype or projected.dtype)
    out = a.product(projected, Terms(bias=None if bias is None else bias.to(projected.dtype)))
    return inputs.restore_nodes(out, layer.node_dim)


def _loop_rule(edge_index: Tensor | Adjacency) -> LoopRule:
    if not isinstance(edge_index, Tensor):
        return "keep their sum"
    return "keep the last" if edge_index.layout is torch.strided else "add to them"
