"""`fastgcn train DIR` under torchrun: from its arguments to its report."""

import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from rich.progress import Progress

from fastgcn_ext.cli.datasets import Source
from fastgcn_ext.cli.options import check_files, parse_device
from fastgcn_ext.cli.output import progress
from fastgcn_ext.cli.train_nodes import Outputs, check_room, train_runs
from fastgcn_ext.distributed import load_shard
from fastgcn_ext.distributed.ring import Ring
from fastgcn_ext.distributed.storage import MANIFEST, read_manifest
from fastgcn_ext.training import results, sharded
from fastgcn_ext.training.recipe import Recipe


def command(folder: Path, parts: int) -> str:
    return f"torchrun --nproc-per-node {parts} -m fastgcn_ext train {shlex.quote(str(folder))}"


def run(
    source: Source,
    recipe: Recipe,
    seeds: range,
    device: torch.device,
    outputs: Outputs,
    timeout: float,
) -> dict[str, Any] | None:
    """Train on this rank's shard. Rank 0 writes the files and returns the summary."""
    folder = Path(str(source.dataset))
    if source.has_own_options:
        raise ValueError("options for your own graph go to `fastgcn partition`, not to its shards")
    if outputs.plot:
        raise ValueError("--plot needs the whole graph; on shards, --json gives the curves")
    if "RANK" not in os.environ:
        parts = len(read_manifest(folder)["parts"])
        raise ValueError(f"{folder} holds shards, so run: {command(folder, parts)}")
    if device.type == "cuda" and device.index is None:
        device = parse_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")

    with sharded.process_group(device, timeout):
        leads = dist.get_rank() == 0
        with Ring().failing_together():
            recipe = _recipe_for(folder, recipe)
            if leads:
                check_files(outputs._asdict(), [folder / MANIFEST, *folder.glob("part-*.npz")])
        shard = load_shard(folder, device=device)
        task = sharded.ShardedTask.of_shard(shard)
        with Ring().failing_together():
            check_room(recipe, task.x.shape, task.classes, device)
        with progress() if leads else Progress(disable=True) as bars:
            runs = train_runs(task, recipe, seeds, bars)
        best = results.best_run(runs)
        if outputs.predictions:
            sharded.write_predictions(outputs.predictions, shard, task, best)
        ranks = dist.get_world_size()
    if not leads:
        return None
    if outputs.save:
        results.save_weights(outputs.save, best.model)
    where = {"device": device.type, "ranks": ranks, "written": outputs.named()}
    return shard.about | results.summarise(recipe, runs) | where


def _recipe_for(folder: Path, recipe: Recipe) -> Recipe:
    """The recipe with the scaling that the shards' features already have."""
    about = read_manifest(folder)["about"]
    if "classes" not in about:
        raise ValueError(f"{folder} has no labels; give --labels to `fastgcn partition`")
    if recipe.normalize not in ("auto", about["normalize"]):
        raise ValueError(
            f"the features in {folder} were scaled with --normalize {about['normalize']}; "
            f"give --normalize {recipe.normalize} to `fastgcn partition`"
        )
    return replace(recipe, normalize=about["normalize"])
