"""The graph that a command's argument names: a file, or a generator such as `rmat:10M`."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from fastgcn_ext import _checks
from fastgcn_ext.data import generators
from fastgcn_ext.profiling.subject import Subject
from fastgcn_ext.profiling.units import parse_count

_USUAL_ENTRIES = "1M"
_HUGE = 1e15

SizeCheck = Callable[[int, int], None]  # of nodes and entries


@dataclass(frozen=True)
class Source:
    name: str
    adjacency: sp.csr_array  # [target, source], duplicates summed
    duplicates: int = 0
    node_ids: np.ndarray | None = None
    is_generated: bool = False

    @property
    def has_ordinary_weights(self) -> bool:
        """Whether they are positive, and neither overflow nor vanish in float32."""
        return bool(self.adjacency.data.min() > 1 / _HUGE and self.adjacency.data.max() < _HUGE)

    def subject(self, device: torch.device, dtype: torch.dtype = torch.float32) -> Subject:
        """Weights that a normalisation could fail on become 1, which costs the same."""
        matrix = self.adjacency
        data = matrix.data if self.has_ordinary_weights else np.ones_like(matrix.data)
        data = data.astype(np.float64 if dtype == torch.float64 else np.float32, copy=False)
        matrix = sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
        return Subject(self.name, matrix, device, is_symmetric=self.is_generated)


def load(
    name: str, check_size: SizeCheck = lambda nodes, entries: None, seed: int = 0, **reading: Any
) -> Source:
    """`check_size` is called as soon as the size is known, and may refuse it."""
    kind, _, amount = name.partition(":")
    if kind in generators.KINDS and not os.path.isfile(name):
        entries = parse_count(amount or _USUAL_ENTRIES)
        check_size(generators.node_count(kind, entries), entries)
        source = Source(name, generators.generate(kind, entries, seed), is_generated=True)
    elif amount and kind.isalpha() and not os.path.exists(name):
        raise ValueError(f"{name} is no file, and the generators are {', '.join(generators.KINDS)}")
    else:
        source = _read(name, check_size, reading)
    if not source.adjacency.nnz:
        raise ValueError(f"{name} has no edges to measure")
    return source


def _read(path: str, check_size: SizeCheck, reading: dict[str, Any]) -> Source:
    from fastgcn_ext.data.readers import read_edges  # a generated graph need not load Arrow

    edges = read_edges(path, **reading)
    edges.check_square(path)
    nodes, records = edges.shape[0], len(edges.source)
    _checks.check_size("entries", records)
    check_size(nodes, records)
    weight = np.ones(records, np.float32) if edges.weight is None else edges.weight
    if records and 1 / _HUGE < np.abs(weight).max() < _HUGE:
        weight = weight.astype(np.float32, copy=False)
    ends = edges.target.astype(np.int32, copy=False), edges.source.astype(np.int32, copy=False)
    adjacency = sp.csr_array((weight, ends), edges.shape)
    return Source(os.path.basename(path), adjacency, records - adjacency.nnz, edges.node_ids)
