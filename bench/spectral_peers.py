"""The spectral tools, pooling, conversions and the GCN model, each with its nearest peers.

Where contenders return tensors, the harness checks that they agree. Layers run both passes.
"""

import functools

import numpy as np
import pygsp
import scipy.sparse.linalg
import torch
import torch_geometric as pyg
from sklearn.neighbors import kneighbors_graph
from torch_geometric.nn.pool.pool import pool_edge

import fastgcn_ext as fg
from fastgcn_ext.data import generators
from fastgcn_ext.profiling.timing import Contender

RACES = {}
SPARSE_SIZES, DENSE_SIZES = (500, 100_000), (200, 2_000)
unchecked = Contender.unchecked


def races(name, sizes=SPARSE_SIZES):
    def register(make):
        RACES[name] = make, sizes
        return make

    return register


@functools.cache
def adjacency(nodes):
    return generators.community(nodes, 12 * nodes).astype(np.float64)


def graph(nodes):
    return fg.Graph.from_edge_index(fg.Graph.from_sparse(adjacency(nodes)).edge_index, None, nodes)


def in_pygsp(nodes, laplacian="normalized"):
    return pygsp.graphs.Graph(adjacency(nodes), lap_type=laplacian)


def both_passes(name, function, x, *others):
    def call():
        out = function(x, *others)
        return [out, *torch.autograd.grad(out, x, out.detach())]

    return Contender(name, call)


@races("from_sparse")
def from_sparse(nodes):
    yield unchecked("ours", lambda: fg.Graph.from_sparse(adjacency(nodes)))
    yield unchecked("PyG", lambda: pyg.utils.from_scipy_sparse_matrix(adjacency(nodes)))


@races("to_scipy")
def to_scipy(nodes):
    g = graph(nodes)
    edges = g.edge_index
    yield unchecked("ours", g.to_scipy)
    yield unchecked("PyG", lambda: pyg.utils.to_scipy_sparse_matrix(edges, None, nodes).tocsr())


@races("lambda_max")
def lambda_max(nodes):
    """From the adjacency. Both peers stop at a tolerance, and may fall short."""
    edges = graph(nodes).edge_index

    def arpack():
        l = scipy.sparse.csgraph.laplacian(adjacency(nodes), normed=True).tocsr()
        return scipy.sparse.linalg.eigsh(l, 1, which="LA", tol=5e-3)

    yield unchecked("ours", lambda: fg.lambda_max(fg.Graph.from_edge_index(edges, None, nodes)))
    yield unchecked("PyGSP", lambda: in_pygsp(nodes).estimate_lmax())
    yield unchecked("eigsh", arpack)


@races("chebyshev_coefficients", DENSE_SIZES[:1])
def coefficients(nodes):
    theirs = in_pygsp(nodes)
    theirs.estimate_lmax()
    heat, response = pygsp.filters.Heat(theirs), fg.spectral.heat_kernel(10)
    yield unchecked("ours", lambda: fg.spectral.chebyshev_coefficients(response, 31))
    yield unchecked("PyGSP", lambda: pygsp.filters.approximations.compute_cheby_coeff(heat, 30))


@races("ChebyshevFilter, bank")
def wavelets(nodes):
    g, theirs, x = graph(nodes), in_pygsp(nodes), torch.randn(nodes, 4, dtype=torch.float64)
    theirs.estimate_lmax()
    ours = fg.spectral.ChebyshevFilter(g, fg.spectral.wavelet_bank(theirs.lmax, 4), 31)
    bank = pygsp.filters.Abspline(theirs, Nf=5)
    yield unchecked("ours", lambda: ours(x))
    yield unchecked("PyGSP", lambda: bank.filter(x.numpy(), order=30))


@races("FourierBasis", DENSE_SIZES)
def fourier_basis(nodes):
    g = graph(nodes)
    yield unchecked("ours", lambda: fg.spectral.FourierBasis(g))
    yield unchecked("PyGSP", lambda: in_pygsp(nodes).compute_fourier_basis())


