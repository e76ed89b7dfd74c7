"""What is particular to the CUDA kernels: load widths, slabs, hub pieces, row order, launches."""

import itertools

import pytest
import torch
from algebra import DTYPES, assert_near, dense

from fastgcn_ext import _native
from fastgcn_ext._native import Terms
from fastgcn_ext.structure.csr import build_csr

# Around each depth of loads in flight, and each multiple of the length at which rows are cut.
LONG_ROWS = [0, 1, 3, 4, 5, 7, 8, 9, 16, 17, 63, 64, 65, 128, 129, 256, 257, 700, 0]
SHORT_ROWS = [0, 1, 2, 3, 4, 5, 8, 9, 65] + [1] * 10


class Operator:
    """A square matrix with rows of the given lengths and a diagonal, stored in a shuffled order."""

    def __init__(self, lengths, dtype, device, shuffled=True):
        self.nodes = nodes = len(lengths)
        order = torch.randperm(nodes) if shuffled else torch.arange(nodes)
        positions = torch.repeat_interleave(torch.tensor(lengths))
        columns = torch.randint(nodes, positions.shape)
        summed = _native.accumulator(dtype)
        values = torch.randn(len(columns), dtype=summed).to(device)
        diagonal = torch.randn(nodes, dtype=summed).to(device)
        edges = torch.stack([columns, order[positions]]).to(device)
        self.dense = dense(edges, values, (nodes, nodes)) + diagonal.diag()

        csr = build_csr(positions.int().to(device), columns.int().to(device), (nodes, nodes))
        csr = csr._replace(order=order.int().to(device) if shuffled else None)
        self.pieces = 0 if csr.hubs is None else len(csr.hubs.piece_bounds)
        self.tensors = csr, values, diagonal
        self.handle = _native.describe_matrix(*self.tensors)

    def __call__(self, x, terms=None, out=None):
        out = x.new_full(x.shape, torch.nan) if out is None else out
        _native.product(self.handle, self.pieces, x, out, terms or Terms())
        return out


def placed(tensor, offset=0, row_gap=0, batch_gap=0):
    """A [batch, rows, width] tensor copied into a buffer of NaN, and that buffer."""
    batch, rows, width = tensor.shape
    strides = rows * (width + row_gap) + batch_gap, width + row_gap, 1
    buffer = tensor.new_full((offset + batch * strides[0] + 8,), torch.nan)
    return buffer.as_strided(tensor.shape, strides, offset).copy_(tensor), buffer


