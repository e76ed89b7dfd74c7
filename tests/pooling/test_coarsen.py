import pytest
import torch
from algebra import assert_near, dense_of, random_edges
from shapes import complete, path, random_undirected, star, undirected

import fastgcn_ext as fg

GRAPHS = {
    "no nodes": lambda: undirected([], 0),
    "one node": lambda: undirected([], 1),
    "no edges": lambda: undirected([], 5),
    "zero weights": lambda: undirected([[0, 1], [1, 2]], 3, [0.0, 0.0]),
    "path": lambda: path(33),
    "star": lambda: star(12),
    "complete": lambda: complete(16),
    "weighted": lambda: random_undirected(90, 400),
    "many components": lambda: random_undirected(90, 40),
    "directed": lambda: fg.Graph.from_edge_index(random_edges(70, 300), torch.rand(300), 70),
    "with a diagonal": lambda: fg.gcn_norm(random_undirected(40, 100)).t(),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_levels_form_a_balanced_tree_whose_weights_are_sums(name, device):
    g = GRAPHS[name]().to(device)
    tree = fg.coarsen(g, 3)
    assert [len(real) for real in tree.real] == [len(tree.real[3]) << k for k in (3, 2, 1, 0)]
    assert tree.real[3].all()
    assert len(tree.positions.unique()) == g.shape[0]
    for level, (graph, real) in enumerate(zip(tree.graphs, tree.real, strict=True)):
        members = torch.eye(len(real), device=device)[tree.clusters(level)].double()
        assert torch.equal(members.sum(0) > 0, real)
        assert_near(dense_of(graph).float(), members.t() @ dense_of(g) @ members)


@pytest.mark.parametrize("name", GRAPHS)
def test_pairs_are_neighbours_and_no_two_single_nodes_are(name):
    tree = fg.coarsen(GRAPHS[name](), 3)
    for graph, real in zip(tree.graphs[:-1], tree.real, strict=False):
        a = dense_of(graph)
        joined = (a + a.t()).fill_diagonal_(0) > 0
        assert torch.equal(joined[::2, 1::2].diagonal(), real[1::2])
        singles = 2 * (~real[1::2]).nonzero().flatten()
        assert not joined[singles][:, singles].any()


@pytest.mark.parametrize("name", ["weighted", "directed"])
def test_every_pair_is_the_best_normalised_cut_left(name):
    g = GRAPHS[name]()
    tree = fg.coarsen(g.with_values(g.values.double()), 2, seed=5)
    first_order = tree.positions[torch.randperm(g.shape[0], generator=torch.manual_seed(5))]
    for level in (0, 1):
        a = dense_of(tree.graphs[level])
        weights, free = a + a.t(), tree.real[level].clone()
        degrees = weights.sum(1)
        gains = (weights * (1 / degrees + 1 / degrees.unsqueeze(1))).nan_to_num()
        for node in (degrees.argsort() if level else first_order).tolist():
            if free[node]:
                free[node] = False
                assert (gains[node] * free).max() == gains[node, node ^ 1]
                free[node ^ 1] = False


def test_a_large_graph_depends_on_the_seed_alone(threads):
    g = random_undirected(20_000, 80_000)
    state = torch.get_rng_state()
    first = fg.coarsen(g, 2, seed=1)
    assert torch.equal(torch.get_rng_state(), state)
    assert_near(first.graphs[2].values.sum(), g.values.double().sum())
    threads(1)
    assert torch.equal(fg.coarsen(g, 2, seed=1).positions, first.positions)
    assert not torch.equal(fg.coarsen(g, 2, seed=2).positions, first.positions)


@pytest.mark.parametrize("shape", [(30,), (30, 2), (3, 30, 2)])
def test_permuting_commutes_with_the_graph_and_can_be_undone(shape):
    g, x = random_undirected(30, 60), torch.randn(shape, requires_grad=True)
    tree = fg.coarsen(g, 2)
    padded = tree.permute(x)
    assert padded.count_nonzero() == x.numel() < padded.numel()
    assert torch.equal(tree.restore(padded), x)
    assert_near(tree.graphs[0] @ padded, tree.permute(g @ x))
    assert torch.equal(torch.autograd.grad(padded, x, padded)[0], x)


def test_no_levels_leave_the_graph_as_it_is():
    g = random_undirected(10, 20)
    (same,) = fg.coarsen(g, 0).graphs
    assert torch.equal(dense_of(same), dense_of(g))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fg.coarsen(path(4), -1), "levels must be at least 0"),
        (lambda: fg.coarsen(undirected([], 4), 30), "would pad the graph"),
        (lambda: fg.coarsen(path(4), 10**9), "levels can be at most 30"),
        (lambda: fg.coarsen(undirected([[0], [1]], 2, [-2.0]), 1), "one is -2"),
        (lambda: fg.coarsen(undirected([[0], [1]], 2, [float("inf")]), 1), "finite"),
        (lambda: fg.coarsen(undirected([0, 1], 2, torch.ones(1).requires_grad_()), 1), "detach"),
        (lambda: fg.coarsen(path(4), 1).permute(torch.ones(5, 1)), r"\[\.\.\., 4, F\]"),
        (lambda: fg.coarsen(path(4), 1).clusters(2), "at most 1"),
    ],
)
def test_refuses_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
