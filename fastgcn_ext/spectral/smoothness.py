"""How much a signal varies along edges. Both measures take x of shape [N] or [..., N, F].

They give one value for each signal of a batch, in float32 or, for float64 signals, in float64.
"""

import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext._native import accumulator
from fastgcn_ext.functional import spmm
from fastgcn_ext.graph import Graph, gcn_norm, laplacian
from fastgcn_ext.graph.checks import check_is_graph


def smoothness_penalty(g: Graph, x: Tensor) -> Tensor:
    """tr(x^T (D - A) x): half the sum of A_ij |x_i - x_j|^2, which also defines it if directed."""

    def make() -> Graph:
        l = laplacian(g, None)
        # Its rows sum to the out-degrees less the in-degrees; D must hold the mean of the two.
        imbalance = l.row_sums()
        ones = torch.ones_like(imbalance)
        return l.scaled(ones, ones, -imbalance / 2)

    check_is_graph(g)
    return _quadratic_form(g.derived("smoothness", make), x)


def dirichlet_energy(g: Graph, x: Tensor) -> Tensor:
    """tr(x^T (I - gcn_norm(g)) x), which falls to zero as GCN layers smooth x out."""

    def make() -> Graph:
        a = gcn_norm(g)
        ones = torch.ones(a.shape[0], dtype=a.dtype, device=a.device)
        return a.scaled(-ones, ones, ones)

    check_is_graph(g)
    return _quadratic_form(g.derived("dirichlet", make), x)


def _quadratic_form(l: Graph, x: Tensor) -> Tensor:
    _checks.check_floats("x", x, l.device)
    # For a smooth signal nearly all of the sum cancels, so it needs the graph's wide type.
    wide = x.to(l.dtype)
    terms = wide * spmm(l, wide)
    return terms.sum(0 if x.dim() == 1 else (-2, -1)).to(accumulator(x.dtype))
