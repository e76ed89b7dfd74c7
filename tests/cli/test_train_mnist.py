import pytest
import torch
from command import run, run_error, run_json
from digits import write_bars

from fastgcn_ext.data.mnist import load_mnist
from fastgcn_ext.training.mnist import DigitRecipe, accuracy


@pytest.fixture(scope="module")
def mnist(tmp_path_factory):
    return "train", "mnist", "--data-dir", write_bars(tmp_path_factory.mktemp("data"))


@pytest.mark.parametrize("filter", ["chebyshev", "spline", "nonparametric"])
def test_saved_weights_give_the_accuracy_reported(mnist, filter, tmp_path):
    options = "--architecture", "P4-GC4-P2", "--filter", filter, "--epochs", 2, "--runs", 2
    summary = run_json(*mnist, *options, "--save", tmp_path / "weights.pt")
    recipe = DigitRecipe("P4-GC4-P2", filter, epochs=2)
    assert DigitRecipe(**summary["recipe"]) == recipe
    model = recipe.build()
    model.load_state_dict(torch.load(tmp_path / "weights.pt"))
    best = summary["runs"][summary["best_seed"]]
    assert best["history"][1]["loss"] < best["history"][0]["loss"]
    assert accuracy(model, load_mnist(mnist[-1]).test) == best["test_accuracy"]


def test_prints_each_epoch_and_a_report(mnist):
    status, out, err = run(*mnist, "--architecture", "FC8", "--epochs", 2, "--lr", 0.01)
    assert status == 0
    assert "epoch 2: loss" in err
    assert "test accuracy" in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--architecture", "GC10-X"], "'X' is no layer"),
        (["--hidden", 16], "--hidden does not apply to mnist"),
        (["--filter", "nonparametric", "-K", 5], "no --K"),
        (["--filter", "spline", "-K", 3], "K must be at least 4"),
        (["--dropout", 1], "dropout"),
        (["--lr", -1], "learning_rate"),
        (["--weight-decay", "nan"], "weight_decay"),
    ],
)
def test_mistakes_are_named(mnist, options, message):
    assert message in run_error(*mnist, *options)


def test_its_options_need_mnist():
    assert "are for mnist" in run_error("train", "--filter", "spline")
