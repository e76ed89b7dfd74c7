"""Edge lists and values out of other libraries' sparse matrices, and back."""

from typing import Any, NamedTuple, overload

import numpy as np
import torch
from torch import Tensor

from fastgcn_ext import _checks
from fastgcn_ext._modes import is_plain, lasting, outside_transforms
from fastgcn_ext._native import DTYPE_CODES, accumulator
from fastgcn_ext.structure.pattern import checked_pattern


class Entries(NamedTuple):
    """A matrix as a pattern's unchecked edges and shape, read as it is or transposed."""

    edges: Tensor
    values: Tensor | None
    shape: tuple[int, int]
    transposed: bool
    owner: Tensor  # a tensor that lives as long as the matrix does


def edge_values(name: str, values: Any, edges: Tensor) -> Tensor | None:
    """One floating value for each edge, as a vector."""
    if values is None:
        return None
    _checks.check_tensor(name, values)
    _checks.check_device(name, values, edges.device)
    if values.dim() == 2 and values.size(1) == 1:
        values = values.squeeze(1)
    _checks.check_shape(name, values, (edges.size(1),))
    if values.dtype in DTYPE_CODES:
        return values
    _checks.check_real(name, values)
    _checks.check_size("entries", edges.size(1))
    is_wide = values.itemsize >= 4 and values.device.type in ("cpu", "cuda")
    return values.double() if is_wide else values.float()


def diagonal_values(diagonal: Any, shape: tuple[int, int], edges: Tensor) -> Tensor | None:
    if diagonal is not None:
        _checks.check_square("a graph with a diagonal", shape)
        _checks.check_floats("diagonal", diagonal, edges.device)
        _checks.check_shape("diagonal", diagonal, shape[:1])
    return diagonal


def check_state(state: Any, newest_format: int) -> None:
    """Checks what a saved `Graph` holds beside its tensors."""
    version = state.get("format") if isinstance(state, dict) else None
    if isinstance(version, int) and version > newest_format:
        raise ValueError(f"this graph has format {version}: upgrade fastgcn-ext")
    match state:
        case {
            "format": int(),
            "edges": Tensor(),
            "shape": tuple([int(rows), int(columns)]),
            "values": Tensor() | None as values,
            "diagonal": Tensor() | None as diagonal,
            "transposed": bool(),
            "node_ids": None | (list(), str()) as ids,
        } if (
            min(rows, columns) >= 0
            and (diagonal is None or values is not None)
            and (ids is None or len(ids[0]) in (rows, columns))
        ):
            return
    raise ValueError("this saved graph is damaged: its parts are missing or do not fit together")


def bare_indices(edge_index: Any) -> Any:
    """The tensor inside PyG's `EdgeIndex`, and anything else as it is."""
    if type(edge_index) is not Tensor and hasattr(edge_index, "as_tensor"):
        return edge_index.as_tensor()
    return edge_index


@overload
def own(values: Tensor) -> Tensor: ...
@overload
def own(values: None) -> None: ...
def own(values: Tensor | None) -> Tensor | None:
    """A private copy of fixed values; learnable ones are shared with whoever updates them."""
    if values is None or values.requires_grad or not is_plain(values):
        return values
    return _copy(values)


@lasting
def _copy(values: Tensor) -> Tensor:
    return values.clone(memory_format=torch.contiguous_format)


def sparse_entries(matrix: Any) -> Entries:
    if not isinstance(matrix, Tensor):
        return _scipy_entries(matrix)
    with outside_transforms(matrix):
        return _torch_entries(matrix)


def _torch_entries(matrix: Tensor) -> Entries:
    if matrix.layout not in (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc):
        raise TypeError(f"a sparse matrix must be COO, CSR or CSC, not {matrix.layout}")
    if matrix.dim() != 2 or matrix.sparse_dim() != 2:
        raise ValueError(f"a sparse matrix must have two dimensions, not {list(matrix.shape)}")
    rows, columns = matrix.shape
    _checks.check_size("nodes", max(rows, columns))
    _checks.check_size("entries", matrix._nnz())
    if matrix.layout is torch.sparse_coo:
        if matrix.requires_grad:  # only a coalesced tensor's values are differentiable
            matrix = _coalesced(matrix)
        edges = owner = matrix._indices()
        values = matrix.values() if matrix.requires_grad else matrix._values()
        _check_indices(edges, 2)
    else:
        by_row = matrix.layout is torch.sparse_csr
        offsets = matrix.crow_indices() if by_row else matrix.ccol_indices()
        owner = matrix.col_indices() if by_row else matrix.row_indices()
        edges, values = _expand(offsets, owner, rows if by_row else columns), matrix.values()
    checked = edge_values("a sparse matrix's values", values, edges)
    if matrix.layout is torch.sparse_csc:
        return Entries(edges, checked, (rows, columns), False, owner)
    return Entries(edges, checked, (columns, rows), True, owner)


