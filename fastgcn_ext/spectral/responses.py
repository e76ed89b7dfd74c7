"""Frequency responses: functions of the Laplacian's eigenvalues."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _checks

Response = Callable[[Tensor], Any]
"""Maps a vector of frequencies to one gain for each, or to M rows of gains for a bank."""

# The wavelets cover frequencies down to this share of the largest; the low-pass takes the rest.
_LOWEST_SHARE = 1 / 20


def heat_kernel(time: Any) -> Response:
    """exp(-time * lambda): diffusion for that long. Several times make a bank."""
    times = torch.as_tensor(time, dtype=torch.float64)
    if (times < 0).any():
        raise ValueError(f"heat cannot diffuse for a negative time, {float(times.min())}")

    def response(frequencies: Tensor) -> Tensor:
        frequencies = _floating(frequencies)
        return torch.exp(-times.to(frequencies).unsqueeze(-1) * frequencies)

    return response


def wavelet_bank(lambda_max: float, scales: int = 4) -> Response:
    """The bank of Hammond, Vandergheynst and Gribonval (2011): a low-pass, then `scales` wavelets.

    The wavelets run from coarse to fine.
    """
    if not 0 < lambda_max < math.inf:
        raise ValueError(f"lambda_max must be finite and positive, not {lambda_max}")
    lowest = lambda_max * _LOWEST_SHARE
    count = _checks.checked_count("scales", scales, 1)
    dilations = torch.logspace(
        math.log10(2 / lowest), math.log10(1 / lambda_max), count, dtype=torch.float64
    )

    def response(frequencies: Tensor) -> Tensor:
        frequencies = _floating(frequencies)
        peak = _band_pass(frequencies.new_tensor(2 - 1 / math.sqrt(3)))
        low_pass = peak * torch.exp(-((frequencies / (0.6 * lowest)) ** 4))
        wavelets = _band_pass(torch.outer(dilations.to(frequencies), frequencies))
        return torch.vstack([low_pass, wavelets])

    return response


def _floating(frequencies: Tensor) -> Tensor:
    return frequencies.to(torch.result_type(frequencies, 1.0))


def _band_pass(t: Tensor) -> Tensor:
    """t^2 below 1 and 4 / t^2 above 2, joined smoothly by a cubic."""
    cubic = 1 + (t - 1) * (t - 2) * (t - 3)
    return torch.where(t < 1, t**2, torch.where(t > 2, 4 / t.clamp(min=2) ** 2, cubic))


def gains_at(frequencies: Tensor, response: Response | Tensor) -> Tensor:
    """The values of a response, checked: [N] or [M, N]."""
    gains = response(frequencies.clone()) if callable(response) else response
    _checks.check_real("a response's gains", gains)
    gains = torch.as_tensor(gains, dtype=frequencies.dtype, device=frequencies.device)
    count = len(frequencies)
    if gains.dim() == 0:
        gains = gains.expand(count)
    if gains.dim() > 2 or gains.size(-1) != count:
        raise ValueError(
            f"a response at {count} frequencies must have shape [{count}] or [M, {count}], "
            f"not {list(gains.shape)}"
        )
    if not gains.isfinite().all():
        first = (~gains.isfinite()).nonzero()[0, -1]
        raise ValueError(f"the response is not finite at frequency {float(frequencies[first]):.3g}")
    return gains
