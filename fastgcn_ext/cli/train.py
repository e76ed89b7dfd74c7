"""`fastgcn train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fastgcn_ext.cli import options
from fastgcn_ext.cli.output import print_json
from fastgcn_ext.models.chebnet import DEEP, FilterName
from fastgcn_ext.models.propagation import PropagationName
from fastgcn_ext.training.recipe import Recipe, Scaling

_MODEL, _TRAINING, _OWN, _OUTPUT = "Model", "Training", "Your own graph", "Output files"
_MNIST = "MNIST"


def _option(panel: str, help: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **limits)


def _count(panel: str, help: str, *names: str, least: int = 1) -> Any:
    return _option(panel, help, *names, min=least, callback=options.countable)


def _given_options(context: typer.Context) -> dict[str, Any]:
    """The options that were typed, even if with their default values."""
    return {
        name: value
        for name, value in context.params.items()
        if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE"
    }


def train(
    context: typer.Context,
    dataset: Annotated[
        str | None,
        typer.Argument(
            help="cora, citeseer, pubmed, mnist, a graph file or shards; by default, generated."
        ),
    ] = None,
    model: Annotated[PropagationName, _option(_MODEL, "How a layer propagates.")] = Recipe.model,
    K: Annotated[int | None, _count(_MODEL, "Chebyshev terms; 3 by default.", "--K", "-K")] = None,
    layers: Annotated[int, _count(_MODEL, "Graph convolutions.")] = Recipe.layers,
    hidden: Annotated[int, _count(_MODEL, "Units in a hidden layer.")] = Recipe.hidden,
    dropout: Annotated[float, _option(_MODEL, "On every layer's input.")] = Recipe.dropout,
    runs: Annotated[int, _count(_TRAINING, "Models to train, one a seed.")] = 1,
    epochs: Annotated[int | None, _count(_TRAINING, "The most epochs; 200 by default.")] = None,
    learning_rate: Annotated[
        float, _option(_TRAINING, "Adam's step size.", "--learning-rate", "--lr")
    ] = Recipe.learning_rate,
    weight_decay: Annotated[float, _option(_TRAINING, "On the first layer.")] = Recipe.weight_decay,
    patience: Annotated[
        int, _count(_TRAINING, "The early stop's window in epochs; 0 never stops.", least=0)
    ] = Recipe.patience,
    laplacian_penalty: Annotated[
        float, _option(_TRAINING, "Weight of the predictions' roughness in the loss.")
    ] = Recipe.laplacian_penalty,
    normalize: Annotated[Scaling, _option(_TRAINING, "Scaling of features.")] = Recipe.normalize,
    architecture: Annotated[str, _option(_MNIST, "Convolutions, pools and dense layers.")] = DEEP,
    filter: Annotated[FilterName, _option(_MNIST, "What a convolution learns.")] = "chebyshev",
    features: Annotated[Path | None, _option(_OWN, "A row of numbers for each node.")] = None,
    labels: Annotated[Path | None, _option(_OWN, "The class of some or all nodes.")] = None,
    split: Annotated[
        tuple[float, float] | None,
        _option(_OWN, "Shares for training and validation; 0.6 0.2 by default."),
    ] = None,
    undirected: options.Undirected = False,
    header: options.Header = None,
    weights: options.Weights = None,
    text_ids: options.TextIds = False,
    format: options.FileFormat = None,
    save: Annotated[Path | None, _option(_OUTPUT, "The model's state_dict.")] = None,
    plot: Annotated[Path | None, _option(_OUTPUT, "Learning curves and a t-SNE picture.")] = None,
    predictions: Annotated[Path | None, _option(_OUTPUT, "A CSV row for each node.")] = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="Look for data sets here first, as with FASTGCN_DATA.")
    ] = None,
    timeout: Annotated[
        int, _count(_TRAINING, "On shards, the seconds that a rank waits for another.")
    ] = 600,
    seed: options.Seed = 0,
    device: options.DeviceName = "cpu",
    as_json: options.JsonFlag = False,
) -> None:
    """Train a node classifier by Kipf and Welling's recipe, or a graph CNN on mnist.

    On mnist the defaults are Defferrard et al.'s: -K 25, --epochs 20 and SGD at --lr 0.03.
    """
    given, seeds = _given_options(context), range(seed, seed + runs)
    if dataset and dataset.lower() == "mnist" and not labels:
        from fastgcn_ext.cli import train_mnist

        report = train_mnist.run(
            train_mnist.recipe_of(given), seeds, options.parse_device(device), data_dir, save
        )
        return (print_json if as_json else train_mnist.print_summary)(report)
    if given.keys() & {"architecture", "filter"}:
        raise ValueError("--architecture and --filter are for mnist")

    from fastgcn_ext.cli import train_nodes
    from fastgcn_ext.cli.datasets import Source

    if K is not None and model != "cheb":
        raise ValueError("--K counts Chebyshev terms, so it needs --model cheb")
    recipe = Recipe(
        model=model,
        K=K or Recipe.K,
        layers=layers,
        hidden=hidden,
        dropout=dropout,
        learning_rate=learning_rate,
        weight_decay=weight_decay,
        epochs=epochs or Recipe.epochs,
        patience=patience,
        laplacian_penalty=laplacian_penalty,
        normalize=normalize,
    )
    reading = options.reading_options(undirected, header, weights, text_ids, format)
    source = Source(dataset, data_dir, features, labels, split, reading)
    outputs = train_nodes.Outputs(save, plot, predictions)
    job = source, recipe, seeds, options.parse_device(device), outputs
    if source.is_shards:
        from fastgcn_ext.cli import train_shards

        summary = train_shards.run(*job, timeout)
    else:
        summary = train_nodes.run(*job)
    if summary:
        (print_json if as_json else train_nodes.print_summary)(summary)
