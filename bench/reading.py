"""Time `fg.read_graph` and the graph generators beside their nearest peers.

A peer reads the same file into the same `edge_index`, with ids numbered in rising order.
"""

import argparse
import gzip
import statistics
import tempfile
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import scipy.io
import scipy.sparse as sp
import torch

import fastgcn_ext as fg
from fastgcn_ext.data import generators
from fastgcn_ext.profiling.timing import timed
from fastgcn_ext.profiling.units import count, duration, parse_count, ratio

ROUNDS = 3


def text(columns, separator, top=""):
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="none"
    )
    pyarrow.csv.write_csv(pa.table(columns, list("uvw")[: len(columns)]), sink, options)
    return top.encode() + sink.getvalue().to_pybytes()


def with_pandas(path, **options):
    """With its faster engine, told all that we must infer."""
    frame = pd.read_csv(path, engine="pyarrow", header=None, **options)
    return pd.factorize(pd.concat([frame[0], frame[1]]), sort=True)[0].reshape(2, -1)


def with_loop(path):
    with path.open() as lines:
        rows = [np.array(line.split(), np.int64) - 1 for line in lines][1:]
    return np.stack([np.repeat(np.arange(len(rows)), list(map(len, rows))), np.concatenate(rows)])


def files(folder, edges):
    """Each file's path, its peer's name and that peer, for a tenth as many nodes as edges."""

    def written(name, content):
        (folder / name).write_bytes(content)
        return folder / name

    rng, nodes = np.random.default_rng(0), edges // 10
    u, v = rng.integers(nodes, size=(2, edges))
    tabs = "pandas", partial(with_pandas, sep="\t", skiprows=1)
    yield written("numbers.txt", plain := text([u, v], "\t", "# FromNodeId\tToNodeId\n")), *tabs
    yield written("numbers.txt.gz", gzip.compress(plain, 1)), *tabs
    weighted = text([u, v, rng.random(edges).round(6)], ",", "source,target,weight\n")
    yield written("weights.csv", weighted), "pandas", partial(with_pandas, skiprows=1)
    long_ids = rng.integers(2**60, size=nodes)
    yield written("long-ids.csv", text([long_ids[u], long_ids[v]], ",")), "pandas", with_pandas
    words = pa.array([f"user{i}" for i in range(nodes)])
    yield written("words.csv", text([words.take(u), words.take(v)], ",")), "pandas", with_pandas

    banner = f"%%MatrixMarket matrix coordinate pattern general\n{nodes} {nodes} {edges}\n"
    path = written("pattern.mtx", text([u + 1, v + 1], " ", banner))
    yield path, "SciPy", lambda path: np.stack(scipy.io.mmread(path, spmatrix=False).coords)
    matrix = generators.uniform(nodes, edges)
    rows = np.split(matrix.indices + 1, matrix.indptr[1:-1])
    lines = [f"{nodes} {matrix.nnz // 2}", *(" ".join(map(str, row.tolist())) for row in rows), ""]
    yield written("metis.graph", "\n".join(lines).encode()), "a loop", with_loop
    sp.save_npz(path := folder / "sparse.npz", matrix)
    yield path, "SciPy", lambda path: np.stack(sp.load_npz(path).tocoo().coords)


def generator_pairs(entries):
    """NetworkX has no R-MAT; preferential attachment is its nearest graph with hubs."""
    nodes = entries // 20
    side, size = round((entries / 4) ** 0.5), min(nodes, 256)
    peers = {
        "uniform": partial(nx.gnm_random_graph, nodes, entries // 2, 0),
        "community": partial(
            nx.planted_partition_graph, nodes // size, size, 18 / size, 2 / nodes, 0
        ),
        "rmat": partial(nx.barabasi_albert_graph, nodes, 10, 0),
        "grid": partial(nx.grid_2d_graph, side, side),
    }
    for kind, peer in peers.items():
        yield kind, partial(generators.generate, kind, entries), peer


def print_row(name, size, ours, peer_name, peer):
    times = [[timed(call, torch.device("cpu"))[1] for call in (ours, peer)] for _ in range(ROUNDS)]
    own, theirs = map(statistics.median, zip(*times, strict=True))
    cells = name, count(size), duration(own), count(size / own), peer_name, ratio(theirs / own)
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", nargs="*", type=parse_count, default=[10_000, 5_000_000])
    parser.add_argument("--entries", nargs="*", type=parse_count, default=[10_000, 500_000])
    arguments = parser.parse_args()
    print("| Input | Edges | Time | A second | Peer | Its time over ours |\n" + "|---" * 6 + "|")
    for edges in arguments.edges:
        with tempfile.TemporaryDirectory() as folder:
            for path, peer_name, peer in files(Path(folder), edges):
                np.testing.assert_array_equal(fg.read_graph(path).edge_index, peer(path))
                ours = partial(fg.read_graph, path)
                print_row(path.name, edges, ours, peer_name, partial(peer, path))
    for entries in arguments.entries:
        for kind, ours, peer in generator_pairs(entries):
            print_row(kind, entries, ours, "NetworkX", peer)


if __name__ == "__main__":
    main()
