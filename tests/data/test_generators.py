import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from fastgcn_ext.data import generators

RANDOM = [generators.uniform, generators.community, generators.rmat]


@pytest.mark.parametrize("kind", generators.KINDS)
@pytest.mark.parametrize("entries", [1_000, 700_000])
def test_graphs_are_simple_symmetric_and_of_the_asked_size(kind, entries):
    matrix = generators.generate(kind, entries)
    assert matrix.nnz == pytest.approx(entries, rel=0.1 if kind == "grid" else 0.01)
    assert (matrix != matrix.T).nnz == 0
    assert not matrix.diagonal().any()
    assert matrix.has_canonical_format
    assert (matrix.data == 1).all()
    assert (matrix.dtype, matrix.indices.dtype) == (np.float32, np.int32)


@pytest.mark.parametrize("make", RANDOM)
def test_the_seed_decides_the_graph(make):
    assert (make(500, 4000, seed=1) != make(500, 4000, seed=1)).nnz == 0
    assert (make(500, 4000, seed=1) != make(500, 4000, seed=2)).nnz > 0


@pytest.mark.parametrize("make", RANDOM)
def test_a_graph_may_have_no_edges(make):
    assert make(1, 0).shape == (1, 1)
    assert make(5, 0).nnz == 0


def test_grid_joins_neighbours():
    pairs = set(zip(*generators.grid(2, 3).nonzero(), strict=True))
    assert {(u, v) for u, v in pairs if u < v} == {
        (0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5),
    }  # fmt: skip


def test_band_joins_close_ids():
    gaps = abs(np.arange(6)[:, None] - np.arange(6))
    np.testing.assert_array_equal(generators.band(6, 2).toarray(), (gaps == 1) | (gaps == 2))


def test_communities_exist_and_are_hidden():
    matrix = generators.community(2048, 40_000, mixing=0)
    assert connected_components(matrix)[0] == 8
    rows, columns = matrix.nonzero()
    assert np.median(abs(rows - columns)) > 400


def test_only_rmat_has_hubs():
    largest = {make: np.diff(make(4096, 80_000).indptr).max() for make in RANDOM}
    assert largest.pop(generators.rmat) > 500
    assert max(largest.values()) < 60


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: generators.uniform(3, 100), "3 nodes hold 0 to 6 entries"),
        (lambda: generators.rmat(64, 4000), "too dense"),
        (lambda: generators.community(0, 0), "nodes must be"),
        (lambda: generators.uniform(2**31, 0), "at most 2,147,483,646 nodes"),
        (lambda: generators.grid(10**9, 10**9), "at most 2,147,483,646 nodes"),
        (lambda: generators.band(10**6, 10**18), "at most 2,147,483,646 entries"),
        (lambda: generators.grid(0, 4), "at least one row"),
        (lambda: generators.generate("ring", 100), "unknown kind"),
        (lambda: generators.generate("grid", -1), "must be positive"),
    ],
)
def test_impossible_requests_are_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
