"""Matrix Market files.

Entries go through the strict table reader: SciPy's reads `2,5` as 2 and drops surplus fields.
"""

import re
from dataclasses import replace

import numpy as np
import scipy.sparse

from fastgcn_ext.data.capacity import check_claimed_shape
from fastgcn_ext.data.edges import Edges
from fastgcn_ext.data.readers.cells import to_indices
from fastgcn_ext.data.readers.layout import Layout
from fastgcn_ext.data.readers.table import read_table
from fastgcn_ext.data.readers.text import TextFile

_FIELDS_IN_A_ROW = {"pattern": 2, "integer": 3, "real": 3, "double": 3}
_MIRROR_SIGN = {"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}


def has_banner(file: TextFile) -> bool:
    return _banner(file)[:1] == ["matrixmarket"]


def read_matrix_market(file: TextFile) -> Edges:
    match _banner(file):
        case ["matrixmarket", "matrix", "coordinate" | "array" as form, field, symmetry] if (
            field in _FIELDS_IN_A_ROW and symmetry in _MIRROR_SIGN
        ):
            pass
        case _:
            raise ValueError(
                "line 1: expected the banner of a real, integer or pattern matrix, such as "
                "'%%MatrixMarket matrix coordinate real general'"
            )
    dense = form == "array"
    edges = _read_dense(file, symmetry) if dense else _read_entries(file, _FIELDS_IN_A_ROW[field])
    if not (sign := _MIRROR_SIGN[symmetry]):
        return edges
    if edges.shape[0] != edges.shape[1]:
        raise ValueError(f"line 1: a {edges.shape[0]} x {edges.shape[1]} matrix is not {symmetry}")
    if (edges.source < edges.target).any() and (edges.source > edges.target).any():
        pattern = replace(edges, weight=None).to_matrix().tocsr()
        twice = scipy.sparse.tril(pattern.multiply(pattern.T), -1)
        if twice.nnz:
            raise ValueError(
                f"line 1: a {symmetry} file holds each pair once, but this one has "
                f"({twice.row[0] + 1}, {twice.col[0] + 1}) both ways; declare it 'general'"
            )
    return edges.mirrored(sign)


def _banner(file: TextFile) -> list[str]:
    first = next((line for _, line in file.numbered_lines() if line.strip()), "")
    return first.strip().lstrip("%").lower().split() if first.strip().startswith("%") else []


def _read_entries(file: TextFile, width: int) -> Edges:
    layout = Layout.of(file)
    rows, columns, count = _read_size(layout, "rows", "columns", "entries")
    if len(layout.rows) > 1 and layout.width != width:
        raise ValueError(
            f"line {layout.lines[1]}: entries have {layout.width} fields, "
            f"but the banner promises {width}"
        )
    table = read_table(file, layout, skip_first_row=True)
    if len(table) != count:
        raise ValueError(
            f"line {layout.lines[0]} promises {count} entries, but {len(table)} follow"
        )
    return Edges.of_entries(
        to_indices(table.columns[0], rows, "a row", table.line_of),
        to_indices(table.columns[1], columns, "a column", table.line_of),
        table.numbers(2, "a value") if width == 3 else None,
        (rows, columns),
        first_id=1,
    )


def _read_dense(file: TextFile, symmetry: str) -> Edges:
    layout = Layout.of(file)
    rows, columns = _read_size(layout, "rows", "columns")
    table = read_table(file, layout, skip_first_row=True)
    values = table.numbers(0, "a value")
    # Values run down the columns, from the diagonal or just below it if they are mirrored.
    offset = int(symmetry == "skew-symmetric")
    count = rows * columns if symmetry == "general" else (rows - offset) * (rows - offset + 1) // 2
    if len(values) != count or layout.width != 1:
        raise ValueError(f"line {layout.lines[0]} promises {count} lines of one value each")
    if symmetry == "general":
        column, row = np.divmod(np.arange(count), rows)
    else:
        column, row = np.triu_indices(rows, offset)
    kept = values != 0
    return Edges.of_entries(row[kept], column[kept], values[kept], (rows, columns), first_id=1)


def _read_size(layout: Layout, *counted: str) -> list[int]:
    size = layout.rows[0]
    if len(size) != len(counted) or not all(re.fullmatch(r"[0-9]{1,30}", cell) for cell in size):
        raise ValueError(f"line {layout.lines[0]}: expected the numbers of {', '.join(counted)}")
    counts = [int(cell) for cell in size]
    check_claimed_shape(*counts[:2])  # before the entries, which may take long
    return counts
