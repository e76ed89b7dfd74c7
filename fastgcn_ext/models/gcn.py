"""The graph convolutional network of Kipf and Welling (2017)."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext.graph import Graph
from fastgcn_ext.models.dropout import dropout
from fastgcn_ext.models.propagation import Convolution, PropagationName, propagation_of
from fastgcn_ext.nn import inputs


class GCN(torch.nn.Module):
    """Graph convolutions with ReLU between them and dropout before each. It returns logits.

    The defaults are the paper's. `K` is the number of terms of `propagation="cheb"`. The graph is
    an `edge_index`, a sparse tensor or a `Graph`, not yet normalised, and x may be sparse.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        num_layers: int = 2,
        dropout: float = 0.5,
        propagation: PropagationName = "gcn",
        K: int = 3,
        bias: bool = False,
    ) -> None:
        super().__init__()
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {dropout}")
        self.dropout = dropout
        self.propagation = propagation_of(propagation, _checks.checked_count("K", K, 1))
        hidden = _checks.checked_count("hidden_channels", hidden_channels, 1)
        widths = [
            _checks.checked_count("in_channels", in_channels, 1),
            *[hidden] * (_checks.checked_count("num_layers", num_layers, 1) - 1),
            _checks.checked_count("out_channels", out_channels, 1),
        ]
        self.layers: Any = torch.nn.ModuleList(
            Convolution(*sizes, self.propagation.terms, bias) for sizes in pairwise(widths)
        )

    def reset_parameters(self) -> None:
        for layer in self.layers:
            layer.reset_parameters()

    def forward(
        self, x: Tensor | Graph, edge_index: Tensor | Graph, edge_weight: Tensor | None = None
    ) -> Tensor:
        x = inputs.features(x, -2)
        graph: Any = inputs.adjacency(edge_index, edge_weight, x, "source_to_target")
        return self.activations(x, self.operator(graph), self.dropout if self.training else 0)[-1]

    @property
    def hops(self) -> int:
        """How far away the nodes are that a node's logits depend on."""
        terms = self.propagation.terms
        return len(self.layers) * (1 if terms is None else terms - 1)

    def operator(self, graph: Graph) -> Graph:
        """The matrix that the layers propagate with; a fixed graph remembers it."""
        make = self.propagation.operator
        return graph.derived(make, lambda: make(graph))

    def activations(
        self, x: Tensor | Graph, operator: Graph, dropout_rate: float = 0
    ) -> list[Tensor]:
        """Each hidden layer's output, after its ReLU, and then the logits."""
        outputs: list[Tensor] = []
        for depth, layer in enumerate(self.layers, start=1):
            out = layer(dropout(x, dropout_rate), operator)
            outputs.append(out.relu() if depth < len(self.layers) else out)
            x = outputs[-1]
        return outputs
