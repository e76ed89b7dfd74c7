"""A layer's options and inputs, from the forms that PyG accepts to those the functions take."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext._modes import autocast_dtype
from fastgcn_ext.graph import Adjacency, Graph
from fastgcn_ext.graph.lookup import graph_of, graph_of_sparse

Lookup = Callable[[Tensor, Tensor | None, int], Graph]

FLOWS = ("source_to_target", "target_to_source")


def check_options(flow: str, others: dict[str, Any]) -> None:
    """Accepts those of PyG's message-passing options that change nothing here."""
    if flow not in FLOWS:
        raise ValueError(f"flow must be one of {FLOWS}, not {flow!r}")
    honoured = {"aggr": ("add", "sum"), "aggr_kwargs": (None, {}), "decomposed_layers": (1,)}
    for name, value in others.items():
        if name not in honoured:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value not in honoured[name]:
            raise ValueError(f"{name}={value!r} is not supported; fastgcn_ext.pyg's layers take it")


def features(x: Any, node_dim: int) -> Tensor | Graph:
    """x with its nodes in dimension -2, or as a `Graph` if it is sparse."""
    if not isinstance(x, Tensor):
        if isinstance(x, Graph):
            return x
        raise TypeError(f"x must be a tensor, not {type(x).__name__}")
    dims = x.ndim
    if dims < 2:
        raise ValueError(f"x must have shape [..., N, F], not {list(x.shape)}")
    if not -dims <= node_dim < dims - 1 or node_dim == -1:
        raise ValueError(f"node_dim={node_dim} names no node dimension of x, {list(x.shape)}")
    if x.layout is not torch.strided:
        return graph_of_sparse(x)
    _checks.check_floats("x", x, x.device)
    return x if node_dim == -2 else x.movedim(node_dim, -2)


def restore_nodes(out: Tensor, node_dim: int) -> Tensor:
    return out if node_dim == -2 else out.movedim(-2, node_dim).contiguous()


def adjacency(
    edge_index: Any,
    edge_weight: Tensor | None,
    x: Tensor | Graph,
    flow: str,
    lookup: Lookup = graph_of,
) -> Adjacency:
    """The graph as it was given, whatever the flow."""
    if isinstance(edge_index, Tensor) and edge_index.layout is torch.strided:
        return lookup(edge_index, edge_weight, x.shape[-2])
    if not isinstance(edge_index, Tensor | Adjacency):
        kind = type(edge_index).__name__
        raise TypeError(f"edge_index must be a tensor, a sparse tensor or a Graph, not {kind}")
    if edge_weight is not None:
        raise ValueError("edge_weight cannot be given beside a sparse adjacency or a Graph")
    if isinstance(edge_index, Adjacency):
        return edge_index
    if flow != "source_to_target":
        raise ValueError(f"flow={flow!r} needs an edge_index; transpose the sparse adjacency")
    return lookup(edge_index, None, x.shape[-2])


def autocast(x: Tensor | Graph, weight: Tensor) -> tuple[Tensor | Graph, Tensor]:
    """Applies autocast's rule for a linear layer."""
    dtype = autocast_dtype(weight.device)
    if dtype is None or weight.dtype is torch.float64:
        return x, weight
    return x.to(dtype) if isinstance(x, Tensor) else x, weight.to(dtype)


def as_sparse(x: Graph, dtype: torch.dtype) -> Tensor:
    indices, values = x.edge_index.flip(0), x.values.to(dtype)
    return torch.sparse_coo_tensor(indices, values, x.shape, check_invariants=False)


def as_dense(x: Tensor | Graph, dtype: torch.dtype) -> Tensor:
    if isinstance(x, Tensor):
        return x
    sources, targets = x.edge_index
    values = x.values.to(dtype)
    return values.new_zeros(x.shape).index_put((targets, sources), values, accumulate=True)


def feature_dtype(x: Tensor | Graph, layer: torch.nn.Module) -> torch.dtype:
    return x.dtype if isinstance(x, Tensor) else next(layer.parameters()).dtype
