"""The two primitives across ranks, the product and the edge dot, and their derivatives."""

from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._native import Taps, Terms, accumulator
from fastgcn_ext.distributed.layout import Layout
from fastgcn_ext.ops import dense
from fastgcn_ext.ops.edge_dot import dot_pattern
from fastgcn_ext.structure.matrix import Matrix


class ShardedMatrix(Matrix):
    """A rank's rows of a product, for the fused layers. `values` are in the layout's order."""

    def __init__(
        self,
        layout: Layout,
        transposed: bool,
        values: Tensor,
        diagonal: Tensor | None,
        dtype: torch.dtype,
    ) -> None:
        self.rows, self.all_rows = len(layout.rows), layout.nodes
        self._layout, self._transposed, self._dtype = layout, transposed, dtype
        self._blocks = [
            Matrix(block, transposed, part, None if step else diagonal, dtype)
            for step, (block, part) in enumerate(
                zip(layout.blocks, layout.split(values), strict=True)
            )
        ]

    def product(self, x: Tensor, terms: Terms, out: Tensor | None = None) -> Tensor:
        out = _native.empty(x, x.shape) if out is None else out
        if x.dtype is not self._dtype:  # partial sums must not be rounded to half precision
            wide: Any = [t.to(self._dtype) if isinstance(t, Tensor) else t for t in terms]
            return out.copy_(self.product(x.to(self._dtype), Terms(*wide)))
        (self._push if self._transposed else self._pull)(x.detach(), terms, out)
        return out

    def tapped_product(self, x: Tensor, terms: Terms, taps: Taps, out: Tensor | None) -> None:
        dense.tap(self.product(x, terms, out), taps._replace(totals=None))
        if taps.totals is not None:
            dense.tap(x, Taps(totals=taps.totals))

    def _pull(self, x: Tensor, terms: Terms, out: Tensor) -> None:
        """Fetches each peer's rows and adds their product."""
        fetched = self._layout.fetch(x)
        self._blocks[0].product(next(fetched), terms, out)
        for block, pattern in zip(self._blocks[1:], self._layout.blocks[1:], strict=True):
            rows = next(fetched)
            if pattern.edges.numel():
                block.product(rows, Terms(terms.alpha, w=out), out)
            del rows

    def _push(self, x: Tensor, terms: Terms, out: Tensor) -> None:
        """The mirror image: multiplies first, and sends each peer the sums for its rows."""
        layout = self._layout
        layout.check_features(x)

        def outgoing(step: int) -> Tensor:
            return self._blocks[step].product(x, Terms(terms.alpha))

        arriving = layout.ring.exchange(x, outgoing, [len(rows) for rows in layout.wanted], 1)
        self._blocks[0].product(next(arriving), terms, out)
        for rows in layout.wanted[1:]:
            out.index_add_(-2, rows.long(), next(arriving))  # faster than with int32


class Product(torch.autograd.Function):
    """A @ x with a gradient for the values. Backward fetches again what it needs."""

    @staticmethod
    def forward(ctx: Any, layout: Layout, transposed: bool, values: Tensor, x: Tensor) -> Tensor:
        ctx.layout, ctx.transposed = layout, transposed
        ctx.save_for_backward(values, x)
        matrix = ShardedMatrix(layout, transposed, values, None, accumulator(x.dtype))
        return matrix.product(x, Terms())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        values, x = ctx.saved_tensors
        _, _, for_values, for_x = ctx.needs_input_grad
        ends = (x, grad) if ctx.transposed else (grad, x)
        d_values = EdgeDot.apply(ctx.layout, *ends) if for_values else None
        d_x = Product.apply(ctx.layout, not ctx.transposed, values, grad) if for_x else None
        return None, None, d_values, d_x


class EdgeDot(torch.autograd.Function):
    """<g[target], x[source]> for each of the rank's edges, in the layout's order."""

    @staticmethod
    def forward(ctx: Any, layout: Layout, g: Tensor, x: Tensor) -> Tensor:
        ctx.layout = layout
        ctx.save_for_backward(g, x)
        fetched = layout.fetch(x.detach())
        return torch.cat([dot_pattern(block, g, next(fetched)) for block in layout.blocks])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        g, x = ctx.saved_tensors
        _, for_g, for_x = ctx.needs_input_grad
        d_g = Product.apply(ctx.layout, False, grad, x) if for_g else None
        d_x = Product.apply(ctx.layout, True, grad, g) if for_x else None
        return None, d_g, d_x
