"""The documented formulas in float64, as sums over stored entries, differentiated by torch."""

from dataclasses import dataclass, replace

import torch

# P_1 = first * t, and P_k = later * t * P_(k-1) + older * P_(k-2).
FAMILIES = {"chebyshev": (1, 2, -1), "second-kind": (2, 2, -1), "monomial": (1, 1, 0)}


@dataclass(frozen=True)
class Reading:
    """The freedom that an implementation has. It shows only in how far a NaN or Inf spreads."""

    skips_zero_loops: bool = False
    projects_first: bool = False


READINGS = [Reading(skips, first) for skips in (False, True) for first in (False, True)]


@dataclass(frozen=True)
class Entries:
    sources: torch.Tensor
    targets: torch.Tensor
    values: torch.Tensor
    shape: tuple[int, int]
    reading: Reading

    def __matmul__(self, x):
        if x.dim() == 1:
            return (self @ x[:, None])[:, 0]
        gathered = x.index_select(-2, self.sources)
        terms = self.values[:, None] * gathered
        if self.reading.skips_zero_loops:
            kept = (~self.is_loop | (self.values != 0))[:, None]
            terms = torch.where(kept, self.values[:, None] * gathered.where(kept, 0), 0)
        zeros = x.new_zeros(*x.shape[:-2], self.shape[0], x.size(-1))
        return zeros.index_add(-2, self.targets, terms)

    @property
    def is_loop(self):
        return self.sources == self.targets

    def t(self):
        return replace(self, sources=self.targets, targets=self.sources, shape=self.shape[::-1])

    def with_values(self, values):
        return replace(self, values=values)

    def with_diagonal(self, diagonal):
        nodes = torch.arange(self.shape[0])
        sources, targets = torch.cat([self.sources, nodes]), torch.cat([self.targets, nodes])
        values = torch.cat([self.values, diagonal.expand(len(nodes))])
        return replace(self, sources=sources, targets=targets, values=values)

    def without_loops(self):
        return self.with_values(self.values.where(~self.is_loop, 0))

    def row_sums(self):
        return self.values.new_zeros(self.shape[0]).index_add(0, self.targets, self.values)

    def scaled(self, left, right):
        return self.with_values(left[self.targets] * self.values * right[self.sources])

    def dense(self):
        zeros = self.values.new_zeros(self.shape)
        return zeros.index_put((self.targets, self.sources), self.values, accumulate=True)


def entries(reading, edges, values, rows, columns=None):
    values = torch.ones(edges.size(1), dtype=torch.float64) if values is None else values
    return Entries(*edges.long(), values, (rows, rows if columns is None else columns), reading)


def power(degrees, exponent):
    """Zero at a zero degree."""
    return degrees.where(degrees != 0, 1).pow(exponent).where(degrees != 0, 0)


def gcn_norm(a, fill=1.0, loops="summed"):
    """A node's own `loops` are "summed", count by their "last", or are "added" to `fill`."""
    if fill is not None:
        diagonal = torch.full(a.shape[:1], fill, dtype=torch.float64)
        if loops != "added":
            at = a.is_loop.nonzero()[:, 0]
            if loops == "last":
                at = at[list({int(a.sources[i]): n for n, i in enumerate(at)}.values())]
            nodes = a.sources[at]
            diagonal = diagonal.index_fill(0, nodes, 0).index_add(0, nodes, a.values[at])
            a = a.without_loops()
        a = a.with_diagonal(diagonal)
    scale = power(a.row_sums(), -0.5)
    return a.scaled(scale, scale)


def laplacian(a, normalization="sym"):
    a = a.without_loops()
    degrees = a.t().row_sums()
    ones = torch.ones_like(degrees)
    if normalization is None:
        return a.scaled(-ones, ones).with_diagonal(degrees)
    if normalization == "rw":
        return a.scaled(-ones, power(degrees, -1)).with_diagonal(ones)
    return a.scaled(-power(degrees, -0.5), power(degrees, -0.5)).with_diagonal(ones)


def scaled_laplacian(a, normalization="sym", lambda_max=None):
    l = laplacian(a, normalization)
    if lambda_max is None:
        lambda_max = 2 * l.values.max() if len(l.values) else 0
    values = l.values * power(torch.as_tensor(lambda_max, dtype=torch.float64) / 2, -1)
    return l.with_values(values - (torch.arange(len(values)) >= len(a.values)).double())


def basis(l, x, count, polynomials="chebyshev"):
    first, later, older = FAMILIES[polynomials]
    terms = [x, first * (l @ x)]
    while len(terms) < count:
        terms.append(later * (l @ terms[-1]) + (older * terms[-2] if older else 0))
    return torch.stack(terms[:count])


def series(l, addends, polynomials="chebyshev"):
    """The sum of P_k(l) addends[k]."""
    return sum(basis(l, addend, k + 1, polynomials)[k] for k, addend in enumerate(addends))


def cheb_filter(l, x, coefficients, polynomials="chebyshev"):
    if coefficients.dim() == 2:
        return torch.stack([cheb_filter(l, x, row, polynomials) for row in coefficients])
    if l.reading.projects_first:
        return series(l, [factor * x for factor in coefficients], polynomials)
    terms = basis(l, x, len(coefficients), polynomials)
    return sum(factor * term for factor, term in zip(coefficients, terms, strict=True))


def gcn_conv(a, x, weight, bias=None):
    out = a @ (x @ weight) if a.reading.projects_first else (a @ x) @ weight
    return out if bias is None else out + bias


def cheb_conv(l, x, weights, bias=None):
    if l.reading.projects_first:
        out = series(l, [x @ weight for weight in weights])
    else:
        terms = basis(l, x, len(weights))
        out = sum(term @ weight for term, weight in zip(terms, weights, strict=True))
    return out if bias is None else out + bias
