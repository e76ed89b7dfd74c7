"""NumPy, SciPy and torch files, read without unpickling code."""

import pickle
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import torch

from fastgcn_ext.data.capacity import check_claimed_shape, check_fits

SUFFIXES = (".npy", ".npz", ".pt", ".pth")
UNNAMED = "arr_0"  # as numpy.savez calls it
Array = Any  # a NumPy array or a SciPy COO array

_NEEDS_CODE = (
    "this is damaged, or holds Python objects that only running code could load; "
    "save plain arrays or tensors, or a dict of them"
)


def load_arrays(path: Path, names: Sequence[str]) -> dict[str, Array]:
    """The arrays called any of `names`. A file's only array is called `UNNAMED`."""
    path.open("rb").close()  # an absent or forbidden file is not a damaged one
    try:
        from_torch = path.suffix.lower() in (".pt", ".pth")
        if zipfile.is_zipfile(path):
            _check_archive(path, read_all=from_torch)
        if from_torch:
            return _select(_load_torch(path), names)
        with path.open("rb") as stream:
            content = np.load(stream, allow_pickle=False)
            if isinstance(content, Mapping) and {"format", "shape"} <= set(content):
                return {UNNAMED: _checked(scipy.sparse.load_npz(path))}
            return _select(content, names)
    except pickle.UnpicklingError as error:
        raise ValueError(_NEEDS_CODE) from error
    except ValueError as error:
        if "allow_pickle" in str(error):
            raise ValueError(_NEEDS_CODE) from error
        raise
    except MemoryError:
        raise
    except Exception as error:  # a damaged archive or header can raise nearly anything
        cause = str(error).partition("\n")[0]
        raise ValueError(f"the file is damaged ({cause})") from error


def first_of(arrays: Mapping[str, Array], names: Sequence[str]) -> Array:
    for name in [*names, UNNAMED]:
        if name in arrays:
            return arrays[name]
    raise ValueError(f"the file has no array named {' or '.join(names)}")


def to_real(values: np.ndarray) -> np.ndarray:
    """Finite floating-point values; the result's type holds every value of the input's."""
    if values.dtype.kind not in "biuf":
        raise ValueError(f"the values are of type {values.dtype}, not real numbers")
    if not np.isfinite(values).all():
        index = np.argwhere(~np.isfinite(values))[0].tolist()
        raise ValueError(f"the value at {index} is {values[tuple(index)]}, not a finite number")
    return values.astype(np.promote_types(values.dtype, np.float32), copy=False)


def _load_torch(path: Path) -> object:
    with torch.sparse.check_sparse_tensor_invariants(), warnings.catch_warnings():
        # Remarks on torch itself, about which the file's owner can do nothing.
        warnings.filterwarnings("ignore", "Validating sparse tensor|Sparse .* is in beta")
        return torch.load(path, map_location="cpu", weights_only=True)


def _check_archive(path: Path, read_all: bool) -> None:
    """Opening a member checks its name, and reading it its checksum, which torch does not do."""
    with zipfile.ZipFile(path) as archive:
        check_fits("unpacking it", max((m.file_size for m in archive.infolist()), default=0))
        for member in archive.infolist():
            with archive.open(member) as stream:
                while read_all and member.CRC and stream.read(1 << 20):  # torch may write no sum
                    pass


def _select(content: Any, names: Sequence[str]) -> dict[str, Array]:
    if not isinstance(content, Mapping):
        return {UNNAMED: _to_array(content)}
    found = {name: _to_array(content[name]) for name in [*names, UNNAMED] if name in content}
    if "arr_1" in content:
        raise ValueError(f"the file holds several unnamed arrays; name one {names[0]}")
    for prefix in (name + joint for name in names for joint in "_."):  # gnn-benchmark's CSR
        if f"{prefix}indptr" in content:
            parts = tuple(content[prefix + part] for part in ("data", "indices", "indptr"))
            matrix = scipy.sparse.csr_array(parts, tuple(content[f"{prefix}shape"]))
            found[prefix[:-1]] = _checked(matrix)
    return found


def _checked(matrix: Any) -> scipy.sparse.coo_array:
    if matrix.ndim != 2:
        raise ValueError(f"a sparse matrix has two dimensions, not the shape {matrix.shape}")
    check_claimed_shape(*matrix.shape)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return scipy.sparse.coo_array(matrix)


def _to_array(value: Any) -> Array:
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    value = value.detach()
    if value.layout == torch.strided:  # an expanded tensor is larger than its file
        unstored = value.nbytes - value.untyped_storage().nbytes()
        check_fits(f"a tensor of shape {list(value.shape)}", 4 * unstored)
    else:
        check_claimed_shape(*value.shape)
    if value.dtype in (torch.bfloat16, torch.float16):
        value = value.float()
    if value.layout == torch.strided:
        return value.numpy()
    value = value.to_sparse_coo().coalesce()
    entries = value.values().numpy(), value.indices().numpy()
    return _checked(scipy.sparse.coo_array(entries, value.shape))
