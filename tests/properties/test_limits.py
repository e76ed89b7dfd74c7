import json
import subprocess
import sys
from pathlib import Path

import pytest
from properties.problems import covers


@covers("spectral.MOST_FOURIER_NODES")
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_input_past_a_limit_is_refused_by_name_before_memory_is_taken():
    script = Path(__file__).with_name("oversized.py")
    printed = subprocess.check_output([sys.executable, script], timeout=120)
    outcomes = json.loads(printed)
    assert len(outcomes) > 40
    assert not {
        f"line {line}": outcome
        for line, words, outcome in outcomes
        if words not in outcome or not outcome.startswith(("ValueError", "no error"))
    }
