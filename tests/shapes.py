"""Undirected graphs whose spectra and clusters are known."""

import torch

import fastgcn_ext as fg


def undirected(pairs, nodes, weights=None):
    """Each column of `pairs` as an edge in both directions."""
    pairs = torch.as_tensor(pairs, dtype=torch.int64).reshape(2, -1)
    weights = None if weights is None else torch.as_tensor(weights).repeat(2)
    return fg.Graph.from_edge_index(torch.cat([pairs, pairs.flip(0)], 1), weights, nodes)


def path(nodes):
    return undirected(torch.stack([torch.arange(nodes - 1), torch.arange(1, nodes)]), nodes)


def ring(nodes):
    return undirected(torch.stack([torch.arange(nodes), torch.arange(nodes).roll(1)]), nodes)


def star(nodes):
    return undirected([[0] * (nodes - 1), list(range(1, nodes))], nodes)


def complete(nodes):
    return undirected(torch.triu_indices(nodes, nodes, 1), nodes)


def random_undirected(nodes, count):
    """Weighted, with duplicates, self loops and an isolated last node."""
    return undirected(torch.randint(nodes - 1, (2, count)), nodes, torch.rand(count) + 0.1)
