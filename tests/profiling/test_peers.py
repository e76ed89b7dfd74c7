"""The peers compute what PyG does, on a directed weighted graph with loops and a lone node."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from fastgcn_ext.profiling import torch_peer
from fastgcn_ext.profiling.subject import Subject

pyg = pytest.importorskip("torch_geometric.nn")


@pytest.fixture
def subject():
    rng = np.random.default_rng(0)
    dense = rng.random((30, 30)) * (rng.random((30, 30)) < 0.2)
    dense[3, 3], dense[7], dense[:, 7], dense[:, 9] = 2.5, 0, 0, 0
    return Subject("test", sp.csr_array(dense), torch.device("cpu"))


def assert_same_with_gradients(ours, theirs, leaves):
    grad = torch.randn_like(theirs)
    torch.testing.assert_close(
        [ours, *torch.autograd.grad(ours, leaves, grad)],
        [theirs, *torch.autograd.grad(theirs, leaves, grad)],
    )


@pytest.mark.parametrize(("width", "dtype", "forms"), [(1, "float", 5), (5, "bfloat16", 2)])
def test_every_form_of_the_product(subject, width, dtype, forms):
    x = subject.features(30, width, dtype=getattr(torch, dtype))
    expected = torch.from_numpy(subject.adjacency.toarray()) @ x.double()
    results = [c.call()[0] for c in torch_peer.product_contenders(subject.adjacency, x)]
    assert len(results) == forms
    for result in results:
        tolerance = 8 * torch.finfo(x.dtype).eps
        torch.testing.assert_close(result.double(), expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(
    "layer", [torch_peer.gcn_propagating_first, torch_peer.gcn_propagating_last]
)
def test_gcn(subject, layer):
    theirs, matrix = pyg.GCNConv(4, 6).double(), subject.gcn_operator()
    torch.nn.init.normal_(theirs.bias)
    x = torch.randn(30, 4, dtype=torch.double, requires_grad=True)
    propagate = torch_peer.propagation(matrix, matrix.T.tocsr(), x, "int32 sum")
    ours = layer(propagate, x, theirs.lin.weight, theirs.bias)
    assert_same_with_gradients(ours, theirs(x, *subject.edges), [x, *theirs.parameters()])


@pytest.mark.parametrize("stacked", [False, True])
@pytest.mark.parametrize(("batch", "K"), [((), 1), ((), 4), ((3,), 4)])
@pytest.mark.parametrize("channels", [1, 4])
def test_chebyshev(subject, stacked, batch, K, channels):
    theirs, twice = pyg.ChebConv(channels, 6, K).double(), 2 * subject.chebyshev_operator()
    torch.nn.init.normal_(theirs.bias)
    x = torch.randn(*batch, 30, channels, dtype=torch.double, requires_grad=True)
    propagate = torch_peer.propagation(twice, twice.T.tocsr(), x, "int64 matmul")
    weights = [lin.weight for lin in theirs.lins]
    ours = torch_peer.chebyshev_layer(propagate, x, weights, theirs.bias, stacked)
    assert_same_with_gradients(ours, theirs(x, *subject.edges), [x, *theirs.parameters()])
