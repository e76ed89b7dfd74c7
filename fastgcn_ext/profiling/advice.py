"""Changes that might make a graph cheaper, each tried on that graph."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import reverse_cuthill_mckee

import fastgcn_ext as fg
from fastgcn_ext.profiling import footprint
from fastgcn_ext.profiling.kernels import build_graph
from fastgcn_ext.profiling.layers import Layer, Step
from fastgcn_ext.profiling.rows import OURS, Settings, dtype_name
from fastgcn_ext.profiling.subject import Subject
from fastgcn_ext.profiling.timing import Contender, race

_WORTHWHILE, _LEAST_SAVING = 1.15, 5e-5  # a ratio, and seconds: a smaller gain may be noise
_LARGEST_RCM_DEGREE = 50_000  # SciPy sorts each node's neighbours by insertion
_PROBED_ROWS = 256


@dataclass(frozen=True)
class Trial:
    change: str
    measured_on: str
    speedup: float | None  # None if it was not tried
    advice: str | None = None  # only if it paid
    skipped: str | None = None


def precision_and_threads(subject: Subject, width: int, settings: Settings) -> list[Trial]:
    layer, work = Layer(width, width), "GCNConv"
    need = footprint.predict(layer, subject.nodes, subject.entries, settings.dtype)
    need += 3 * subject.nodes * width * settings.dtype.itemsize
    if why := settings.shortfall(need, subject.device):
        return [Trial("half precision and fewer threads", work, None, skipped=why)]
    graph, _ = build_graph(subject)

    def step(name: str, dtype: torch.dtype) -> Contender:
        inputs = Step(layer, subject, replace(settings, dtype=dtype))
        return inputs.contender(name, partial(inputs.module, inputs.x, graph))

    ours = step(OURS, settings.dtype)
    changes: list[tuple[Contender, str]] = []
    if settings.dtype.itemsize > 2:
        name = dtype_name(torch.bfloat16)
        how = f"Keep features and weights in {name}, if three digits are enough"
        changes.append((step(name, torch.bfloat16), how))
    if subject.device.type == "cpu":
        threads = torch.get_num_threads()
        for count in sorted({1, threads // 2} - {0, threads}):
            fewer = replace(ours, name=f"{count} of {threads} threads", threads=count)
            changes.append((fewer, f"Call torch.set_num_threads({count})"))
    return _trials(ours, changes, work, subject.device, settings)


def node_orders(subject: Subject, width: int, settings: Settings) -> Iterator[Trial]:
    matrix, work = subject.adjacency, "spmm"
    degrees = np.diff(matrix.indptr)
    orders: dict[str, tuple[Callable[[], np.ndarray], str]] = {
        "degree order": (partial(np.argsort, -degrees, kind="stable"), "by falling degree"),
    }
    if max(degrees.max(), np.bincount(matrix.indices).max()) <= _LARGEST_RCM_DEGREE:
        how = "with scipy.sparse.csgraph.reverse_cuthill_mckee"
        orders["reverse Cuthill-McKee order"] = partial(reverse_cuthill_mckee, matrix), how
    else:
        yield Trial("reverse Cuthill-McKee order", work, None, skipped="too slow with such hubs")
    need = 44 * subject.entries + 3 * subject.nodes * width * settings.dtype.itemsize
    if why := settings.shortfall(need, subject.device):
        yield Trial("node order", work, None, skipped=why)
        return
    product = partial(_product_in_order, subject, width, settings.dtype)
    ours = product(OURS, np.arange(subject.nodes))
    for name, (find_order, how) in orders.items():
        change = product(name, find_order()), f"Renumber the nodes {how}"
        yield from _trials(ours, [change], work, subject.device, settings)
        del change


def _trials(
    ours: Contender,
    changes: list[tuple[Contender, str]],
    work: str,
    device: torch.device,
    settings: Settings,
) -> list[Trial]:
    """Each change comes with the words that say how to make it."""
    excused: dict[str, str] = {}
    found = race([ours, *(change for change, _ in changes)], device, settings.budget, excused)
    trials = [Trial(name, work, None, skipped=why) for name, why in excused.items()]
    for change, how in changes:
        if change.name in found:
            before, after = found[OURS].seconds, found[change.name].seconds
            pays = before >= max(_WORTHWHILE * after, after + _LEAST_SAVING)
            advice = f"{how}: {work} ran {before / after:.1f} times as fast." if pays else None
            trials.append(Trial(change.name, work, before / after, advice))
    return trials


def _product_in_order(
    subject: Subject, width: int, dtype: torch.dtype, name: str, order: np.ndarray
) -> Contender:
    """The product with node `order[i]` renamed i. It returns the same few nodes' rows in any."""
    place = np.empty(len(order), subject.adjacency.indices.dtype)
    place[order] = np.arange(len(order))
    rows = subject.adjacency[order]
    rows.data /= rows.sum(axis=1).max()  # so that no sum overflows a half type
    renamed = sp.csr_array((rows.data, place[rows.indices], rows.indptr), rows.shape)
    del rows
    renamed.sort_indices()
    graph = fg.Graph.from_sparse(renamed).to(subject.device)
    x = subject.features(subject.nodes, width, dtype=dtype)[torch.from_numpy(order.copy())]
    probed = torch.from_numpy(place[:: len(order) // _PROBED_ROWS + 1]).to(subject.device)
    return Contender(name, lambda: [fg.spmm(graph, x).index_select(0, probed)])
