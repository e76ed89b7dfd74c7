"""The part of a `Graph` that normalisations are made of: degrees, self loops and scaling."""

from typing import Self

import torch
from torch import Tensor

from fastgcn_ext._modes import is_plain, needs_grad
from fastgcn_ext._native import Terms, accumulator
from fastgcn_ext.graph.adjacency import Adjacency
from fastgcn_ext.graph.sparse_operator import SparseOperator
from fastgcn_ext.ops.edge_dot import dot_pattern, edge_dot

_FEW_ENTRIES = 1 << 15


class SparseAdjacency(SparseOperator, Adjacency):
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

    def _is_cheaper_in_torch(self) -> bool:
        """Whether work on one column costs less than a call of our ops and their derivatives."""
        edges = self._pattern.edges
        return is_plain(edges, self._values) and edges.is_cpu and edges.size(1) < _FEW_ENTRIES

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
