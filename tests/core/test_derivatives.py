"""Every mode of differentiation, against finite differences or against plain autograd."""

import pytest
import torch
from algebra import assert_near, random_edges
from torch import func

import fastgcn_ext as fg

NODES, EDGES = 6, 14
ops = torch.ops.fastgcn


def graph(edges, values):
    return fg.Graph.from_edge_index(edges, values, NODES)


def laplacian(edges, values, normalization="sym"):
    return fg.scaled_laplacian(graph(edges, values), normalization)


# Each function takes the edges, their values, x, and tensors of the listed shapes.
CASES = {
    "product": (
        lambda e, v, x, d, z, w, b: ops.product(e, v, x, NODES, True, d, 2.0, z, -1.0, w, b),
        [(NODES,), (2, NODES, 2), (2, NODES, 2), (2,)],
    ),
    "edge_dot": (lambda e, v, x, g: ops.edge_dot(e, g, x, v), [(2, NODES, 2)]),
    "spmm": (lambda e, v, x: fg.gcn_norm(graph(e, v)) @ x, []),
    "basis": (lambda e, v, x: fg.cheb_basis(laplacian(e, v, "rw"), x, 3), []),
    "filter": (lambda e, v, x, c: fg.cheb_filter(laplacian(e, v, None), x, c), [(3,)]),
    "bank": (lambda e, v, x, c: ops.cheb_filter(e, v, x, c), [(2, 3)]),
    "gcn": (lambda e, v, x, w, b: fg.gcn_conv(graph(e, v), x, w, b), [(2, 3), (3,)]),
    "ascending": (lambda e, v, x, w, b: ops.cheb_conv(e, v, x, w, b), [(3, 2, 3), (3,)]),
    "clenshaw": (lambda e, v, x, w, b: fg.cheb_conv(laplacian(e, v), x, w, b), [(4, 2, 1), (1,)]),
}


@pytest.fixture(params=CASES)
def case(request, device):
    function, shapes = CASES[request.param]
    edges = random_edges(NODES, EDGES, device)
    shapes = [(EDGES,), (2, NODES, 2), *shapes]
    inputs = [torch.rand(shape, dtype=torch.float64, device=device) + 0.2 for shape in shapes]
    return (lambda *tensors: function(edges, *tensors)), inputs


@pytest.mark.parametrize("learnable", [False, True])
def test_gradcheck(case, learnable):
    function, (values, *others) = case
    inputs = [values.requires_grad_(learnable), *(t.requires_grad_() for t in others)]
    options = {"check_batched_grad": True, "fast_mode": True}
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("jacobian", [func.jacrev, func.jacfwd])
def test_jacobians(case, jacobian):
    function, inputs = case
    expected = torch.autograd.functional.jacobian(function, tuple(inputs))
    torch.testing.assert_close(jacobian(function, tuple(range(len(inputs))))(*inputs), expected)


@pytest.mark.parametrize("outer", [func.jacrev, func.jacfwd])
@pytest.mark.parametrize("inner", [func.jacrev, func.jacfwd])
def test_second_derivatives(case, outer, inner):
    function, inputs = case
    directions = [torch.randn(*t.shape, 2, dtype=t.dtype, device=t.device) / 50 for t in inputs]

    def loss(step):
        return (
            function(*(t + d @ step for t, d in zip(inputs, directions, strict=True))).sin().sum()
        )

    step = inputs[0].new_zeros(2)
    expected = torch.autograd.functional.hessian(loss, step)
    torch.testing.assert_close(outer(inner(loss))(step), expected, rtol=1e-9, atol=1e-12)


def test_vmap_over_each_input(case):
    function, inputs = case
    for at, tensor in enumerate(inputs):

        def partial(sample, at=at):
            return function(*inputs[:at], sample, *inputs[at + 1 :])

        samples = [tensor, tensor.flip(0) + 1]
        expected = torch.stack([partial(sample) for sample in samples])
        assert_near(func.vmap(partial, in_dims=-1)(torch.stack(samples, -1)), expected)


def test_vmap_over_the_backward_pass_of_a_fused_node(case):
    function, (values, x, *others) = case
    out = function(values, x.requires_grad_(), *others)
    grads = torch.randn(3, *out.shape, dtype=out.dtype, device=out.device)

    def pull(grad):
        return torch.autograd.grad(out, x, grad, retain_graph=True)[0]

    assert_near(func.vmap(pull)(grads), torch.stack([pull(grad) for grad in grads]))


def test_double_backward_when_one_input_depends_on_another():
    l = laplacian(random_edges(NODES, EDGES), None)
    x = torch.randn(NODES, 2, dtype=torch.float64, requires_grad=True)

    def function(x):
        return fg.cheb_conv(l, x, x.view(3, 2, 2))

    plain, differentiable = (
        torch.autograd.grad(function(x).sum(), x, create_graph=flag)[0] for flag in (False, True)
    )
    assert_near(differentiable, plain)
    assert torch.autograd.gradgradcheck(function, [x])


def test_opcheck(device):
    edges = random_edges(NODES, EDGES, device)
    values, x, diagonal, z, bias, weight = (
        torch.rand(shape, device=device, requires_grad=True)
        for shape in [(EDGES,), (NODES, 3), (NODES,), (NODES, 3), (3,), (2, 3, 3)]
    )
    for op, arguments in [
        (ops.product, (edges, values, x, NODES + 2)),
        (ops.product, (edges, values, x, NODES, True, diagonal, 2.0, z, -1.0, z, bias)),
        (ops.edge_dot, (edges, z, x, values)),
        (ops.checked_edges, (edges, NODES, NODES)),
        (ops.zero_degrees, (diagonal.detach(), 0)),
        (ops.spmm, (edges, values, x)),
        (ops.cheb_basis, (edges, None, x, 3)),
        (ops.cheb_filter, (edges, values, x, bias)),
        (ops.cheb_conv, (edges, values, x, weight, bias)),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows": 2}, "names row"),
        ({"values": torch.ones(3)}, "values must have shape"),
        ({"diagonal": torch.ones(2)}, "diagonal must have shape"),
        ({"z": torch.ones(NODES, 1)}, "z must have shape"),
        ({"bias": torch.ones(1)}, "bias must have shape"),
    ],
)
def test_the_bare_op_checks_its_arguments(change, message):
    arguments = {"values": torch.ones(EDGES), "x": torch.ones(NODES, 2), "rows": NODES}
    with pytest.raises(ValueError, match=message):
        ops.product(random_edges(NODES, EDGES), **arguments | change)