@races("FourierBasis.filter", DENSE_SIZES)
def exact_filter(nodes):
    basis, theirs = fg.spectral.FourierBasis(graph(nodes), None), in_pygsp(nodes, "combinatorial")
    theirs.compute_fourier_basis()
    heat, x = (
        pygsp.filters.Filter(theirs, lambda f: np.exp(-f / 9)),
        torch.randn(nodes, 16).double(),
    )
    response = fg.spectral.heat_kernel(1 / 9)
    yield Contender("ours", lambda: [basis.filter(x, response)])
    yield Contender("PyGSP", lambda: [torch.from_numpy(heat.filter(x.numpy(), "exact"))])


@races("SplineFilterConv", DENSE_SIZES)
def spline_layer(nodes):
    layer = fg.nn.SplineFilterConv(16, 32, fg.spectral.FourierBasis(graph(nodes)), 25).float()
    u, x = layer.basis.vectors, torch.randn(20, nodes, 16, requires_grad=True)

    def by_hand(x):
        gains = torch.einsum("fk,kio->fio", layer.splines, layer.weight)
        spectrum = torch.einsum("bfi,fio->bfo", torch.einsum("nf,bni->bfi", u, x), gains)
        return torch.einsum("nf,bfo->bno", u, spectrum) + layer.bias

    yield both_passes("ours", layer, x)
    yield both_passes("einsum", by_hand, x)


@races("smoothness_penalty")
def smoothness(nodes):
    g, x = graph(nodes), torch.randn(nodes, 32, requires_grad=True)
    l = fg.laplacian(g, None).to_scipy()
    csr = torch.sparse_csr_tensor(l.indptr, l.indices, l.data, l.shape, check_invariants=True)
    yield both_passes("ours", lambda x: fg.spectral.smoothness_penalty(g, x), x)
    yield both_passes("torch CSR", lambda x: (x * (csr @ x.double())).sum().float(), x)


@races("knn_graph, D=3")
def knn(nodes, dimensions=3):
    points = torch.randn(nodes, dimensions, dtype=torch.float64)

    def symmetric():
        nearest = kneighbors_graph(
            points.numpy(), 8, mode="distance", n_jobs=-1 if nodes > 999 else 1
        )
        return nearest.maximum(nearest.T)

    yield unchecked("ours", lambda: fg.knn_graph(points, 8))
    yield unchecked("scikit-learn", symmetric)


races("knn_graph, D=64", (500, 10_000))(functools.partial(knn, dimensions=64))


@races("coarsen")
def coarsen(nodes):
    g = graph(nodes)
    edges, weights = g.edge_index, g.values
    clusters = fg.coarsen(g, 1).clusters(1)
    yield unchecked("ours", lambda: fg.coarsen(g, 1))
    yield unchecked("PyG's pool_edge alone", lambda: pool_edge(clusters, edges, weights))


def pool(kind, nodes):
    """On the padded order for both, with PyG's fake nodes in a spare cluster."""
    real = fg.coarsen(graph(nodes), 2).real[0]
    count, layer = len(real) // 4, getattr(fg.nn, kind)(real, 4)
    clusters = (torch.arange(len(real)) // 4).where(real, count)
    x = torch.randn(count if kind == "Unpool" else len(real), 64, requires_grad=True)

    def scatter(x):
        if kind == "Unpool":
            return torch.nn.functional.pad(x, (0, 0, 0, 1)).index_select(0, clusters)
        return pyg.utils.scatter(x, clusters, 0, count + 1, kind[:-4].lower())[:count]

    yield both_passes("ours", layer, x)
    yield both_passes("PyG", scatter, x)


for kind in ("MaxPool", "MeanPool", "Unpool"):
    races(kind)(functools.partial(pool, kind))


@races("models.GCN")
def gcn(nodes):
    edges, x = graph(nodes).edge_index, torch.randn(nodes, 64)
    models = {
        "ours": fg.models.GCN(64, 32, 8, bias=True),
        "PyG": pyg.nn.GCN(64, 32, 2, 8, dropout=0.5, cached=True),
    }
    for name, model in models.items():
        yield unchecked(name, lambda model=model: model(x, edges).sum().backward())
