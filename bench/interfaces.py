"""Every way into the layers and functions, beside its nearest peer, on a small and a large graph.

Neither the graphs nor the widths are among those that the kernels were tuned on. A ratio is the
peer's time over ours. Example: python bench/interfaces.py --only compiled cheb_basis
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
import torch_geometric.utils as pyg_utils
from torch import Tensor
from torch_geometric.nn.conv.gcn_conv import gcn_norm as pyg_gcn_norm

import fastgcn_ext as fg
from fastgcn_ext.profiling import pyg_peer, torch_peer
from fastgcn_ext.profiling.layers import Layer, Step
from fastgcn_ext.profiling.rows import HAND_WRITTEN, OURS, Settings
from fastgcn_ext.profiling.subject import Subject
from fastgcn_ext.profiling.timing import Contender, race
from fastgcn_ext.profiling.units import duration, ratio

CPU = torch.device("cpu")
IN, OUT, K = 48, 24, 4
SHAPES = [Layer(1000, 12), Layer(200, 200), Layer(50, 1), Layer(1, 1), Layer(3, 40, K)]
SIZES = {"small": 700, "large": 90_000}

Call = Callable[[], list[Tensor]]


class Case(NamedTuple):
    name: str
    ours: Call
    peer: str
    variants: list[Call]  # of the peer; the fastest counts


def neighbour_graph(nodes: int) -> Subject:
    """Random points in four dimensions, each joined to its nine nearest."""
    points = np.random.default_rng(1).random((nodes, 4))
    adjacency = fg.knn_graph(points, 9, sigma=np.inf).to_scipy().astype(np.float32)
    return Subject(f"{nodes:,} nodes", adjacency, CPU)


def training(forward: Callable[[], Tensor], *leaves: Tensor) -> Call:
    """Forward and backward."""
    grads: list[Tensor] = []

    def call() -> list[Tensor]:
        out = forward()
        if not grads:
            grads.append(torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out))
        return [out, *torch.autograd.grad(out, leaves, grads)]

    return call


def layer_cases(subject: Subject, layer: Layer) -> Iterator[Case]:
    """Ours and PyG's layer on the same call; PyG may also use the plain edges where it has them."""
    ours = layer.build()
    theirs = pyg_peer.twin(ours)
    x = subject.features(subject.nodes, IN, dtype=torch.float32).requires_grad_()
    edges, _ = subject.edges
    weights = list(ours.parameters())
    name = layer.work.name

    def step(module: Callable[..., Tensor], x: Tensor, *others: object) -> Call:
        return training(partial(module, x, *others), *[x] * x.requires_grad, *weights)

    def both(form: str, run: Callable[[Callable[..., Tensor]], Call]) -> Case:
        return Case(f"{name}, {form}", run(ours), "PyG", [run(theirs)])

    plain = [step(theirs, x, edges)]
    yield both("edge_index", lambda module: step(module, x, edges))
    accelerated = fg.pyg.accelerate(pyg_peer.twin(ours))
    yield Case(f"{name}, fg.pyg", step(accelerated, x, edges), "PyG", plain)
    graph = fg.Graph.from_edge_index(edges, None, subject.nodes)
    yield Case(f"{name}, Graph", step(ours, x, graph), "PyG", plain)
    csr = torch_peer.to_torch(subject.adjacency, x, torch.int64)
    for layout, matrix in (("CSR", csr), ("COO", csr.to_sparse_coo())):
        sparse = [step(theirs, x, matrix)] * (layer.K is None)
        yield Case(f"{name}, {layout} adjacency", step(ours, x, matrix), "PyG", plain + sparse)

    values = torch.rand(subject.entries) + 0.5
    yield both("edge weights", lambda module: step(module, x, edges, values))
    learnt = values.clone().requires_grad_()
    yield both(
        "learnable weights",
        lambda module: training(partial(module, x, edges, learnt), x, learnt, *weights),
    )
    yield both("no_grad", lambda module: torch.no_grad()(lambda: [module(x, edges)]))
    batch = subject.features(5, subject.nodes, IN, dtype=x.dtype).requires_grad_()
    yield both("batch of 5", lambda module: step(module, batch, edges))

    def in_bfloat16(module: Callable[..., Tensor]) -> Call:
        call = step(torch.autocast("cpu", torch.bfloat16)(module), x, edges)
        return lambda: [result.bfloat16() for result in call()]  # the precision that they have

    yield both("autocast", in_bfloat16)
    words = sp.random_array((subject.nodes, IN), density=0.05, format="csr", rng=0)
    words = torch_peer.to_torch(words, x, torch.int64)
    variants = [step(theirs, words.to_dense(), edges)]
    variants += [step(theirs, words, edges)] * (layer.K is None)
    yield Case(f"{name}, sparse x", step(ours, words, edges), "PyG", variants)
    if layer.K is not None:
        members = torch.arange(subject.nodes) * 8 // subject.nodes
        tops = torch.linspace(1.8, 2, 8)
        yield both("lambda_max", lambda module: step(module, x, edges, None, members, tops))

    def slope(module: Callable[..., Tensor]) -> Tensor:
        return torch.autograd.grad(module(x, edges).tanh().sum(), x, create_graph=True)[0]

    yield both("second derivative", lambda module: training(partial(slope, module), x))
    yield both(
        "torch.func.grad",
        lambda module: lambda: [torch.func.grad(lambda x: module(x, edges).tanh().sum())(x)],
    )
    compiled = partial(torch.compile, dynamic=False)
    variants = [step(compiled(theirs), x, edges), *plain]
    yield Case(f"{name}, compiled", step(compiled(ours), x, edges), "PyG", variants)


