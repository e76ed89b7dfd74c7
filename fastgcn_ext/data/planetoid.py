"""Cora, CiteSeer and PubMed, with the public splits of Yang, Cohen and Salakhutdinov (2016)."""

import collections
import os
import pickle
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from fastgcn_ext.data import OnProgress
from fastgcn_ext.data.dataset import UNLABELLED, NodeDataset, Split
from fastgcn_ext.data.download import PublishedFiles
from fastgcn_ext.data.edges import Edges

URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
TITLES = {"cora": "Cora", "citeseer": "CiteSeer", "pubmed": "PubMed"}
VALIDATION_NODES = 500

_ADMITTED = {
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("scipy.sparse.csr", "csr_matrix"): scipy.sparse.csr_matrix,
    ("collections", "defaultdict"): collections.defaultdict,
    ("__builtin__", "list"): list,
}


class _DataUnpickler(pickle.Unpickler):
    """Builds only the six things that the published files contain, so that none can run code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ADMITTED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not data")
        return _ADMITTED[module, name]


def published_files(name: str) -> PublishedFiles:
    if name not in TITLES:
        raise ValueError(f"no data set is called {name!r}; there are {', '.join(TITLES)}")
    listing = resources.files(__package__).joinpath("planetoid.sha256").read_text()
    pairs = (line.split() for line in listing.splitlines())
    checksums = {file: digest for digest, file in pairs if file.startswith(f"ind.{name}.")}
    return PublishedFiles(TITLES[name], URL, f"planetoid/{TITLES[name]}/raw", checksums)


def load_planetoid(
    name: str, data_dir: str | os.PathLike[str] | None = None, on_progress: OnProgress | None = None
) -> NodeDataset:
    """The data set `cora`, `citeseer` or `pubmed`, downloaded if need be."""
    name = name.lower()
    folder = published_files(name).fetch(data_dir, on_progress)
    parts = ("y", "allx", "ally", "tx", "ty", "graph", "test.index")
    y, allx, ally, tx, ty, neighbours, test = (_load(folder / f"ind.{name}.{p}") for p in parts)

    # The files hold the test nodes last. Some of CiteSeer's are absent: they keep zero rows.
    nodes = len(neighbours)
    node_of_row = np.concatenate([np.arange(len(ally)), test])
    if len(test) != len(ty) or allx.shape[0] != len(ally) or node_of_row.max() >= nodes:
        raise ValueError(f"the files in {folder} do not fit together; get them again from {URL}")
    rows = scipy.sparse.vstack([allx, tx]).tocoo()
    entries = (rows.data, (node_of_row[rows.row], rows.col))
    features = scipy.sparse.csr_array(entries, (nodes, rows.shape[1]), dtype=np.float32)
    labels = np.full(nodes, UNLABELLED)
    labels[node_of_row] = np.vstack([ally, ty]).argmax(axis=1)

    source = np.repeat(list(neighbours), [len(targets) for targets in neighbours.values()])
    edges = Edges.simple(source, np.concatenate(list(neighbours.values())), nodes)
    split = Split(np.arange(len(y)), np.arange(len(y), len(y) + VALIDATION_NODES), np.sort(test))
    return NodeDataset(name, edges, features, labels, tuple(map(str, range(y.shape[1]))), split)


def _load(path: Path) -> Any:
    with path.open("rb") as stream:
        try:
            if path.suffix == ".index":
                return np.array(stream.read().split(), dtype=np.int64)
            content = _DataUnpickler(stream, encoding="latin1").load()
            if scipy.sparse.issparse(content):
                content.check_format(full_check=True)
            return content
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise ValueError(
                f"{path} is not the published file ({error}); get it again from {URL}"
            ) from error
