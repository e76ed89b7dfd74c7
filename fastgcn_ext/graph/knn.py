"""The k-nearest-neighbour graph of points."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext.graph.graph import Graph

_LARGEST_EXPONENT = 490
_SPARE_CANDIDATES = 4
_BLOCK = 1 << 21  # pairs of points compared at a time


def knn_graph(points: Any, k: int, sigma: float | None = None) -> Graph:
    """Joins each of the points [N, D] to its k nearest, both ways, with weight exp(-d^2 / sigma^2).

    By default `sigma` is the mean distance to the k-th neighbour; `math.inf` gives unit weights.
    """
    device = points.device if isinstance(points, Tensor) else "cpu"
    k = _checks.checked_count("k", k, 1)
    points = _checked_points(points, k)
    if sigma is not None and not sigma > 0:
        raise ValueError(f"sigma must be positive, not {sigma}")

    # Scaling by a power of two is exact, and keeps squares from overflowing or vanishing.
    nodes, shift = len(points), _LARGEST_EXPONENT - np.frexp(np.abs(points).max())[1]
    distances, neighbours = _nearest(np.ldexp(points, shift), k + 1)
    distances = np.ldexp(distances, -shift)
    # Among coinciding points, a point need not be its own first neighbour, nor be listed at all.
    is_other = neighbours != np.arange(nodes)[:, None]
    is_other[is_other.all(axis=1), -1] = False
    sigma = float(sigma or distances[:, -1].mean() or math.inf)
    own, other = is_other.nonzero()[0], neighbours[is_other]

    both_ways = np.concatenate([own * nodes + other, other * nodes + own])
    keys, first = np.unique(both_ways, return_index=True)
    lengths = torch.from_numpy(distances[is_other][first % len(own)])
    weights = torch.exp(-(lengths / sigma).square())
    edge_index = torch.from_numpy(np.stack([keys % nodes, keys // nodes]))
    return Graph.from_edge_index(edge_index, weights, nodes).to(device)


def _checked_points(points: Any, k: int) -> np.ndarray:
    if isinstance(points, Tensor):
        _checks.check_tensor("points", points)
    else:
        points = np.asarray(points)
    if points.ndim != 2 or points.shape[1] == 0:
        raise ValueError(f"points must have shape [N, D] with D > 0, not {list(points.shape)}")
    if k >= len(points):
        raise ValueError(f"k must be less than the number of points, {len(points)}, not {k}")
    _checks.check_size("nodes", len(points))
    _checks.check_size("entries", k * len(points))
    _checks.check_real("points", points)
    if isinstance(points, Tensor):
        points = points.cpu().double().numpy(force=True)
    points = points.astype(np.float64, copy=False)
    if not (is_finite := np.isfinite(points).all(axis=1)).all():
        raise ValueError(f"point {is_finite.argmin()} has a coordinate that is NaN or infinite")
    return points


def _nearest(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances to each point's `count` nearest, itself included, and their numbers."""
    nodes, dimensions = points.shape
    # A tree saves work only while there are more points than ways to halve every axis.
    if dimensions < max(8, math.log2(nodes) - 2) or count + _SPARE_CANDIDATES > nodes:
        return _search_tree(points, points, count)
    distances, neighbours, is_sure = _compare_all(torch.from_numpy(points), count)
    if not is_sure.all():
        distances[~is_sure], neighbours[~is_sure] = _search_tree(points, points[~is_sure], count)
    return distances, neighbours


def _search_tree(points: np.ndarray, queries: np.ndarray, count: int) -> Any:
    import scipy.spatial

    return scipy.spatial.KDTree(points).query(queries, count, workers=torch.get_num_threads())


def _compare_all(points: Tensor, count: int) -> list[np.ndarray]:
    """Shortlists by dot products, then measures. Also says where rounding cannot have misled."""
    centred = points - points.mean(0)
    squares = centred.square().sum(1)
    rounding = 8 * (points.size(1) + 4) * torch.finfo(points.dtype).eps * squares.max()
    listed = count + _SPARE_CANDIDATES
    rows = max(1, _BLOCK // max(len(points), listed * points.size(1)))
    found = []
    for first in range(0, len(points), rows):
        block = slice(first, first + rows)
        scores = torch.addmm(squares, centred[block], centred.t(), alpha=-2)
        scores, candidates = scores.topk(listed, largest=False)
        gaps = points[candidates] - points[block, None]
        distances, places = gaps.norm(dim=2).topk(count, largest=False)
        is_sure = distances[:, -1].square() + rounding <= scores[:, -1] + squares[block]
        found.append((distances, candidates.gather(1, places), is_sure))
    return [torch.cat(parts).numpy() for parts in zip(*found, strict=True)]
