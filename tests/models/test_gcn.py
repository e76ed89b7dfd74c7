import copy
import pickle

import pytest
import torch
from algebra import assert_near

import fastgcn_ext as fg
from fastgcn_ext.models import GCN
from fastgcn_ext.models.dropout import dropout

NODES = 30


def problem():
    """A weighted undirected graph with an isolated node, and sparse features."""
    torch.manual_seed(0)
    upper = (torch.rand(NODES, NODES) * (torch.rand(NODES, NODES) < 0.2)).triu(1).double()
    upper[0] = 0
    return upper + upper.T, torch.randn(NODES, 9).double() * (torch.rand(NODES, 9) < 0.3)


def normalised(a):
    scale = a.sum(1).rsqrt().nan_to_num(posinf=0)
    return scale[:, None] * a * scale


def paper_matrices(name, a):
    """The matrices that multiply X W_0, X W_1 and so on."""
    eye, s = torch.eye(NODES).double(), normalised(a)
    lap = -s  # 2 L / lambda_max - I, with lambda_max = 2
    return {
        "gcn": [normalised(a + eye)],
        "cheb": [eye, lap, 2 * lap @ lap - eye, 4 * lap @ lap @ lap - 3 * lap],
        "first-order": [eye, s],
        "single-parameter": [eye + s],
        "first-order-only": [s],
        "mlp": [eye],
    }[name]


@pytest.mark.parametrize(("layers", "sparse"), [(1, True), (2, False), (4, True)])
@pytest.mark.parametrize(
    "name", ["gcn", "cheb", "first-order", "single-parameter", "first-order-only", "mlp"]
)
def test_equals_the_papers_formula(name, layers, sparse):
    a, x = problem()
    model = GCN(9, 5, 3, layers, propagation=name, K=4, bias=True).double().eval()
    matrices, expected = paper_matrices(name, a), x
    for depth, layer in enumerate(model.layers):
        torch.nn.init.normal_(layer.bias)
        h = expected.relu() if depth else expected
        weights = layer.weight.view(-1, *layer.weight.shape[-2:])
        expected = sum(m @ h @ w for m, w in zip(matrices, weights, strict=True)) + layer.bias

    index = a.nonzero().T
    out = model(x.to_sparse() if sparse else x, index, a[tuple(index)])
    assert len(model.layers) == layers
    torch.testing.assert_close(out, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.square().sum(), model.parameters()) for y in (out, expected))
    )


def test_follows_the_graph_it_is_given_and_can_be_copied():
    a, x = problem()
    model = GCN(9, 5, 3).double().eval()
    fresh = pickle.loads(pickle.dumps(copy.deepcopy(model)))
    first, second = (fg.Graph.from_sparse(m.to_sparse()) for m in (a, a.flip(0, 1)))
    assert not torch.equal(model(x, first), model(x, second))
    assert torch.equal(model(x, second), fresh(x, second))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", ["gcn", "cheb"])
def test_autocast_sets_the_type_of_the_result(name, sparse):
    a, x = (tensor.float() for tensor in problem())
    model = GCN(9, 5, 3, propagation=name, bias=True).eval()
    with torch.autocast("cpu", torch.bfloat16):
        out = model(x.to_sparse() if sparse else x, a.to_sparse())
    assert out.dtype == torch.bfloat16
    assert_near(out, model(x, a.to_sparse()), 4)
    out.sum().backward()
    assert all(parameter.grad.dtype == torch.float32 for parameter in model.parameters())


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_keeps_the_mean_and_follows_the_seed(rate, dtype):
    x = torch.ones(10_001, 7, dtype=dtype)
    torch.manual_seed(0)
    out = dropout(x, rate)
    assert out.dtype == dtype
    assert out.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=0.01)
    lanes = (out.flatten()[:70_000] == 0).view(-1, 8).float()
    assert lanes.mean(0).tolist() == pytest.approx([rate] * 8, abs=0.02)
    assert not torch.equal(out, dropout(x, rate))
    torch.manual_seed(0)
    assert torch.equal(out, dropout(x, rate))


def test_dropout_of_sparse_features_touches_stored_entries():
    x = fg.Graph.from_sparse(torch.eye(200).to_sparse())
    out = dropout(x, 0.5)
    assert torch.equal(out.edge_index, x.edge_index)
    assert out.values.unique().tolist() == [0, 2]


@pytest.mark.parametrize(
    "bad", [{"num_layers": 0}, {"dropout": 1.0}, {"propagation": "gat"}, {"K": 0}]
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        GCN(4, 4, 2, **bad)
