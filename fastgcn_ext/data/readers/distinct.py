"""Numbering the distinct values of a long column.

One hash table of a large graph's ids misses the cache on every look-up. So the cells are first
dealt into buckets by a crude hash, a block at a time, and each bucket gets a small table.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

_BUCKET_BITS = 5
_BUCKETS = 1 << _BUCKET_BITS
_BLOCK_CELLS = 1 << 17
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # times it, every bit reaches the top ones


class _Dealt(NamedTuple):
    order: np.ndarray  # the cell that went to each place
    buckets: list[pa.Array]


def encode(cells: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Integers or text as indices into their distinct values, and those values in any order."""
    if len(cells) <= _BLOCK_CELLS:
        return _encode_plainly(cells)
    starts = range(0, len(cells), _BLOCK_CELLS)
    codes = np.empty(len(cells), np.int32)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        blocks = list(pool.map(_deal, (cells[i : i + _BLOCK_CELLS] for i in starts)))
        buckets = zip(*(block.buckets for block in blocks), strict=True)
        found, values = zip(*pool.map(_encode_plainly, map(pa.chunked_array, buckets)), strict=True)
        firsts = np.cumsum([0, *map(len, values)], dtype=np.int32)
        bounds = np.cumsum([[0] * _BUCKETS, *(list(map(len, b.buckets)) for b in blocks)], axis=0)

        def collect(i: int) -> None:
            parts = zip(found, firsts, bounds[i], bounds[i + 1], strict=False)
            dealt = np.concatenate([part[start:stop] + first for part, first, start, stop in parts])
            codes[starts[i] :][blocks[i].order] = dealt

        list(pool.map(collect, range(len(blocks))))
    return codes, pa.concat_arrays(values)


def _encode_plainly(cells: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    encoded = cells.combine_chunks().dictionary_encode()
    return np.asarray(encoded.indices), encoded.dictionary


def _deal(block: pa.ChunkedArray) -> _Dealt:
    cells = pa.concat_arrays(block.chunks)
    hashes = _hash_text(cells) if cells.type == pa.string() else _hash_integers(cells)
    order = np.argsort(hashes, kind="stable").astype(np.int32)
    dealt, ends = cells.take(order), np.bincount(hashes, minlength=_BUCKETS).cumsum().tolist()
    return _Dealt(order, [dealt[start:stop] for start, stop in zip([0, *ends], ends, strict=False)])


def _hash_integers(cells: pa.Array) -> np.ndarray:
    mixed = np.asarray(cells).view(np.uint64) * _GOLDEN_RATIO
    return (mixed >> np.uint64(64 - _BUCKET_BITS)).astype(np.uint8)


def _hash_text(cells: pa.Array) -> np.ndarray:
    """The sum of each cell's bytes."""
    _, offsets, data = cells.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(cells) + 1)
    # An empty cell gets the next one's first byte, and there may be no next one.
    text = np.append(np.frombuffer(data, np.uint8, bounds[-1]), np.uint8(0))
    return np.add.reduceat(text, bounds[:-1], dtype=np.uint8) * (np.diff(bounds) > 0) % _BUCKETS
