"""Dropout for dense and sparse features, with masks that cost little."""

import torch
from torch import Tensor

from fastgcn_ext.graph import Graph

# Row b holds the eight bits of the byte b, as the factors 0 and 2.
_MASK_OF_BYTE = torch.tensor([[2.0 * (b >> i & 1) for i in range(8)] for b in range(256)])


def dropout(x: Tensor | Graph, rate: float) -> Tensor | Graph:
    """Zeroes elements at `rate` and scales up the rest. Sparse x keeps its pattern."""
    if rate == 0:
        return x
    return x.with_values(_drop(x.values, rate)) if isinstance(x, Graph) else _drop(x, rate)


def _drop(x: Tensor, rate: float) -> Tensor:
    if rate != 0.5 or not x.is_cpu or torch.compiler.is_compiling():
        return torch.nn.functional.dropout(x, rate)
    # A draw for each element would take a third of an epoch, and a fair coin needs only one bit.
    bits = x.new_empty(-(-x.numel() // 64), dtype=torch.int64).random_(-(2**63), None)
    masks = _MASK_OF_BYTE.to(x.dtype).index_select(0, bits.view(torch.uint8).int())
    return x * masks.view(-1)[: x.numel()].view(x.shape)
