"""Dense products: in our kernels while they are tall and narrow, and otherwise in torch."""

import torch
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._modes import autocast_dtype
from fastgcn_ext._native import Taps, Terms
from fastgcn_ext.structure.matrix import Matrix

# By element size. Past these, the dense work hides what fusing saves; but torch's half-precision
# products are slow on most processors.
_MOST_FUSED_WEIGHTS = {2: 1024 * 1024, 4: 256 * 256, 8: 256 * 256}


def linear(x: Tensor, weight: Tensor) -> Tensor:
    """x @ weight^T, differentiably, in x's type even under autocast."""
    if autocast_dtype(x.device) is None:
        return torch.nn.functional.linear(x, weight)
    with torch.autocast(x.device.type, enabled=False):
        return torch.nn.functional.linear(x, weight)


def empty_projection(x: Tensor, width: int) -> Tensor:
    return _native.empty(x, (*x.shape[:-1], width))


def empty_sums(x: Tensor, *shape: int) -> Tensor:
    return torch.empty(*shape, dtype=_native.accumulator(x.dtype), device=x.device)


def project(x: Tensor, weight: Tensor, out: Tensor | None = None) -> Tensor:
    out = empty_projection(x, weight.size(1)) if out is None else out
    tap(x, Taps(weight, None, out))
    return out


def tap(x: Tensor, taps: Taps) -> None:
    """Runs the taps on x itself."""
    if _is_fused(x, taps):
        _native.tap(x, taps)
    else:
        _tap_with_torch(x, x, taps)


def tapped_product(
    matrix: Matrix, x: Tensor, terms: Terms, taps: Taps, out: Tensor | None = None
) -> None:
    """Runs the taps on a product, which is kept only if `out` is given."""
    if _is_fused(x, taps):
        matrix.tapped_product(x, terms, taps, out)
    else:
        _tap_with_torch(x, matrix.product(x, terms, out), taps)


def _is_fused(x: Tensor, taps: Taps) -> bool:
    if taps.weight is not None and not _native.is_readable(taps.weight):
        return False
    other = taps.against if taps.weight is None else taps.weight
    return x.is_cpu and (
        other is None or x.shape[-1] * other.shape[-1] <= _MOST_FUSED_WEIGHTS[x.itemsize]
    )


def _tap_with_torch(x: Tensor, y: Tensor, taps: Taps) -> None:
    # Calls with `out=` are exempt from autocast.
    y = y.flatten(0, -2)
    if taps.weight is not None and taps.out is not None:
        out = taps.out.flatten(0, -2)
        if taps.accumulate:
            out.addmm_(y, taps.weight)
        elif taps.bias is None:
            torch.mm(y, taps.weight, out=out)
        else:
            torch.addmm(taps.bias, y, taps.weight, out=out)
    if taps.against is not None and taps.gram is not None:
        against = taps.against.flatten(0, -2).t()
        if y.dtype is taps.gram.dtype:
            torch.mm(against, y, out=taps.gram)
        else:
            taps.gram.copy_(torch.mm(against, y, out=y.new_empty(taps.gram.shape)))
    if taps.totals is not None:
        torch.sum(x.flatten(0, -2), 0, dtype=taps.totals.dtype, out=taps.totals)
