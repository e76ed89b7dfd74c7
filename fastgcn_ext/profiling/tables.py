"""Rows of figures as cells of text, for a terminal or Markdown."""

from collections.abc import Sequence

from fastgcn_ext.profiling.growth import Scaling, Series
from fastgcn_ext.profiling.rows import Row
from fastgcn_ext.profiling.units import count, duration, ratio, size


def header(peers: Sequence[str]) -> list[str]:
    return ["work", "graph", "shape", "time", *peers, "edges/s", "of floor", "prepare", "peak"]


def cells(row: Row, peers: Sequence[str]) -> list[str]:
    return [
        row.work,
        row.graph,
        row.shape,
        duration(row.ours.seconds),
        *(ratio(row.ratios.get(peer)) for peer in peers),
        count(row.edges_per_second),
        f"{row.floor_share:.0%}",
        duration(row.preparation_seconds),
        size(row.ours.peak_bytes),
    ]


def peers_of(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(peer for row in rows for peer in row.peers))


def skips(rows: Sequence[Row]) -> list[str]:
    return [
        f"{who} skipped on {row.graph}, {row.work} {row.shape}: {why}"
        for row in rows
        for who, why in row.skipped.items()
    ]


def scaling(found: Scaling) -> tuple[list[str], list[list[str]]]:
    """The header and lines of the fitted exponents."""

    def line(work: str, variable: str, series: Series) -> list[str]:
        sizes = f"{count(series.sizes[0])} to {count(series.sizes[-1])}"
        times = f"{duration(series.seconds[0])} to {duration(series.seconds[-1])}"
        return [
            work,
            variable,
            sizes,
            times,
            f"{series.exponent:.2f}",
            f"{series.late_exponent:.2f}",
        ]

    lines = [
        line(f"filter, {name}", sweep.variable, series)
        for sweep in found.sweeps
        for name, series in (("random", sweep.random), ("band", sweep.band))
    ]
    lines.append(line("exact filter", found.sweeps[0].variable, found.exact))
    lines.append(line("GCN epoch", "edges", found.epochs))
    return ["work", "against", "range", "time", "exponent", "last 3"], lines
