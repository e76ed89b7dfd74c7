"""Tensors of a given shape that lie in memory in unusual ways. Some repeat their elements."""

import torch


def reversed_strides(tensor):
    order = tuple(reversed(range(tensor.dim())))
    return tensor.permute(order).contiguous().permute(order)


def _inside(tensor, shape, index):
    """A copy inside a larger tensor, whose other elements would spoil any result."""
    junk = float("nan") if tensor.is_floating_point() else -1
    return tensor.new_full(shape, junk)[index].view(tensor.shape).copy_(tensor)


def gaps(tensor):
    return _inside(tensor, (*tensor.shape, 2), (..., 1))


def padded(tensor):
    return _inside(tensor, [size + 2 for size in tensor.shape], (slice(1, -1),) * tensor.dim())


def odd_offset(tensor):
    return _inside(tensor, (tensor.numel() + 2,), slice(1, -1))


def odd_byte(tensor):
    if not tensor.numel():
        return tensor
    memory = bytearray(b"\0" + tensor.flatten().contiguous().view(torch.uint8).numpy().tobytes())
    return torch.frombuffer(memory, dtype=tensor.dtype, offset=1).view(tensor.shape)


def negated(tensor):
    """As the imaginary part of a conjugate is: the memory holds the opposite numbers."""
    return tensor if tensor.dtype is torch.bool else torch._neg_view(-tensor)


def _with_strides(tensor, strides):
    return tensor.contiguous().as_strided(tensor.shape, strides)


def one_element(tensor):
    return _with_strides(tensor, (0,) * tensor.dim())


def expanded_first(tensor):
    return tensor[:1].expand(tensor.shape) if tensor.dim() else tensor


def expanded_last(tensor):
    return tensor[..., :1].expand(tensor.shape) if tensor.dim() else tensor


def overlapping(tensor):
    """Sliding windows, as `unfold` makes."""
    return _with_strides(tensor, (1,) * tensor.dim())


LAYOUTS = {
    layout.__name__: layout
    for layout in (
        *(reversed_strides, gaps, padded, odd_offset, odd_byte, negated),
        *(one_element, expanded_first, expanded_last, overlapping),
    )
}
