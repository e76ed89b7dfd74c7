"""Fast GCN and ChebNet layers for PyTorch."""

import importlib
import pkgutil
from typing import Any

# In a checkout this folder shadows the installed package, which alone has the compiled modules.
__path__ = pkgutil.extend_path(__path__, __name__)

from fastgcn_ext import composite_ops, nn  # noqa: F401
from fastgcn_ext.functional import cheb_basis, cheb_conv, cheb_filter, gcn_conv, spmm
from fastgcn_ext.graph import Graph, gcn_norm, laplacian, scaled_laplacian
from fastgcn_ext.structure.cache import clear_cache

__version__ = "0.2.0"

__all__ = [
    "Graph",
    "cheb_basis",
    "cheb_conv",
    "cheb_filter",
    "clear_cache",
    "gcn_conv",
    "gcn_norm",
    "laplacian",
    "nn",
    "scaled_laplacian",
    "spmm",
]

# Loaded on first use, so that importing the package costs no more than importing torch.
_LAZY_MODULES = ("data", "distributed", "models", "pyg", "spectral")
_LAZY_FUNCTIONS = {  # name: module
    "coarsen": "coarsening",
    "knn_graph": "graph.knn",
    "lambda_max": "spectral",
    "read_graph": "data.readers",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _LAZY_FUNCTIONS:
        return getattr(importlib.import_module(f"{__name__}.{_LAZY_FUNCTIONS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
