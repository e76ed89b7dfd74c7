"""A folder of shards: `manifest.json`, and for each rank a NumPy archive without pickles."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Mapping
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
_CSR = ("features_data", "features_indices", "features_indptr")


class Shard(NamedTuple):
    """One rank's part of a folder. All but `about` covers the rank's own rows."""

    graph: ShardedGraph
    node_ids: np.ndarray  # as in the graph file
    features: Tensor | Graph | None  # a Graph if they are sparse
    labels: Tensor | None  # -1 where there is none
    split: dict[str, Tensor]  # the local rows for "train", "validation" and "test"
    about: dict[str, Any]


def check_free(folder: Path) -> None:
    """Refuses a folder that a finished one could not simply take the place of."""
    target = folder.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FileExistsError(f"cannot write {folder}: it exists and is not an empty folder")
    if target == Path.cwd() or os.path.ismount(target):
        raise FileExistsError(f"cannot replace {folder}: name a new folder inside it")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {folder}: there is no folder {folder.parent}")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"cannot write {folder}: permission denied")


def write_shards(
    folder: Path, parts: Iterable[tuple[range, Mapping[str, Any]]], about: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Writes each part's rows and arrays, and lists them. The folder appears only when complete."""
    check_free(folder)
    target = folder.resolve()
    partial = target.with_name(f".fastgcn-{uuid.uuid4().hex}.part")
    partial.mkdir()
    try:
        listed = [_write_part(_part_path(partial, rank), *part) for rank, part in enumerate(parts)]
        manifest = {"format": FORMAT, "version": VERSION, "about": about, "parts": listed}
        manifest["sha256"] = _fingerprint(manifest)
        (partial / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
        for path in partial.iterdir():
            with open(path, "r+b") as stream:
                os.fsync(stream.fileno())
        partial.replace(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return listed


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
        case {"sha256": checksum, **content} if checksum == _fingerprint(content):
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
        path = _part_path(folder, ring.rank)
        if _checksum(path) != part["sha256"]:
            raise ValueError(f"{path} is damaged, or belongs to another partition")
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
    ring.check_same(f"the checksum of {MANIFEST}", manifest["sha256"][:12])

    def take(name: str) -> Any:
        return torch.from_numpy(arrays.pop(name)).to(device) if name in arrays else None

    rows = range(*part["rows"])
    graph = ShardedGraph.from_edge_index(
        take("edge_index"), take("edge_weight"), rows=rows, group=group
    )
    features = take("features")
    if _CSR[0] in arrays:
        shape = len(rows), int(arrays["features_width"])
        matrix = scipy.sparse.csr_array(tuple(arrays[name] for name in _CSR), shape)
        features = Graph.from_sparse(matrix).to(device)
    split = {name: take(name) for name in SPLITS if name in arrays}
    return Shard(graph, arrays["node_ids"], features, take("labels"), split, manifest["about"])


def _part_path(folder: Path, rank: int) -> Path:
    return folder / f"part-{rank:04}.npz"


def _write_part(path: Path, rows: range, given: Mapping[str, Any]) -> dict[str, Any]:
    arrays = dict(given)
    if scipy.sparse.issparse(arrays.get("features")):
        x = arrays.pop("features")
        arrays.update(zip(_CSR, (x.data, x.indices, x.indptr), strict=True))
        arrays["features_width"] = x.shape[1]
    if arrays["node_ids"].dtype.hasobject:
        arrays["node_ids"] = np.array(arrays["node_ids"].tolist(), str)
    np.savez(path, **arrays)
    entries = arrays["edge_index"].shape[1]
    return {"rows": [rows.start, rows.stop], "entries": entries, "sha256": _checksum(path)}


def _fingerprint(content: Mapping[Any, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _checksum(path: Path) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
