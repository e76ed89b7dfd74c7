"""Tensors to pointers: the only code that calls the kernels. Callers check shapes and types."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fastgcn_ext import _backends
from fastgcn_ext._backends import cpu
from fastgcn_ext._modes import profiled

DTYPE_CODES = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.bfloat16: 3}
_HUGE_PAGE_WORTHY_BYTES = 4 << 20
_ABSENT = (0, 0, 0)


class Hubs(NamedTuple):
    """Rows longer than `cut`, in pieces that are summed in parallel."""

    cut: int
    positions: Tensor
    first_piece: Tensor
    piece_bounds: Tensor


class Csr(NamedTuple):
    """A pattern's entries grouped by row."""

    shape: tuple[int, int]
    offsets: Tensor
    columns: Tensor
    permutation: Tensor | None  # each entry's index in the caller's order, unless that is the same
    order: Tensor | None = None  # the row at each position, unless rows are in order
    hubs: Hubs | None = None


class Terms(NamedTuple):
    """What a product adds to A @ x: y = alpha * A @ x + beta * z + gamma * w + bias."""

    alpha: float = 1.0
    z: Tensor | None = None
    beta: float = 0.0
    w: Tensor | None = None
    bias: Tensor | None = None
    gamma: Tensor | None = None


NO_TERMS = Terms()


class Taps(NamedTuple):
    """Dense work on a product's result y, done tile by tile while y is in cache."""

    weight: Tensor | None = None
    bias: Tensor | None = None
    out: Tensor | None = None  # receives y @ weight + bias
    accumulate: bool = False  # add to `out` instead
    against: Tensor | None = None
    gram: Tensor | None = None  # receives against^T @ y
    totals: Tensor | None = None  # receives the column sums of the product's x


class WeightedRows(NamedTuple):
    """A square CSR matrix on the CPU, with float64 weights."""

    offsets: Tensor
    columns: Tensor
    weights: Tensor


def accumulator(dtype: torch.dtype) -> torch.dtype:
    """The type in which kernels sum elements of `dtype`."""
    return torch.float64 if dtype is torch.float64 else torch.float32


def has_kernels(device: torch.device) -> bool:
    return _backends.for_device(device) is not None


