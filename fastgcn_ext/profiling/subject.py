"""A graph under measurement, in the forms that each contender wants."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

_POOL = 1_000_003  # a prime, so that rows of any usual width differ


@dataclass
class Subject:
    """`adjacency` is [target, source] with positive weights and no duplicates.

    The peers' operators are derived here with SciPy alone, so that agreeing with them means
    something.
    """

    name: str
    adjacency: sp.csr_array
    device: torch.device
    is_symmetric: bool = False  # if that is known, no transpose need be made
    torch_forms: dict[Hashable, str] = field(default_factory=dict)  # the fastest, by x's kind

    @property
    def nodes(self) -> int:
        return int(self.adjacency.shape[0])

    @property
    def entries(self) -> int:
        return int(self.adjacency.nnz)

    @cached_property
    def edges(self) -> tuple[Tensor, Tensor | None]:
        return self.list_edges(np.int64)

    def list_edges(self, index_type: type[np.integer]) -> tuple[Tensor, Tensor | None]:
        """`edge_index` sorted by source, as PyG's data sets have it, and weights unless all 1."""
        by_source = self.transposed(self.adjacency)
        edge_index = np.empty((2, self.entries), dtype=index_type)
        edge_index[0] = np.repeat(np.arange(self.nodes, dtype=np.int32), np.diff(by_source.indptr))
        edge_index[1] = by_source.indices
        weight = None if (by_source.data == 1).all() else torch.tensor(by_source.data)
        return (
            torch.from_numpy(edge_index).to(self.device),
            None if weight is None else weight.to(self.device),
        )

    def transposed(self, matrix: sp.csr_array) -> sp.csr_array:
        """Of the adjacency or one of its operators."""
        return matrix if self.is_symmetric else matrix.T.tocsr()

    def gcn_operator(self) -> sp.csr_array:
        """D^-1/2 (A + I) D^-1/2, where a node's own loop stands in for the added one."""
        lacks_loop = (self.adjacency.diagonal() == 0).astype(self.adjacency.dtype)
        looped = self.adjacency + sp.diags_array(lacks_loop, format="csr")
        return _divide_by_root_degrees(looped, looped @ np.ones(self.nodes, looped.dtype))

    def chebyshev_operator(self) -> sp.csr_array:
        """L - I = -D^-1/2 A D^-1/2, without loops and with degrees summed over sources."""
        negated = sp.diags_array(self.adjacency.diagonal(), format="csr") - self.adjacency
        return _divide_by_root_degrees(negated, -(np.ones(self.nodes, negated.dtype) @ negated))

    def features(self, *shape: int, dtype: torch.dtype, seed: int = 0) -> Tensor:
        return features(shape, dtype, self.device, seed)


def features(
    shape: Sequence[int], dtype: torch.dtype, device: torch.device, seed: int = 0
) -> Tensor:
    """Normal values from a repeated pool, since drawing each one takes longer than the work."""
    pool = torch.randn(min(math.prod(shape), _POOL), generator=torch.Generator().manual_seed(seed))
    pool = pool.to(device, dtype)
    values = pool.new_empty(shape)
    for part in values.view(-1).split(_POOL):
        part.copy_(pool[: len(part)])
    return values


def _divide_by_root_degrees(matrix: sp.csr_array, degrees: np.ndarray) -> sp.csr_array:
    scale = np.divide(1, np.sqrt(degrees), out=np.zeros_like(degrees), where=degrees > 0)
    matrix.data *= np.repeat(scale, np.diff(matrix.indptr))
    matrix.data *= scale[matrix.indices]
    return matrix
