import csv
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from command import run, run_error, run_json, start
from real_data import real_data

from fastgcn_ext.data.citation import generated_citations
from fastgcn_ext.models import GCN
from fastgcn_ext.spectral import smoothness_penalty
from fastgcn_ext.training.task import Task


@pytest.fixture
def own(tmp_path):
    """Two rings of named nodes with a telling feature; every fifth node has no label."""
    nodes = [(side, i) for i in range(30) for side in ("left", "right")]
    rng = np.random.default_rng(0)
    content = {
        "graph": ["from,to", *(f"{s} {i},{s} {(i + 1) % 30}" for s, i in nodes)],
        "x": [f"{s} {i},{rng.normal(5 * (s == 'left'))},{rng.normal()}" for s, i in nodes[::-1]],
        "y": ["id,label", *(f"{s} {i},{s}" for s, i in nodes if i % 5)],
    }
    for name, lines in content.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(lines))
    graph, x, y = (tmp_path / f"{name}.csv" for name in content)
    return "train", graph, "--features", x, "--labels", y


def test_default_is_generated_and_needs_the_graph():
    result = run_json("train")
    assert result["generated"]
    assert result["test_accuracy"] > run_json("train", "--model", "mlp")["test_accuracy"] + 0.1
    first, *_, last = result["runs"][0]["history"]
    assert last["loss"] < first["loss"]
    assert last["train_accuracy"] > last["validation_accuracy"] > first["validation_accuracy"]
    assert "generated" in run("train", "--epochs", 1)[1]


def test_laplacian_penalty_smooths_the_predictions(tmp_path):
    task = Task.of(generated_citations())

    def roughness(weight):
        options = "--epochs", 40, "--laplacian-penalty", weight, "--save", tmp_path / "model.pt"
        run_json("train", "--model", "mlp", *options)
        model = GCN(task.x.shape[1], 16, task.classes, propagation="mlp").eval()
        model.load_state_dict(torch.load(tmp_path / "model.pt"))
        return smoothness_penalty(task.graph, model(task.x, task.graph).softmax(1))

    assert roughness(0.01) < roughness(0) / 2


def test_runs_take_consecutive_seeds():
    both = run_json("train", "--epochs", 5, "--runs", 2, "--seed", 7)
    assert both["runs"][1] == run_json("train", "--epochs", 5, "--seed", 8)["runs"][0]
    assert both["runs"][0]["history"] != both["runs"][1]["history"]
    assert both["test_accuracy"] == pytest.approx(
        np.mean([r["test_accuracy"] for r in both["runs"]])
    )


def test_cora_scores_as_in_the_paper():
    real_data("planetoid/Cora")
    assert run_json("train", "cora", "--runs", 5)["test_accuracy"] == pytest.approx(0.815, abs=0.01)


def test_saved_weights_are_those_of_the_best_validation_run(tmp_path):
    arguments = ["--model", "cheb", "--K", "2", "--layers", "3", "--epochs", "10", "--runs", "3"]
    result = run_json("train", *arguments, "--save", tmp_path / "model.pt")
    model = GCN(result["features"], 16, len(result["classes"]), 3, propagation="cheb", K=2)
    model.load_state_dict(torch.load(tmp_path / "model.pt"))
    task = Task.of(generated_citations())
    best = max(run["history"][-1]["validation_accuracy"] for run in result["runs"])
    assert task.validation.accuracy(model.eval()(task.x, task.graph)) == best


def test_predictions_go_by_original_id(own, tmp_path):
    result = run_json(*own, "--undirected", "--split", 0.5, 0.25, "--predictions", tmp_path / "p")
    assert result["split"] == {"train": 24, "validation": 12, "test": 12}
    assert not result["directed"]
    rows = list(csv.DictReader((tmp_path / "p").read_text().splitlines()))
    assert len({row["node"] for row in rows}) == 60
    for row in rows:
        side, number = row["node"].split()
        assert row["prediction"] == side
        assert row["label"] == (side if int(number) % 5 else "")
        assert bool(row["split"]) == bool(row["label"])


@pytest.mark.parametrize("shape", [["--layers", 1], ["--hidden", 1], ["--model", "cheb"]])
def test_plot(own, tmp_path, shape):
    pytest.importorskip("sklearn")
    pytest.importorskip("matplotlib")
    run_json(*own, *shape, "--epochs", 3, "--plot", tmp_path / "plot.svg")
    picture = (tmp_path / "plot.svg").read_text()
    assert all(text in picture for text in ("t-SNE", "48 nodes", "validation", "left"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["kora"], "neither a file nor a data set"),
        ([__file__], "give --labels"),
        (["absent.csv", "--labels", __file__], "absent.csv: No such file"),
        (["--features", __file__], "need a graph file"),
        (["--model", "gat"], "'gat' is not one of"),
        (["--K", 3], "needs --model cheb"),
        (["--runs", 0], "--runs"),
        (["--dropout", 1], "dropout must be"),
        (["--lr", "nan"], "learning_rate must be finite"),
        (["--hidden", 10**13], "more than the limit"),
        (["--weight-decay", 1e300], "weight_decay must be finite"),
        (["cora", "--labels", __file__], "need a graph file"),
        (["--no-header"], "need a graph file"),
        ([""], "neither a file nor a data set"),
        (["--save", "absent/model.pt"], "no folder absent"),
        (["cora", "--data-dir", "absent"], "absent does not exist"),
    ],
)
def test_mistakes_get_one_line(arguments, message):
    assert message in run_error("train", *arguments)


def test_a_graph_without_nodes_is_named(own, tmp_path):
    (path := tmp_path / "empty.graph").write_text("0 0\n")
    assert "empty.graph has no nodes" in run_error("train", path, *own[2:])


@pytest.mark.parametrize(("value", "scaling"), [("1e300", "auto"), ("-1e39", "none")])
def test_features_that_would_overflow_are_refused(own, value, scaling):
    own[3].write_text(f"{own[3].read_text()}\nlone,0,{value}")
    assert "would overflow" in run_error(*own, "--normalize", scaling)


def test_a_name_that_stdout_cannot_encode_is_escaped(own):
    graph = own[1].rename(own[1].with_name("\u56fe.csv"))
    process = start("train", graph, *own[2:], env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "u56fe" in process.communicate()[0].replace("\n", "").replace(" ", "")


def test_inputs_are_not_overwritten(own):
    before = own[-1].read_text()
    assert "would overwrite" in run_error(*own, "--predictions", own[-1])
    assert own[-1].read_text() == before


def test_training_loads_no_heavy_library():
    code = (
        "import sys; from fastgcn_ext.cli import main;"
        "assert main(['train', '--epochs', '1']) == 0;"
        "assert not {'torch._dynamo', 'matplotlib', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
