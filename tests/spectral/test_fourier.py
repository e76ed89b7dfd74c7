import math

import pytest
import torch
from algebra import assert_near, dense_of
from shapes import path, random_undirected, ring, undirected

import fastgcn_ext as fg
from fastgcn_ext.spectral import MOST_FOURIER_NODES, FourierBasis, exact_filter


def test_on_a_ring_it_is_the_discrete_fourier_transform():
    basis, x = FourierBasis(ring(16), None), torch.randn(16, dtype=torch.float64)
    frequencies = 2 - 2 * torch.cos(2 * math.pi * torch.arange(16.0).double() / 16)
    assert_near(basis.frequencies, frequencies.sort().values, 64)
    expected = torch.fft.ifft(torch.fft.fft(x) / (1 + frequencies)).real
    assert_near(basis.filter(x, lambda f: 1 / (1 + f)), expected, 64)


@pytest.mark.parametrize("shape", [(25,), (25, 3), (2, 25, 3)])
def test_the_inverse_undoes_the_transform(shape, device):
    basis, x = FourierBasis(random_undirected(25, 60).to(device)), torch.randn(shape, device=device)
    assert_near(basis.transform(x).norm(), x.norm())
    assert_near(basis.inverse(basis.transform(x)), x)


@pytest.mark.parametrize("shape", [(25,), (25, 3), (2, 25, 3)])
@pytest.mark.parametrize("normalization", ["sym", None])
def test_a_bank_of_matrix_functions(shape, normalization):
    g, x = random_undirected(25, 60), torch.randn(shape, dtype=torch.float64)
    l = dense_of(fg.laplacian(g, normalization))
    found = exact_filter(g, x, lambda f: torch.stack([f, torch.exp(-f)]), normalization)
    assert_near(found, torch.stack([l @ x, torch.matrix_exp(-l) @ x]), 256)


def test_no_frequency_is_negative():
    assert all(FourierBasis(path(nodes)).frequencies[0] >= 0 for nodes in range(2, 20))


def test_refuses_what_it_cannot_do():
    with pytest.raises(ValueError, match="ChebyshevFilter"):
        FourierBasis(path(MOST_FOURIER_NODES + 1))
    with pytest.raises(ValueError, match="undirected"):
        FourierBasis(fg.Graph.from_edge_index(torch.tensor([[0, 1, 2], [1, 2, 0]])))
    with pytest.raises(ValueError, match="'sym' or None"):
        FourierBasis(path(3), "rw")
    with pytest.raises(ValueError, match="no gradient"):
        FourierBasis(undirected([[0], [1]], 2, torch.ones(1, requires_grad=True)))
    with pytest.raises(ValueError, match=r"shape \[3\] or \[M, 3\]"):
        FourierBasis(path(3)).filter(torch.ones(3), torch.ones(4))
    with pytest.raises(ValueError, match="not finite at frequency 0"):
        exact_filter(undirected([], 3), torch.ones(3), torch.reciprocal, None)
