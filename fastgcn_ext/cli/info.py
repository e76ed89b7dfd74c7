"""`fastgcn info`."""

import platform

import numpy as np
import torch

from fastgcn_ext.cli.options import JsonFlag
from fastgcn_ext.cli.output import print_fields, print_json


def info(as_json: JsonFlag = False) -> None:
    """Show versions, the instruction set in use, threads and the state of CUDA."""
    facts = {
        "python": platform.python_version(),
        "torch": torch.__version__,
        "numpy": np.__version__,
    }
    (print_json if as_json else print_fields)(facts)