def function_cases(subject: Subject) -> Iterator[Case]:
    """Each function beside the same steps on torch's CSR products."""
    edges, _ = subject.edges
    graph = fg.Graph.from_edge_index(edges, None, subject.nodes)
    a, l = fg.gcn_norm(graph), fg.scaled_laplacian(graph)

    def leaf(*shape: int) -> Tensor:
        return subject.features(*shape, dtype=torch.float32).requires_grad_()

    x, vector = leaf(subject.nodes, IN), leaf(subject.nodes, 1)
    weight, bias, bank = leaf(K, OUT, IN), leaf(OUT), torch.randn(6, 20)
    smooth, twice = subject.gcn_operator(), 2 * subject.chebyshev_operator()

    def case(
        name: str, ours: Callable[[], Tensor], matrix: sp.csr_array, peer: Callable, *leaves: Tensor
    ) -> Case:
        products = (
            torch_peer.propagation(matrix, matrix.T.tocsr(), x, form)
            for form in ("int32 matmul", "int32 sum")
        )
        variants = [training(partial(peer, product), *leaves) for product in products]
        return Case(name, training(ours, *leaves), "torch", variants)

    def terms(product: Callable, x: Tensor, count: int) -> Tensor:
        return torch.stack(list(torch_peer.chebyshev_terms(product, x, count)))

    def filtered(product: Callable, x: Tensor, coefficients: Tensor) -> Tensor:
        return torch.tensordot(coefficients, terms(product, x, coefficients.size(-1)), 1)

    yield case("spmm", lambda: a @ x, smooth, lambda p: p(x), x)
    yield case("spmm, one column", lambda: a @ vector, smooth, lambda p: p(vector), vector)
    entries = a.edge_index, a.values.float()
    op = partial(torch.ops.fastgcn.spmm, *entries, x)
    yield case("torch.ops spmm", op, smooth, lambda p: p(x), x)
    yield case("cheb_basis", lambda: fg.cheb_basis(l, x, K), twice, lambda p: terms(p, x, K), x)
    for form, signal, c in (
        ("", x, bank[0]),
        (", bank", x, bank),
        (", one column", vector, bank[0]),
    ):
        ours, peer = (
            partial(fg.cheb_filter, l, signal, c),
            partial(filtered, x=signal, coefficients=c),
        )
        yield case(f"cheb_filter{form}", ours, twice, peer, signal)
    first = leaf(OUT, IN)
    peer = partial(torch_peer.gcn_propagating_last, x=x, weight=first, bias=bias)
    yield case("gcn_conv", lambda: fg.gcn_conv(a, x, first.t(), bias), smooth, peer, x, first, bias)
    yield case(
        "cheb_conv",
        lambda: fg.cheb_conv(l, x, weight.mT, bias),
        twice,
        lambda p: torch_peer.chebyshev_layer(p, x, weight.unbind(), bias, stacked=False),
        *(x, weight, bias),
    )


