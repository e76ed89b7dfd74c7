"""cuSPARSE's product, called directly in each of its algorithms, on descriptors that are kept."""

import ctypes
import functools
import weakref
from collections.abc import Iterator
from ctypes import byref, c_float, c_int64, c_size_t, c_void_p

import scipy.sparse as sp
import torch
from torch import Tensor

from fastgcn_ext.profiling.timing import Contender

NAME = "cuSPARSE"

# From cusparse.h and library_types.h.
_NO_TRANSPOSE, _ZERO_BASED, _INT32, _ROW_MAJOR, _FLOAT32, _NOT_SUPPORTED = 0, 0, 2, 2, 0, 10
_ALGORITHMS = {"CSR_ALG1": 4, "CSR_ALG2": 6, "CSR_ALG3": 12}


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL("libcusparse.so.12")  # the copy that torch has loaded


def contenders(matrix: sp.csr_array, x: Tensor) -> Iterator[Contender]:
    if x.is_cuda and x.dtype == torch.float32:
        for variant, algorithm in _ALGORITHMS.items():
            try:
                yield Contender(NAME, _Product(matrix, x, algorithm), variant)
            except NotImplementedError:
                continue


class _Product:
    def __init__(self, matrix: sp.csr_array, x: Tensor, algorithm: int) -> None:
        self.x, self.shape = x, (matrix.shape[0], x.size(1))
        # cuSPARSE keeps pointers into these.
        self.arrays = [
            torch.from_numpy(array).to(x.device, dtype)
            for array, dtype in [
                (matrix.indptr, torch.int32),
                (matrix.indices, torch.int32),
                (matrix.data, torch.float32),
            ]
        ]
        sizes = map(c_int64, (*matrix.shape, matrix.nnz))
        a = self._create(
            "Csr", "SpMat", *sizes, *self.arrays, _INT32, _INT32, _ZERO_BASED, _FLOAT32
        )
        y = x.new_empty(self.shape)
        b, self.c = self._describe(x), self._describe(y)
        handle = self._create("", "")
        _call("SetStream", handle, c_void_p(torch.cuda.current_stream(x.device).cuda_stream))

        alpha, beta, room = byref(c_float(1)), byref(c_float(0)), c_size_t()
        operands = _NO_TRANSPOSE, _NO_TRANSPOSE, alpha, a, b, beta, self.c
        self.arguments = handle, *operands, _FLOAT32, algorithm
        _call("SpMM_bufferSize", *self.arguments, byref(room))
        self.workspace = x.new_empty(room.value, dtype=torch.uint8)
        _call("SpMM_preprocess", *self.arguments, self.workspace)

    def __call__(self) -> list[Tensor]:
        y = self.x.new_empty(self.shape)
        _call("DnMatSetValues", self.c, y)
        _call("SpMM", *self.arguments, self.workspace)
        return [y]

    def _describe(self, dense: Tensor) -> c_void_p:
        sizes = map(c_int64, (*dense.shape, dense.stride(0)))
        return self._create("DnMat", "DnMat", *sizes, dense, _FLOAT32, _ROW_MAJOR)

    def _create(self, kind: str, destroyed_as: str, *arguments: object) -> c_void_p:
        made = c_void_p()
        _call(f"Create{kind}", byref(made), *arguments)
        weakref.finalize(self, _call, f"Destroy{destroyed_as}", made)
        return made


def _call(name: str, *arguments: object) -> None:
    pointers = [c_void_p(a.data_ptr()) if isinstance(a, Tensor) else a for a in arguments]
    if status := getattr(library(), f"cusparse{name}")(*pointers):
        error = NotImplementedError if status == _NOT_SUPPORTED else RuntimeError
        raise error(f"cusparse{name} failed with status {status}")
