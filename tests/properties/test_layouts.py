import pytest
import torch
from properties.cases import NAMES
from properties.draws import for_examples
from properties.layouts import LAYOUTS
from properties.problems import Trial


def packed(tensor):
    return torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor)


@pytest.mark.parametrize("name", NAMES)
def test_only_the_elements_count_and_not_where_they_lie(name):
    def check(draw):
        def rearranged(key, tensor):
            return LAYOUTS[draw.choose(f"{key} layout", LAYOUTS)](tensor)

        trial = Trial(name, draw)
        trial.inputs = {key: rearranged(key, value) for key, value in trial.inputs.items()}
        trial.prepare_grad = lambda grad: rearranged("grad", grad)
        copies = {key: packed(value) for key, value in trial.inputs.items()}
        actual = trial.run()
        assert all(torch.equal(trial.inputs[key], copies[key]) for key in copies)
        trial.inputs, trial.grad = copies, packed(trial.grad)
        trial.assert_near(actual, trial.run())

    for_examples(27, check)
