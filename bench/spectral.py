"""Filters, coarsening and models: `python bench/spectral.py pygsp|peers|graclus|cnn`."""

import argparse
import statistics
from functools import partial

import numpy as np
import torch
from spectral_peers import RACES

import fastgcn_ext as fg
from fastgcn_ext.data import generators
from fastgcn_ext.data.mnist import SIDE, load_mnist
from fastgcn_ext.profiling.timing import Contender, race, timed
from fastgcn_ext.training.mnist import BATCH, DigitRecipe, train_step

CPU = torch.device("cpu")
ORDER, SIGNALS = 30, 16


def filter_beside_pygsp(name, adjacency):
    import pygsp

    theirs = pygsp.graphs.Graph(adjacency.astype(np.float64), lap_type="normalized")
    _, their_estimate = timed(theirs.estimate_lmax, CPU)
    heat = pygsp.filters.Filter(theirs, lambda frequencies: np.exp(-10 * frequencies))
    graph = fg.Graph.from_sparse(adjacency)
    ours, our_setup = timed(
        lambda: fg.spectral.ChebyshevFilter(graph, fg.spectral.heat_kernel(10), ORDER + 1), CPU
    )
    x = torch.randn(graph.shape[0], SIGNALS, dtype=torch.float64)  # PyGSP computes in float64
    single = x.float()
    contenders = [
        Contender("float64", lambda: [ours(x)]),
        Contender("float32", lambda: [ours(single)]),
        Contender("PyGSP", lambda: [torch.from_numpy(heat.filter(x.numpy(), order=ORDER))]),
    ]
    times = {who: timing.seconds for who, timing in race(contenders, CPU, 6).items()}
    print(f"{name}: {graph.shape[0]:,} nodes, {graph.nnz // 2:,} edges")
    for who, seconds in times.items():
        print(f"  {who:8}{1e3 * seconds:7.0f} ms {times['PyGSP'] / seconds:5.1f}x")
    print(f"  lambda_max: {our_setup:.2f} s, and {their_estimate:.2f} s in PyGSP")


def pygsp_filter():
    filter_beside_pygsp("grid", generators.grid(708, 708))
    filter_beside_pygsp("community", generators.community(100_000, 2_000_000))


def peers(only=""):
    """Each function beside its nearest peer, on a small and a large graph."""
    for name, (make, sizes) in RACES.items():
        for nodes in sizes if only in name else ():
            ours, *theirs = race(make(nodes), CPU, 1).items()
            line = f"{name:22}{nodes:8,} nodes {1e3 * ours[1].seconds:9.3f} ms"
            for who, timing in theirs:
                line += f"   {who} {timing.seconds / ours[1].seconds:.2f}x"
            print(line, flush=True)


def graclus():
    for kind in ("grid", "community", "rmat"):
        for entries in (1_000_000, 10_000_000):
            graph = fg.Graph.from_sparse(generators.generate(kind, entries))
            times = [timed(partial(fg.coarsen, graph, 1), CPU)[1] for _ in range(3)]
            print(f"{kind:10}{graph.nnz:12,} entries {statistics.median(times):6.2f} s")


def cnn():
    nn, recipe = torch.nn, DigitRecipe()
    x, labels = (part[:BATCH] for part in load_mnist().train)
    ordinary = nn.Sequential(
        *(nn.Conv2d(1, 32, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(32, 64, 5, padding=2), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(64 * 7 * 7, 512), nn.ReLU(), nn.Dropout(), nn.Linear(512, 10)),
    ).to(memory_format=torch.channels_last)
    models = {"graph CNN": (recipe.build(), x), "CNN": (ordinary, x.view(-1, 1, SIDE, SIDE))}

    def step(model, inputs):
        # A rate of zero does all the work, and keeps both networks as they start.
        optimizer = torch.optim.SGD(model.parameters(), 0, 0.9, fused=True)
        return partial(train_step, model, optimizer, inputs, labels)

    contenders = [Contender.unchecked(name, step(*pair)) for name, pair in models.items()]
    times = {name: timing.seconds for name, timing in race(contenders, CPU, 6).items()}
    for name, seconds in times.items():
        print(f"{name:10}{1e3 * seconds:7.1f} ms a batch {seconds / times['CNN']:5.1f}x")


if __name__ == "__main__":
    checks = {
        "pygsp": pygsp_filter,
        "peers": lambda: peers(arguments.only),
        "graclus": graclus,
        "cnn": cnn,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--only", default="", help="of the peers, those whose name has this text")
    arguments = parser.parse_args()
    checks[arguments.check]()
