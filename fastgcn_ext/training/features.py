"""Scaling features for training."""

import math
from typing import Any, get_args

import numpy as np
import scipy.sparse

from fastgcn_ext.data.dataset import Features
from fastgcn_ext.training.recipe import Scaling

_DENSEST_SPARSE = 0.25
_FLOAT32_MAX, _SQUARABLE = float(np.finfo(np.float32).max), 1e140
_BLOCK = 1 << 16  # values taken to float64 at a time, so that the features are never copied whole


def normalized(features: Features, scaling: Scaling) -> Features:
    """Scaled float32 features, sparse if they are mostly zeros.

    "rows" sum to 1 in absolute value, which suits word counts; "columns" get unit variance, and
    zero mean unless they are sparse. "auto" takes rows for sparse features with no negative value.
    """
    if scaling not in get_args(Scaling):
        raise ValueError(f"normalize must be auto, rows, columns or none, not {scaling!r}")
    x: Any = features
    lowest, highest = float(x.min()), float(x.max())
    if (largest := max(-lowest, highest)) > (_FLOAT32_MAX if scaling == "none" else _SQUARABLE):
        raise ValueError(f"a feature of size {largest:g} would overflow; scale the features down")
    was_sparse = scipy.sparse.issparse(x)
    sparse = (x.nnz if was_sparse else np.count_nonzero(x)) <= _DENSEST_SPARSE * math.prod(x.shape)
    if scaling == "auto":
        scaling = "rows" if sparse and lowest >= 0 else "columns"
    if sparse:
        return _scale_sparse(scipy.sparse.csr_array(x, dtype=np.float64), scaling)
    return _scale_dense(x.toarray() if was_sparse else x, scaling)


def _scale_sparse(x: scipy.sparse.csr_array, scaling: Scaling) -> scipy.sparse.csr_array:
    if scaling == "rows":
        x = x * _row_factors(x)
    elif scaling == "columns":
        x = x * _reciprocal(np.sqrt((x * x).mean(axis=0)))
    return x.tocsr().astype(np.float32)


def _scale_dense(x: np.ndarray, scaling: Scaling) -> np.ndarray:
    if scaling == "none":
        return np.array(x, np.float32, order="C")
    step = max(1, _BLOCK // x.shape[1])
    blocks = [slice(start, start + step) for start in range(0, len(x), step)]
    out = np.empty(x.shape, np.float32)
    if scaling == "rows":
        for rows in blocks:
            out[rows] = x[rows] * _row_factors(x[rows].astype(np.float64))
        return out
    mean = x.mean(axis=0, dtype=np.float64)
    variance = sum(np.square(x[rows] - mean).sum(axis=0) for rows in blocks) / len(x)
    # A constant column would otherwise become its mean's rounding error, blown up.
    factors = _reciprocal(np.sqrt(variance)) * (x.max(axis=0) > x.min(axis=0))
    for rows in blocks:
        out[rows] = (x[rows] - mean) * factors
    return out


def _row_factors(x: Features) -> np.ndarray:
    return _reciprocal(abs(x).sum(axis=1))[:, None]


def _reciprocal(values: np.ndarray) -> np.ndarray:
    return 1 / np.where(values == 0, 1, values)
