"""What a trained node classifier leaves behind: a summary, its weights and its predictions."""

import csv
import io
from dataclasses import asdict
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
import torch

from fastgcn_ext.data.atomic import atomic_write
from fastgcn_ext.data.dataset import UNLABELLED, NodeDataset
from fastgcn_ext.training.nodes import Run
from fastgcn_ext.training.recipe import Recipe
from fastgcn_ext.training.task import Task


def best_run(runs: list[Run]) -> Run:
    return max(runs, key=lambda run: run.validation_accuracy)


def summarise(data: NodeDataset, recipe: Recipe, runs: list[Run]) -> dict[str, Any]:
    accuracies = [run.test_accuracy for run in runs]
    adjacency = data.edges.to_matrix().tocsr()
    return {
        "dataset": data.name,
        "generated": data.generated,
        "nodes": data.edges.shape[0],
        "edges": len(data.edges.source),
        "directed": (adjacency != adjacency.T).nnz > 0,
        "features": data.features.shape[1],
        "classes": data.class_names,
        "split": {name: len(nodes) for name, nodes in data.split._asdict().items()},
        "recipe": asdict(recipe),
        "test_accuracy": fmean(accuracies),
        "test_accuracy_std": stdev(accuracies) if len(runs) > 1 else None,
        "validation_accuracy": fmean(run.validation_accuracy for run in runs),
        "seconds_per_epoch": sum(run.seconds for run in runs) / sum(len(r.history) for r in runs),
        "best_seed": best_run(runs).seed,
        "runs": [
            {
                "seed": run.seed,
                "test_accuracy": run.test_accuracy,
                "history": [epoch._asdict() for epoch in run.history],
            }
            for run in runs
        ],
    }


def save_weights(path: Path, model: torch.nn.Module) -> None:
    """The model's `state_dict`, on the CPU."""
    with atomic_write(path) as stream:
        torch.save({name: value.cpu() for name, value in model.state_dict().items()}, stream)


def write_predictions(path: Path, data: NodeDataset, task: Task, run: Run) -> None:
    """A CSV file with a row for every node, labelled or not, under its original id."""
    with torch.no_grad():
        probability, predicted = run.model(task.x, task.graph).softmax(1).cpu().max(1)
    names = np.array(data.class_names, object)
    part = np.full(len(data.labels), "", object)
    for name, nodes in data.split._asdict().items():
        part[nodes] = name
    columns: dict[str, Any] = {
        "node": data.edges.node_ids,
        "prediction": names[predicted.numpy()],
        "probability": probability.double().numpy().round(4),
        "label": np.where(data.labels == UNLABELLED, "", names[data.labels]),
        "split": part,
    }
    text = io.StringIO()
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    csv.writer(text, lineterminator="\n").writerows([columns, *rows])
    with atomic_write(path) as stream:
        stream.write(text.getvalue().encode())
