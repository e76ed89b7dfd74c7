"""Columns of text as numbers."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NUMBER = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?"
SPREADSHEET_ERROR = r"#(N/A|[A-Z/0]+[!?])"
MISSING = rf"(?i:|-|\?|n/?a|<na>|nan|null|none|{SPREADSHEET_ERROR})"
_FINITE_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_CELLS_WORTH_A_THREAD = 1 << 18

Cells: TypeAlias = pa.Array | pa.ChunkedArray
LineOf = Callable[[int], int]
"""Gives the number of the line on which the cell at an index stands."""


def is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, cell) is not None


def is_whole(cell: str) -> bool:
    return is_number(cell) and float(cell.replace(",", ".")).is_integer()


def is_missing(cell: str) -> bool:
    return re.fullmatch(MISSING, cell) is not None


def matches(cells: Cells, pattern: str) -> np.ndarray:
    """Which of the cells match the regular expression from end to end."""
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def narrow(cells: pa.Array) -> pa.Array:
    """Trimmed cells, as int64 if that keeps every spelling (`007` and `0x10` stay text)."""
    cells = pc.ascii_trim_whitespace(cells)
    try:
        cells[:16].cast(pa.int64())  # a failing cast is slow, so try a few cells first
        integers = cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return cells
    padded = pc.and_(pc.starts_with(cells, "0"), pc.not_equal(integers, 0))
    return cells if padded.true_count else integers


def join_blocks(blocks: list[pa.Array]) -> pa.ChunkedArray:
    """One column from narrowed blocks: integers if they all are, else text."""
    if all(block.type == pa.int64() for block in blocks):
        return pa.chunked_array(blocks, pa.int64())
    return pa.chunked_array([block.cast(pa.string()) for block in blocks])


def to_numbers(cells: Cells, what: str, line_of: LineOf) -> np.ndarray:
    """Finite float64 values, written with a decimal point or a decimal comma."""
    if cells.type == pa.int64():
        return np.asarray(cells).astype(np.float64)
    complaint = f"is not a finite number, as {what} must be"
    try:
        values = _to_floats(cells)
    except pa.ArrowInvalid:
        plain = _without_decimal_commas(cells, what, line_of)
        require(matches(plain, _FINITE_NUMBER), cells, complaint, line_of)
        values = _to_floats(plain)
    require(np.isfinite(values), cells, complaint, line_of)
    return values


def to_indices(cells: Cells, count: int, what: str, line_of: LineOf) -> np.ndarray:
    """Indices from 0, of cells that count from 1 to `count`."""
    if cells.type == pa.int64():
        values = np.asarray(cells)
    else:
        values = to_numbers(cells, what, line_of)
        require(values == np.floor(values), cells, f"is not whole, as {what} must be", line_of)
    inside = (values >= 1) & (values <= count)
    require(inside, cells, f"is out of range: {what} is from 1 to {count}", line_of)
    return values.astype(np.int64, copy=False) - 1


def require(good: np.ndarray, cells: Cells, complaint: str, line_of: LineOf) -> None:
    """Name the first cell that is not good, and its line."""
    if not good.all():
        index = int(good.argmin())
        cell = str(cells[index].as_py())
        shown = repr(cell[:60]) if cell else "an empty field"
        raise ValueError(f"line {line_of(index)}: {shown} {complaint}")


def _to_floats(cells: Cells) -> np.ndarray:
    """On all cores if there are many cells."""
    size = max(_CELLS_WORTH_A_THREAD, -(-len(cells) // pa.cpu_count()))
    if len(cells) <= size:
        return np.array(cells.cast(pa.float64()))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parts = pool.map(
            lambda i: cells[i : i + size].cast(pa.float64()), range(0, len(cells), size)
        )
        return np.concatenate([np.asarray(part) for part in parts])


def _without_decimal_commas(cells: Cells, what: str, line_of: LineOf) -> Cells:
    has_comma = np.asarray(pc.match_substring(cells, ","))
    if not has_comma.any():
        return cells
    has_point = np.asarray(pc.match_substring(cells, "."))
    if has_point.any() or matches(cells, r"[+-]?[1-9]\d{0,2}(,\d{3})+")[has_comma].all():
        complaint = "has a comma that may mark decimals or thousands"
        require(~has_comma, cells, f"{complaint}; write {what} like 1234.5", line_of)
    return pc.replace_substring(cells, ",", ".")
