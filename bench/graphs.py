"""The graphs of the side-by-side benchmark."""

import functools
from collections.abc import Callable
from pathlib import Path

import scipy.sparse as sp
import torch

from fastgcn_ext.data import generators
from fastgcn_ext.profiling import sources

Loader = Callable[[], sp.csr_array]

_GENERATED: dict[str, Loader] = {
    "community": lambda: generators.community(200_000, 3_000_000),
    "grid": lambda: generators.grid(512, 512),
    "rmat": lambda: generators.rmat(1 << 17, 2_000_000),
}
_GENERATED_FOR_A_GPU: dict[str, Loader] = {
    "reddit-sized": lambda: generators.community(233_000, 115_000_000),
    "products-sized": lambda: generators.community(2_400_000, 124_000_000),
    "grid-2048": lambda: generators.grid(2048, 2048),
}


def catalogue(data_dir: Path | None, device: torch.device) -> dict[str, Loader]:
    """The SciPy files in `data_dir`/graphs, then generated graphs of a size to suit `device`."""
    files = sorted((data_dir / "graphs").glob("*.npz")) if data_dir else []
    loaders = {path.stem: functools.partial(_load, path) for path in files}
    generated = _GENERATED if device.type == "cpu" else _GENERATED_FOR_A_GPU
    return {name: functools.cache(load) for name, load in {**loaders, **generated}.items()}


def _load(path: Path) -> sp.csr_array:
    return sources.load(str(path)).subject(torch.device("cpu")).adjacency
