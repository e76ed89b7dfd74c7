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


class Taps(NamedTuple):
    """Dense work on a product's result y, done tile by tile while y is in cache."""

    weight: Tensor | None = None
    bias: Tensor | None = None
    out: Tensor | None = None  # receives y @ weight + bias
    accumulate: bool = False  # add to `out` instead
    against: Tensor | None = None
    gram: Tensor | None = None  # receives against^T @ y
    totals: Tensor | None = None  # receives the column sums of the product's x


def accumulator(dtype: torch.dtype) -> torch.dtype:
    """The type in which kernels sum elements of `dtype`."""
    return torch.float64 if dtype is torch.float64 else torch.float32


def has_kernels(device: torch.device) -> bool:
    return _backends.for_device(device) is not None


def empty(like: Tensor, shape: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    """An uninitialised tensor whose first write costs few page faults."""
    tensor = like.new_empty(shape) if dtype is None else like.new_empty(shape, dtype=dtype)
    if tensor.nbytes >= _HUGE_PAGE_WORTHY_BYTES and tensor.is_cpu:
        cpu.advise_huge_pages(tensor.data_ptr(), tensor.nbytes)
    return tensor


def addressable(tensor: Tensor) -> Tensor:
    """The [..., N, F] tensor itself if two strides locate its rows, else a contiguous copy."""
    if not tensor.is_neg() and (
        tensor.is_contiguous() or (tensor.dim() <= 3 and tensor.stride(-1) == 1)
    ):
        return tensor
    return empty(tensor, tensor.shape).copy_(tensor)


def describe_matrix(csr: Csr, values: Tensor, diagonal: Tensor | None) -> Any:
    """The kernels' view of a matrix, valid while the given tensors live."""
    hubs = (2**31 - 1, 0, 0, 0, 0, 0)
    if csr.hubs is not None:
        cut, positions, first_piece, bounds = csr.hubs
        addresses = positions.data_ptr(), first_piece.data_ptr(), bounds.data_ptr()
        hubs = (cut, len(positions), len(bounds), *addresses)
    backend = cpu if values.is_cpu else _gpu()
    arrays = map(_address, (csr.offsets, csr.columns, csr.order, values, diagonal))
    return backend.Csr(*csr.shape, values.numel(), *arrays, hubs)


def product(
    matrix: Any, pieces: int, x: Tensor, y: Tensor | None, terms: Terms, taps: Taps | None = None
) -> None:
    """Writes a product to `y`, which only a tapped product may go without."""
    alpha, z, beta, w, bias, gamma = terms
    x = addressable(x)
    z = None if z is None or beta == 0 else addressable(z)
    w = None if w is None else addressable(w)
    bias = None if bias is None else addressable(bias)
    batch, width = _batch_and_width(x)
    partials = empty(x, (batch, pieces, width), accumulator(x.dtype)) if pieces else None
    fields = (
        *(DTYPE_CODES[x.dtype], batch, width, _dense(x), _dense(y), _dense(z), _dense(w)),
        *(_address(bias), alpha, beta, _address(gamma), _address(partials)),
    )
    with profiled("fastgcn::product"):
        if taps is not None:
            cpu.tapped_product(matrix, fields, _taps(taps), torch.get_num_threads())
        elif x.is_cpu:
            cpu.product(matrix, fields, torch.get_num_threads())
        else:
            _gpu().product(matrix, fields, *_device_and_stream(x))


def tap(x: Tensor, taps: Taps) -> None:
    """Runs the taps on a CPU tensor itself."""
    x = addressable(x)
    sizes = x.size(-2), DTYPE_CODES[x.dtype], *_batch_and_width(x)
    with profiled("fastgcn::dense"):
        cpu.tap(*sizes, _dense(x), _taps(taps), torch.get_num_threads())


def edge_dot(edges: Tensor, g: Tensor, x: Tensor) -> Tensor:
    """<g[target], x[source]> for each column of a pattern's edges."""
    g, x = addressable(g), addressable(x)
    count = edges.size(1)
    out = empty(x, (count,), accumulator(x.dtype))
    sources = edges.data_ptr()
    fields = (
        *(count, sources + 4 * count, sources, DTYPE_CODES[x.dtype], *_batch_and_width(x)),
        *(_dense(g), _dense(x), out.data_ptr()),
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


def equal(a: Tensor, b: Tensor) -> bool:
    """Whether two vectors, or two [2, E] tensors, of 4-byte or 8-byte elements are the same."""
    if not a.is_cpu or a.is_neg() or b.is_neg():
        return torch.equal(a, b)
    count, threads = a.size(-1), torch.get_num_threads()
    return cpu.equal(_integers(a, 0), _integers(b, 0), count, threads) and (
        a.dim() == 1 or cpu.equal(_integers(a, 1), _integers(b, 1), count, threads)
    )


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


def _batch_and_width(x: Tensor) -> tuple[int, int]:
    shape = x.shape
    return 1 if len(shape) == 2 else math.prod(shape[:-2]), shape[-1]


def _dense(tensor: Tensor | None) -> tuple[int, int, int]:
    if tensor is None:
        return _ABSENT
    strides = tensor.stride()
    if len(strides) == 2:
        return tensor.data_ptr(), 0, strides[0]
    if len(strides) == 3:
        return tensor.data_ptr(), strides[0], strides[1]
    rows, width = tensor.shape[-2:]
    return tensor.data_ptr(), rows * width, width


def _taps(taps: Taps) -> tuple[Any, ...]:
    weight, bias, out, accumulate, against, gram, totals = taps
    projection = (0, 0, 0, 0)
    if weight is not None:
        projection = (weight.size(1), weight.data_ptr(), *weight.stride())  # type: ignore[assignment]
    return (
        *(_dense(out), *projection, _address(bias), accumulate),
        *(_dense(against), 0 if against is None else against.size(-1)),
        *(_address(gram), _address(totals)),
    )


def _integers(tensor: Tensor, row: int) -> tuple[int, int, int]:
    size, strides = tensor.element_size(), tensor.stride()
    return tensor.data_ptr() + row * strides[0] * size, strides[-1], size
