"""From the tensors that a layer is called with to a `Graph`, through the preparation cache."""

import weakref
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._modes import PLAIN_TYPES, is_plain, untracked, without_transforms
from fastgcn_ext.graph import conversion
from fastgcn_ext.graph.graph import Graph
from fastgcn_ext.ops.guards import make_pattern
from fastgcn_ext.structure.cache import patterns
from fastgcn_ext.structure.pattern import check_edge_index

# Sets of fixed values remembered for one pattern.
_MOST_VALUE_SETS = 3


def graph_of(adjacency: Tensor, edge_weight: Tensor | None, nodes: int) -> Graph:
    if adjacency.layout is torch.strided:
        return graph_of_edges(adjacency, edge_weight, nodes)
    return graph_of_sparse(adjacency)


def graph_of_edges(edge_index: Tensor, edge_weight: Tensor | None, nodes: int) -> Graph:
    if type(edge_index) is not Tensor:
        edge_index = conversion.bare_indices(edge_index)
    check_edge_index(edge_index)
    if edge_weight is not None:
        edge_weight = conversion.edge_values("edge_weight", edge_weight, edge_index)
    return _lookup(edge_index, edge_weight, (nodes, nodes), False, edge_index)


def graph_of_sparse(matrix: Tensor) -> Graph:
    if torch.compiler.is_dynamo_compiling():  # which cannot trace a sparse tensor
        return torch.compiler.disable(graph_of_sparse)(matrix)
    entries = conversion.sparse_entries(matrix)
    if entries.values is not None and entries.values.requires_grad:
        # The compiler also fails on a differentiable view of a sparse tensor.
        entries = entries._replace(values=entries.values.clone())
    return _lookup(*entries)


def _lookup(
    edges: Tensor, values: Tensor | None, shape: tuple[int, int], transposed: bool, owner: Tensor
) -> Graph:
    if not is_plain(edges, values):
        if (bare := untracked(edges, values, owner)) is None:
            return Graph(make_pattern(edges, shape), values, None, transposed)
        with without_transforms():
            return _lookup(bare[0], bare[1], shape, transposed, bare[2])
    entry = patterns.lookup(edges, shape, owner)
    if values is not None and values.requires_grad:
        return Graph(entry.pattern, values, None, transposed)
    if values is not None and values.element_size() < 4:
        values = values.float()
    for known, graph in entry.graphs:
        if known is values or _same_values(known, values):
            return graph.t() if transposed else graph
    known = conversion.own(values)
    graph = Graph(entry.pattern, known)
    entry.graphs = [(known, graph), *entry.graphs[: _MOST_VALUE_SETS - 1]]
    return graph.t() if transposed else graph


def _same_values(known: Tensor | None, given: Tensor | None) -> bool:
    if known is None or given is None:
        return False
    return known.dtype is given.dtype and _native.equal(known, given)


class TrustedLookup:
    """`graph_of` for `cached=True`: the same tensors at the same version are not reread."""

    def __init__(self) -> None:
        # One attribute, so that threads never pair a stamp with another's graph.
        self._last: tuple[Any, Any, Graph | None, torch.layout] | None = None

    def __reduce__(self) -> Any:
        return TrustedLookup, ()

    def __call__(self, adjacency: Tensor, edge_weight: Tensor | None, nodes: int) -> Graph:
        if not is_plain(edge_weight):
            return graph_of(adjacency, edge_weight, nodes)
        given = (adjacency,) if edge_weight is None else (adjacency, edge_weight)
        stamp, last = _stamp(given, nodes), self._last
        if last is not None and last[2] is not None and _matches(stamp, last):
            return last[2]
        graph = graph_of(adjacency, edge_weight, nodes)
        self._last = stamp, [weakref.ref(t) for t in given], graph.detach(), adjacency.layout
        return graph

    def recognises(self, tensors: tuple[Tensor, ...], nodes: int) -> bool:
        """Whether the previous call had these very tensors, and they are unchanged."""
        stamp, last = _stamp(tensors, nodes) if is_plain() else None, self._last
        self._last = stamp, [weakref.ref(t) for t in tensors], None, torch.strided
        return last is not None and _matches(stamp, last)

    @property
    def latest(self) -> tuple[Graph, torch.layout] | None:
        """The graph of the previous call, and the layout in which it was given."""
        last = self._last
        return None if last is None or last[2] is None else (last[2], last[3])


def _stamp(tensors: tuple[Tensor, ...], nodes: int) -> list[Any] | None:
    """What changes with the tensors' content, or None if nothing can be relied on to."""
    stamp: list[Any] = [nodes]
    for tensor in tensors:
        if type(tensor) not in PLAIN_TYPES or tensor.requires_grad or tensor.is_inference():
            return None
        address = tensor.data_ptr() if tensor.layout is torch.strided else 0
        stamp += id(tensor), tensor._version, address
    return stamp


def _matches(stamp: list[Any] | None, last: Any) -> bool:
    # While the tensors live, their ids cannot have been reused.
    return stamp is not None and stamp == last[0] and all(ref() is not None for ref in last[1])
