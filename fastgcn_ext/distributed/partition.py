"""Cutting a graph and its nodes' data into blocks of rows."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

_MOST_SCANS = 8  # for more blocks than this, one sort is faster than a pass for each


def balanced_rows(targets: np.ndarray, nodes: int, parts: int) -> list[range]:
    """Consecutive blocks with about as many entries each, counting the loop that a layer adds."""
    if not 1 <= parts <= nodes:
        raise ValueError(f"cannot cut {nodes} nodes into {parts} parts")
    sizes = np.bincount(targets, minlength=nodes) + 1
    ends = sizes.cumsum()
    # A row goes to the part in which its middle falls.
    cuts = np.searchsorted(ends - sizes / 2, ends[-1] * np.arange(parts + 1) / parts)
    return [range(*bounds) for bounds in pairwise(cuts.tolist())]


def cut(
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    blocks: list[range],
    by_node: Mapping[str, Any],
    node_sets: Mapping[str, np.ndarray],
) -> Iterator[tuple[range, dict[str, Any]]]:
    """One block at a time: its edges, its rows of each array, and its members of each set."""
    index = np.int32 if blocks[-1].stop < 2**31 else np.int64
    members = {name: iter(_members(nodes, blocks)) for name, nodes in node_sets.items()}
    for rows, inward in zip(blocks, _members(targets, blocks), strict=True):
        arrays = {"edge_index": np.stack([sources[inward], targets[inward]], dtype=index)}
        if weights is not None:
            arrays["edge_weight"] = weights[inward].astype(np.promote_types(weights.dtype, "f4"))
        for name, array in by_node.items():
            arrays[name] = array[rows.start : rows.stop]
        for name, nodes in node_sets.items():
            arrays[name] = nodes[next(members[name])] - rows.start
        yield rows, arrays


def _members(nodes: np.ndarray, blocks: list[range]) -> Iterable[np.ndarray]:
    """For each block, the positions in `nodes` of its rows, in rising order."""
    if len(blocks) <= _MOST_SCANS:
        return (np.flatnonzero(_inside(nodes, rows)) for rows in blocks)
    numbers = np.arange(len(blocks), dtype=np.min_scalar_type(len(blocks)))  # for a radix sort
    owners = np.repeat(numbers, [len(rows) for rows in blocks])[nodes]
    ends = np.bincount(owners, minlength=len(blocks)).cumsum()
    return np.split(np.argsort(owners, kind="stable"), ends[:-1])


def _inside(nodes: np.ndarray, rows: range) -> np.ndarray:
    return (nodes >= rows.start) & (nodes < rows.stop)
