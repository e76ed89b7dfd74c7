"""The layers under torch's transforms, wrappers and ways of copying."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from algebra import assert_near
from cloning import CLONES
from layer_cases import (
    NODES,
    assert_agree,
    assert_same,
    make,
    results,
    sample,
    sparse,
    unique_loops,
)
from torch import func
from torch.utils.checkpoint import checkpoint

import fastgcn_ext as fg


@pytest.fixture(params=["edges", "Graph"])
def function(request, ours, kind, device):
    """A layer as a function of x, the edge weights and its parameters, with those inputs."""
    x, edges, weights = sample(device, 5, 14)
    layer = make(ours, kind, device)
    names, parameters = zip(*layer.named_parameters(), strict=True)

    def call(x, weights, *parameters):
        graph = (edges, weights)
        if request.param == "Graph":
            graph = (fg.Graph.from_edge_index(*graph, 5),)
        return func.functional_call(layer, dict(zip(names, parameters, strict=True)), (x, *graph))

    return call, tuple(tensor.detach() for tensor in (x, weights, *parameters))


@pytest.mark.parametrize("learnable", [False, True])
def test_first_and_second_derivatives(function, learnable):
    call, inputs = function
    inputs = [t.requires_grad_(learnable or at != 1) for at, t in enumerate(inputs)]
    assert torch.autograd.gradcheck(call, inputs, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(call, inputs, check_fwd_over_rev=True, fast_mode=True)


def test_function_transforms(function):
    call, inputs = function
    every = tuple(range(len(inputs)))
    jacobians = torch.autograd.functional.jacobian(call, inputs)
    assert_same(func.jacrev(call, every)(*inputs), jacobians)
    assert_same(func.jacfwd(call, every)(*inputs), jacobians)
    gradients = func.grad(lambda *tensors: call(*tensors).sum(), every)(*inputs)
    assert_same(gradients, [jacobian.sum((0, 1)) for jacobian in jacobians])
    tangents = tuple(map(torch.randn_like, inputs))
    pushed = sum(j.flatten(2) @ t.flatten() for j, t in zip(jacobians, tangents, strict=True))
    assert_near(func.jvp(call, inputs, tangents)[1], pushed, 64)
    samples = [inputs, [tensor.flip(0) for tensor in inputs]]
    stacked = [torch.stack(pair) for pair in zip(*samples, strict=True)]
    assert_near(func.vmap(call)(*stacked), torch.stack([call(*one) for one in samples]), 64)


def test_vmap_over_graphs(kind, device):
    layer, samples = make(fg.nn, kind, device), [sample(device) for _ in range(3)]
    stacked = [torch.stack(tensors) for tensors in zip(*samples, strict=True)]
    assert_near(func.vmap(layer)(*stacked), torch.stack([layer(*one) for one in samples]), 64)


@pytest.mark.parametrize("form", ["Graph", "coo", "csr"])
def test_transforms_with_a_graph_or_sparse_tensor(kind, device, form):
    x, edges, weights = sample(device)
    layer, graph = make(fg.nn, kind, device), fg.Graph.from_edge_index(edges, weights, NODES)
    if form != "Graph":
        graph = sparse(edges, weights, layout=getattr(torch, f"sparse_{form}"))
    expected = torch.autograd.functional.jacobian(lambda x: layer(x, graph), x)
    for jacobian in (func.jacrev, func.jacfwd):
        assert_near(jacobian(lambda x: layer(x, graph))(x), expected)
    assert_near(func.vmap(layer, (0, None))(x[None], graph)[0], layer(x, graph))
    if form == "Graph":
        assert_near(func.jacrev(layer)(x, graph), expected)


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("learnable", [False, True])
def test_activation_checkpointing(ours, kind, device, reentrant, learnable):
    x, edges, weights = sample(device)
    layer = make(ours, kind, device)
    leaves = [x, *[weights.requires_grad_(learnable)] * learnable, *layer.parameters()]
    checkpoint(layer, x, edges, weights, use_reentrant=reentrant).square().sum().backward()
    expected = torch.autograd.grad(layer(x, edges, weights).square().sum(), leaves)
    assert_same([leaf.grad for leaf in leaves], expected)


def test_distributed_data_parallel(ours, kind, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    x, edges, weights = sample()
    layer, reference = make(ours, kind), make(ours, kind)
    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    try:
        wrapped = torch.nn.parallel.DistributedDataParallel(layer, find_unused_parameters=True)
        for graph in ((edges, weights), (fg.Graph.from_edge_index(edges, weights, NODES),)):
            for model in (wrapped, reference):
                model(x, *graph).square().sum().backward()
    finally:
        torch.distributed.destroy_process_group()
    assert_same(*([p.grad for p in model.parameters()] for model in (layer, reference)))


@pytest.mark.parametrize("clone", CLONES)
def test_whole_models_are_copied_without_prepared_state(ours, kind, device, clone):
    x, edges, weights = sample(device, 500, 5000)
    layer = make(ours, kind, device)
    layer.cached = True
    size = len(pickle.dumps(layer))
    for learnable in (False, True):
        layer(x, edges, weights.requires_grad_(learnable) * 2)
        assert len(pickle.dumps(layer)) == pytest.approx(size, abs=64)
        assert_agree(clone(layer), layer, x, edges, weights)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_trace_bakes_no_graph_in(ours, kind, device):
    layer = make(ours, kind, device)
    traced = torch.jit.trace(layer, sample(device))
    assert ("fastgcn::" in str(traced.inlined_graph)) == (ours is fg.nn)
    x, edges, weights = sample(device, NODES if ours is fg.nn else 20, 33)
    assert_agree(traced, layer, x, *unique_loops(edges, weights))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_trace_of_our_ops_refuses_another_node_count(device):
    x, edges, _ = sample(device)
    traced = torch.jit.trace(make(fg.nn, "GCNConv", device, normalize=False), (x, edges))
    with pytest.raises(RuntimeError, match="unflatten"):
        traced(torch.cat([x, x]), edges)


def test_meta_tensors(ours, kind):
    x, edges, weights = (tensor.to("meta") for tensor in sample())
    with torch.device("meta"):
        layer = make(ours, kind, "meta")
    for graph in (
        (edges,),
        (edges, weights),
        (fg.Graph.from_edge_index(*sample()[1:], NODES).to("meta"),),
    ):
        out, d_x, *_ = results(layer, x, *graph)
        assert (out.shape, d_x.shape, out.is_meta) == ((NODES, 3), x.shape, True)


@pytest.mark.parametrize("cached", [False, True])
def test_threads_share_a_layer(kind, device, cached):
    layer = make(fg.nn, kind, device, cached=cached)
    samples = [sample(device, 300, 3000) for _ in range(11)]
    expected = [results(layer, *one) for one in samples]
    order = torch.randint(len(samples), (150,)).tolist()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda at: results(layer, *samples[at]), order))
    for at, actual in zip(order, found, strict=True):
        assert_same(actual, expected[at], roundings=0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_workers_run_layers_and_return_graphs():
    layer = make(fg.nn, "ChebConv").requires_grad_(False)
    x, edges, weights = sample("cpu", 5000, 100_000)
    x, graph = x.detach(), fg.Graph.from_edge_index(edges, weights, 5000)
    expected = layer(x, edges, weights), layer(x, graph)  # the parent's threads have now run

    def work(_):
        return layer(x, edges, weights), layer(x, graph), graph

    loader = torch.utils.data.DataLoader(
        range(2), num_workers=2, collate_fn=work, multiprocessing_context="fork", timeout=60
    )
    for *outs, returned in loader:
        assert_same([*outs, layer(x, returned)], [*expected, expected[1]], roundings=0)


@pytest.mark.parametrize("transform", ["grad", "vmap", "jvp"])
def test_a_transform_finds_a_constant_graph_normalised(kind, device, transform):
    layer, (x, edges, weights) = make(fg.nn, kind, device), sample(device)

    def loss(x, edges=edges, weights=weights):
        return layer(x, edges, weights).square().sum()

    call = {
        "grad": lambda: func.grad(loss)(x, edges, weights),  # which wraps every argument
        "vmap": lambda: func.vmap(loss)(x[None])[0],
        "jvp": lambda: func.jvp(loss, (x,), (x,))[1],
    }[transform]
    for _ in range(2):
        weights.sqrt_()
        (slope,) = torch.autograd.grad(loss(x), x)
        expected = {"grad": slope, "vmap": loss(x), "jvp": (slope * x).sum()}[transform]
        fg.clear_cache()
        assert_near(call(), expected, 64)
        with torch.profiler.profile() as profile:
            assert_near(call(), expected, 64)
        assert "fastgcn::edge_dot" not in {event.name for event in profile.events()}
