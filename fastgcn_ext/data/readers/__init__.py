"""Reading graphs, node features and labels from the files that people have."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

from fastgcn_ext.data import OnProgress
from fastgcn_ext.data.edges import Edges
from fastgcn_ext.data.readers import arrays
from fastgcn_ext.data.readers.edge_arrays import read_edge_arrays
from fastgcn_ext.data.readers.edge_list import read_edge_list
from fastgcn_ext.data.readers.matrix_market import has_banner, read_matrix_market
from fastgcn_ext.data.readers.metis import read_metis
from fastgcn_ext.data.readers.text import TextFile, blaming
from fastgcn_ext.graph import Graph

Format = Literal["edge-list", "matrix-market", "metis", "arrays"]


def read_graph(path: str | os.PathLike[str], **options: Any) -> Graph:
    """The graph in an edge list or a Matrix Market, METIS, `.npz`, `.npy` or `.pt` file.

    A row "u v", or a matrix's entry (u, v), is an edge from u to v. `node_ids` holds each node's
    id in the file. A broken or ambiguous file raises a `ValueError` with its line. The options:

    - `undirected`: join each pair both ways, once, by the larger weight of its two directions.
    - `header`: whether an edge list's first row is a header, if that should not be inferred.
    - `weights`: the name of the weight column, True for the third, or False to ignore weights.
    - `text_ids`: take every spelling as a node, even `007` beside `7`, or one word among numbers.
    - `format`: "edge-list", "matrix-market", "metis" or "arrays", whatever the extension.
    - `on_progress`: called with the share of a text file that has been read.
    """
    return read_edges(path, **options).to_graph()


def read_edges(
    path: str | os.PathLike[str],
    *,
    undirected: bool = False,
    header: bool | None = None,
    weights: bool | str | None = None,
    text_ids: bool = False,
    format: Format | None = None,
    on_progress: OnProgress | None = None,
) -> Edges:
    """What `read_graph` reads, as NumPy arrays."""
    if format not in (None, *get_args(Format)):
        raise ValueError(f"format must be one of {', '.join(get_args(Format))}, not {format!r}")
    file = TextFile(Path(path), on_progress)
    with blaming(file.path):
        match format or _find_format(file):
            case "edge-list":
                edges = read_edge_list(file, header, weights, text_ids)
            case "matrix-market":
                edges = read_matrix_market(file)
            case "metis":
                edges = read_metis(file)
            case "arrays":
                edges = read_edge_arrays(file.path)
        if weights is False:
            edges = replace(edges, weight=None)
        elif weights and edges.weight is None:
            raise ValueError("the file has no weights")
        return edges.undirected() if undirected else edges


def _find_format(file: TextFile) -> Format:
    if file.path.suffix.lower() in arrays.SUFFIXES:
        return "arrays"
    if file.suffix in (".graph", ".metis"):
        return "metis"
    return "matrix-market" if file.suffix == ".mtx" or has_banner(file) else "edge-list"
