"""A convolution, a pool and a dense layer tell smooth from rough signals on one graph."""

import torch

import fastgcn_ext as fg

torch.manual_seed(0)
graph = fg.knn_graph(torch.rand(200, 2), k=6)
tree = fg.coarsen(graph, levels=2)
smooth = fg.spectral.ChebyshevFilter(graph, fg.spectral.heat_kernel(2.0))


def batch(count):
    """Noise, of which about half is smoothed, at equal loudness and in the tree's node order."""
    labels, x = torch.randint(2, (count,)), torch.randn(count, 200, 1)
    x[labels == 1] = smooth(x[labels == 1])
    return tree.permute(x / x.std(1, keepdim=True)), labels


class Classifier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = fg.nn.ChebConv(1, 8, K=3)
        self.pool = fg.nn.MaxPool(tree.real[0], size=4)
        self.dense = torch.nn.Linear(8 * tree.graphs[2].shape[0], 2)

    def forward(self, x):
        return self.dense(self.pool(self.conv(x, tree.graphs[0])).relu().flatten(1))


model = Classifier()
optimizer = torch.optim.Adam(model.parameters(), 0.01)
for _ in range(60):
    x, labels = batch(32)
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(x), labels).backward()
    optimizer.step()

x, labels = batch(500)
accuracy = float((model(x).argmax(1) == labels).float().mean())
print(f"accuracy on new signals {accuracy:.1%}")
