"""The order in which a GPU visits rows, so that rows of X are found in its L2 cache.

`csrc/cpu/row_order.cpp` makes the same choice for a CPU. No order changes a bit of a result.
"""

import torch
from torch import Tensor

from fastgcn_ext._native import Csr

# Below these, X fits in the cache at common widths.
_FEWEST_ROWS, _FEWEST_ENTRIES = 2**17, 2**22
_VOTERS, _ROUNDS, _BLOCKS = 16, 8, 4
# A row of X that is read again within this many entries is likely to be in the cache still.
_STRETCH = 2**18
_MUST_SAVE = 0.75


def better_order(csr: Csr) -> Tensor | None:
    """The rows grouped by community, if that saves a quarter of the cache misses."""
    rows, columns = csr.shape
    entries = len(csr.columns)
    if rows != columns or rows < _FEWEST_ROWS or entries < _FEWEST_ENTRIES:
        return None
    to_beat = _MUST_SAVE * miss_rate(csr, torch.arange(rows, device=csr.offsets.device))
    if to_beat < rows / entries:  # every row of X misses once
        return None
    order = _communities(csr).argsort(stable=True)
    return order if miss_rate(csr, order) <= to_beat else None


def miss_rate(csr: Csr, order: Tensor) -> float:
    """The share of entries that are the first to name their column, on a few stretches."""
    lengths = csr.offsets.diff()[order]
    ends = lengths.cumsum(0)
    steps = torch.arange(min(_STRETCH, len(csr.columns) // 8), device=order.device)
    misses = 0
    for eighth in range(8):
        visits = steps + len(csr.columns) * eighth // 8
        positions = torch.searchsorted(ends, visits, right=True)
        entries = csr.offsets[order[positions] + 1] - (ends[positions] - visits)
        misses += len(csr.columns[entries].unique())
    return misses / (8 * len(steps))


def _communities(csr: Csr) -> Tensor:
    """Label propagation: each row takes the commonest label among some of its neighbours."""
    labels = torch.arange(csr.shape[0], dtype=torch.int32, device=csr.offsets.device)
    lengths = csr.offsets.diff().unsqueeze(1)
    spread = lengths.long() * torch.arange(_VOTERS, device=labels.device) // _VOTERS
    entries = (csr.offsets[:-1].unsqueeze(1) + spread).clamp_(max=len(csr.columns) - 1)
    voters = torch.where(lengths > 0, csr.columns[entries], labels.unsqueeze(1))
    for _ in range(_ROUNDS):
        # In blocks, since labels that all change at once can swap sides for ever.
        for block, its_voters in zip(labels.chunk(_BLOCKS), voters.chunk(_BLOCKS), strict=True):
            block.copy_(labels[its_voters].mode(1).values)
    return labels
