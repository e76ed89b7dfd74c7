"""Layers with PyG's arguments, parameter names and numbers."""

from fastgcn_ext.nn.cheb_conv import ChebConv
from fastgcn_ext.nn.gcn_conv import GCNConv

__all__ = ["ChebConv", "GCNConv"]
