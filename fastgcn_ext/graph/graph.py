"""The prepared graph: building, reading, moving and saving one."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext._modes import lasting
from fastgcn_ext.graph import conversion
from fastgcn_ext.graph.sparse_adjacency import SparseAdjacency
from fastgcn_ext.ops.guards import make_pattern
from fastgcn_ext.structure.pattern import Pattern, check_edge_index

FORMAT = 1


class Graph(SparseAdjacency):
    """A sparse matrix A[target, source], checked once and prepared for products on first use.

    A graph copies its indices, and its values unless they require a gradient: those it reads anew
    on every call. Duplicate entries are stored as given and act as their sum.
    """

    @staticmethod
    def from_edge_index(
        edge_index: Tensor, edge_weight: Tensor | None = None, num_nodes: int | None = None
    ) -> "Graph":
        """The graph with an edge from each `edge_index[0]` to each `edge_index[1]`."""
        edge_index = conversion.bare_indices(edge_index)
        check_edge_index(edge_index)
        if num_nodes is None:
            num_nodes = max(int(edge_index.max()) + 1, 0) if edge_index.numel() else 0
        nodes = _checks.checked_count("num_nodes", num_nodes, 0)
        values = conversion.own(conversion.edge_values("edge_weight", edge_weight, edge_index))
        return Graph(make_pattern(edge_index, (nodes, nodes)), values)._taken_from(edge_weight)

    @staticmethod
    def from_sparse(matrix: Any) -> "Graph":
        """A torch or SciPy sparse matrix, which may be rectangular, read as [target, source]."""
        edges, values, shape, transposed, _ = conversion.sparse_entries(matrix)
        graph = Graph(make_pattern(edges, shape), conversion.own(values), None, transposed)
        return graph._taken_from(matrix)

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return self._pattern.edges.size(1) + (0 if self._diagonal is None else self.shape[0])

    @property
    def edge_index(self) -> Tensor:
        """A copy of the stored entries' sources and targets, in the order given."""
        edges = self._pattern.edges
        edges = (edges.flip(0) if self._transposed else edges).long()
        if self._diagonal is None:
            return edges
        return torch.cat([edges, torch.arange(self.shape[0], device=self.device).expand(2, -1)], 1)

    def with_values(self, values: Tensor) -> "Graph":
        """The same prepared pattern with other values, in the order of `edge_index`."""
        _checks.check_floats("values", values, self.device)
        _checks.check_shape("values", values, (self.nnz,))
        values = conversion.own(values)
        if self._diagonal is None:
            return self._with(values)
        count = self._pattern.edges.size(1)
        return self._with(values[:count], values[count:])._taken_from(values)

    def detach(self) -> Self:
        """The graph with its present values, cut off from autograd."""
        if self._is_fixed:
            return self
        return self._with(
            *(t if t is None else conversion.own(t.detach()) for t in self._tensors())
        )

    @lasting
    def to(self, device: torch.device | str | int) -> "Graph":
        if isinstance(device, torch.dtype):
            raise TypeError("Graph.to takes a device; a product has x's dtype whatever the graph's")
        edges = self._pattern.edges.to(device)
        if edges is self._pattern.edges:
            return self
        values, diagonal = (t if t is None else t.to(device) for t in self._tensors())
        moved = Graph(Pattern(edges, self._pattern.shape), values, diagonal, self._transposed)
        moved.node_ids = self.node_ids
        return moved

    def to_scipy(self) -> Any:
        """A `scipy.sparse.csr_array` with duplicates summed."""
        return conversion.to_scipy(self.edge_index, self.values, self.shape)

    def __repr__(self) -> str:
        return f"Graph(shape={self.shape}, nnz={self.nnz}, device='{self.device}')"

    def __getstate__(self) -> dict[str, Any]:
        # Copies, since sending a tensor to another process moves the memory that kernels point at.
        values, diagonal = (conversion.own(tensor) for tensor in self._tensors())
        ids = self.node_ids
        return {
            "format": FORMAT,
            "edges": self._pattern.edges.clone(),
            "shape": self._pattern.shape,
            "values": values,
            "diagonal": diagonal,
            "transposed": self._transposed,
            "node_ids": None if ids is None else (ids.tolist(), ids.dtype.str),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        conversion.check_state(state, FORMAT)
        edges, shape = state["edges"], state["shape"]
        check_edge_index(edges)
        values = conversion.edge_values("values", state["values"], edges)
        diagonal = conversion.diagonal_values(state["diagonal"], shape, edges)
        values, diagonal = conversion.own(values), conversion.own(diagonal)
        Graph.__init__(self, make_pattern(edges, shape), values, diagonal, state["transposed"])
        if state["node_ids"] is not None:
            self.node_ids = np.array(*state["node_ids"])


torch.serialization.add_safe_globals([Graph])
