"""The Laplacian's largest eigenvalue, from above."""

import math

import torch
from torch import Tensor

from fastgcn_ext.graph import Graph, laplacian
from fastgcn_ext.graph.checks import asymmetry, check_graph, fixed_probe
from fastgcn_ext.graph.normalise import check_normalization

# The estimate is raised by this share, and falls short by more with at most this probability.
_PADDING = 0.01
_RISK = 1e-6


@torch.no_grad()
def lambda_max(g: Graph, normalization: str | None = "sym") -> float:
    """The largest eigenvalue of `laplacian(g, normalization)`, overestimated by at most 1%.

    Too small a value would make the Chebyshev recurrence explode. The result is repeatable, and
    torch's random state is untouched. For a directed graph it bounds the eigenvalues' real parts.
    """
    check_graph(g)
    check_normalization(normalization)
    if g.shape[0] == 0:
        return 0.0
    # "rw" has the eigenvalues of "sym", whose matrix is symmetric.
    l = laplacian(g, None if normalization is None else "sym")
    scale = float(l.values.abs().max()) or 1.0  # squares could overflow
    ritz = scale * _ritz_values(l.with_values(l.values / scale))
    lowest, highest = min(float(ritz[0]), 0.0), max(float(ritz[-1]), 0.0)
    padded = highest + _PADDING * (highest - lowest)
    padded = float(f"{padded:.6g}")  # the last digits depend on the number of threads
    is_at_most_two = normalization is not None and bool((g.values >= 0).all())
    return min(padded, 2.0) if is_at_most_two else padded


def _step_count(nodes: int) -> int:
    """Enough for any spectrum, by the bound of Kuczynski and Wozniakowski (1992)."""
    return math.ceil((math.log(1.648 * math.sqrt(nodes) / _RISK) / math.sqrt(_PADDING) + 1) / 2)


def _ritz_values(l: Graph) -> Tensor:
    """Lanczos's estimates of the eigenvalues of (l + l^T) / 2, in rising order."""
    vector = fixed_probe(l)
    noise = 100 * torch.finfo(vector.dtype).eps
    is_symmetric = asymmetry(l) <= noise

    previous = torch.zeros_like(vector)
    diagonal, beside = [], [0.0]
    for _ in range(_step_count(len(vector))):
        new = l @ vector if is_symmetric else (l @ vector + l.t() @ vector) / 2
        diagonal.append(float(new.sub_(previous, alpha=beside[-1]) @ vector))
        length = float(new.sub_(vector, alpha=diagonal[-1]).norm())
        if length <= noise * max(map(abs, diagonal)):  # every eigenvalue has been found
            break
        beside.append(length)
        previous, vector = vector, new.div_(length)
    tridiagonal = torch.tensor(diagonal, dtype=torch.float64).diag()
    tridiagonal += torch.tensor(beside[1 : len(diagonal)], dtype=torch.float64).diag(-1)
    return torch.linalg.eigvalsh(tridiagonal, UPLO="L")
