"""Writing files so that nobody ever sees half of one."""

import errno
import os
import shutil
import signal
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_STOP_SIGNALS = [stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse an output path now, rather than after the work that fills it."""
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(f"cannot write {path}: permission denied")
    if not _is_stream(path):
        check_parent(path)


def check_parent(path: Path) -> None:
    """Refuse a path whose folder takes no new file. Only trying tells."""
    folder = Path(os.path.realpath(path)).parent
    if not folder.is_dir():
        shown = folder if path.is_symlink() else path.parent
        raise FileNotFoundError(f"cannot write {path}: there is no folder {shown}")
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"0")
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only if the block succeeds."""
    path = Path(path)
    check_writable(path)
    if _is_stream(path):
        with _naming(path), open(os.dup(1) if _is_stdout(path) else path, "wb") as stream:
            yield stream
    else:
        with replacing(path) as partial, open(partial, "xb") as stream:
            yield stream


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A name for a file, or a folder of files, that becomes `path` if the block succeeds."""
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".fastgcn-{uuid.uuid4().hex}.part")

    def discard() -> None:
        shutil.rmtree(partial, ignore_errors=True)
        partial.unlink(missing_ok=True)

    with _naming(path), _before_being_stopped(discard):
        try:
            yield partial
            for file in partial.iterdir() if partial.is_dir() else [partial]:
                with open(file, "r+b") as stream:
                    os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            discard()


def _is_stream(path: Path) -> bool:
    """A pipe, a device or the process's own output is to be written to, not replaced."""
    return path.exists() and (not path.is_file() or _is_stdout(path))


def _is_stdout(path: Path) -> bool:
    with suppress(OSError):  # it may be closed
        return os.path.samestat(path.stat(), os.fstat(1))
    return False


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


@contextmanager
def _before_being_stopped(clean_up: Callable[[], None]) -> Iterator[None]:
    """Signals that end the process without an exception would skip a `finally`."""

    def stop(number: int, _frame: object) -> None:
        clean_up()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    may_handle = threading.current_thread() is threading.main_thread()
    fatal = [s for s in _STOP_SIGNALS if may_handle and signal.getsignal(s) is signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
