"""Run as a script: makes each call past a limit under a memory cap, and prints what it raised."""

import json
import resource

import numpy as np
import psutil
import scipy.sparse
import torch

import fastgcn_ext as fg

PAST = 2**31 - 1
OPS, Graph = torch.ops.fastgcn, fg.Graph


def claiming(*shape, dtype=torch.float32):
    return torch.zeros((), dtype=dtype).expand(shape)


def calls():
    """For the words that the error must have, the calls that must raise it."""
    few, many = torch.tensor([[0, 1], [1, 0]]), claiming(2, PAST, dtype=torch.int64)
    g, x, tall, K = Graph.from_edge_index(few), torch.ones(2, 4), claiming(PAST, 4), 100_001
    heat, unchecked = fg.spectral.heat_kernel(1), {"check_invariants": False}
    yield (
        "at most 2,147,483,646 entries",
        [
            lambda: Graph.from_edge_index(many),
            lambda: Graph.from_edge_index(many, claiming(PAST), 2),
            lambda: Graph.from_edge_index(many, many[0], 2),
            lambda: Graph.from_sparse(
                torch.sparse_coo_tensor(
                    many, claiming(PAST), (2, 2), requires_grad=True, **unchecked
                )
            ),
            lambda: fg.nn.GCNConv(4, 4)(x, many),
            lambda: fg.nn.GCNConv(4, 4, cached=True)(x, many, claiming(PAST, dtype=torch.half)),
            lambda: fg.nn.ChebConv(4, 4, 2)(x, many, claiming(PAST).requires_grad_()),
            lambda: fg.models.GCN(4, 4, 4)(x, many),
            lambda: OPS.product(many, claiming(PAST), x, 2),
            lambda: OPS.edge_dot(many, x, x),
            lambda: OPS.spmm(many, None, x),
            lambda: Graph.__new__(Graph).__setstate__(
                {**g.__getstate__(), "edges": many, "values": claiming(PAST)}
            ),
            lambda: fg.knn_graph(claiming(10**6, 3), 10**4),
        ],
    )
    yield (
        "at most 2,147,483,646 nodes",
        [
            lambda: Graph.from_edge_index(few, None, PAST),
            lambda: Graph.from_edge_index(few * PAST),
            lambda: Graph.from_sparse(
                torch.sparse_coo_tensor(few, x[:, 0], (2, PAST), **unchecked)
            ),
            lambda: Graph.from_sparse(
                torch.sparse_csr_tensor(
                    claiming(PAST + 1, dtype=torch.int64),
                    few[0, :0],
                    x[0, :0],
                    (PAST, 2),
                    **unchecked,
                )
            ),
            lambda: Graph.from_sparse(scipy.sparse.dia_array((np.ones((1, 1)), [0]), (PAST, PAST))),
            lambda: fg.nn.GCNConv(4, 4)(tall, few),
            lambda: fg.nn.ChebConv(4, 4, 2)(tall, few),
            lambda: fg.models.GCN(4, 4, 4)(tall, few),
            lambda: OPS.product(few, x[:, 0], x, PAST),
            lambda: OPS.edge_dot(few, tall, tall),
            lambda: OPS.cheb_basis(few, None, tall, 2),
            lambda: Graph.__new__(Graph).__setstate__({**g.__getstate__(), "shape": (PAST, PAST)}),
            lambda: fg.knn_graph(tall, 1),
            lambda: fg.nn.MaxPool(claiming(PAST + 1, dtype=torch.bool)),
        ],
    )
    yield (
        "K can be at most 100,000",
        [
            lambda: fg.cheb_basis(g, x, K),
            lambda: fg.cheb_filter(g, x, claiming(PAST)),
            lambda: fg.cheb_conv(g, x, claiming(PAST, 4, 4)),
            lambda: OPS.cheb_basis(few, None, x, PAST),
            lambda: fg.nn.ChebConv(4, 4, PAST),
            lambda: fg.nn.SplineFilterConv(4, 4, fg.spectral.FourierBasis(g), PAST),
            lambda: fg.spectral.chebyshev_coefficients(heat, PAST),
            lambda: fg.spectral.ChebyshevFilter(g, heat, PAST),
            lambda: fg.models.GCN(4, 4, 4, propagation="cheb", K=PAST),
            lambda: fg.models.ChebNet(g, 1, 2, K=PAST),
        ],
    )
    yield (
        "levels can be at most 30",
        [
            lambda: fg.coarsen(Graph.from_edge_index(few[:, :0]), PAST),
            lambda: fg.models.ChebNet(g, 1, 2, f"P{2**40}"),
        ],
    )
    yield "would pad the graph", [lambda: fg.coarsen(Graph.from_edge_index(few, None, 9), 30)]
    yield "scales can be at most 1,000", [lambda: fg.spectral.wavelet_bank(2.0, PAST)]
    yield "num_layers can be at most 10,000", [lambda: fg.models.GCN(4, 4, 4, PAST)]
    yield "seed can be at most", [lambda: fg.coarsen(g, 1, seed=2**64)]
    yield (
        "limit is 10,000 nodes",
        [lambda: fg.spectral.FourierBasis(Graph.from_edge_index(few, None, PAST - 1))],
    )
    yield (
        "no error",
        [  # at the limit, or large in name alone
            lambda: fg.spectral.chebyshev_coefficients(heat, K - 1),
            lambda: Graph.from_edge_index(few, None, PAST - 1),
            lambda: g @ claiming(2**40, 2, 0),
        ],
    )


def outcome(call):
    try:
        call()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "no error"


if __name__ == "__main__":
    torch.set_num_threads(1)  # each thread's stack and heap would count against the cap
    listed = [(words, call) for words, group in calls() for call in group]
    cap = psutil.Process().memory_info().vms + (512 << 20)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    print(
        json.dumps([(call.__code__.co_firstlineno, words, outcome(call)) for words, call in listed])
    )
