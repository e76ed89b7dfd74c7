"""NaN and Inf spread along stored entries, and no further."""

import math

import pytest
import torch
from properties.cases import NAMES
from properties.draws import for_examples
from properties.problems import Trial
from properties.reference import READINGS

POISONS = [math.nan, math.nan, math.inf, -math.inf]


def poisoned(draw, tensor, poisons=POISONS):
    tensor = tensor.clone(memory_format=torch.contiguous_format)
    if tensor.numel():
        # Kernels treat the ends of a tensor apart.
        place = draw.choose("place", [0, -1, draw.random.randrange(tensor.numel())])
        tensor.view(-1)[place] = draw.choose("poison", poisons)
    return tensor


@pytest.mark.parametrize("name", NAMES)
def test_they_reach_what_the_formula_reaches(name):
    def check(draw):
        trial = Trial(name, draw)
        if trial.problem.only_finite:
            return
        key = draw.choose("poisoned", [key for key in trial.floating if key != "top"] + ["grad"])
        if key == "grad":
            trial.prepare_grad = lambda grad: poisoned(draw, grad)
        else:  # a degree of minus infinity would be refused
            trial.inputs[key] = poisoned(draw, trial.inputs[key], POISONS[: 4 - (key == "values")])
        actual, readings = trial.run(), [trial.expected(reading) for reading in READINGS]
        for key, found in actual.items():
            wanted = torch.stack([reading[key] for reading in readings])
            is_finite = wanted.isfinite()
            assert found[is_finite.all(0)].isfinite().all(), f"{key}: spread too far"
            assert not found[~is_finite.any(0)].isfinite().any(), f"{key}: swallowed"
            clean = is_finite.all(0)
            trial.assert_near({key: found[clean]}, {key: wanted[0][clean]})

    for_examples(18, check)
