"""A folder of shards: `manifest.json`, and for each rank a NumPy archive without pickles."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
import torch.distributed as dist
from torch import Tensor

from fastgcn_ext.distributed.graph import ShardedGraph
from fastgcn_ext.distributed.ring import Ring
from fastgcn_ext.graph import Graph

FORMAT, VERSION = "fastgcn-shards", 1
MANIFEST = "manifest.json"
SPLITS = ("train", "validation", "test")
CSR_ARRAYS = ("features_data", "features_indices", "features_indptr")


class Shard(NamedTuple):
    """One rank's part of a folder. All but `about` covers the rank's own rows."""

    graph: ShardedGraph
    node_ids: np.ndarray  # as in the graph file
    features: Tensor | Graph | None  # a Graph if they are sparse
    labels: Tensor | None  # -1 where there is none
    split: dict[str, Tensor]  # the local rows for "train", "validation" and "test"
    about: dict[str, Any]


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        raise FileNotFoundError(f"{folder} has no {MANIFEST}; `fastgcn partition` writes shards")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    match manifest:
        case {"format": "fastgcn-shards", "version": int(version)} if version > VERSION:
            raise ValueError(f"{folder} has shards of version {version}: upgrade fastgcn-ext")
        case {"sha256": stated, **content} if stated == fingerprint(content):
            return manifest
    raise ValueError(f"{path} is not as `fastgcn partition` wrote it")


def load_shard(
    folder: str | os.PathLike[str],
    group: dist.ProcessGroup | None = None,
    device: torch.device | str = "cpu",
) -> Shard:
    """This rank's part of the folder. Every rank of the group must call it."""
    ring, folder = Ring(group), Path(folder)
    with ring.failing_together():
        manifest = read_manifest(folder)
        if (count := len(manifest["parts"])) != ring.size:
            raise ValueError(f"{folder} has {count} parts, but there are {ring.size} ranks")
        part = manifest["parts"][ring.rank]
        path = part_path(folder, ring.rank)
        if checksum(path) != part["sha256"]:
            raise ValueError(f"{path} is damaged, or belongs to another partition")
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
        start, stop = part["rows"]
        if stop - start != len(arrays["node_ids"]):
            raise ValueError(f"{path} lacks the {stop - start:,} rows that {MANIFEST} promises")
    ring.check_same(f"the checksum of {MANIFEST}", manifest["sha256"][:12])

    def take(name: str) -> Any:
        return torch.from_numpy(arrays.pop(name)).to(device) if name in arrays else None

    rows = range(start, stop)
    graph = ShardedGraph.from_edge_index(
        take("edge_index"), take("edge_weight"), rows=rows, group=group
    )
    features = take("features")
    if CSR_ARRAYS[0] in arrays:
        shape = len(rows), int(arrays["features_width"])
        matrix = scipy.sparse.csr_array(tuple(arrays[name] for name in CSR_ARRAYS), shape)
        features = Graph.from_sparse(matrix).to(device)
    split = {name: take(name) for name in SPLITS if name in arrays}
    return Shard(graph, arrays["node_ids"], features, take("labels"), split, manifest["about"])


def part_path(folder: Path, rank: int) -> Path:
    return folder / f"part-{rank:04}.npz"


def fingerprint(content: Mapping[Any, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def checksum(path: Path) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
