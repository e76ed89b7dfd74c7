"""Storage that is freed, shrunk or swapped under a tensor, as sharding and `Module.to` do.

torch's own ops crash on the first two, so these tests keep to calls that reach a kernel directly.
"""

import re

import pytest
import torch
from algebra import random_edges, random_operator

import fastgcn_ext as fg

NODES, EDGES = 3000, 9000
OPS = torch.ops.fastgcn
CALLS = {
    "spmm": lambda g, x, **_: g @ x,
    "cheb_basis": lambda g, x, **_: fg.cheb_basis(g, x, 3),
    "cheb_filter": lambda g, x, factors, **_: fg.cheb_filter(g, x, factors),
    "gcn_conv": lambda g, x, weight, bias, **_: fg.gcn_conv(g, x, weight, bias),
    "cheb_conv": lambda g, x, weights, bias, **_: fg.cheb_conv(g, x, weights, bias),
    "from_edge_index": lambda edges, values, **_: fg.Graph.from_edge_index(edges, values).values,
    "with_values": lambda g, stored, **_: g.with_values(stored).values,
    "GCNConv": lambda x, edges, values, **_: fg.nn.GCNConv(8, 4)(x, edges, values),
    "ChebConv": lambda x, edges, values, **_: fg.nn.ChebConv(8, 4, 2)(x, edges, values),
    "product": lambda edges, values, x, z, **_: OPS.product(edges, values, x, NODES, z=z, beta=1),
    "edge_dot": lambda edges, x, z, **_: OPS.edge_dot(edges, z, x),
    "knn_graph": lambda x, **_: fg.knn_graph(x, 2),
    "MeanPool": lambda real, x, **_: fg.nn.MeanPool(real)(x),
    "dirichlet_energy": lambda g, x, **_: fg.spectral.dirichlet_energy(
        g.with_values(g.values.abs()), x
    ),
}


def arguments_of(name):
    shapes = {"x": (NODES, 8), "z": (NODES, 8), "factors": (3,), "weight": (8, 4), "bias": (4,)}
    shapes |= {"weights": (3, 8, 4), "values": (EDGES,), "stored": (EDGES + NODES,)}
    pool = {key: torch.rand(shape, dtype=torch.float64) for key, shape in shapes.items()}
    pool |= {"edges": random_edges(NODES, EDGES), "real": torch.ones(NODES, dtype=torch.bool)}
    code = CALLS[name].__code__
    return {key: pool[key] for key in code.co_varnames[: code.co_argcount] if key != "g"}


def free(tensor):
    tensor.untyped_storage().resize_(0)


def shrink(tensor):
    tensor.untyped_storage().resize_(tensor.untyped_storage().nbytes() - 1)


def narrow(tensor):
    tensor.data = tensor.data.half()


def truncate(tensor):
    tensor.data = tensor.data[:0].clone()


@pytest.fixture(scope="module")
def g():
    return random_operator(NODES, EDGES)


@pytest.mark.parametrize("lose", [free, shrink])
@pytest.mark.parametrize("name", CALLS)
def test_before_the_call(name, lose, g):
    for key in arguments_of(name):
        for is_strided in (False, True):
            arguments = arguments_of(name)
            if is_strided:
                arguments[key] = torch.stack([arguments[key]] * 2, -1)[..., 1]
            lose(arguments[key])
            with pytest.raises(ValueError, match="freed or shrunk"):
                CALLS[name](g=g, **arguments)


@pytest.mark.parametrize("lose", [free, shrink, narrow, truncate])
@pytest.mark.parametrize("name", ["cheb_filter", "gcn_conv", "cheb_conv"])
def test_between_forward_and_backward_it_is_an_error_or_does_no_harm(name, lose, g):
    for key in arguments_of(name):
        arguments = {key: value.requires_grad_() for key, value in arguments_of(name).items()}
        others = [value for other, value in arguments.items() if other != key]
        loss = CALLS[name](g=g, **arguments).sum()
        expected = torch.autograd.grad(loss, others, retain_graph=True)
        lose(arguments[key])
        try:
            found = torch.autograd.grad(loss, others)
        except (ValueError, RuntimeError) as error:
            if not re.search("freed or shrunk|between forward and", str(error)):
                raise
        else:
            torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("name", ["spmm", "cheb_filter", "gcn_conv", "cheb_conv"])
def test_under_the_gradient(name, g):
    out = CALLS[name](g=g, **{k: v.requires_grad_() for k, v in arguments_of(name).items()})
    grad = torch.ones_like(out)
    free(grad)
    with pytest.raises(ValueError, match="freed or shrunk"):
        out.backward(grad)


@pytest.mark.parametrize("lose", [free, shrink, truncate])
@pytest.mark.parametrize("learning", [False, True])
def test_under_a_graph_that_follows_a_parameter(lose, learning):
    x, edges, values = arguments_of("GCNConv").values()
    graph = fg.Graph.from_edge_index(edges, values.requires_grad_(), NODES)
    lose(values)
    for use in (
        lambda: graph @ x,
        lambda: graph.t() @ x,
        lambda: fg.gcn_norm(graph),
        lambda: graph.values,
    ):
        with torch.set_grad_enabled(learning), pytest.raises(ValueError, match=r"freed|shape"):
            use()
