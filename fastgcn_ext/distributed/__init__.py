"""Exact full-graph training with the rows of a graph spread over the ranks of a process group."""

from fastgcn_ext.distributed.graph import ShardedGraph
from fastgcn_ext.distributed.ring import global_mean
from fastgcn_ext.distributed.storage import Shard, load_shard

__all__ = ["Shard", "ShardedGraph", "global_mean", "load_shard"]
