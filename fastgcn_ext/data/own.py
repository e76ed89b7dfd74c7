"""A node classification data set from the user's own files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import scipy.sparse

from fastgcn_ext.data.capacity import check_fits
from fastgcn_ext.data.dataset import UNLABELLED, Features, NodeDataset, stratified_split
from fastgcn_ext.data.edges import Edges
from fastgcn_ext.data.readers.ids import compact
from fastgcn_ext.data.readers.nodes import NodeRows, read_features, read_labels

SHARES = (0.6, 0.2)  # for training and validation
_BYTES_A_NODE = 96  # at the peak of a join


def own_dataset(
    name: str,
    edges: Edges,
    features: Path | None,
    labels: Path,
    seed: int = 0,
    shares: tuple[float, float] = SHARES,
    text_ids: bool = False,
) -> NodeDataset:
    """Join a graph with its features and labels by node id, and split the labelled nodes.

    Nodes that only those files mention are isolated. Without features, each node is its own.
    """
    graph_ids = _graph_ids(name, edges)
    files = [read_labels(labels, graph_ids, text_ids)]
    if features is not None:
        files.append(read_features(features, graph_ids, text_ids))
    (graph_nodes, *file_nodes), ids = compact([graph_ids, *_row_ids(files, graph_ids)], text_ids)

    label_rows, label_nodes = files[0], file_nodes[0]
    if 2 * np.isin(label_nodes, graph_nodes).sum() < min(len(label_nodes), len(graph_nodes)):
        stranger = ids[np.setdiff1d(label_nodes, graph_nodes)[0]]
        raise ValueError(f"{labels}: most of its ids, such as {stranger}, are not in {name}")
    if len(label_rows.class_names) < 2:
        raise ValueError(f"{labels}: every label is {label_rows.class_names[0]!r}")
    classes = np.full(len(ids), UNLABELLED)
    classes[label_nodes] = label_rows.values

    if features is None:
        matrix = scipy.sparse.eye_array(len(ids), dtype=np.float32, format="csr")
    else:
        matrix = _in_node_order(files[1], file_nodes[1], ids)

    edges = _renumbered(edges, graph_nodes, ids)
    split = stratified_split(classes, seed, *shares)
    return NodeDataset(name, edges, matrix, classes, label_rows.class_names, split)


def with_features(
    name: str, edges: Edges, features: Path, text_ids: bool = False
) -> tuple[Edges, Features]:
    """A graph without labels, and its features, in one numbering."""
    graph_ids = _graph_ids(name, edges)
    file = read_features(features, graph_ids, text_ids)
    (graph_nodes, file_nodes), ids = compact([graph_ids, *_row_ids([file], graph_ids)], text_ids)
    return _renumbered(edges, graph_nodes, ids), _in_node_order(file, file_nodes, ids)


def _graph_ids(name: str, edges: Edges) -> pa.ChunkedArray:
    edges.check_square(name)
    if not edges.shape[0]:
        raise ValueError(f"{name} has no nodes")
    check_fits(f"matching the {edges.shape[0]:,} nodes of {name}", _BYTES_A_NODE * edges.shape[0])
    return pa.chunked_array([edges.node_ids])


def _renumbered(edges: Edges, numbers: np.ndarray, ids: np.ndarray) -> Edges:
    source, target = edges.source, edges.target
    if not _is_identity(numbers):
        source, target = numbers[source], numbers[target]
    return replace(edges, source=source, target=target, shape=(len(ids),) * 2, node_ids=ids)


def _in_node_order(file: NodeRows, nodes: np.ndarray, ids: np.ndarray) -> Features:
    if (lacking := np.delete(ids, nodes)).size:
        raise ValueError(
            f"{file.path} has no row for node {lacking[0]} "
            f"({len(lacking)} of the {len(ids)} nodes lack one)"
        )
    return file.values if _is_identity(nodes) else file.values[np.argsort(nodes)]


def _is_identity(numbers: np.ndarray) -> bool:
    return np.array_equal(numbers, np.arange(len(numbers)))


def _row_ids(files: list[NodeRows], graph_ids: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    """The id of each row of each file, going by the order of rows where a file names none."""
    in_order = [file for file in files if file.ids is None]
    if len({len(file) for file in in_order}) > 1:
        labels, features = in_order
        raise ValueError(
            f"{labels.path} has {len(labels)} rows, but {features.path} has {len(features)}"
        )
    if not in_order:
        return [file.ids for file in files]
    _, known = compact([graph_ids, *(file.ids for file in files if file.ids is not None)])
    ids = pa.chunked_array([_ids_in_order(in_order[0], known, confirmed=len(in_order) > 1)])
    return [ids if file.ids is None else file.ids for file in files]


def _ids_in_order(file: NodeRows, known: np.ndarray, confirmed: bool) -> np.ndarray:
    """Row i belongs to the i-th id, where nodes without edges may fill the gaps between ids."""
    rows = len(file)
    if known.dtype.kind == "i":
        low, high = known[0], known[-1]
        if rows == len(known):
            return known
        if low == 0 and (rows == high + 1 or (rows > high and confirmed)):
            return np.arange(rows)
        if low > 0 and rows == high:
            return np.arange(1, rows + 1)
    raise ValueError(
        f"{file.path}: cannot match {rows} rows without ids to {len(known)} nodes with ids from "
        f"{known[0]} to {known[-1]}; give it a row for each node, with the id in a column 'id'"
    )
