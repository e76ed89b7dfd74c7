"""Whole training runs on Cora beside PyG: `python bench/cora.py epoch|tutorial`."""

import argparse
import itertools
import statistics
from functools import partial

import torch
import torch.nn.functional as F
import torch_geometric.nn

import fastgcn_ext as fg
from fastgcn_ext.data.planetoid import load_planetoid
from fastgcn_ext.profiling.timing import timed
from fastgcn_ext.training.nodes import train_nodes
from fastgcn_ext.training.recipe import Recipe
from fastgcn_ext.training.task import Task

EPOCHS, ROUNDS = 200, 6


def pyg_recipe(task, x, adjacency):
    """Kipf and Welling's recipe on PyG's layers, with the same evaluation after each step."""
    layer = partial(torch_geometric.nn.GCNConv, cached=True, bias=False)
    first, second = layer(x.size(1), 16), layer(16, task.classes)
    groups = [{"params": first.parameters(), "weight_decay": 5e-4}, {"params": second.parameters()}]
    optimizer = torch.optim.Adam(groups, lr=0.01, fused=True)

    def forward(training):
        h = x
        if training and x.is_sparse_csr:
            values = F.dropout(x.values())
            h = torch.sparse_csr_tensor(
                x.crow_indices(), x.col_indices(), values, x.shape, check_invariants=False
            )
        elif training:
            h = F.dropout(x)
        return second(F.dropout(first(h, adjacency).relu(), training=training), adjacency)

    for _ in range(EPOCHS):
        optimizer.zero_grad()
        task.train.loss(forward(True)).backward()
        optimizer.step()
        with torch.no_grad():
            logits = forward(False)
        task.validation.loss(logits).item()
        task.validation.accuracy(logits)
        task.train.accuracy(logits)


def epoch(data):
    task = Task.of(data)
    x = torch.tensor(task.x.to_scipy().toarray())
    features = {"sparse x": x.to_sparse_csr(), "dense x": x}
    matrix = torch.tensor(task.graph.to_scipy().toarray())
    graphs = {"edge_index": task.graph.edge_index, "CSR": matrix.to_sparse_csr()}
    calls = {"fastgcn_ext": partial(train_nodes, task, Recipe(epochs=EPOCHS, patience=0))}
    for kind, form in [("sparse x", "edge_index"), ("sparse x", "CSR"), ("dense x", "edge_index")]:
        calls[f"PyG, {kind}, {form}"] = partial(pyg_recipe, task, features[kind], graphs[form])

    samples = {name: [] for name in calls}
    for turn, (name, call) in itertools.product(range(ROUNDS), calls.items()):
        if turn == 0 or "dense" not in name:
            samples[name].append(timed(call, x.device)[1] / EPOCHS)
    medians = {name: statistics.median(times) for name, times in samples.items()}
    for name, seconds in medians.items():
        print(f"{name:28}{1e3 * seconds:7.2f} ms {seconds / medians['fastgcn_ext']:6.1f}x")


def tutorial_accuracy(GCNConv, task, x, edge_index, seed):
    """The usual first PyG script: raw dense features, biases, weight decay on everything."""
    torch.manual_seed(seed)
    first, second = GCNConv(x.size(1), 16, cached=True), GCNConv(16, task.classes, cached=True)
    parameters = [*first.parameters(), *second.parameters()]
    optimizer = torch.optim.Adam(parameters, lr=0.01, weight_decay=5e-4)

    def forward(training):
        return second(F.dropout(first(x, edge_index).relu(), training=training), edge_index)

    for _ in range(200):
        optimizer.zero_grad()
        task.train.loss(forward(True)).backward()
        optimizer.step()
    return 100 * task.test.accuracy(forward(False))


def tutorial(data):
    task, x = Task.of(data), torch.tensor(data.features.toarray())
    for name, layer in (("fastgcn_ext", fg.nn.GCNConv), ("PyG", torch_geometric.nn.GCNConv)):
        scores = [tutorial_accuracy(layer, task, x, task.graph.edge_index, s) for s in range(10)]
        mean, deviation = statistics.fmean(scores), statistics.stdev(scores)
        print(f"{name:12}{mean:.2f} +- {deviation:.2f}:", *(f"{score:.1f}" for score in scores))


if __name__ == "__main__":
    checks = {"epoch": epoch, "tutorial": tutorial}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    checks[parser.parse_args().check](load_planetoid("cora"))
