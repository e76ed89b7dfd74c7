from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
import torch
from real_data import real_data

import fastgcn_ext as fg
from fastgcn_ext.data.citation import generated_citations
from fastgcn_ext.data.planetoid import load_planetoid
from fastgcn_ext.training.features import normalized
from fastgcn_ext.training.nodes import train_nodes
from fastgcn_ext.training.recipe import Recipe
from fastgcn_ext.training.task import Part, Task, surroundings


@pytest.fixture(scope="module")
def task():
    return Task.of(generated_citations())


@pytest.mark.parametrize(
    "settings",
    [{}, {"model": "cheb", "layers": 1}, {"model": "cheb", "K": 4}, {"model": "mlp"}],
    ids=str,
)
def test_loop_equals_the_recipe_written_plainly(task, settings):
    recipe = Recipe(epochs=8, dropout=0, **settings)
    run = train_nodes(task, recipe, seed=5)

    torch.manual_seed(5)
    plain = recipe.build(task.x.shape[1], task.classes)
    optimizer = torch.optim.Adam(plain.parameters(), lr=0.01)

    def loss_on(part):
        logits = plain(task.x, task.graph)[part.nodes]
        decay = 5e-4 * plain.layers[0].weight.square().sum() / 2
        return torch.nn.functional.cross_entropy(logits, part.labels) + decay

    for epoch in run.history:
        plain.train().zero_grad()
        loss = loss_on(task.train)
        loss.backward()
        optimizer.step()
        plain.eval()
        assert epoch.loss == pytest.approx(loss.item(), rel=1e-5)
        assert epoch.validation_loss == pytest.approx(loss_on(task.validation).item(), rel=1e-5)
    torch.testing.assert_close(run.model.state_dict(), plain.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("sparse", [False, True])
def test_surroundings_follow_edges_backward(sparse):
    path = fg.Graph.from_edge_index(torch.stack([torch.arange(9), torch.arange(1, 10)]))
    x = torch.arange(10.0).unsqueeze(1)
    features = fg.Graph.from_sparse(x.to_sparse()) if sparse else x
    part, near_x, near_path = surroundings(Part(torch.tensor([6]), None), 2, features, path)
    near_x = near_x @ torch.ones(1, 1)
    assert near_x.flatten().tolist() == [4, 5, 6]
    assert (near_path @ (near_path @ near_x))[part.nodes].item() == 4


def test_laplacian_penalty_joins_the_loss(task):
    recipe = Recipe(epochs=1, dropout=0, learning_rate=0)
    plain, penalised = (train_nodes(task, replace(recipe, laplacian_penalty=w)) for w in (0, 100))
    f = plain.model(task.x, task.graph).softmax(1)
    sources, targets = task.graph.edge_index
    trace = (f[sources] - f[targets]).square().sum().item() / 2
    assert penalised.history[0].loss - plain.history[0].loss == pytest.approx(100 * trace, rel=1e-3)


def test_training_uses_dropout(task):
    with_it, without = (train_nodes(task, Recipe(epochs=1, dropout=rate)) for rate in (0.5, 0))
    assert with_it.history[0].loss != without.history[0].loss


def test_stops_when_the_validation_loss_first_passes_its_recent_mean(task):
    losses = [e.validation_loss for e in train_nodes(task, Recipe(learning_rate=0.3)).history]
    risen = [losses[i] > np.mean(losses[i - 10 : i]) for i in range(11, len(losses))]
    assert risen == [False] * (len(risen) - 1) + [True]
    epochs = len(losses) + 3
    run = train_nodes(task, Recipe(learning_rate=0.3, patience=0, epochs=epochs))
    assert len(run.history) == epochs


@pytest.mark.parametrize(("model", "seed", "accuracy"), [("gcn", 14, 0.68), ("mlp", 2, 0.5)])
def test_does_not_stop_on_the_first_plateau(model, seed, accuracy):
    real_data("planetoid/CiteSeer")
    run = train_nodes(Task.of(load_planetoid("citeseer")), Recipe(model=model), seed)
    losses = [epoch.validation_loss for epoch in run.history]
    assert any(losses[i] > np.mean(losses[i - 10 : i]) for i in range(11, 40))
    assert run.validation_accuracy > accuracy


def test_divergence_is_an_error(task):
    with pytest.raises(ValueError, match="lower the learning rate"):
        train_nodes(task, Recipe(learning_rate=1e30))


def test_word_counts_are_scaled_by_row():
    counts = np.zeros((3, 8))
    counts[0, :2], counts[1, 5] = [1, 3], 7
    for form in (counts, scipy.sparse.csr_array(counts)):
        assert np.array_equal(normalized(form, "auto").toarray(), counts / [[4], [7], [1]])


def test_dense_features_are_scaled_alike_in_every_block():
    x = np.random.default_rng(0).normal(3, 2, (5000, 40))
    np.testing.assert_allclose(normalized(x, "columns"), (x - x.mean(0)) / x.std(0), rtol=1e-6)
    np.testing.assert_allclose(normalized(x, "rows"), x / abs(x).sum(1)[:, None], rtol=1e-6)


def test_measurements_are_scaled_by_column():
    table = np.array([[1e9 + 1, -5, 0.1], [1e9 + 3, 5, 0.1]])
    assert normalized(table, "auto").tolist() == [[-1, -1, 0], [1, 1, 0]]
    assert np.array_equal(normalized(table, "none"), table.astype(np.float32))
