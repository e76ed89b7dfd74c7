"""Whole layers as a GPU runs them: repeats, streams, synchronisation, size and capture."""

from unittest import mock

import pytest
import torch
from algebra import assert_near, random_edges
from core.test_product import shuffled_communities

import fastgcn_ext as fg
from fastgcn_ext.data.citation import generated_citations
from fastgcn_ext.structure import gpu_order
from fastgcn_ext.training.nodes import train_nodes, training_step
from fastgcn_ext.training.recipe import Recipe
from fastgcn_ext.training.task import Task

NODES = 3000
LAYERS = {
    "gcn, widening": lambda: fg.nn.GCNConv(24, 40),
    "gcn, narrowing": lambda: fg.nn.GCNConv(24, 7),
    "cheb, widening": lambda: fg.nn.ChebConv(24, 40, 5),
    "cheb, narrowing": lambda: fg.nn.ChebConv(24, 7, 3),
}
RECIPES = [{}, {"model": "cheb"}, {"laplacian_penalty": 1e-3}]
# Each of these waits for the device when its input is there.
READS_BACK = {
    "aten::_local_scalar_dense",
    "aten::nonzero",
    "aten::equal",
    "aten::repeat_interleave",
}


@pytest.fixture(params=LAYERS)
def layer(request):
    return LAYERS[request.param]()


def skewed_graph(device):
    """Edges with a hub in each direction, their weights, and features."""
    edges = random_edges(NODES, 30_000, device)
    edges[1, :5000], edges[0, -5000:] = 5, 6
    x = torch.randn(NODES, 24, device=device, requires_grad=True)
    return edges, torch.rand(30_000, device=device), x


def step(layer, x, *graph):
    """The layer's result and all gradients."""
    out = layer(x, *graph)
    leaves = [x, *layer.parameters(), *(t for t in graph[1:] if t.requires_grad)]
    return [out.detach(), *torch.autograd.grad(out, leaves, out.detach())]


