"""The one timing harness: contenders are checked equal, then take turns, and medians count."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import torch
from torch import Tensor

from fastgcn_ext.profiling.agreement import DisagreementError, Expected
from fastgcn_ext.profiling.memory import peak_memory

T = TypeVar("T")

_SAMPLE_SECONDS = 0.004  # quick calls are repeated to fill a sample of this length
_MOST_SAMPLES = 25
_CLEARLY_SLOWER = 1.4
_NEEDS_NO_WARMING = 1.0  # seconds: against a call this long, what is special to a first is noise


@dataclass(frozen=True)
class Contender:
    """One way to do the work. Of the variants that share a name, the fastest counts."""

    name: str
    call: Callable[[], Sequence[Tensor]]
    variant: str = ""
    threads: int | None = None

    @property
    def label(self) -> str:
        return f"{self.name} {self.variant}".strip()

    @staticmethod
    def unchecked(name: str, work: Callable[[], object]) -> "Contender":
        """For work that has no peer to agree with."""

        def call() -> list[Tensor]:
            work()
            return []

        return Contender(name, call)


@dataclass(frozen=True)
class Timing:
    seconds: float  # the median call
    samples: int
    variant: str
    first_seconds: float  # the first call, with whatever it prepared
    peak_bytes: int | None  # what the first call added


@dataclass
class _Entry:
    contender: Contender
    first_seconds: float
    peak_bytes: int | None
    trial_seconds: float
    samples: list[float] = field(default_factory=list)

    @property
    def needs_warming(self) -> bool:
        return self.trial_seconds <= _NEEDS_NO_WARMING

    def take_turn(self, device: torch.device) -> None:
        """Add a sample, as a loop would see it and not in the state that a rival left behind."""
        repeats = max(1, round(_SAMPLE_SECONDS / self.trial_seconds))
        with using_threads(self.contender.threads):
            if self.needs_warming:
                self.contender.call()
            self.samples.append(timed(self.contender.call, device, repeats)[1])

    def timing(self) -> Timing:
        samples = self.samples if len(self.samples) >= 3 else [*self.samples, self.trial_seconds]
        median, variant = statistics.median(samples), self.contender.variant
        return Timing(median, len(samples), variant, self.first_seconds, self.peak_bytes)


def timed(call: Callable[[], T], device: torch.device, repeats: int = 1) -> tuple[T, float]:
    """What `call` returns and its mean wall time, with the device's queue drained around it."""
    _synchronize(device)
    start = time.perf_counter()
    for _ in range(repeats - 1):
        call()
    result = call()
    _synchronize(device)
    return result, (time.perf_counter() - start) / repeats


def race(
    contenders: Iterable[Contender],
    device: torch.device,
    budget: float,
    excused: dict[str, str] | None = None,
) -> dict[str, Timing]:
    """Time each name's fastest variant, sampling for about `budget` seconds in all.

    Every result must match the first contender's. One that does not, or runs out of memory, is an
    error unless there is an `excused` to note it in. Given a generator, a variant that loses its
    trial is freed before the next one is built.
    """
    entries = _qualify(contenders, device, excused)
    turns = []
    for entry in entries:
        count = _sample_count(entry, budget, len(entries), always=entry is entries[0])
        turns += [((turn + 0.5) / count, entry) for turn in range(count)]
    # Everybody's samples spread evenly over the race, so that drift in the machine hits all alike.
    for _, entry in sorted(turns, key=lambda turn: turn[0]):
        entry.take_turn(device)

    fastest: dict[str, Timing] = {}
    for entry in entries:
        name, timing = entry.contender.name, entry.timing()
        if name not in fastest or timing.seconds < fastest[name].seconds:
            fastest[name] = timing
    return fastest


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    if count in (None, before):
        yield
        return
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _qualify(
    contenders: Iterable[Contender], device: torch.device, excused: dict[str, str] | None
) -> list[_Entry]:
    """Check each contender's first call, give it a trial, and drop clearly slower variants."""
    entries: list[_Entry] = []
    expected = Expected()
    for contender in contenders:
        name = contender.name
        try:
            entries.append(_try_out(contender, device, expected, is_first=not entries))
        except (DisagreementError, torch.OutOfMemoryError) as error:
            if excused is None or not entries:
                raise
            excused[contender.label] = str(error).removeprefix(f"{contender.label}: ")
        del contender
        best = min((e.trial_seconds for e in entries if e.contender.name == name), default=0)
        entries = [
            e
            for e in entries
            if e.contender.name != name or e.trial_seconds <= _CLEARLY_SLOWER * best
        ]
    return entries


def _try_out(
    contender: Contender, device: torch.device, expected: Expected, is_first: bool
) -> _Entry:
    with using_threads(contender.threads):
        with peak_memory(device) as peak:
            results, seconds = timed(contender.call, device)
        expected.check(results, contender.label)
        del results
        is_warm = not is_first and seconds > _NEEDS_NO_WARMING
        return _Entry(
            contender, seconds, peak.added, seconds if is_warm else _trial(contender, device)
        )


def _trial(contender: Contender, device: torch.device) -> float:
    """The best of a few calls, or one call if it is slow."""
    times = [timed(contender.call, device)[1]]
    while sum(times) < 10 * _SAMPLE_SECONDS and len(times) < 20:
        times.append(timed(contender.call, device)[1])
    return min(times)


def _sample_count(entry: _Entry, budget: float, field_size: int, always: bool) -> int:
    cost = max(entry.trial_seconds, _SAMPLE_SECONDS)
    # With fewer than three samples, the trial counts as one.
    fewest = 3 if cost < budget / 4 else 2 if always else 1 if cost < budget else 0
    turn_cost = cost + entry.needs_warming * entry.trial_seconds
    return max(fewest, int(min(_MOST_SAMPLES, budget / field_size / turn_cost)))


def _synchronize(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
