"""`torch.compile` and `torch.export`. Only one test pays for Inductor."""

import io

import pytest
import torch
from algebra import assert_near
from layer_cases import NODES, assert_same, make, results, sample, sparse
from torch import func

import fastgcn_ext as fg

SIZES = [(NODES, 50), (NODES, 50), (23, 61), (17, 200)]


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


class Both(torch.nn.Module):
    def __init__(self, namespace, device, in_channels=5):
        super().__init__()
        self.gcn = make(namespace, "GCNConv", device, (in_channels, 4), cached=True)
        self.cheb = make(namespace, "ChebConv", device, (4 if in_channels > 0 else -1, 3))

    def forward(self, x, graph, weights=None):
        return self.cheb(self.gcn(x, graph, weights).tanh(), graph, weights)


def arguments(form, device, nodes=NODES, count=50):
    x, edges, weights = sample(device, nodes, count)
    if form == "Graph":
        return x, fg.Graph.from_edge_index(edges, weights, nodes)
    return (x, edges) if form == "edges" else (x, edges, weights.requires_grad_())


def assert_compiles_once(model, form, device, backend):
    compiled = torch.compile(model, backend=backend, fullgraph=True, dynamic=True)
    for at, size in enumerate(SIZES):
        inputs = arguments(form, device, *size)
        with torch.compiler.set_stance("fail_on_recompile" if at else "default"):
            assert_same(results(compiled, *inputs), results(model, *inputs))


@pytest.mark.parametrize(("ours", "form"), [("nn", "Graph"), ("pyg", "edges")], indirect=["ours"])
def test_one_compilation_serves_every_graph(ours, device, form):
    assert_compiles_once(Both(ours, device), form, device, "aot_eager")


@pytest.mark.parametrize("form", ["edges", "learnable"])
def test_inductor(device, form):
    assert_compiles_once(Both(fg.nn, device), form, device, "inductor")


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize(
    ("name", "sizes", "options", "others"),
    [
        ("GCNConv", (5, 9), {"improved": True, "flow": "target_to_source"}, ()),
        ("GCNConv", (5, 3), {"normalize": False, "bias": False}, ()),
        ("ChebConv", (5, 12), {"normalization": "rw", "flow": "target_to_source"}, ()),
        ("ChebConv", (5, 3), {"normalization": None}, (None, 7.5)),
    ],
)
def test_a_fixed_graph_is_normalised_once(device, backend, name, sizes, options, others):
    layer, (x, edges, weights) = make(fg.nn, name, device, sizes, **options), sample(device)
    with torch.inference_mode():
        inputs = edges.clone(), weights.detach().clone(), *others
    compiled = torch.compile(layer, backend=backend, fullgraph=True)
    assert_same(results(compiled, x, *inputs), results(layer, x, *inputs))
    with torch.profiler.profile() as profile:
        results(compiled, x, *inputs)
    called = {event.name for event in profile.events()}
    assert "fastgcn::_layer_backward" in called
    assert "fastgcn::edge_dot" not in called


def test_second_derivatives_through_an_eager_back_end(device):
    model, (x, edges) = Both(fg.nn, device), arguments("edges", device)
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    assert torch.autograd.gradgradcheck(lambda x: compiled(x, edges), x, fast_mode=True)


def test_compiled_code_follows_weights_that_change_or_start_to_learn(device):
    model, (x, edges, weights) = Both(fg.nn, device), sample(device)
    compiled, weights = torch.compile(model, backend="aot_eager", fullgraph=True), weights.detach()
    for change in (lambda: None, weights.sqrt_, weights.requires_grad_):
        change()
        assert_same(results(compiled, x, edges, weights), results(model, x, edges, weights))


def test_compiled_code_checks_its_input(device):
    layer = torch.compile(make(fg.nn, "ChebConv", device), backend="aot_eager", fullgraph=True)
    x, edges, weights = (tensor.detach() for tensor in sample(device))
    batch, spectra = edges.new_zeros(NODES), x.new_tensor([2, 3])
    for inputs, message in [
        ((edges - 1, weights, batch), "names node -1"),
        ((edges, -weights, batch), "node 0 has degree -"),
        ((edges, weights, batch - 1), "names graph -1"),
    ]:
        with torch.no_grad(), pytest.raises(ValueError, match=message):
            layer(x, *inputs, spectra)


