"""Splitting a block of lines into columns."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastgcn_ext.data.readers.cells import SPREADSHEET_ERROR, narrow, require
from fastgcn_ext.data.readers.layout import BLANKS, COMMENT_MARKS
from fastgcn_ext.data.readers.text import split_lines


class Block(NamedTuple):
    columns: list[pa.Array]
    comments: dict[int, str]
    skipped_lines: np.ndarray


def parse_block(separator: str | None, width: int, start: int, text: str, first_line: int) -> Block:
    """The rows from line `start` on, each of which must have `width` fields."""
    if first_line >= start and (columns := _split_tidy(text, separator, width)):
        return Block(columns, {}, np.empty(0, np.int64))

    lines, numbers = split_lines(text, first_line)
    is_comment = _find_comments(lines)
    is_blank = np.asarray(pc.binary_length(pc.ascii_ltrim(lines, BLANKS + '"'))) == 0
    is_row = ~(is_comment | is_blank) & (numbers >= start)
    rows = lines if is_row.all() else lines.filter(is_row)

    if separator is None:
        rows = pc.ascii_trim_whitespace(rows)
    split = _split_quoted if '"' in text and len(rows) else _split_plain
    columns = split(rows, numbers[is_row], separator, width)
    comments = zip(numbers[is_comment].tolist(), lines.filter(is_comment).to_pylist(), strict=True)
    return Block([narrow(cells) for cells in columns], dict(comments), numbers[~is_row])


def _split_tidy(text: str, separator: str | None, width: int) -> list[pa.Array] | None:
    """The columns in half the time, if the text is nothing but full rows and single separators."""
    if any(mark in text for mark in ('"', "\ufeff", *COMMENT_MARKS)):
        return None
    if separator is None and any(space in text for space in "\t\v\f"):
        return None
    try:
        columns = _read_csv(pa.py_buffer(text.encode()), separator, width, None)
    except pa.ArrowInvalid:
        return None
    columns = [narrow(cells) for cells in columns]
    words = (cells for cells in columns if cells.type == pa.string())
    lengths = (pc.binary_length(pc.ascii_ltrim(cells, BLANKS)) for cells in words)
    return columns if all(pc.min(length).as_py() for length in lengths) else None


def _find_comments(lines: pa.Array) -> np.ndarray:
    lines = pc.ascii_ltrim(lines, " \t")
    marked = pc.or_(*(pc.starts_with(lines, mark) for mark in COMMENT_MARKS))
    if marked.true_count:
        marked = pc.and_not(marked, pc.match_substring_regex(lines, f"^{SPREADSHEET_ERROR}"))
    return np.asarray(marked)


def _split_plain(
    rows: pa.Array, numbers: np.ndarray, separator: str | None, width: int
) -> list[pa.Array]:
    fields = pc.split_pattern(rows, separator) if separator else pc.ascii_split_whitespace(rows)
    counts = np.diff(np.asarray(fields.offsets))
    if (odd := np.flatnonzero(counts != width)).size:
        raise ragged_row(numbers[odd[0]], counts[odd[0]], width)
    cells = fields.flatten()
    return [cells.take(np.arange(column, len(cells), width)) for column in range(width)]


def _split_quoted(
    rows: pa.Array, numbers: np.ndarray, separator: str | None, width: int
) -> list[pa.Array]:
    closed = np.asarray(pc.count_substring(rows, '"')) % 2 == 0
    require(closed, rows, "has a quote that is not closed on its line", lambda row: numbers[row])
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")
    # Arrow's parser wants single separators with nothing between them and a quote.
    if separator is None:
        text = pc.replace_substring_regex(text, r'("[^"]*"|[^\s"]+)[ \t]+', r"\1 ")
    elif pc.match_substring(text, f'{separator} "').true_count:
        text = pc.replace_substring_regex(text, f'("[^"]*")|({separator}) +', r"\1\2")

    ragged: list[pyarrow.csv.InvalidRow] = []

    def note_ragged(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    columns = _read_csv(text[0].as_buffer(), separator, width, note_ragged)
    if ragged:
        raise ragged_row(numbers[ragged[0].number - 1], ragged[0].actual_columns, width)
    return columns


def _read_csv(data: pa.Buffer, separator: str | None, width: int, on_ragged: Any) -> list[pa.Array]:
    names = [str(column) for column in range(width)]
    table = pyarrow.csv.read_csv(
        data,
        pyarrow.csv.ReadOptions(use_threads=False, column_names=names, block_size=data.size + 1),
        pyarrow.csv.ParseOptions(
            delimiter=separator or " ", ignore_empty_lines=False, invalid_row_handler=on_ragged
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return [column.combine_chunks() for column in table.columns]


def ragged_row(line: int, count: int, width: int) -> ValueError:
    return ValueError(
        f"line {line}: {count} field{'s' * int(count != 1)} where other rows have {width}; "
        "if it is a title or a note, start it with #"
    )
