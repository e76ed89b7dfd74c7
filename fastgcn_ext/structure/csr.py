"""Grouping a pattern's entries by row, and splitting its hub rows."""

import torch
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._native import Csr, Hubs
from fastgcn_ext.structure.gpu_order import better_order


def build_csr(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> Csr:
    csr, longest_row = (_sort_on_cpu if rows.is_cpu else _sort_on_gpu)(rows, columns, shape)
    cut = _longest_piece(rows)
    return csr._replace(hubs=_split_hubs(csr.offsets, cut)) if longest_row > cut else csr


def _sort_on_cpu(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> tuple[Csr, int]:
    """The row order is settled now, since it shapes the sums of weight gradients."""
    csr, longest_row = _native.sort_entries(rows, columns, shape)
    # Smaller graphs fit in cache in any order, and mini-batches would not repay the search.
    may_gain = shape[0] == shape[1] >= 2**16 and len(columns) >= 2**20
    return _native.reorder_rows(csr) if may_gain else csr, longest_row


def _sort_on_gpu(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> tuple[Csr, int]:
    csr = _sort_with_torch(rows, columns, shape)
    if (order := better_order(csr)) is not None:
        positions = order.argsort().int()
        csr = _sort_with_torch(positions[rows], columns, shape)._replace(order=order.int())
    return csr, int(csr.offsets.diff().max()) if shape[0] else 0


def _longest_piece(rows: Tensor) -> int:
    if rows.is_cpu:
        return 4096
    # Short pieces fill a GPU on small skewed graphs; on large ones their partial sums cost more.
    return 64 if rows.numel() < 8_000_000 else 256


def _sort_with_torch(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> Csr:
    sorted_rows, permutation = rows.sort(stable=True)
    every_row = torch.arange(shape[0] + 1, dtype=torch.int32, device=rows.device)
    offsets = torch.searchsorted(sorted_rows, every_row, out_int32=True)
    return Csr(shape, offsets, columns[permutation], permutation.int())


def _split_hubs(offsets: Tensor, cut: int) -> Hubs:
    positions = (offsets.diff() > cut).nonzero().squeeze(1)
    begins, ends = offsets[positions].long(), offsets[positions + 1].long()
    counts = (ends - begins + cut - 1) // cut
    first_piece = torch.nn.functional.pad(counts.cumsum(0), (1, 0))
    hub = torch.repeat_interleave(counts)
    starts = begins[hub] + cut * (torch.arange(len(hub), device=hub.device) - first_piece[hub])
    bounds = torch.stack([starts, torch.minimum(starts + cut, ends[hub])], dim=1)
    return Hubs(cut, positions.int(), first_piece.int(), bounds.int())
