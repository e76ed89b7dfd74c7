"""Which row of an edge list is its header, and which columns hold what."""

import re

from fastgcn_ext.data.readers.cells import is_missing, is_number
from fastgcn_ext.data.readers.layout import Layout, find_columns, plain_name, split
from fastgcn_ext.data.readers.table import column_names

_ID = r"(node|vertex|user|paper)?(id|ids|idx|index|name)?"
SOURCE = rf"(source|src|from|start|origin|head|citing|sender){_ID}"
TARGET = rf"(target|tgt|trg|dst|dest|destination|to|end|tail|cited|receiver|recipient){_ID}"
WEIGHT = r"(edge)?(weight|weights|w|wt|value|strength)"
_NOT_WEIGHT = r".*(time|timestamp|ts|date|year|id|index|key|type|label|class|unnamed\d+)|"
# These pairs are also plausible ids, so they make a header only if nothing below is like them.
_NUMBERED = r"(node|vertex|id|nodeid|numericid|user|person|gene|protein|author)"
_SHORT_PAIRS = [("u", "v"), ("i", "j"), ("row", "col"), ("row", "column")]


def find_header(layout: Layout, header: bool | None) -> tuple[bool, list[str] | None]:
    """Whether the first row is a header, and the columns' names if the file has them."""
    if header is None:
        layout.refuse_title(named_ends, "pass header=False (--no-header) if it is an edge")
        header = _looks_like_header(layout)
    elif header and len(layout.rows[0]) != layout.width and not named_ends(layout.rows[0]):
        return True, None
    if header:
        return True, column_names(layout)
    for comment in layout.comments[-1:]:  # as in SNAP's "# FromNodeId ToNodeId"
        names = split(comment.lstrip("#% \t"), layout.separator)
        if len(names) == layout.width and named_ends(names):
            return False, names
    return False, None


def named_ends(names: list[str]) -> tuple[int, int] | None:
    """The source and target columns, if they have their usual names."""
    sources, targets = find_columns(names, SOURCE), find_columns(names, TARGET)
    return (sources[0], targets[0]) if sources and targets else None


def find_ends(names: list[str]) -> tuple[int, int]:
    """The source and target columns: by name, or else the first two after any row labels."""
    if ends := named_ends(names) or _paired_ends(names):
        return ends
    labelled = len([*filter(None, names[1:])]) > 1 and re.fullmatch(
        r"|id|edgeid|index|unnamed0", plain_name(names[0])
    )
    first, second = (1, 2) if labelled else (0, 1)
    if {first, second} & set(find_columns(names, WEIGHT)):
        raise ValueError(f"cannot tell the ids among {names}; name them source and target")
    backward = first in find_columns(names, TARGET) or second in find_columns(names, SOURCE)
    return (second, first) if backward else (first, second)


def find_weights(layout: Layout, names: list[str], others: list[int]) -> int | None:
    """Among the `others`, the column named like weights or else the only one that could be."""
    named = [column for column in others if column in find_columns(names, WEIGHT)]
    candidates = named or [
        column
        for column in others
        if column not in find_columns(names, _NOT_WEIGHT)
        and any(map(is_number, layout.column(column)))
    ]
    if len(candidates) > 1:
        choices = " or ".join(repr(names[column]) for column in candidates)
        raise ValueError(
            f"line {layout.lines[0]}: the weights could be {choices}; "
            "pass weights=NAME (--weights NAME) or weights=False (--weights no)"
        )
    return candidates[0] if candidates else None


def _paired_ends(names: list[str]) -> tuple[int, int] | None:
    plain = [plain_name(name) for name in names]
    pairs = list(_SHORT_PAIRS)
    for name in plain:
        if re.fullmatch(f"{_NUMBERED}[1a]", name):
            pairs.append((name, name[:-1] + ("2" if name[-1] == "1" else "b")))
    found = ((plain.index(u), plain.index(v)) for u, v in pairs if u in plain and v in plain)
    return next(found, None)


def _looks_like_header(layout: Layout) -> bool:
    top = layout.rows[0]
    if named_ends(top):
        return True
    if top[0] == "" and len(top) > 2 and layout.column(0)[:1] == ["0"]:  # pandas' row labels
        return True
    if any(is_number(cell) or (cell and is_missing(cell)) for cell in top[:2]):
        return False
    if any(map(layout.is_text_above_numbers, range(len(top)))):
        return True
    if ends := _paired_ends(top):
        below = (plain_name(cell) for end in ends for cell in layout.column(end))
        return not any(re.fullmatch(rf"[a-z]|{_NUMBERED}(\d+|[a-z])", cell) for cell in below)
    return False
