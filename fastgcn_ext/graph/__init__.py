"""Graphs, and the operators that normalisation makes of them."""

from fastgcn_ext.graph import pytree  # noqa: F401
from fastgcn_ext.graph.adjacency import Adjacency
from fastgcn_ext.graph.graph import Graph
from fastgcn_ext.graph.normalise import gcn_norm, laplacian, scaled_laplacian

__all__ = ["Adjacency", "Graph", "gcn_norm", "laplacian", "scaled_laplacian"]
