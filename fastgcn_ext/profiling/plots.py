"""Figures. They are drawn without pyplot, so they need no display and keep no global state."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from fastgcn_ext.profiling.growth import Scaling, Series
from fastgcn_ext.profiling.units import duration

BLUE, ORANGE, GREEN, GREY = "#2166ac", "#d9730d", "#1b7837", "#777777"


def scaling(found: Scaling) -> Figure:
    figure = Figure(figsize=(10, 6.6), layout="constrained")
    figure.suptitle(f"Chebyshev filter against O(K|E|F)\n{found.machine}", fontsize=11)
    panels = figure.subplots(2, 2).ravel()
    for axes, sweep in zip(panels, found.sweeps, strict=False):
        _series(axes, sweep.random, "random graph", BLUE)
        _series(axes, sweep.band, "band graph", GREEN)
        if axes is panels[0]:
            _series(axes, found.exact, "exact spectral filter", ORANGE)
        _label(axes, f"{sweep.variable} ({sweep.fixed})", "time")
    _series(panels[3], found.epochs, "GCN", BLUE)
    _label(panels[3], "edges (Kipf and Welling's experiment)", "time of an epoch")
    for axes, series in zip(panels, [*(s.band for s in found.sweeps), found.epochs], strict=True):
        ends = np.array([series.sizes[0], series.sizes[-1]])
        linear = 0.6 * series.seconds[-1] * ends / ends[-1]
        axes.plot(ends, linear, ":", color=GREY, label="slope 1")
        axes.yaxis.set_major_formatter(lambda seconds, _: duration(seconds))
        axes.legend(frameon=False, fontsize=9)
    for axes, sweep in zip(panels[1:], found.sweeps[1:], strict=False):
        axes.set_xticks(sweep.band.sizes, map(str, sweep.band.sizes))
        axes.set_xticks([], minor=True)
    return figure


def degrees(histogram: Sequence[tuple[int, int]]) -> Figure:
    figure, axes = _panel()
    values, counts = np.array(histogram).T
    at_least = np.cumsum(counts[::-1])[::-1]
    shown = values > 0
    axes.loglog(values[shown], at_least[shown], ".-", color=BLUE, drawstyle="steps-pre", ms=4)
    axes.set(xlim=(0.8, max(12, 1.5 * values[-1])), ylim=(0.7, max(12, 2 * at_least[0])))
    _label(axes, "incoming degree", "nodes with at least this degree")
    return figure


def density(counts: np.ndarray, nodes: int) -> Figure:
    figure, axes = _panel()
    image = axes.imshow(
        np.ma.masked_equal(counts, 0),
        cmap=colormaps["viridis_r"],
        norm=LogNorm(1, max(10, counts.max())),
        extent=(0, nodes, nodes, 0),
        interpolation="none",
    )
    axes.set(xlabel="source", ylabel="target")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(EngFormatter(sep=""))
    figure.colorbar(image, label="entries in a block")
    return figure


def roofline(
    bandwidth: float, arithmetic: float, points: Mapping[str, tuple[float, float]]
) -> Figure:
    """`points` maps a name to its operations a compulsory byte and operations a second."""
    figure, axes = _panel()
    knee = arithmetic / bandwidth
    intensities = [knee, *(intensity for intensity, _ in points.values())]
    roof = np.array([min(intensities) / 4, knee, max(intensities) * 4])
    axes.loglog(roof, np.minimum(roof * bandwidth, arithmetic), color=GREY, label="this machine")
    for (name, point), color, marker in zip(
        points.items(), [BLUE, ORANGE, GREEN, GREY], "os^x", strict=False
    ):
        axes.plot(*point, marker, color=color, label=name)
    _label(axes, "operations a compulsory byte", "operations a second")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.legend(frameon=False, fontsize=9)
    return figure


def time_split(parts: Mapping[str, tuple[float, float]]) -> Figure:
    """`parts` maps a pass to its seconds of sparse and of dense work."""
    figure, axes = _panel()
    sparse, dense = 1e3 * np.array(list(parts.values())).T
    axes.barh(list(parts), sparse, color=BLUE, label="sparse")
    axes.barh(list(parts), dense, left=sparse, color=ORANGE, label="dense and the rest")
    axes.invert_yaxis()
    axes.set_xlabel("milliseconds")
    figure.legend(frameon=False, fontsize=9, ncols=2, loc="outside upper right")
    return figure


def _panel() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _series(axes: Axes, series: Series, name: str, color: str) -> None:
    label = f"{name}: exponent {series.exponent:.2f}"
    axes.loglog(series.sizes, series.seconds, "o-", color=color, ms=4, label=label)


def _label(axes: Axes, x: str, y: str) -> None:
    axes.set(xlabel=x, ylabel=y)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(EngFormatter(sep=""))
        axis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
