"""One rank's rows of a graph."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, Self, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext._modes import is_forward_mode, is_plain, lasting, needs_grad
from fastgcn_ext._native import Terms, accumulator
from fastgcn_ext.distributed.layout import Layout, check_rows, plan
from fastgcn_ext.distributed.matrix import EdgeDot, Product, ShardedMatrix
from fastgcn_ext.distributed.ring import Ring, global_mean
from fastgcn_ext.graph import Adjacency, Graph, conversion
from fastgcn_ext.graph.memo import remember
from fastgcn_ext.ops.guards import check_degrees
from fastgcn_ext.ops.operator import fixed_product
from fastgcn_ext.structure.pattern import check_edge_index

P = ParamSpec("P")
T = TypeVar("T")


def _eager(method: Callable[P, T]) -> Callable[P, T]:
    """Keeps communication out of compiled graphs, and refuses modes that would not see it."""

    @functools.wraps(method)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if torch.compiler.is_dynamo_compiling():
            return torch.compiler.disable(wrapper)(*args, **kwargs)
        if not is_plain() or is_forward_mode():
            raise NotImplementedError(
                "a ShardedGraph does not support torch.func, forward-mode derivatives or tracing"
            )
        return method(*args, **kwargs)

    return wrapper


class ShardedGraph(Adjacency):
    """The edges into a block of rows. Features and results have only those rows.

    Every rank of the group must make the same calls on it, in the same order, backward included.
    """

    def __init__(
        self,
        layout: Layout,
        values: Tensor,
        diagonal: Tensor | None = None,
        transposed: bool = False,
        order: Tensor | None = None,
    ) -> None:
        """Use `from_edge_index`. Learnable values stay the caller's, and `order` sorts them."""
        self._layout = layout
        self._given, self._order = values, order
        self._diagonal = diagonal
        self._transposed = transposed
        self._is_fixed = not any(t is not None and t.requires_grad for t in (values, diagonal))
        self._memo: dict[Hashable, Any] = {}

    @staticmethod
    @lasting
    def from_edge_index(
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        *,
        rows: range,
        group: dist.ProcessGroup | None = None,
    ) -> "ShardedGraph":
        """The graph of all ranks' edges. Each gives those into its `rows`, by global id."""
        ring = Ring(group)
        with ring.failing_together():
            check_rows(rows)
            check_edge_index(edge_index)
            values = conversion.edge_values("edge_weight", edge_weight, edge_index)
        learns = values is not None and values.requires_grad
        # What the weights are like decides which messages follow, so all ranks must see one kind.
        ring.check_same("edge_weight", "learnable" if learns else "fixed")
        dtype = torch.float32 if values is None else accumulator(values.dtype)
        ranges, dtypes = zip(*ring.gather((rows, dtype)), strict=True)
        dtype = functools.reduce(torch.promote_types, dtypes)
        layout, order = plan(ring, edge_index, list(ranges))
        if values is None:
            return ShardedGraph(layout, order.new_ones(1, dtype=dtype).expand(len(order)))
        if learns:
            ring.check_same("a learnable edge_weight", str(values.dtype))
            return ShardedGraph(layout, values, order=order)
        return ShardedGraph(layout, values[order].to(dtype))

    @property
    def rows(self) -> range:
        return self._layout.rows

    @property
    def num_nodes(self) -> int:
        """The rows of all ranks together."""
        return self._layout.nodes

    @property
    def group(self) -> dist.ProcessGroup | None:
        return self._layout.ring.group

    @property
    def bytes_sent(self) -> int:
        """The rows that this rank has sent so far, for this graph and those derived from it."""
        return self._layout.ring.bytes_sent

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows)

    @property
    def device(self) -> torch.device:
        return self._given.device

    @property
    def dtype(self) -> torch.dtype:
        return self._given.dtype

    def t(self) -> Self:
        flipped = not self._transposed
        other = type(self)(self._layout, self._given, self._diagonal, flipped, self._order)
        other._is_fixed, other._memo = self._is_fixed, self._memo
        return other

    def __repr__(self) -> str:
        return f"ShardedGraph(rows={self.rows}, num_nodes={self.num_nodes}, device='{self.device}')"

    def __reduce__(self) -> Any:
        raise TypeError("a ShardedGraph belongs to its process group and cannot be saved or copied")

    @_eager
    def product(self, x: Tensor, terms: Terms) -> Tensor:
        _, z, _, w, bias, _ = terms
        _checks.check_features("x", x, self.shape[1], self.device)
        _checks.check_addends(self.shape[0], x, z, w, bias)
        matrix = self.prepared(x.dtype)
        if matrix is None:
            return self._learnable_product(x, terms)
        if needs_grad(x, z, w, bias):
            return fixed_product(self, x, *terms)
        return matrix.product(x, terms)

    def prepared(self, dtype: torch.dtype, transposed: bool = False) -> ShardedMatrix | None:
        if transposed:
            return self.t().prepared(dtype)
        if needs_grad(self._given, self._diagonal):
            return None
        form = self._layout, self._transposed
        wide = accumulator(dtype)
        return self.derived(wide, lambda: ShardedMatrix(*form, self._values, self._diagonal, wide))

    @_eager
    def derived(self, key: Hashable, make: Callable[[], T]) -> T:
        if not self._is_fixed:
            return make()
        key = key, self._transposed
        return (
            self._memo[key] if key in self._memo else remember(self._memo, key, make, self.device)
        )

    def astype(self, dtype: torch.dtype) -> Self:
        if dtype is self.dtype:
            return self
        diagonal = self._diagonal
        return self._with(self._values.to(dtype), None if diagonal is None else diagonal.to(dtype))

    def row_sums(self) -> Tensor:
        ones = torch.ones(self.shape[1], dtype=accumulator(self.dtype), device=self.device)
        return self._with(self._values, self._diagonal) @ ones  # a twin, which keeps no matrix

    def without_loops(self) -> Self:
        values = self._values
        own = self._own_block(values).without_loops().values
        return self._with(torch.cat([own, values[len(own) :]]), None)

    def loop_weights(self, fill: float, keep_last: bool) -> Tensor:
        return self._own_block(self._values).loop_weights(fill, keep_last)

    @_eager
    def scaled(self, left: Tensor, right: Tensor, diagonal: Tensor | None) -> Self:
        targets, sources = (right, left) if self._transposed else (left, right)
        factors = EdgeDot.apply(self._layout, targets.unsqueeze(1), sources.unsqueeze(1))
        if self._diagonal is not None:
            diagonal = left * self._diagonal * right + (0 if diagonal is None else diagonal)
        return self._with(self._values * factors, diagonal)

    @_eager
    def largest_value(self) -> Tensor:
        ring, values = self._layout.ring, self._values
        if self._diagonal is not None:
            values = torch.cat([values, self._diagonal])
        found = ring.gather([values.max().item()] if len(values) else [])
        largest = values.new_tensor([x for one in found for x in one] or [0.0]).max()
        if not needs_grad(values):
            return largest
        # As in `max`, equal values share the gradient, here across ranks.
        mean = global_mean(values[values == largest], ring.group)
        return largest + (mean - mean.detach()).nan_to_num()

    @_eager
    def zero_degrees(self, degrees: Tensor) -> Tensor | None:
        with self._layout.ring.failing_together():
            return check_degrees(degrees, self.rows.start)

    @property
    def _values(self) -> Tensor:
        return self._given if self._order is None else self._given[self._order]

    def _with(self, values: Tensor, diagonal: Tensor | None) -> Self:
        return type(self)(self._layout, values, diagonal, self._transposed)

    def _own_block(self, values: Tensor) -> Graph:
        """The edges within this rank, which include all its self loops."""
        return Graph(self._layout.blocks[0], self._layout.split(values)[0], self._diagonal)

    def _learnable_product(self, x: Tensor, terms: Terms) -> Tensor:
        alpha, z, beta, w, bias, _ = terms
        wide = x.to(accumulator(x.dtype))
        out = Product.apply(self._layout, self._transposed, self._values, wide)
        if self._diagonal is not None:
            out = out.addcmul(self._diagonal.to(wide.dtype).unsqueeze(1), wide)
        out = alpha * out
        for factor, addend in ((beta, z), (1, w), (1, bias)):
            out = out if addend is None else out.add(addend, alpha=factor)
        return out.to(x.dtype)
