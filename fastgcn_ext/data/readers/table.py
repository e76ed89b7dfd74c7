"""Delimited text as columns that remember which line each row came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgcn_ext.data.readers.cells import (
    is_number,
    join_blocks,
    matches,
    require,
    to_numbers,
)
from fastgcn_ext.data.readers.fields import parse_block, ragged_row
from fastgcn_ext.data.readers.ids import BadId, check_words, compact
from fastgcn_ext.data.readers.layout import Layout
from fastgcn_ext.data.readers.text import TextFile


@dataclass(frozen=True)
class Table:
    columns: list[pa.ChunkedArray]  # int64 or text
    comments: dict[int, str]  # by line number
    skipped_lines: np.ndarray
    may_group_with_points: bool  # semicolons and decimal commas go with 1.234 for 1234

    def __len__(self) -> int:
        return len(self.columns[0])

    def line_of(self, row: int) -> int:
        rows_above = self.skipped_lines - np.arange(1, len(self.skipped_lines) + 1)
        return row + 1 + int(np.searchsorted(rows_above, row, side="right"))

    def numbers(self, column: int, what: str) -> np.ndarray:
        """A column as finite float64 values; `what` names one of them in a complaint."""
        cells = self.columns[column]
        values = to_numbers(cells, what, self.line_of)
        if self.may_group_with_points and cells.type == pa.string():
            plain = ~np.asarray(pc.match_substring(cells, "."))
            if (plain | matches(cells, r"[+-]?[1-9]\d{0,2}\.\d{3}")).all():
                complaint = "has a point that may mark decimals or thousands; write 1234 or 1.2340"
                require(plain, cells, complaint, self.line_of)
        return values

    def blame(self, error: BadId, columns: Sequence[pa.ChunkedArray]) -> ValueError:
        """The complaint with the first line on which its id stands in one of the columns."""
        rows = [column.cast(pa.string()).index(error.name).as_py() for column in columns]
        found = [row for row in rows if row >= 0]
        return ValueError(f"line {self.line_of(min(found))}: {error}" if found else str(error))

    def read_ids(
        self, columns: Sequence[pa.ChunkedArray], as_text: bool
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """`compact`, refusing ids that look like mistakes."""
        try:
            indices, ids = compact(columns, as_text)
            if not as_text:
                check_words(ids, indices)
        except BadId as error:
            raise self.blame(error, columns) from None
        return indices, ids

    def is_empty(self, column: int) -> bool:
        cells = self.columns[column]
        return cells.type == pa.string() and pc.max(pc.binary_length(cells)).as_py() == 0


def read_table(file: TextFile, layout: Layout, skip_first_row: bool) -> Table:
    """Every row of the file. They must all have the same number of fields."""
    start = layout.lines[0] + skip_first_row
    blocks = file.map_blocks(partial(parse_block, layout.separator, layout.width, start))
    return Table(
        [join_blocks([block.columns[i] for block in blocks]) for i in range(layout.width)],
        {number: text for block in blocks for number, text in block.comments.items()},
        np.concatenate([block.skipped_lines for block in blocks]),
        layout.separator == ";" or any("," in cell and is_number(cell) for cell in layout.rows[-1]),
    )


def column_names(layout: Layout) -> list[str]:
    """The first row as one name for each column."""
    names, width = layout.rows[0], layout.width
    if len(names) == width - 1:
        # Either the rows end with a separator, or they begin with R's unnamed row labels.
        if not any(layout.column(width - 1)):
            return [*names, ""]
        if (
            layout.column(0)[:2] == ["1", "2"]
            and len(set(layout.column(0))) == len(layout.rows) - 1
        ):
            return ["", *names]
    if len(names) < width or any(names[width:]):
        raise ragged_row(layout.lines[0], len(names), width)
    return names[:width]
