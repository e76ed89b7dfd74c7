"""Fitting how time grows with a size, and what that says about a linear bound."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fastgcn_ext.profiling.machine import Machine

_SLACK = 0.15  # of an exponent: what timing noise can explain


@dataclass(frozen=True)
class Series:
    sizes: list[int]
    seconds: list[float]

    @property
    def exponent(self) -> float:
        """The p of the least-squares fit seconds = c * size ** p."""
        return float(np.polyfit(np.log(self.sizes), np.log(self.seconds), 1)[0])

    @property
    def late_exponent(self) -> float:
        """Over the three largest sizes, where fixed costs no longer flatten the line."""
        return Series(self.sizes[-3:], self.seconds[-3:]).exponent

    @property
    def is_at_most_linear(self) -> bool:
        return self.exponent <= 1 + _SLACK

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "exponent": self.exponent, "late_exponent": self.late_exponent}


@dataclass(frozen=True)
class Sweep:
    """One size varied on two graphs with equal nodes and entries, and so equal arithmetic.

    On the band graph, neighbours lie side by side, so memory is read in order. What the random
    graph's time grows beyond that is the cache's doing, not the algorithm's.
    """

    variable: str
    fixed: str
    random: Series
    band: Series

    @property
    def agrees(self) -> bool:
        return self.band.is_at_most_linear

    @property
    def cache_penalty(self) -> float:
        """Random over band, at the largest size."""
        return self.random.seconds[-1] / self.band.seconds[-1]

    @property
    def verdict(self) -> str:
        if not self.agrees:
            return "faster than linear, even with memory read in order"
        if not self.random.is_at_most_linear:
            return "linear; cache misses add the rest on the random graph"
        if self.band.exponent < 1 - _SLACK:
            return "within linear; fixed costs weigh on the small sizes"
        return "linear"

    def as_dict(self) -> dict[str, Any]:
        return {
            "variable": self.variable,
            "fixed": self.fixed,
            "random": self.random.as_dict(),
            "band": self.band.as_dict(),
            "cache_penalty": self.cache_penalty,
            "agrees": self.agrees,
            "verdict": self.verdict,
        }


@dataclass(frozen=True)
class Scaling:
    machine: Machine
    sweeps: list[Sweep]  # of entries, steps and channels
    exact: Series  # the exact spectral filter against entries, at a fixed degree
    epochs: Series  # a GCN's training epoch against edges

    @property
    def agrees(self) -> bool:
        return all(sweep.agrees for sweep in self.sweeps)

    def as_dict(self) -> dict[str, Any]:
        return {
            "machine": asdict(self.machine),
            "agrees": self.agrees,
            "sweeps": [sweep.as_dict() for sweep in self.sweeps],
            "exact_filter": self.exact.as_dict(),
            "gcn_epoch": self.epochs.as_dict(),
        }
