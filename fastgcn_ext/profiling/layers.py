"""Benchmarks of the layers: forward plus backward, with a gradient for x."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import torch
from torch import Tensor, nn

import fastgcn_ext as fg
from fastgcn_ext.profiling import pyg_peer, torch_peer
from fastgcn_ext.profiling.rows import HAND_WRITTEN, OURS, PYG, Row, Settings, Work, measure
from fastgcn_ext.profiling.subject import Subject
from fastgcn_ext.profiling.timing import Contender


@dataclass(frozen=True)
class Layer:
    """A `ChebConv` of K terms or, without K, a `GCNConv`."""

    in_channels: int
    out_channels: int
    K: int | None = None
    batch: tuple[int, ...] = ()

    @property
    def work(self) -> Work:
        shape = "".join(f"{count}x" for count in self.batch)
        shape += f"{self.in_channels}->{self.out_channels}"
        columns = self.columns(min(self.in_channels, self.out_channels))
        if self.K is None:
            return Work("GCNConv", shape, columns, products=2)
        return Work("ChebConv", f"{shape} K={self.K}", columns, products=2 * (self.K - 1))

    def columns(self, channels: int) -> int:
        return torch.Size(self.batch).numel() * channels

    def build(self) -> nn.Module:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            module: nn.Module = (
                fg.nn.GCNConv(self.in_channels, self.out_channels)
                if self.K is None
                else fg.nn.ChebConv(self.in_channels, self.out_channels, self.K)
            )
            nn.init.normal_(module.get_parameter("bias"), std=0.1)
        return module


@cache
def warm_up(device: torch.device) -> None:
    """A process's first backward pass loads modules, which is no part of preparing a graph."""
    x = torch.ones(2, 8, device=device, requires_grad=True)
    out = Layer(8, 8).build().to(device)(x, torch.tensor([[0], [1]], device=device))
    torch.autograd.grad(out, x, torch.ones_like(out))


class Step:
    """A layer with its input and output gradient. All contenders work on these same tensors."""

    def __init__(self, layer: Layer, subject: Subject, settings: Settings) -> None:
        self.layer, self.subject, self.settings = layer, subject, settings
        self.module = layer.build().to(subject.device, settings.dtype)
        features = partial(subject.features, *layer.batch, subject.nodes, dtype=settings.dtype)
        self.x = features(layer.in_channels).requires_grad_()
        self.grad = features(layer.out_channels, seed=1)
        self.leaves = [self.x, *self.module.parameters()]
        self.skipped: dict[str, str] = {}

    def contender(self, name: str, forward: Callable[[], Tensor], variant: str = "") -> Contender:
        def call() -> list[Tensor]:
            out = forward()
            return [out, *torch.autograd.grad(out, self.leaves, self.grad)]

        return Contender(name, call, variant)

    def race(self, ours: Callable[[], Tensor], *peers: Iterator[Contender]) -> Row:
        warm_up(self.subject.device)
        fg.clear_cache()
        contenders = itertools.chain([self.contender(OURS, ours)], *peers)
        return measure(self.layer.work, self.subject, self.settings, contenders, self.skipped)

    def hand_written(self) -> Iterator[Contender]:
        layer, subject, x = self.layer, self.subject, self.x
        need = torch_peer.layer_bytes(subject.entries, x.nbytes, self.grad.nbytes, layer.K or 1)
        if HAND_WRITTEN not in self.settings.peers or not self._fits(HAND_WRITTEN, need):
            return
        *weights, bias = sorted(self.module.parameters(), key=lambda p: -p.dim())
        forms: dict[str, Callable[..., Tensor]] = {}
        if layer.K is None:
            matrix, columns = subject.gcn_operator(), layer.work.columns
            if layer.in_channels <= layer.out_channels:
                forms["sparse first"] = torch_peer.gcn_propagating_first
            if layer.in_channels >= layer.out_channels:
                forms["dense first"] = torch_peer.gcn_propagating_last
        else:
            matrix, columns = subject.chebyshev_operator(), layer.columns(layer.in_channels)
            matrix.data *= 2
            forms["term by term"] = partial(torch_peer.chebyshev_layer, stacked=False)
            if layer.in_channels <= layer.out_channels:
                forms["stacked"] = partial(torch_peer.chebyshev_layer, stacked=True)
        if (kind := (columns, x.dtype, torch.get_num_threads())) not in subject.torch_forms:
            sample = subject.features(subject.nodes, columns, dtype=x.dtype)
            subject.torch_forms[kind] = torch_peer.fastest_form(matrix, sample)
            del sample
        product = subject.torch_forms[kind]
        propagate = torch_peer.propagation(matrix, subject.transposed(matrix), x, product)
        weight = weights[0] if layer.K is None else weights
        for name, form in forms.items():
            forward = partial(form, propagate, x, weight, bias)
            yield self.contender(HAND_WRITTEN, forward, f"{name}, {product}")

    def pyg(self) -> Iterator[Contender]:
        """PyG on a graph that stays the same."""
        is_gcn = self.layer.K is None
        if self.pyg_fits():
            edge_index, weight = self.subject.edges
            edges = edge_index, None if weight is None else weight.to(self.x.dtype)
            if is_gcn:
                cached = pyg_peer.gcn_on_cached_edges(self.module, self.x, *edges)
                yield self.contender(PYG, cached, "cached")
                del cached
            yield self.pyg_on(*edges)
        if is_gcn and self.pyg_fits("CSR"):
            for variant, forward in pyg_peer.gcn_on_csr(self.module, self.x, self.subject):
                yield self.contender(PYG, forward, variant)

    def pyg_on(self, *edges: Tensor | None) -> Contender:
        forward = partial(pyg_peer.twin(self.module), self.x, *edges)
        return self.contender(PYG, forward, "edge_index")

    def pyg_fits(self, variant: str = "edge_index", saved: int = 0) -> bool:
        """Whether to run this variant of PyG; if it is wanted and cannot be run, notes why."""
        if PYG not in self.settings.peers:
            return False
        if not pyg_peer.is_installed():
            self.skipped[PYG] = "not installed"
            return False
        layer = self.layer
        columns = layer.columns(layer.out_channels if layer.K is None else layer.in_channels)
        message = 0 if variant == "CSR" else columns * self.x.element_size()
        need = pyg_peer.layer_bytes(self.subject, message, saved)
        need += ((layer.K or 1) + 2) * self.x.nbytes + 2 * self.grad.nbytes
        return self._fits(f"{PYG} {variant}", need)

    def _fits(self, who: str, need: int) -> bool:
        return self.settings.admits(who, need, self.subject.device, self.skipped)


