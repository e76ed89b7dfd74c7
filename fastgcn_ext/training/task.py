"""A data set as the tensors that training needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import scipy.sparse
import torch
from torch import Tensor

from fastgcn_ext.data.dataset import NodeDataset
from fastgcn_ext.graph import Graph
from fastgcn_ext.models import GCN
from fastgcn_ext.spectral import smoothness_penalty
from fastgcn_ext.training.features import normalized
from fastgcn_ext.training.recipe import Scaling

_WORTH_A_COPY = 0.8  # the share of the nodes


class Part(NamedTuple):
    """Labelled nodes."""

    nodes: Tensor
    labels: Tensor

    def loss(self, logits: Tensor) -> Tensor:
        return torch.nn.functional.cross_entropy(logits.index_select(0, self.nodes), self.labels)

    def accuracy(self, logits: Tensor) -> float:
        right = logits.index_select(0, self.nodes).argmax(1) == self.labels
        return int(right.count_nonzero()) / len(right)


@dataclass(frozen=True)
class Task:
    graph: Graph
    x: Tensor | Graph
    classes: int
    train: Part
    validation: Part
    test: Part

    @classmethod
    def of(
        cls, data: NodeDataset, scaling: Scaling = "auto", device: torch.device | str = "cpu"
    ) -> "Task":
        features = normalized(data.features, scaling)
        x = (
            Graph.from_sparse(features)
            if scipy.sparse.issparse(features)
            else torch.from_numpy(features)
        )
        parts = (
            Part(*(torch.as_tensor(array, device=device) for array in (nodes, data.labels[nodes])))
            for nodes in data.split
        )
        return cls(data.edges.to_graph().to(device), x.to(device), len(data.class_names), *parts)

    def objective(
        self, model: GCN, penalty: float = 0
    ) -> Callable[[], tuple[Tensor, list[Tensor]]]:
        """A function for the training loss, with dropout, and the parameters' gradients.

        `penalty` weighs the roughness of the class probabilities, which involves every node.
        """
        train, x, operator = self.train, self.x, model.operator(self.graph)
        if not penalty:
            train, x, operator = surroundings(train, model.hops, x, operator)
        parameters = list(model.parameters())

        def evaluate() -> tuple[Tensor, list[Tensor]]:
            logits = model.activations(x, operator, model.dropout)[-1]
            loss = train.loss(logits)
            if penalty:
                loss = loss + penalty * smoothness_penalty(self.graph, logits.softmax(1))
            return loss, list(torch.autograd.grad(loss, parameters))

        return evaluate


def surroundings(
    part: Part, hops: int, x: Tensor | Graph, operator: Graph
) -> tuple[Part, Tensor | Graph, Graph]:
    """The part, the features and the operator, cut down to the nodes within `hops` of the part.

    No other node bears on the part's logits, so training on these gives the same gradients.
    """
    sources, targets = operator.edge_index
    near = torch.zeros(operator.shape[0], dtype=torch.bool, device=operator.device)
    near[part.nodes] = True
    for _ in range(hops):
        near[sources[near[targets]]] = True
    if near.count_nonzero() > _WORTH_A_COPY * len(near):
        return part, x, operator

    kept = near.cpu().numpy()
    part = Part((near.cumsum(0) - 1)[part.nodes], part.labels)
    x = x[near] if isinstance(x, Tensor) else Graph.from_sparse(x.to_scipy()[kept]).to(x.device)
    return part, x, Graph.from_sparse(operator.to_scipy()[kept][:, kept]).to(operator.device)
