"""`fastgcn info`."""

import platform

import numpy as np
import torch

from fastgcn_ext import __version__, _native
from fastgcn_ext.cli.options import JsonFlag
from fastgcn_ext.cli.output import print_fields, print_json


def info(as_json: JsonFlag = False) -> None:
    """Show versions, the instruction set in use, threads and the state of CUDA."""
    from fastgcn_ext.data.download import cache_dir

    versions = {
        "fastgcn_ext": __version__,
        "python": platform.python_version(),
        "torch": torch.__version__,
        "numpy": np.__version__,
    }
    kernels = _native.describe()
    if as_json:
        print_json({**versions, **kernels, "data_cache": str(cache_dir())})
        return
    print_fields(
        {
            **versions,
            "instruction set": f"{kernels['instruction_set']} "
            f"(this CPU runs {', '.join(kernels['instruction_sets'])})",
            "threads": kernels["threads"],
            "CUDA": f"{'on' if kernels['cuda'] else 'off'}: {kernels['cuda_reason']}",
            "data cache": cache_dir(),
        }
    )
