"""Random graphs, and the dense fp64 algebra that results are compared with."""

import torch

import fastgcn_ext as fg

DTYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16]


def random_edges(nodes, count, device="cpu"):
    """Directed, with duplicates, self loops, and an isolated last node."""
    edges = torch.randint(max(nodes - 1, 1), (2, count))
    edges[:, : count // 10] = edges[:, count - count // 10 :]
    edges[1, ::7] = edges[0, ::7]
    return edges.to(device)


def dense(edge_index, values, shape):
    """A[target, source], differentiable in the values."""
    if values is None:
        values = torch.ones(edge_index.size(1), device=edge_index.device)
    zeros = torch.zeros(shape, dtype=torch.float64, device=edge_index.device)
    return zeros.index_put((edge_index[1], edge_index[0]), values.double(), accumulate=True)


def dense_of(graph):
    return dense(graph.edge_index, graph.values, graph.shape)


def random_matrix(rows, columns, count, device="cpu"):
    indices = torch.stack([torch.randint(rows, (count,)), torch.randint(columns, (count,))])
    matrix = torch.sparse_coo_tensor(
        indices, torch.randn(count), (rows, columns), check_invariants=True
    )
    return fg.Graph.from_sparse(matrix.to(device))


def random_operator(nodes, count, device="cpu"):
    """A directed scaled Laplacian with a diagonal that is not zero."""
    edges = random_edges(nodes, count, device)
    graph = fg.Graph.from_edge_index(edges, torch.rand(count, device=device) + 0.1, nodes)
    operator = fg.scaled_laplacian(graph, "sym", 2.6)
    return operator.with_values(coarse(operator.values))


def coarse(tensor):
    """Multiples of 1/16, on which the fp64 reference has next to no rounding error of its own."""
    return (16 * tensor).round() / 16


def chebyshev_terms(matrix, x, count):
    terms = [x, matrix @ x]
    while len(terms) < count:
        terms.append(2 * matrix @ terms[-1] - terms[-2])
    return torch.stack(terms[:count])


def assert_near(actual, expected, roundings=8):
    """Element by element, within some roundings at the scale of the largest element."""
    assert actual.shape == expected.shape
    scale = float(expected.detach().abs().max()) if expected.numel() else 0.0
    tolerance = roundings * torch.finfo(actual.dtype).eps * scale
    torch.testing.assert_close(actual.double(), expected.double(), rtol=0, atol=tolerance)


def assert_same_function(function, reference, inputs, roundings=8):
    """The result and the gradients of `function` are those of `reference` in fp64."""
    exact = [t.detach().double().requires_grad_(t.requires_grad) for t in inputs]
    actual, expected = function(*inputs), reference(*exact)
    assert actual.dtype == inputs[0].dtype
    assert_near(actual, expected, roundings)
    grad = coarse(torch.randn_like(actual))
    found = torch.autograd.grad(actual, [t for t in inputs if t.requires_grad], grad)
    wanted = torch.autograd.grad(expected, [t for t in exact if t.requires_grad], grad.double())
    for one, other in zip(found, wanted, strict=True):
        assert_near(one, other, roundings)
