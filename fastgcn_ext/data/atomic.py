"""Writing files so that nobody ever sees half of one."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse an output path now, rather than after the work that fills it."""
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    folder = path.resolve().parent
    if not path.exists() and not folder.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else folder, os.W_OK):
        raise PermissionError(f"cannot write {path}: permission denied")


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only if the block succeeds."""
    check_writable(path)
    if os.path.exists(path) and not os.path.isfile(path):
        # A pipe or a device such as /dev/stdout is to be written to, not replaced.
        with open(path, "wb") as stream:
            yield stream
        return

    target = Path(path).resolve()
    partial = target.with_name(f".fastgcn-{uuid.uuid4().hex}.part")
    try:
        with open(partial, "xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
