"""Grouping a pattern's entries by row, and splitting its hub rows."""

import torch
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._native import Csr, Hubs


def build_csr(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> Csr:
    sort = _native.sort_entries if rows.is_cpu else _sort_with_torch
    csr, longest_row = sort(rows, columns, shape)
    if rows.is_cpu and _may_gain_from_order(csr):
        csr = _native.reorder_rows(csr)
    cut = _longest_piece(rows)
    return csr._replace(hubs=_split_hubs(csr.offsets, cut)) if longest_row > cut else csr


def _may_gain_from_order(csr: Csr) -> bool:
    """Smaller graphs fit in cache in any order, and mini-batches would not repay the search.

    The order is settled before the first product, since it shapes the sums of weight gradients.
    """
    rows, columns = csr.shape
    return rows == columns >= 2**16 and len(csr.columns) >= 2**20


def _longest_piece(rows: Tensor) -> int:
    if rows.is_cpu:
        return 4096
    # Short pieces fill a GPU on small skewed graphs; on large ones their partial sums cost more.
    return 64 if rows.numel() < 8_000_000 else 256


def _sort_with_torch(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> tuple[Csr, int]:
    sorted_rows, permutation = rows.sort(stable=True)
    every_row = torch.arange(shape[0] + 1, dtype=torch.int32, device=rows.device)
    offsets = torch.searchsorted(sorted_rows, every_row, out_int32=True)
    csr = Csr(shape, offsets, columns[permutation], permutation.int())
    return csr, int(offsets.diff().max()) if shape[0] else 0


def _split_hubs(offsets: Tensor, cut: int) -> Hubs:
    positions = (offsets.diff() > cut).nonzero().squeeze(1)
    begins, ends = offsets[positions].long(), offsets[positions + 1].long()
    counts = (ends - begins + cut - 1) // cut
    first_piece = torch.nn.functional.pad(counts.cumsum(0), (1, 0))
    hub = torch.repeat_interleave(counts)
    starts = begins[hub] + cut * (torch.arange(len(hub), device=hub.device) - first_piece[hub])
    bounds = torch.stack([starts, torch.minimum(starts + cut, ends[hub])], dim=1)
    return Hubs(cut, positions.int(), first_piece.int(), bounds.int())
