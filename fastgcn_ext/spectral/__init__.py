"""Signal processing on graphs: the Laplacian's spectrum, filters on it, and smoothness."""

from fastgcn_ext.spectral.chebyshev import ChebyshevFilter, chebyshev_coefficients
from fastgcn_ext.spectral.fourier import MOST_FOURIER_NODES, FourierBasis, exact_filter
from fastgcn_ext.spectral.lanczos import lambda_max
from fastgcn_ext.spectral.responses import heat_kernel, wavelet_bank
from fastgcn_ext.spectral.smoothness import dirichlet_energy, smoothness_penalty

__all__ = [
    "MOST_FOURIER_NODES",
    "ChebyshevFilter",
    "FourierBasis",
    "chebyshev_coefficients",
    "dirichlet_energy",
    "exact_filter",
    "heat_kernel",
    "lambda_max",
    "smoothness_penalty",
    "wavelet_bank",
]
