"""A pattern with values, ready for the kernels."""

from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._native import Taps, Terms
from fastgcn_ext.structure import reference
from fastgcn_ext.structure.pattern import Pattern
from fastgcn_ext.structure.streams import SharedOnGpu


class Matrix:
    """The pattern (or its transpose) with `values` in the caller's order, plus a diagonal."""

    def __init__(
        self,
        pattern: Pattern,
        transposed: bool,
        values: Tensor,
        diagonal: Tensor | None,
        dtype: torch.dtype,
    ) -> None:
        self.csr = pattern.csr(transposed)
        self.rows = self.csr.shape[0]
        self.all_rows = self.rows  # a shard counts its peers' too, so that all choose alike
        self.values = _in_row_order(values, self.csr.permutation, dtype)
        self.diagonal = None if diagonal is None else _in_row_order(diagonal, None, dtype)
        self._pieces = 0 if self.csr.hubs is None else len(self.csr.hubs.piece_bounds)
        self._handle: Any = None
        if _native.has_kernels(values.device):
            self._handle = _native.describe_matrix(self.csr, self.values, self.diagonal)
        self._shared = None
        if values.is_cuda:
            _, offsets, columns, _, order, hubs = self.csr
            pieces = () if hubs is None else hubs[1:]
            self._shared = SharedOnGpu(offsets, columns, order, *pieces, self.values, self.diagonal)

    def product(self, x: Tensor, terms: Terms, out: Tensor | None = None) -> Tensor:
        """`out` may be `terms.z` or `terms.w`, but not x."""
        if out is None:
            out = _native.empty(x, (*x.shape[:-2], self.rows, x.size(-1)))
        if self._handle is None:
            return out.copy_(reference.product(self.csr, self.values, self.diagonal, x, terms))
        if self._shared is not None:
            self._shared.before_reading()
        alpha, z, beta, w, bias, gamma = terms
        if z is not None or w is not None or bias is not None:
            z, w, bias = (t if t is None else _native.addressable(t) for t in (z, w, bias))
            terms = Terms(alpha, z, beta, w, bias, gamma)
        _native.product(self._handle, self._pieces, _native.addressable(x), out, terms)
        return out

    def tapped_product(self, x: Tensor, terms: Terms, taps: Taps, out: Tensor | None) -> None:
        """The product and its taps in one pass over `addressable` CPU tensors.

        Without `out`, the product itself is never stored.
        """
        _native.product(self._handle, self._pieces, x, out, terms, taps)


def _in_row_order(values: Tensor, permutation: Tensor | None, dtype: torch.dtype) -> Tensor:
    if values.requires_grad or values.dtype is not dtype:
        values = values.detach().to(dtype)
    # The ones of an unweighted graph are a single expanded element, the same in any order.
    if permutation is None or values.stride(0) == 0:
        return _native.addressable(values)
    return _native.permute(values, permutation)
