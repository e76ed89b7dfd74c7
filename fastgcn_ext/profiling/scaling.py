"""The sweeps that set the Chebyshev filter's time against O(K|E|F)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

import fastgcn_ext as fg
from fastgcn_ext.data import generators
from fastgcn_ext.profiling import footprint, machine
from fastgcn_ext.profiling.growth import Scaling, Series, Sweep
from fastgcn_ext.profiling.layers import Layer
from fastgcn_ext.profiling.rows import Settings
from fastgcn_ext.profiling.subject import features
from fastgcn_ext.profiling.timing import Contender, race
from fastgcn_ext.profiling.units import count
from fastgcn_ext.spectral import FourierBasis

_DEGREE = 16
_STEPS = (2, 4, 8, 16, 32)
_WIDTHS = (16, 32, 64, 128, 256)
_MOST_EXACT_NODES = 2_500  # the eigenvectors take O(N^3) to find
_HIDDEN, _CLASSES = 32, 8
_SMALLEST_SWEEP = 100_000
STAGES = 7 + len(_STEPS) + len(_WIDTHS) + 4 + 9


@dataclass(frozen=True)
class Experiment:
    largest: int  # entries of the largest graph, and edges in the largest epoch
    width: int
    K: int
    device: torch.device
    settings: Settings
    seed: int = 0
    on_stage: Callable[[str], None] = lambda stage: None

    def run(self) -> Scaling:
        if self.largest < _SMALLEST_SWEEP:
            raise ValueError(f"the largest graph needs at least {count(_SMALLEST_SWEEP)} entries")
        widest = max(self.width, *_WIDTHS)
        need = footprint.predict(
            Layer(widest, widest), self.largest // _DEGREE, 3 * self.largest, self.settings.dtype
        )
        if why := self.settings.shortfall(need, self.device):
            raise MemoryError(f"the sweep {why}: lower --largest or --features, or raise --memory")
        hardware = machine.describe(self.device)
        return Scaling(hardware, self._sweeps(), self._exact_filter(), self._gcn_epochs())

    def _sweeps(self) -> list[Sweep]:
        sizes, width, K = _half_decades(self.largest, 7), self.width, self.K
        by_entries = (self._filter(self._graphs(size), width, K) for size in sizes)
        middle = self._graphs(sizes[-3])
        by_steps = (self._filter(middle, width, steps + 1) for steps in _STEPS)
        # Features that outgrew the cache midway would put a step in the band's line too.
        large = self._graphs(sizes[-1])
        by_width = (self._filter(large, other, K) for other in _WIDTHS)
        return [
            _sweep("entries |E|", f"K = {K}, F = {width}", sizes, by_entries),
            _sweep("steps K - 1", f"|E| = {count(sizes[-3])}, F = {width}", _STEPS, by_steps),
            _sweep("channels F", f"|E| = {count(sizes[-1])}, K = {K}", _WIDTHS, by_width),
        ]

    def _graphs(self, entries: int) -> dict[str, fg.Graph]:
        nodes = max(entries // _DEGREE, 2 * _DEGREE)
        matrices = {
            "random": generators.uniform(nodes, entries, self.seed),
            "band": generators.band(nodes, max(1, round(entries / nodes / 2))),
        }
        return {name: fg.scaled_laplacian(self._graph(m)) for name, m in matrices.items()}

    def _filter(self, graphs: dict[str, fg.Graph], width: int, K: int) -> dict[str, float]:
        x = self._features(graphs["band"].shape[0], width)
        self.on_stage(f"Filtering {count(len(x))} nodes, F = {width}, K = {K}")
        coefficients = x.new_full((K,), 1 / K)
        return self._time(
            {name: partial(fg.cheb_filter, l, x, coefficients) for name, l in graphs.items()}
        )

    def _exact_filter(self) -> Series:
        """Only applying it, with its eigenvectors ready."""
        most = min(_MOST_EXACT_NODES, self.largest // _DEGREE // 25)
        sizes, seconds = [], []
        for nodes in (most // 8, most // 4, most // 2, most):
            self.on_stage(f"Filtering {count(nodes)} nodes exactly")
            matrix = generators.uniform(nodes, nodes * _DEGREE, self.seed)
            basis = FourierBasis(self._graph(matrix)).to(self.settings.dtype)
            x, gains = self._features(nodes, self.width), torch.exp(-basis.frequencies)
            sizes.append(matrix.nnz)
            seconds.append(self._time({"exact": partial(basis.filter, x, gains)})["exact"])
        return Series(sizes, seconds)

    def _gcn_epochs(self) -> Series:
        """Kipf and Welling's timing experiment: N nodes and 2N random edges, as far as they fit."""
        sizes: list[int] = []
        seconds = []
        for edges in _half_decades(self.largest, 9):
            self.on_stage(f"Training on {count(edges)} edges")
            nodes = max(edges // 2, 8)
            need = 80 * edges + 7 * nodes * _HIDDEN * self.settings.dtype.itemsize
            if len(sizes) > 1 and self.settings.shortfall(need, self.device):
                break
            sizes.append(edges)
            seconds.append(self._gcn_epoch(generators.uniform(nodes, 2 * edges, self.seed)))
        return Series(sizes, seconds)

    def _gcn_epoch(self, matrix: sp.csr_array) -> float:
        """Forward, cross-entropy and backward. With identity features, X W is W itself."""
        a = fg.gcn_norm(self._graph(matrix))
        first = self._features(a.shape[0], _HIDDEN).requires_grad_()
        second = self._features(_HIDDEN, _CLASSES).requires_grad_()
        labels = torch.zeros(a.shape[0], dtype=torch.long, device=self.device)

        def epoch() -> None:
            logits = fg.gcn_conv(a, fg.spmm(a, first).relu_(), second)
            torch.autograd.grad(torch.nn.functional.cross_entropy(logits, labels), [first, second])

        return self._time({"epoch": epoch})["epoch"]

    def _graph(self, matrix: sp.csr_array) -> fg.Graph:
        return fg.Graph.from_sparse(matrix).to(self.device)

    def _features(self, *shape: int) -> Tensor:
        return features(shape, self.settings.dtype, self.device)

    def _time(self, work: dict[str, Callable[[], object]]) -> dict[str, float]:
        contenders = (Contender.unchecked(name, call) for name, call in work.items())
        found = race(contenders, self.device, self.settings.budget)
        return {name: timing.seconds for name, timing in found.items()}


def _half_decades(largest: int, points: int) -> list[int]:
    return [round(size) for size in largest / np.sqrt(10) ** np.arange(points)[::-1]]


def _sweep(
    variable: str, fixed: str, sizes: Sequence[int], points: Iterable[dict[str, float]]
) -> Sweep:
    times = list(points)
    random, band = (Series(list(sizes), [t[name] for t in times]) for name in ("random", "band"))
    return Sweep(variable, fixed, random, band)