def layer_row(layer: Layer, subject: Subject, settings: Settings) -> Row:
    """The layer on a plain `edge_index` that stays the same. Its first call prepares the graph."""
    step = Step(layer, subject, settings)
    row = step.race(partial(step.module, step.x, *subject.edges), step.hand_written(), step.pyg())
    row.preparation_seconds = max(0.0, row.ours.first_seconds - row.ours.seconds)
    return row


def learnable_weights_row(layer: Layer, subject: Subject, settings: Settings) -> Row:
    """The layer with a gradient for every edge's weight as well."""
    step = Step(layer, subject, settings)
    edge_index, _ = subject.edges
    weight = subject.features(subject.entries, dtype=settings.dtype).sigmoid_().requires_grad_()
    step.leaves.append(weight)

    def pyg() -> Iterator[Contender]:
        if step.pyg_fits(saved=layer.work.products // 2):
            yield step.pyg_on(edge_index, weight)

    return step.race(partial(step.module, step.x, edge_index, weight), pyg())


def new_graph_row(layer: Layer, subjects: Sequence[Subject], settings: Settings) -> Row:
    """The layer on unweighted graphs of one size that take turns and are never found prepared."""
    step = Step(layer, subjects[0], settings)

    def on_each(forward: Callable[[Tensor], Tensor]) -> Callable[[], Tensor]:
        graphs = itertools.cycle([subject.edges[0] for subject in subjects])
        return lambda: forward(next(graphs))

    def ours(edge_index: Tensor) -> Tensor:
        fg.clear_cache()
        return step.module(step.x, edge_index)

    def pyg() -> Iterator[Contender]:
        if step.pyg_fits():
            plain = partial(pyg_peer.twin(step.module), step.x)
            yield step.contender(PYG, on_each(plain), "edge_index")
            if layer.K is None:
                through_csr = pyg_peer.gcn_through_new_csr(step.module, step.x)
                yield step.contender(PYG, on_each(through_csr), "CSR")

    return step.race(on_each(ours), pyg())
