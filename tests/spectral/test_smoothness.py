import pytest
import torch
from algebra import assert_near, assert_same_function, dense_of, random_edges
from shapes import random_undirected, ring

import fastgcn_ext as fg
from fastgcn_ext.spectral import dirichlet_energy, smoothness_penalty


def test_penalty_is_the_trace(device):
    g = random_undirected(30, 90).to(device)
    a = dense_of(g)
    l = a.sum(0).diag() - a
    x = torch.randn(30, 4, device=device, requires_grad=True)
    assert_same_function(lambda x: smoothness_penalty(g, x), lambda x: (x.t() @ l @ x).trace(), [x])


@pytest.mark.parametrize("shape", [(20,), (20, 3), (2, 20, 3)])
def test_penalty_sums_over_directed_edges_and_reaches_their_weights(shape):
    edges = random_edges(20, 70)

    def by_edge(x, weights):
        x = x.unsqueeze(1) if x.dim() == 1 else x
        return (x[..., edges[0], :] - x[..., edges[1], :]).square().sum(-1) @ weights / 2

    assert_same_function(
        lambda x, weights: smoothness_penalty(fg.Graph.from_edge_index(edges, weights, 20), x),
        by_edge,
        [torch.randn(shape, requires_grad=True), torch.rand(70, requires_grad=True)],
    )


def test_penalty_survives_a_large_offset_and_half_precision():
    g, x = ring(1000), torch.arange(1000.0) % 2
    assert float(smoothness_penalty(g, x + 4096)) == 1000
    assert float(smoothness_penalty(g, 16 * x.half())) == 256_000


def test_energy_is_the_trace_and_falls_with_every_layer():
    g, x = random_undirected(50, 400), torch.randn(50, 3)
    a = fg.gcn_norm(g)
    l = torch.eye(50) - dense_of(a)
    assert_near(dirichlet_energy(g, x), (x.double().t() @ l @ x.double()).trace())
    energies = torch.stack(
        [dirichlet_energy(g, y) for y in fg.cheb_basis(a, x, 14, polynomials="monomial")]
    )
    assert (energies.diff() < 0).all()
    assert 0 < energies[-1] < 1e-8 * energies[0]
