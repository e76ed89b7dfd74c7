"""Which of torch's modes a call runs under. The package's use of torch's private API is here."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _AutoDispatchBelowAutograd,
    _has_storage,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch._C._functorch import get_unwrapped, is_functorch_wrapped_tensor, is_gradtrackingtensor
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction as OneLevelFunction
from torch.compiler import is_dynamo_compiling

P = ParamSpec("P")
T = TypeVar("T")

PLAIN_TYPES = (Tensor, torch.nn.Parameter)

profiled = torch._C._profiler._RecordFunctionFast
without_transforms = temporarily_clear_interpreter_stack


def is_plain(*tensors: Tensor | None) -> bool:
    """Whether nothing traces or transforms this call, so that kernels may be called directly."""
    if _is_recorded() or _are_functorch_transforms_active():
        return False
    for tensor in tensors:
        if tensor is None:
            continue
        if type(tensor) not in PLAIN_TYPES or tensor.is_meta:
            return False
        # Autograd makes batched and all-zero gradients that have no memory.
        if type(tensor) is Tensor and (not _has_storage(tensor) or tensor._is_zerotensor()):
            return False
    return forward_ad._current_level < 0 or not any(map(_has_tangent, tensors))


def is_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def _is_recorded() -> bool:
    # Fake tensors and export are among the dispatch modes.
    return is_dynamo_compiling() or _len_torch_dispatch_stack() > 0 or _is_tracing()


def _has_tangent(tensor: Tensor | None) -> bool:
    return tensor is not None and forward_ad.unpack_dual(tensor).tangent is not None


def untracked(*tensors: Any) -> list[Any] | None:
    """The bare tensors, if the call runs under `torch.func` and they are constants to it.

    Work on them can be done `without_transforms`, and kept for later calls.
    """
    if _is_recorded() or not _are_functorch_transforms_active():
        return None
    bare = []
    for tensor in tensors:
        while tensor is not None and (is_functorch_wrapped_tensor(tensor) or tensor.requires_grad):
            may_vary = tensor.is_floating_point() and is_forward_mode()
            if may_vary or tensor.requires_grad or not is_gradtrackingtensor(tensor):
                return None
            tensor = get_unwrapped(tensor)
        bare.append(tensor)
    return bare


def is_compiling_first_order() -> bool:
    """Whether `torch.compile` traces this call, and guards on all that could differentiate it."""
    return (
        is_dynamo_compiling()
        and not torch.compiler._is_exporting_flag  # torch 2.11 traces is_exporting() as True
        and not _are_functorch_transforms_active()
        and not is_forward_mode()
    )


def apply_at_this_level(function: type[OneLevelFunction], *args: Any) -> Any:
    """Records `function` as torch's own ops do: for the innermost transform alone, if any."""
    with enable_single_level_autograd_function():
        return function.apply(*args)  # type: ignore[attr-defined]


def call_next_level(op: Callable[..., T], *args: Any) -> T:
    """From inside such a function, which turns off the modes that outer transforms need."""
    with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True), _AutoDispatchBelowAutograd():
        return op(*args)


def plain_apply(function: type[torch.autograd.Function]) -> Callable[..., Tensor]:
    """`function.apply` for plain calls, without its costly look for transforms."""
    return super(torch.autograd.Function, function).apply  # type: ignore[misc]


def needs_grad(*tensors: Tensor | None) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor is not None and tensor.requires_grad:
                return True
    return False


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
    return nullcontext() if is_functorch_wrapped_tensor(tensor) else torch._C._DisableFuncTorch()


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