def preparation_cases(subject: Subject) -> Iterator[Case]:
    """From edges that were never seen to a first product, beside PyG's utilities."""
    edges, nodes = subject.edges[0], subject.nodes
    probe = subject.features(nodes, 1, dtype=torch.float32)

    def graph() -> fg.Graph:
        return fg.Graph.from_edge_index(edges, None, nodes)

    def multiplied(edge_index: Tensor, values: Tensor) -> list[Tensor]:
        return [pyg_utils.scatter(values[:, None] * probe[edge_index[0]], edge_index[1], 0, nodes)]

    theirs = [lambda: multiplied(*pyg_gcn_norm(edges, None, nodes))]
    yield Case("gcn_norm", lambda: [fg.gcn_norm(graph()) @ probe], "PyG", theirs)
    theirs = [lambda: multiplied(*pyg_utils.get_laplacian(edges, None, "sym", None, nodes))]
    yield Case("laplacian", lambda: [fg.laplacian(graph()) @ probe], "PyG", theirs)
    matrix = subject.adjacency
    theirs = [lambda: multiplied(*pyg_utils.from_scipy_sparse_matrix(matrix))]
    yield Case("from_sparse", lambda: [fg.Graph.from_sparse(matrix) @ probe], "PyG", theirs)

    def offsets(matrix: sp.csr_array) -> list[Tensor]:
        return [torch.from_numpy(matrix.indptr).double()]

    known = graph()
    theirs = [lambda: offsets(pyg_utils.to_scipy_sparse_matrix(edges.flip(0), None, nodes).tocsr())]
    yield Case("to_scipy", lambda: offsets(known.to_scipy()), "PyG", theirs)


def shape_cases(subject: Subject) -> Iterator[Case]:
    """Layers of unusual widths, beside the hand-written ones."""
    for layer in SHAPES:
        step = Step(layer, subject, Settings(peers=[HAND_WRITTEN]))
        ours = step.contender(OURS, partial(step.module, step.x, *subject.edges)).call
        variants = [peer.call for peer in step.hand_written()]
        yield Case(f"{layer.work.name} {layer.work.shape}", ours, HAND_WRITTEN, variants)


def cases(subject: Subject) -> Iterator[Case]:
    yield from layer_cases(subject, Layer(IN, OUT))
    yield from layer_cases(subject, Layer(IN, OUT, K))
    yield from shape_cases(subject)
    yield from function_cases(subject)
    yield from preparation_cases(subject)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="cases that contain one of these")
    parser.add_argument("--size", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--budget", type=float, default=0.4, help="seconds of sampling a row")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for size in arguments.size:
        subject = neighbour_graph(SIZES[size])
        print(f"{subject.name}, {subject.entries:,} entries")
        for case in cases(subject):
            if any(part in case.name for part in arguments.only):
                peers = [Contender(case.peer, call) for call in case.variants]
                times = race([Contender(OURS, case.ours), *peers], CPU, arguments.budget)
                ours, theirs = times[OURS].seconds, times[case.peer].seconds
                print(f"  {case.name:30}{duration(ours):>9}{ratio(theirs / ours):>8} {case.peer}")


if __name__ == "__main__":
    main()
