"""The part of a `Graph` that stores a matrix and multiplies by it."""

from collections.abc import Callable, Hashable
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from fastgcn_ext import _checks, _modes
from fastgcn_ext._modes import is_plain, needs_grad
from fastgcn_ext._native import Terms, accumulator
from fastgcn_ext.graph import conversion
from fastgcn_ext.graph.memo import remember
from fastgcn_ext.graph.origin import Origin
from fastgcn_ext.ops.operator import Operator, fixed_product
from fastgcn_ext.ops.product import product
from fastgcn_ext.structure.matrix import Matrix
from fastgcn_ext.structure.pattern import Pattern

T = TypeVar("T")


class SparseOperator(Operator):
    node_ids: np.ndarray | None = None
    """Each node's id in the file that the graph was read from."""
    _origin: Origin | None = None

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

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self._pattern.shape
        return (columns, rows) if self._transposed else (rows, columns)

    @property
    def device(self) -> torch.device:
        return self._pattern.edges.device

    @property
    def dtype(self) -> torch.dtype | None:
        return None if self._values is None else self._values.dtype

    @property
    def values(self) -> Tensor:
        """A copy of the stored values, in the order of `edge_index`."""
        values = self._edge_values()
        return values.clone() if self._diagonal is None else torch.cat([values, self._diagonal])

    def t(self) -> Self:
        """The transpose, which shares all that has been prepared."""
        other = type(self)(self._pattern, None, None, not self._transposed)
        other._values, other._diagonal, other.node_ids = self._values, self._diagonal, self.node_ids
        other._is_fixed, other._memo = self._is_fixed, self._memo
        other._dtype_of_ones, other._origin = self._dtype_of_ones, self._origin
        return other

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
            found = self._memo.get(key)
            return found or remember(self._memo, key, lambda: self._prepare(*key), self.device)
        tensors = self._values, self._diagonal
        if needs_grad(*tensors) or not is_plain(self._pattern.edges, *tensors):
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
        return remember(self._memo, key, make, self.device) if found is None else found

    def has_fixed_edges_only(self) -> bool:
        """Whether `stored` is the whole graph, and nothing in it needs a gradient."""
        return self._diagonal is None and (self._values is None or not self._values.requires_grad)

    def stored(self) -> tuple[Tensor, Tensor | None, bool]:
        """The edges and values themselves, to be read only, and whether this is their transpose."""
        return self._pattern.edges, self._values, self._transposed

    def _tensors(self) -> tuple[Tensor | None, Tensor | None]:
        """The values and the diagonal. If they learn, their owner may have pruned or freed them."""
        if not self._is_fixed and self._values is not None:
            edges = self._pattern.edges
            _checks.check_floats("the graph's values", self._values, edges.device)
            _checks.check_shape("the graph's values", self._values, (edges.size(1),))
            conversion.diagonal_values(self._diagonal, self.shape, edges)
            if self._origin is not None:
                self._origin.check()
        return self._values, self._diagonal

    def _edge_values(self) -> Tensor:
        if (values := self._tensors()[0]) is not None:
            return values
        edges = self._pattern.edges
        return edges.new_ones(1, dtype=self._dtype_of_ones).expand(edges.size(1))

    def _taken_from(self, given: object) -> Self:
        self._origin = Origin.of(given, self._values)
        return self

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
