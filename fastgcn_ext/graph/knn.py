"""The k-nearest-neighbour graph of points."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext.graph.graph import Graph


def knn_graph(points: Any, k: int, sigma: float | None = None) -> Graph:
    """Joins each of the points [N, D] to its k nearest, both ways, with weight exp(-d^2 / sigma^2).

    By default `sigma` is the mean distance to the k-th neighbour; `math.inf` gives unit weights.
    """
    import scipy.spatial

    device = points.device if isinstance(points, Tensor) else "cpu"
    points = _checked_points(points)
    nodes = len(points)
    if _checks.checked_count("k", k, 1) >= nodes:
        raise ValueError(f"k must be less than the number of points, {nodes}, not {k}")
    if sigma is not None and not sigma > 0:
        raise ValueError(f"sigma must be positive, not {sigma}")

    tree = scipy.spatial.KDTree(points)
    distances, neighbours = tree.query(points, k + 1, workers=torch.get_num_threads())
    # Among coinciding points, a point need not be its own first neighbour, nor be listed at all.
    is_other = neighbours != np.arange(nodes)[:, None]
    is_other[is_other.all(axis=1), -1] = False
    sigma = sigma or distances[:, -1].mean() or math.inf
    own, other = is_other.nonzero()[0], neighbours[is_other]

    both_ways = np.concatenate([own * nodes + other, other * nodes + own])
    keys, first = np.unique(both_ways, return_index=True)
    weights = np.exp(-np.square(distances[is_other][first % len(own)] / sigma))
    edge_index = torch.from_numpy(np.stack([keys % nodes, keys // nodes]))
    return Graph.from_edge_index(edge_index, torch.from_numpy(weights), nodes).to(device)


def _checked_points(points: Any) -> np.ndarray:
    if isinstance(points, Tensor):
        points = points.detach().cpu().double().resolve_neg()
    points = np.asarray(points, dtype=np.float64)
    if points.ndim != 2 or points.shape[1] == 0:
        raise ValueError(f"points must have shape [N, D] with D > 0, not {list(points.shape)}")
    if not (is_finite := np.isfinite(points).all(axis=1)).all():
        raise ValueError(f"point {is_finite.argmin()} has a coordinate that is NaN or infinite")
    return points
