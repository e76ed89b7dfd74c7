"""PyG's layers in each of the ways that PyG can be given a graph."""

import importlib.util
import warnings
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from fastgcn_ext.profiling.subject import Subject
from fastgcn_ext.profiling.torch_peer import to_torch


def is_installed() -> bool:
    return importlib.util.find_spec("torch_geometric") is not None


def layer_bytes(subject: Subject, message_bytes: int, saved: int = 0) -> int:
    """About what a layer takes for its edges: three tensors of one message an edge at a time,
    those `saved` for backward, and normalised copies of the graph."""
    return (subject.entries + subject.nodes) * ((3 + saved) * message_bytes + 96)


def twin(layer: nn.Module, **options: bool) -> nn.Module:
    """PyG's layer of the same kind, on the very same parameters."""
    from torch_geometric.nn import ChebConv, GCNConv

    if isinstance(lins := getattr(layer, "lins", None), nn.ModuleList):
        theirs = ChebConv(layer.in_channels, layer.out_channels, len(lins))
    else:
        theirs = GCNConv(layer.in_channels, layer.out_channels, **options)
    theirs.load_state_dict(layer.state_dict(keep_vars=True), assign=True)
    return theirs


def gcn_on_cached_edges(layer: nn.Module, x: Tensor, *edges: Tensor | None) -> Callable[[], Tensor]:
    theirs = twin(layer, cached=True)
    theirs(x.new_empty(0, *x.shape[-2:]), *edges)  # an empty batch fills the cache
    return lambda: theirs(x, *edges)


def gcn_on_csr(
    layer: nn.Module, x: Tensor, subject: Subject
) -> Iterator[tuple[str, Callable[[], Tensor]]]:
    """On an adjacency normalised beforehand, which is what `cached=True` comes to."""
    if x.device.type == "cpu" and x.element_size() < 4:
        return  # torch has no such product
    theirs = twin(layer, normalize=False)
    adjacency = to_torch(subject.gcn_operator(), x, torch.int64)
    yield "CSR", lambda: theirs(x, adjacency)


def gcn_through_new_csr(layer: nn.Module, x: Tensor) -> Callable[[Tensor], Tensor]:
    """For a graph that is seen once: normalise its edges, convert them, and multiply."""
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.utils import to_torch_csr_tensor

    theirs = twin(layer, normalize=False)

    def forward(edge_index: Tensor) -> Tensor:
        edge_index, weight = gcn_norm(edge_index, None, len(x), dtype=x.dtype)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return theirs(x, to_torch_csr_tensor(edge_index.flip(0), weight, len(x)))

    return forward
