import pytest
import torch
from algebra import DTYPES, assert_near, dense, dense_of, random_edges, random_matrix

import fastgcn_ext as fg
from fastgcn_ext._native import Terms

WIDTHS = [*range(20), 23, 24, 31, 32, 33, 40, 47, 56, 63, 64, 65, 72, 100, 127, 128, 129, 257]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_width_with_every_term(backend, dtype):
    a = random_matrix(37, 23, 300, backend)
    for width in WIDTHS:
        x = torch.randn(23, width, device=backend).to(dtype)
        z, w = torch.randn(2, 37, width, device=backend).to(dtype)
        bias = torch.randn(width, device=backend).to(dtype)
        product = dense_of(a) @ x.double()
        assert (a @ x).dtype == dtype
        assert_near(a @ x, product, 4)
        expected = 2 * product - 0.5 * z.double() + w.double() + bias.double()
        terms = Terms(2.0, z, -0.5, w, bias)
        assert_near(a.product(x, terms), expected, 4)
        assert_near(a.prepared(dtype).product(x, terms, out=z), expected, 4)


@pytest.mark.parametrize("dtype", DTYPES)
def test_edge_dot_at_every_width(backend, dtype):
    edges = random_edges(20, 700, backend)
    for width in WIDTHS:
        g, x = torch.randn(2, 3, 20, width, device=backend).to(dtype)
        expected = (g.double()[:, edges[1]] * x.double()[:, edges[0]]).sum((0, 2))
        assert_near(torch.ops.fastgcn.edge_dot(edges, g, x), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("width", [1, 4, 16])
def test_half_types_round_as_torch_does(backend, dtype, width):
    x = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype).view(-1, width).to(backend)
    loops = torch.arange(len(x), device=backend).expand(2, -1)
    for factor in (1.0, 1.5, 0.3, 1e-3, 300.0):
        values = torch.full((len(x),), factor, device=backend)
        expected = (values[:, None] * x.float()).to(dtype)
        actual = fg.Graph.from_edge_index(loops, values) @ x
        torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [1, 7, 70])
def test_hub_rows_are_summed_in_full_precision(backend, dtype, width):
    targets = torch.tensor([0, 2, 3, 5]).repeat_interleave(torch.tensor([20_000, 3, 4097, 4096]))
    edges = torch.stack([torch.randint(50, targets.shape), targets])[
        :, torch.randperm(len(targets))
    ]
    a = fg.Graph.from_edge_index(edges, None, 50).to(backend)
    x = (torch.randint(8, (2, 50, width), device=backend) / 4).to(dtype)
    assert torch.equal(a @ x, (dense_of(a) @ x.double()).to(dtype))


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.randn(9),
        lambda: torch.randn(18)[::2],
        lambda: torch.randn(5, 9).t(),
        lambda: torch.randn(9, 30)[:, 3:14],
        lambda: torch.randn(18, 10)[::2, ::2],
        lambda: torch.randn(1, 5).expand(9, 5),
        lambda: torch.randn(9, 1).expand(3, 9, 5),
        lambda: torch.randn(9, 3, 5).transpose(0, 1),
        lambda: torch.randn(2, 1, 9, 5),
        lambda: torch.randn(3, 2, 9, 5).transpose(0, 1),
        lambda: torch.randn(20).unfold(0, 12, 1),
        lambda: torch.randn(9, 1, dtype=torch.complex64).conj().imag,
        lambda: torch.randn(0, 9, 5),
    ],
)
def test_any_layout_of_x(device, make):
    with device:
        x = make()
    a = random_matrix(6, 9, 30, device)
    assert_near(fg.spmm(a, x), dense_of(a) @ x.double())


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (3, 3)])
def test_matrices_without_entries(device, shape):
    a = fg.Graph.from_sparse(torch.zeros(shape, device=device).to_sparse())
    x = torch.randn(shape[1], 4, device=device, requires_grad=True)
    out = a @ x
    out.sum().backward()
    assert torch.equal(out, x.new_zeros(shape[0], 4))
    assert torch.equal(x.grad, torch.zeros_like(x))


@pytest.mark.parametrize("order", ["shuffled", "by source", "by target"])
@pytest.mark.parametrize("nodes", [3, 5000, 300_000])
def test_large_edge_lists_in_any_order(device, order, nodes):
    edges, values = random_edges(nodes, 200_000), torch.rand(200_000, dtype=torch.float64)
    if order != "shuffled":
        edges = edges[:, edges[int(order == "by target")].argsort()]
    a = fg.Graph.from_edge_index(edges, values, nodes).to(device)
    x = torch.rand(nodes, 5, dtype=torch.float64)
    for matrix, (sources, targets) in ((a, edges), (a.t(), edges.flip(0))):
        expected = torch.zeros_like(x).index_add(0, targets, values[:, None] * x[sources])
        torch.testing.assert_close((matrix @ x.to(device)).cpu(), expected, rtol=1e-12, atol=0)


