"""Node ids as people write them, turned into indices from 0."""

import unicodedata
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgcn_ext.data.readers.cells import MISSING, SPREADSHEET_ERROR, matches
from fastgcn_ext.data.readers.distinct import encode

_INTEGER = r"[+-]?\d+"
_WHOLE_LOOKING = r"[+-]?\d+(\.0*|(\.\d*)?[eE]\+?\d\d?)?"
_NUMBER_LOOKING = r"[+-]?\d[\d\s\pZ.,'eE+-]*"
# Pieces of "(0, 1)", "0: 1", "0 -> 1" or "0 | 1", and the zero bytes of a damaged file.
_SYNTAX = r"[(\[{]+['\d][^)\]}]*|\d+:|<?[-=]+>|--|\||.*\x00.*"
_STRAY_SHARE = 0.01
_FIX = "if it is an id, pass text_ids=True (--text-ids)"


class BadId(ValueError):
    """An id that is probably a mistake. Whoever has the file can find `name` and give its line."""

    def __init__(self, name: str, complaint: str) -> None:
        super().__init__(f"{name[:60]!r} {complaint}" if name else "a node id is empty")
        self.name = name


def compact(
    columns: Sequence[pa.ChunkedArray], as_text: bool = False
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each column as indices into the sorted distinct ids, and those ids.

    Numbers rise and come before words. With `as_text`, each spelling is a node of its own.
    """
    if not as_text and all(column.type == pa.int64() for column in columns):
        return _compact_integers(columns)
    codes, names = _encode([column.cast(pa.string()) for column in columns])
    _refuse(names, np.asarray(pc.binary_length(names)) == 0, "")
    if not pc.all(pc.string_is_ascii(names)).as_py():
        # An accented letter is the same whether it was saved as one code point or as two.
        composed = [unicodedata.normalize("NFC", name) for name in names.to_pylist()]
        (merged,), names = _encode([pa.chunked_array([composed])])
        codes = [merged[code] for code in codes]
    if as_text or (ranked := _rank_numbers(names)) is None:
        ranked = _rank_text(names)
    rank, ids = ranked
    return _ranked(rank, codes), ids


def check_words(ids: np.ndarray, columns: Sequence[np.ndarray]) -> None:
    """Refuse what looks like damage to a file of numbered nodes, rather than a word for a node."""
    if ids.dtype.kind == "i":
        return
    names = pa.array(ids, pa.string())
    _refuse(names, matches(names, _SYNTAX), f"looks like a piece of another format; {_FIX}")
    _refuse(names, matches(names, SPREADSHEET_ERROR), f"is a spreadsheet's error; {_FIX}")
    is_word = ~matches(names, _WHOLE_LOOKING)
    if is_word.all() or not is_word.any():
        return
    rows_with_words = np.logical_or.reduce([is_word[column] for column in columns])
    rows = len(rows_with_words)
    rare = rows > 2 and rows_with_words.sum() <= max(1, _STRAY_SHARE * rows)
    if rare or matches(names, f"{MISSING}|{_NUMBER_LOOKING}")[is_word].all():
        row = rows_with_words.argmax()
        stray = next(ids[column[row]] for column in columns if is_word[column[row]])
        raise BadId(stray, f"stands among ids that are whole numbers; {_FIX}")


def _compact_integers(columns: Sequence[pa.ChunkedArray]) -> tuple[list[np.ndarray], np.ndarray]:
    extremes = [bound.as_py() for column in columns for bound in pc.min_max(column).values()]
    low, high = min(extremes), max(extremes)
    if high - low > 8 * sum(map(len, columns)):  # too sparse for a table of every value
        codes, distinct = _encode(columns)
        ids, rank = np.unique(np.asarray(distinct), return_inverse=True)
        return _ranked(rank, codes), ids

    offsets = [np.concatenate(column.chunks) for column in columns]
    present = np.zeros(high - low + 1, bool)
    for offset in offsets:
        offset -= low
        present[offset] = True
    if not present.all():
        offsets = _ranked(np.cumsum(present) - 1, offsets)
    return offsets, np.flatnonzero(present) + low


def _encode(columns: Sequence[pa.ChunkedArray]) -> tuple[list[np.ndarray], pa.Array]:
    """Each column as indices into the distinct values of all columns, and those values."""
    whole = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    codes, values = encode(whole)
    return np.split(codes, np.cumsum([len(column) for column in columns])[:-1]), values


def _ranked(rank: np.ndarray, codes: Sequence[np.ndarray]) -> list[np.ndarray]:
    narrow = rank.astype(np.int32 if len(rank) <= 2**31 else np.int64)  # more of it stays in cache
    return [narrow[code] for code in codes]


def _rank_numbers(names: pa.Array) -> tuple[np.ndarray, np.ndarray] | None:
    """The order of ids that are all whole numbers, such as `12.0`, `007` or 30 digits."""
    if not all(matches(part, _WHOLE_LOOKING).all() for part in (names[:16], names)):
        return None
    decimals = [Decimal(name) for name in names.to_pylist()]
    if any(value != int(value) for value in decimals):
        return None
    rounded = [value >= 10**11 and int(value.as_tuple().exponent) > 0 for value in decimals]
    _refuse(names, np.array(rounded), "has lost digits, as long ids do in a spreadsheet")
    grouped = matches(names, r"[1-9]\d{0,2}\.000")
    if matches(names, _INTEGER).any():
        _refuse(
            names, grouped, "has a point that may mark decimals or thousands; write digits only"
        )

    fits = max(map(abs, decimals)) < 2**63
    values = np.array([int(value) for value in decimals], np.int64 if fits else object)
    ids, first, rank = np.unique(values, return_index=True, return_inverse=True)
    padded = matches(names, r"0\d+")
    respelled = np.bincount(rank)[rank] > 1
    _refuse(names, padded & respelled, f"is also written with other leading zeros; {_FIX}")
    if padded.any() or not fits:
        ids = np.asarray(names.take(first))
    return rank, ids


def _rank_text(names: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    order = np.asarray(pc.sort_indices(names))
    if (is_digits := np.asarray(pc.ascii_is_decimal(names))).any():
        # Sorting by length too puts digits in rising order; words all get the greatest length.
        length = np.where(is_digits, pc.binary_length(names), np.iinfo(np.int32).max)
        order = order[np.argsort(length[order], kind="stable")]
    rank = np.empty(len(names), np.int64)
    rank[order] = np.arange(len(names))
    return rank, np.asarray(names.take(order))


def _refuse(names: pa.Array, bad: np.ndarray, complaint: str) -> None:
    if bad.any():
        raise BadId(names[int(bad.argmax())].as_py(), complaint)
