"""What a benchmark is asked for, and the row of figures that it finds."""

import math
import statistics
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import torch

from fastgcn_ext.data.capacity import available_memory
from fastgcn_ext.profiling.machine import copy_bandwidth
from fastgcn_ext.profiling.memory import held_memory
from fastgcn_ext.profiling.subject import Subject
from fastgcn_ext.profiling.timing import Contender, Timing, race
from fastgcn_ext.profiling.units import size

OURS, TORCH, HAND_WRITTEN, PYG = "fastgcn", "torch", "hand-written", "PyG"
_CPU_MEMORY_LIMIT = 8 << 30


@dataclass(frozen=True)
class Settings:
    dtype: torch.dtype = torch.float32
    budget: float = 0.5  # seconds of sampling a row
    peers: Collection[str] = (TORCH, HAND_WRITTEN, PYG)
    memory_limit: float | None = None  # bytes; by default 8 GiB on the CPU and all of a GPU
    strict: bool = False  # whether a peer that disagrees is an error, or is skipped by name

    def shortfall(self, need: int, device: torch.device) -> str | None:
        """Why a comparison that takes `need` more bytes must be skipped, if it must."""
        limit = self.memory_limit or (_CPU_MEMORY_LIMIT if device.type == "cpu" else math.inf)
        room = max(0.0, min(limit - held_memory(device), 0.8 * available_memory(device)))
        return f"needs about {size(need)}, and {size(room)} are left" if need > room else None

    def admits(self, who: str, need: int, device: torch.device, skipped: dict[str, str]) -> bool:
        """Whether there is room for `who`; if not, notes why in `skipped`."""
        if why := self.shortfall(need, device):
            skipped[who] = why
        return not why


@dataclass(frozen=True)
class Work:
    """What is timed. Its sparse part is `products` products of `columns` columns."""

    name: str
    shape: str
    columns: int
    products: int = 1


@dataclass
class Row:
    work: str
    shape: str
    graph: str
    nodes: int
    entries: int
    dtype: str
    ours: Timing
    peers: dict[str, Timing]
    edges_per_second: float
    floor_share: float
    preparation_seconds: float | None = None
    skipped: dict[str, str] = field(default_factory=dict)  # contender: why

    @property
    def ratios(self) -> dict[str, float]:
        """Each peer's time over ours."""
        return {name: peer.seconds / self.ours.seconds for name, peer in self.peers.items()}

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "ratios": self.ratios}


def measure(
    work: Work,
    subject: Subject,
    settings: Settings,
    contenders: Iterable[Contender],
    skipped: dict[str, str] | None = None,
) -> Row:
    """Race ours, which comes first, against the rest. `skipped` may grow as they are built."""
    skipped = {} if skipped is None else skipped
    peers = race(contenders, subject.device, settings.budget, None if settings.strict else skipped)
    ours = peers.pop(OURS)
    floor_bytes = work.products * compulsory_bytes(subject, work.columns, settings.dtype)
    return Row(
        work.name,
        work.shape,
        subject.name,
        subject.nodes,
        subject.entries,
        dtype_name(settings.dtype),
        ours,
        peers,
        edges_per_second=work.products * subject.entries / ours.seconds,
        floor_share=floor_bytes / copy_bandwidth(subject.device) / ours.seconds,
        skipped=skipped,
    )


def compulsory_bytes(subject: Subject, columns: int, dtype: torch.dtype) -> int:
    """What one product must move: the matrix with 32-bit indices, X and Y, once each."""
    matrix = subject.entries * (4 + max(4, dtype.itemsize)) + 4 * (subject.nodes + 1)
    return matrix + 2 * subject.nodes * columns * dtype.itemsize


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def mean_ratios(rows: Iterable[Row]) -> dict[str, float]:
    """The geometric mean of each peer's ratio, over the rows where it ran."""
    ratios: dict[str, list[float]] = {}
    for row in rows:
        for name, ratio in row.ratios.items():
            ratios.setdefault(name, []).append(ratio)
    return {name: statistics.geometric_mean(values) for name, values in ratios.items()}
