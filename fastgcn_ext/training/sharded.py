"""Node classification on a folder of shards, with one rank for each."""

import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from fastgcn_ext.data.atomic import atomic_write
from fastgcn_ext.data.dataset import Split
from fastgcn_ext.distributed import Shard, global_mean
from fastgcn_ext.models import GCN
from fastgcn_ext.training import results
from fastgcn_ext.training.nodes import Run
from fastgcn_ext.training.task import Part, Task


class ShardedPart(Part):
    """A rank's labelled nodes. Losses and accuracies are those of all ranks' together."""

    def loss(self, logits: Tensor) -> Tensor:
        chosen = logits.index_select(0, self.nodes)
        return global_mean(torch.nn.functional.cross_entropy(chosen, self.labels, reduction="none"))

    def accuracy(self, logits: Tensor) -> float:
        return float(global_mean(logits.index_select(0, self.nodes).argmax(1) == self.labels))


@dataclass(frozen=True)
class ShardedTask(Task):
    @classmethod
    def of_shard(cls, shard: Shard) -> "ShardedTask":
        assert shard.features is not None
        assert shard.labels is not None
        parts = (ShardedPart(nodes, shard.labels[nodes]) for nodes in shard.split.values())
        graph: Any = shard.graph
        return cls(graph, shard.features, len(shard.about["classes"]), *parts)

    def objective(
        self, model: GCN, penalty: float = 0
    ) -> Callable[[], tuple[Tensor, list[Tensor]]]:
        if penalty:
            raise ValueError("the Laplacian penalty needs the whole graph, not shards")
        replica = DistributedDataParallel(model)
        if rank := dist.get_rank():  # the ranks share their weights, but not their dropout
            torch.manual_seed(int(torch.randint(2**32, (rank,))[-1]))

        def evaluate() -> tuple[Tensor, list[Tensor]]:
            replica.train().zero_grad()
            loss = self.train.loss(replica(self.x, self.graph))
            loss.backward()
            replica.eval()
            gradients: list[Any] = [parameter.grad for parameter in model.parameters()]
            return loss, gradients

        return evaluate


@contextmanager
def process_group(device: torch.device, timeout: float) -> Iterator[None]:
    """Joins the ranks that torchrun started: with NCCL on GPUs, and otherwise with gloo."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
    backend = "nccl" if device.type == "cuda" else "gloo"
    try:
        dist.init_process_group(backend, timeout=timedelta(seconds=timeout))
        yield
    except BaseException as error:
        # The frames hold the DDP model, and torch can deadlock if that outlives the group.
        traceback.clear_frames(error.__traceback__)
        from_gloo = isinstance(error, RuntimeError) and "gloo" in str(error)  # it has no class
        if not (from_gloo or isinstance(error, dist.DistError)):
            raise
        raise ConnectionError(
            f"rank {os.environ['RANK']} lost another rank, which failed or was silent for "
            f"{timeout:g} s: {str(error).splitlines()[0]}"
        ) from error
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()


def write_predictions(path: Path, shard: Shard, task: Task, run: Run) -> None:
    """Rank 0 writes the file, holding one rank's lines at a time."""
    assert shard.labels is not None
    split = Split(*(nodes.cpu().numpy() for nodes in shard.split.values()))
    nodes = shard.node_ids, shard.labels.cpu().numpy(), shard.about["classes"], split
    lines = [results.prediction_lines(task, run, *nodes)]
    if dist.get_rank():
        dist.send_object_list(lines, 0)
        return
    with atomic_write(path) as stream:
        stream.write(results.PREDICTIONS_HEADER + lines[0])
        for rank in range(1, dist.get_world_size()):
            dist.recv_object_list(lines, rank)
            stream.write(lines[0])
