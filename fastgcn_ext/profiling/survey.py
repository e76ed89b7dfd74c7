"""Every kernel and layer on each of some graphs."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from fastgcn_ext.profiling import footprint, kernels, sources
from fastgcn_ext.profiling.layers import Layer, layer_row
from fastgcn_ext.profiling.rows import Row, Settings
from fastgcn_ext.profiling.subject import Subject


def _kernel_rows(
    subject: Subject, widths: Sequence[int], K: int, settings: Settings
) -> Iterator[Row]:
    prepared = kernels.prepare_gcn(subject)
    for width in widths:
        yield kernels.product_row(prepared, width, settings)
    del prepared
    for width in widths:
        yield kernels.edge_dot_row(subject, width, settings)
    prepared = kernels.prepare_chebyshev(subject)
    for width in widths:
        yield from kernels.chebyshev_rows(prepared, width, K, settings)


def _layer_rows(
    subject: Subject, widths: Sequence[int], K: int, settings: Settings
) -> Iterator[Row]:
    for terms in (None, K):
        for width in widths:
            yield layer_row(Layer(width, width, terms), subject, settings)


PARTS = {"kernels": (_kernel_rows, 4), "layers": (_layer_rows, 2)}  # with their rows a width


def row_count(graphs: int, widths: int, parts: Sequence[str]) -> int:
    return graphs * widths * sum(PARTS[part][1] for part in parts)


def survey(
    names: Sequence[str],
    widths: Sequence[int],
    K: int,
    parts: Sequence[str],
    device: torch.device,
    settings: Settings,
    **reading: Any,
) -> Iterator[Row]:
    widest = Layer(max(widths), max(widths), K)
    # Ours and torch's whole bases are held side by side, and torch's twice while it is stacked.
    bases = 3 * K if "kernels" in parts else 0
    check_size = footprint.size_check(widest, settings.dtype, device, extra_tensors=bases)
    # All are read first, so that a mistake in the last name costs no measurements.
    loaded = [sources.load(name, check_size, **reading) for name in names]
    for source in loaded:
        subject = source.subject(device, settings.dtype)
        for part in parts:
            yield from PARTS[part][0](subject, widths, K, settings)
