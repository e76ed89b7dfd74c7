import copy

import pytest
import torch
from algebra import assert_near, chebyshev_terms, dense_of
from shapes import random_undirected, ring

import fastgcn_ext as fg
from fastgcn_ext.models import ChebNet

FILTERS = ["chebyshev", "spline", "nonparametric"]


def test_agrees_with_the_network_written_out_densely(device):
    g = random_undirected(30, 90).to(device)
    model = ChebNet(g, 2, 3, "GC4-P4-GC5-P2-FC6", K=3, seed=7).double().eval()
    x = torch.randn(4, 30, 2, dtype=torch.float64, device=device)
    tree = fg.coarsen(g, 3, seed=7)

    hidden = tree.permute(x)
    for level, size, block in ((0, 4, model.features[0]), (2, 2, model.features[3])):
        l = dense_of(fg.scaled_laplacian(tree.graphs[level], lambda_max=2.0))
        weight = torch.stack([lin.weight for lin in block.conv.lins])
        hidden = torch.einsum("kbni,koi->bno", chebyshev_terms(l, hidden, 3), weight)
        hidden = (hidden + block.conv.bias).relu() * tree.real[level][:, None]
        hidden = hidden.unflatten(1, (-1, size)).amax(2)
    first, last = model.classifier[0], model.classifier[-1]
    assert_near(model(x), last(first(hidden.flatten(1)).relu()), 64)


@pytest.mark.parametrize("architecture", ["GC3", "FC4", "P2", "p2-gc2-GC2-P2-P1-P2-FC4-FC3"])
@pytest.mark.parametrize("filter", FILTERS)
def test_every_parameter_gets_a_gradient(filter, architecture, device):
    model = ChebNet(ring(24).to(device), 1, 2, architecture, filter, K=4, dropout=0)
    scores = model(torch.randn(16, 24, 1, device=device))
    assert scores.shape == (16, 2)
    scores.square().sum().backward()
    assert all(parameter.grad.any() for parameter in model.parameters())


@pytest.mark.parametrize("filter", FILTERS)
def test_a_copy_and_a_loaded_model_give_the_same_scores(filter):
    saved, other = (ChebNet(ring(24), 1, 2, "GC3-P4-FC5", filter, K=4).eval() for _ in range(2))
    x = torch.randn(3, 24, 1)
    assert not torch.equal(other(x), saved(x))
    other.load_state_dict(saved.state_dict())
    assert torch.equal(other(x), saved(x))
    assert torch.equal(copy.deepcopy(saved)(x), saved(x))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"architecture": "GC4-C3"}, "'C3' is no layer"),
        ({"architecture": "GC0"}, "'GC0' is no layer"),
        ({"architecture": ""}, "is no layer"),
        ({"architecture": "GC4-P3"}, "power of two"),
        ({"architecture": "FC4-GC2"}, "cannot follow a dense layer"),
        ({"filter": "fourier"}, "filter must be one of"),
        ({"dropout": 1}, "dropout"),
    ],
)
def test_refuses_bad_settings(options, message):
    with pytest.raises(ValueError, match=message):
        ChebNet(ring(8), 1, 2, **options)
