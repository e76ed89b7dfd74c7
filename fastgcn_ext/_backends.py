"""Which compiled module serves a device."""

import functools
import importlib
import warnings
from types import ModuleType

import torch

cpu = importlib.import_module("fastgcn_ext._cpu")


@functools.cache
def cuda() -> ModuleType | str:
    """The CUDA module, or the reason why it cannot be used."""
    try:
        module = importlib.import_module("fastgcn_ext._cuda")
    except ModuleNotFoundError:
        return "fastgcn_ext was built without nvcc"
    except ImportError as error:
        return f"the CUDA module does not load: {error}"
    if torch.version.cuda is None:
        return "this build of torch has no CUDA support"
    return module.problem() or module


@functools.cache
def for_device(device: torch.device) -> ModuleType | None:
    """The device's kernels; if it has none, warns once with the reason."""
    if device.type == "cpu":
        return cpu
    found = cuda() if device.type == "cuda" else f"there are no kernels for {device.type}"
    if isinstance(found, ModuleType):
        return found
    warnings.warn(f"fastgcn_ext uses slow torch code on {device}: {found}", stacklevel=2)
    return None