def assert_identical(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def reads_back(work):
    with torch.autograd.profiler.profile() as profile:
        work()
    return {event.name for event in profile.function_events} & READS_BACK


def captured(work):
    """A CUDA graph of `work`, and the tensors that each replay fills."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = work()
    return graph, results


@pytest.mark.parametrize("learnable", [False, True])
def test_results_repeat_bit_for_bit(device, layer, learnable):
    edges, weights, x = skewed_graph(device)
    layer, weights = layer.to(device), weights.requires_grad_(learnable)
    first = step(layer, x, edges, weights)
    for _ in range(3):
        fg.clear_cache()
        assert_identical(step(layer, x, edges, weights), first)


def test_a_step_on_a_prepared_graph_reads_nothing_back(host, layer):
    edges, weights, x = skewed_graph("cpu")
    graph = fg.Graph.from_edge_index(edges, weights, NODES)

    assert reads_back(lambda: step(layer, x, graph))  # preparation does
    assert not reads_back(lambda: step(layer, x, graph))


@pytest.mark.parametrize("settings", RECIPES, ids=str)
def test_a_step_of_the_training_command_reads_nothing_back(host, settings):
    task, recipe = Task.of(generated_citations()), Recipe(**settings)
    work = training_step(task, recipe, recipe.build(task.x.shape[1], task.classes))
    assert reads_back(work)
    # Only on a CPU do dropout and Adam's step count read numbers out of tensors.
    with mock.patch("torch._fused_adam_"), mock.patch("torch.nn.functional.dropout", torch.mul):
        assert not reads_back(work)


@pytest.mark.parametrize("settings", RECIPES, ids=str)
def test_replayed_training_equals_eager_training(gpu, settings, monkeypatch):
    task, recipe = (
        Task.of(generated_citations(), device=gpu),
        Recipe(epochs=12, dropout=0, **settings),
    )
    replayed = train_nodes(task, recipe).history
    monkeypatch.setattr("fastgcn_ext.training.nodes.repeated", lambda step, device: step)
    torch.testing.assert_close(
        torch.tensor(replayed), torch.tensor(train_nodes(task, recipe).history)
    )


def test_replayed_training_draws_new_dropout_masks(gpu):
    recipe = Recipe(epochs=12, patience=0, learning_rate=1e-12)
    history = train_nodes(Task.of(generated_citations(), device=gpu), recipe).history
    assert len({epoch.loss for epoch in history[4:]}) > 4


def test_a_row_order_changes_no_bit(device, monkeypatch):
    nodes = 20_000
    edges, x = shuffled_communities(nodes, 300_000).to(device), torch.randn(nodes, 4, device=device)

    def run():
        l = fg.scaled_laplacian(fg.Graph.from_edge_index(edges, None, nodes), "sym", 2.5)
        return l.prepared(x.dtype).csr.order, l @ x, l.t() @ x

    no_order, *expected = run()
    for name, value in {"_FEWEST_ROWS": 0, "_FEWEST_ENTRIES": 0, "_STRETCH": 8192}.items():
        monkeypatch.setattr(gpu_order, name, value)
    order, *actual = run()
    assert no_order is None
    assert torch.equal(order.sort().values.cpu(), torch.arange(nodes, dtype=torch.int32))
    assert_identical(actual, expected)
    for edges in (torch.arange(nodes).unfold(0, 2, 1).t(), torch.randint(nodes, (2, 300_000))):
        assert fg.Graph.from_edge_index(edges.to(device)).prepared(x.dtype).csr.order is None


def test_chebconv_trains_on_a_graph_like_ogbn_products_in_16_gib(gpu):
    nodes = 2_400_000
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 24 << 30:
        pytest.skip("needs 24 GiB of free GPU memory")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    edges = torch.randint(nodes, (2, 124_000_000), device=gpu)
    x = torch.randn(nodes, 128, device=gpu, requires_grad=True)
    step(fg.nn.ChebConv(128, 128, 5).to(gpu), x, edges)
    assert torch.cuda.max_memory_allocated() - before < 16 << 30


def test_a_step_on_a_prepared_graph_does_not_synchronise(gpu, layer):
    edges, weights, x = skewed_graph(gpu)
    layer, graph = layer.to(gpu), fg.Graph.from_edge_index(edges, weights, NODES)
    expected = step(layer, x, graph)
    torch.cuda.set_sync_debug_mode("error")
    try:
        # torch's check sees only torch's own calls; a stream that is still busy covers ours too.
        torch.cuda._sleep(2_000_000_000)
        asleep = torch.cuda.current_stream().record_event()
        actual = step(layer, x, graph)
        assert not asleep.query()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_identical(actual, expected)


def test_kernels_run_on_the_current_stream(gpu):
    edges, weights, x = skewed_graph(gpu)
    a, x = fg.Graph.from_edge_index(edges, weights, NODES), x.detach()
    sources = edges.int()

    def work(x):
        return a @ x, fg._native.edge_dot(sources, x, x)

    expected, late = work(x), torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        work(late)  # allocates, which may wait for the device
        torch.cuda._sleep(200_000_000)
        actual = work(late.copy_(x))  # a kernel on any other stream would still see zeros
    torch.cuda.synchronize()
    assert_identical(actual, expected)


def test_a_second_gpu_leaves_the_current_device_alone(gpu):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    edges, weights, x = skewed_graph("cuda:0")
    a = fg.Graph.from_edge_index(edges, weights, NODES)
    actual = a.to("cuda:1") @ x.to("cuda:1")
    assert (torch.cuda.current_device(), actual.device.index) == (0, 1)
    assert_identical(actual.to("cuda:0"), a @ x)


def test_more_than_2_to_the_31_elements(gpu):
    nodes, width = 2**23 + 5, 256
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 14 << 30:
        pytest.skip("needs 14 GiB of free GPU memory")
    ids = torch.arange(nodes, device=gpu)
    edges = torch.stack([ids.flip(0), ids])
    x = torch.randn(nodes, width, dtype=torch.bfloat16, device=gpu)
    y = fg.Graph.from_edge_index(edges) @ x
    dots = torch.ops.fastgcn.edge_dot(edges, y, x)
    for rows in ids.split(2**18):
        expected = x[nodes - 1 - rows]
        assert torch.equal(y[rows], expected)
        assert_near(dots[rows], expected.double().square().sum(1))


def test_a_captured_step_replays_on_new_data(gpu, layer):
    edges, weights, x = skewed_graph(gpu)
    layer, graph = layer.to(gpu), fg.Graph.from_edge_index(edges, weights, NODES)
    recording, results = captured(lambda: step(layer, x, graph))
    for _ in range(2):
        x.detach().normal_()
        recording.replay()
        for actual, expected in zip(results, step(layer, x, graph), strict=True):
            assert_near(actual, expected)


def test_a_captured_step_outlives_the_cache(gpu):
    edges, weights, x = skewed_graph(gpu)
    layer = fg.nn.GCNConv(24, 24, cached=True).to(gpu)
    recording, results = captured(lambda: step(layer, x, edges, weights))
    recording.replay()
    expected = [result.clone() for result in results]
    layer._trusted = None
    fg.clear_cache()
    overwritten = [torch.zeros(size, device=gpu) for size in (NODES, 30_000) for _ in range(50)]
    recording.replay()
    assert_identical(results, expected)
    del overwritten


def test_preparing_during_capture_is_refused(gpu):
    edges, _, x = skewed_graph(gpu)
    layer = fg.nn.GCNConv(24, 24).to(gpu)
    with pytest.raises(RuntimeError, match="being captured"):
        captured(lambda: layer(2 * x, edges))
