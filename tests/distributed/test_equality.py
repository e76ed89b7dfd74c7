"""Every rank also computes the whole graph alone, and compares its own rows with that."""

import copy
from itertools import pairwise, product

import pytest
import torch
import torch.distributed as dist
from algebra import assert_near, random_edges
from ranks import launch
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

import fastgcn_ext as fg
from fastgcn_ext.distributed import ShardedGraph, global_mean
from fastgcn_ext.nn import ChebConv, GCNConv

NODES = 40
BOUNDS = {
    1: [[0, 40]],
    2: [[0, 13, 40], [0, 0, 40]],
    3: [[0, 1, 25, 40], [0, 39, 39, 40]],
    4: [[0, 9, 12, 30, 40], [0, 0, 17, 40, 40]],
}


class Case:
    """A directed graph with duplicates, loops and an isolated node, whole and in shards."""

    def __init__(self, rows, weights="fixed", edges=None):
        edges = random_edges(NODES, 150) if edges is None else edges
        self.rows = slice(rows.start, rows.stop)
        self.mine = (edges[1] >= rows.start) & (edges[1] < rows.stop)
        self.weight = self.own_weight = None
        if weights is not None:
            weight = torch.rand(edges.size(1), dtype=torch.float64) + 0.1
            weight = torch.ones_like(weight) if weights == "learnable ones" else weight
            self.own_weight = weight[self.mine].requires_grad_(weights != "fixed")
            self.weight = weight.requires_grad_(weights != "fixed")
        self.whole = fg.Graph.from_edge_index(edges, self.weight, NODES)
        self.shard = ShardedGraph.from_edge_index(edges[:, self.mine], self.own_weight, rows=rows)

    def own(self, tensor):
        return tensor[..., self.rows, :]

    def check(self, function, *shape, parameters=(), x_grad=True, twice=False):
        """The output of function(x, graph) and all gradients, or the gradients of their squares."""
        parameters = list(getattr(function, "parameters", lambda: parameters)())
        x = torch.randn(*shape[:-1], NODES, shape[-1], dtype=torch.float64)
        own_x = self.own(x).clone().requires_grad_(x_grad)
        expected = function(x.requires_grad_(x_grad), self.whole)
        actual = function(own_x, self.shard)
        assert_close(actual, self.own(expected))

        grad = torch.randn_like(expected)
        for out, out_grad, inputs in ((expected, grad, x), (actual, self.own(grad), own_x)):
            loss = (out * out_grad).sum()
            if twice:
                (d_x,) = torch.autograd.grad(loss + out.square().sum(), inputs, create_graph=True)
                loss = d_x.square().sum()
            loss.backward()
            if out is expected:
                wanted = [take_grad(parameter) for parameter in parameters]
        if parameters:
            summed = flat(map(take_grad, parameters))
            dist.all_reduce(summed)
            assert_close(summed, flat(wanted))
        if x_grad:
            assert_close(own_x.grad, self.own(x.grad))
        if self.weight is not None and self.weight.requires_grad:
            assert_close(take_grad(self.own_weight), take_grad(self.weight)[self.mine])


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-9, atol=1e-9)


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


def take_grad(tensor):
    grad, tensor.grad = tensor.grad, None
    return grad


def my_ranges():
    """Uneven shards in the order of the ranks, and empty ones with the ranks reversed."""
    uneven, *others = ([range(*e) for e in pairwise(b)] for b in BOUNDS[dist.get_world_size()])
    return [uneven[dist.get_rank()], *(ranges[-1 - dist.get_rank()] for ranges in others)]


def layer(kind, *args, **options):
    made = kind(*args, **options).double()
    torch.nn.init.normal_(made.bias)
    return made


def layers_match():
    uneven, *with_empty = my_ranges()
    for rows, weights in [
        (uneven, "fixed"),
        *product(with_empty, [None]),
        *product(my_ranges(), ["learnable"]),
    ]:
        case = Case(rows, weights)
        for width, out in [(3, 7), (20, 17)]:
            case.check(layer(GCNConv, width, out), width)
            case.check(layer(ChebConv, width, out, 4), width)
        for options in [{"improved": True}, {"add_self_loops": False}, {"normalize": False}]:
            case.check(layer(GCNConv, 3, 2, **options), 3)
        case.check(layer(GCNConv, 3, 2, flow="target_to_source"), 3)
        case.check(layer(ChebConv, 3, 2, 3, "rw"), 3)
        case.check(layer(ChebConv, 2, 3, 3, None, flow="target_to_source"), 2)


