"""The graph in a NumPy, SciPy or torch file: a list of edges or a matrix."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import scipy.sparse

from fastgcn_ext.data.edges import Edges
from fastgcn_ext.data.readers.arrays import first_of, load_arrays, to_real
from fastgcn_ext.data.readers.ids import compact

_GRAPH_NAMES = ["edge_index", "edges", "adj", "adj_matrix"]


def read_edge_arrays(path: Path) -> Edges:
    arrays = load_arrays(path, [*_GRAPH_NAMES, "edge_weight", "num_nodes"])
    array = first_of(arrays, _GRAPH_NAMES)
    is_square = array.ndim == 2 and array.shape[0] == array.shape[1]
    named_matrix = array is arrays.get("adj") or array is arrays.get("adj_matrix")
    if scipy.sparse.issparse(array) or (is_square and (named_matrix or len(array) > 3)):
        matrix = scipy.sparse.coo_array(array if scipy.sparse.issparse(array) else to_real(array))
        return Edges.of_entries(matrix.row, matrix.col, to_real(matrix.data), matrix.shape)

    source, target, *weights = _edge_rows(array, by_rows="edge_index" in arrays)
    weight = arrays.get("edge_weight", weights[0] if weights else None)
    if weight is not None:
        if not isinstance(weight, np.ndarray) or weight.shape != source.shape:
            raise ValueError(f"edge_weight has shape {weight.shape} for {len(source)} edges")
        weight = to_real(weight)
    source, target = _to_ids(source), _to_ids(target)
    if "num_nodes" in arrays:
        nodes = _to_count(arrays["num_nodes"])
        if any(e.dtype != np.int64 or ((e < 0) | (e >= nodes)).any() for e in (source, target)):
            raise ValueError(f"an edge names a node outside the {nodes} of num_nodes")
        return Edges.of_entries(source, target, weight, (nodes, nodes))
    if not len(source):
        raise ValueError("the file holds no edges")
    (source, target), ids = compact([pa.chunked_array([source]), pa.chunked_array([target])])
    return Edges(source, target, weight, (len(ids), len(ids)), ids)


def _to_count(value: np.ndarray) -> int:
    count = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    if not (isinstance(count, int | float) and count >= 0 and count % 1 == 0):
        raise ValueError(f"num_nodes must be one whole number that is not negative, not {count}")
    return int(count)


def _edge_rows(array: np.ndarray, by_rows: bool) -> np.ndarray:
    """Sources, targets and perhaps weights as the rows of an array."""
    if array.ndim != 2 or not {2, 3} & set(array.shape):
        raise ValueError(
            f"an array of shape {array.shape} is neither edges ([2, E] or [E, 2], or with "
            "weights [3, E] or [E, 3]) nor a square matrix"
        )
    either_way = array.shape == (2, 2) and array[0, 1] == array[1, 0]
    if array.shape[0] == array.shape[1] and not (by_rows or either_way):
        raise ValueError(
            f"an array of shape {array.shape} could hold edges in its rows or in its columns; "
            "save it under the name edge_index"
        )
    rows, columns = array.shape
    return array if rows == 2 or (rows == 3 and columns > 2) else array.T


def _to_ids(values: np.ndarray) -> np.ndarray:
    """Ids as int64, or as text if they are words or too large."""
    if values.dtype.kind in "iu" and values.max(initial=0) < 2**63:
        return values.astype(np.int64, copy=False)
    if values.dtype.kind in "uU":
        return values.astype(str)
    if values.dtype.kind != "f":
        raise ValueError(f"node ids cannot be of type {values.dtype}")
    exact = (values == np.floor(values)) & (
        abs(values) <= 2.0 ** (np.finfo(values.dtype).nmant + 1)
    )
    if not exact.all():
        edge = exact.argmin()
        raise ValueError(
            f"edge {edge}: {values[edge]} is not an exact whole number, as an id must be"
        )
    return values.astype(np.int64)
