"""Which rank holds which rows, and which of them each peer needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _native
from fastgcn_ext._checks import SIZE_LIMIT
from fastgcn_ext.distributed.ring import Ring
from fastgcn_ext.ops.guards import make_pattern
from fastgcn_ext.structure.pattern import Pattern


@dataclass(frozen=True)
class Layout:
    """A rank's edges in one block for each step of the ring. Block 0 has its own sources.

    The columns of a later block are only those rows of the peer that have an edge into this rank.
    """

    ring: Ring
    rows: range
    nodes: int
    blocks: list[Pattern]
    wanted: list[Tensor]  # at each step, the local rows that the rank that many places back needs

    def split(self, values: Tensor) -> tuple[Tensor, ...]:
        return values.split([block.edges.size(1) for block in self.blocks])

    def fetch(self, x: Tensor) -> Iterator[Tensor]:
        """The rows of the whole x that each block multiplies."""
        self.check_features(x)

        def outgoing(step: int) -> Tensor:
            rows = self.wanted[step]
            out = _native.empty(x, (*x.shape[:-2], len(rows), x.size(-1)))
            return torch.index_select(x, -2, rows, out=out)

        return self.ring.exchange(x, outgoing, [block.shape[1] for block in self.blocks], -1)

    def check_features(self, x: Tensor) -> None:
        # A transfer carries no shape, and one of the wrong size could be read without an error.
        shape = ", ".join(map(str, (*x.shape[:-2], "N", x.size(-1))))
        self.ring.check_same("a product's x", f"[{shape}] of {x.dtype}")


def check_rows(rows: Any) -> None:
    if not isinstance(rows, range):
        raise TypeError(f"rows must be a range, not {type(rows).__name__}")
    if rows.step != 1 or not 0 <= rows.start <= rows.stop:
        raise ValueError(f"rows must be range(lo, hi) with 0 <= lo <= hi, not {rows}")
    if (count := rows.stop - rows.start) > SIZE_LIMIT:
        raise ValueError(f"a rank can have at most {SIZE_LIMIT:,} rows, not {count:,}")


def count_nodes(ranges: list[range]) -> int:
    """The number of rows, which the ranks must hold once each."""
    covered, last = 0, None
    for rank in _holders(ranges):
        rows = ranges[rank]
        if rows.start > covered:
            raise ValueError(f"the ranks' rows leave a gap: none has {range(covered, rows.start)}")
        if last is not None and rows.start < covered:
            raise ValueError(
                f"the ranks' rows overlap: rank {last} has {ranges[last]} "
                f"and rank {rank} has {rows}"
            )
        covered, last = rows.stop, rank
    return covered


def plan(ring: Ring, edge_index: Tensor, ranges: list[range]) -> tuple[Layout, Tensor]:
    """The layout, and the order in which its blocks hold the given edges."""
    rows, nodes = ranges[ring.rank], count_nodes(ranges)
    sources, targets = edge_index
    blocks, needed = [], []
    with ring.failing_together():
        _check_inside("source", sources, range(nodes), "the graph has")
        _check_inside("target", targets, rows, "this rank has")
        steps = _steps(ring, sources, ranges)
        order = steps.argsort(stable=True)
        for step, edges in enumerate(order.split(steps.bincount(minlength=ring.size).tolist())):
            held = ranges[ring.peer(step)]
            columns, used = _compact(sources[edges].long() - held.start, len(held), step == 0)
            local = torch.stack([columns, targets[edges].long() - rows.start])
            blocks.append(make_pattern(local, (len(rows), len(used))))
            needed.append(used.unsqueeze(1))

    counts = ring.gather([len(used) for used in needed])
    asked = [counts[ring.peer(-step)][step] for step in range(ring.size)]
    wanted = ring.exchange(needed[0][:0].clone(), needed.__getitem__, asked, 1)
    return Layout(ring, rows, nodes, blocks, [used.squeeze(1) for used in wanted]), order


def _holders(ranges: list[range]) -> list[int]:
    """The ranks that have rows, in the order of those."""
    return sorted((r for r, rows in enumerate(ranges) if rows), key=lambda r: ranges[r].start)


def _check_inside(kind: str, ids: Tensor, allowed: range, whose: str) -> None:
    for node in map(int, ids.aminmax() if ids.numel() else ()):
        if node not in allowed:
            raise ValueError(f"edge_index names {kind} {node}, but {whose} the rows {allowed}")


def _steps(ring: Ring, sources: Tensor, ranges: list[range]) -> Tensor:
    """How many places ahead each source's rank is."""
    holders = _holders(ranges)
    stops = torch.tensor([ranges[rank].stop for rank in holders], dtype=torch.long)
    steps = torch.tensor([(rank - ring.rank) % ring.size for rank in holders], dtype=torch.int16)
    places = torch.bucketize(sources.contiguous(), stops.to(sources.device), right=True)
    return steps.to(sources.device)[places]


def _compact(columns: Tensor, width: int, keep_all: bool) -> tuple[Tensor, Tensor]:
    """The columns renumbered without the unused ones, and the old number of each that is left."""
    is_used = torch.full((width,), keep_all, device=columns.device).index_fill_(0, columns, True)
    return (is_used.cumsum(0) - 1)[columns], is_used.nonzero().squeeze(1).int()