def _check_indices(indices: Tensor, dims: int) -> None:
    _checks.check_tensor("a sparse matrix's indices", indices)
    if indices.is_floating_point() or indices.is_complex():
        raise TypeError(f"a sparse matrix's indices must be integers, not {indices.dtype}")
    if indices.dim() != dims:
        raise ValueError(f"a sparse matrix's indices cannot have shape {list(indices.shape)}")


def _coalesced(matrix: Tensor) -> Tensor:
    """torch trusts the entries, and would merge one that lies outside into another."""
    if not matrix.is_coalesced():
        indices = matrix._indices()
        _check_indices(indices, 2)
        edge_values("a sparse matrix's values", matrix._values(), indices)
        checked_pattern(indices, (matrix.size(1), matrix.size(0)))
    return matrix.coalesce()


def _expand(offsets: Tensor, indices: Tensor, lines: int) -> Tensor:
    _check_indices(offsets, 1)
    _check_indices(indices, 1)
    _check_offsets(offsets, lines, len(indices))
    narrow = indices.dtype is torch.int32
    return torch._convert_indices_from_csr_to_coo(offsets, indices, out_int32=narrow)


def _check_offsets(offsets: Tensor | np.ndarray, lines: int, entries: int) -> None:
    if (
        offsets.shape != (lines + 1,)
        or offsets[0] != 0
        or offsets[-1] != entries
        or (offsets[1:] < offsets[:-1]).any()  # their differences could overflow
    ):
        raise ValueError(
            f"a compressed sparse matrix needs {lines + 1} offsets that rise from 0 to its "
            f"{entries} entries"
        )


def _scipy_entries(matrix: Any) -> Entries:
    import scipy.sparse

    if not scipy.sparse.issparse(matrix):
        raise TypeError(f"expected a torch or SciPy sparse matrix, not {type(matrix).__name__}")
    if matrix.ndim != 2:
        raise ValueError(f"a sparse matrix must have two dimensions, not {list(matrix.shape)}")
    rows, columns = map(int, matrix.shape)
    _checks.check_size("nodes", max(rows, columns))
    _checks.check_size("entries", int(matrix.nnz))
    sources, targets, data = _scipy_arrays(matrix)
    edges = torch.from_numpy(np.stack([sources, targets]))
    _check_indices(edges, 2)
    # torch takes no reversed strides, foreign byte order or long double.
    dtype = np.float64 if data.dtype.type is np.longdouble else data.dtype.type
    if data.dtype != dtype or not data.flags.carray or min(data.strides) < 0:
        data = data.astype(dtype)
    values = edge_values("a sparse matrix's values", torch.from_numpy(data), edges)
    return Entries(edges, values, (rows, columns), False, edges)


def _scipy_arrays(matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Columns, rows and values. SciPy's conversions trust arrays that users may have edited."""
    if matrix.format in ("csr", "csc"):
        by_row, offsets, count = matrix.format == "csr", matrix.indptr, matrix.nnz
        indices, lines = matrix.indices[:count], matrix.shape[not by_row]  # the rest is spare room
        _check_offsets(offsets, lines, len(indices))
        lengths = offsets[1:] - offsets[:-1]
        own = np.arange(lines, dtype=np.promote_types(indices.dtype, np.int32)).repeat(lengths)
        columns, rows = (indices, own) if by_row else (own, indices)
        return columns, rows, matrix.data[:count]
    if matrix.format == "lil" and list(map(len, matrix.rows)) != list(map(len, matrix.data)):
        raise ValueError("each row of a LIL matrix needs as many values as columns")
    coo = matrix.tocoo()
    return coo.col, coo.row, coo.data


def to_scipy(edge_index: Tensor, values: Tensor, shape: tuple[int, int]) -> Any:
    import scipy.sparse

    sources, targets = edge_index.int().numpy(force=True)
    data = values.to(accumulator(values.dtype)).numpy(force=True)
    return scipy.sparse.csr_array((data, (targets, sources)), shape=shape)
