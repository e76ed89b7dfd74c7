"""Checks that read tensor data, as ops, so that they also run in compiled and transformed code."""

from typing import Any

import torch
from torch import Tensor

from fastgcn_ext._modes import is_capturing, is_plain
from fastgcn_ext.ops import library
from fastgcn_ext.structure.cache import pattern_of
from fastgcn_ext.structure.pattern import Pattern, check_edge_index, checked_pattern


def make_pattern(edge_index: Tensor, shape: tuple[int, int]) -> Pattern:
    if is_plain(edge_index):
        return checked_pattern(edge_index, shape)
    return Pattern(torch.ops.fastgcn.checked_edges(edge_index, *shape), shape)


def check_degrees(degrees: Tensor, first_node: int = 0) -> Tensor | None:
    """Where the degrees are zero, or None if surely nowhere. A negative one is an error."""
    if not is_plain(degrees):
        return torch.ops.fastgcn.zero_degrees(degrees.detach(), first_node)
    if degrees.is_cpu and degrees.numel() and degrees.min().item() > 0:
        return None
    return _zero_degrees(degrees.detach(), first_node)


def checked_batch(batch: Tensor, graphs: int) -> Tensor:
    """Each node's graph, once all are known to be among the first `graphs`."""
    return (_checked_batch if is_plain(batch) else torch.ops.fastgcn.checked_batch)(batch, graphs)


def _checked_batch(batch: Tensor, graphs: int) -> Tensor:
    if batch.numel() and not is_capturing(batch.device):
        for index in map(int, batch.aminmax()):
            if not 0 <= index < graphs:
                raise ValueError(f"batch names graph {index}, but lambda_max has {graphs} values")
    return batch.clone(memory_format=torch.contiguous_format)


def _checked_edges(edge_index: Tensor, rows: int, columns: int) -> Tensor:
    check_edge_index(edge_index)
    # Looked up here, so that an oversized graph lives as long as the caller's tensor, not the copy.
    return pattern_of(edge_index, (rows, columns)).edges.clone()


def _zero_degrees(degrees: Tensor, first_node: int) -> Tensor:
    if not is_capturing(degrees.device) and (degrees < 0).any():
        place = tuple((degrees < 0).nonzero()[0].tolist())
        raise ValueError(
            f"node {first_node + place[-1]} has degree {float(degrees[place]):g}, and symmetric "
            "normalisation needs its square root"
        )
    return (degrees == 0).contiguous()


def _map_checked_batch(info: Any, dims: Any, batch: Tensor, graphs: int) -> tuple[Tensor, int]:
    return torch.ops.fastgcn.checked_batch(batch, graphs), dims[0]


def _map_zero_degrees(info: Any, dims: Any, degrees: Tensor, first_node: int) -> tuple[Tensor, int]:
    return torch.ops.fastgcn.zero_degrees(degrees.movedim(dims[0], 0), first_node), 0


library.define(
    "checked_edges(Tensor edge_index, SymInt rows, SymInt columns) -> Tensor",
    _checked_edges,
    lambda edge_index, rows, columns: edge_index.new_empty(edge_index.shape, dtype=torch.int32),
)
library.define(
    "zero_degrees(Tensor degrees, SymInt first_node) -> Tensor",
    _zero_degrees,
    lambda degrees, first_node: degrees.new_empty(degrees.shape, dtype=torch.bool),
    _map_zero_degrees,
)
library.define(
    "checked_batch(Tensor batch, SymInt graphs) -> Tensor",
    _checked_batch,
    lambda batch, graphs: batch.new_empty(batch.shape),
    _map_checked_batch,
)
