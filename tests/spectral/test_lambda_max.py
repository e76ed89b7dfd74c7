import pytest
import torch
from algebra import dense_of, random_edges
from shapes import complete, path, random_undirected, ring, star, undirected

import fastgcn_ext as fg

GRAPHS = {
    "one node": lambda: undirected([], 1),
    "no edges": lambda: undirected([], 5),
    "one edge": lambda: path(2),
    "triangle": lambda: complete(3),
    "complete": lambda: complete(40),
    "long path": lambda: path(700),
    "odd ring": lambda: ring(301),
    "star": lambda: star(200),
    "dense": lambda: random_undirected(200, 6000),
    "many components": lambda: random_undirected(400, 150),
    "one edge beside a clique": lambda: undirected(
        torch.cat([torch.triu_indices(60, 60, 1), torch.tensor([[60], [61]])], 1), 500
    ),
    "tiny weights": lambda: undirected([[0, 1, 2], [1, 2, 0]], 3, [1e-20, 2e-20, 5e-20]),
    "uneven weights": lambda: undirected([[0, 1, 2], [1, 2, 3]], 4, [1e8, 1.0, 1e-8]),
}


def largest_real_part(g, normalization):
    return float(torch.linalg.eigvals(dense_of(fg.laplacian(g, normalization))).real.max())


@pytest.mark.parametrize("normalization", ["sym", "rw", None])
@pytest.mark.parametrize("name", GRAPHS)
def test_lies_just_above_the_largest_eigenvalue(name, normalization, device):
    g = GRAPHS[name]()
    true = largest_real_part(g, normalization)
    assert true * (1 - 1e-12) <= fg.lambda_max(g.to(device), normalization) <= 1.0101 * true


@pytest.mark.parametrize("excess", [1.011, 1.02, 1.05])
@pytest.mark.parametrize("place", range(0, 20_000, 4_001))
def test_finds_one_eigenvalue_just_above_many_thousand_others(excess, place):
    weights = torch.rand(20_000, dtype=torch.float64)
    weights[place] = excess
    g = undirected(torch.arange(40_000), 40_000, weights)  # separate edges: eigenvalues 0 and 2w
    assert 2 * excess <= fg.lambda_max(g, None) <= 1.0101 * 2 * excess


def test_negative_weights_can_take_it_above_two():
    g = undirected([[0, 1, 2], [1, 2, 0]], 3, [1.0, 1.0, -0.9])
    true = largest_real_part(g, "sym")
    assert 2 < true <= fg.lambda_max(g) <= 1.05 * true


@pytest.mark.parametrize("normalization", ["sym", "rw", None])
def test_bounds_the_real_parts_of_a_directed_graph(normalization):
    g = fg.Graph.from_edge_index(random_edges(80, 500), None, 80)
    true = largest_real_part(g, normalization)
    assert true <= fg.lambda_max(g, normalization) <= 1.5 * true


def test_repeats_and_leaves_the_random_state_alone(threads):
    g = random_undirected(40_000, 200_000)
    state = torch.get_rng_state()
    first = fg.lambda_max(g, None)
    assert torch.equal(torch.get_rng_state(), state)
    torch.manual_seed(1)
    threads(1)
    assert fg.lambda_max(g, None) == first


def test_refuses_bad_input():
    with pytest.raises(TypeError, match="must be a Graph"):
        fg.lambda_max(torch.eye(3))
    with pytest.raises(ValueError, match="normalization"):
        fg.lambda_max(path(3), "symmetric")
    for weight in (float("nan"), -float("inf"), 1e308):
        weights = torch.tensor([1, weight], dtype=torch.float64)
        with pytest.raises(ValueError, match="finite"):
            fg.lambda_max(undirected([[0, 0], [1, 2]], 3, weights))
