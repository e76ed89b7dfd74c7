import numpy as np
import pytest
import scipy.sparse as sp

from fastgcn_ext.data import generators
from fastgcn_ext.profiling.anatomy import examine, picture


def matrix(entries, nodes):
    targets, sources, weights = zip(*entries, strict=True)
    return sp.csr_array((weights, (targets, sources)), shape=(nodes, nodes))


def test_a_directed_graph_with_loops_and_lone_nodes():
    # 0 <-> 1, 2 -> 0, 3 -> 0; 4 has only a loop; 5 has nothing.
    found = examine(matrix([(0, 1, 1), (1, 0, 1), (0, 2, 1), (0, 3, 2), (4, 4, 1)], 6), 1)
    assert (found.nodes, found.entries, found.duplicates, found.loops) == (6, 5, 1, 1)
    assert (found.weighted, found.symmetric, found.reciprocity) == (True, False, 3 / 5)
    assert (found.isolated, found.components, found.largest_component) == (2, 3, 4)
    assert found.median_gap == 1
    assert found.degrees.hubs[0] == (0, 3)
    assert found.degrees.histogram == [(0, 3), (1, 2), (3, 1)]
    degrees = np.array([3, 1, 0, 0, 1, 0])
    mean_difference = np.abs(degrees[:, None] - degrees).mean()
    assert found.degrees.gini == pytest.approx(mean_difference / 2 / degrees.mean())


def test_unequal_weights_make_a_mutual_pair_asymmetric():
    found = examine(matrix([(0, 1, 1), (1, 0, 2)], 2), 0)
    assert (found.symmetric, found.reciprocity, found.degrees.gini) == (False, 1, 0)


def test_locality_tells_a_grid_from_a_shuffled_graph():
    grid = examine(generators.grid(200, 200), 0)
    assert (grid.symmetric, grid.weighted, grid.components, grid.near_share) == (True, False, 1, 1)
    assert examine(generators.uniform(40_000, 160_000), 0).near_share == pytest.approx(0.05, 0.1)


def test_the_picture_counts_every_entry_in_its_block():
    counts = picture(matrix([(0, 999, 5.0), (1, 998, 1), (999, 500, 1)], 1000))
    assert (counts[0, -1], counts[-1, len(counts) // 2], counts.sum()) == (2, 1, 3)
    np.testing.assert_array_equal(picture(generators.grid(2, 2)), generators.grid(2, 2).toarray())
