import pytest
import torch
from properties.cases import NAMES
from properties.draws import for_examples
from properties.problems import Trial


@pytest.mark.parametrize("name", NAMES)
def test_results_and_gradients_follow_the_formula(name):
    def check(draw):
        trial = Trial(name, draw)
        actual = trial.run()
        least = torch.float32 if trial.problem.widens else draw.dtype
        assert actual["out"].dtype == torch.promote_types(draw.dtype, least)
        trial.assert_near(actual, trial.expected())

    for_examples(36, check)
