"""Argument checks. Kernels trust their input, so every door to them passes through these."""

import operator
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext._native import DTYPE_CODES


def check_tensor(name: str, tensor: Any) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if tensor.layout is not torch.strided:
        raise TypeError(f"{name} must be a dense tensor, not {tensor.layout}")


def check_device(name: str, tensor: Tensor, device: torch.device) -> None:
    if tensor.device != device:
        raise ValueError(f"{name} is on {tensor.device}, but the graph is on {device}")


def check_floats(name: str, tensor: Any, device: torch.device) -> None:
    is_dense = isinstance(tensor, Tensor) and tensor.layout is torch.strided
    if not (is_dense and tensor.dtype in DTYPE_CODES and tensor.device == device):
        check_tensor(name, tensor)
        check_device(name, tensor, device)
        raise TypeError(f"{name} must be float16, bfloat16, float32 or float64, not {tensor.dtype}")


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


def checked_count(name: str, count: Any, least: int) -> int:
    if not isinstance(count, int | torch.SymInt):
        try:
            count = operator.index(count)
        except TypeError:
            raise TypeError(f"{name} must be an integer, not {type(count).__name__}") from None
    if count < least:
        raise ValueError(f"{name} must be at least {least}, not {count}")
    return count
