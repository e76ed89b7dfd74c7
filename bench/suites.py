"""What the side-by-side benchmark measures, and the lead that each suite aims for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import cusparse_peer
import mkl_peer
import torch
from epoch import epoch_row
from graphs import Loader

import fastgcn_ext as fg
from fastgcn_ext.data import generators
from fastgcn_ext.data.citation import generated_citations
from fastgcn_ext.data.planetoid import load_planetoid
from fastgcn_ext.profiling import kernels
from fastgcn_ext.profiling.layers import Layer, layer_row, learnable_weights_row, new_graph_row
from fastgcn_ext.profiling.rows import HAND_WRITTEN, PYG, TORCH, Row, Settings
from fastgcn_ext.profiling.subject import Subject
from fastgcn_ext.profiling.timing import Contender, using_threads
from fastgcn_ext.profiling.units import count

ALL_THREADS, OUR_FP32 = "all threads", "our fp32"


@dataclass(frozen=True)
class Plan:
    """What the command line chose. Empty filters leave each suite its own graphs and widths."""

    device: torch.device
    settings: Settings
    catalogue: dict[str, Loader]
    graph_filter: Sequence[str] = ()
    width_filter: Sequence[int] = ()
    data_dir: Path | None = None

    def wants(self, graph: str) -> bool:
        return not self.graph_filter or any(part in graph for part in self.graph_filter)

    def subjects(self) -> Iterator[Subject]:
        for name, load in self.catalogue.items():
            if self.wants(name):
                yield Subject(name, load(), self.device)

    def widths(self, *usual: int) -> Sequence[int]:
        return self.width_filter or usual

    def layers(self, *usual: Layer) -> Sequence[Layer]:
        if not self.width_filter:
            return usual
        terms = dict.fromkeys(layer.K for layer in usual)
        return [Layer(width, width, K) for K in terms for width in self.width_filter]


def spmm(plan: Plan) -> Iterator[Row]:
    on_cpu = plan.device.type == "cpu"
    widths = (1, 7, 16, 33, 64, 128, 512) if on_cpu else (16, 33, 64, 100, 128, 256)
    vendor = mkl_peer if on_cpu else cusparse_peer
    for prepared in map(kernels.prepare_gcn, plan.subjects()):
        direct = [partial(vendor.contenders, prepared.matrix)] * (
            vendor.NAME in plan.settings.peers
        )
        for width in plan.widths(*widths):
            yield kernels.product_row(prepared, width, plan.settings, *direct)


def one_thread(plan: Plan) -> Iterator[Row]:
    if plan.device.type != "cpu":
        return
    threads = torch.get_num_threads()

    def on_all(graph: fg.Graph, x: torch.Tensor) -> list[Contender]:
        return [Contender(ALL_THREADS, lambda: [fg.spmm(graph, x)], threads=threads)]

    for prepared in map(kernels.prepare_gcn, plan.subjects()):
        for width in plan.widths(64):
            others = partial(on_all, prepared.graph)
            with using_threads(1):
                row = kernels.product_row(prepared, width, plan.settings, others)
            yield row


def half(plan: Plan) -> Iterator[Row]:
    def in_fp32(graph: fg.Graph, x: torch.Tensor) -> list[Contender]:
        wide = x.float()
        return [Contender(OUR_FP32, lambda: [fg.spmm(graph, wide)])]

    dtypes = [torch.bfloat16] if plan.device.type == "cpu" else [torch.bfloat16, torch.float16]
    for prepared in map(kernels.prepare_gcn, plan.subjects()):
        for dtype in dtypes:
            settings = replace(plan.settings, dtype=dtype, peers=())
            for width in plan.widths(128):
                others = partial(in_fp32, prepared.graph)
                row = kernels.product_row(prepared, width, settings, others)
                yield replace(row, shape=f"{row.shape} {row.dtype}")


def on_every_graph(make_row: Callable[..., Row], *layers: Layer) -> Callable[[Plan], Iterator[Row]]:
    return lambda plan: (
        make_row(layer, subject, plan.settings)
        for subject in plan.subjects()
        for layer in plan.layers(*layers)
    )


def small(plan: Plan) -> Iterator[Row]:
    """Cora's size, and the sizes of ChebNet's MNIST graph at its two levels."""
    for nodes, entries, layers in [
        (200, 1_600, [Layer(32, 32), Layer(32, 32, K=3)]),
        (2_708, 10_556, [Layer(16, 7), Layer(16, 7, K=3)]),
        (976, 6_400, [Layer(1, 32, K=25, batch=(100,))]),
        (244, 1_600, [Layer(32, 64, K=25, batch=(100,))]),
        (5_000, 40_000, [Layer(16, 32, K=6, batch=(16,))]),
    ]:
        subject = Subject(f"N={nodes}", generators.community(nodes, entries), plan.device)
        if plan.wants(subject.name):
            yield from (layer_row(layer, subject, plan.settings) for layer in layers)


def new_graphs(plan: Plan) -> Iterator[Row]:
    for entries in (1_000, 10_000, 100_000, 500_000):
        if plan.wants(name := f"E={count(entries)}"):
            graphs = (generators.community(entries // 8, entries, seed) for seed in range(4))
            subjects = [Subject(name, graph, plan.device) for graph in graphs]
            for layer in plan.layers(Layer(64, 64), Layer(64, 64, K=3)):
                yield new_graph_row(layer, subjects, plan.settings)


def epoch(plan: Plan) -> Iterator[Row]:
    """On Cora if the data folder has it, and otherwise on the generated citation graph."""
    has_cora = plan.data_dir and (plan.data_dir / "planetoid" / "Cora").is_dir()
    if plan.wants("cora" if has_cora else "citation"):
        data = load_planetoid("cora", plan.data_dir) if has_cora else generated_citations()
        yield epoch_row(data, plan.device, plan.settings)


def memory(plan: Plan) -> Iterator[Row]:
    """The peak of a first call, so that ours includes the prepared graph."""
    settings = replace(plan.settings, budget=0, peers={PYG} & set(plan.settings.peers))
    for subject in plan.subjects():
        if subject.entries >= 10 * subject.nodes:
            for layer in plan.layers(Layer(64, 64, K=5)):
                yield layer_row(layer, subject, settings)


@dataclass(frozen=True)
class Suite:
    title: str
    rows: Callable[[Plan], Iterator[Row]]
    cpu_targets: dict[str, float] = field(default_factory=dict)
    cuda_targets: dict[str, float] = field(default_factory=dict)
    compares_memory: bool = False


SUITES = {
    "spmm": Suite("`spmm`", spmm, {TORCH: 2.5}, {TORCH: 2.5}),
    "threads": Suite("`spmm` on one thread", one_thread),
    "half": Suite("`spmm` in half precision", half, {OUR_FP32: 1}, {OUR_FP32: 1.6}),
    "gcn": Suite(
        "`GCNConv` on a plain `edge_index`",
        on_every_graph(layer_row, Layer(64, 64), Layer(128, 32)),
        {HAND_WRITTEN: 2, PYG: 4},
        {HAND_WRITTEN: 2, PYG: 4},
    ),
    "cheb": Suite(
        "`ChebConv`",
        on_every_graph(layer_row, Layer(64, 32, K=3), Layer(32, 32, K=5), Layer(16, 32, K=10)),
        {HAND_WRITTEN: 3, PYG: 12},
        {HAND_WRITTEN: 3, PYG: 20},
    ),
    "small": Suite(
        "Small and batched graphs", small, {HAND_WRITTEN: 2, PYG: 6}, {HAND_WRITTEN: 3, PYG: 10}
    ),
    "new": Suite("A new graph on every call", new_graphs, {PYG: 2}, {PYG: 1.5}),
    "learnable": Suite(
        "Learnable edge weights",
        on_every_graph(learnable_weights_row, Layer(32, 32), Layer(32, 32, K=3)),
        {PYG: 4},
        {PYG: 3},
    ),
    "epoch": Suite("`fastgcn train`, an epoch", epoch, {PYG: 4}),
    "memory": Suite("Peak memory of `ChebConv`", memory, {PYG: 4}, compares_memory=True),
}