def test_nan_reaches_only_the_rows_that_read_it(backend):
    a = fg.Graph.from_edge_index(torch.tensor([[0, 1, 2], [1, 2, 0]], device=backend))
    x = torch.ones(3, 11, device=backend)
    x[0, 3], x[1, 9] = torch.nan, torch.inf
    torch.testing.assert_close(a @ x, x.roll(1, 0), equal_nan=True)


def test_results_do_not_depend_on_the_thread_count(threads):
    edges = random_edges(6000, 150_000)
    edges[1, :9000] = 5
    weights, x = torch.rand(150_000), torch.randn(6000, 24, requires_grad=True)
    layers = [fg.nn.GCNConv(24, 24), fg.nn.ChebConv(24, 10, 3)]

    def run(count):
        threads(count)
        fg.clear_cache()
        outs = [layer(x, edges, weights) for layer in layers]
        leaves = [x, *(p for layer in layers for p in layer.parameters())]
        return *outs, *torch.autograd.grad(outs, leaves, [out.detach() for out in outs])

    for results in zip(run(1), run(2), run(7), strict=True):
        assert all(torch.equal(result, results[0]) for result in results)


def test_a_device_without_kernels_warns_once_and_uses_torch(monkeypatch):
    monkeypatch.setattr("fastgcn_ext._native.has_kernels", lambda device: False)
    edges, values = random_edges(9, 40), torch.rand(40, requires_grad=True)
    x, z, w = torch.randn(3, 2, 9, 4)
    diagonal, bias = torch.randn(9), torch.randn(4)
    out = torch.ops.fastgcn.product(edges, values, x, 9, False, diagonal, 2, z, -1, w, bias)
    matrix = dense(edges, values, (9, 9)) + diagonal.diag()
    expected = 2 * matrix @ x.double() - z + w + bias
    assert_near(out, expected)
    assert_near(*(torch.autograd.grad(y.square().sum(), values)[0] for y in (out, expected)))

    with pytest.warns(UserWarning, match="no kernels for xpu") as caught:
        found = [fg._backends.for_device(torch.device("xpu")) for _ in range(2)]
    assert (found, len(caught)) == ([None, None], 1)


def shuffled_communities(nodes, count):
    sources = torch.randint(nodes, (count,))
    targets = sources // 100 * 100 + torch.randint(100, (count,))
    targets[:10_000] = 7  # a hub
    return torch.randperm(nodes)[torch.stack([sources, targets])]


def test_a_row_order_is_invisible(threads, monkeypatch):
    nodes = 100_000
    edges, x = shuffled_communities(nodes, 1_500_000), torch.randn(nodes, 12, requires_grad=True)
    weight = torch.randn(4, 12, 12, requires_grad=True)

    def run():
        l = fg.scaled_laplacian(fg.Graph.from_edge_index(edges, None, nodes), "sym", 2.5)
        out = fg.cheb_conv(l, x, weight)
        results = l @ x, out, *torch.autograd.grad(out, [x, weight], out.detach())
        return l.prepared(x.dtype).csr.order, *results

    ordered = run()
    threads(3)
    assert all(map(torch.equal, run(), ordered))
    monkeypatch.setattr("fastgcn_ext._native.reorder_rows", lambda csr: csr)
    order, *results, d_weight = run()
    assert order is None
    assert all(map(torch.equal, results, ordered[1:]))
    assert_near(ordered[-1], d_weight, 64)  # its rows are summed in another order


def test_rows_stay_in_place_where_no_order_helps():
    chain = torch.arange(2**20 + 1).unfold(0, 2, 1).t()
    for edges in (chain, torch.randint(2**17, (2, 2**21))):
        assert fg.Graph.from_edge_index(edges).prepared(torch.float32).csr.order is None


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_single_column_on_rows_of_every_length(backend, dtype):
    targets = torch.arange(41).repeat_interleave(torch.arange(41).roll(2))
    edges = torch.stack([torch.randint(1, 41, targets.shape), targets])
    edges[0, targets == 9] = 0
    a = fg.Graph.from_edge_index(edges, torch.randn(len(targets))).to(backend)
    x = torch.randn(41, 3, device=backend).to(dtype)
    expected = dense_of(a) @ x.double()
    assert_near(a @ x[:, 1], expected[:, 1], 4)
    assert_near(a @ x[:, 1].contiguous(), expected[:, 1], 4)
    x[0] = torch.nan  # which the row before the ninth loads, but must not use
    assert (a @ x[:, 0]).isnan().nonzero().tolist() == [[9]]


@pytest.mark.parametrize("dtype", DTYPES)
def test_wide_products_in_slabs(backend, dtype):
    a = random_matrix(700, 1100, 12_000, backend)
    x = torch.randn(2, 1100, 515, device=backend).to(dtype)
    z, w = torch.randn(2, 2, 700, 515, device=backend).to(dtype)
    bias = torch.randn(515, device=backend).to(dtype)
    expected = 2 * dense_of(a) @ x.double() - z.double() + w.double() + bias.double()
    assert_near(a.prepared(dtype).product(x, Terms(2.0, z, -1.0, w, bias), out=z), expected, 4)
