"""A tensor that changes between forward and backward gives the first gradient, or an error."""

import pytest
import torch
from properties.cases import NAMES
from properties.draws import for_examples
from properties.problems import Trial


@pytest.mark.parametrize("name", NAMES)
def test_the_gradient_is_of_the_call_as_it_was_made(name):
    def check(draw):
        trial = Trial(name, draw, modes=["fused", "learnable", "create_graph"])
        expected, key = trial.run(), draw.choose("changed", [*trial.inputs, "out"])

        def change(inputs, out):
            tensor = out if key == "out" else inputs[key]
            with torch.no_grad():
                tensor.copy_(3 * tensor + 1 if tensor.is_floating_point() else tensor.flip(-1))

        try:
            actual = trial.run(change)
        except RuntimeError as error:
            if "inplace" not in str(error):
                raise
        else:
            trial.assert_near(actual, expected)

    for_examples(27, check)
