"""Where a sparse matrix has entries."""

import weakref
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._checks import check_size, check_tensor
from fastgcn_ext._modes import is_capturing, is_plain, lasting
from fastgcn_ext._native import Csr
from fastgcn_ext.structure.csr import build_csr
from fastgcn_ext.structure.streams import SharedOnGpu


class Pattern:
    """Checked edges that nobody else can change, and their CSR forms, built on first use.

    `edges` is [2, E] and int32: sources (columns) above targets (rows), in the caller's order.
    """

    def __init__(
        self, edges: Tensor, shape: tuple[int, int], has_loops: bool | None = None
    ) -> None:
        self.edges = edges
        self.shape = shape
        self.outline = edges.new_empty((*shape, 0))  # the shape in a form that export can vary
        self._csr: dict[bool, Csr] = {}
        self._has_loops = has_loops
        self.shared: SharedOnGpu | None = None
        if is_plain(edges):
            self.shared = SharedOnGpu(edges) if edges.is_cuda else None
            _by_address[_address_key(edges, shape)] = self

    @staticmethod
    def owning(edges: Tensor, shape: tuple[int, int]) -> "Pattern | None":
        """The pattern whose very `edges` these are, if there is one."""
        if edges.dtype is not torch.int32 or not edges.is_contiguous():
            return None
        return _by_address.get(_address_key(edges, shape))

    def csr(self, transposed: bool) -> Csr:
        if transposed not in self._csr:
            refuse_during_capture(self.edges.device)
            sources, targets = self.edges.unbind()
            if transposed:
                self._csr[True] = build_csr(sources, targets, (self.shape[1], self.shape[0]))
            else:
                self._csr[False] = build_csr(targets, sources, self.shape)
        return self._csr[transposed]

    def row_lengths(self, transposed: bool) -> Tensor:
        csr = self.csr(transposed)
        lengths = csr.offsets.diff()
        return lengths if csr.order is None else lengths.index_put((csr.order,), lengths)

    def may_have_loops(self) -> bool:
        if not is_plain(self.edges):
            return True
        if self._has_loops is None:
            self._has_loops = bool(torch.eq(*self.edges.unbind()).any())
        return self._has_loops


_by_address: weakref.WeakValueDictionary[Any, Pattern] = weakref.WeakValueDictionary()


def _address_key(edges: Tensor, shape: tuple[int, int]) -> Any:
    return edges.data_ptr(), edges.device, edges.size(1), shape


def check_edge_index(edge_index: Any) -> None:
    """Checks what can be checked without reading the indices."""
    check_tensor("edge_index", edge_index)
    if edge_index.dtype not in (torch.int64, torch.int32):
        raise TypeError(f"edge_index must be int64 or int32, not {edge_index.dtype}")
    if edge_index.ndim != 2 or edge_index.shape[0] != 2:
        raise ValueError(f"edge_index must have shape [2, E], not {list(edge_index.shape)}")
    check_size("entries", edge_index.size(1))


@lasting
def checked_pattern(edge_index: Tensor, shape: tuple[int, int]) -> Pattern:
    """A pattern on a copy of the edges, once every index is known to lie inside `shape`."""
    refuse_during_capture(edge_index.device)
    check_size("nodes", max(shape))
    check_size("entries", edge_index.size(1))
    if edge_index.is_cpu and (copied := _native.copy_edges(edge_index, shape)):
        return Pattern(copied[0], shape, has_loops=copied[1])
    if shape[0] == shape[1]:
        _check_range("node", edge_index, shape[0])
    else:
        _check_range("row", edge_index[1], shape[0])
        _check_range("column", edge_index[0], shape[1])
    return Pattern(
        _native.empty(edge_index, edge_index.shape, torch.int32).copy_(edge_index), shape
    )


def _check_range(kind: str, indices: Tensor, size: int) -> None:
    if indices.numel():
        for index in map(int, indices.aminmax()):
            if not 0 <= index < size:
                raise ValueError(f"edge_index names {kind} {index}, but there are {size} {kind}s")


def refuse_during_capture(device: torch.device) -> None:
    if is_capturing(device):
        raise RuntimeError(
            "a graph cannot be prepared or checked while a CUDA graph is being captured: pass a "
            "Graph or set cached=True, and run one forward and backward pass before the capture"
        )
