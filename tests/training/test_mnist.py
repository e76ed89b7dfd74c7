import gzip
import struct

import pytest
from digits import write_bars
from real_data import real_data

from fastgcn_ext.data.mnist import Digits, Signals, load_mnist, pixel_graph
from fastgcn_ext.training.mnist import DigitRecipe, train_digits


def test_the_pixel_graph_has_the_size_that_the_paper_gives():
    g = pixel_graph()
    assert g.shape == (784, 784)
    assert g.nnz / 2 == pytest.approx(3198, abs=8)  # ties at the border may fall either way


def test_training_learns_and_repeats(tmp_path, device):
    data = load_mnist(write_bars(tmp_path))
    recipe = DigitRecipe("GC4-P4-FC32", K=3, dropout=0.1, epochs=4)
    run = train_digits(data, recipe, 1, device)
    assert run.history[-1].loss < run.history[0].loss
    assert run.test_accuracy > 0.9
    again = train_digits(data, recipe, 1, device)
    assert [epoch.loss for epoch in again.history] == pytest.approx([e.loss for e in run.history])


def test_divergence_is_an_error(tmp_path):
    recipe = DigitRecipe("GC2", K=2, learning_rate=1e30, epochs=1)
    with pytest.raises(ValueError, match="diverged"):
        train_digits(load_mnist(write_bars(tmp_path)), recipe)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>", "not the published file"),
        (gzip.compress(bytes(100))[:-9], "not the published file"),
        (gzip.compress(struct.pack(">2I", 0x803, 100) + bytes(100)), "header is wrong"),
        (gzip.compress(struct.pack(">2I", 0x801, 100) + bytes(99)), "not the published file"),
        (gzip.compress(struct.pack(">2I", 0x801, 99) + bytes(99)), "do not fit together"),
    ],
    ids=["not gzip", "cut gzip", "wrong type", "too short", "other count"],
)
def test_a_damaged_file_is_named(tmp_path, content, message):
    (write_bars(tmp_path) / "mnist/t10k-labels-idx1-ubyte.gz").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load_mnist(tmp_path)


def test_a_short_run_on_the_real_digits():
    data = load_mnist(real_data("mnist").parent)
    assert [len(part.x) for part in data] == [55_000, 5_000, 10_000]
    assert data.test.labels[:5].tolist() == [7, 2, 1, 0, 4]
    assert (data.train.x.min(), data.train.x.max()) == (0, 1)
    sizes = 6000, 500, 500
    few = Digits(*(Signals(x[:n], y[:n]) for (x, y), n in zip(data, sizes, strict=True)))
    # With weights of deviation 0.1 throughout, every ReLU of this network dies.
    assert train_digits(few, DigitRecipe("GC10", K=5, epochs=1)).test_accuracy > 0.8
