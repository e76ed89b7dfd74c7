"""`fastgcn partition`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fastgcn_ext.cli import options
from fastgcn_ext.cli.output import print_fields, print_json, progress
from fastgcn_ext.data import OnProgress
from fastgcn_ext.training.recipe import Scaling

if TYPE_CHECKING:
    from fastgcn_ext.cli.datasets import Source
    from fastgcn_ext.data.edges import Edges


def partition(
    graph: Annotated[str, typer.Argument(help="A graph file, or cora, citeseer or pubmed.")],
    parts: Annotated[int, typer.Option(min=1, help="One for each rank.")],
    out: Annotated[Path, typer.Option(help="A new folder.")],
    features: Annotated[Path | None, typer.Option(help="A row of numbers for each node.")] = None,
    labels: Annotated[Path | None, typer.Option(help="The class of some or all nodes.")] = None,
    split: Annotated[
        tuple[float, float] | None, typer.Option(help="As for train; 0.6 0.2 by default.")
    ] = None,
    normalize: Annotated[Scaling, typer.Option(help="Scaling of features.")] = "auto",
    undirected: options.Undirected = False,
    header: options.Header = None,
    weights: options.Weights = None,
    text_ids: options.TextIds = False,
    format: options.FileFormat = None,
    data_dir: Annotated[Path | None, typer.Option(help="Look for data sets here first.")] = None,
    seed: options.Seed = 0,
    as_json: options.JsonFlag = False,
) -> None:
    """Cut a graph into shards with equal numbers of entries, to train under torchrun."""
    from fastgcn_ext.cli.datasets import Source
    from fastgcn_ext.cli.train_shards import command
    from fastgcn_ext.data.shards import check_free, write_shards
    from fastgcn_ext.distributed.partition import balanced_rows, cut
    from fastgcn_ext.training.features import normalized

    check_free(out)
    reading = options.reading_options(undirected, header, weights, text_ids, format)
    source = Source(graph, data_dir, features, labels, split, reading)
    with progress() as bars:
        bar = bars.add_task("loading", total=1)
        edges, by_node, sets, about = _load(source, seed, lambda s: bars.update(bar, completed=s))
        by_node["node_ids"] = edges.node_ids
        if "features" in by_node:
            by_node["features"] = normalized(by_node["features"], normalize)
            about |= {"features": by_node["features"].shape[1], "normalize": normalize}
        rows = balanced_rows(edges.target, edges.shape[0], parts)
        blocks = cut(edges.source, edges.target, edges.weight, rows, by_node, sets)
        written = write_shards(out, bars.track(blocks, parts, description="writing"), about)

    if as_json:
        print_json(about | {"folder": str(out), "parts": written})
        return
    fields = {"wrote": f"{out}: {about['nodes']:,} nodes, {about['edges']:,} entries"}
    for rank, part in enumerate(written):
        fields[f"part {rank}"] = f"{len(range(*part['rows'])):,} rows, {part['entries']:,} entries"
    print_fields(fields | ({"train with": command(out, parts)} if "classes" in about else {}))


def _load(
    source: "Source", seed: int, on_progress: OnProgress
) -> tuple["Edges", dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The edges, the arrays with a row for each node, the split, and a description."""
    from fastgcn_ext.data.own import with_features
    from fastgcn_ext.data.readers import read_edges
    from fastgcn_ext.training.results import describe

    name = str(source.dataset)
    if source.labels or source.is_published or not Path(name).exists():
        data = source.load(seed, on_progress)
        by_node = {"features": data.features, "labels": data.labels}
        return data.edges, by_node, data.split._asdict(), describe(data)
    if source.shares:
        raise ValueError("--split needs --labels")
    edges, by_node = read_edges(name, on_progress=on_progress, **source.reading), {}
    edges.check_square(name)
    if source.features:
        edges, by_node["features"] = with_features(
            name, edges, source.features, source.reading["text_ids"]
        )
    about = {"dataset": name, "nodes": edges.shape[0], "edges": len(edges.source)}
    return edges, by_node, {}, about
