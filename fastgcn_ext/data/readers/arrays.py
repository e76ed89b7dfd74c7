"""NumPy, SciPy and torch files, read without unpickling code."""

import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse
import torch

from fastgcn_ext.data.edges import Edges
from fastgcn_ext.data.readers.ids import compact

SUFFIXES = (".npy", ".npz", ".pt", ".pth")
UNNAMED = "arr_0"  # as numpy.savez calls it
Array = Any  # a NumPy array or a SciPy COO array

_NEEDS_CODE = (
    "this is damaged, or holds Python objects that only running code could load; "
    "save plain arrays or tensors, or a dict of them"
)


def load_arrays(path: Path, names: Sequence[str]) -> dict[str, Array]:
    """The arrays called any of `names`. A file's only array is called `UNNAMED`."""
    path.open("rb").close()  # an absent or forbidden file is not a damaged one
    try:
        if path.suffix.lower() in (".pt", ".pth"):
            with torch.sparse.check_sparse_tensor_invariants():
                content = torch.load(path, map_location="cpu", weights_only=True)
            return _select(content, names)
        with path.open("rb") as stream:
            content = np.load(stream, allow_pickle=False)
            if isinstance(content, Mapping) and {"format", "shape"} <= set(content):
                return {UNNAMED: _checked(scipy.sparse.load_npz(path))}
            return _select(content, names)
    except pickle.UnpicklingError as error:
        raise ValueError(_NEEDS_CODE) from error
    except ValueError as error:
        if "allow_pickle" in str(error):
            raise ValueError(_NEEDS_CODE) from error
        raise
    except MemoryError:
        raise
    except Exception as error:  # a damaged archive or header can raise nearly anything
        cause = str(error).partition("\n")[0]
        raise ValueError(f"the file is damaged ({cause})") from error


def read_edge_arrays(path: Path) -> Edges:
    names = ["edge_index", "edges", "adj", "adj_matrix", "edge_weight", "num_nodes"]
    arrays = load_arrays(path, names)
    array = first_of(arrays, names[:4])
    is_square = array.ndim == 2 and array.shape[0] == array.shape[1]
    named_matrix = array is arrays.get("adj") or array is arrays.get("adj_matrix")
    if scipy.sparse.issparse(array) or (is_square and (named_matrix or len(array) > 3)):
        matrix = scipy.sparse.coo_array(array if scipy.sparse.issparse(array) else to_real(array))
        matrix.data = to_real(matrix.data)
        return Edges.of_matrix(matrix)

    source, target, *weights = _edge_rows(array, by_rows="edge_index" in arrays)
    weight = arrays.get("edge_weight", weights[0] if weights else None)
    if weight is not None:
        if weight.shape != source.shape:
            raise ValueError(f"edge_weight has shape {weight.shape} for {len(source)} edges")
        weight = to_real(weight)
    ends = [_to_ids(source), _to_ids(target)]
    if "num_nodes" in arrays:
        ids = np.arange(int(arrays["num_nodes"].item()))
        if any(end.dtype != np.int64 or ((end < 0) | (end >= len(ids))).any() for end in ends):
            raise ValueError(f"an edge names a node outside the {len(ids)} of num_nodes")
    elif not len(source):
        raise ValueError("the file holds no edges")
    else:
        ends, ids = compact([pa.chunked_array([end]) for end in ends])
    return Edges(ends[0], ends[1], weight, (len(ids), len(ids)), ids)


def first_of(arrays: Mapping[str, Array], names: Sequence[str]) -> Array:
    for name in [*names, UNNAMED]:
        if name in arrays:
            return arrays[name]
    raise ValueError(f"the file has no array named {' or '.join(names)}")


def to_real(values: np.ndarray) -> np.ndarray:
    """Finite floating-point values; the result's type holds every value of the input's."""
    if values.dtype.kind not in "biuf":
        raise ValueError(f"the values are of type {values.dtype}, not real numbers")
    if not np.isfinite(values).all():
        index = np.argwhere(~np.isfinite(values))[0].tolist()
        raise ValueError(f"the value at {index} is {values[tuple(index)]}, not a finite number")
    return values.astype(np.promote_types(values.dtype, np.float32), copy=False)


def _select(content: Any, names: Sequence[str]) -> dict[str, Array]:
    if not isinstance(content, Mapping):
        return {UNNAMED: _to_array(content)}
    found = {name: _to_array(content[name]) for name in [*names, UNNAMED] if name in content}
    if "arr_1" in content:
        raise ValueError(f"the file holds several unnamed arrays; name one {names[0]}")
    for prefix in (name + joint for name in names for joint in "_."):  # gnn-benchmark's CSR
        if f"{prefix}indptr" in content:
            parts = tuple(content[prefix + part] for part in ("data", "indices", "indptr"))
            matrix = scipy.sparse.csr_array(parts, tuple(content[f"{prefix}shape"]))
            found[prefix[:-1]] = _checked(matrix)
    return found


def _checked(matrix: Any) -> scipy.sparse.coo_array:
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return scipy.sparse.coo_array(matrix)


def _to_array(value: Any) -> Array:
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    value = value.detach()
    if value.dtype in (torch.bfloat16, torch.float16):
        value = value.float()
    if value.layout == torch.strided:
        return value.numpy()
    value = value.to_sparse_coo().coalesce()
    return scipy.sparse.coo_array((value.values().numpy(), value.indices().numpy()), value.shape)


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
