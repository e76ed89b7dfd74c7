"""The best that plain torch offers: its CSR products, and layers written by hand around them."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import scipy.sparse as sp
import torch
from torch import Tensor

from fastgcn_ext.profiling.timing import Contender, race

Product = Callable[[Tensor], Tensor]

_FORMS: dict[str, tuple[torch.dtype, Callable[[Tensor, Tensor], Tensor]]] = {
    "int32 matmul": (torch.int32, torch.matmul),
    "int32 sum": (torch.int32, lambda a, x: torch.sparse.mm(a, x, "sum")),
    "int32 vector": (torch.int32, lambda a, x: torch.mv(a, x[:, 0]).unsqueeze_(1)),
    "int64 matmul": (torch.int64, torch.matmul),
    "int64 sum": (torch.int64, lambda a, x: torch.sparse.mm(a, x, "sum")),
}


def to_torch(matrix: sp.csr_array, like: Tensor, index: torch.dtype = torch.int32) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        return torch.sparse_csr_tensor(
            torch.from_numpy(matrix.indptr).to(like.device, index),
            torch.from_numpy(matrix.indices).to(like.device, index),
            torch.from_numpy(matrix.data).to(like),
            matrix.shape,
            check_invariants=False,
        )


def product(matrix: sp.csr_array, like: Tensor, form: str) -> Product:
    index, multiply = _FORMS[form]
    return partial(multiply, to_torch(matrix, like, index))


def product_contenders(
    matrix: sp.csr_array,
    x: Tensor,
    work: Callable[[Product], Tensor] | None = None,
    fits: Callable[[str, int], bool] = lambda who, need: True,
) -> Iterator[Contender]:
    """`matrix @ x`, or other `work` built on that product, in each form that torch has for x."""

    def contender(form: str) -> Contender:
        multiply = product(matrix, x, form)
        return Contender("torch", lambda: [work(multiply) if work else multiply(x)], form)

    def need(form: str) -> int:
        """Wide indices are a copy, which torch narrows again for each call."""
        return (16 if _FORMS[form][0] is torch.int64 else 4) * matrix.nnz + 2 * x.nbytes

    return (contender(form) for form in _forms_for(x) if fits(f"torch {form}", need(form)))


def fastest_form(matrix: sp.csr_array, x: Tensor) -> str:
    return race(product_contenders(matrix, x), x.device, budget=0.05)["torch"].variant


def _forms_for(x: Tensor) -> list[str]:
    on_cpu = x.device.type == "cpu"
    has_library = not on_cpu or x.element_size() >= 4  # MKL has no half types
    usable = {"matmul": has_library, "sum": on_cpu, "vector": has_library and x.shape[1] == 1}
    return [form for form in _FORMS if usable[form.split()[1]]]


class _Propagate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, multiply: Product, multiply_transposed: Product) -> Tensor:
        ctx.multiply_transposed = multiply_transposed
        return multiply(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return ctx.multiply_transposed(grad.contiguous()), None, None


def propagation(matrix: sp.csr_array, transposed: sp.csr_array, like: Tensor, form: str) -> Product:
    """A differentiable product on a matrix and its transpose, both built once."""
    forward, backward = product(matrix, like, form), product(transposed, like, form)
    return lambda x: _Propagate.apply(x, forward, backward)


def layer_bytes(entries: int, in_bytes: int, out_bytes: int, K: int) -> int:
    """About what a layer takes: two matrices with wide indices, its terms and their gradients."""
    return 32 * entries + (3 * K + 2) * in_bytes + 2 * out_bytes


def gcn_propagating_first(propagate: Product, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.nn.functional.linear(propagate(x), weight, bias)


def gcn_propagating_last(propagate: Product, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return propagate(torch.nn.functional.linear(x, weight)).add_(bias)


def chebyshev_terms(propagate_twice: Product, x: Tensor, K: int) -> Iterator[Tensor]:
    """T_0 x to T_(K-1) x, given the product with 2 L, which saves a pass over every later term."""
    previous, current = x, x
    yield x
    for k in range(1, K):
        step = propagate_twice(current)
        previous, current = current, step.mul_(0.5) if k == 1 else step.sub_(previous)
        yield current


def chebyshev_layer(
    propagate_twice: Product, x: Tensor, weights: Sequence[Tensor], bias: Tensor, stacked: bool
) -> Tensor:
    """A dense product a term, or one on all terms side by side. A batch rides in the columns."""
    nodes, channels = x.shape[-2:]
    columns = x.movedim(-2, 0).contiguous().view(nodes, -1)
    terms = (t.view(-1, channels) for t in chebyshev_terms(propagate_twice, columns, len(weights)))
    if stacked:
        out = torch.addmm(bias, torch.cat(list(terms), 1), torch.cat(list(weights), 1).T)
    else:
        out = torch.addmm(bias, next(terms), weights[0].T)
        for term, weight in zip(terms, weights[1:], strict=True):
            out.addmm_(term, weight.T)
    return out.view(nodes, *x.shape[:-2], -1).movedim(0, -2)
