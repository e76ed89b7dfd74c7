"""What node classification needs: a graph, features, labels and a split."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse

from fastgcn_ext.data.edges import Edges

UNLABELLED = -1
Features: TypeAlias = np.ndarray | scipy.sparse.csr_array


class Split(NamedTuple):
    """The indices of the nodes in each part."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class NodeDataset:
    name: str
    edges: Edges
    features: Features  # [nodes, features]
    labels: np.ndarray  # indices into class_names, or UNLABELLED
    class_names: tuple[str, ...]
    split: Split
    generated: bool = False


def check_shares(train: float, validation: float) -> None:
    if not (train > 0 and validation > 0 and train + validation < 1):
        raise ValueError(
            f"the shares for training and validation ({train}, {validation}) must be positive "
            "and leave some nodes for testing"
        )


def stratified_split(labels: np.ndarray, seed: int, train: float, validation: float) -> Split:
    """Random shares of each class for training and validation; the rest is for testing."""
    check_shares(train, validation)
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(labels != UNLABELLED))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    parts = []
    for nodes in np.split(by_class, np.flatnonzero(np.diff(labels[by_class])) + 1):
        ends = [max(1, round(share * len(nodes))) for share in (train, train + validation)]
        parts.append(np.split(nodes, ends))
    split = Split(*(np.sort(np.concatenate(part)) for part in zip(*parts, strict=True)))
    if not all(map(len, split)):
        raise ValueError(
            f"{len(shuffled)} labelled nodes in {len(parts)} classes are too few to split into "
            "training, validation and test nodes"
        )
    return split
