"""Refusing a size before it is allocated, since Linux grants memory first and kills later."""

import sys
from decimal import Decimal
from pathlib import Path

import psutil
import torch

from fastgcn_ext._checks import check_size

_CPU = torch.device("cpu")
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_BYTES_A_NODE = 64  # its id, and its offsets, degree and loop in a normalised graph
_NEVER_REFUSED = 1 << 24  # bytes; asking would take longer than a small input does


def available_memory(device: torch.device = _CPU) -> int:
    """Bytes that can still be allocated, within a container's limit and that of `ulimit -v`."""
    if device.type == "cuda":
        spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + spare
    rooms = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
            rooms.append(int(limit) - process.memory_info().rss)
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            rooms.append(cap - process.memory_info().vms)
    return max(0, min(rooms))


def check_fits(what: str, need: int, device: torch.device = _CPU) -> None:
    if need > _NEVER_REFUSED and need > (available := available_memory(device)):
        raise MemoryError(
            f"{what} would need about {Decimal(need) / 2**30:,.1f} GiB, "
            f"but {available / 2**30:,.1f} GiB of {device} memory is free"
        )


def check_claimed_shape(*shape: int) -> None:
    """For a matrix's shape as a file states it: nodes without edges take no room in the file."""
    check_size("nodes", max(shape))
    check_fits(f"a matrix of {' x '.join(f'{n:,}' for n in shape)}", _BYTES_A_NODE * max(shape))
