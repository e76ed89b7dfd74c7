"""Text tables with a row for each node: where the header and the ids are."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fastgcn_ext.data.readers.cells import NUMBER, is_number, is_whole, matches, require
from fastgcn_ext.data.readers.ids import BadId, compact
from fastgcn_ext.data.readers.layout import Layout, find_columns
from fastgcn_ext.data.readers.table import Table, column_names, read_table
from fastgcn_ext.data.readers.text import TextFile

ID = r"(node|vertex)(id|name|index|idx)?|(paper|user)?id"
LABEL = r"labels?|class(name|id|label)?|target|category"


@dataclass(frozen=True)
class NodeTable:
    table: Table
    names: list[str]  # empty strings if there is no header
    id_column: int | None
    value_columns: list[int]
    word_columns: list[int]  # those of the value columns that hold no numbers

    @classmethod
    def read(cls, file: TextFile, graph_ids: pa.ChunkedArray) -> "NodeTable":
        layout = Layout.of(file)
        if not find_columns(layout.rows[0], ID):
            layout.refuse_title(_has_usual_names, "add a header with 'id' if it is a node's row")
        has_header = _has_header(layout, graph_ids)
        names = column_names(layout) if has_header else [""] * layout.width
        table = read_table(file, layout, skip_first_row=has_header)
        if not len(table):
            raise ValueError("the file holds a header but no rows")

        columns = [i for i in range(layout.width) if not table.is_empty(i)]
        # Row labels, as pandas and R write them, serve as ids only if no other column does.
        row_labels = [0] if has_header and not names[0] and len(columns) > 1 else []
        values = [i for i in columns if i not in row_labels]
        candidates = values + row_labels if has_header else values[:1]
        found = find_columns(names, ID) or [
            i
            for i in candidates
            if len(columns) > 1
            and i not in find_columns(names, LABEL)
            and _holds_ids(layout.column(i), table.columns[i], graph_ids)
        ]
        id_column = found[0] if found else None
        values = [i for i in values if i != id_column]
        return cls(table, names, id_column, values, [i for i in values if _is_words(table, i)])

    def ids(self, column: int | None, as_text: bool) -> pa.ChunkedArray | None:
        """The column's cells, if they are sound ids and no node has two rows."""
        if column is None:
            return None
        cells = self.table.columns[column]
        (nodes,), _ = self.table.read_ids([cells], as_text)
        is_first = np.zeros(len(nodes), bool)
        is_first[np.unique(nodes, return_index=True)[1]] = True
        require(is_first, cells, "is a node that already has a row", self.table.line_of)
        return cells


def _has_usual_names(row: list[str]) -> bool:
    """One name alone may be a node's or a class's."""
    return bool(find_columns(row, ID) and find_columns(row, LABEL))


def _has_header(layout: Layout, graph_ids: pa.ChunkedArray) -> bool:
    top = layout.rows[0]
    counting = [str(i) for i in range(len(top))]  # pandas' default names
    if is_number(top[0]):
        return len(top) > 2 and top == counting
    if graph_ids.type == pa.string() and graph_ids.index(top[0]).as_py() >= 0 and len(top) > 1:
        return False
    if find_columns(top, f"{ID}|{LABEL}") or (len(top) > 1 and top[1:] == counting[:-1]):
        return True
    if any(map(is_number, top)):
        return False
    if not top[0] or any(map(layout.is_text_above_numbers, range(len(top)))):
        return True
    return len(top) == 2 and top[1] not in layout.column(1)


def _is_words(table: Table, column: int) -> bool:
    cells = table.columns[column]
    return cells.type == pa.string() and not any(
        matches(part, NUMBER).any() for part in (cells[:1], cells)
    )


def _holds_ids(preview: list[str], cells: pa.ChunkedArray, graph_ids: pa.ChunkedArray) -> bool:
    """Whether a column is mostly distinct and mostly the graph's ids, rather than a feature."""
    if len(set(preview)) < 0.9 * len(preview):
        return False
    if graph_ids.type == pa.int64() and not all(map(is_whole, preview[:1])):
        return False
    try:
        (here, in_graph), _ = compact([cells, graph_ids])
    except BadId:
        return False
    return 2 * np.isin(in_graph, here).sum() > min(len(here), len(in_graph))
