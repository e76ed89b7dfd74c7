"""The prepared graph."""

from collections.abc import Callable, Hashable
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from fastgcn_ext import _checks, _modes
from fastgcn_ext._modes import is_capturing, is_plain, lasting, needs_grad
from fastgcn_ext._native import Terms, accumulator
from fastgcn_ext.graph import conversion
from fastgcn_ext.graph.adjacency import Adjacency
from fastgcn_ext.ops.edge_dot import dot_pattern, edge_dot
from fastgcn_ext.ops.guards import make_pattern
from fastgcn_ext.ops.operator import fixed_product
from fastgcn_ext.ops.product import product
from fastgcn_ext.structure.matrix import Matrix
from fastgcn_ext.structure.pattern import Pattern, check_edge_index

T = TypeVar("T")

FORMAT = 1
_MOST_REMEMBERED = 8
_FEW_ENTRIES = 1 << 15


class Graph(Adjacency):
    """A sparse matrix A[target, source], checked once and prepared for products on first use.

    A graph copies its indices, and its values unless they require a gradient: those it reads anew
    on every call. Duplicate entries are stored as given and act as their sum.
    """

    node_ids: np.ndarray | None = None
    """Each node's id in the file that the graph was read from."""

    def __init__(
        self,
        pattern: Pattern,
        values: Tensor | None,
        diagonal: Tensor | None = None,
        transposed: bool = False,
    ) -> None:
        """Takes over `values`. Use `from_edge_index` or `from_sparse` to build a graph."""
        self._pattern = pattern
        self._values = values
        self._diagonal = diagonal
        self._transposed = transposed
        self._dtype_of_ones = torch.float32  # which an unweighted graph's entries count as
        self._is_fixed = (
            (values is None or not values.requires_grad)
            and (diagonal is None or not diagonal.requires_grad)
            and is_plain(pattern.edges, values, diagonal)
        )
        self._memo: dict[Hashable, Any] = {}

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
        return Graph(make_pattern(edge_index, (nodes, nodes)), values)

    @staticmethod
    def from_sparse(matrix: Any) -> "Graph":
        """A torch or SciPy sparse matrix, which may be rectangular, read as [target, source]."""
        edges, values, shape, transposed, _ = conversion.sparse_entries(matrix)
        return Graph(make_pattern(edges, shape), conversion.own(values), None, transposed)

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self._pattern.shape
        return (columns, rows) if self._transposed else (rows, columns)

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return self._pattern.edges.size(1) + (0 if self._diagonal is None else self.shape[0])

    @property
    def device(self) -> torch.device:
        return self._pattern.edges.device

    @property
    def dtype(self) -> torch.dtype | None:
        return None if self._values is None else self._values.dtype

    @property
    def edge_index(self) -> Tensor:
        """A copy of the stored entries' sources and targets, in the order given."""
        edges = self._pattern.edges
        edges = (edges.flip(0) if self._transposed else edges).long()
        if self._diagonal is None:
            return edges
        return torch.cat([edges, torch.arange(self.shape[0], device=self.device).expand(2, -1)], 1)

    @property
    def values(self) -> Tensor:
        """A copy of the stored values, in the order of `edge_index`."""
        values = self._edge_values()
        return values.clone() if self._diagonal is None else torch.cat([values, self._diagonal])

    def with_values(self, values: Tensor) -> "Graph":
        """The same prepared pattern with other values, in the order of `edge_index`."""
        _checks.check_floats("values", values, self.device)
        _checks.check_shape("values", values, (self.nnz,))
        values = conversion.own(values)
        if self._diagonal is None:
            return self._with(values)
        count = self._pattern.edges.size(1)
        return self._with(values[:count], values[count:])

    def detach(self) -> Self:
        """The graph with its present values, cut off from autograd."""
        if self._is_fixed:
            return self
        return self._with(
            *(t if t is None else conversion.own(t.detach()) for t in self._tensors())
        )

    def t(self) -> Self:
        """The transpose, which shares all that has been prepared."""
        other = type(self)(self._pattern, None, None, not self._transposed)
        other._values, other._diagonal, other.node_ids = self._values, self._diagonal, self.node_ids
        other._is_fixed, other._memo = self._is_fixed, self._memo
        other._dtype_of_ones = self._dtype_of_ones
        return other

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

    def product(self, x: Tensor, terms: Terms) -> Tensor:
        rows, columns = self.shape
        alpha, z, beta, w, bias, _ = terms
        _checks.check_features("x", x, columns, self.device)
        _checks.check_addends(rows, x, z, w, bias)
        matrix = self.prepared(x.dtype) if is_plain(x, z, w, bias) else None
        if matrix is None:
            if torch.jit.is_tracing():  # which fixes the sizes, so any other x must be an error
                x = x.unflatten(-2, (int(columns),))
            form = rows, self._transposed, self._diagonal
            edges, values = self._pattern.edges, self._edge_values()
            return product(edges, values, x, *form, alpha, z, beta, w, bias)
        if needs_grad(x, z, w, bias):
            return fixed_product(self, x, *terms)
        return matrix.product(x, terms)

    def prepared(self, dtype: torch.dtype, transposed: bool = False) -> Matrix | None:
        key = accumulator(dtype), self._transposed != transposed
        if self._is_fixed:
            return self._memo.get(key) or self._remember(key, lambda: self._prepare(*key))
        if needs_grad(*self._tensors()) or not is_plain(self._pattern.edges, *self._tensors()):
            return None
        return self._prepare(*key)

    def derived(self, key: Hashable, make: Callable[[], T]) -> T:
        if not (self._is_fixed and is_plain()):
            if not self._is_fixed or _modes.untracked() is None:
                return make()
            with _modes.without_transforms():
                return self.derived(key, make)
        key = key, self._transposed
        found = self._memo.get(key)
        return self._remember(key, make) if found is None else found

    def astype(self, dtype: torch.dtype) -> Self:
        if self._values is None:
            twin = self._with(None)
            twin._dtype_of_ones = dtype
            return twin
        if self._values.dtype is dtype:
            return self
        return self._with(*(t if t is None else t.to(dtype) for t in self._tensors()))

    def row_sums(self) -> Tensor:
        if self._values is None and self._diagonal is None and self._is_fixed and is_plain():
            return self._pattern.row_lengths(self._transposed).to(accumulator(self._dtype_of_ones))
        if self._is_cheaper_in_torch():
            return self._sums_in_torch(of_rows=True)
        values = self._edge_values()
        ones = values.new_ones((self.shape[1], 1), dtype=accumulator(values.dtype))
        # Through a twin, so that this graph does not keep a matrix that it needs only once.
        return self._with(*self._tensors()).product(ones, Terms()).squeeze(1)

    def column_sums(self) -> Tensor:
        # Without the kernels, a forward pass alone never sorts for the transpose.
        if self._is_fixed and self._pattern.edges.is_cpu and is_plain():
            return self._sums_in_torch(of_rows=False)
        return super().column_sums()

    def without_loops(self) -> Self:
        if self._pattern.may_have_loops():
            return self._with(torch.where(self._is_loop(), 0, self._edge_values()))
        return self if self._diagonal is None else self._with(self._values)

    def loop_weights(self, fill: float, keep_last: bool) -> Tensor:
        nodes, dtype = self.shape[0], self.dtype or self._dtype_of_ones
        if not self._pattern.may_have_loops():
            filled = torch.full((nodes,), fill, dtype=dtype, device=self.device)
            return filled if self._diagonal is None else self._diagonal
        values, is_loop = self._edge_values(), self._is_loop()
        last = self._last_loops(is_loop)
        if keep_last and self._diagonal is None:
            return torch.cat([values.new_full((1,), fill), values])[last]
        sums = self._with(torch.where(is_loop, values, 0), self._diagonal).row_sums()
        return sums.masked_fill(last == 0, fill) if self._diagonal is None else sums

    def scaled(self, left: Tensor, right: Tensor, diagonal: Tensor | None) -> Self:
        factors = self._end_products(*((right, left) if self._transposed else (left, right)))
        if self._diagonal is not None:
            own = left * self._diagonal * right
            diagonal = own if diagonal is None else own + diagonal
        return self._with(factors if self._values is None else self._values * factors, diagonal)

    def largest_value(self) -> Tensor:
        values = self.values
        return values.max() if values.numel() else values.new_zeros(())

    def has_fixed_edges_only(self) -> bool:
        """Whether `stored` is the whole graph, and nothing in it needs a gradient."""
        return self._diagonal is None and (self._values is None or not self._values.requires_grad)

    def stored(self) -> tuple[Tensor, Tensor | None, bool]:
        """The edges and values themselves, to be read only, and whether this is their transpose."""
        return self._pattern.edges, self._values, self._transposed

    def _tensors(self) -> tuple[Tensor | None, Tensor | None]:
        return self._values, self._diagonal

    def _edge_values(self) -> Tensor:
        edges = self._pattern.edges
        if self._values is None:
            return edges.new_ones(1, dtype=self._dtype_of_ones).expand(edges.size(1))
        if not self._is_fixed:  # their owner may have pruned or freed them since
            _checks.check_floats("the graph's values", self._values, edges.device)
            _checks.check_shape("the graph's values", self._values, (edges.size(1),))
            conversion.diagonal_values(self._diagonal, self.shape, edges)
        return self._values

    def _is_cheaper_in_torch(self) -> bool:
        """Whether work on one column costs less than a call of our ops and their derivatives."""
        edges = self._pattern.edges
        return is_plain(edges, *self._tensors()) and edges.is_cpu and edges.size(1) < _FEW_ENTRIES

    def _sums_in_torch(self, of_rows: bool) -> Tensor:
        """On the CPU, where torch adds the entries in order."""
        values, nodes = self._edge_values(), self._pattern.edges[int(of_rows != self._transposed)]
        sums = values.new_zeros(self.shape[not of_rows], dtype=torch.float64)
        sums.index_add_(0, nodes, values.double())
        sums = sums if self._diagonal is None else sums + self._diagonal
        return sums.to(accumulator(values.dtype))

    def _end_products(self, of_targets: Tensor, of_sources: Tensor) -> Tensor:
        edges = self._pattern.edges
        if is_plain(edges, of_targets, of_sources) and not needs_grad(of_targets, of_sources):
            return dot_pattern(self._pattern, of_targets.unsqueeze(1), of_sources.unsqueeze(1))
        if self._is_cheaper_in_torch():
            return of_targets.index_select(0, edges[1]) * of_sources.index_select(0, edges[0])
        return edge_dot(edges, of_targets.unsqueeze(1), of_sources.unsqueeze(1))

    def _is_loop(self) -> Tensor:
        return torch.eq(*self._pattern.edges.unbind())

    def _last_loops(self, is_loop: Tensor) -> Tensor:
        """The number of each node's last self loop among the edges, counted from 1, or 0."""
        if is_loop.is_cpu and is_plain(is_loop):  # elsewhere no size may depend on the data
            at = is_loop.nonzero().squeeze(1)
        else:
            at = torch.arange(is_loop.size(0), device=self.device)
        nodes, numbers = self._pattern.edges[0][at].long(), (at + 1) * is_loop[at]
        return at.new_zeros(self.shape[0]).scatter_reduce(0, nodes, numbers, "amax")

    def _with(self, values: Tensor | None, diagonal: Tensor | None = None) -> Self:
        graph = type(self)(self._pattern, values, diagonal, self._transposed)
        graph.node_ids, graph._dtype_of_ones = self.node_ids, self._dtype_of_ones
        return graph

    def _prepare(self, dtype: torch.dtype, transposed: bool) -> Matrix:
        values, diagonal = self._edge_values(), self._diagonal
        # Most scaled Laplacians have a zero diagonal; finding out would synchronise a GPU.
        if diagonal is not None and diagonal.is_cpu and not diagonal.any():
            diagonal = None
        return Matrix(self._pattern, transposed, values, diagonal, dtype)

    def _remember(self, key: Hashable, make: Callable[[], T]) -> T:
        found = lasting(make)()
        if not is_capturing(self.device):  # or it would hold nothing until the first replay
            for oldest in list(self._memo)[: 1 - _MOST_REMEMBERED]:
                self._memo.pop(oldest, None)
            self._memo[key] = found
        return found


torch.serialization.add_safe_globals([Graph])
