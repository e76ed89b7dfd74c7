"""Pooling and unpooling on the tree that `coarsen` makes. Fake nodes never count."""

import math

import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext._modes import is_plain, lasting
from fastgcn_ext._native import accumulator
from fastgcn_ext.graph import Graph
from fastgcn_ext.ops.guards import make_pattern


class _TreeLayer(torch.nn.Module):
    real: Tensor
    _known: tuple[Tensor, Graph] | None = None  # a copy of `real`, and its `_members`

    def __init__(self, real: Tensor, size: int = 2) -> None:
        """`real` is `coarsening.real[level]` of the finer level; `size` is a power of two."""
        super().__init__()
        _checks.check_tensor("real", real)
        if real.dtype is not torch.bool or real.dim() != 1:
            raise TypeError("real must be a vector of booleans, such as coarsening.real[0]")
        self.size = size = _checks.checked_count("size", size, 1)
        _checks.check_size("nodes", len(real))
        if size & (size - 1):
            raise ValueError(f"size must be a power of two, not {size}")
        if len(real) % size:
            raise ValueError(f"{len(real)} nodes make no groups of {size}: coarsen by more levels")
        self.register_buffer("real", real.clone())

    def extra_repr(self) -> str:
        return f"nodes={len(self.real)}, size={self.size}"

    def _check(self, x: Tensor, nodes: int) -> None:
        _checks.check_features("x", x, nodes, self.real.device)

    def _real_in_group(self) -> Tensor:
        return self.real.view(-1, self.size).sum(1)

    def _members(self, x: Tensor) -> Graph | None:
        """The matrix that sums each cluster's real nodes, where it costs no wait to look it up."""
        real, known = self.real, self._known
        if not (x.is_cpu and is_plain(x, real)):
            return None
        if known is None or not torch.equal(known[0], real):
            self._known = known = _membership(real, self.size)
        return known[1]


class MaxPool(_TreeLayer):
    """[..., N, F] to [..., N / size, F]: the largest value among each cluster's real nodes."""

    def forward(self, x: Tensor) -> Tensor:
        self._check(x, len(self.real))
        shape = (*x.shape[:-2], len(self.real) // self.size, x.size(-1))
        if x.numel() == 0:
            return x.reshape(shape)
        # As channels-last images of width 1, which torch pools without a copy.
        images = _fill(x, self.real, -math.inf).reshape(-1, len(self.real), 1, x.size(-1))
        pooled = torch.nn.functional.max_pool2d(images.permute(0, 3, 1, 2), (self.size, 1))
        return _fill(pooled.permute(0, 2, 3, 1).reshape(shape), self._real_in_group() > 0, 0)


class MeanPool(_TreeLayer):
    """[..., N, F] to [..., N / size, F]: the mean over each cluster's real nodes."""

    def forward(self, x: Tensor) -> Tensor:
        self._check(x, len(self.real))
        counts = self._real_in_group().clamp(min=1).unsqueeze(1)
        wide = x.to(accumulator(x.dtype))
        if (members := self._members(x)) is not None:
            sums = members @ wide
        else:
            sums = _fill(wide, self.real, 0).unflatten(-2, (len(counts), self.size)).sum(-2)
        return sums.div_(counts).to(x.dtype)


class Unpool(_TreeLayer):
    """[..., N / size, F] to [..., N, F]: each cluster's value at all of its real nodes."""

    def forward(self, x: Tensor) -> Tensor:
        self._check(x, len(self.real) // self.size)
        if (members := self._members(x)) is not None:
            return members.t() @ x
        return _fill(x.repeat_interleave(self.size, -2), self.real, 0)


@lasting
def _membership(real: Tensor, size: int) -> tuple[Tensor, Graph]:
    nodes = real.nonzero().squeeze(1)
    pattern = make_pattern(torch.stack([nodes, nodes // size]), (len(real) // size, len(real)))
    return real.clone(), Graph(pattern, None)


def _fill(x: Tensor, real: Tensor, value: float) -> Tensor:
    return torch.where(real.unsqueeze(1), x, value)
