"""Text files as blocks of lines, which Arrow's kernels then parse in parallel."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgcn_ext.data import OnProgress

BLOCK_CHARACTERS = 1 << 21
DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}

Parsed = TypeVar("Parsed")


def split_lines(text: str, first_line: int) -> tuple[pa.Array, np.ndarray]:
    """The lines of a block, and their numbers."""
    lines = pc.split_pattern(text.removesuffix("\n"), "\n").values
    return lines, np.arange(first_line, first_line + len(lines))


def _count_lines(text: str) -> int:
    """Several times as fast as `str.count`, which would keep the parsing threads waiting."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the file's name in front of every complaint about its content."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path}: this is not UTF-8 text; save it as UTF-8 (a spreadsheet as CSV), or give a "
            "compressed file its extension"
        ) from error
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if getattr(error, "errno", None):  # the system's complaint, not a decompressor's
            raise
        raise ValueError(f"{path}: the file is damaged or cut short ({error})") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    except MemoryError as error:
        raise MemoryError(f"{path}: {str(error) or 'not enough memory'}") from error


@dataclass(frozen=True)
class TextFile:
    path: Path
    on_progress: OnProgress | None = None

    @property
    def suffix(self) -> str:
        """The file's extension in lower case, looking through that of a compressor."""
        name = Path(self.path.name.lower())
        return (name.with_suffix("") if name.suffix in DECOMPRESSORS else name).suffix

    @contextmanager
    def open(self) -> Iterator[tuple[io.TextIOWrapper, Callable[[], float]]]:
        """The text, and a function that tells what share of the file has been read."""
        if self.path.is_fifo() or self.path.is_char_device():
            raise ValueError("a pipe or a device cannot be read twice; save it to a file first")
        decompress = DECOMPRESSORS.get(self.path.suffix.lower(), lambda raw: raw)
        with self.path.open("rb") as raw, io.TextIOWrapper(decompress(raw), "utf-8-sig") as text:
            size = max(1, os.fstat(raw.fileno()).st_size)
            yield text, lambda: raw.tell() / size

    def numbered_lines(self) -> Iterator[tuple[int, str]]:
        """Lines with their numbers, for a look at the top of the file."""
        with self.open() as (text, _):
            for number, line in enumerate(text, start=1):
                yield number, line.removesuffix("\n")

    def map_blocks(self, parse: Callable[[str, int], Parsed]) -> list[Parsed]:
        """`parse(text, number of its first line)` for each block of whole lines, in order."""
        parsed: list[Parsed] = []
        pending: deque[Future[Parsed]] = deque()
        first_line = 1
        with self.open() as (text, share_read), ThreadPoolExecutor(pa.cpu_count()) as pool:
            while block := text.read(BLOCK_CHARACTERS) + text.readline():
                pending.append(pool.submit(parse, block, first_line))
                first_line += _count_lines(block)
                if len(pending) > 2 * pa.cpu_count():  # bounds the text that is held in memory
                    parsed.append(pending.popleft().result())
                if self.on_progress:
                    self.on_progress(share_read())
            return parsed + [future.result() for future in pending]
