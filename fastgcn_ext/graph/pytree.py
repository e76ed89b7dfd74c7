"""A `Graph` as a container of tensors, so that `torch.export` takes it as an input."""

from typing import Any

from torch import Tensor
from torch.utils import _pytree as pytree

from fastgcn_ext._modes import is_plain
from fastgcn_ext.graph import conversion
from fastgcn_ext.graph.graph import Graph
from fastgcn_ext.ops.guards import make_pattern
from fastgcn_ext.structure.pattern import Pattern


def _flatten(graph: Graph) -> tuple[list[Any], bool]:
    pattern = graph._pattern
    return [pattern.edges, pattern.outline, graph._values, graph._diagonal], graph._transposed


def _flatten_with_keys(graph: Graph) -> tuple[list[Any], bool]:
    leaves, transposed = _flatten(graph)
    return [(pytree.SequenceKey(at), leaf) for at, leaf in enumerate(leaves)], transposed


def _unflatten(leaves: Any, transposed: bool) -> Any:
    edges, outline, values, diagonal = leaves
    if not isinstance(edges, Tensor) or not isinstance(outline, Tensor):
        return list(leaves)  # notes on the tensors, such as their dynamic dimensions
    shape = outline.size(0), outline.size(1)
    known = Pattern.owning(edges, shape) if is_plain(edges) else None
    values = conversion.own(conversion.edge_values("values", values, edges))
    diagonal = conversion.own(conversion.diagonal_values(diagonal, shape, edges))
    return Graph(known or make_pattern(edges, shape), values, diagonal, transposed)


pytree.register_pytree_node(
    Graph,
    _flatten,
    _unflatten,
    serialized_type_name="fastgcn_ext.Graph",
    flatten_with_keys_fn=_flatten_with_keys,
)
