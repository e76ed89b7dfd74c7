"""Whole networks."""

from fastgcn_ext.models.chebnet import ChebNet
from fastgcn_ext.models.gcn import GCN

__all__ = ["GCN", "ChebNet"]
