"""How much memory a piece of work takes."""

import ctypes
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

_STATUS = Path("/proc/self/status")
_CLEAR_REFS = Path("/proc/self/clear_refs")


@dataclass
class Peak:
    """Bytes held before some work, and the most it added. None where that cannot be read."""

    before: int | None = None
    added: int | None = None


@contextmanager
def peak_memory(device: torch.device) -> Iterator[Peak]:
    """Measure a block: resident pages of the process on Linux, torch's tensors on CUDA."""
    peak = Peak()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        peak.before = torch.cuda.memory_allocated(device)
        yield peak
        peak.added = torch.cuda.max_memory_allocated(device) - peak.before
    elif device.type == "cpu" and _reset_resident_peak():
        peak.before = _status_bytes("VmRSS")
        yield peak
        peak.added = max(0, _status_bytes("VmHWM") - peak.before)
    else:
        yield peak


def held_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.memory_allocated(device)
    _release_free_pages()
    return psutil.Process().memory_info().rss


def _release_free_pages() -> None:
    """Pages that the allocator kept from earlier work would hide what the next work needs."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _reset_resident_peak() -> bool:
    if sys.platform != "linux":
        return False
    _release_free_pages()
    try:
        _CLEAR_REFS.write_text("5")
    except OSError:
        return False
    return True


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", _STATUS.read_text())[0])
