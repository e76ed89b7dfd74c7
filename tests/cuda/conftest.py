import pytest
import torch

from fastgcn_ext import _native
from fastgcn_ext.structure.cache import clear_cache


class HostRunner:
    """The CUDA module, with each launch run thread by thread on host memory."""

    def __init__(self, module):
        self.module, self.Csr = module, module.Csr
        self.cache_bytes = 50 << 20
        self.calls = 0

    def product(self, matrix, fields, device, stream):
        self.calls += 1
        self.module.product_on_host(matrix, fields, self.cache_bytes)

    def edge_dot(self, fields, device, stream):
        self.calls += 1
        self.module.edge_dot_on_host(fields)


@pytest.fixture
def cuda_module():
    return pytest.importorskip("fastgcn_ext._cuda", reason="built without nvcc")


@pytest.fixture
def host(cuda_module, monkeypatch):
    """Makes the package treat CPU tensors as it treats a GPU's, down to the kernels' bodies."""
    runner = HostRunner(cuda_module)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    monkeypatch.setattr(_native, "_gpu", lambda: runner)
    monkeypatch.setattr(_native, "_device_and_stream", lambda tensor: (0, 0))
    clear_cache()  # what one back end prepared is of no use to the other
    yield runner
    clear_cache()


@pytest.fixture
def gpu():
    build = _native.describe()
    if not build["cuda"]:
        pytest.skip(build["cuda_reason"])
    return torch.device("cuda")


@pytest.fixture(params=["host", "gpu"])
def device(request):
    """A device that the CUDA kernels serve, in emulation and for real."""
    request.getfixturevalue(request.param)
    return torch.device("cuda" if request.param == "gpu" else "cpu")
