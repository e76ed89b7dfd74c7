"""What a trained classifier leaves behind: a summary, its weights and its predictions."""

import csv
import io
from dataclasses import asdict
from pathlib import Path
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch

from fastgcn_ext.data.atomic import atomic_write
from fastgcn_ext.data.dataset import UNLABELLED, NodeDataset, Split
from fastgcn_ext.training.nodes import Run
from fastgcn_ext.training.task import Task

if TYPE_CHECKING:
    from fastgcn_ext.training.mnist import DigitRun

PREDICTIONS_HEADER = b"node,prediction,probability,label,split\n"


AnyRun = TypeVar("AnyRun", Run, "DigitRun")


def best_run(runs: list[AnyRun]) -> AnyRun:
    return max(runs, key=lambda run: run.validation_accuracy)


def describe(data: NodeDataset) -> dict[str, Any]:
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
    }


def summarise(recipe: Any, runs: list[AnyRun]) -> dict[str, Any]:
    accuracies = [run.test_accuracy for run in runs]
    return {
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
    content = io.BytesIO()  # torch would turn a full disk into a RuntimeError
    torch.save({name: value.cpu() for name, value in model.state_dict().items()}, content)
    with atomic_write(path) as stream:
        stream.write(content.getbuffer())


def write_predictions(path: Path, data: NodeDataset, task: Task, run: Run) -> None:
    """A CSV file with a row for every node, labelled or not, under its original id."""
    nodes = data.edges.node_ids, data.labels, data.class_names, data.split
    with atomic_write(path) as stream:
        stream.write(PREDICTIONS_HEADER + prediction_lines(task, run, *nodes))


def prediction_lines(
    task: Task, run: Run, node_ids: Any, labels: np.ndarray, class_names: Any, split: Split
) -> bytes:
    with torch.no_grad():
        probability, predicted = run.model(task.x, task.graph).softmax(1).cpu().max(1)
    names = np.array(class_names, object)
    part = np.full(len(labels), "", object)
    for name, nodes in split._asdict().items():
        part[nodes] = name
    columns = (
        node_ids,
        names[predicted.numpy()],
        probability.double().numpy().round(4),
        np.where(labels == UNLABELLED, "", names[labels]),
        part,
    )
    text = io.StringIO()
    rows = zip(*(column.tolist() for column in columns), strict=True)
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
