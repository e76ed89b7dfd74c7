"""The preparation cache: what it saves, that it is never stale, and that it lets go."""

import gc
import weakref

import pytest
import torch
from algebra import assert_near, random_edges
from layer_cases import EDGES, NODES, afresh, assert_same, make, results, sample, sparse

import fastgcn_ext as fg
from fastgcn_ext import _native
from fastgcn_ext.graph.lookup import graph_of_edges
from fastgcn_ext.structure import cache, pattern


@pytest.fixture
def calls(monkeypatch):
    """Logs each call of a function from now on."""

    def watch(owner, name):
        log, original = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: log.append(name) or original(*args))
        return log

    return watch


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def prepared(edges, nodes=NODES):
    """A weak reference to what is cached for the edges."""
    return weakref.ref(graph_of_edges(edges, None, nodes)._pattern)


def test_equal_tensors_are_prepared_once_for_all_layers(ours, kind, device, calls):
    x, edges, weights = sample(device)
    sorts, normalisations = calls(pattern, "build_csr"), calls(fg.Graph, "scaled")
    results(make(ours, kind, device), x, edges, weights)
    assert len(sorts) == 2
    normalisations.clear()
    results(make(ours, kind, device), x, edges.int(), weights.clone())
    assert not normalisations
    results(make(ours, kind, device), x, edges.clone(), (2 * weights).requires_grad_())
    assert len(sorts) == 2


def test_a_lambda_max_tensor_is_normalised_for_once(calls):
    (x, edges, _), layer = sample(), make(fg.nn, "ChebConv")
    layer(x, edges, lambda_max=torch.tensor(1.5))
    normalisations = calls(fg.Graph, "scaled")
    layer(x, edges, lambda_max=torch.tensor([1.5]))
    assert not normalisations


def test_the_transpose_is_built_only_for_a_backward_pass(kind, calls):
    sorts = calls(pattern, "build_csr")
    out = make(fg.nn, kind)(*sample())
    assert len(sorts) == 1
    out.sum().backward()
    assert len(sorts) == 2


@pytest.mark.parametrize("door", [lambda t: t, lambda t: t.data, lambda t: t.numpy()])
def test_writes_are_seen(kind, device, door):
    x, edges, weights = sample(device)
    if not edges.is_cpu and not isinstance(door(torch.ones(1)), torch.Tensor):
        pytest.skip("NumPy cannot write to a GPU")
    layer = make(fg.nn, kind, device)
    for tensor, place in ((edges, (1, EDGES - 1)), (edges, (0, 1)), (weights, 1)):
        before = layer(x, edges, weights)
        door(tensor)[place] = NODES - 1
        assert not torch.equal(layer(x, edges, weights), before)
        assert_near(layer(x, edges, weights), afresh(layer, x, edges, weights))


def test_writes_to_sparse_tensors_are_seen(kind, device):
    x, edges, weights = sample(device)
    layer, x = make(fg.nn, kind, device), x.detach().to_sparse_csr()
    adjacency = sparse(edges, weights, layout=torch.sparse_csr)
    for tensor in (x.values(), adjacency.values(), adjacency.col_indices()):
        before = layer(x, adjacency)
        tensor.data[-1] = NODES - 1
        after = layer(x, adjacency)
        fg.clear_cache()
        assert torch.equal(after, layer(x, adjacency))
        assert not torch.equal(after, before)


def test_an_index_that_matches_only_in_its_low_bits_is_refused(kind, device):
    (x, edges, _), layer = sample(device), make(fg.nn, kind, device)
    layer(x, edges)
    edges[0, 3] += 2**32
    with pytest.raises(ValueError, match="names node 42949"):
        layer(x, edges)


@pytest.mark.parametrize("cached", [False, True])
def test_reused_addresses(kind, cached):
    (x, edges, _), layer = sample(), make(fg.nn, kind, cached=cached)
    memory = edges.numpy()
    for _ in range(5):
        memory[:] = random_edges(NODES, EDGES).numpy()
        assert_near(layer(x, torch.from_numpy(memory)), afresh(layer, x, edges))


@pytest.mark.parametrize("form", ["edges", "csr"])
def test_cached_rereads_only_what_has_a_new_version(kind, device, calls, form):
    x, edges, weights = sample(device)
    adjacency = sparse(edges, weights, layout=torch.sparse_csr)
    graph, values = (
        ((edges, weights), weights) if form == "edges" else ((adjacency,), adjacency.values())
    )
    cached, plain = (make(fg.nn, kind, device, cached=flag) for flag in (True, False))
    cached(x, *graph)
    comparisons = calls(_native, "equal")
    cached(x, *graph)
    assert not comparisons
    values[1:9] *= 3
    assert torch.equal(cached(x, *graph), plain(x, *graph))


