"""Edge lists, as SNAP, KONECT, OGB and spreadsheets write them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgcn_ext.data.edges import Edges
from fastgcn_ext.data.readers.edge_columns import (
    find_ends,
    find_header,
    find_weights,
    named_ends,
)
from fastgcn_ext.data.readers.layout import Layout, split
from fastgcn_ext.data.readers.table import Table, read_table
from fastgcn_ext.data.readers.text import TextFile

_CHOOSE_WEIGHTS = "pass weights=True or weights=False (--weights yes, --weights no)"
_CHOOSE_HEADER = "pass header=True or header=False (--header, --no-header)"


def read_edge_list(
    file: TextFile, header: bool | None, weights: bool | str | None, text_ids: bool
) -> Edges:
    layout = Layout.of(file)
    if layout.width < 2:
        line = next(n for n, row in zip(layout.lines, layout.rows, strict=True) if len(row) < 2)
        raise ValueError(
            f"line {line}: an edge needs two ids with a comma, tab, space or semicolon between them"
        )
    has_header, names = find_header(layout, header)
    table = read_table(file, layout, skip_first_row=has_header)
    if not len(table):
        raise ValueError("the file holds a header but no edges")

    ends = find_ends(names) if names else (0, 1)
    kind = _konect_kind(layout)
    (source, target), ids = _read_ids(table, ends, text_ids, two_sided=kind == "bip")
    weight = _read_weights(table, layout, names, ends, weights)
    edges = Edges(source, target, weight, (len(ids), len(ids)), ids)

    if ids.dtype.kind != "i":
        _refuse_commented_ids(table, layout)
    if header is None and names and has_header:
        _refuse_header_among_ids(layout, [names[end] for end in ends], ids)
    if header is None and not has_header:
        _refuse_count_line(table)
    return edges.mirrored() if kind in ("sym", "bip") else edges


def _read_ids(
    table: Table, ends: tuple[int, int], as_text: bool, two_sided: bool
) -> tuple[list[np.ndarray], np.ndarray]:
    columns = [table.columns[end] for end in ends]
    if two_sided and all(column.type == pa.int64() for column in columns):
        # Each side of a bipartite KONECT file counts from 1.
        columns[1] = pc.add_checked(columns[1], pc.max(columns[0]))
    return table.read_ids(columns, as_text)


def _konect_kind(layout: Layout) -> str | None:
    match = re.match(r"%\s*(sym|asym|bip)\b", "".join(layout.comments[:1]))
    return match[1] if match else None


def _read_weights(
    table: Table,
    layout: Layout,
    names: list[str] | None,
    ends: tuple[int, int],
    weights: bool | str | None,
) -> np.ndarray | None:
    if weights is False:
        return None
    others = [i for i in range(layout.width) if i not in ends and not table.is_empty(i)]
    if isinstance(weights, str):
        if not names or weights not in names:
            header = f"the header is {names}" if names else "the file has no header"
            raise ValueError(f"no column is named {weights!r}; {header}")
        column: int | None = names.index(weights)
    else:
        column = find_weights(layout, names, others) if names else next(iter(others), None)
    if column is None and weights:
        if not others:
            raise ValueError("the file has no column of weights")
        column = others[0]
    if column is None:
        return None

    try:
        values = table.numbers(column, "a weight")
    except ValueError as error:
        raise ValueError(f"{error}; weights=False (--weights no) ignores the column") from None
    if weights is None and not names:
        if len(others) > 2:
            raise ValueError(
                f"line {table.line_of(0)}: {layout.width} columns without names do not look like "
                f"an edge list; if the first two are ids, {_CHOOSE_WEIGHTS}"
            )
        if _are_timestamps(values):
            raise ValueError(
                f"line {table.line_of(0)}: the third column may hold times rather than weights; "
                + _CHOOSE_WEIGHTS
            )
    return values


def _are_timestamps(values: np.ndarray) -> bool:
    """Whether all values are seconds or milliseconds since 1970, between 1979 and 2065."""
    low, high = values.min(), values.max()
    return any(low >= 3e8 * unit and high <= 3e9 * unit for unit in (1, 1000))


def _refuse_commented_ids(table: Table, layout: Layout) -> None:
    """Where ids are words, a row that starts with a hashtag looks like a comment."""
    for line, text in table.comments.items():
        cells = split(text, layout.separator)
        if re.match(r"[#%]\w", cells[0]) and len(cells) == layout.width and not named_ends(cells):
            raise ValueError(
                f"line {line}: {cells[0]!r} may begin a comment or be an id; put an id in "
                f"quotes, or a space after a comment's {cells[0][0]}"
            )


def _refuse_header_among_ids(layout: Layout, names: list[str], ids: np.ndarray) -> None:
    found = [ids.dtype.kind != "i" and name in ids for name in names]
    if all(found) if named_ends(names) else any(found):
        raise ValueError(
            f"line {layout.lines[0]} looks like a header, but {names[found.index(True)]!r} is "
            f"also an id further down; remove any repeated header, or {_CHOOSE_HEADER}"
        )


def _refuse_count_line(table: Table) -> None:
    """Some programs write "NODES EDGES" above the edges, which reads as one more edge."""
    first, second, last = table.columns[0], table.columns[1], table.columns[-1]
    if len(table) < 4 or not first.type == second.type == pa.int64():
        return
    highest = max(pc.max(first[1:]).as_py(), pc.max(second[1:]).as_py())
    if str(last[0]) == str(len(table) - 1) and first[0].as_py() in (highest, highest + 1):
        raise ValueError(
            f"line {table.line_of(0)} may be an edge or the numbers of nodes and edges; "
            + _CHOOSE_HEADER
        )
