"""The facts about a graph that decide what it costs."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

NEAR = 1024  # ids this close share a cache: 64 KiB of features at 16 channels
_PICTURE_SIDE = 192
_SAMPLE = 1 << 20
_HUBS = 5


@dataclass(frozen=True)
class Degrees:
    """Of incoming entries, which are the rows that a product works through."""

    minimum: int
    median: float
    mean: float
    percentile_99: float
    maximum: int
    gini: float  # 0 when all are equal, towards 1 when a few nodes have every entry
    top_percent_share: float  # of entries, held by the 1% of nodes with most
    hubs: list[tuple[int, int]]  # node, degree
    histogram: list[tuple[int, int]]  # degree, nodes


@dataclass(frozen=True)
class Anatomy:
    nodes: int
    entries: int  # distinct
    duplicates: int
    loops: int
    weighted: bool
    symmetric: bool
    reciprocity: float  # share of entries whose reverse is an entry too
    isolated: int  # nodes with no neighbour but themselves
    components: int  # weakly connected
    largest_component: int
    median_gap: float  # between the ids at an entry's ends
    near_share: float  # of entries whose ends are within NEAR ids
    degrees: Degrees


def examine(adjacency: sp.csr_array, duplicates: int) -> Anatomy:
    """`adjacency` is square, with its `duplicates` summed, and has at least one entry."""
    nodes, entries = adjacency.shape[0], adjacency.nnz
    pattern = sp.csr_array(
        (np.ones(entries, bool), adjacency.indices, adjacency.indptr), adjacency.shape
    )
    transposed = adjacency.T.tocsr()
    is_mutual = np.array_equal(adjacency.indptr, transposed.indptr) and np.array_equal(
        adjacency.indices, transposed.indices
    )
    symmetric = is_mutual and np.array_equal(adjacency.data, transposed.data)
    has_loop = pattern.diagonal()
    incoming, outgoing = np.diff(adjacency.indptr), np.diff(transposed.indptr)
    del transposed
    # Where every entry has its reverse, strong components are the same and need no transpose.
    components, labels = connected_components(pattern, connection="strong" if is_mutual else "weak")
    gaps = _sample_gaps(adjacency)
    return Anatomy(
        nodes=nodes,
        entries=entries,
        duplicates=duplicates,
        loops=int(has_loop.sum()),
        weighted=bool((adjacency.data != 1).any()),
        symmetric=symmetric,
        reciprocity=1.0 if is_mutual else pattern.multiply(pattern.T).nnz / entries,
        isolated=int(((incoming == has_loop) & (outgoing == has_loop)).sum()),
        components=int(components),
        largest_component=int(np.bincount(labels).max()),
        median_gap=float(np.median(gaps)),
        near_share=float((gaps <= NEAR).mean()),
        degrees=_summarise(incoming),
    )


def picture(adjacency: sp.csr_array) -> np.ndarray:
    """The number of entries in each block of a coarse grid over the matrix."""
    nodes = adjacency.shape[0]
    side = min(nodes, _PICTURE_SIDE)
    block_of = (np.arange(nodes) * side // nodes).astype(np.uint8)
    starts = adjacency.indptr[np.searchsorted(block_of, np.arange(side + 1))]
    bands = np.split(adjacency.indices, starts[1:-1])
    return np.stack([np.bincount(block_of[band], minlength=side) for band in bands])


def _sample_gaps(adjacency: sp.csr_array) -> np.ndarray:
    entries = adjacency.nnz
    chosen = np.sort(np.random.default_rng(0).choice(entries, min(entries, _SAMPLE), replace=False))
    rows = np.searchsorted(adjacency.indptr, chosen, side="right") - 1
    return np.abs(rows - adjacency.indices[chosen])


def _summarise(degrees: np.ndarray) -> Degrees:
    falling = np.argsort(-degrees, kind="stable")
    shares = np.cumsum(degrees[falling]) / degrees.sum()
    values, counts = np.unique(degrees, return_counts=True)
    return Degrees(
        minimum=int(values[0]),
        median=float(np.median(degrees)),
        mean=float(degrees.mean()),
        percentile_99=float(np.percentile(degrees, 99)),
        maximum=int(values[-1]),
        gini=max(0.0, float((2 * shares.sum() - 1) / len(degrees) - 1)),
        top_percent_share=float(shares[(len(degrees) - 1) // 100]),
        hubs=[(int(node), int(degrees[node])) for node in falling[:_HUBS]],
        histogram=list(zip(values.tolist(), counts.tolist(), strict=True)),
    )
