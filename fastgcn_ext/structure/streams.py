"""Keeping prepared tensors valid for every CUDA stream and captured graph that reads them."""

import torch
from torch import Tensor

from fastgcn_ext._modes import is_capturing

# A captured CUDA graph holds bare addresses, and nothing tells us when it is gone.
_pinned_by_capture: set["SharedOnGpu"] = set()


class SharedOnGpu:
    """Tensors that were just written on the current stream, and will only be read from now on."""

    def __init__(self, *tensors: Tensor | None) -> None:
        self._tensors = [tensor for tensor in tensors if tensor is not None]
        self._device = self._tensors[0].device
        stream = torch.cuda.current_stream(self._device)
        self._written = stream.record_event()
        self._readers = {stream}

    def before_reading(self) -> None:
        stream = torch.cuda.current_stream(self._device)
        if is_capturing(self._device):
            _pinned_by_capture.add(self)
        elif stream not in self._readers:
            stream.wait_event(self._written)
            for tensor in self._tensors:
                tensor.record_stream(stream)
            self._readers.add(stream)
