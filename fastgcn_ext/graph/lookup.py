"""From the tensors that a layer is called with to a `Graph`, through the preparation cache."""

import weakref
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._modes import is_plain
from fastgcn_ext.graph import conversion
from fastgcn_ext.graph.conversion import Entries
from fastgcn_ext.graph.graph import Graph
from fastgcn_ext.ops.guards import make_pattern
from fastgcn_ext.structure.cache import patterns
from fastgcn_ext.structure.pattern import check_edge_index

# Sets of fixed values remembered for one pattern.
_MOST_VALUE_SETS = 3


def graph_of_edges(edge_index: Tensor, edge_weight: Tensor | None, nodes: int) -> Graph:
    check_edge_index(edge_index)
    values = conversion.edge_values("edge_weight", edge_weight, edge_index)
    return _lookup(Entries(edge_index, values, (nodes, nodes), False, edge_index))


def graph_of_sparse(matrix: Tensor) -> Graph:
    if torch.compiler.is_dynamo_compiling():  # which cannot trace a sparse tensor
        return torch.compiler.disable(graph_of_sparse)(matrix)
    return _lookup(conversion.sparse_entries(matrix))


def _lookup(entries: Entries) -> Graph:
    edges, values, shape, transposed, owner = entries
    if not is_plain(edges, values):
        return Graph(make_pattern(edges, shape), values, None, transposed)
    entry = patterns.lookup(edges, shape, owner)
    if values is not None and values.requires_grad:
        return Graph(entry.pattern, values, None, transposed)
    if values is not None and values.element_size() < 4:
        values = values.float()
    graph = next((graph for known, graph in entry.graphs if _same_values(known, values)), None)
    if graph is None:
        known = conversion.own(values)
        graph = Graph(entry.pattern, known)
        entry.graphs = [(known, graph), *entry.graphs[: _MOST_VALUE_SETS - 1]]
    return graph.t() if transposed else graph


def _same_values(known: Tensor | None, given: Tensor | None) -> bool:
    if known is None or given is None:
        return known is given
    return known.dtype is given.dtype and _native.equal(known, given)


class TrustedLookup:
    """`graph_of_edges` for `cached=True`: the same tensors at the same version are not reread."""

    def __init__(self) -> None:
        self._last: tuple[Any, Any, Graph] | None = None

    def __reduce__(self) -> Any:
        return TrustedLookup, ()

    def __call__(self, edge_index: Tensor, edge_weight: Tensor | None, nodes: int) -> Graph:
        given = (edge_index,) if edge_weight is None else (edge_index, edge_weight)
        if not is_plain(*given) or any(t.is_inference() or t.requires_grad for t in given):
            return graph_of_edges(edge_index, edge_weight, nodes)
        stamp = nodes, [(id(t), t._version, t.data_ptr()) for t in given]
        last = self._last
        # While the tensors live, their ids cannot have been reused.
        if last is None or last[0] != stamp or any(alive() is None for alive in last[1]):
            graph = graph_of_edges(edge_index, edge_weight, nodes)
            last = self._last = stamp, [weakref.ref(t) for t in given], graph
        return last[2]
