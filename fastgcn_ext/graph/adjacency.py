"""What normalisation asks of a graph, whether it is whole or one shard of many."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import Self, TypeVar

import torch
from torch import Tensor

from fastgcn_ext.ops.guards import check_degrees
from fastgcn_ext.ops.operator import Operator

T = TypeVar("T")


class Adjacency(Operator):
    """A weighted adjacency matrix A[target, source]. Vectors have one element for each row."""

    @property
    @abstractmethod
    def dtype(self) -> torch.dtype | None:
        """The type of the edge values, or None if the graph is unweighted."""

    @abstractmethod
    def astype(self, dtype: torch.dtype) -> Self: ...

    @abstractmethod
    def row_sums(self) -> Tensor: ...

    def column_sums(self) -> Tensor:
        return self.t().row_sums()

    @abstractmethod
    def without_loops(self) -> Self: ...

    @abstractmethod
    def loop_weights(self, fill: float, keep_last: bool) -> Tensor:
        """Each node's self loops summed (or the last of them), and `fill` where it has none."""

    @abstractmethod
    def scaled(self, left: Tensor, right: Tensor, diagonal: Tensor | None) -> Self:
        """diag(left) @ A @ diag(right) + diag(diagonal)."""

    @abstractmethod
    def largest_value(self) -> Tensor:
        """The largest stored value, before duplicates are summed."""

    def zero_degrees(self, degrees: Tensor) -> Tensor | None:
        """Where the degrees are zero, or None if surely nowhere; an error if one is negative."""
        return check_degrees(degrees)

    def derived(self, key: Hashable, make: Callable[[], T]) -> T:
        """The result of `make`, which a graph with fixed values may remember under `key`."""
        return make()
