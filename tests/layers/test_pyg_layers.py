"""`fastgcn_ext.pyg` among PyG's own tools."""

import copy
import pickle

import pytest
import torch
from algebra import assert_near
from layer_cases import NODES, assert_agree, make, sample, sparse, unique_loops

import fastgcn_ext as fg

pyg = pytest.importorskip("torch_geometric")
HOOKS = [
    f"register_{step}_forward{when}_hook"
    for step in ("propagate", "message", "aggregate")
    for when in ("", "_pre")
]


def is_fast(call):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        call()
    return any(event.name == "fastgcn::product" for event in profile.events())


@pytest.fixture
def pair(kind, device):
    reference = make(pyg.nn, kind, device)  # first, as it leaves generated code on its class
    return make(fg.pyg, kind, device), reference


@pytest.fixture
def data(device):
    x, edges, weights = sample(device)
    return x, *unique_loops(edges, weights)


def test_the_layers_are_pygs_and_take_the_fast_path(pair, data):
    layer, reference = pair
    assert isinstance(layer, type(reference))
    assert is_fast(lambda: layer(*data))
    assert not is_fast(lambda: reference(*data))


@pytest.mark.parametrize("hook", HOOKS)
def test_message_hooks_are_called_for_as_long_as_they_are_set(pair, data, hook):
    calls = [], []
    handles = [
        getattr(layer, hook)(lambda *_, log=log: log.append(1))
        for layer, log in zip(pair, calls, strict=True)
    ]
    assert_agree(*pair, *data)
    assert calls[0] == calls[1] != []
    handles[0].remove()
    assert is_fast(lambda: pair[0](*data))


def test_hooks_on_the_sparse_path(data, device):
    x, edges, weights = data
    pair = [make(namespace, "GCNConv", device) for namespace in (fg.pyg, pyg.nn)]
    for layer in pair:
        layer.register_message_and_aggregate_forward_hook(lambda _, __, out: 2 * out)
    assert_agree(*pair, x, sparse(edges, weights, layout=torch.sparse_csr))


@pytest.mark.parametrize(
    "change",
    [
        lambda layer: setattr(layer, "decomposed_layers", 2),
        lambda layer: setattr(layer, "aggr_module", pyg.nn.MaxAggregation()),
        lambda layer: setattr(layer, "update", torch.sin),
        lambda layer: setattr(layer, "propagate", lambda edge_index, x, **_: x.cos()),
        lambda layer: layer.aggr_module.register_forward_hook(lambda _, __, out: 2 * out),
    ],
)
def test_settings_are_read_on_every_call(pair, data, change):
    pair[0](*data)
    for layer in pair:
        change(layer)
    assert_agree(*pair, *data)
    assert not is_fast(lambda: pair[0](*data))
    with pytest.raises(TypeError, match="not a Graph"):
        pair[0](data[0], fg.Graph.from_edge_index(data[1], None, NODES))


@pytest.mark.parametrize("aggr", ["mean", "max", "sum"])
def test_aggregations(kind, device, data, aggr):
    layer, reference = (make(space, kind, device, aggr=aggr) for space in (fg.pyg, pyg.nn))
    assert_agree(layer, reference, *data)
    assert is_fast(lambda: layer(*data)) == (aggr == "sum")


def test_a_subclass_keeps_its_own_steps_and_is_not_converted(kind, device, data):
    def subclass(namespace):
        class Squashed(getattr(namespace, kind)):
            def update(self, inputs: torch.Tensor) -> torch.Tensor:
                return inputs.tanh()

        Squashed.__name__ += kind + namespace.__name__[0]
        return make(type("Namespace", (), {kind: Squashed}), kind, device)

    layer, reference = subclass(fg.pyg), subclass(pyg.nn)
    assert_agree(layer, reference, *data)
    assert not isinstance(fg.pyg.accelerate(reference), getattr(fg.pyg, kind))


def test_torchscript(pair, data):
    layer, reference = pair
    for one in (layer, fg.pyg.accelerate(copy.deepcopy(reference))):
        assert_near(torch.jit.script(one)(*data), reference(*data))


