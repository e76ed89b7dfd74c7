"""Any frequency response as a polynomial of the Laplacian, at a cost linear in the edges."""

import math

import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext.functional import cheb_filter
from fastgcn_ext.graph import Graph, scaled_laplacian
from fastgcn_ext.graph.checks import check_graph, check_undirected
from fastgcn_ext.graph.normalise import check_normalization
from fastgcn_ext.spectral import lanczos
from fastgcn_ext.spectral.responses import Response, gains_at

# Far more samples than terms, so that higher terms do not alias onto those that are kept.
_LEAST_SAMPLES = 2048


def chebyshev_coefficients(response: Response, K: int, lambda_max: float = 2.0) -> Tensor:
    """The first K terms of the response's Chebyshev series on [0, lambda_max]: [K] or [M, K].

    They are float64, on the CPU, and differentiable in any tensor that the response uses.
    """
    count = _checks.checked_count("K", K, 1)
    if not callable(response):
        raise TypeError(f"response must be a function, not {type(response).__name__}")
    if not 0 <= lambda_max < math.inf:
        raise ValueError(f"lambda_max must be finite and not negative, not {lambda_max}")
    samples = max(4 * count, _LEAST_SAMPLES)
    angles = (torch.arange(samples, dtype=torch.float64, device="cpu") + 0.5) * math.pi / samples
    gains = gains_at(lambda_max * (angles.cos() + 1) / 2, response)
    if not gains.numel():  # a bank without filters, which the FFT refuses
        return gains[:, :count]
    # The cosine transform of the gains: the Fourier transform of their mirrored sequence, shifted.
    mirrored = torch.fft.rfft(torch.cat([gains, gains.flip(-1)], -1))[..., :count]
    orders = torch.arange(count, dtype=torch.float64, device="cpu")
    series = (mirrored * torch.exp(orders * (-0.5j * math.pi / samples))).real / samples
    return series / (1 + (orders == 0))


class ChebyshevFilter:
    """A response, or a bank of them on one recurrence, approximated with K terms.

    Call it on a signal [N] or [..., N, F]; a bank's results are stacked first. `lambda_max` is
    estimated unless it is given, and must not be less than the largest eigenvalue.
    """

    def __init__(
        self,
        g: Graph,
        response: Response,
        K: int = 30,
        normalization: str | None = "sym",
        lambda_max: float | None = None,
    ) -> None:
        # Otherwise frequencies may lie off [0, lambda_max], where the series diverges.
        weights = check_graph(g)
        check_normalization(normalization)
        check_undirected(g, "a frequency response")
        if (weights < 0).any():
            raise ValueError("a Chebyshev approximation needs edge weights of at least 0")
        _checks.checked_count("K", K, 1)  # ahead of the costly estimate
        self.lambda_max = lanczos.lambda_max(g, normalization) if lambda_max is None else lambda_max
        self.coefficients = chebyshev_coefficients(response, K, self.lambda_max)
        self._graph, self._normalization = g, normalization

    def __call__(self, x: Tensor) -> Tensor:
        l = scaled_laplacian(self._graph, self._normalization, self.lambda_max)
        return cheb_filter(l, x, self.coefficients.to(l.device, l.dtype))
