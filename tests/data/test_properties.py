"""Seeded random graphs, written in every format, then read whole, cut short and damaged."""

import bz2
import gzip
import io
import lzma

import numpy as np
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse as sp
import torch

from fastgcn_ext.data import generators
from fastgcn_ext.data.readers import distinct, read_edges, text


def random_graph(rng):
    """Symmetric and weighted, so that every format can hold it; some nodes are isolated."""
    nodes = int(rng.integers(4, 30))
    upper = np.triu(rng.integers(1, 99, (nodes, nodes)) * (rng.random((nodes, nodes)) < 0.1), 1)
    upper[0, 1] = 7
    return sp.coo_array((upper + upper.T) / 4)


def saved(save):
    def write(matrix):
        save(stream := io.BytesIO(), matrix)
        return stream.getvalue()

    return write


def edge_list(m):
    return "".join(f"{u},{v},{w}\n" for u, v, w in zip(m.row, m.col, m.data, strict=True)).encode()


def metis(m):
    rows = (" ".join(f"{v + 1} {row[v]}" for v in np.flatnonzero(row)) for row in m.toarray())
    return "\n".join([f"{m.shape[0]} {m.nnz // 2} 1", *rows, ""]).encode()


def named(m):
    return {"edge_index": np.stack(m.coords), "edge_weight": m.data, "num_nodes": m.shape[0]}


COUNTED = {  # the file says how long it is
    "g.mtx": saved(lambda f, m: scipy.io.mmwrite(f, m, symmetry="general")),
    "symmetric.mtx": saved(lambda f, m: scipy.io.mmwrite(f, m, symmetry="symmetric")),
    "dense.mtx": saved(lambda f, m: scipy.io.mmwrite(f, m.toarray())),
    "g.graph": metis,
    "dense.npy": saved(lambda f, m: np.save(f, m.toarray())),
}
SUMMED = {  # the file has checksums
    "g.csv.gz": lambda m: gzip.compress(edge_list(m), mtime=0),
    "g.csv.bz2": lambda m: bz2.compress(edge_list(m)),
    "g.csv.xz": lambda m: lzma.compress(edge_list(m), preset=0),
    "csr.npz": saved(lambda f, m: sp.save_npz(f, m.tocsr())),
    "named.npz": saved(lambda f, m: np.savez(f, **named(m))),
    "named.pt": saved(
        lambda f, m: torch.save({k: torch.tensor(v) for k, v in named(m).items()}, f)
    ),
    "sparse.pt": saved(lambda f, m: torch.save(torch.tensor(m.toarray()).to_sparse(), f)),
}
FORMATS = {"g.csv": edge_list, **COUNTED, **SUMMED}


def read(path, content):
    """The file's entries by ids from 0, or None if it is refused by name."""
    path.write_bytes(content)
    try:
        edges = read_edges(path)
    except (ValueError, MemoryError) as error:
        if not str(error).startswith(f"{path}: "):
            raise
        return None
    edges.to_graph()
    first = int(path.suffix in (".mtx", ".graph"))
    ends = edges.source, edges.target
    if "csv" in path.name:
        ends, first = [edges.node_ids[end].astype(str) for end in ends], 0
    elif edges.node_ids is not None:
        assert edges.node_ids.tolist() == list(range(first, first + edges.shape[0]))
    return entries(*ends, edges.to_matrix().data)


def entries(source, target, weight):
    return sorted(zip(map(str, source), map(str, target), weight.tolist(), strict=True))


def cases(name, count):
    for seed in range(count):
        rng = np.random.default_rng(seed)
        matrix = random_graph(rng)
        yield rng, FORMATS[name](matrix), entries(matrix.row, matrix.col, matrix.data)


def with_a_byte_changed(content, rng):
    damaged = bytearray(content)
    damaged[rng.integers(len(content))] ^= int(rng.integers(1, 256))
    return bytes(damaged)


@pytest.mark.parametrize("name", FORMATS)
def test_round_trip_in_blocks_of_any_size(tmp_path, monkeypatch, name):
    for rng, content, expected in cases(name, 8):
        monkeypatch.setattr(text, "BLOCK_CHARACTERS", int(rng.integers(40, 400)))
        assert read(tmp_path / name, content) == expected


@pytest.mark.parametrize("name", [*COUNTED, *SUMMED])
def test_a_cut_file_is_refused_or_right(tmp_path, name):
    for rng, content, expected in cases(name, 40):
        # Nothing in a text tells that its last number has lost digits.
        last = content.rstrip().rfind(b"\n") + 2 if name.endswith("mtx") else len(content)
        assert read(tmp_path / name, content[: rng.integers(last)]) in (None, expected)


@pytest.mark.parametrize("name", SUMMED)
def test_a_damaged_file_with_checksums_is_refused_or_right(tmp_path, name):
    for rng, content, expected in cases(name, 100):
        assert read(tmp_path / name, with_a_byte_changed(content, rng)) in (None, expected)


@pytest.mark.parametrize("name", ["g.csv", "g.mtx", "symmetric.mtx", "g.graph"])
def test_a_damaged_text_is_refused_or_differs_in_one_edge(tmp_path, name):
    for rng, content, expected in cases(name, 100):
        found = read(tmp_path / name, with_a_byte_changed(content, rng))
        assert found is None or len(set(expected) - set(found)) <= 2


@pytest.mark.parametrize("kind", ["integers", "words"])
def test_long_columns_of_ids_are_numbered_exactly(monkeypatch, kind):
    monkeypatch.setattr(distinct, "_BLOCK_CELLS", 50)
    rng = np.random.default_rng(0)
    for count in (1, 3, 200):
        values = rng.integers(-(2**63), 2**63, count).tolist()
        if kind == "words":
            values = [f"é{value}"[: value % 23] for value in values]  # some are empty
        cells = pa.array(values).take(rng.integers(count, size=777))
        codes, found = distinct.encode(pa.chunked_array([cells[:70], cells[70:70], cells[70:]]))
        assert found.take(codes) == cells
        assert len(found) == len(set(cells.to_pylist()))


@pytest.mark.parametrize("seed", range(20))
def test_generated_graphs_of_any_size_are_simple_and_symmetric(seed):
    rng = np.random.default_rng(seed)
    nodes, other = int(2 ** rng.uniform(0, 9)), int(2 ** rng.uniform(0, 9))
    wanted = 2 * int(rng.integers(nodes * (nodes - 1) // 40 + 1))
    reach = min(other, nodes - 1)
    for matrix, count in [
        (generators.uniform(nodes, wanted, seed), wanted),
        (generators.community(nodes, wanted, seed), wanted),
        (generators.rmat(nodes, wanted, seed), wanted),
        (generators.band(nodes, other), sum(2 * (nodes - gap) for gap in range(1, reach + 1))),
        (generators.grid(nodes, other), 2 * (nodes - 1) * other + 2 * nodes * (other - 1)),
    ]:
        assert 0.99 * count <= matrix.nnz <= count
        assert (matrix != matrix.T).nnz == 0
        assert not matrix.diagonal().any()
        assert (matrix.data == 1).all()
        matrix.check_format(full_check=True)
