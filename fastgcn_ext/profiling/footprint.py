"""The memory that a layer will need, worked out from sizes alone."""

from collections.abc import Callable

import torch

from fastgcn_ext.data.capacity import available_memory
from fastgcn_ext.profiling.layers import Layer
from fastgcn_ext.profiling.units import count, size

_TERM_BYTES = 1 << 14  # the Python objects of a term's modules and autograd nodes


def predict(layer: Layer, nodes: int, entries: int, dtype: torch.dtype) -> int:
    """Peak bytes from the edges to the end of a forward and backward pass at equal widths."""
    value = max(4, dtype.itemsize)
    features = nodes * layer.in_channels * dtype.itemsize
    # The edges, and columns and a permutation for each direction, as when rows are reordered.
    structure = 24 * entries + 16 * nodes
    is_gcn = layer.K is None
    normalising = value * ((2 if is_gcn else 3) * entries + 6 * nodes)
    # The output and x's gradient, and the two terms that the recurrence keeps.
    buffers = 2 + (0 if layer.K is None else min(2, max(0, layer.K - 2)))
    running = value * (3 * entries + 2 * nodes) + buffers * features
    return structure + 2 * features + max(normalising, running)


def size_check(
    layer: Layer, dtype: torch.dtype, device: torch.device, extra_tensors: int = 0
) -> Callable[[int, int], None]:
    """A function of nodes and entries that refuses a graph on which `layer` cannot be measured."""
    available = available_memory(device)

    def check(nodes: int, entries: int) -> None:
        def need(width: int) -> int:
            # Measuring keeps the matrix as it was read, and results to check others against.
            tensors = (2 + extra_tensors) * nodes * width * dtype.itemsize
            own = predict(Layer(width, width, layer.K), nodes, entries, dtype)
            # Weights and gradients, ours and a peer's: they dominate on a small graph.
            weights = (layer.K or 1) * (6 * width * width * max(4, dtype.itemsize) + _TERM_BYTES)
            return own + tensors + weights + 8 * entries

        width = layer.in_channels
        if need(width) <= available:
            return
        narrower = (width >> shift for shift in range(1, width.bit_length()))
        fitting = next((other for other in narrower if need(other) <= available), None)
        raise MemoryError(
            f"{count(nodes)} nodes and {count(entries)} entries need about {size(need(width))} at "
            f"{width} features and K = {layer.K}, but {size(available)} of {device} memory "
            "is free; "
            + (f"--features {fitting} would fit" if fitting else "even one feature would not fit")
        )

    return check
