import runpy
from pathlib import Path

import pytest

OUTCOMES = {
    "denoising": lambda found: (
        found["error_after"] < found["error_before"] / 3
        and (found["edge"] - 0.5).abs().max() < 0.03
    ),
    "graph_pooling": lambda found: found["accuracy"] > 0.95,
    "node_classification": lambda found: found["accuracy"] > 0.6,
    "over_smoothing": lambda found: (found["energies"].diff() < 0).all(),
}
SCRIPTS = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_each_example_shows_what_it_claims(script):
    assert OUTCOMES[script.stem](runpy.run_path(str(script)))