def batches_and_functions_match():
    for rows in my_ranges():
        case = Case(rows)
        for width, out in [(2, 9), (9, 2)]:
            case.check(layer(GCNConv, width, out), 2, 3, width)
            case.check(layer(ChebConv, width, out, 3), 2, width)
            case.check(layer(ChebConv, width, out, 5), width, x_grad=False)
        case.check(layer(ChebConv, 3, 2, 1), 3)
        case.check(lambda x, g: g.t() @ (g @ x), 5)
        case.check(lambda x, g: fg.cheb_basis(fg.scaled_laplacian(g, "sym", 2.5), x, 4), 2, 3)
        for shape in [(4,), (2, 4)]:
            c = torch.randn(shape, dtype=torch.float64, requires_grad=True)
            case.check(lambda x, g, c=c: fg.cheb_filter(fg.gcn_norm(g), x, c), 3, parameters=[c])
        Case(rows, None, torch.empty(2, 0, dtype=torch.long)).check(layer(ChebConv, 2, 2, 3), 2)


def harder_derivatives_match():
    for rows in my_ranges():
        for weights in ["fixed", "learnable"]:
            Case(rows, weights).check(layer(GCNConv, 3, 2), 3, twice=True)
            Case(rows, weights).check(layer(ChebConv, 2, 3, 3), 2, twice=True)
        # On a cycle every degree is the Laplacian's largest entry, and all share its gradient.
        cycle = torch.stack([torch.arange(NODES), torch.arange(NODES).roll(7)])
        Case(rows, "learnable ones", cycle).check(layer(ChebConv, 2, 2, 3, None), 2)

        conv, top = layer(ChebConv, 2, 2, 3), torch.tensor(2.5).double().requires_grad_()
        Case(rows).check(
            lambda x, g, conv=conv, top=top: checkpoint(
                conv, x, g, lambda_max=top, use_reentrant=False
            ),
            2,
            parameters=[top, *conv.parameters()],
        )

        case, conv = Case(rows, "learnable"), layer(GCNConv, 2, 2)
        for _ in range(2):  # an optimiser's step must be seen
            case.check(conv, 2)
            case.weight.detach().square_()
            case.own_weight.detach().square_()


def other_types_and_modes_match():
    for rows in my_ranges():
        case, x = Case(rows), torch.randn(NODES, 20)
        for conv in [GCNConv(20, 5), ChebConv(20, 30, 3)]:
            with torch.inference_mode():
                first = conv(case.own(x), case.shard)
            assert torch.equal(conv(case.own(x), case.shard), first)
            expected = case.own(conv(x, case.whole))
            torch.testing.assert_close(first, expected)
            torch.testing.assert_close(conv(case.own(x).to_sparse(), case.shard), expected)
            conv(case.own(x), case.shard).sum().backward()
            with torch.autocast("cpu"):
                assert_near(conv(case.own(x), case.shard), expected)

        # Node 0 gets 60,000 from each of 20 nodes and loses it to 20 more: no half holds the parts.
        edges = torch.stack([torch.arange(NODES), torch.zeros(NODES, dtype=torch.long)])
        x = torch.full((NODES, 1), 60_000, dtype=torch.float16)
        x[20:] *= -1
        for case, flip in [
            (Case(rows, None, edges), False),
            (Case(rows, None, edges.flip(0)), True),
        ]:
            assert not ((case.shard.t() if flip else case.shard) @ case.own(x)).any()


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = layer(ChebConv, 4, 8, 3), layer(GCNConv, 8, 3)

    def forward(self, x, graph):
        return self.second(self.first(x, graph).relu(), graph)


def training_with_ddp_matches():
    for rows in my_ranges():
        case, alone = Case(rows), Network()
        together = DistributedDataParallel(copy.deepcopy(alone))
        x, labels = torch.randn(NODES, 4).double(), torch.randint(3, (NODES,))
        labelled = torch.arange(NODES) < 11  # so that some ranks have no label
        own_labelled = labelled[case.rows]
        optimizer = torch.optim.SGD([*alone.parameters(), *together.parameters()], lr=0.5)
        for _ in range(3):
            optimizer.zero_grad()
            expected = cross_entropy(alone(x, case.whole)[labelled], labels[labelled])
            logits = together(case.own(x), case.shard)[own_labelled]
            loss = global_mean(
                cross_entropy(logits, labels[case.rows][own_labelled], reduction="none")
            )
            expected.backward()
            loss.backward()
            assert_close(loss, expected)
            for one, other in zip(together.parameters(), alone.parameters(), strict=True):
                assert_close(one.grad, other.grad)
            optimizer.step()


def everything_matches():
    layers_match()
    batches_and_functions_match()
    harder_derivatives_match()
    other_types_and_modes_match()
    training_with_ddp_matches()


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_outputs_and_gradients_are_those_of_one_process(size):
    launch(size, everything_matches)


def compiled_network_matches():
    Case(my_ranges()[0]).check(torch.compile(Network(), backend="aot_eager"), 4)


def test_a_compiled_model_runs_its_products_eagerly():
    launch(2, compiled_network_matches)
