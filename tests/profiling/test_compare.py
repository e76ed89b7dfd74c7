"""The side-by-side benchmark in bench/, end to end on small graphs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import scipy.sparse as sp

from fastgcn_ext.data import generators

pytest.importorskip("torch_geometric")

SCRIPT = Path(__file__).parents[2] / "bench" / "compare.py"


def test_every_suite_runs_beside_its_peers(tmp_path):
    (tmp_path / "graphs").mkdir()
    directed_with_loops = sp.triu(generators.rmat(300, 7000)) + 2 * sp.eye_array(300)
    sp.save_npz(tmp_path / "graphs" / "tiny.npz", directed_with_loops.tocsr())
    arguments = (
        "--graph tiny N=200 E=1k citation --width 1 6 --budget 0 --json all.json --markdown all.md"
    )
    done = subprocess.run(
        [sys.executable, SCRIPT, "--data-dir", ".", *arguments.split()],
        cwd=tmp_path,
        env={**os.environ, "OMP_NUM_THREADS": "2"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr

    suites = json.loads((tmp_path / "all.json").read_text())["suites"]
    peers = {name: set(rows[-1]["ratios"]) - {"MKL"} for name, rows in suites.items()}
    layer_peers = {"hand-written", "PyG"}
    assert peers == {
        "spmm": {"torch"},
        "threads": {"torch", "all threads"},
        "half": {"our fp32"},
        **dict.fromkeys(["gcn", "cheb", "small"], layer_peers),
        **dict.fromkeys(["new", "learnable", "epoch", "memory"], layer_peers - {"hand-written"}),
    }
    row = suites["spmm"][0]
    assert ("MKL" in row["ratios"]) != ("MKL skipped" in done.stderr)
    assert row["ratios"]["torch"] == row["peers"]["torch"]["seconds"] / row["ours"]["seconds"]
    assert "| `spmm` | torch | 2 |" in done.stdout
    assert (tmp_path / "all.md").read_text().startswith(done.stdout)
