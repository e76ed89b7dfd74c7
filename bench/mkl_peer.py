"""MKL's inspector-executor product, called directly with an optimised handle that is kept.

Needs the `mkl` wheel. It runs on the OpenMP threads that torch uses.
"""

import ctypes
import functools
import importlib.metadata
import weakref
from collections.abc import Iterator
from ctypes import byref, c_float, c_int, c_void_p

import scipy.sparse as sp
import torch
from torch import Tensor

from fastgcn_ext.profiling.timing import Contender

NAME = "MKL"

# From mkl_service.h and mkl_spblas.h.
_LP64, _GNU_THREADS = 0, 3
_ZERO_BASED, _NO_TRANSPOSE, _GENERAL, _AGGRESSIVE_MEMORY, _ROW_MAJOR = 0, 10, 20, 81, 101
_EXPECTED_CALLS = 100_000


class _Description(ctypes.Structure):
    _fields_ = (("type", c_int), ("mode", c_int), ("diag", c_int))


@functools.cache
def library() -> ctypes.CDLL | None:
    try:
        files = importlib.metadata.files("mkl") or []
    except importlib.metadata.PackageNotFoundError:
        return None
    for file in files:
        if file.name.startswith("libmkl_rt.so"):
            mkl = ctypes.CDLL(str(file.locate()))
            mkl.MKL_Set_Interface_Layer(_LP64)
            mkl.MKL_Set_Threading_Layer(_GNU_THREADS)
            mkl.MKL_Set_Dynamic(0)
            return mkl
    return None


def contenders(matrix: sp.csr_array, x: Tensor) -> Iterator[Contender]:
    if library() and x.device.type == "cpu" and x.dtype == torch.float32:
        product = _Product(matrix, x.shape[1])
        yield Contender(NAME, lambda: [product(x)])


class _Product:
    def __init__(self, matrix: sp.csr_array, width: int) -> None:
        self.rows, self.width = matrix.shape[0], width
        self.handle, self.general = c_void_p(), _Description(_GENERAL)
        # MKL keeps pointers into these.
        self.starts = torch.from_numpy(matrix.indptr).int()
        self.columns = torch.from_numpy(matrix.indices).int()
        self.values = torch.from_numpy(matrix.data).float()
        arrays = self.starts, self.starts[1:], self.columns, self.values
        library().MKL_Set_Num_Threads(torch.get_num_threads())
        _call("s_create_csr", byref(self.handle), _ZERO_BASED, *matrix.shape, *arrays)
        weakref.finalize(self, _call, "destroy", self.handle)

        use = self.handle, _NO_TRANSPOSE, self.general
        if width == 1:
            _call("set_mv_hint", *use, _EXPECTED_CALLS)
        else:
            _call("set_mm_hint", *use, _ROW_MAJOR, width, _EXPECTED_CALLS)
        _call("set_memory_hint", self.handle, _AGGRESSIVE_MEMORY)
        _call("optimize", self.handle)

    def __call__(self, x: Tensor) -> Tensor:
        y, width = x.new_empty(self.rows, self.width), self.width
        a = _NO_TRANSPOSE, c_float(1), self.handle, self.general
        if width == 1:
            _call("s_mv", *a, x, c_float(0), y)
        else:
            _call("s_mm", *a, _ROW_MAJOR, x, width, width, c_float(0), y, width)
        return y


def _call(name: str, *arguments: object) -> None:
    pointers = [c_void_p(a.data_ptr()) if isinstance(a, Tensor) else a for a in arguments]
    if status := getattr(library(), f"mkl_sparse_{name}")(*pointers):
        raise RuntimeError(f"mkl_sparse_{name} failed with status {status}")
