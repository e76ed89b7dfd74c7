"""Seeded graphs for tests and benchmarks.

Each is a symmetric SciPy CSR matrix of ones, with sorted indices and no loops or duplicates.
`entries` counts stored entries, two to an edge; a random graph comes within 1% of it.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from fastgcn_ext._checks import check_size
from fastgcn_ext.data.capacity import check_fits

Pairs = tuple[np.ndarray, np.ndarray]

_CHUNK = 1 << 18  # pairs drawn at a time, so that temporaries stay in cache
_MAX_ROUNDS = 50
_RMAT_QUADRANTS = (0.57, 0.19, 0.19, 0.05)  # Graph500's


def uniform(nodes: int, entries: int, seed: int = 0) -> sp.csr_array:
    """Every edge is equally likely: even degrees, and no locality in any order."""
    _check_request(nodes, entries)
    rng = np.random.default_rng(seed)

    def draw(count: int) -> Pairs:
        return rng.integers(nodes, size=count), rng.integers(nodes, size=count)

    return _collect(draw, nodes, entries)


def community(nodes: int, entries: int, seed: int = 0, mixing: float = 0.1) -> sp.csr_array:
    """Communities hidden by shuffled ids; about `mixing` of the edges go anywhere."""
    _check_request(nodes, entries)
    rng = np.random.default_rng(seed)
    size = max(256, 8 * entries // nodes)
    shuffled = rng.permutation(nodes)

    def draw(count: int) -> Pairs:
        source = rng.integers(nodes, size=count)
        first = source - source % size
        inside = rng.integers(first, np.minimum(first + size, nodes))
        target = np.where(rng.random(count) < mixing, rng.integers(nodes, size=count), inside)
        return shuffled[source], shuffled[target]

    return _collect(draw, nodes, entries)


def rmat(nodes: int, entries: int, seed: int = 0) -> sp.csr_array:
    """A recursive matrix with shuffled ids: a few large hubs and many isolated nodes."""
    _check_request(nodes, entries)
    rng = np.random.default_rng(seed)
    levels = (nodes - 1).bit_length()
    shuffled = rng.permutation(1 << levels) % nodes
    top_left, top, not_bottom_right = np.cumsum(_RMAT_QUADRANTS[:3], dtype=np.float32)

    def draw(count: int) -> Pairs:
        row, column = np.zeros((2, count), dtype=np.int32)
        for _ in range(levels):
            coin = rng.random(count, dtype=np.float32)
            bottom = coin >= top
            row += row + bottom
            column += column + (((coin >= top_left) & ~bottom) | (coin >= not_bottom_right))
        return shuffled[row], shuffled[column]

    return _collect(draw, nodes, entries)


def grid(rows: int, columns: int) -> sp.csr_array:
    """A lattice with four neighbours to a node, numbered row by row."""
    if rows < 1 or columns < 1:
        raise ValueError(f"a grid needs at least one row and column, got {rows} x {columns}")
    _check_request(rows * columns, 4 * rows * columns - 2 * (rows + columns))
    node = np.arange(rows * columns).reshape(rows, columns)
    across = node[:, :-1] * node.size + node[:, 1:]
    down = node[:-1] * node.size + node[1:]
    return _mirror(np.sort(np.concatenate([across.ravel(), down.ravel()])), node.size)


def band(nodes: int, reach: int) -> sp.csr_array:
    """Each node is joined to those within `reach` ids of it: the best locality there is."""
    if reach < 0:
        raise ValueError(f"reach must not be negative, got {reach}")
    reach = min(reach, nodes - 1)
    _check_request(nodes, reach * (2 * nodes - reach - 1))
    u = np.arange(nodes)[:, None]
    v = u + np.arange(1, reach + 1)
    return _mirror((u * nodes + v)[v < nodes], nodes)


_RANDOM = {"community": community, "rmat": rmat, "uniform": uniform}
KINDS = (*_RANDOM, "grid")


def generate(kind: str, entries: int, seed: int = 0) -> sp.csr_array:
    """A graph of one of `KINDS` with about `entries` entries."""
    nodes = node_count(kind, entries)
    if kind == "grid":
        return grid(math.isqrt(nodes), math.isqrt(nodes))
    return _RANDOM[kind](nodes, entries, seed)


def node_count(kind: str, entries: int) -> int:
    """Of `generate`'s graph: a mean degree of 20, but 4 on a grid and less on a tiny graph."""
    if kind not in KINDS:
        raise ValueError(f"unknown kind of graph {kind!r}: choose from {', '.join(KINDS)}")
    if entries < 1:
        raise ValueError(f"the number of entries must be positive, got {entries}")
    check_size("entries", entries)
    if kind == "grid":
        return round((1 + math.sqrt(1 + entries)) / 2) ** 2
    return max(entries // 20, 3 * math.isqrt(entries))


def _check_request(nodes: int, entries: int) -> None:
    if nodes < 1:
        raise ValueError(f"nodes must be at least 1, got {nodes}")
    check_size("nodes", nodes)
    check_size("entries", entries)
    if not 0 <= entries <= nodes * (nodes - 1):
        raise ValueError(f"{nodes} nodes hold 0 to {nodes * (nodes - 1)} entries, not {entries}")
    check_fits(f"generating {nodes:,} nodes and {entries:,} entries", 40 * nodes + 24 * entries)


def _collect(draw: Callable[[int], Pairs], nodes: int, entries: int) -> sp.csr_array:
    """Draw edges until enough are distinct. An edge u < v is the key u * nodes + v."""
    keys = np.empty(entries // 2, dtype=np.int64)
    distinct = 0
    for _ in range(_MAX_ROUNDS):
        filled = distinct
        for start in range(distinct, len(keys), _CHUNK):
            u, v = draw(min(_CHUNK, len(keys) - start))
            drawn = (np.minimum(u, v) * nodes + np.maximum(u, v))[u != v]
            keys[filled : filled + len(drawn)] = drawn
            filled += len(drawn)
        keys[:filled].sort()
        is_first = np.ones(filled, dtype=bool)
        np.not_equal(keys[:filled][1:], keys[:filled][:-1], out=is_first[1:])
        distinct = int(is_first.sum())
        keys[:distinct] = keys[:filled][is_first]
        if distinct >= 0.99 * len(keys):
            return _mirror(keys[:distinct], nodes)
    raise ValueError(f"{entries} entries are too dense for this kind of graph on {nodes} nodes")


def _mirror(keys: np.ndarray, nodes: int) -> sp.csr_array:
    """The symmetric matrix whose upper triangle has these sorted keys."""
    starts = np.searchsorted(keys, np.arange(nodes + 1) * nodes).astype(np.int32)
    columns = (keys % nodes).astype(np.int32)
    upper = sp.csr_array((np.ones(len(keys), np.int8), columns, starts), shape=(nodes, nodes))
    matrix = upper + upper.T
    matrix.data = matrix.data.astype(np.float32)
    return matrix