def test_cached_is_never_stale_on_pygs_path(device, data):
    layer, reference = make(fg.pyg, "GCNConv", device, cached=True), make(pyg.nn, "GCNConv", device)
    x, edges, weights = data
    layer(*data)
    scripted = torch.jit.script(layer)
    layer.decomposed_layers = 2
    for count in (20, 30):
        for one in (layer, scripted):
            assert_near(one(x, edges[:, :count]), reference(x, edges[:, :count]))
    layer.decomposed_layers = 1
    assert_agree(layer, reference, x, edges, weights)


@pytest.mark.parametrize("form", ["plain", "weighted", "learnable", "coo", "csr"])
def test_cached_edge_index_is_filled_only_when_read(device, data, form, monkeypatch):
    x, edges, weights = data
    graph = {
        "plain": (edges,),
        "weighted": (edges, weights),
        "learnable": (edges, weights.clone().requires_grad_()),
        "coo": (sparse(edges, weights),),
        "csr": (sparse(edges, weights, layout=torch.sparse_csr),),
    }[form]
    layer, reference = (make(space, "GCNConv", device, cached=True) for space in (fg.pyg, pyg.nn))
    assert layer._cached_edge_index is None
    with monkeypatch.context() as patch:
        patch.delattr("fastgcn_ext.pyg.gcn_norm")
        layer(x, edges[:, :9])
        layer(x, *graph)
    reference(x, *graph)
    torch.testing.assert_close(layer._cached_edge_index, reference._cached_edge_index)
    assert layer._cached_edge_index is layer._cached_edge_index
    assert pickle.loads(pickle.dumps(layer))._cached_edge_index is None
    layer.reset_parameters()
    assert layer._cached_edge_index is None


def test_a_torch_sparse_tensor_is_handed_over_and_cached_while_unchanged(monkeypatch):
    class Adjacency(pyg.typing.SparseTensor):
        def __init__(self):
            self.parts = torch.arange(3), torch.arange(2), None

        def csr(self):
            return self.parts

        def size(self, dim):
            return 2

    def pyg_forward(layer, x, adjacency, edge_weight):
        found, layer._cached_adj_t = layer._cached_adj_t, adjacency
        return found

    monkeypatch.setattr(fg.pyg.GCNConv, "_pyg_forward", pyg_forward)
    layer, first, second = fg.pyg.GCNConv(2, 2, cached=True), Adjacency(), Adjacency()
    found = [layer(torch.eye(2), adjacency) for adjacency in (first, first, second, second)]
    assert found == [None, first, None, second]


def test_edge_index_objects(ours, kind, device, data):
    x, edges, weights = data
    layer, reference = make(ours, kind, device), make(pyg.nn, kind, device)
    wrapped = pyg.EdgeIndex(edges, sparse_size=(NODES, NODES))
    assert_near(layer(x, wrapped, weights), reference(x, edges, weights), 64)
    assert layer(x, wrapped).grad_fn.name() == layer(x, edges).grad_fn.name()
    assert torch.equal(fg.Graph.from_edge_index(wrapped).edge_index, edges)


