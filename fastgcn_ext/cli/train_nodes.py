"""`fastgcn train` for node classification: from its arguments to its report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from rich.progress import Progress

from fastgcn_ext.cli.datasets import Source
from fastgcn_ext.cli.options import check_files
from fastgcn_ext.cli.output import print_fields, progress
from fastgcn_ext.data.capacity import check_fits
from fastgcn_ext.data.images import image_format
from fastgcn_ext.training import results
from fastgcn_ext.training.nodes import Run, train_nodes
from fastgcn_ext.training.recipe import Recipe
from fastgcn_ext.training.task import Task


class Outputs(NamedTuple):
    save: Path | None
    plot: Path | None
    predictions: Path | None

    def named(self) -> dict[str, str]:
        return {name: str(path) for name, path in self._asdict().items() if path}


def run(
    source: Source, recipe: Recipe, seeds: range, device: torch.device, outputs: Outputs
) -> dict[str, Any]:
    """Train once for each seed, write the files of the best run and return the summary."""
    inputs = (source.dataset, source.features, source.labels) if source.labels else ()
    check_files(outputs._asdict(), inputs)
    if outputs.plot:
        image_format(outputs.plot)
        from fastgcn_ext.training import plots  # now, in case its libraries are missing

    with progress() as bars:
        loading = bars.add_task("loading", total=1)
        data = source.load(seeds[0], lambda share: bars.update(loading, completed=share))
        check_room(recipe, data.features.shape, len(data.class_names), device)
        task = Task.of(data, recipe.normalize, device)
        bars.remove_task(loading)
        runs = train_runs(task, recipe, seeds, bars)

        best = results.best_run(runs)
        if outputs.save:
            results.save_weights(outputs.save, best.model)
        if outputs.predictions:
            results.write_predictions(outputs.predictions, data, task, best)
        if outputs.plot:
            bars.add_task("plotting", total=None)
            plots.plot_run(outputs.plot, data, task, best)
    where = {"device": str(device), "written": outputs.named()}
    return results.describe(data) | results.summarise(recipe, runs) | where


def print_summary(summary: dict[str, Any]) -> None:
    recipe, runs = summary["recipe"], summary["runs"]
    name = "a generated citation-like graph" if summary["generated"] else summary["dataset"]
    kind = "directed (--undirected joins both ways)" if summary["directed"] else "symmetric"
    terms = f", K = {recipe['K']}" if recipe["model"] == "cheb" else ""
    epochs = sum(len(run["history"]) for run in runs) / len(runs)
    accuracy = f"{summary['test_accuracy']:.1%}"
    if len(runs) > 1:
        accuracy += f" +- {100 * summary['test_accuracy_std']:.1f} over {len(runs)} runs"
    fields = {
        "data": f"{name}: {summary['features']:,} features, {len(summary['classes'])} classes",
        "graph": f"{summary['nodes']:,} nodes, {summary['edges']:,} entries, {kind}",
        "split": ", ".join(f"{count:,} {part}" for part, count in summary["split"].items()),
        "model": f"{recipe['model']}{terms}, depth {recipe['layers']}, width {recipe['hidden']}",
        "epochs": f"{epochs:.0f} of {1e3 * summary['seconds_per_epoch']:.2f} ms each",
        "validation accuracy": f"{summary['validation_accuracy']:.1%}",
        "test accuracy": accuracy,
    }
    if summary["written"]:
        fields["wrote"] = f"{', '.join(summary['written'].values())} (seed {summary['best_seed']})"
    print_fields(fields)


def check_room(recipe: Recipe, shape: Sequence[int], classes: int, device: torch.device) -> None:
    nodes, features = shape
    terms = f" --K {recipe.K}" * (recipe.model == "cheb")
    check_fits(
        f"--layers {recipe.layers} --hidden {recipe.hidden}{terms} on {nodes:,} nodes with "
        f"{features:,} features and {classes:,} classes",
        recipe.training_bytes(nodes, features, classes),
        device,
    )


def train_runs(task: Task, recipe: Recipe, seeds: range, bars: Progress) -> list[Run]:
    bar = bars.add_task("training", total=len(seeds) * recipe.epochs)
    runs = []
    for seed in seeds:
        runs.append(train_nodes(task, recipe, seed, lambda _: bars.advance(bar)))
        bars.update(bar, completed=len(runs) * recipe.epochs)
    return runs