@pytest.mark.parametrize("cached", [False, True])
def test_weights_that_become_learnable_and_fixed_again(kind, device, cached):
    x, edges, weights = sample(device)
    layer = make(fg.nn, kind, device, cached=cached)
    expected = results(layer, x, edges, weights.clone().requires_grad_())
    for _ in range(2):
        assert_near(layer(x, edges, weights.requires_grad_(False)), expected[0])
        with torch.no_grad():
            layer(x, edges, weights.requires_grad_())
        assert_same(results(layer, x, edges, weights), expected)


def test_backward_uses_the_graph_of_its_forward_pass(kind, device):
    x, edges, weights = sample(device)
    layer = make(fg.nn, kind, device)
    expected = torch.autograd.grad(layer(x, edges, weights).sum(), x)
    out = layer(x, edges, weights)
    edges.zero_(), weights.zero_(), fg.clear_cache()
    assert_same(torch.autograd.grad(out.sum(), x), expected)


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("learnable", [False, True])
def test_training_after_inference_mode(kind, device, cached, learnable):
    x, edges, weights = sample(device)
    layer = make(fg.nn, kind, device, cached=cached)
    expected = results(layer, x, edges, weights.requires_grad_(learnable))
    fg.clear_cache()
    with torch.inference_mode():
        frozen = edges.clone()
        graph = fg.Graph.from_edge_index(frozen, weights.clone(), NODES)
        assert_near(layer(x, frozen, weights.clone()), expected[0])
        from_graph = layer(x, graph)
    assert_same(results(layer, x, frozen, weights), expected)
    out = layer(x, graph)
    assert torch.equal(out, from_graph)
    torch.autograd.grad(out.square().sum(), x, create_graph=True)[0].sum().backward()


@pytest.mark.parametrize("cached", [False, True])
def test_no_autograd_graph_is_kept(kind, device, cached, no_collector):
    x, edges, weights = sample(device)
    layer, scaled = make(fg.nn, kind, device, cached=cached), weights.requires_grad_() * 2
    layer(x, edges, scaled)
    references = weakref.ref(weights), weakref.ref(scaled)
    del weights, scaled
    assert [reference() for reference in references] == [None, None]


def test_the_least_recently_used_graph_goes_first(monkeypatch, no_collector):
    monkeypatch.setattr(cache, "BYTE_LIMIT", 2.5 * cache._BYTES_PER_ITEM * (EDGES + NODES))
    graphs = [random_edges(NODES, EDGES + extra) for extra in range(3)]
    references = [prepared(graphs[at]) for at in (0, 1, 0, 2)]
    assert [reference() is not None for reference in references] == [True, False, True, True]
    fg.clear_cache()
    assert not any(reference() for reference in references)


def test_mini_batches_do_not_pile_up(no_collector):
    alike = [prepared(random_edges(NODES, EDGES)) for _ in range(30)]
    assert sum(reference() is not None for reference in alike) == cache.SAME_SIZE_LIMIT
    varied = [prepared(random_edges(NODES, count)) for count in range(100)]
    assert sum(reference() is not None for reference in alike + varied) == cache.ENTRY_LIMIT


@pytest.mark.parametrize("form", ["edges", "coo", "csr", "transformed"])
def test_an_oversized_graph_lives_as_long_as_its_tensor(
    kind, device, form, monkeypatch, calls, no_collector
):
    monkeypatch.setattr(cache, "BYTE_LIMIT", 100)
    x, graph, weights = sample(device)
    if form in ("coo", "csr"):
        graph = sparse(graph, weights, layout=getattr(torch, f"sparse_{form}"))
    layer, sorts = make(fg.nn, kind, device), calls(pattern, "build_csr")

    def loss(x, graph):
        return layer(x, graph).sum()

    for _ in range(2):
        torch.func.grad(loss)(x, graph) if form == "transformed" else loss(x, graph).backward()
    assert len(sorts) == 2
    reference = weakref.ref(cache.patterns._entries[0].pattern)
    del graph
    assert reference() is None


def test_an_overwritten_oversized_graph_is_dropped(monkeypatch, no_collector):
    monkeypatch.setattr(cache, "BYTE_LIMIT", 100)
    edges = random_edges(NODES, EDGES)
    old = prepared(edges)
    edges[0, 0] = NODES - 1
    assert prepared(edges)() is not None
    assert old() is None


def test_learnable_weights_need_no_edge_by_feature_tensor(kind):
    x, edges, weights = sample("cpu", 100, 20_000, 64)
    layer = make(fg.nn, kind, widths=(64, 64))
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
        results(layer, x, edges, weights.requires_grad_())
    largest = max(event.self_cpu_memory_usage for event in profile.events())
    assert weights.nbytes <= largest <= 2 * edges.nbytes
