import pytest
import torch
from algebra import assert_near, assert_same_function
from shapes import path, random_undirected, undirected

import fastgcn_ext as fg
from fastgcn_ext.nn import NonParametricConv, SplineFilterConv
from fastgcn_ext.spectral import FourierBasis


@pytest.mark.parametrize("batch", [(), (3,), (2, 2), (0,)])
def test_polynomial_gains_make_a_chebyshev_convolution(batch, device):
    g = random_undirected(20, 60).to(device)
    l, basis = fg.scaled_laplacian(g, lambda_max=2.0), FourierBasis(g)
    layer = NonParametricConv(2, 3, basis).to(device)
    angles = (basis.frequencies - 1).clamp(-1, 1).acos()
    polynomials = torch.cos(torch.outer(angles, torch.arange(4, device=device))).float()

    def spectral(x, weight, bias):
        parameters = {"weight": torch.tensordot(polynomials, weight, 1), "bias": bias}
        return torch.func.functional_call(layer, parameters, x)

    shapes = (*batch, 20, 2), (4, 2, 3), (3,)
    inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    assert_same_function(spectral, lambda *inputs: fg.cheb_conv(l, *inputs), inputs, 16)


def test_splines_are_local_and_hold_any_cubic():
    basis = FourierBasis(path(50))
    layer = SplineFilterConv(1, 1, basis, 9, bias=False).double()
    assert layer.weight.numel() == 9
    assert layer.splines.count_nonzero(1).max() == 4
    cubic = (basis.frequencies - 0.5) ** 3
    layer.weight.data = torch.linalg.lstsq(layer.splines, cubic).solution.view(9, 1, 1)
    x = torch.randn(50, 1, dtype=torch.float64)
    assert_near(layer(x), basis.filter(x, cubic), 256)


def test_splines_on_a_graph_with_one_frequency():
    layer, x = SplineFilterConv(2, 2, FourierBasis(undirected([], 3)), 4), torch.randn(3, 2)
    assert_near(layer(x), x @ layer.weight[0])


def test_the_basis_is_saved_with_the_weights():
    saved, other = (NonParametricConv(1, 2, FourierBasis(path(9))) for _ in range(2))
    other.basis.vectors.copy_(other.basis.vectors.flip(1))
    other.load_state_dict(saved.state_dict())
    x = torch.randn(9, 1)
    assert torch.equal(other(x), saved(x))


def test_refuses_bad_input():
    basis = FourierBasis(path(4))
    with pytest.raises(TypeError, match="FourierBasis, not Graph"):
        SplineFilterConv(1, 1, path(4), 4)
    with pytest.raises(ValueError, match="K must be at least 4"):
        SplineFilterConv(1, 1, basis, 3)
    with pytest.raises(ValueError, match="x has 2 features"):
        NonParametricConv(1, 1, basis)(torch.ones(4, 2))
