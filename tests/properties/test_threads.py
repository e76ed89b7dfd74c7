"""Threads that share graphs, layers and the cache get what each would get alone."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from properties.draws import for_examples

import fastgcn_ext as fg

THREADS = 4


@pytest.fixture(autouse=True)
def _switch_often():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def jobs_of(draw):
    """Calls that return tensors, on shared objects that have prepared nothing yet."""
    torch.manual_seed(0)
    fg.clear_cache()
    x, weights = draw.floats(draw.nodes, 6), (0.5 + torch.rand(3, draw.entries)).unbind()
    edges = [torch.randint(max(draw.nodes, 1), (2, draw.entries)) for _ in range(3)]
    g = fg.Graph.from_edge_index(edges[0], weights[0], draw.nodes)
    layers = [
        fg.nn.GCNConv(6, 9),
        fg.nn.GCNConv(6, 3, cached=True),
        fg.nn.ChebConv(6, 4, 3, cached=True),
    ]
    pool = fg.nn.Unpool(torch.rand(2 * draw.nodes) < 0.7)

    def both_passes(function, *arguments):
        def job():
            leaf = x.clone().requires_grad_()
            out = function(leaf, *arguments)
            return out, *torch.autograd.grad(out, leaf, out.detach())

        return job

    graphs = [(g,), (g.t(),), *zip(edges), *((edges[0], values) for values in weights)]
    return [
        *(both_passes(layer, *graph) for layer in layers for graph in graphs),
        # More operators than a graph remembers.
        *(
            both_passes(lambda x, top: fg.scaled_laplacian(g, "sym", top) @ x, top)
            for top in range(2, 12)
        ),
        both_passes(pool),
        lambda: fg.clear_cache() or (),
    ]


def test_results_are_the_same_to_the_bit():
    def check(draw):
        expected, jobs = [job() for job in jobs_of(draw)], jobs_of(draw)
        orders = [draw.random.sample(range(len(jobs)), len(jobs)) for _ in range(THREADS)]
        orders[1] = orders[0]  # two threads race for each first use
        start = threading.Barrier(THREADS)

        def work(order):
            start.wait()
            for at in order:
                assert all(map(torch.equal, jobs[at](), expected[at])), f"job {at}"

        with ThreadPoolExecutor(THREADS) as threads:
            list(threads.map(work, orders))

    for_examples(9, check)
