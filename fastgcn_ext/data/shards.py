"""Writing the folder of shards that `distributed.load_shard` reads."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from fastgcn_ext.data.atomic import check_parent, replacing
from fastgcn_ext.distributed import storage


def check_free(folder: Path) -> None:
    """Refuses a folder that a finished one could not simply take the place of."""
    if folder.exists():
        if not folder.is_dir() or any(folder.iterdir()):
            raise FileExistsError(f"cannot write {folder}: it exists and is not an empty folder")
        if folder.samefile(Path.cwd()) or os.path.ismount(folder.resolve()):
            raise FileExistsError(f"cannot replace {folder}: name a new folder inside it")
    check_parent(folder)


def write_shards(
    folder: Path, parts: Iterable[tuple[range, Mapping[str, Any]]], about: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Writes each part's rows and arrays, and lists them. The folder appears only when complete."""
    check_free(folder)
    with replacing(folder) as partial:
        partial.mkdir()
        listed = [_write_part(storage.part_path(partial, i), *part) for i, part in enumerate(parts)]
        manifest = {"format": storage.FORMAT, "version": storage.VERSION}
        manifest |= {"about": about, "parts": listed}
        manifest["sha256"] = storage.fingerprint(manifest)
        (partial / storage.MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    return listed


def _write_part(path: Path, rows: range, given: Mapping[str, Any]) -> dict[str, Any]:
    arrays = dict(given)
    if scipy.sparse.issparse(arrays.get("features")):
        x = arrays.pop("features")
        arrays.update(zip(storage.CSR_ARRAYS, (x.data, x.indices, x.indptr), strict=True))
        arrays["features_width"] = x.shape[1]
    if arrays["node_ids"].dtype.hasobject:
        arrays["node_ids"] = np.array(arrays["node_ids"].tolist(), str)
    np.savez(path, **arrays)
    entries = arrays["edge_index"].shape[1]
    return {"rows": [rows.start, rows.stop], "entries": entries, "sha256": storage.checksum(path)}
