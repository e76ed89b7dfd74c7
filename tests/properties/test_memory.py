import gc
import runpy
from pathlib import Path

import pytest

import fastgcn_ext as fg

endurance = runpy.run_path(str(Path(__file__).parents[2] / "bench" / "endurance.py"))


@pytest.fixture
def _no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("_no_collector")
@pytest.mark.parametrize("way", endurance["WAYS"])
def test_steps_on_new_graphs_leave_nothing_behind_once_the_cache_is_full(way):
    fg.clear_cache()
    step, counts = endurance["training"](way), []
    for sizes in (range(20, 100), range(100, 180)):
        for nodes in sizes:
            step(nodes)
        counts.append((endurance["live_tensors"](), len(gc.get_objects())))
    (tensors, objects), (later_tensors, later_objects) = counts
    assert later_tensors <= tensors
    assert later_objects - objects < len(sizes)