def misalignments():
    yield from ({how: size} for how in ("offset", "row_gap", "batch_gap") for size in (1, 2, 4, 8))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("lengths", [LONG_ROWS, SHORT_ROWS], ids=["long", "short"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_hubs_and_order_with_every_term(device, dtype, lengths, shuffled):
    a = Operator(lengths, dtype, device, shuffled)
    assert a.pieces
    gamma = torch.tensor(0.75, dtype=_native.accumulator(dtype), device=device)
    for width in (1, 2, 3, 4, 6, 8, 12, 16, 33, 34, 36, 40, 128, 130, 131, 260, 264, 520):
        x, z, w = torch.randn(3, 2, a.nodes, width, device=device).to(dtype)
        bias = torch.randn(width, device=device).to(dtype)
        expected = 2 * a.dense @ x.double() - z.double() + 0.75 * w.double() + bias.double()
        actual = a(x, Terms(2.0, z, -1.0, w, bias, gamma))
        assert_near(actual, expected, 4 if dtype.itemsize > 2 else 0.51)
        for alias in range(2):
            copies = z.clone(), w.clone()
            terms = Terms(2.0, copies[0], -1.0, copies[1], bias, gamma)
            assert torch.equal(a(x, terms, copies[alias]), actual)


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_alignment_gives_the_same_bits_and_touches_nothing_else(device, dtype):
    a = Operator(LONG_ROWS, dtype, device)
    x, z, w = torch.randn(3, 2, a.nodes, 40, device=device).to(dtype)
    bias = torch.randn(1, 1, 40, device=device).to(dtype)
    expected = a(x, Terms(2.0, z, -1.0, w, bias[0, 0]))
    for which, how in itertools.product(range(5), misalignments()):
        given = torch.full_like(x, torch.nan), x, z, w, bias
        copies = [placed(t, **(how if at == which else {})) for at, t in enumerate(given)]
        (y, buffer), *others = copies
        x_copy, z_copy, w_copy, bias_copy = (tensor for tensor, _ in others)
        a(x_copy, Terms(2.0, z_copy, -1.0, w_copy, bias_copy[0, 0]), y)
        assert torch.equal(y, expected)
        assert buffer.isfinite().sum() == y.numel()


@pytest.mark.parametrize("dtype", DTYPES)
def test_edge_dot_at_any_alignment_and_count(device, dtype):
    for count, width in itertools.product((1, 3, 4, 5, 1025), (8, 40, 520)):
        edges = torch.randint(9, (2, count), dtype=torch.int32, device=device)
        g, x = torch.rand(2, 2, 9, width, device=device).to(dtype)
        expected = (g.double()[:, edges[1]] * x.double()[:, edges[0]]).sum((0, 2))
        for how in misalignments() if count == 5 else [{}]:
            assert_near(_native.edge_dot(edges, placed(g, **how)[0], x), expected)
            assert_near(_native.edge_dot(edges, g, placed(x, **how)[0]), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [100, 131, 264])
def test_the_slab_width_changes_no_bit(host, dtype, width):
    a = Operator(LONG_ROWS, dtype, "cpu")
    x = torch.randn(2, a.nodes, width).to(dtype)
    expected = a(x)
    for slab_bytes in (0, 128, 256, 512):
        host.cache_bytes = 2 * a.nodes * slab_bytes
        assert torch.equal(a(x), expected)


def test_more_than_65535_batch_items(device):
    a = Operator([2, 65, 0], torch.float64, device)
    x = torch.randn(65_540, 3, 2, dtype=torch.float64, device=device)
    assert_near(a(x), a.dense @ x)
    edges = torch.tensor([[0, 2], [1, 1]], dtype=torch.int32, device=device)
    x = x.round()
    assert torch.equal(_native.edge_dot(edges, x, x), (x[:, edges[0]] * x[:, edges[1]]).sum((0, 2)))


def test_more_than_65535_slabs(device):
    a = Operator([2], torch.float64, device)
    x = torch.randn(1, 64 * 65_540, dtype=torch.float64, device=device)
    assert_near(a(x), a.dense @ x)


@pytest.mark.parametrize("strides", [(0, 2**30), (2**31, 64)], ids=["rows", "batch"])
def test_elements_further_apart_than_2_to_the_31(device, strides):
    # On the host only the pages that are touched take memory.
    memory = torch.empty(2**31 + 256, dtype=torch.bfloat16, device=device)
    shape = (2 if strides[0] else 1, 3, 8)
    x, y = (memory.as_strided(shape, (*strides, 1), offset) for offset in (0, 8))
    x.copy_(torch.randn(shape))
    a = Operator([2, 65, 3], x.dtype, device)
    assert torch.equal(a(x, Terms(w=x), y), a(x.contiguous(), Terms(w=x.contiguous())))
    edges = torch.tensor([[0, 2, 2], [2, 1, 2]], dtype=torch.int32, device=device)
    expected = _native.edge_dot(edges, y.contiguous(), x.contiguous())
    assert torch.equal(_native.edge_dot(edges, y, x), expected)


@pytest.mark.parametrize("shape", [(0, 3, 4), (2, 3, 0)])
def test_dots_of_nothing_are_zero(device, shape):
    x = torch.ones(shape, device=device)
    edges = torch.zeros(2, 5, dtype=torch.int32, device=device)
    assert _native.edge_dot(edges, x, x).tolist() == [0] * 5
    assert _native.edge_dot(edges[:, :0], x, x).shape == (0,)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_gpu_and_its_emulation_agree_bit_for_bit(gpu, dtype, request):
    def results(device):
        torch.manual_seed(0)
        a = Operator(LONG_ROWS, dtype, device)
        edges = torch.randint(a.nodes, (2, 99), dtype=torch.int32).to(device)
        for width in (1, 33, 34, 36, 264):
            x, z = torch.randn(2, 2, a.nodes, width).to(device, dtype)
            yield a(x, Terms(0.3, z, -0.7)).cpu()
            yield _native.edge_dot(edges, x, z).cpu()

    on_gpu = list(results(gpu))
    request.getfixturevalue("host")
    assert all(map(torch.equal, on_gpu, results("cpu")))


def test_a_failed_call_raises(cuda_module):
    fields = (1, 0, 0, 0, 1, 1, (0, 0, 0), (0, 0, 0), 0)
    with pytest.raises(RuntimeError, match=r"could not .* \(cuda:999\): \w"):
        cuda_module.edge_dot(fields, 999, 0)
