"""Learning curves beside a t-SNE picture of the hidden layer. Needs the `plot` extra."""

from pathlib import Path

import numpy as np
import torch

from fastgcn_ext.data.dataset import UNLABELLED, NodeDataset
from fastgcn_ext.data.images import save_figure
from fastgcn_ext.training.nodes import Run
from fastgcn_ext.training.task import Task

try:
    from matplotlib import colormaps, rc_context
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "plots need matplotlib and scikit-learn: pip install 'fastgcn-ext[plot]'"
    ) from error

_MOST_POINTS = 3000
_MOST_LEGEND_ENTRIES = 20


def plot_run(path: Path, data: NodeDataset, task: Task, run: Run) -> None:
    with rc_context({"text.parse_math": False}):  # a name may have dollar signs
        figure = Figure(figsize=(12, 6), layout="constrained")
        figure.suptitle(f"{data.name}, seed {run.seed}: test accuracy {run.test_accuracy:.1%}")
        panels = figure.subplot_mosaic("LH\nAH", width_ratios=[2, 3])
        epochs, loss, accuracy, validation_loss, validation_accuracy = np.array(run.history).T
        _curves(panels["L"], "loss", epochs, loss, validation_loss)
        _curves(panels["A"], "accuracy", epochs, accuracy, validation_accuracy)
        _hidden_layer(panels["H"], data, task, run)
        save_figure(path, figure, dpi=120)


def _curves(
    axes: Axes, title: str, epochs: np.ndarray, train: np.ndarray, validation: np.ndarray
) -> None:
    axes.plot(epochs, train, label="train")
    axes.plot(epochs, validation, label="validation")
    axes.set(xlabel="epoch", ylabel=title)
    axes.legend(frameon=False)


def _hidden_layer(axes: Axes, data: NodeDataset, task: Task, run: Run) -> None:
    with torch.no_grad():
        activations = run.model.activations(task.x, run.model.operator(task.graph))
    labelled = np.flatnonzero(data.labels != UNLABELLED)
    nodes = np.random.default_rng(run.seed).permutation(labelled)[:_MOST_POINTS]
    points = _embed(activations[-2:][0].cpu().numpy()[nodes], run.seed)

    classes = len(data.class_names)
    colours = colormaps["tab10"] if classes <= 10 else colormaps["turbo"].resampled(classes)
    dots = []
    for label in range(classes):
        x, y = points[data.labels[nodes] == label].T
        dots.append(axes.scatter(x, y, s=8, color=colours(label)))
    layer = "the last hidden layer" if len(activations) > 1 else "the logits"
    axes.set(title=f"t-SNE of {layer}, {len(nodes):,} nodes", xticks=[], yticks=[])
    if classes <= _MOST_LEGEND_ENTRIES:
        axes.legend(dots, data.class_names, loc=(1.01, 0), title="class", markerscale=2)


def _embed(vectors: np.ndarray, seed: int) -> np.ndarray:
    # A start from principal components needs two directions in which the vectors differ.
    spread = np.linalg.matrix_rank(vectors - vectors[0]) > 1
    tsne = TSNE(
        perplexity=min(30, len(vectors) / 3),
        init="pca" if spread else "random",
        random_state=seed % 2**32,
    )
    return tsne.fit_transform(np.pad(vectors, ((0, 0), (0, 1))))
