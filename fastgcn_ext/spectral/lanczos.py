"""The Laplacian's largest eigenvalue, from above."""

import math
import sys
from collections.abc import Iterator

import numpy as np
import torch

from fastgcn_ext._native import Terms
from fastgcn_ext.graph import Graph, laplacian
from fastgcn_ext.graph.checks import asymmetry, check_graph, fixed_probes
from fastgcn_ext.graph.normalise import check_normalization

# The estimate is raised by this share. Each of the two rules for stopping has this risk that it
# still falls short.
_PADDING = 0.01
_RISK = 0.5e-6
_STEPS_BETWEEN_LOOKS = 6


@torch.no_grad()
def lambda_max(g: Graph, normalization: str | None = "sym") -> float:
    """The largest eigenvalue of `laplacian(g, normalization)`, overestimated by at most 1%.

    Too small a value would make the Chebyshev recurrence explode. The result is repeatable, and
    torch's random state is untouched. For a directed graph it bounds the eigenvalues' real parts.
    """
    weights = check_graph(g)
    check_normalization(normalization)
    if (nodes := g.shape[0]) == 0:
        return 0.0
    ceiling = 2.0 if normalization is not None and (weights >= 0).all() else math.inf
    # "rw" has the eigenvalues of "sym", whose matrix is symmetric.
    l = laplacian(g, None if normalization is None else "sym")
    for unit, diagonal, beside in _lanczos(l):
        lowest, highest = _extreme_eigenvalues(diagonal, beside)
        padded = highest + _PADDING * (highest - lowest)
        if unit * padded >= ceiling or _is_above_spectrum(padded, diagonal, beside, nodes):
            break
    return min(float(f"{unit * padded:.6g}"), ceiling)  # later digits depend on the thread count


def _lanczos(l: Graph) -> Iterator[tuple[float, list[float], list[float]]]:
    """Every few steps, a unit and the tridiagonal form of (l + l^T) / 2 in that unit."""
    vector = fixed_probes(l, 1)
    eps = torch.finfo(vector.dtype).eps
    is_symmetric = asymmetry(l) <= eps ** (2 / 3)
    parts = [l] if is_symmetric else [l, l.t()]
    # In this unit, squares neither overflow nor vanish.
    unit = max(sys.float_info.min, *(float((part @ vector).abs().max()) for part in parts))

    new, length = None, 0.0
    diagonal: list[float] = []
    beside: list[float] = []
    for steps_left in reversed(range(_most_steps(len(vector)))):
        for part, carried in zip(parts, (-length, 1.0), strict=False):
            new = part.product(vector, Terms(1 / unit / len(parts), new, carried))
        assert new is not None
        diagonal.append(float(new.view(-1) @ vector.view(-1)))
        length = float(torch.linalg.vector_norm(new.sub_(vector, alpha=diagonal[-1])))
        has_found_all = length <= 100 * eps * max(map(abs, diagonal))
        beside.append(0.0 if has_found_all else length)
        if has_found_all or steps_left % _STEPS_BETWEEN_LOOKS == 0:
            yield unit, diagonal, beside
        vector, new = new.div_(length), vector


def _most_steps(nodes: int) -> int:
    """Enough for any spectrum, by the bound of Kuczynski and Wozniakowski (1992)."""
    return math.ceil((math.log(1.648 * math.sqrt(nodes) / _RISK) / math.sqrt(_PADDING) + 1) / 2)


def _extreme_eigenvalues(diagonal: list[float], beside: list[float]) -> tuple[float, float]:
    """Of the tridiagonal matrix, widened to include 0."""
    from scipy.linalg import eigvalsh_tridiagonal

    found = eigvalsh_tridiagonal(np.array(diagonal), np.array(beside[:-1]), lapack_driver="sterf")
    return min(float(found[0]), 0.0), max(float(found[-1]), 0.0)


def _is_above_spectrum(top: float, diagonal: list[float], beside: list[float], nodes: int) -> bool:
    """Whether an eigenvalue above `top` could have hidden only from an unlucky start vector.

    The Lanczos polynomials p_k are orthonormal and rise past their roots, so that eigenvector's
    share of the start is at most 1 / |p(top)|. A share below s has a chance below s sqrt(2N / pi).
    """
    if beside[-1] == 0:
        return True
    older, old, squares = 0.0, 1.0, 1.0
    for middle, before, after in zip(diagonal, [0.0, *beside], beside, strict=False):
        older, old = old, ((top - middle) * old - before * older) / after
        squares += old * old
    return squares * _RISK**2 >= 2 * nodes / math.pi
