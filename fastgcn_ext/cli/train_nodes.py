"""`fastgcn train` for node classification: from its arguments to its report."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from rich.progress import Progress

from fastgcn_ext.cli.output import print_fields, progress
from fastgcn_ext.data.atomic import check_writable
from fastgcn_ext.data.citation import generated_citations
from fastgcn_ext.data.dataset import NodeDataset
from fastgcn_ext.data.planetoid import TITLES, load_planetoid
from fastgcn_ext.training import results
from fastgcn_ext.training.nodes import Run, train_nodes
from fastgcn_ext.training.recipe import Recipe
from fastgcn_ext.training.task import Task


class Source(NamedTuple):
    dataset: str | None
    data_dir: Path | None
    features: Path | None
    labels: Path | None
    shares: tuple[float, float] | None
    reading: dict[str, Any]


class Outputs(NamedTuple):
    save: Path | None
    plot: Path | None
    predictions: Path | None

    def named(self) -> dict[str, str]:
        return {name: str(path) for name, path in self._asdict().items() if path}


def names_shards(dataset: str | None) -> bool:
    """Whether it is a folder, other than one that merely has a data set's name."""
    if not dataset or not Path(dataset).is_dir():
        return False
    return dataset.lower() not in TITLES or Path(dataset, "manifest.json").exists()


def run(
    source: Source, recipe: Recipe, seeds: range, device: torch.device, outputs: Outputs
) -> dict[str, Any]:
    """Train once for each seed, write the files of the best run and return the summary."""
    inputs = (source.dataset, source.features, source.labels) if source.labels else ()
    check_outputs(outputs, inputs)
    if outputs.plot:
        from fastgcn_ext.training import plots

        plots.image_format(outputs.plot)

    with progress() as bars:
        loading = bars.add_task("loading", total=1)
        data = load(source, seeds[0], lambda share: bars.update(loading, completed=share))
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


def check_outputs(outputs: Outputs, inputs: Iterable[str | Path | None]) -> None:
    taken = {Path(path).resolve() for path in inputs if path}
    for name, path in outputs._asdict().items():
        if path:
            check_writable(path)
            if path.resolve() in taken:
                raise ValueError(f"--{name} {path} would overwrite another file of this command")
            taken.add(path.resolve())


def load(source: Source, seed: int, on_progress: Callable[[float], None]) -> NodeDataset:
    name, data_dir, features, labels, shares, reading = source
    if name and labels:
        from fastgcn_ext.data.own import SHARES, own_dataset
        from fastgcn_ext.data.readers import read_edges

        edges = read_edges(name, on_progress=on_progress, **reading)
        return own_dataset(
            name, edges, features, labels, seed, shares or SHARES, reading["text_ids"]
        )
    if name and name.lower() not in TITLES:
        if Path(name).exists():
            raise ValueError(f"to train on {name}, give --labels FILE, and --features FILE if any")
        raise ValueError(f"{name} is neither a file nor a data set ({', '.join(TITLES)}, mnist)")
    if features or labels or shares or any(reading.values()):
        raise ValueError("options for your own graph need a graph file and --labels")
    return load_planetoid(name, data_dir, on_progress) if name else generated_citations()


def train_runs(task: Task, recipe: Recipe, seeds: range, bars: Progress) -> list[Run]:
    bar = bars.add_task("training", total=len(seeds) * recipe.epochs)
    runs = []
    for seed in seeds:
        runs.append(train_nodes(task, recipe, seed, lambda _: bars.advance(bar)))
        bars.update(bar, completed=len(runs) * recipe.epochs)
    return runs
