"""Public data that is not part of the repository."""

import os
from pathlib import Path

import pytest


def real_data(name):
    """The file or folder `name` under FASTGCN_DATA. Skips the test if it is absent."""
    root = os.environ.get("FASTGCN_DATA")
    if not root or not Path(root, name).exists():
        pytest.skip(f"needs {name} under FASTGCN_DATA")
    return Path(root, name)
