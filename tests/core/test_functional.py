import itertools

import pytest
import torch
from algebra import (
    DTYPES,
    assert_near,
    assert_same_function,
    chebyshev_terms,
    coarse,
    dense_of,
    random_edges,
    random_operator,
)

import fastgcn_ext as fg

# Between them these take every branch: either side narrower, terms together or one by one.
CHANNELS = [
    (1, 32),
    (3, 5),
    (9, 9),
    (16, 16),
    (16, 70),
    (20, 33),
    (33, 20),
    (70, 16),
    (40, 2),
    (270, 260),
]
BATCHES = [(), (3,), (2, 2)]


def leaves(device, dtype, *shapes):
    return [coarse(torch.randn(shape)).to(device, dtype).requires_grad_() for shape in shapes]


def dense_cheb_conv(matrix):
    def reference(x, weight, bias):
        terms = chebyshev_terms(matrix, x, len(weight))
        return torch.einsum("k...i,kio->...o", terms, weight) + bias

    return reference


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("f_in", "f_out"), CHANNELS)
def test_gcn_conv(backend, dtype, f_in, f_out):
    a = random_operator(41, 200, backend)
    for batch in BATCHES:
        assert_same_function(
            lambda *inputs: fg.gcn_conv(a, *inputs),
            lambda x, weight, bias: dense_of(a) @ x @ weight + bias,
            leaves(backend, dtype, (*batch, 41, f_in), (f_in, f_out), (f_out,)),
        )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("f_in", "f_out"), CHANNELS)
def test_cheb_conv(backend, dtype, f_in, f_out):
    l = random_operator(41, 200, backend)
    for count, batch in itertools.product([1, 2, 3, 6], BATCHES):
        assert_same_function(
            lambda *inputs: fg.cheb_conv(l, *inputs),
            dense_cheb_conv(dense_of(l)),
            leaves(backend, dtype, (*batch, 41, f_in), (count, f_in, f_out), (f_out,)),
        )


@pytest.mark.parametrize(("f_in", "f_out"), CHANNELS)
@pytest.mark.parametrize("wanted", list(itertools.product([False, True], repeat=3))[1:])
def test_any_subset_of_gradients(device, f_in, f_out, wanted):
    l = random_operator(20, 90, device)
    x, weight, bias = leaves(device, torch.float64, (20, f_in), (5, f_in, f_out), (f_out,))
    inputs = [t.requires_grad_(flag) for t, flag in zip((x, weight, bias), wanted, strict=True)]
    assert_same_function(lambda *t: fg.cheb_conv(l, *t), dense_cheb_conv(dense_of(l)), inputs)
    assert_same_function(
        lambda x, weight, bias: fg.gcn_conv(l, x, weight[0], bias),
        lambda x, weight, bias: dense_of(l) @ x @ weight[0] + bias,
        inputs,
    )


def test_convolutions_across_many_tasks_and_tiles(backend):
    l = random_operator(1500, 20_000, backend)
    for f_in, f_out in [(24, 24), (9, 40), (40, 9)]:
        inputs = leaves(backend, torch.float32, (3, 1500, f_in), (3, f_in, f_out), (f_out,))
        assert_same_function(lambda *t: fg.cheb_conv(l, *t), dense_cheb_conv(dense_of(l)), inputs)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(30,), (30, 5), (4, 30, 2), (2, 2, 30, 17)])
@pytest.mark.parametrize("count", [1, 2, 5, 11])
def test_basis_filter_and_bank(device, dtype, shape, count):
    l = random_operator(30, 150, device)

    def terms(x):
        return chebyshev_terms(dense_of(l), x, count)

    assert_same_function(lambda x: fg.cheb_basis(l, x, count), terms, leaves(device, dtype, shape))
    for bank in [(), (3,)]:
        assert_same_function(
            lambda x, c: fg.cheb_filter(l, x, c),
            lambda x, c: torch.tensordot(c, terms(x), 1),
            leaves(device, dtype, shape, (*bank, count)),
            roundings=8 + 2 * count,
        )


def test_other_polynomials(device):
    l = random_operator(12, 50, device)
    m, x = dense_of(l), torch.randn(12, 3, dtype=torch.float64, device=device)
    for name, terms in {
        "monomial": [x, m @ x, m @ m @ x, m @ m @ m @ x],
        "second-kind": [x, 2 * m @ x, 4 * m @ m @ x - x, 8 * m @ m @ m @ x - 4 * m @ x],
    }.items():
        assert_near(fg.cheb_basis(l, x, 4, polynomials=name), torch.stack(terms))
        expected = terms[0] + 2 * terms[1] + 3 * terms[2] + 4 * terms[3]
        assert_near(fg.cheb_filter(l, x, [1, 2, 3, 4], polynomials=name), expected)


@pytest.mark.parametrize(("nodes", "f_in", "f_out"), [(0, 3, 4), (0, 4, 3), (5, 0, 3), (5, 3, 0)])
def test_empty_dimensions(device, nodes, f_in, f_out):
    l = random_operator(nodes, 4 * nodes, device)
    for batch in [(), (2,), (0,)]:
        inputs = leaves(device, torch.float32, (*batch, nodes, f_in), (3, f_in, f_out), (f_out,))
        assert_same_function(lambda *t: fg.cheb_conv(l, *t), dense_cheb_conv(dense_of(l)), inputs)


@pytest.mark.parametrize(
    ("f_in", "f_out", "kept_width"),
    [(4, 32, 0), (16, 16, 0), (32, 4, 0), (2, 24, 24), (2, 23, 0)],
)
def test_saved_memory_does_not_grow_with_k(f_in, f_out, kept_width):
    l = fg.scaled_laplacian(fg.Graph.from_edge_index(random_edges(5000, 9000), None, 5000))
    x, weight = leaves("cpu", torch.float32, (5000, f_in), (12, f_in, f_out))
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.nbytes), lambda _: None):
        fg.cheb_conv(l, x, weight)
    assert sum(saved) == x.nbytes + weight.nbytes + 5000 * kept_width * x.itemsize


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: a @ torch.ones(4, 2), ValueError, r"x must have shape \[..., 5, F\]"),
        (lambda a: a @ torch.ones(5, 2, dtype=torch.int64), TypeError, "x must be float16"),
        (lambda a: a @ torch.ones(5, 2, device="meta"), ValueError, "x is on meta"),
        (lambda a: a @ [1.0], TypeError, "x must be a tensor"),
        (lambda a: fg.spmm(torch.eye(5), torch.ones(5)), TypeError, "a must be a Graph"),
        (lambda a: fg.cheb_basis(a, torch.ones(5), 0), ValueError, "K must be at least 1"),
        (lambda a: fg.cheb_basis(a, torch.ones(5), 2.0), TypeError, "K must be an integer"),
        (lambda a: fg.cheb_basis(a, a, 2), TypeError, "x must be a tensor"),
        (lambda a: fg.cheb_filter(a, torch.ones(5), []), ValueError, "coefficients must"),
        (lambda a: fg.cheb_conv(a, torch.ones(5, 2), torch.ones(2, 2)), ValueError, "weight must"),
        (lambda a: fg.cheb_conv(a, torch.ones(5, 2), torch.ones(1, 3, 2)), ValueError, "takes 3"),
        (lambda a: fg.gcn_conv(a, torch.eye(5), torch.eye(5), torch.ones(4)), ValueError, "bias"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(random_operator(5, 10))
