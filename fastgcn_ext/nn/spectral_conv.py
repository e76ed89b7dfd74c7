"""Convolutions whose filters are learnt in the graph's Fourier basis, after Bruna et al. (2014)."""

import math

import numpy as np
import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext.spectral.fourier import FourierBasis

_CUBIC = 3


class _FourierConv(torch.nn.Module):
    def __init__(
        self, in_channels: int, out_channels: int, basis: FourierBasis, count: int, bias: bool
    ) -> None:
        super().__init__()
        self.in_channels = _checks.checked_count("in_channels", in_channels, 1)
        self.out_channels = _checks.checked_count("out_channels", out_channels, 1)
        self.basis = basis
        self.weight = torch.nn.Parameter(torch.empty(count, in_channels, out_channels))
        self.bias = torch.nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = math.sqrt(6 / (self.in_channels + self.out_channels))
        torch.nn.init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def responses(self) -> Tensor:
        """[N, F_in, F_out]: the gains at each frequency."""
        return self.weight

    def forward(self, x: Tensor) -> Tensor:
        nodes = len(self.basis.frequencies)
        _checks.check_features("x", x, nodes, self.weight.device)
        if x.size(-1) != self.in_channels:
            raise ValueError(f"x has {x.size(-1)} features, but the layer takes {self.in_channels}")
        # With the batch folded into the columns, each of the three steps is one dense product.
        by_node = x.movedim(-2, 0)
        batch = math.prod(x.shape[:-2])
        spectrum = self.basis.transform(by_node.flatten(1)).view(nodes, batch, self.in_channels)
        filtered = self.basis.inverse((spectrum @ self.responses().to(x.dtype)).flatten(1))
        out = filtered.view(*by_node.shape[:-1], self.out_channels).movedim(0, -2).contiguous()
        return out if self.bias is None else out + self.bias.to(out.dtype)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}"


class NonParametricConv(_FourierConv):
    """A free matrix of gains for each frequency. x is [..., N, F] on the basis's graph."""

    def __init__(
        self, in_channels: int, out_channels: int, basis: FourierBasis, bias: bool = True
    ) -> None:
        super().__init__(in_channels, out_channels, basis, len(_frequencies(basis)), bias)


class SplineFilterConv(_FourierConv):
    """Gains that are cubic B-splines of the frequency, with K evenly spaced control points."""

    splines: Tensor

    def __init__(
        self, in_channels: int, out_channels: int, basis: FourierBasis, K: int, bias: bool = True
    ) -> None:
        count = _checks.checked_count("K", K, _CUBIC + 1)
        super().__init__(in_channels, out_channels, basis, count, bias)
        self.register_buffer("splines", _splines(_frequencies(basis), count))

    def responses(self) -> Tensor:
        return torch.tensordot(self.splines.to(self.weight.dtype), self.weight, 1)


def _frequencies(basis: FourierBasis) -> Tensor:
    if not isinstance(basis, FourierBasis):
        raise TypeError(f"basis must be a spectral.FourierBasis, not {type(basis).__name__}")
    return basis.frequencies


def _splines(frequencies: Tensor, count: int) -> Tensor:
    """[N, count]: each B-spline at each frequency."""
    from scipy.interpolate import BSpline

    if not len(frequencies):
        return frequencies.new_zeros(0, count)
    points = frequencies.cpu().double().numpy()
    points = (points - points.min()) / (np.ptp(points) or 1)
    knots = np.pad(np.linspace(0, 1, count - _CUBIC + 1), _CUBIC, "edge")
    return frequencies.new_tensor(BSpline.design_matrix(points, knots, _CUBIC).toarray())
