import math

import pytest
import torch
from algebra import assert_near, dense_of

import fastgcn_ext as fg


@pytest.mark.parametrize("sigma", [None, 0.3, math.inf])
def test_agrees_with_all_pairwise_distances(sigma, device):
    points = torch.randn(60, 3, dtype=torch.float64, device=device)
    distances = (points - points.unsqueeze(1)).norm(dim=-1).fill_diagonal_(math.inf)
    fifth = distances.kthvalue(5, keepdim=True).values
    is_near = distances <= fifth
    weights = torch.exp(-((distances / (sigma or fifth.mean())) ** 2))
    expected = weights.where(is_near | is_near.t(), 0)
    g = fg.knn_graph(points, 5, sigma)
    assert g.nnz == expected.count_nonzero()
    assert_near(dense_of(g), expected)


@pytest.mark.parametrize("gap", [0, 1e9])
def test_many_dimensions_and_clusters_too_far_apart_for_dot_products(gap):
    points = torch.randn(1500, 24, dtype=torch.float64)
    points[::2] += gap
    distances = torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist")
    is_near = distances.fill_diagonal_(math.inf) <= distances.kthvalue(3, keepdim=True).values
    expected = torch.exp(-((distances / 5) ** 2)).where(is_near | is_near.t(), 0)
    assert_near(dense_of(fg.knn_graph(points, 3, 5.0)), expected)


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
def test_the_unit_of_length_does_not_matter(unit):
    points = torch.randn(40, 3, dtype=torch.float64)
    assert torch.equal(dense_of(fg.knn_graph(points * unit, 4)), dense_of(fg.knn_graph(points, 4)))


def test_one_point_far_away_leaves_the_others_alone():
    points = torch.randn(41, 3, dtype=torch.float64)
    points[40] = 1e200
    among_all = dense_of(fg.knn_graph(points, 4, 1.0))
    assert torch.equal(among_all[:40, :40], dense_of(fg.knn_graph(points[:40], 4, 1.0)))


def test_coinciding_points_get_neighbours_but_no_loops():
    a = dense_of(fg.knn_graph([[1, 2]] * 9, 2))
    assert a.unique().tolist() == [0, 1]
    assert not a.diagonal().any()
    assert (a.sum(1) >= 2).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0], [1]], 2), "less than the number of points"),
        (([[0], [1]], 0), "at least 1"),
        (([0, 1], 1), r"shape \[N, D\]"),
        (([[0], [math.nan]], 1), "point 1"),
        (([[0], [1]], 1, 0.0), "sigma must be positive"),
    ],
)
def test_refuses_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        fg.knn_graph(*arguments)
