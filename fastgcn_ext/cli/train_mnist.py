"""`fastgcn train mnist`: from its arguments to its report."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import torch

from fastgcn_ext.cli.output import print_fields, progress
from fastgcn_ext.data.atomic import check_writable
from fastgcn_ext.data.mnist import load_mnist
from fastgcn_ext.training.mnist import BATCH, DigitRecipe, Epoch, train_digits
from fastgcn_ext.training.results import best_run, save_weights, summarise

_SETTINGS = {field.name for field in fields(DigitRecipe)}
_SHARED_OPTIONS = {"dataset", "runs", "save", "data_dir", "seed", "device", "as_json"}


def recipe_of(given: dict[str, Any]) -> DigitRecipe:
    """The paper's recipe, changed by the options that the user gave."""
    for name in given:
        if name not in _SETTINGS | _SHARED_OPTIONS:
            raise ValueError(f"--{name.replace('_', '-')} does not apply to mnist")
    if "K" in given and given.get("filter") == "nonparametric":
        raise ValueError("a nonparametric filter has a weight for each frequency, and no --K")
    return DigitRecipe(**{name: given[name] for name in _SETTINGS & given.keys()})


def run(
    recipe: DigitRecipe,
    seeds: range,
    device: torch.device,
    data_dir: Path | None,
    save: Path | None,
) -> dict[str, Any]:
    """Train once for each seed, save the run that validates best and return the summary."""
    if save:
        check_writable(save)
    with progress() as bars:

        def log(number: int, epoch: Epoch) -> None:
            bars.console.print(
                f"epoch {number}: loss {epoch.loss:.4f}, "
                f"validation accuracy {epoch.validation_accuracy:.2%}, {epoch.seconds:.1f} s"
            )

        bar = bars.add_task("loading", total=1)
        data = load_mnist(data_dir, lambda share: bars.update(bar, completed=share))
        batches = len(seeds) * recipe.epochs * len(data.train.x.split(BATCH))
        bars.reset(bar, total=batches, description="training")
        runs = [
            train_digits(data, recipe, seed, device, lambda: bars.advance(bar), log)
            for seed in seeds
        ]
    best = best_run(runs)
    if save:
        save_weights(save, best.model)
    return {
        "dataset": "mnist",
        "split": {name: len(part.x) for name, part in data._asdict().items()},
        **summarise(recipe, runs),
        "parameters": sum(parameter.numel() for parameter in best.model.parameters()),
        "seconds_per_batch": sum(run.seconds for run in runs) / batches,
        "device": str(device),
        "written": {"save": str(save)} if save else {},
    }


def print_summary(summary: dict[str, Any]) -> None:
    recipe, runs = summary["recipe"], len(summary["runs"])
    spread = f" +- {100 * summary['test_accuracy_std']:.2f} over {runs} runs" if runs > 1 else ""
    report = {
        "split": ", ".join(f"{count:,} {part}" for part, count in summary["split"].items()),
        "model": f"{recipe['architecture']}, {recipe['filter']}, {summary['parameters']:,} weights",
        "epochs": f"{recipe['epochs']}, at {1e3 * summary['seconds_per_batch']:.1f} ms a batch",
        "validation accuracy": f"{summary['validation_accuracy']:.2%}",
        "test accuracy": f"{summary['test_accuracy']:.2%}{spread}",
    }
    if summary["written"]:
        report["wrote"] = f"{summary['written']['save']} (seed {summary['best_seed']})"
    print_fields(report)
