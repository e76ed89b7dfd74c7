"""Files with a row for each node: features and labels."""

import unicodedata
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse

from fastgcn_ext.data.dataset import UNLABELLED, Features
from fastgcn_ext.data.readers import arrays
from fastgcn_ext.data.readers.cells import MISSING, NUMBER, is_whole, matches
from fastgcn_ext.data.readers.ids import BadId, check_words, compact
from fastgcn_ext.data.readers.layout import find_columns
from fastgcn_ext.data.readers.matrix_market import read_matrix_market
from fastgcn_ext.data.readers.node_table import LABEL, NodeTable
from fastgcn_ext.data.readers.text import TextFile, blaming


@dataclass(frozen=True)
class NodeRows:
    path: Path
    ids: pa.ChunkedArray | None  # None if only their order ties the rows to nodes
    values: Any  # features as a NumPy or SciPy matrix, or labels as class indices
    class_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.values.shape[0]


def read_features(path: Path, graph_ids: pa.ChunkedArray, text_ids: bool = False) -> NodeRows:
    file = TextFile(path)
    with blaming(path):
        if file.suffix == ".mtx" or path.suffix.lower() in arrays.SUFFIXES:
            return NodeRows(path, None, _load_features(file))

        nodes = NodeTable.read(file, graph_ids)
        labels = find_columns(nodes.names, LABEL)  # as features, they would give the answer away
        values, left_out = [], []
        for column in (i for i in nodes.value_columns if i not in labels):
            cells, name = nodes.table.columns[column], nodes.names[column] or str(column + 1)
            if column not in nodes.word_columns:
                values.append(nodes.table.numbers(column, f"column {name}"))
            elif matches(cells, "(?i:true|false)").all():
                values.append(matches(cells, "(?i:true)").astype(np.float64))
            else:
                left_out.append(name)
        if left_out:
            message = f"{path}: columns of words are not features: {', '.join(left_out)}"
            warnings.warn(message, stacklevel=2)
        if not values:
            raise ValueError("the file has no column of features")
        return NodeRows(path, nodes.ids(nodes.id_column, text_ids), np.stack(values, axis=1))


def read_labels(path: Path, graph_ids: pa.ChunkedArray, text_ids: bool = False) -> NodeRows:
    with blaming(path):
        if path.suffix.lower() in arrays.SUFFIXES:
            return NodeRows(path, None, *_to_classes(_load_labels(path)))

        nodes = NodeTable.read(TextFile(path), graph_ids)
        id_column, columns = nodes.id_column, nodes.value_columns
        named = [i for i in find_columns(nodes.names, LABEL) if i in columns]
        if id_column is None and len(columns) == 2:
            id_column = columns[1] if named == columns[:1] else columns[0]
            columns = [i for i in columns if i != id_column]
        if len(columns) > 1:  # a table without names may be LINQS's: id, features, class
            columns = named or [i for i in nodes.word_columns if not nodes.names[i]]
        if len(columns) != 1:
            raise ValueError(
                f"line {nodes.table.line_of(0)}: expected a node id and a label, or a header "
                "with one column named 'label'"
            )
        cells = nodes.table.columns[columns[0]].cast(pa.string())
        try:
            classes = _to_classes(cells)
        except BadId as error:
            raise nodes.table.blame(error, [cells]) from None
        return NodeRows(path, nodes.ids(id_column, text_ids), *classes)


def _load_features(file: TextFile) -> Features:
    if file.suffix == ".mtx":
        matrix = read_matrix_market(file).to_matrix()
    else:
        names = ["x", "features", "feat", "node_feat", "attr", "attr_matrix"]
        matrix = arrays.first_of(arrays.load_arrays(file.path, names), names)
    if matrix.ndim not in (1, 2) or 0 in matrix.shape:
        raise ValueError(f"features have shape [nodes, features], not {list(matrix.shape)}")
    if scipy.sparse.issparse(matrix):
        matrix.data = arrays.to_real(matrix.data)
        return scipy.sparse.csr_array(matrix)
    return arrays.to_real(matrix.reshape(len(matrix), -1))


def _load_labels(path: Path) -> pa.ChunkedArray:
    names = ["y", "labels", "label", "node_label"]
    labels = arrays.first_of(arrays.load_arrays(path, names), names)
    if labels.ndim == 2 and labels.shape[1] > 1:
        labels = _from_one_hot(labels)
    elif scipy.sparse.issparse(labels):
        labels = labels.toarray()
    if labels.ndim not in (1, 2):
        raise ValueError(f"labels have shape [nodes], not {list(labels.shape)}")
    if labels.dtype.kind not in "biufSU":
        raise ValueError(f"labels are whole numbers or words, not of type {labels.dtype}")
    return pa.chunked_array([labels.ravel().astype(str)])


def _from_one_hot(matrix: arrays.Array) -> np.ndarray:
    marks = scipy.sparse.csr_array(
        matrix if scipy.sparse.issparse(matrix) else arrays.to_real(matrix)
    )
    marks.eliminate_zeros()
    counts = np.diff(marks.indptr)
    if (marks.data != 1).any() or (counts > 1).any():
        raise ValueError("a matrix of labels must be one-hot: at most one class for a node")
    labels = np.full(len(counts), UNLABELLED)
    labels[counts == 1] = marks.indices
    return labels


def _to_classes(cells: pa.ChunkedArray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's index into the sorted class names, and those names."""
    known = ~matches(cells, MISSING)
    minus_one, one = matches(cells, r"-1(\.0*(e\+0+)?)?"), matches(cells, r"\+?1(\.0*(e\+0+)?)?")
    if not (minus_one | one)[known].all():  # in a file of -1 and 1, both are classes
        known &= ~minus_one
    if not known.any():
        raise ValueError("no node has a label")
    cells = cells.filter(known)
    (classes,), names = compact([cells])
    if matches(cells, NUMBER).all():
        for name in cells.unique().to_pylist():
            if not is_whole(name):
                raise BadId(name, "is a fraction, but labels are classes: whole numbers or words")
    try:
        check_words(names, [classes])
    except BadId as error:
        raise BadId(error.name, "does not look like the other labels") from None
    _refuse_respellings(names)

    labels = np.full(len(known), UNLABELLED)
    labels[known] = classes
    return labels, tuple(map(str, names))


def _refuse_respellings(names: np.ndarray) -> None:
    seen: dict[str, str] = {}
    for name in map(str, names):
        folded = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if len(folded) > 1 and seen.setdefault(folded, name) != name:
            raise BadId(name, f"and {seen[folded]!r} may be one class or two; rename one")
