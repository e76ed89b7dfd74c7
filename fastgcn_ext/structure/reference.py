"""The two primitives in torch alone, for devices without kernels."""

import torch
from torch import Tensor

from fastgcn_ext._native import Csr, Terms, accumulator


def product(csr: Csr, values: Tensor, diagonal: Tensor | None, x: Tensor, terms: Terms) -> Tensor:
    x = x.to(values.dtype)
    rows = torch.repeat_interleave(csr.offsets.diff())
    if csr.order is not None:
        rows = csr.order[rows]
    y = x.new_zeros((*x.shape[:-2], csr.shape[0], x.size(-1)))
    y.index_add_(-2, rows, values[:, None] * x.index_select(-2, csr.columns))
    if diagonal is not None:
        y += diagonal[:, None] * x
    y *= terms.alpha
    if terms.z is not None and terms.beta != 0:
        y.add_(terms.z, alpha=terms.beta)
    if terms.w is not None:
        y += terms.w if terms.gamma is None else terms.gamma * terms.w.to(y.dtype)
    return y if terms.bias is None else y + terms.bias


def edge_dot(edges: Tensor, g: Tensor, x: Tensor) -> Tensor:
    dtype = accumulator(x.dtype)
    products = g.to(dtype).index_select(-2, edges[1]) * x.to(dtype).index_select(-2, edges[0])
    return products.movedim(-2, 0).flatten(1).sum(1)
