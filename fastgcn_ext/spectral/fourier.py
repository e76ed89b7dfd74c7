"""The graph Fourier transform, and exact filters on it: O(N^3) to prepare and O(N^2) to apply."""

import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext._modes import lasting
from fastgcn_ext.graph import Graph, laplacian
from fastgcn_ext.graph.checks import check_graph, check_undirected
from fastgcn_ext.spectral.responses import Response, gains_at

MOST_FOURIER_NODES = 10_000


class FourierBasis(torch.nn.Module):
    """L = U diag(frequencies) U^T for an undirected graph. Signals are [N] or [..., N, F].

    `frequencies` rise, and U's columns are `vectors`. Both are part of the state dict: eigenvectors
    are not unique, so weights learnt on a basis may fit no other.
    """

    frequencies: Tensor
    vectors: Tensor

    def __init__(self, g: Graph, normalization: str | None = "sym") -> None:
        super().__init__()
        frequencies, vectors = _eigenpairs(g, normalization)
        self.register_buffer("frequencies", frequencies)
        self.register_buffer("vectors", vectors)

    def transform(self, x: Tensor) -> Tensor:
        """U^T x: the spectrum of x."""
        return _multiply(self.vectors.t(), "x", x)

    def inverse(self, spectrum: Tensor) -> Tensor:
        """U spectrum: the signal with that spectrum."""
        return _multiply(self.vectors, "spectrum", spectrum)

    def filter(self, x: Tensor, response: Response | Tensor) -> Tensor:
        """U g(Lambda) U^T x, for a function g or its values. A bank's results are stacked first."""
        spectrum = self.transform(x)
        gains = gains_at(self.frequencies, response).to(spectrum.dtype)
        if x.dim() == 1:
            return self.inverse((gains * spectrum).unsqueeze(-1)).squeeze(-1)
        gains = gains.reshape(*gains.shape[:-1], *(1,) * (x.dim() - 2), gains.size(-1), 1)
        return self.inverse(gains * spectrum)

    def extra_repr(self) -> str:
        return f"nodes={len(self.frequencies)}"


def exact_filter(
    g: Graph, x: Tensor, response: Response, normalization: str | None = "sym"
) -> Tensor:
    """U g(Lambda) U^T x. To filter more than once, keep a `FourierBasis`."""
    return FourierBasis(g, normalization).filter(x, response)


@lasting
def _eigenpairs(g: Graph, normalization: str | None) -> tuple[Tensor, Tensor]:
    weights = check_graph(g)
    nodes = g.shape[0]
    if nodes > MOST_FOURIER_NODES:
        raise ValueError(
            f"the Fourier basis of {nodes:,} nodes is a dense {nodes:,} x {nodes:,} matrix, and "
            f"the limit is {MOST_FOURIER_NODES:,} nodes: use spectral.ChebyshevFilter or "
            "nn.ChebConv, whose cost is linear in the edges"
        )
    if normalization not in ("sym", None):
        raise ValueError(
            f"a Fourier basis needs normalization 'sym' or None, not {normalization!r}"
        )
    if weights.requires_grad:
        raise ValueError(
            "a Fourier basis has no gradient for edge weights: detach them, or use "
            "spectral.ChebyshevFilter"
        )
    check_undirected(g, "a Fourier basis")
    l = laplacian(g, normalization)
    sources, targets = l.edge_index
    values = l.values
    matrix = values.new_zeros(nodes, nodes).index_put_((targets, sources), values, accumulate=True)
    frequencies, vectors = torch.linalg.eigh(matrix)
    # Rounding can make a zero negative, where a response such as the square root is undefined.
    return frequencies.clamp(min=0) if (weights >= 0).all() else frequencies, vectors


def _multiply(matrix: Tensor, name: str, x: Tensor) -> Tensor:
    if isinstance(x, Tensor) and x.dim() == 1:
        return _multiply(matrix, name, x.unsqueeze(1)).squeeze(1)
    _checks.check_features(name, x, len(matrix), matrix.device)
    # With the batch folded into the columns, it is one matrix product and not one for each signal.
    by_node = x.movedim(-2, 0)
    return (matrix.to(x.dtype) @ by_node.flatten(1)).view(by_node.shape).movedim(0, -2)
