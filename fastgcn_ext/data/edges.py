"""The edges of a file or a data set, before they become a `Graph`."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse
import torch

from fastgcn_ext.data.capacity import check_claimed_shape
from fastgcn_ext.graph import Graph


@dataclass(frozen=True)
class Edges:
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None
    shape: tuple[int, int]  # the numbers of sources and of targets
    node_ids: np.ndarray | None  # None if the shape is not square

    @classmethod
    def of_entries(
        cls,
        row: np.ndarray,
        column: np.ndarray,
        values: np.ndarray | None,
        shape: tuple[int, int],
        first_id: int = 0,
    ) -> "Edges":
        """An edge from u to v for each entry (u, v) of a matrix whose shape a file states."""
        check_claimed_shape(*shape)
        node_ids = np.arange(first_id, first_id + shape[0]) if shape[0] == shape[1] else None
        return cls(row, column, values, shape, node_ids)

    @classmethod
    def simple(cls, source: np.ndarray, target: np.ndarray, nodes: int) -> "Edges":
        """The undirected graph of these pairs, without loops, duplicates or weights."""
        kept = source != target
        edges = cls(source[kept], target[kept], None, (nodes, nodes), np.arange(nodes))
        return replace(edges.undirected(), weight=None)

    def check_square(self, name: str) -> None:
        if self.node_ids is None:
            raise ValueError(f"{name} is a {self.shape[0]} x {self.shape[1]} matrix, not a graph")

    def to_matrix(self) -> scipy.sparse.coo_array:
        weight = np.ones(len(self.source), np.float32) if self.weight is None else self.weight
        return scipy.sparse.coo_array((weight, (self.source, self.target)), self.shape)

    def to_graph(self) -> Graph:
        """The graph, with float32 weights where that loses nothing."""
        weight = self.weight
        if weight is not None:
            with np.errstate(over="ignore"):
                single = weight.astype(np.float32)
            weight = single if np.array_equal(single, weight) else weight.astype(np.float64)
        if self.node_ids is None:
            return Graph.from_sparse(replace(self, weight=weight).to_matrix().T)
        edge_index = torch.from_numpy(np.stack([self.source, self.target], dtype=np.int32))
        edge_weight = None if weight is None else torch.from_numpy(weight)
        graph = Graph.from_edge_index(edge_index, edge_weight, self.shape[0])
        graph.node_ids = self.node_ids
        return graph

    def mirrored(self, sign: int = 1) -> "Edges":
        """With the reverse of every edge but the loops, for files that store one triangle."""
        off_diagonal = self.source != self.target
        weight = self.weight
        return replace(
            self,
            source=np.concatenate([self.source, self.target[off_diagonal]]),
            target=np.concatenate([self.target, self.source[off_diagonal]]),
            weight=None
            if weight is None
            else np.concatenate([weight, sign * weight[off_diagonal]]),
        )

    def undirected(self) -> "Edges":
        """With each pair joined both ways once, by the larger weight of its two directions."""
        if self.shape[0] != self.shape[1]:
            raise ValueError(f"a {self.shape[0]} x {self.shape[1]} matrix cannot be undirected")
        matrix = self.to_matrix().tocsr()
        if (matrix.data > 0).all():
            both = matrix.maximum(matrix.T).tocoo()
        else:
            # Compare ranks, or an absent edge's zero would beat a negative weight.
            levels, rank = np.unique(matrix.data, return_inverse=True)
            matrix.data = rank + 1
            both = matrix.maximum(matrix.T).tocoo()
            both.data = levels[both.data - 1]
        return replace(self, source=both.row, target=both.col, weight=both.data)
