"""Replaying a training step as a CUDA graph: on a small graph, launches cost more than kernels."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import torch

from fastgcn_ext import _native

T = TypeVar("T")

# Steps that run as they are, so that graphs are prepared and libraries loaded before the capture.
_EAGER_STEPS = 3


def repeated(step: Callable[[], T], device: torch.device) -> Callable[[], T]:
    """`step`, replayed where the device allows it. Each call may overwrite the last one's tensors.

    The step must take the same path every time, and read nothing back from the device.
    """
    if device.type != "cuda" or not _native.has_kernels(device):
        return step
    return _replays(step, device).__next__


def _replays(step: Callable[[], T], device: torch.device) -> Iterator[T]:
    side = torch.cuda.Stream(device)
    for _ in range(_EAGER_STEPS):
        side.wait_stream(torch.cuda.current_stream(device))
        with torch.cuda.stream(side):
            results = step()
        torch.cuda.current_stream(device).wait_stream(side)
        yield results
    recording = torch.cuda.CUDAGraph()
    with torch.cuda.device(device), torch.cuda.graph(recording, stream=side):
        results = step()
    while True:
        recording.replay()
        yield results
