"""Benchmarks of the kernels alone, on a graph that is prepared beforehand."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

import fastgcn_ext as fg
from fastgcn_ext._native import accumulator
from fastgcn_ext.profiling import torch_peer
from fastgcn_ext.profiling.rows import OURS, TORCH, Row, Settings, Work, measure
from fastgcn_ext.profiling.subject import Subject
from fastgcn_ext.profiling.timing import Contender, timed


@dataclass(frozen=True)
class Prepared:
    """One operator as our `Graph` and as the peers' matrix."""

    subject: Subject
    graph: fg.Graph
    matrix: sp.csr_array
    seconds: float  # from the edges to a graph that is ready to multiply


def prepare_gcn(subject: Subject) -> Prepared:
    graph, seconds = _prepare(subject, fg.gcn_norm)
    return Prepared(subject, graph, subject.gcn_operator(), seconds)


def prepare_chebyshev(subject: Subject) -> Prepared:
    graph, seconds = _prepare(subject, fg.scaled_laplacian)
    return Prepared(subject, graph, subject.chebyshev_operator(), seconds)


def build_graph(subject: Subject) -> tuple[fg.Graph, float]:
    """The subject as a `Graph`, and the time that took from an `edge_index`."""
    edges = subject.list_edges(np.int32)
    return timed(lambda: fg.Graph.from_edge_index(*edges, subject.nodes), subject.device)


def _prepare(subject: Subject, normalise: Callable[[fg.Graph], fg.Graph]) -> tuple[fg.Graph, float]:
    graph, building = build_graph(subject)
    operator, normalising = timed(lambda: normalise(graph), subject.device)
    column = torch.ones(subject.nodes, 1, device=subject.device)
    first, second = (timed(lambda: operator @ column, subject.device)[1] for _ in range(2))
    return operator, building + normalising + max(0.0, first - second)


def product_row(
    prepared: Prepared,
    width: int,
    settings: Settings,
    others: Callable[[Tensor], Iterable[Contender]] = lambda x: (),
) -> Row:
    """`fg.spmm` beside torch, and beside any `others` that multiply the same x."""
    x = prepared.subject.features(prepared.subject.nodes, width, dtype=settings.dtype)
    skipped: dict[str, str] = {}
    fits = partial(settings.admits, device=x.device, skipped=skipped)

    def contenders() -> Iterator[Contender]:
        yield Contender(OURS, lambda: [fg.spmm(prepared.graph, x)])
        if TORCH in settings.peers:
            yield from torch_peer.product_contenders(prepared.matrix, x, fits=fits)
        yield from others(x)

    row = _measure(Work("spmm", f"F={width}", width), prepared, settings, contenders())
    row.skipped |= skipped
    if TORCH in row.peers and not row.skipped:  # the hand-written layers need not race them again
        kind = width, x.dtype, torch.get_num_threads()
        prepared.subject.torch_forms[kind] = row.peers[TORCH].variant
    return row


def edge_dot_row(subject: Subject, width: int, settings: Settings) -> Row:
    """The gradient of edge values, beside torch's sampled product and its gathered one."""
    g, x = (subject.features(subject.nodes, width, dtype=settings.dtype, seed=s) for s in (1, 0))
    # Row by row, which is the order of a CSR result.
    edges = Subject(subject.name, subject.adjacency.T, subject.device).edges[0].flip(0)
    skipped: dict[str, str] = {}

    def gathered() -> list[Tensor]:
        return [torch.linalg.vecdot(g.index_select(0, edges[1]), x.index_select(0, edges[0]))]

    def contenders() -> Iterator[Contender]:
        yield Contender(OURS, lambda: [torch.ops.fastgcn.edge_dot(edges, g, x)])
        if TORCH not in settings.peers:
            return
        if x.element_size() >= 4:
            mask = torch_peer.to_torch(subject.adjacency, x)
            sample = partial(torch.sparse.sampled_addmm, mask, g, x.T, beta=0)
            yield Contender(TORCH, lambda: [sample().values()], "sampled_addmm")
        if settings.admits(f"{TORCH} gather", 3 * subject.entries * x[0].nbytes, x.device, skipped):
            yield Contender(TORCH, gathered, "gather")

    return measure(Work("edge_dot", f"F={width}", width), subject, settings, contenders(), skipped)


def chebyshev_rows(prepared: Prepared, width: int, K: int, settings: Settings) -> Iterator[Row]:
    """The recurrence (`fg.cheb_basis`) and Clenshaw's (`fg.cheb_filter`), beside plain loops."""
    x = prepared.subject.features(prepared.subject.nodes, width, dtype=settings.dtype)
    factors = [1 / (k + 1) for k in range(K)]
    coefficients = torch.tensor(factors, dtype=accumulator(x.dtype), device=x.device)

    def basis(twice: torch_peer.Product) -> Tensor:
        return torch.stack(list(torch_peer.chebyshev_terms(twice, x, K)))

    def filtered(twice: torch_peer.Product) -> Tensor:
        terms = torch_peer.chebyshev_terms(twice, x, K)
        total = next(terms) * factors[0]
        for factor, term in zip(factors[1:], terms, strict=True):
            total.add_(term, alpha=factor)
        return total

    for name, ours, theirs in [
        ("cheb_basis", lambda: [fg.cheb_basis(prepared.graph, x, K)], basis),
        ("cheb_filter", lambda: [fg.cheb_filter(prepared.graph, x, coefficients)], filtered),
    ]:
        peers = torch_peer.product_contenders(2 * prepared.matrix, x, theirs)
        contenders = chain([Contender(OURS, ours)], peers if TORCH in settings.peers else ())
        work = Work(name, f"F={width} K={K}", width, products=K - 1)
        yield _measure(work, prepared, settings, contenders)


def _measure(
    work: Work, prepared: Prepared, settings: Settings, contenders: Iterable[Contender]
) -> Row:
    row = measure(work, prepared.subject, settings, contenders)
    row.preparation_seconds = prepared.seconds
    return row
