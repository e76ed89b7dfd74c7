"""What ranks send each other, and what they do when one of them is wrong or gone."""

import os
import pickle
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from ranks import launch
from torch.autograd import forward_ad

from fastgcn_ext.distributed import ShardedGraph
from fastgcn_ext.nn import GCNConv

NO_EDGES = torch.empty(2, 0, dtype=torch.long)


def cycle(group=None, weight=None):
    """Ten nodes a rank, each with an edge from the one before."""
    rank, size = dist.get_rank(group), dist.get_world_size(group)
    targets = torch.arange(10 * rank, 10 * rank + 10)
    edges = torch.stack([(targets - 1) % (10 * size), targets])
    rows = range(10 * rank, 10 * rank + 10)
    return ShardedGraph.from_edge_index(edges, weight, rows=rows, group=group)


def own_ids(shard):
    return torch.tensor(shard.rows, dtype=torch.float32)


def only_needed_rows_travel():
    shard = cycle()
    before = shard.bytes_sent
    y = shard @ torch.ones(10, 8, requires_grad=True)
    assert shard.bytes_sent - before == 8 * 4
    y.sum().backward()
    assert shard.bytes_sent - before == 2 * 8 * 4


def a_subgroup_has_its_own_graph():
    group = dist.new_group([1, 2])
    if dist.get_rank() == 0:
        with pytest.raises(ValueError, match="rank 0 is not a member"):
            ShardedGraph.from_edge_index(NO_EDGES, rows=range(0), group=group)
    else:
        shard = cycle(group)
        assert torch.equal(shard @ own_ids(shard), (own_ids(shard) - 1) % 20)


def mistakes_are_raised_on_every_rank():
    rank = dist.get_rank()
    good = [range(0, 4), range(4, 8), range(8, 12)]

    def fails(error, message, edges=NO_EDGES, weight=None, rows=good[1]):
        """With rank 1 alone at fault."""
        given = (edges, weight, rows) if rank == 1 else (NO_EDGES, None, good[rank])
        with pytest.raises(error, match=message):
            ShardedGraph.from_edge_index(*given[:2], rows=given[2])

    fails(ValueError, r"overlap: rank 0 has range\(0, 4\) and rank 1 has", rows=range(3, 8))
    fails(ValueError, r"gap: none has range\(7, 8\)", rows=range(4, 7))
    fails(ValueError, "rank 1: rows must be range", rows=range(4, 8, 2))
    fails(TypeError, "rank 1: rows must be a range, not tuple", rows=(4, 8))
    fails(TypeError, "rank 1: edge_index must be int64", torch.zeros(2, 1))
    fails(ValueError, "rank 1: edge_index names target 8", torch.tensor([[0], [8]]))
    fails(ValueError, "rank 1: edge_index names source 12", torch.tensor([[12], [4]]))
    fails(ValueError, "rank 1: edge_index names source -1", torch.tensor([[-1], [4]]))
    fails(ValueError, "rank 1: edge_weight must have shape", weight=torch.ones(1))
    fails(ValueError, "but learnable on rank 1", weight=torch.ones(0, requires_grad=True))

    negative = cycle(weight=torch.full((10,), -3.0 if rank == 2 else 1.0))
    with pytest.raises(ValueError, match="rank 2: node 20 has degree -2"):
        GCNConv(2, 2)(torch.ones(10, 2), negative)
    with pytest.raises(ValueError, match=r"\[N, 2\] of torch.float32 on rank 0, but \[N, 3\]"):
        cycle() @ torch.ones(10, 3 if rank == 2 else 2)


def weights_of_several_types_are_widened():
    weight = [None, torch.full((10,), 1 / 3, dtype=torch.float64), torch.ones(10)][dist.get_rank()]
    sums = cycle(weight=weight).t().row_sums()
    assert sums.dtype is torch.float64
    assert sums[-1] == [1 / 3, 1, 1][dist.get_rank()]


def unsupported_uses_are_refused():
    shard, x = cycle(), torch.ones(10, 2)
    with pytest.raises(NotImplementedError, match=r"torch\.func"):
        torch.func.grad(lambda x: (shard @ x).sum())(x)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        GCNConv(2, 2)(forward_ad.make_dual(x, x), shard)
    with pytest.raises(TypeError, match="cannot be saved"):
        pickle.dumps(shard)


def all_cases():
    only_needed_rows_travel()
    a_subgroup_has_its_own_graph()
    mistakes_are_raised_on_every_rank()
    weights_of_several_types_are_widened()
    unsupported_uses_are_refused()


def test_traffic_groups_and_mistakes():
    launch(3, all_cases)


def one_rank_stalls_and_then_dies():
    shard, impatient = cycle(), cycle(dist.new_group(timeout=timedelta(seconds=3)))
    for graph in (shard, impatient):
        graph @ own_ids(graph)
    if dist.get_rank() == 0:
        with pytest.raises(RuntimeError, match="Timed out"):
            impatient @ own_ids(impatient)
    dist.barrier()
    if dist.get_rank() == 1:
        os._exit(0)
    with pytest.raises(RuntimeError, match=r"closed|reset|Broken pipe"):
        shard @ own_ids(shard)


def test_a_lost_rank_is_an_error_on_the_others():
    launch(2, one_rank_stalls_and_then_dies)


def test_a_process_group_is_needed():
    with pytest.raises(RuntimeError, match="init_process_group"):
        ShardedGraph.from_edge_index(NO_EDGES, rows=range(0))
