"""A two-layer GCN in a plain torch training loop, on a generated citation-like graph."""

import torch

import fastgcn_ext as fg
from fastgcn_ext.data.citation import generated_citations

torch.manual_seed(0)
data = generated_citations()
graph = fg.Graph.from_sparse(data.edges.to_matrix())
x = fg.Graph.from_sparse(data.features)  # sparse features take the same kernel as the graph
labels = torch.from_numpy(data.labels)
train, test = data.split.train, data.split.test

first, second = fg.nn.GCNConv(x.shape[1], 16), fg.nn.GCNConv(16, len(data.class_names))
optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], 0.01, weight_decay=5e-4)


def scores():
    return second(first(x, graph).relu(), graph)


for _ in range(50):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(scores()[train], labels[train]).backward()
    optimizer.step()

accuracy = float((scores().argmax(1) == labels)[test].float().mean())
print(f"test accuracy {accuracy:.1%}")
