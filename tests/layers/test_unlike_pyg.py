"""Where PyG is wrong or fails, and the layers do not follow it."""

import pytest
import torch
from algebra import DTYPES, assert_near
from layer_cases import NODES, assert_same, make, results, sample, sparse

import fastgcn_ext as fg

LAYOUTS = [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc]


def test_cached_computes_on_the_graph_passed(ours, device):
    cached, plain = (make(ours, "GCNConv", device, cached=flag) for flag in (True, False))
    for nodes in (NODES, NODES, 7):
        arguments = sample(device, nodes)
        assert torch.equal(cached(*arguments), plain(*arguments))


def test_improved_without_weights(ours, device):
    x, edges, weights = sample(device)
    edges = edges[:, edges[0] != edges[1]]
    improved, plain = (make(ours, "GCNConv", device, improved=flag) for flag in (True, False))
    with_two = improved(x, edges, weights.new_ones(edges.size(1)))
    assert not torch.allclose(with_two, plain(x, edges))
    assert_near(improved(x, edges), with_two if ours is fg.nn else plain(x, edges))


@pytest.mark.parametrize("learnable", [False, True])
def test_a_negative_degree_is_named(ours, kind, device, learnable):
    x, edges = sample(device, 3)[0], torch.tensor([[0, 1, 2], [1, 0, 2]], device=device)
    weights = x.new_tensor([-4, 1, 1]).requires_grad_(learnable)
    message = "node 1 has degree -3" if kind == "GCNConv" else "node 0 has degree -4"
    with pytest.raises(ValueError, match=message):
        make(ours, kind, device)(x, edges, weights)


def test_a_discarded_self_loop_has_no_gradient(ours, device):
    x, edges = sample(device, 2)[0], torch.tensor([[0, 1, 0], [0, 0, 0]], device=device)
    weights = x.new_tensor([9, 1, 3]).requires_grad_()
    gradient = results(make(ours, "GCNConv", device), x, edges, weights)[2]
    assert (gradient != 0).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("kind", "options"),
    [("GCNConv", {"add_self_loops": False})]
    + [("ChebConv", {"normalization": name}) for name in ("sym", "rw", None)],
)
@pytest.mark.parametrize("count", [0, 1, 2])
def test_zero_degrees_leave_everything_finite(ours, device, kind, options, count):
    x, edges = sample(device, 4)[0], torch.tensor([[2, 0], [3, 1]], device=device)[:, :count]
    weights = x.new_tensor([0, 2])[:count].requires_grad_()
    for tensor in results(make(ours, kind, device, **options), x, edges, weights):
        assert tensor.isfinite().all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_sums_and_degrees_do_not_saturate(ours, kind, device, dtype):
    leaves = torch.arange(1, 70_000, device=device)
    spokes = torch.stack([leaves, torch.zeros_like(leaves)])
    edges, x = torch.cat([spokes, spokes.flip(0)], 1), torch.ones(70_000, 5, device=device)
    layer = make(ours, kind, device, dtype=dtype)
    out = layer(x.to(dtype), edges, torch.ones(edges.size(1), dtype=dtype, device=device))
    assert_near(out, layer.double()(x.double(), edges))


def test_edge_weight_beside_a_sparse_adjacency(ours, kind, device):
    x, edges, weights = sample(device)
    layer, adjacency = make(ours, kind, device), sparse(edges, weights)
    if ours is fg.nn:
        with pytest.raises(ValueError, match="edge_weight cannot be given beside"):
            layer(x, adjacency, weights)
    else:
        assert torch.equal(layer(x, adjacency, weights), layer(x, adjacency))
    with pytest.raises(ValueError, match="edge_weight cannot be given beside"):
        layer(x, fg.Graph.from_sparse(adjacency), weights)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_sparse_adjacency_with_batches_in_any_type(ours, kind, device, layout, dtype):
    _, edges, weights = sample(device, dtype=dtype)
    keep = edges[0] != edges[1]
    adjacency = sparse(edges[:, keep], weights[keep])
    edges, weights = adjacency.indices().flip(0), adjacency.values()
    x = torch.randn(2, NODES, 5, dtype=dtype, device=device, requires_grad=True)
    layer = make(ours, kind, device, dtype=dtype)
    expected = results(layer, x, edges, weights)
    assert_same(results(layer, x, adjacency.to_sparse(layout=layout)), expected, 8)


@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_a_sparse_adjacency_can_be_learned(ours, kind, device, layout):
    x, edges, weights = sample(device)
    keep = edges[0] != edges[1]
    edges, weights = edges[:, keep], weights[keep].requires_grad_()
    layer = make(ours, kind, device)
    outs = layer(x, sparse(edges, weights, layout=layout)), layer(x, edges, weights)
    assert_same(*(torch.autograd.grad(out.square().sum(), weights) for out in outs))


@pytest.mark.parametrize("layout", [*LAYOUTS, "Graph"])
@pytest.mark.parametrize("widths", [(5, 3), (5, 9)])
def test_sparse_features(ours, kind, device, layout, widths):
    x, edges, weights = sample(device)
    x = x.detach().relu()
    given = fg.Graph.from_sparse(x.to_sparse()) if layout == "Graph" else x.to_sparse(layout=layout)
    layer = make(ours, kind, device, widths)
    assert_same(results(layer, given, edges, weights), results(layer, x, edges, weights))


def test_sparse_features_can_be_learned(ours, kind, device):
    x, edges, _ = sample(device)
    layer = make(ours, kind, device)
    outs = layer(x.relu().to_sparse(), edges), layer(x.relu(), edges)
    assert_same(*(torch.autograd.grad(out.square().sum(), x) for out in outs))


@pytest.mark.parametrize("form", ["edges", "learnable", "csr", "sparse x"])
def test_autocast(ours, kind, device, form):
    x, edges, weights = sample(device, dtype=torch.float32)
    arguments = {
        "edges": (x, edges),
        "learnable": (x, edges, weights.requires_grad_()),
        "csr": (x, sparse(edges, weights.detach(), layout=torch.sparse_csr)),
        "sparse x": (x.detach().to_sparse_csr(), edges),
    }[form]
    layer = make(ours, kind, device, dtype=torch.float32)
    with torch.autocast(device.type, torch.bfloat16):
        actual = results(layer, *arguments)
    assert actual[0].dtype == (torch.bfloat16 if ours is fg.nn else torch.float32)
    for one, other in zip(actual, results(layer, *arguments), strict=True):
        assert_near(one.bfloat16(), other, 4)


def test_cached_with_learnable_weights(ours, device):
    x, edges, weights = sample(device)
    cached, plain = (make(ours, "GCNConv", device, cached=flag) for flag in (True, False))
    weights.requires_grad_()
    for _ in range(2):
        assert_same(results(cached, x, edges, weights), results(plain, x, edges, weights))
        weights.data.uniform_()


def test_results_repeat_bit_for_bit_with_learnable_weights(device, threads):
    x, edges, weights = sample(device, 3000, 100_000, dtype=torch.float32)
    batch, spectra = torch.randint(4, (3000,), device=device), x.new_full((4,), 2.0)
    gcn, cheb = (make(fg.nn, kind, device, dtype=x.dtype) for kind in ("GCNConv", "ChebConv"))
    arguments = x, edges, weights.requires_grad_(), batch, spectra.requires_grad_()

    def run(count):
        threads(count)
        fg.clear_cache()
        # The last ones are the parameters', which are torch's dense products here.
        return *results(gcn, *arguments[:3])[:3], *results(cheb, *arguments)[:4]

    assert_same(run(1), run(3), roundings=0)
