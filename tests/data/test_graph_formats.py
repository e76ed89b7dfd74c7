import argparse

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch
from real_data import real_data

from fastgcn_ext.data.readers import read_edges

DIRECTED = np.array([[0, 2, 0, 0], [0, 0, 3, 0], [4, 0, 5, 0], [0, 0, 0, 0]], dtype=np.float32)
BANNER = "%%MatrixMarket matrix coordinate"


def dense(path, **options):
    return read_edges(path, **options).to_matrix().toarray()


@pytest.mark.parametrize(
    ("name", "nodes", "entries", "loops", "pairs"),
    [
        ("karate.mtx", 34, 156, 0, 78),
        ("Ragusa16.mtx", 24, 81, 10, 58),
        ("p2p-Gnutella08.txt.gz", 6301, 20777, 0, 20777),
        ("musae_PTBR_edges.csv", 1912, 31299, 0, 31299),
        ("foodweb-baydry.konect", 128, 2137, 0, 2106),
        ("citeseer.cites", 3327, 4732, 124, 4552),
        ("cora.npz", 2708, 5429, 0, 5278),
        ("lesmis.graph", 77, 508, 0, 254),
        ("hep-th.graph", 8361, 31502, 0, 15751),
    ],
)
def test_published_files(name, nodes, entries, loops, pairs):
    path = real_data(f"formats/{name}")
    edges = read_edges(path)
    assert edges.shape == (nodes, nodes)
    assert len(edges.node_ids) == nodes
    assert len(edges.source) == entries
    assert np.sum(edges.source == edges.target) == loops
    assert len(read_edges(path, undirected=True).source) == 2 * pairs + loops


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize(
    ("matrix", "symmetry"),
    [
        (DIRECTED, "general"),
        (DIRECTED[:2], "general"),
        (DIRECTED * 0, "general"),
        (DIRECTED + DIRECTED.T, "symmetric"),
        (DIRECTED - DIRECTED.T, "skew-symmetric"),
    ],
)
def test_matrix_market_as_scipy_writes_it(tmp_path, form, matrix, symmetry):
    scipy.io.mmwrite(tmp_path / "m.mtx", form(matrix), symmetry=symmetry)
    assert np.array_equal(dense(tmp_path / "m.mtx"), matrix)
    assert np.array_equal(dense((tmp_path / "m.mtx").rename(tmp_path / "m.txt")), matrix)


@pytest.mark.parametrize(
    ("content", "weight"),
    [
        ("% note\n4 2\n3\n\n% note\n1 4\n3\n", 1),
        ("4 2 1\r\n3 7\r\n\r\n1 7  4 7 \r\n3 7\r\n\r\n\r\n", 7),
        ("4 2 111 2\n9 8 8 3 7\n9 8 8\n9 8 8 1 7 4 7\n9 8 8 3 7", 7),
    ],
)
def test_metis(tmp_path, content, weight):
    (tmp_path / "g.graph").write_bytes(content.encode())
    expected = np.zeros((4, 4))
    expected[[0, 2, 2, 3], [2, 0, 3, 2]] = weight
    assert np.array_equal(dense(tmp_path / "g.graph"), expected)


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("mtx", "1 2\n", "line 1: expected the banner"),
        ("mtx", f"{BANNER} complex general\n1 1 1\n1 1 0 1\n", "line 1: expected the banner"),
        ("mtx", f"{BANNER} real general\n2 2 2\n1 1 1\n", "line 2 promises 2 entries, but 1"),
        ("mtx", f"{BANNER} real general\n2 2 1\n0 1 1\n", "line 3: '0' is out of range"),
        ("mtx", f"{BANNER} real general\n2 2 1\n1 1.5 1\n", "line 3: '1.5' is not whole"),
        ("mtx", f"{BANNER} pattern general\n2 2 1\n1 1 1\n", "line 3: entries have 3 fields"),
        ("mtx", f"{BANNER} pattern symmetric\n2 2 2\n1 2\n2 1\n", r"\(2, 1\) both ways"),
        ("graph", "a b\n", "line 1: expected METIS"),
        ("graph", "2 2\n2\n1\n", "line 1 promises 2 edges"),
        ("graph", "2 1\n2\n\n1\n", "line 4 is past the 2 nodes"),
        ("graph", "2 1\n2\n3\n", "line 3: '3' is out of range"),
        ("graph", "3 1\n2\n3\n\n", "line 2: node 1 lists 2, which does not list it back"),
        ("graph", "2 1 1\n2 5\n1\n", "line 3: '1' has a neighbour without a weight"),
        ("npy", "", "damaged"),
        ("npz", "PK\x03\x04 and then nothing", "damaged"),
        ("pt", "1 2\n", "damaged"),
    ],
)
def test_broken_files(tmp_path, suffix, content, message):
    (tmp_path / f"g.{suffix}").write_text(content)
    with pytest.raises(ValueError, match=f"g.{suffix}: .*{message}"):
        read_edges(tmp_path / f"g.{suffix}")


