"""Which of torch's modes a call runs under. The package's use of torch's private API is here."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _has_storage,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

P = ParamSpec("P")
T = TypeVar("T")

PLAIN_TYPES = (Tensor, torch.nn.Parameter)

profiled = torch._C._profiler._RecordFunctionFast
below_autograd = torch._C._AutoDispatchBelowAutograd


def is_plain(*tensors: Tensor | None) -> bool:
    """Whether nothing traces or transforms this call, so that kernels may be called directly."""
    if (
        is_dynamo_compiling()
        or _are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or _len_torch_dispatch_stack()  # fake tensors and export among them
        or _is_tracing()
    ):
        return False
    for tensor in tensors:
        if tensor is None:
            continue
        if type(tensor) not in PLAIN_TYPES or tensor.is_meta:
            return False
        # Autograd makes batched and all-zero gradients that have no memory.
        if type(tensor) is Tensor and (not _has_storage(tensor) or tensor._is_zerotensor()):
            return False
    return True


def plain_apply(function: type[torch.autograd.Function]) -> Callable[..., Tensor]:
    """`function.apply` for plain calls, without its costly look for transforms."""
    return super(torch.autograd.Function, function).apply  # type: ignore[misc]


def needs_grad(*tensors: Tensor | None) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor is not None and tensor.requires_grad:
                return True
    return False


def may_need_derivative(*tensors: Tensor | None) -> bool:
    return forward_ad._current_level >= 0 or needs_grad(*tensors)


def autocast_dtype(device: torch.device) -> torch.dtype | None:
    if torch._C._is_any_autocast_enabled() and torch.is_autocast_enabled(device.type):
        return torch.get_autocast_dtype(device.type)
    return None


def is_capturing(device: torch.device) -> bool:
    """Whether work on the device is being recorded into a CUDA graph."""
    if device.type != "cuda":
        return False
    with torch.cuda.device(device):
        return torch.cuda.is_current_stream_capturing()


def outside_transforms(tensor: Tensor) -> AbstractContextManager[Any]:
    """Suspends `torch.func`, which cannot open a CSR tensor, if the tensor is no part of it."""
    is_transformed = torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    return nullcontext() if is_transformed else torch._C._DisableFuncTorch()


def is_leaving_python() -> bool:
    """Whether this call is being recorded for a runtime that has only torch's own ops."""
    return torch.jit.is_tracing() or (
        torch.compiler.is_exporting() and torch.onnx.is_in_onnx_export()
    )


def has_hooks(module: torch.nn.Module, counting_global: bool = True) -> bool:
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or (counting_global and torch.nn.modules.module._has_any_global_hook())
    )


def lasting(make: Callable[P, T]) -> Callable[P, T]:
    """Runs `make` outside inference mode, so that later training may save its tensors."""

    @functools.wraps(make)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if torch.compiler.is_compiling() or not torch.is_inference_mode_enabled():
            return make(*args, **kwargs)
        with torch.inference_mode(False), torch.no_grad():
            return make(*args, **kwargs)

    return wrapper
