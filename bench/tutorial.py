"""PyG's tutorial script on Cora, with its layer and with ours: test accuracy for ten seeds."""

import statistics

import torch
import torch.nn.functional as F
import torch_geometric.nn

import fastgcn_ext as fg
from fastgcn_ext.data.planetoid import load_planetoid
from fastgcn_ext.training.task import Task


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


if __name__ == "__main__":
    data = load_planetoid("cora")
    task, x = Task.of(data), torch.tensor(data.features.toarray())
    for name, layer in (("fastgcn_ext", fg.nn.GCNConv), ("PyG", torch_geometric.nn.GCNConv)):
        scores = [tutorial_accuracy(layer, task, x, task.graph.edge_index, s) for s in range(10)]
        mean, deviation = statistics.fmean(scores), statistics.stdev(scores)
        print(f"{name:12}{mean:.2f} +- {deviation:.2f}:", *(f"{score:.1f}" for score in scores))
