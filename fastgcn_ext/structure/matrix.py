"""A pattern with values, ready for the kernels."""

from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._modes import is_capturing
from fastgcn_ext._native import Taps, Terms
from fastgcn_ext.structure import reference
from fastgcn_ext.structure.pattern import Pattern

# A captured CUDA graph holds bare addresses, and nothing tells us when it is gone.
_pinned_by_capture: set["Matrix"] = set()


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
        self.values = _in_row_order(values.detach(), self.csr.permutation, dtype)
        self.diagonal = None if diagonal is None else _in_row_order(diagonal.detach(), None, dtype)
        self._pieces = 0 if self.csr.hubs is None else len(self.csr.hubs.piece_bounds)
        self._handle: Any = None
        if _native.has_kernels(values.device):
            self._handle = _native.describe_matrix(self.csr, self.values, self.diagonal)

    def product(self, x: Tensor, terms: Terms, out: Tensor | None = None) -> Tensor:
        """`out` may be `terms.z` or `terms.w`, but not x."""
        if out is None:
            out = _native.empty(x, (*x.shape[:-2], self.rows, x.size(-1)))
        if self._handle is None:
            return out.copy_(reference.product(self.csr, self.values, self.diagonal, x, terms))
        if x.is_cuda and is_capturing(x.device):
            _pinned_by_capture.add(self)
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
    # The ones of an unweighted graph are a single expanded element, the same in any order.
    if permutation is None or values.stride(0) == 0:
        return _native.addressable(values.to(dtype))
    out = _native.empty(values, values.shape, dtype)
    return torch.index_select(values.to(dtype), 0, permutation, out=out)
