"""Measure fastgcn_ext side by side with torch, hand-written layers, PyG, MKL and cuSPARSE.

A ratio is the peer's time over ours. Rows go to stderr as they finish, and a Markdown summary to
stdout. Example: python bench/compare.py --suite spmm gcn --graph arxiv grid --width 64
"""

import argparse
import json
import os
import sys
import time
from dataclasses import asdict
from pathlib import Path

import cusparse_peer
import graphs
import mkl_peer
import summary
from suites import SUITES, Plan

from fastgcn_ext.cli import USER_ERRORS
from fastgcn_ext.cli.options import parse_device
from fastgcn_ext.data.atomic import atomic_write, check_writable
from fastgcn_ext.profiling import machine
from fastgcn_ext.profiling.rows import HAND_WRITTEN, PYG, TORCH, Row, Settings
from fastgcn_ext.profiling.units import duration, ratio, size

PEERS = {
    name.lower(): name for name in (TORCH, HAND_WRITTEN, PYG, mkl_peer.NAME, cusparse_peer.NAME)
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--suite", nargs="+", choices=SUITES, default=list(SUITES))
    add("--graph", nargs="+", default=(), help="only graphs whose names contain one of these")
    add("--width", nargs="+", type=int, default=(), help="in place of each suite's own widths")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="none: time only ours")
    add("--budget", type=float, default=0.5, help="seconds of sampling a row (default: 0.5)")
    add("--memory", type=float, help="GiB beyond which a peer is skipped (default: 8 on the CPU)")
    add("--device", default="cpu")
    add("--data-dir", type=Path, default=os.getenv("FASTGCN_DATA") or None, help="has graphs/")
    add("--markdown", type=Path, help="write the summary and every row to this file")
    add("--json", type=Path, help="write every figure to this file")
    arguments = parser.parse_args()
    if any(width < 1 for width in arguments.width):
        parser.error("--width must be positive")
    return arguments


def make_plan(arguments: argparse.Namespace) -> Plan:
    device = parse_device(arguments.device)
    limit = arguments.memory and arguments.memory * 2**30
    peers = [PEERS[name] for name in arguments.peers]
    settings = Settings(budget=arguments.budget, peers=peers, memory_limit=limit, strict=True)
    catalogue = graphs.catalogue(arguments.data_dir, device)
    return Plan(device, settings, catalogue, arguments.graph, arguments.width, arguments.data_dir)


def line(row: Row) -> str:
    peers = [
        f"{name} {ratio(row.ratios[name])}" + f" ({peer.variant})" * bool(peer.variant)
        for name, peer in row.peers.items()
    ]
    return (
        f"{row.work:8} {row.graph:16} {row.shape:17} {duration(row.ours.seconds):>8}"
        f"  floor {row.floor_share:4.0%}  prepare {duration(row.preparation_seconds):>8}"
        f"  peak {size(row.ours.peak_bytes):>9}  "
    ) + "  ".join([*peers, *(f"[{who} skipped]" for who in row.skipped)])


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main() -> None:
    arguments = parse_arguments()
    for path in filter(None, [arguments.markdown, arguments.json]):
        check_writable(path)
    plan = make_plan(arguments)
    hardware = machine.describe(plan.device)
    note(f"{hardware}\nGraphs: {', '.join(plan.catalogue)}")
    if (
        plan.device.type == "cpu"
        and mkl_peer.NAME in plan.settings.peers
        and not mkl_peer.library()
    ):
        note("MKL skipped: the mkl package is not installed")

    results: dict[str, list[Row]] = {}
    for name in arguments.suite:
        note(f"-- {name}")
        start = time.perf_counter()
        for row in SUITES[name].rows(plan):
            note(line(row))
            results.setdefault(name, []).append(row)
        note(f"-- {name} took {time.perf_counter() - start:.0f} s")
    if not results:
        raise ValueError("these filters leave nothing to measure")

    overview = summary.overview(results, hardware)
    print(overview)
    if arguments.markdown:
        with atomic_write(arguments.markdown) as file:
            file.write(f"{overview}\n\n{summary.details(results)}\n".encode())
    if arguments.json:
        suites = {name: [row.as_dict() for row in rows] for name, rows in results.items()}
        with atomic_write(arguments.json) as file:
            file.write(json.dumps({"machine": asdict(hardware), "suites": suites}).encode())


if __name__ == "__main__":
    try:
        main()
    except USER_ERRORS as error:
        sys.exit(f"error: {error}")
