import pytest
from layer_cases import KINDS

import fastgcn_ext as fg


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(params=["nn", "pyg"])
def ours(request):
    """Each of the two sets of layers."""
    if request.param == "pyg":
        pytest.importorskip("torch_geometric")
    return getattr(fg, request.param)


@pytest.fixture
def theirs():
    return pytest.importorskip("torch_geometric.nn")


@pytest.fixture(autouse=True)
def _empty_cache():
    fg.clear_cache()
