"""The machine that figures are measured on."""

import functools
import platform
import re
from dataclasses import dataclass
from pathlib import Path

import torch

from fastgcn_ext.profiling.timing import Contender, race

_COPY_BYTES = 1 << 28  # well beyond a cache


@dataclass(frozen=True)
class Machine:
    device: str
    processor: str
    threads: int
    torch: str
    bandwidth: float  # bytes a second that a large copy reads and writes

    def __str__(self) -> str:
        threads = f", {self.threads} thread{'s' * (self.threads > 1)}" * (self.device == "cpu")
        return (
            f"{self.processor}{threads}, torch {self.torch}, "
            f"copy bandwidth {self.bandwidth / 1e9:.1f} GB/s"
        )


def describe(device: torch.device) -> Machine:
    threads = torch.get_num_threads()
    return Machine(
        device.type, _processor(device), threads, torch.__version__, copy_bandwidth(device)
    )


def copy_bandwidth(device: torch.device) -> float:
    """Bytes a second, read plus written, of a copy between large buffers already in use."""
    return _copy_bandwidth(device, torch.get_num_threads())


@functools.cache
def _copy_bandwidth(device: torch.device, _threads: int) -> float:
    source = torch.ones(_COPY_BYTES // 4, device=device)
    target = torch.zeros_like(source)
    copy = Contender.unchecked("copy", lambda: target.copy_(source))
    return 2 * _COPY_BYTES / race([copy], device, budget=0.2)["copy"].seconds


def arithmetic_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Floating-point operations a second in a square dense product."""
    # On the CPU half types are only storage: the arithmetic is float32.
    on_cpu = device.type == "cpu"
    side, dtype = (768, torch.promote_types(dtype, torch.float32)) if on_cpu else (8192, dtype)
    matrix = torch.ones(side, side, device=device, dtype=dtype)
    dense = Contender.unchecked("dense", lambda: matrix @ matrix)
    return 2 * side**3 / race([dense], device, budget=0.1)["dense"].seconds


def _processor(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpuinfo = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else []
    return names[0] if names else platform.processor() or platform.machine()
