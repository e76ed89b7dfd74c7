import pytest
import torch

from fastgcn_ext import _native

BUILD = _native.describe()
DEVICES = ["cpu", "cuda"] if BUILD["cuda"] else ["cpu"]


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(params=DEVICES)
def device(request):
    return torch.device(request.param)


@pytest.fixture(params=BUILD["instruction_sets"] + DEVICES[1:])
def backend(request):
    """A device, once for each set of kernels that this machine can run."""
    if request.param == "cuda":
        yield torch.device("cuda")
        return
    _native.use_instruction_set(request.param)
    yield torch.device("cpu")
    _native.use_instruction_set(BUILD["instruction_set"])


@pytest.fixture
def threads():
    """Sets torch's thread count for the length of a test."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