def test_a_graph_held_by_a_compiled_model_can_be_replaced(device):
    model, x = Both(fg.nn, device), sample(device)[0]
    compiled = torch.compile(lambda x: model(x, model.graph), backend="eager", fullgraph=True)
    for _ in range(2):
        model.graph = arguments("Graph", device)[1]
        assert_near(compiled(x), model(x, model.graph), 64)


def test_a_lazy_model_is_compiled(ours, device):
    model, inputs = Both(ours, device, -1), arguments("edges", device)
    assert_near(torch.compile(model, backend="eager")(*inputs), model(*inputs), 64)


def test_sparse_tensors_in_compiled_code(ours, device):
    model, (x, edges, weights) = Both(ours, device), sample(device)
    compiled = torch.compile(model, backend="aot_eager")
    for factor in (1, 2):
        inputs = (
            x.detach().to_sparse_csr(),
            sparse(edges, factor * weights, layout=torch.sparse_csr),
        )
        assert_same(results(compiled, *inputs), results(model, *inputs))


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_a_learnable_sparse_adjacency_compiles(kind, layout):
    x, edges, weights = sample()
    adjacency, layer = sparse(edges, weights, layout=layout).requires_grad_(), make(fg.nn, kind)
    compiled = torch.compile(layer, backend="aot_eager")
    assert_same(results(compiled, x, adjacency), results(layer, x, adjacency))


def test_compiled_code_notices_a_changed_setting(theirs, device):
    x, edges = arguments("edges", device)
    pair = [make(namespace, "GCNConv", device) for namespace in (fg.pyg, theirs)]
    compiled = torch.compile(pair[0], backend="eager")
    compiled(x, edges)
    for layer in pair:
        layer.aggr_module = theirs.MeanAggregation()
    assert_near(compiled(x, edges), pair[1](x, edges), 64)


@pytest.mark.parametrize("transform", ["grad", "jvp", "vmap", "jacfwd"])
def test_compiled_transforms(device, transform):
    layer, (x, edges, weights) = make(fg.nn, "GCNConv", device), sample(device)

    def loss(x, weights):
        return layer(x, edges, weights).square().sum()

    function = {
        "grad": func.grad(loss, (0, 1)),
        "jvp": lambda *inputs: func.jvp(loss, inputs, (x.cos(), weights.cos())),
        "vmap": lambda x, weights: [func.vmap(loss, (0, None))(torch.stack([x, -x]), weights)],
        "jacfwd": lambda x, weights: [func.jacfwd(loss)(x, weights)],
    }[transform]
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    layer.requires_grad_(False)
    x = x.detach()
    assert_same(compiled(x, weights), function(x, weights))


def test_an_export_for_onnx_has_only_torchs_ops(theirs, monkeypatch):
    monkeypatch.setattr(torch.onnx, "is_in_onnx_export", lambda: True)
    layer, inputs = make(fg.pyg, "GCNConv", normalize=False), arguments("edges", "cpu")
    program = torch.export.export(layer, inputs)
    assert "fastgcn" not in str(program.graph)
    assert_near(program.module()(*inputs), layer(*inputs))


@pytest.mark.parametrize("form", ["learnable", "Graph"])
def test_export_bakes_no_graph_in(ours, device, form):
    model, shapes = Both(ours, device), torch.export.AdditionalInputs()
    for size in SIZES[1:3]:
        shapes.add(inputs := arguments(form, device, *size))
    buffer = io.BytesIO()
    torch.export.save(torch.export.export(model, inputs, dynamic_shapes=shapes), buffer)
    loaded = torch.export.load(io.BytesIO(buffer.getvalue())).module()
    inputs = arguments(form, device, *SIZES[3])
    assert_same(results(loaded, *inputs), results(model, *inputs))