def empty(like: Tensor, shape: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    """An uninitialised tensor whose first write costs few page faults."""
    tensor = torch.empty(*shape, dtype=dtype or like.dtype, device=like.device)
    if tensor.nbytes >= _HUGE_PAGE_WORTHY_BYTES and tensor.is_cpu:
        cpu.advise_huge_pages(tensor.data_ptr(), tensor.nbytes)
    return tensor


def is_readable(tensor: Tensor) -> bool:
    """Whether the memory holds the elements themselves, not their opposites, each one aligned."""
    return not (tensor.is_neg() or tensor.data_ptr() % tensor.itemsize)


def readable(tensor: Tensor) -> Tensor:
    return tensor if is_readable(tensor) else tensor.clone()


def addressable(tensor: Tensor) -> Tensor:
    """The [..., N, F] tensor itself if two strides locate its rows, else a contiguous copy."""
    if (tensor.is_contiguous() or (tensor.ndim <= 3 and tensor.stride(-1) == 1)) and is_readable(
        tensor
    ):
        return tensor
    return empty(tensor, tensor.shape).copy_(tensor)


def describe_matrix(csr: Csr, values: Tensor | None, diagonal: Tensor | None) -> Any:
    """The kernels' view of a matrix, valid while the given tensors live."""
    hubs = (2**31 - 1, 0, 0, 0, 0, 0)
    if csr.hubs is not None:
        cut, positions, first_piece, bounds = csr.hubs
        addresses = positions.data_ptr(), first_piece.data_ptr(), bounds.data_ptr()
        hubs = (cut, len(positions), len(bounds), *addresses)
    backend = cpu if csr.offsets.is_cpu else _gpu()
    arrays = map(_address, (csr.offsets, csr.columns, csr.order, values, diagonal))
    return backend.Csr(*csr.shape, csr.columns.numel(), *arrays, hubs)


def product(
    matrix: Any, pieces: int, x: Tensor, y: Tensor | None, terms: Terms, taps: Taps | None = None
) -> None:
    """Writes a product to `y`, which only a tapped product may go without.

    Every tensor must be `addressable`. Small layers spend their time here, hence the inlined tests.
    """
    alpha, z, beta, w, bias, gamma = terms
    shape = x.shape
    batch = 1 if len(shape) == 2 else math.prod(shape[:-2])
    partials = empty(x, (batch, pieces, shape[-1]), accumulator(x.dtype)) if pieces else None
    fields = (
        DTYPE_CODES[x.dtype],
        batch,
        shape[-1],
        _dense(x),
        _ABSENT if y is None else _dense(y),
        _ABSENT if z is None or beta == 0 else _dense(z),
        _ABSENT if w is None else _dense(w),
        0 if bias is None else bias.data_ptr(),
        alpha,
        beta,
        0 if gamma is None else gamma.data_ptr(),
        0 if partials is None else partials.data_ptr(),
    )
    with profiled("fastgcn::product"):
        if taps is not None:
            cpu.tapped_product(matrix, fields, _taps(taps), torch.get_num_threads())
        elif x.is_cpu:
            cpu.product(matrix, fields, torch.get_num_threads())
        else:
            _gpu().product(matrix, fields, *_device_and_stream(x))


def tap(x: Tensor, taps: Taps) -> None:
    """Runs the taps on an `addressable` CPU tensor itself."""
    *batch, rows, width = x.shape
    sizes = rows, DTYPE_CODES[x.dtype], math.prod(batch), width
    with profiled("fastgcn::dense"):
        cpu.tap(*sizes, _dense(x), _taps(taps), torch.get_num_threads())


def edge_dot(edges: Tensor, g: Tensor, x: Tensor) -> Tensor:
    """<g[target], x[source]> for each column of a pattern's edges."""
    g, x = addressable(g), addressable(x)
    count = edges.size(1)
    out = empty(x, (count,), accumulator(x.dtype))
    sources = edges.data_ptr()
    fields = (
        *(count, sources + 4 * count, sources, DTYPE_CODES[x.dtype], math.prod(x.shape[:-2])),
        *(x.size(-1), _dense(g), _dense(x), out.data_ptr()),
    )
    with profiled("fastgcn::edge_dot"):
        if x.is_cpu:
            cpu.edge_dot(fields, torch.get_num_threads())
        else:
            _gpu().edge_dot(fields, *_device_and_stream(x))
    return out


def sort_entries(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> tuple[Csr, int]:
    """The CSR form of entries on the CPU, and the length of its longest row."""
    count = rows.numel()
    offsets = empty(rows, (shape[0] + 1,))
    sorted_columns, permutation = empty(rows, (count,)), empty(rows, (count,))
    arrays = map(_address, (rows, columns, offsets, sorted_columns, permutation))
    was_sorted, longest = cpu.sort_entries(shape[0], count, *arrays, torch.get_num_threads())
    if was_sorted:
        return Csr(shape, offsets, columns, None), longest
    return Csr(shape, offsets, sorted_columns, permutation), longest


def reorder_rows(csr: Csr) -> Csr:
    """A CPU pattern with its rows in the order that products run fastest in."""
    pattern, threads = describe_matrix(csr, None, None), torch.get_num_threads()
    order = empty(csr.offsets, csr.shape[:1])
    if not cpu.choose_row_order(pattern, order.data_ptr(), threads):
        return csr
    offsets, columns, permutation = (
        empty(like, like.shape) for like in (csr.offsets, csr.columns, csr.columns)
    )
    arrays = map(_address, (order, csr.permutation, offsets, columns, permutation))
    cpu.reorder_rows(pattern, *arrays, threads)
    return Csr(csr.shape, offsets, columns, permutation, order)


def match_nodes(
    matrix: WeightedRows, transpose: WeightedRows, degrees: Tensor, order: Tensor
) -> Tensor:
    """Each node's Graclus partner, or the node itself."""
    partners = empty(order, order.shape)
    both = (tuple(map(_address, rows)) for rows in (matrix, transpose))
    cpu.match_nodes(len(order), *both, *map(_address, (degrees, order, partners)))
    return partners


def merge_pairs(fine: WeightedRows, partners: Tensor, clusters: Tensor, count: int) -> WeightedRows:
    """The sums of the entries between `count` clusters."""
    offsets = empty(fine.offsets, (count + 1,))
    columns, weights = (empty(tensor, tensor.shape) for tensor in fine[1:])
    cpu.merge_pairs(
        *(len(partners), tuple(map(_address, fine)), _address(partners), _address(clusters)),
        tuple(map(_address, (offsets, columns, weights))),
    )
    return WeightedRows(offsets, columns[: offsets[-1]], weights[: offsets[-1]])


def copy_edges(edge_index: Tensor, shape: tuple[int, int]) -> tuple[Tensor, bool] | None:
    """CPU edges as int32 and whether any is a self loop, or None if one lies outside `shape`."""
    edge_index = readable(edge_index)
    edges = empty(edge_index, edge_index.shape, torch.int32)
    in_range, has_loops = cpu.copy_edges(
        _integers(edge_index), edges.size(1), *shape, edges.data_ptr(), torch.get_num_threads()
    )
    return (edges, has_loops) if in_range else None


def permute(values: Tensor, permutation: Tensor) -> Tensor:
    """`values[permutation]`, which torch would compute on a single CPU thread."""
    out = empty(values, values.shape)
    if not (values.is_cpu and is_readable(values)):
        return torch.index_select(values, 0, permutation, out=out)
    arguments = permutation.data_ptr(), out.numel(), out.data_ptr()
    cpu.permute(_integers(values), *arguments, torch.get_num_threads())
    return out


def equal(a: Tensor, b: Tensor) -> bool:
    """Whether two vectors, or two [2, E] tensors, of 4-byte or 8-byte elements are the same."""
    if not (a.is_cpu and is_readable(a) and is_readable(b)):
        return torch.equal(a, b)
    shape = a.shape
    rows = 1 if len(shape) == 1 else shape[0]
    return cpu.equal(_integers(a), _integers(b), rows, shape[-1], torch.get_num_threads())


def describe() -> dict[str, Any]:
    """What the kernels run on here."""
    cuda = _backends.cuda()
    return {
        "instruction_set": cpu.instruction_set(),
        "instruction_sets": cpu.instruction_sets(),
        "threads": torch.get_num_threads(),
        "cuda": not isinstance(cuda, str),
        "cuda_reason": cuda if isinstance(cuda, str) else "the kernels are built and a GPU answers",
    }


def use_instruction_set(name: str) -> None:
    cpu.use_instruction_set(name)


def _gpu() -> Any:
    return _backends.cuda()


def _device_and_stream(tensor: Tensor) -> tuple[int, int]:
    device = tensor.get_device()
    return device, torch.cuda.current_stream(device).cuda_stream


def _address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def _dense(tensor: Tensor) -> tuple[int, int, int]:
    strides = tensor.stride()
    if len(strides) == 2:
        return tensor.data_ptr(), 0, strides[0]
    if len(strides) == 3:
        return tensor.data_ptr(), strides[0], strides[1]
    rows, width = tensor.shape[-2:]
    return tensor.data_ptr(), rows * width, width


def _taps(taps: Taps) -> tuple[Any, ...]:
    weight, bias, out, accumulate, against, gram, totals = taps
    projection: Any = _ABSENT, 0, _ABSENT
    pairing = projection
    if weight is not None and out is not None:
        projection = _dense(out), weight.shape[1], (weight.data_ptr(), *weight.stride())
    if against is not None and gram is not None:
        pairing = _dense(against), against.shape[-1], (gram.data_ptr(), *gram.stride())
    return *projection, _address(bias), accumulate, *pairing, _address(totals)


def _integers(tensor: Tensor) -> tuple[int, int, int, int]:
    strides = tensor.stride()
    return tensor.data_ptr(), strides[0], strides[-1], tensor.itemsize
