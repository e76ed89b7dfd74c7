"""Each GCN propagation step lowers the Dirichlet energy, until all nodes look alike."""

import torch

import fastgcn_ext as fg
from fastgcn_ext.data.generators import community

torch.manual_seed(0)
graph = fg.Graph.from_sparse(community(2000, 30_000))
x = torch.randn(graph.shape[0], 16)

steps = fg.cheb_basis(fg.gcn_norm(graph), x, 33, polynomials="monomial")  # x, A x, A^2 x, ...
energies = fg.spectral.dirichlet_energy(graph, steps)
for depth in (0, 1, 2, 4, 8, 16, 32):
    print(f"after {depth:2} layers: {energies[depth] / energies[0]:.1e} of the energy")
