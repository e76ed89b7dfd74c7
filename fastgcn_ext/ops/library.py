"""Registering an op so that every mode of torch differentiates it correctly."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _modes
from fastgcn_ext._modes import is_plain

LIBRARY = torch.library.Library("fastgcn", "DEF")


def define(
    schema: str,
    kernel: Callable[..., Any],
    fake: Callable[..., Any],
    vmap: Callable[..., Any] | None = None,
) -> Any:
    # The kernels look their pattern up by content, which a CUDA graph could not replay.
    tags = (torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe)
    name = LIBRARY.define(schema, tags=tags)
    LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    op = getattr(torch.ops.fastgcn, name).default

    def one_by_one(info: Any, dims: Any, *args: Any) -> tuple[Tensor, int]:
        return map_samples(op, info.batch_size, dims, args)

    torch.library.register_fake(op, fake, lib=LIBRARY)
    torch.library.register_vmap(op, vmap or one_by_one, lib=LIBRARY)
    return op


def differentiable(op: Any, kernel: Callable[..., Any], rules: type) -> Callable[..., Any]:
    """Gives the op the `setup_context`, `backward` and `jvp` of `rules`.

    `torch.library.register_autograd` would give silent zeros in forward mode and fail under
    `torch.func`. The result is the op, less the dispatcher's cost when a call is plain.
    """
    defaults = [argument.default_value for argument in op._schema.arguments]

    def forward(*args: Any) -> Any:
        return kernel(*args) if is_plain(*_tensors(args)) else _modes.call_next_level(op, *args)

    bases = rules, _modes.OneLevelFunction
    function = type(rules.__name__, bases, {"forward": staticmethod(forward)})

    # Always recorded: compiled code enters forward mode in a way that Python cannot see.
    def autograd_kernel(*args: Any) -> Any:
        return _modes.apply_at_this_level(function, *args, *defaults[len(args) :])

    def call(*args: Any) -> Any:
        tensors = _tensors(args)
        if not is_plain(*tensors):
            return op(*args)
        return autograd_kernel(*args) if _modes.needs_grad(*tensors) else kernel(*args)

    LIBRARY.impl(op, autograd_kernel, "Autograd")
    return call


def map_samples(
    op: Callable[..., Tensor], size: int, dims: Sequence[int | None], args: Sequence[Any]
) -> tuple[Tensor, int]:
    """The vmap rule of last resort: one call for each sample."""
    results = [
        op(*(a if dim is None else a.select(dim, i) for a, dim in zip(args, dims, strict=True)))
        for i in range(size)
    ]
    return torch.stack(results), 0


def _tensors(args: Sequence[Any]) -> list[Tensor]:
    return [arg for arg in args if isinstance(arg, Tensor)]
