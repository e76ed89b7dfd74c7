"""The patterns of recently seen edge lists, shared by all layers and ops."""

import os
import threading
import weakref
from typing import Any

from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext.structure.pattern import Pattern, checked_pattern, refuse_during_capture

BYTE_LIMIT = 512 << 20
ENTRY_LIMIT = 64
# Each graph of the same size costs a comparison, which on a GPU synchronises.
SAME_SIZE_LIMIT = 8
# The edges, both CSR forms, and a few sets of values in each order.
_BYTES_PER_ITEM = 64


class Entry:
    def __init__(self, pattern: Pattern, sizes: Any) -> None:
        self.pattern = pattern
        self.sizes = sizes
        self.nbytes = _BYTES_PER_ITEM * (pattern.edges.size(1) + max(pattern.shape))
        self.graphs: list[Any] = []  # recent values on this pattern, for the layers to manage
        self.owner: weakref.ref[Any] | None = None  # set if it lives only as long as its owner


class PatternCache:
    """Least recently used first out. Addresses and versions can lie, so content confirms a hit."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        # Re-entrant, since a dying owner can call back from within any allocation.
        self._lock = threading.RLock()
        self._entries: list[Entry] = []  # most recently used first; replaced, never edited

    def lookup(self, edge_index: Tensor, shape: tuple[int, int], owner: Tensor) -> Entry:
        """A graph too large for the cache is held while the memory of `owner` lives."""
        if edge_index.is_cuda:
            refuse_during_capture(edge_index.device)
        sizes, entries = (edge_index.shape, shape, edge_index.device), self._entries
        for entry in entries:
            if entry.sizes == sizes and _native.equal(edge_index, entry.pattern.edges):
                break
        else:
            entry = Entry(checked_pattern(edge_index, shape), sizes)
        if entry.nbytes > BYTE_LIMIT:
            self._tie(entry, owner.untyped_storage())
        if not entries or entry is not entries[0]:
            self._put_first(entry)
        return entry

    def _tie(self, entry: Entry, storage: Any) -> None:
        if entry.owner is None:
            with self._lock:  # what this memory held before has been overwritten
                self._entries = [
                    old
                    for old in self._entries
                    if old.owner is None or old.owner() is not storage or old.sizes != entry.sizes
                ]
            entry.owner = weakref.ref(storage, self._drop_orphans)

    def _drop_orphans(self, _: Any) -> None:
        with self._lock:
            self._entries = [e for e in self._entries if e.owner is None or e.owner() is not None]

    def _put_first(self, first: Entry) -> None:
        with self._lock:
            if first in self._entries:
                self._entries = [first, *(e for e in self._entries if e is not first)]
                return
            kept, nbytes, same_size = [], 0, 0
            for entry in (first, *self._entries[: ENTRY_LIMIT - 1]):
                nbytes += entry.nbytes if entry.owner is None else 0
                is_rival = entry.sizes == first.sizes
                same_size += is_rival
                fits = entry.owner is not None or nbytes <= BYTE_LIMIT
                if fits and not (is_rival and same_size > SAME_SIZE_LIMIT):
                    kept.append(entry)
            self._entries = kept


patterns = PatternCache()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=patterns.clear)  # another thread may have held the lock


def clear_cache() -> None:
    """Frees everything that was prepared for plain `edge_index` and sparse tensors."""
    patterns.clear()


def pattern_of(edges: Tensor, shape: tuple[int, int]) -> Pattern:
    """The prepared form of the edges that an op was given."""
    return Pattern.owning(edges, shape) or patterns.lookup(edges, shape, edges).pattern