def test_a_bipartite_edge_index_object(device, data):
    x, edges, _ = data
    pair = [make(space, "GCNConv", device, normalize=False) for space in (fg.pyg, pyg.nn)]
    assert_agree(*pair, x, pyg.EdgeIndex(edges, sparse_size=(NODES, NODES + 3)))
    with pytest.raises(ValueError, match="bipartite"):
        pair[0]((x, x), edges)


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("x_dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("weighted", [False, True])
def test_autocast_gives_pygs_type(kind, device, data, bias, x_dtype, weighted):
    x, edges, weights = data
    arguments = x.to(x_dtype), edges, weights.float() if weighted else None
    for options in [{}, {"normalize": False}] if kind == "GCNConv" else [{}]:
        pair = [
            make(space, kind, device, dtype=torch.float32, bias=bias, **options)
            for space in (fg.pyg, pyg.nn)
        ]
        with torch.autocast(device.type, torch.bfloat16):
            out, expected = (layer(*arguments) for layer in pair)
        assert out.dtype == expected.dtype
        assert_near(out.bfloat16(), expected, 4)


def test_wider_edge_weights_widen_the_result(device, data):
    x, edges, weights = data
    pair = [make(space, "GCNConv", device, dtype=torch.float32) for space in (fg.pyg, pyg.nn)]
    assert_agree(*pair, x.detach().float(), edges, weights)


def two_layers(kind, device):
    first, second = (make(pyg.nn, kind, device, widths) for widths in [(5, 8), (8, 3)])
    step = "x, edge_index -> x"
    return pyg.nn.Sequential("x, edge_index", [(first, step), torch.nn.ReLU(True), (second, step)])


MODELS = {
    "GCNConv": lambda device: two_layers("GCNConv", device),
    "ChebConv": lambda device: two_layers("ChebConv", device),
    "GCN": lambda device: pyg.nn.GCN(5, 8, 3, 3, jk="cat").to(device, torch.float64),
    "GraphUNet": lambda device: pyg.nn.GraphUNet(5, 8, 3, 2).to(device, torch.float64),
}


@pytest.mark.parametrize("name", MODELS)
def test_accelerated_models_train_with_an_optimiser_made_earlier(device, name):
    dtype = torch.float32 if name == "GraphUNet" else torch.float64  # its pooling needs float32
    reference = MODELS[name](device).to(dtype)
    model = copy.deepcopy(reference)
    optimisers = [torch.optim.SGD(one.parameters(), 0.05) for one in (model, reference)]
    state = torch.get_rng_state()
    assert fg.pyg.accelerate(model) is model
    assert torch.equal(torch.get_rng_state(), state)
    graphs = [sample(device, nodes, 3 * nodes, dtype=dtype) for nodes in (7, 12, 9, 9, 5, 20)]
    graphs = [pyg.data.Data(x.detach(), edges) for x, edges, _ in graphs]
    for batch in pyg.loader.DataLoader(graphs, batch_size=2):
        for one, optimiser in zip((model, reference), optimisers, strict=True):
            optimiser.zero_grad()
            one(batch.x, batch.edge_index).square().mean().backward()
            optimiser.step()
    torch.testing.assert_close(model.state_dict(), reference.state_dict())
    assert is_fast(lambda: model(batch.x, batch.edge_index))


@pytest.mark.parametrize("explained_before", [False, True])
def test_the_explainers_masks_take_effect(kind, device, explained_before):
    x, edges, _ = sample(device, dtype=torch.float32)

    def edge_mask(model):
        torch.manual_seed(2)
        config = {"mode": "regression", "task_level": "node", "return_type": "raw"}
        explainer = pyg.explain.Explainer(
            model, pyg.explain.GNNExplainer(epochs=4), "model", config, None, "object"
        )
        return explainer(x.detach(), edges, index=1).edge_mask

    reference = two_layers(kind, device).float()
    model = copy.deepcopy(reference)
    if explained_before:
        edge_mask(model)
    expected = edge_mask(reference)
    assert expected.count_nonzero() > 3
    torch.testing.assert_close(edge_mask(fg.pyg.accelerate(model)), expected)
    assert is_fast(lambda: model(x, edges))


class Wrapped(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.conv = conv

    def forward(self, x, edge_index):
        return self.conv(x, edge_index).relu()


def test_to_hetero(kind, device, data):
    x, edges, _ = data
    relations = {("paper", "cites", "paper"): edges, ("paper", "quotes", "paper"): edges[:, :20]}
    outs = []
    for namespace in (fg.pyg, pyg.nn):
        torch.manual_seed(3)
        model = pyg.nn.to_hetero(Wrapped(make(namespace, kind, device)), (["paper"], [*relations]))
        outs.append(model({"paper": x}, relations)["paper"])
    assert_near(*outs, 64)


def test_accelerate_refuses_what_is_not_a_model():
    with pytest.raises(TypeError, match="not list"):
        fg.pyg.accelerate([])
