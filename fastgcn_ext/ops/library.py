"""Registering an op so that every mode of torch differentiates it correctly."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext._modes import below_autograd, may_need_derivative

LIBRARY = torch.library.Library("fastgcn", "DEF")


def define(schema: str, kernel: Callable[..., Any], fake: Callable[..., Any]) -> None:
    # The kernels look their pattern up by content, which a CUDA graph could not replay.
    tags = (torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe)
    name = LIBRARY.define(schema, tags=tags)
    LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(f"fastgcn::{name}", fake, lib=LIBRARY)


def differentiate(name: str, function: type[torch.autograd.Function], defaults: Any = ()) -> None:
    """Routes the op through `function`, whose trailing arguments have the given defaults.

    `torch.library.register_autograd` would give silent zeros in forward mode and fail under
    `torch.func`. A `Function` is right in both, provided that it meets a transform before the
    dispatcher does, which is what the second registration is for.
    """
    op = getattr(torch.ops.fastgcn, name).default
    arity = len(op._schema.arguments)

    def apply(*args: Any) -> Tensor:
        missing = arity - len(args)
        return function.apply(*args, *defaults[len(defaults) - missing :])

    def autograd_kernel(*args: Any) -> Tensor:
        if may_need_derivative(*(arg for arg in args if isinstance(arg, Tensor))):
            return apply(*args)
        with below_autograd():
            return op(*args)

    LIBRARY.impl(name, autograd_kernel, "Autograd")
    LIBRARY.impl(name, apply, "FuncTorchDynamicLayerFrontMode")


def map_samples(
    op: Callable[..., Tensor], size: int, dims: Sequence[int | None], args: Sequence[Any]
) -> tuple[Tensor, int]:
    """The vmap rule of last resort: one call for each sample."""
    results = [
        op(*(a if dim is None else a.select(dim, i) for a, dim in zip(args, dims, strict=True)))
        for i in range(size)
    ]
    return torch.stack(results), 0
