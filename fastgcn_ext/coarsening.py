"""Multilevel Graclus coarsening, arranged as a balanced binary tree so that pooling is 1-D."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fastgcn_ext import _checks, _native
from fastgcn_ext._modes import lasting
from fastgcn_ext._native import WeightedRows
from fastgcn_ext.graph import Graph
from fastgcn_ext.graph.checks import check_graph


@dataclass(frozen=True, eq=False)
class Coarsening:
    """Ever coarser graphs, in which node i is the parent of nodes 2i and 2i + 1 of the one before.

    Fake nodes, which have no edges, fill the places of missing children.
    """

    graphs: list[Graph]
    real: list[Tensor]
    """For each graph, which of its nodes are not fake."""
    positions: Tensor
    """Where each node of the original graph lies in `graphs[0]`."""

    def permute(self, x: Tensor) -> Tensor:
        """A signal [N] or [..., N, F] of the original graph on `graphs[0]`, zero at fake nodes."""
        self._check_signal(x, len(self.positions))
        return scatter_nodes(x, self.positions.to(x.device), len(self.real[0]))

    def restore(self, x: Tensor) -> Tensor:
        """The inverse of `permute`."""
        self._check_signal(x, len(self.real[0]))
        return x.index_select(_node_dim(x), self.positions.to(x.device))

    def clusters(self, level: int) -> Tensor:
        """The node of `graphs[level]` that each node of the original graph is part of."""
        if _checks.checked_count("level", level, 0) >= len(self.graphs):
            raise ValueError(f"level must be at most {len(self.graphs) - 1}, not {level}")
        return self.positions >> level

    def to(self, device: torch.device | str | int) -> "Coarsening":
        graphs = [graph.to(device) for graph in self.graphs]
        real = [mask.to(device) for mask in self.real]
        return Coarsening(graphs, real, self.positions.to(device))

    @staticmethod
    def _check_signal(x: Tensor, nodes: int) -> None:
        _checks.check_tensor("x", x)
        if x.dim() == 0 or x.size(_node_dim(x)) != nodes:
            raise ValueError(
                f"x must have shape [{nodes}] or [..., {nodes}, F], not {list(x.shape)}"
            )


@lasting
def coarsen(g: Graph, levels: int, seed: int = 0) -> Coarsening:
    """`levels` + 1 graphs, finest first, each with half the nodes of the one before.

    A coarse weight is the sum of the weights between two clusters; those inside a cluster become
    its self loop. Nodes are paired whatever the direction of their edges.
    """
    values = check_graph(g)
    levels = _checks.checked_count("levels", levels, 0)
    generator = torch.Generator().manual_seed(_checks.checked_count("seed", seed, 0))
    if values.requires_grad:
        raise ValueError("coarsening has no gradient for edge weights: detach them")
    if (values < 0).any():
        raise ValueError(f"Graclus needs weights of at least 0, but one is {float(values.min())}")

    edges, weights, nodes = g.edge_index.int().cpu(), values.cpu(), g.shape[0]
    entries, slots_by_level = [(edges, weights)], []
    for level in range(levels):
        order = torch.randperm(nodes, generator=generator, device="cpu") if level == 0 else None
        slots, coarse = _halve(edges, weights.double(), nodes, order)
        nodes = len(coarse.offsets) - 1
        edges = torch.stack([coarse.columns, torch.repeat_interleave(coarse.offsets.diff())])
        weights = coarse.weights
        if nodes << (level + 1) > (limit := _checks.SIZE_LIMIT):
            raise ValueError(f"{levels} levels would pad the graph to over {limit:,} nodes")
        entries.append((edges, weights.to(_native.accumulator(values.dtype), copy=True)))
        slots_by_level.append(slots)
    return _as_tree(entries, slots_by_level, nodes).to(g.device)


def scatter_nodes(x: Tensor, positions: Tensor, nodes: int) -> Tensor:
    """A signal of `nodes` nodes that is x at `positions` and zero elsewhere."""
    shape, dim = list(x.shape), _node_dim(x)
    shape[dim] = nodes
    return x.new_zeros(shape).index_copy(dim, positions, x)


def _node_dim(x: Tensor) -> int:
    return 0 if x.dim() == 1 else -2


def _halve(
    edges: Tensor, weights: Tensor, nodes: int, order: Tensor | None
) -> tuple[Tensor, WeightedRows]:
    """Each node's slot (twice its cluster, plus 1 for a second member), and the coarse matrix."""
    sources, targets = edges.contiguous()
    matrix = _by_row(targets, sources, weights, nodes)
    transpose = _by_row(sources, targets, weights, nodes)
    degrees = _row_sums(matrix) + _row_sums(transpose)
    order = degrees.argsort(stable=True) if order is None else order
    partners = _native.match_nodes(matrix, transpose, degrees, order.int())

    own = torch.arange(nodes, dtype=torch.int32, device="cpu")
    is_first = partners >= own
    clusters = (is_first.cumsum(0, dtype=torch.int32) - 1)[torch.minimum(own, partners)]
    coarse = _native.merge_pairs(matrix, partners, clusters, int(is_first.sum()))
    return 2 * clusters.long() + ~is_first, coarse


def _by_row(rows: Tensor, columns: Tensor, weights: Tensor, nodes: int) -> WeightedRows:
    csr, _ = _native.sort_entries(rows, columns, (nodes, nodes))
    if csr.permutation is not None:
        weights = _native.permute(weights, csr.permutation)
    return WeightedRows(csr.offsets, csr.columns, weights.contiguous())


def _row_sums(rows: WeightedRows) -> Tensor:
    return torch.segment_reduce(rows.weights, "sum", offsets=rows.offsets)


def _as_tree(
    entries: list[tuple[Tensor, Tensor]], slots_by_level: list[Tensor], roots: int
) -> Coarsening:
    """Lays the levels out from the coarsest down, each node's children side by side."""
    positions, nodes = torch.arange(roots, device="cpu"), roots
    graphs, real = [], []
    for level in reversed(range(len(entries))):
        if level < len(slots_by_level):
            slots = slots_by_level[level]
            positions, nodes = 2 * positions[slots // 2] + slots % 2, 2 * nodes
        edges, weights = entries.pop()
        moved = positions.int().index_select(0, edges.flatten()).view(edges.shape)
        graphs.append(Graph.from_edge_index(moved, weights, nodes))
        real.append(scatter_nodes(torch.ones_like(positions, dtype=torch.bool), positions, nodes))
    return Coarsening(graphs[::-1], real[::-1], positions)
