"""Layers. `GCNConv` and `ChebConv` have PyG's arguments, parameter names and numbers."""

from fastgcn_ext.nn.cheb_conv import ChebConv
from fastgcn_ext.nn.gcn_conv import GCNConv
from fastgcn_ext.nn.pooling import MaxPool, MeanPool, Unpool
from fastgcn_ext.nn.spectral_conv import NonParametricConv, SplineFilterConv

__all__ = [
    "ChebConv",
    "GCNConv",
    "MaxPool",
    "MeanPool",
    "NonParametricConv",
    "SplineFilterConv",
    "Unpool",
]
