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
