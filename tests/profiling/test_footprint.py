import sys

import pytest
import torch

from fastgcn_ext.data import generators
from fastgcn_ext.profiling.layer_cost import layer_cost
from fastgcn_ext.profiling.layers import Layer
from fastgcn_ext.profiling.rows import Settings
from fastgcn_ext.profiling.subject import Subject


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("layer", [Layer(64, 64), Layer(64, 64, K=4)])
def test_predicted_memory_is_near_the_measured_peak(layer):
    subject = Subject("grid", generators.grid(400, 400), torch.device("cpu"))
    cost = layer_cost(layer, subject, Settings(budget=0, peers=()))
    assert cost.predicted_bytes == pytest.approx(cost.peak_bytes, rel=0.25)
