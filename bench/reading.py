"""Edges a second of `fg.read_graph` on text files of several kinds."""

import gzip
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import torch

import fastgcn_ext as fg
from fastgcn_ext.profiling.timing import timed

NODES, EDGES, ROUNDS = 500_000, 5_000_000, 3


def text(columns, separator, top=""):
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="none"
    )
    pyarrow.csv.write_csv(pa.table(columns, list("uvw")[: len(columns)]), sink, options)
    return top.encode() + sink.getvalue().to_pybytes()


def files():
    rng = np.random.default_rng(0)
    u, v = rng.integers(NODES, size=(2, EDGES))
    yield "numbers.txt", (plain := text([u, v], "\t", "# FromNodeId\tToNodeId\n"))
    yield "numbers.txt.gz", gzip.compress(plain, 1)
    yield "weights.csv", text([u, v, rng.random(EDGES).round(6)], ",", "source,target,weight\n")
    banner = f"%%MatrixMarket matrix coordinate pattern general\n{NODES} {NODES} {EDGES}\n"
    yield "pattern.mtx", text([u + 1, v + 1], " ", banner)
    long_ids = rng.integers(2**60, size=NODES)
    yield "long-ids.csv", text([long_ids[u], long_ids[v]], ",")
    words = pa.array([f"user{i}" for i in range(NODES)])
    yield "words.txt", text([words.take(u), words.take(v)], " ")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files():
            path = Path(folder, name)
            path.write_bytes(content)
            read = partial(fg.read_graph, path)
            seconds = statistics.median(timed(read, torch.device("cpu"))[1] for _ in range(ROUNDS))
            print(f"{name:16}{EDGES / seconds / 1e6:5.1f}M edges a second")
