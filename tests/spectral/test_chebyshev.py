import pytest
import scipy.special
import torch
from algebra import assert_near
from shapes import path, random_undirected, undirected

import fastgcn_ext as fg
from fastgcn_ext.spectral import (
    ChebyshevFilter,
    chebyshev_coefficients,
    exact_filter,
    heat_kernel,
    wavelet_bank,
)


def test_the_heat_kernel_has_bessel_coefficients():
    k = torch.arange(12).double()
    expected = 2 * (-1) ** k * torch.from_numpy(scipy.special.ive(k.numpy(), 3 * 5 / 2))
    expected[0] /= 2
    assert_near(chebyshev_coefficients(heat_kernel(3), 12, lambda_max=5), expected, 64)


@pytest.mark.parametrize("K", [1, 2, 3, 9])
def test_k_terms_reach_k_minus_one_hops_and_no_further(K, device):
    impulse = torch.eye(31, device=device)[15]
    reached = ChebyshevFilter(path(31).to(device), heat_kernel(8), K)(impulse) != 0
    assert torch.equal(reached.cpu(), (torch.arange(31) - 15).abs() < K)


@pytest.mark.parametrize("normalization", ["sym", None])
@pytest.mark.parametrize(
    ("make", "counts", "last_error"),
    [
        (lambda top: heat_kernel(20 / top), [4, 8, 16, 32], 1e-12),
        (wavelet_bank, [10, 40, 160, 640], 1e-3),
        (lambda top: lambda f: 1 / (1 + 10 * f / top), [4, 8, 16, 64], 1e-12),
    ],
)
def test_converges_to_the_exact_filter(make, counts, last_error, normalization):
    g, x = random_undirected(80, 160), torch.randn(2, 80, 3, dtype=torch.float64)
    response = make(fg.lambda_max(g, normalization))
    exact = exact_filter(g, x, response, normalization)
    errors = torch.stack(
        [(ChebyshevFilter(g, response, K, normalization)(x) - exact).abs().max() for K in counts]
    )
    assert (errors.diff() < 0).all()
    assert errors[-1] < last_error


def test_a_bank_is_its_filters_and_heat_is_conserved():
    g, x, times = random_undirected(30, 80), torch.rand(30, 2), [0.0, 0.5, 2.0]
    bank = ChebyshevFilter(g, heat_kernel(times), 40, "rw")(x)
    assert_near(bank, torch.stack([ChebyshevFilter(g, heat_kernel(t), 40, "rw")(x) for t in times]))
    assert_near(bank[:, :-1].sum(1), x[:-1].sum(0).expand(3, 2))


def test_a_response_can_be_learnt():
    g, x = random_undirected(12, 30), torch.randn(12, dtype=torch.float64)
    time = torch.tensor(0.7, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda t: ChebyshevFilter(g, heat_kernel(t), 8)(x), time)


def test_a_graph_without_edges_has_only_frequency_zero():
    x = torch.randn(4)
    assert_near(ChebyshevFilter(undirected([], 4), lambda f: f + 3, 5, None)(x), 3 * x)


def test_wavelets_ignore_constants_and_the_bank_loses_no_frequency():
    gains = wavelet_bank(7.0, scales=5)(torch.linspace(0, 7, 5001).double())
    assert gains.shape == (6, 5001)
    assert not gains[1:, 0].any()
    assert (gains.argmax(1).diff() > 0).all()
    assert gains.square().sum(0).min() > 1
    assert gains.diff().abs().max() < 0.02


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_one_unmatched_edge_among_thousands_makes_a_graph_directed(unit):
    g = random_undirected(3000, 20_000)
    values = g.values.double() * unit
    ChebyshevFilter(g.with_values(values), heat_kernel(1))
    values[(g.edge_index.diff(dim=0)[0] != 0).nonzero()[0]] = 0
    with pytest.raises(ValueError, match="undirected"):
        ChebyshevFilter(g.with_values(values), heat_kernel(1))


@pytest.mark.parametrize("response", [heat_kernel(0.5), wavelet_bank(2.0)])
def test_whole_numbers_are_frequencies_too(response):
    assert torch.equal(response(torch.arange(3)), response(torch.arange(3.0)))


def test_a_bank_may_be_empty():
    assert ChebyshevFilter(path(3), heat_kernel([]))(torch.ones(3)).shape == (0, 3)


def test_refuses_bad_input():
    with pytest.raises(TypeError, match="must be real"):
        chebyshev_coefficients(lambda f: torch.exp(1j * f), 5)
    with pytest.raises(ValueError, match="undirected"):
        ChebyshevFilter(fg.Graph.from_edge_index(torch.tensor([[0], [1]])), heat_kernel(1))
    with pytest.raises(ValueError, match="at least 0"):
        ChebyshevFilter(undirected([[0], [1]], 2, [-1.0]), heat_kernel(1), normalization=None)
    with pytest.raises(ValueError, match="not finite"):
        chebyshev_coefficients(lambda f: (1 - f).sqrt(), 5)
    with pytest.raises(TypeError, match="must be a function"):
        chebyshev_coefficients([1, 2], 5)
    with pytest.raises(ValueError, match="negative time"):
        heat_kernel(-1)
