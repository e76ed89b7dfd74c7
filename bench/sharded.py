"""Measure a rank's memory and traffic in a training step on a sharded graph.

The ranks run on this machine with gloo, one thread each. Figures are the largest of any rank.
Example: python bench/sharded.py --graph rmat grid --parts 1 2 4
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist

import fastgcn_ext as fg
from fastgcn_ext.data import generators
from fastgcn_ext.data.shards import write_shards
from fastgcn_ext.distributed import ShardedGraph, global_mean, load_shard
from fastgcn_ext.distributed.partition import balanced_rows, cut
from fastgcn_ext.distributed.ring import Ring
from fastgcn_ext.profiling.memory import peak_memory
from fastgcn_ext.profiling.units import count, parse_count, size

HEADER = ["graph", "ranks", "rows", "entries", "peak memory", "sent a step", "all-gather"]


class Network(torch.nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = fg.nn.GCNConv(width, width), fg.nn.GCNConv(width, width)

    def forward(self, x: torch.Tensor, graph: ShardedGraph) -> torch.Tensor:
        return self.second(self.first(x, graph).relu(), graph)


def train(model: torch.nn.Module, graph: ShardedGraph, width: int) -> int:
    """Takes two steps, and returns the bytes that the second sends."""
    x = torch.randn(len(graph.rows), width)
    for _ in range(2):
        sent = graph.bytes_sent
        global_mean(model(x, graph).sum(1)).backward()
    return graph.bytes_sent - sent


def measure(rank: int, parts: int, folder: Path, width: int) -> None:
    torch.set_num_threads(1)
    store = dist.FileStore(str(folder.with_suffix(".store")), parts)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=parts)
    model = torch.nn.parallel.DistributedDataParallel(Network(width))
    # A first step on one node a rank loads torch's libraries, which are not to be counted.
    edge = torch.tensor([[(rank + 1) % parts], [rank]])
    train(model, ShardedGraph.from_edge_index(edge, rows=range(rank, rank + 1)), width)

    with peak_memory(torch.device("cpu")) as peak:
        shard = load_shard(folder)
        sent = train(model, shard.graph, width)
    rows, entries = len(shard.graph.rows), shard.about["entries"][rank]
    gathered = 4 * (parts - 1) * rows * width * 4  # four products of float32
    figures = Ring().gather((rows, entries, peak.added or 0, sent, gathered))
    if rank == 0:
        styles = count, count, size, size, size
        cells = [style(most) for style, most in zip(styles, np.max(figures, 0), strict=True)]
        print_row([shard.about["name"], str(parts), *cells])
    del model  # torch can deadlock if it outlives the group
    dist.destroy_process_group()


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graph", nargs="+", choices=generators.KINDS, default=["rmat", "grid"])
    parser.add_argument("--nodes", type=parse_count, default="500k")
    parser.add_argument("--parts", nargs="+", type=int, default=[1, 2, 4])
    parser.add_argument("--width", type=int, default=128)
    arguments = parser.parse_args()

    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    multiprocessing.set_forkserver_preload(["torch._dynamo", "fastgcn_ext.distributed"])
    print_row(HEADER)
    print_row(["---"] * len(HEADER))
    for kind in arguments.graph:
        degree = 4 if kind == "grid" else 20
        matrix = generators.generate(kind, degree * arguments.nodes, degree).tocoo()
        by_node = {"node_ids": np.arange(matrix.shape[0])}
        for parts in arguments.parts:
            blocks = balanced_rows(matrix.row, matrix.shape[0], parts)
            entries = np.diff(matrix.row.searchsorted([0, *(rows.stop for rows in blocks)]))
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch, "shards")
                shards = cut(matrix.col, matrix.row, None, blocks, by_node, {})
                write_shards(folder, shards, {"name": kind, "entries": entries.tolist()})
                torch.multiprocessing.start_processes(
                    measure, (parts, folder, arguments.width), parts, start_method="forkserver"
                )


if __name__ == "__main__":
    main()
