"""Layers of each kind with the same parameters, and a comparison of their results."""

import torch
from algebra import assert_near, random_edges

import fastgcn_ext as fg

NODES, EDGES = 12, 50
KINDS = ["GCNConv", "ChebConv"]


def make(namespace, kind, device="cpu", widths=(5, 3), dtype=torch.float64, **options):
    """The same parameters whatever the namespace, with a bias that is not zero."""
    if kind == "ChebConv":
        options.setdefault("K", 3)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(1)
        layer = getattr(namespace, kind)(*widths, **options)
        if layer.bias is not None:
            torch.nn.init.normal_(layer.bias)
    return layer.to(device, dtype)


def sample(device="cpu", nodes=NODES, count=EDGES, width=5, dtype=torch.float64):
    """x, a messy edge_index and its weights."""
    x = torch.randn(nodes, width, dtype=dtype, device=device, requires_grad=True)
    return (
        x,
        random_edges(nodes, count, device),
        torch.rand(count, dtype=dtype, device=device) + 0.1,
    )


def unique_loops(edges, weights):
    """Without repeated self loops, of which a GPU running PyG keeps any one."""
    seen, kept = set(), []
    for at, (source, target) in enumerate(edges.t().tolist()):
        if source != target or source not in seen:
            kept.append(at)
        if source == target:
            seen.add(source)
    return edges[:, kept], weights[kept]


def sparse(edges, weights, nodes=NODES, layout=torch.sparse_coo):
    matrix = torch.sparse_coo_tensor(edges.flip(0), weights, (nodes, nodes), check_invariants=True)
    return matrix.coalesce().to_sparse(layout=layout)


def results(layer, *arguments, **keywords):
    """The output, and the gradients of the parameters and of the arguments that need one."""
    out = layer(*arguments, **keywords)
    given = [t for t in (*arguments, *keywords.values()) if getattr(t, "requires_grad", False)]
    leaves = [*given, *(p for _, p in sorted(layer.named_parameters()))]
    grad = torch.arange(out.numel(), device=out.device).cos().view(out.shape).to(out.dtype)
    return out, *torch.autograd.grad(out, leaves, grad, materialize_grads=True)


def assert_same(actual, expected, roundings=64):
    for one, other in zip(actual, expected, strict=True):
        assert one.dtype == other.dtype
        assert_near(one.to_dense(), other.to_dense(), roundings)


def assert_agree(layer, reference, *arguments, **keywords):
    assert_same(*(results(one, *arguments, **keywords) for one in (layer, reference)))


def afresh(layer, x, edges, weights=None):
    """The layer's output on a graph that shares nothing with any cache."""
    if isinstance(layer, fg.nn.GCNConv):  # whose rule for repeated loops differs on a Graph
        ones = x.new_ones(edges.size(1)) if weights is None else weights
        edges, weights = unique_loops(edges.flip(1), ones.flip(0))
    return layer(x, fg.Graph.from_edge_index(edges, weights, x.size(-2)))
