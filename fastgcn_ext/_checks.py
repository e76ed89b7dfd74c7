"""Argument checks. Kernels trust their input, so every door to them passes through these."""

import operator
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling, is_dynamo_compiling

from fastgcn_ext._modes import PLAIN_TYPES, is_plain
from fastgcn_ext._native import DTYPE_CODES

SIZE_LIMIT = 2**31 - 2  # of nodes and of entries, which the kernels count in 32 bits
# By argument name. Past these, a slip of the finger would run for hours or fill the memory.
COUNT_LIMITS = {
    "K": 100_000,
    "levels": 30,
    "num_layers": 10_000,
    "scales": 1_000,
    "seed": 2**64 - 1,
}


def check_tensor(name: str, tensor: Any) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if tensor.layout is not torch.strided:
        raise TypeError(f"{name} must be a dense tensor, not {tensor.layout}")
    check_memory(name, tensor)


def check_memory(name: str, tensor: Tensor) -> None:
    """Sharding and offloading libraries free or shrink the storage under a live tensor."""
    if type(tensor) not in PLAIN_TYPES or is_dynamo_compiling():
        return
    try:
        held = tensor.untyped_storage().nbytes()
    except NotImplementedError:  # a transform's wrapper, whose content an op will check
        return
    offset = tensor.storage_offset()
    if (not offset and held >= tensor.nbytes and tensor.is_contiguous()) or torch.jit.is_tracing():
        return
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        offset += (size - 1) * stride
    if (offset + 1) * tensor.itemsize > held and tensor.numel() and is_plain(tensor):
        raise ValueError(f"the storage of {name} has been freed or shrunk")


def check_device(name: str, tensor: Tensor, device: torch.device) -> None:
    if tensor.device != device:
        raise ValueError(f"{name} is on {tensor.device}, but the graph is on {device}")


def check_floats(name: str, tensor: Any, device: torch.device) -> None:
    is_dense = isinstance(tensor, Tensor) and tensor.layout is torch.strided
    if not (is_dense and tensor.dtype in DTYPE_CODES and tensor.device == device):
        check_tensor(name, tensor)
        check_device(name, tensor, device)
        raise TypeError(f"{name} must be float16, bfloat16, float32 or float64, not {tensor.dtype}")
    check_memory(name, tensor)


def check_real(name: str, numbers: Any) -> None:
    """A conversion to floats would drop the imaginary part of a tensor or an array."""
    if "complex" in str(getattr(numbers, "dtype", "")):
        raise TypeError(f"{name} must be real, not {numbers.dtype}")


def check_shape(name: str, tensor: Tensor, shape: tuple[int, ...]) -> None:
    if tensor.shape != shape:
        raise ValueError(f"{name} must have shape {list(shape)}, not {list(tensor.shape)}")


def check_features(name: str, x: Any, nodes: int, device: torch.device) -> None:
    check_floats(name, x, device)
    shape = x.shape
    if len(shape) < 2 or shape[-2] != nodes:
        raise ValueError(
            f"{name} must have shape [..., {nodes}, F] to fit the graph, not {list(shape)}"
        )


def check_like(name: str, tensor: Tensor | None, shape: tuple[int, ...], x: Tensor) -> None:
    """An optional operand must have the given shape, and x's type and device."""
    if tensor is not None:
        check_floats(name, tensor, x.device)
        check_shape(name, tensor, shape)
        if tensor.dtype != x.dtype:
            raise TypeError(f"{name} is {tensor.dtype}, but x is {x.dtype}")


def check_addends(
    rows: int, x: Tensor, z: Tensor | None, w: Tensor | None, bias: Tensor | None
) -> None:
    if z is not None or w is not None or bias is not None:
        shape = (*x.shape[:-2], rows, x.size(-1))
        check_like("z", z, shape, x)
        check_like("w", w, shape, x)
        check_like("bias", bias, shape[-1:], x)


def check_square(name: str, shape: tuple[int, int]) -> None:
    if shape[0] != shape[1]:
        raise ValueError(f"{name} must be square, not {shape[0]} x {shape[1]}")


def check_size(kind: str, size: int) -> None:
    """`kind` is "nodes" or "entries". Traced code checks them when it runs."""
    if not is_compiling() and type(size) is int and size > SIZE_LIMIT:
        raise ValueError(f"a graph can have at most {SIZE_LIMIT:,} {kind}, not {size:,}")


def checked_count(name: str, count: Any, least: int) -> int:
    if not isinstance(count, int | torch.SymInt):
        try:
            count = operator.index(count)
        except TypeError:
            raise TypeError(f"{name} must be an integer, not {type(count).__name__}") from None
    if count < least:
        raise ValueError(f"{name} must be at least {least}, not {count}")
    if name in COUNT_LIMITS and count > COUNT_LIMITS[name]:
        raise ValueError(f"{name} can be at most {COUNT_LIMITS[name]:,}, not {count:,}")
    return count
