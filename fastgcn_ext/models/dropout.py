"""Dropout for dense and sparse features, with masks that cost little."""

import torch
from torch import Tensor

from fastgcn_ext.graph import Graph

_LEVELS = 1 << 16


def dropout(x: Tensor | Graph, rate: float) -> Tensor | Graph:
    """Zeroes elements at `rate` and scales up the rest. Sparse x keeps its pattern."""
    if isinstance(x, Graph):
        return x.with_values(_drop(x.values, rate)) if rate else x
    return _drop(x, rate) if rate else x


def _drop(x: Tensor, rate: float) -> Tensor:
    if not x.is_cpu or torch.compiler.is_compiling():
        return torch.nn.functional.dropout(x, rate)
    # The CPU's generator is serial and would take much of an epoch: cut each draw into four.
    words = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: x.numel()].view(x.shape)
    dropped = min(round(rate * _LEVELS), _LEVELS - 1)
    mask = torch.ge(draws, dropped - _LEVELS // 2, out=x.new_empty(x.shape))
    return x * mask.mul_(_LEVELS / (_LEVELS - dropped))
