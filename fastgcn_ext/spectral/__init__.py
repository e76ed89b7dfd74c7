"""Signal processing on graphs: the Laplacian's spectrum, filters on it, and smoothness."""

from fastgcn_ext.spectral.fourier import MOST_FOURIER_NODES, FourierBasis, exact_filter
from fastgcn_ext.spectral.lanczos import lambda_max
from fastgcn_ext.spectral.smoothness import dirichlet_energy, smoothness_penalty

__all__ = [
    "MOST_FOURIER_NODES",
    "FourierBasis",
    "dirichlet_energy",
    "exact_filter",
    "lambda_max",
    "smoothness_penalty",
]
