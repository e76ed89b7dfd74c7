"""What the top of a text table shows: its comments, its separator and its first rows."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import multimode

from fastgcn_ext.data.readers.cells import SPREADSHEET_ERROR, is_missing, is_number
from fastgcn_ext.data.readers.text import TextFile

PREVIEW_ROWS = 200
_TITLE_ROWS = 10
COMMENT_MARKS = ("#", "%")
BLANKS = " \t,;"
"""A line of nothing but these is an empty row."""


@dataclass(frozen=True)
class Layout:
    separator: str | None  # None stands for runs of spaces and tabs
    comments: list[str]  # those above the first row
    rows: list[list[str]]
    lines: list[int]  # the line number of each row

    @classmethod
    def of(cls, file: TextFile) -> "Layout":
        comments: list[str] = []
        texts: dict[int, str] = {}
        for number, line in file.numbered_lines():
            if is_comment(line):
                comments += [] if texts else [line.lstrip(BLANKS)]
            elif line.strip(BLANKS + '"'):
                texts[number] = line
            if len(texts) == PREVIEW_ROWS:
                break
        if not texts:
            raise ValueError("the file holds no data")
        separator = _find_separator(list(texts.values()))
        rows = [split(line, separator) for line in texts.values()]
        return cls(separator, comments, rows, list(texts))

    @cached_property
    def width(self) -> int:
        """The number of fields in most rows below the first."""
        counts = multimode(len(row) for row in self.rows[1:] or self.rows)
        return len(self.rows[0]) if len(self.rows[0]) in counts else counts[0]

    def column(self, index: int) -> list[str]:
        """A column's cells below the first row."""
        return [row[index] for row in self.rows[1:] if index < len(row)]

    def is_text_above_numbers(self, index: int) -> bool:
        """One stray word among the numbers does not count; it gets a complaint of its own."""
        top = self.rows[0][index]
        if is_number(top) or is_missing(top):
            return False
        below = [is_number(cell) for cell in self.column(index) if not is_missing(cell)]
        return below.count(False) <= 1 and below.count(True) > below.count(False)

    def refuse_title(self, has_usual_names: Callable[[list[str]], object], way_out: str) -> None:
        """Refuse rows above the header, which shows by its names or by the numbers below it."""
        if has_usual_names(self.rows[0]):
            return
        for index, row in enumerate(self.rows[1:_TITLE_ROWS], start=1):
            if has_usual_names(row) or self._is_last_row_of_words(index):
                raise ValueError(
                    f"line {self.lines[index]} looks like the header, but other rows come first; "
                    f"start those with #, or {way_out}"
                )

    def _is_last_row_of_words(self, index: int) -> bool:
        above, below = self.rows[: index + 1], self.rows[index + 1 :]
        return (
            len(below) > len(above)
            and not any(is_number(cell) for row in above for cell in row)
            and not any(map(is_missing, above[-1]))
            and all(sum(map(is_number, row)) >= 2 for row in below)
        )


def is_comment(line: str) -> bool:
    line = line.lstrip(" \t")
    return line.startswith(COMMENT_MARKS) and not re.match(SPREADSHEET_ERROR, line)


def split(line: str, separator: str | None) -> list[str]:
    if separator is None:
        line = re.sub(r"[ \t]+", " ", line.strip())
    try:
        cells = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"this is not a table of text ({error})") from error
    return [cell.strip() for cell in cells] or [""]


def plain_name(name: str) -> str:
    """A column's name in lower case without spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def find_columns(names: list[str], pattern: str) -> list[int]:
    """The columns whose plain names match the regular expression."""
    return [i for i, name in enumerate(names) if re.fullmatch(pattern, plain_name(name))]


def _find_separator(lines: list[str]) -> str | None:
    lines = [re.sub(r'"[^"]*"', "text", line) for line in lines]
    if any(map(_is_spaced_numbers, lines)):
        return None
    for separator in "\t;,":
        if 2 * sum(separator in line.strip() for line in lines) > len(lines):
            return separator
    return None


def _is_spaced_numbers(line: str) -> bool:
    """Whether spaces, or tabs of uneven count, stand between the numbers that begin the line."""
    if re.match(r"\s*\d+ +\d+(\s|$)", line):
        return True
    words = line.split()
    uneven = re.search(r"\d( +|\t\t+)[\d-]|^\t|\t$", line)
    return uneven is not None and all(map(is_number, words)) and not re.search(r"\d,", line)