def test_format_overrides_the_extension(tmp_path):
    (tmp_path / "g.graph").write_text("1 2\n")
    assert dense(tmp_path / "g.graph", format="edge-list").tolist() == [[0, 1], [0, 0]]


def test_matrices_in_binary_files(tmp_path):
    csr, tensor = scipy.sparse.csr_array(DIRECTED), torch.tensor(DIRECTED)
    scipy.sparse.save_npz(tmp_path / "csc.npz", csr.tocsc())
    parts = {f"adj_{part}": getattr(csr, part) for part in ("data", "indices", "indptr", "shape")}
    np.savez(tmp_path / "benchmark.npz", idx_to_node=np.array({0: "a"}), **parts)
    np.save(tmp_path / "dense.npy", DIRECTED)
    torch.save(tensor.to_sparse(), tmp_path / "sparse.pt")
    index = tensor.nonzero().t()
    named = {"edge_index": index, "edge_weight": tensor[tuple(index)].bfloat16(), "num_nodes": 4}
    torch.save(named, tmp_path / "named.pt")
    for path in tmp_path.iterdir():
        assert np.array_equal(dense(path), DIRECTED), path.name


@pytest.mark.parametrize("dtype", ["int64", "uint8", ">i4", "float32", "U2"])
@pytest.mark.parametrize("weighted", [False, True])
def test_edge_arrays_either_way_round(tmp_path, dtype, weighted):
    rows = np.array([[10, 20, 30, 30], [20, 30, 10, 30], [2, 3, 4, 5]]).astype(dtype)
    weighted &= dtype != "U2"
    for array in (rows[: 2 + weighted], rows[: 2 + weighted].T):
        np.save(tmp_path / "g.npy", array)
        assert read_edges(tmp_path / "g.npy").node_ids.tolist() == [10, 20, 30]
        assert np.array_equal(
            dense(tmp_path / "g.npy"), (DIRECTED if weighted else DIRECTED > 0)[:3, :3]
        )


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((4, 5)), "neither edges"),
        (np.array([[0, 1], [2, 3]]), "rows or in its columns"),
        (np.array([[0, 1, 2], [1, 2, 0.5]]), "edge 2: 0.5"),
        (np.array([[0, 1, 2], [1, 2, 2**25]], np.float32), "not an exact"),
        (np.full((4, 4), np.nan), "not a finite number"),
        (np.array([{"a": 1}]), "running code"),
    ],
)
def test_bad_arrays(tmp_path, array, message):
    np.save(tmp_path / "g.npy", array)
    with pytest.raises(ValueError, match=message):
        read_edges(tmp_path / "g.npy")


def test_torch_file_with_objects_is_not_unpickled(tmp_path):
    torch.save(argparse.Namespace(edge_index=torch.eye(2)), tmp_path / "g.pt")
    with pytest.raises(ValueError, match="running code"):
        read_edges(tmp_path / "g.pt")


def test_sparse_indices_are_checked(tmp_path):
    np.savez(tmp_path / "g.npz", format="csr", shape=[1, 1], data=[1], indices=[9], indptr=[0, 1])
    with pytest.raises(ValueError, match="must be < 1"):
        read_edges(tmp_path / "g.npz")
