"""The benchmark's findings in Markdown."""

import statistics
from collections.abc import Iterable, Sequence

from suites import SUITES, Suite

from fastgcn_ext.profiling import tables
from fastgcn_ext.profiling.machine import Machine
from fastgcn_ext.profiling.rows import Row
from fastgcn_ext.profiling.units import ratio, size


def overview(results: dict[str, list[Row]], machine: Machine) -> str:
    lines = []
    for name, rows in results.items():
        suite = SUITES[name]
        targets = suite.cpu_targets if machine.device == "cpu" else suite.cuda_targets
        for peer in tables.peers_of(rows):
            leads = [(lead, row) for row in rows if (lead := _lead(suite, row, peer))]
            if leads:
                worst, row = min(leads, key=lambda pair: pair[0])
                mean = statistics.geometric_mean(lead for lead, _ in leads)
                target = f"{targets[peer]:g}x" if peer in targets else "-"
                where = f"{ratio(worst)} ({row.graph}, {row.shape})"
                lines.append([suite.title, peer, str(len(leads)), ratio(mean), target, where])
    header = ["work", "peer", "rows", "geometric mean", "target", "lowest"]
    return f"{machine}\n\n{_table(header, lines)}"


def details(results: dict[str, list[Row]]) -> str:
    sections = []
    for name, rows in results.items():
        peers = tables.peers_of(rows)
        header = tables.header(peers) + [f"{peer} peak" for peer in peers]
        lines = [
            tables.cells(row, peers)
            + [size(row.peers[peer].peak_bytes) if peer in row.peers else "-" for peer in peers]
            for row in rows
        ]
        skips = "".join(f"\n- {line}" for line in tables.skips(rows))
        sections.append(f"## {SUITES[name].title}\n\n{_table(header, lines)}\n{skips}".strip())
    return "\n\n".join(sections)


def _lead(suite: Suite, row: Row, peer: str) -> float | None:
    if not suite.compares_memory or peer not in row.peers:
        return row.ratios.get(peer)
    ours, theirs = row.ours.peak_bytes, row.peers[peer].peak_bytes
    return theirs / ours if ours and theirs else None


def _table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])
