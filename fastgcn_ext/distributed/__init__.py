"""Exact full-graph training with the rows of a graph spread over the ranks of a process group."""

from fastgcn_ext.distributed.graph import ShardedGraph
from fastgcn_ext.distributed.ring import global_mean

__all__ = ["ShardedGraph", "global_mean"]
