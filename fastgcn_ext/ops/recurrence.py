"""The three-term recurrence, upward and (Clenshaw's) downward, each written once.

A `step(k, x, terms)` is a product that makes the k-th vector. Callers choose whether it is
differentiable, where it writes, and what else happens in the same pass.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from torch import Tensor

from fastgcn_ext._native import Terms

Step = Callable[[int, Tensor, Terms], Tensor]


class Polynomials(NamedTuple):
    """P_0 = 1, P_1 = first * t, and P_k = later * t * P_(k-1) + older * P_(k-2)."""

    first: float
    later: float
    older: float


FAMILIES = {
    "chebyshev": Polynomials(1.0, 2.0, -1.0),
    "second-kind": Polynomials(2.0, 2.0, -1.0),
    "monomial": Polynomials(1.0, 1.0, 0.0),
}
CHEBYSHEV = FAMILIES["chebyshev"]


def ascend(step: Step, x: Tensor, count: int, family: Polynomials) -> Iterator[Tensor]:
    """P_0 x, ..., P_(count-1) x."""
    older, old = None, x
    yield x
    for k in range(1, count):
        alpha = family.first if k == 1 else family.later
        older, old = old, step(k, old, Terms(alpha, older, family.older))
        yield old


def descend(step: Step, top: Tensor, count: int, family: Polynomials) -> Tensor:
    """The sum of P_k c_k, where `top` is the last c_k and step k adds c_k to its result."""
    older, old = None, top
    for k in range(count - 2, -1, -1):
        alpha = family.first if k == 0 else family.later
        older, old = old, step(k, old, Terms(alpha, older, family.older))
    return old


def adding(terms: Terms, w: Tensor, bias: Tensor | None = None) -> Terms:
    return Terms(terms.alpha, terms.z, terms.beta, w, bias)
