"""The forms that a layer's options, inputs and linear maps can take."""

import copy

import pytest
import torch
from algebra import assert_near
from layer_cases import NODES, assert_same, make, results, sample
from torch.nn.utils import parametrizations, prune

import fastgcn_ext as fg


def linears(layer):
    return list(layer.lins) if hasattr(layer, "lins") else [layer.lin]


def test_column_weights_and_strided_inputs(ours, kind, device):
    x, edges, weights = sample(device)
    layer = make(ours, kind, device)
    column = torch.stack([weights, weights], 1)[:, :1]
    assert torch.equal(layer(x, edges.t().contiguous().t(), column), layer(x, edges, weights))
    assert results(layer, x, edges, column.clone().requires_grad_())[2].shape == column.shape


@pytest.mark.parametrize("widths", [(5, 3), (5, 5), (5, 40)])
@pytest.mark.parametrize("form", ["dense", "batch", "nodes first", "sparse"])
@pytest.mark.parametrize("bias", [False, True])
def test_the_result_can_be_viewed_and_changed_in_place(device, widths, form, bias):
    x, edges, _ = sample(device)
    x = {"dense": x, "batch": x.expand(2, -1, -1), "nodes first": torch.stack([x, x], 1)}.get(
        form, x.detach().to_sparse()
    )
    options = {"bias": bias, "node_dim": 0 if form == "nodes first" else -2}
    layers = [make(fg.nn, "ChebConv", device, widths, K=K, **options) for K in (1, 2, 4)]
    for layer in [make(fg.nn, "GCNConv", device, widths, **options), *layers]:
        outs = layer(x, edges).relu_().view(-1), layer(x, edges).relu()
        assert_same(*(torch.autograd.grad(out.sum(), [*layer.parameters()]) for out in outs))


@pytest.mark.parametrize("sparse_x", [False, True])
def test_a_lazy_layer_trains_after_a_first_call_in_inference_mode(ours, kind, device, sparse_x):
    x, edges, _ = sample(device)
    layer = make(ours, kind, device, (-1, 3))
    with torch.inference_mode():
        layer(x.to_sparse() if sparse_x else x, edges)
    eager = make(ours, kind, device)
    eager.load_state_dict(layer.state_dict())
    assert_same(results(layer, x, edges), results(eager, x, edges))


def test_a_lazy_layer_loads_state_dicts_and_is_copied(ours, kind, device):
    x, edges, _ = sample(device)
    lazy, eager = make(ours, kind, device, (-1, 3)), make(ours, kind, device)
    twin = copy.deepcopy(lazy)
    twin.load_state_dict(lazy.state_dict())
    twin.load_state_dict(eager.state_dict())
    assert torch.equal(twin(x, edges), eager(x, edges))
    assert all(torch.nn.parameter.is_lazy(lin.weight) for lin in linears(lazy))


def test_checkpoints_load_in_both_directions(ours, theirs, kind):
    x, edges, _ = sample()
    for source, target in ((ours, theirs), (theirs, ours)):
        saved, loaded = make(source, kind), make(target, kind, widths=(-1, 3))
        loaded.load_state_dict(saved.state_dict())
        assert_near(loaded(x, edges), saved(x, edges), 64)


class LowRank(torch.nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base = base
        self.down = torch.nn.Parameter(torch.randn_like(base.weight[:2]))
        self.up = torch.nn.Parameter(torch.randn_like(base.weight[:, :2]))

    def forward(self, x):
        return self.base(x) + torch.nn.functional.linear(x, self.down) @ self.up.t()


def hooked(lin):
    lin.register_forward_hook(lambda _, __, out: 3 * out)
    return lin


def patched(lin):
    lin.forward = lambda x: 3 * type(lin).forward(lin, x)
    return lin


@pytest.mark.parametrize(
    "change",
    [
        lambda lin: torch.nn.utils.spectral_norm(lin).eval(),
        lambda lin: parametrizations.spectral_norm(lin).eval(),
        parametrizations.weight_norm,
        lambda lin: prune.l1_unstructured(lin, "weight", 0.5),
        LowRank,
        hooked,
        patched,
    ],
)
@pytest.mark.parametrize("form", ["dense", "coo", "csr", "Graph"])
def test_a_changed_linear_map_is_called(ours, kind, device, change, form):
    x, edges, weights = sample(device)
    x = x.detach().relu()
    layer, plain = make(ours, kind, device), make(ours, kind, device)
    if kind == "GCNConv":
        layer.lin = change(layer.lin)
    else:
        layer.lins[2] = change(layer.lins[2])
    parameters = list(layer.parameters())
    for parameter in parameters:
        parameter.data.add_(torch.rand_like(parameter))
    forms = {"dense": x, "coo": x.to_sparse(), "csr": x.to_sparse_csr()}
    out = layer(forms.get(form, fg.Graph.from_sparse(forms["coo"])), edges, weights)

    identity = torch.eye(5, dtype=x.dtype, device=device)
    matrices = [layer.bias, *(lin(identity).t() for lin in linears(layer))]
    state = dict(zip(dict(plain.named_parameters()), matrices, strict=True))
    expected = torch.func.functional_call(plain, state, (x, edges, weights))
    assert_same(*([y, *torch.autograd.grad(y.square().sum(), parameters)] for y in (out, expected)))


def test_a_hooked_gcn_never_makes_sparse_features_dense(device):
    nodes = 400_000  # 640 GB as a dense matrix
    diagonal = torch.arange(nodes, device=device).expand(2, -1)
    x = torch.sparse_coo_tensor(diagonal, torch.ones(nodes, device=device), check_invariants=True)
    layer = fg.nn.GCNConv(nodes, 2).to(device)
    hooked(layer.lin)
    assert_near(layer(x, diagonal[:, :0]), 3 * layer.lin.weight.t())


def test_each_graph_of_a_batch_has_its_lambda_max(ours, device):
    layer = make(ours, "ChebConv", device)
    (x, edges, _), (y, others, _) = sample(device), sample(device, 5)
    batch = torch.tensor([0] * NODES + [1] * 5, device=device)
    joined = torch.cat([x, y]), torch.cat([edges, others + NODES], 1)
    spectra = x.new_tensor([1.5, 3.0])
    for _ in range(2):
        apart = (
            layer(x, edges, lambda_max=spectra[0]),
            layer(y, others, lambda_max=float(spectra[1])),
        )
        assert_near(layer(*joined, None, batch, spectra), torch.cat(apart))
        spectra.data.add_(1)


@pytest.mark.parametrize(
    ("batch", "error", "message"),
    [
        (None, ValueError, "needs `batch`"),
        ([0, 1, 2], ValueError, "batch names graph 2, but lambda_max has 2"),
        ([0, -1, 1], ValueError, "batch names graph -1"),
        ([0, 1], ValueError, r"batch must have shape \[3\]"),
        ([True, False, True], TypeError, "batch must be int64 or int32"),
        ([0.0, 1.0, 1.0], TypeError, "batch must be int64 or int32"),
    ],
)
def test_a_bad_batch_is_named(ours, device, batch, error, message):
    x, edges, _ = sample(device, 3)
    batch = batch and torch.tensor(batch, device=device)
    with pytest.raises(error, match=message):
        make(ours, "ChebConv", device)(x, edges, None, batch, x.new_tensor([2, 3]))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"aggr": "max"}, ValueError, "aggr='max' is not supported"),
        ({"decomposed_layers": 2}, ValueError, "decomposed_layers=2 is not supported"),
        ({"aggr_kwargs": {"t": 1}}, ValueError, "aggr_kwargs="),
        ({"flow": "up"}, ValueError, "flow must be"),
        ({"heads": 2}, TypeError, "'heads'"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused_by_name(kind, options, error, message):
    with pytest.raises(error, match=message):
        make(fg.nn, kind, **options)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda x, e, w: (x[:4], e, w), ValueError, "names node 10, but there are 4"),
        (lambda x, e, w: (x[:, :2], e, w), ValueError, "x has 2 features"),
        (lambda x, e, w: (x[0], e, w), ValueError, "x must have shape"),
        (lambda x, e, w: (x.long(), e, w), TypeError, "x must be float16"),
        (lambda x, e, w: (None, e, w), TypeError, "x must be a tensor"),
        (lambda x, e, w: (x, e.t(), w), ValueError, r"must have shape \[2, E\]"),
        (lambda x, e, w: (x, e.float(), w), TypeError, "edge_index must be int64"),
        (lambda x, e, w: (x, e.tolist(), w), TypeError, "edge_index must be a tensor"),
        (lambda x, e, w: (x, e, w[1:]), ValueError, "edge_weight must have shape"),
        (lambda x, e, w: (x, e, 2.0), TypeError, "edge_weight must be a tensor"),
        (lambda x, e, w: (x, torch.eye(4).to_sparse(), None), ValueError, "to fit the graph"),
    ],
)
def test_bad_inputs_are_named(ours, kind, change, error, message):
    layer = make(ours, kind)
    for layer.cached in (False, True):
        with pytest.raises(error, match=message):
            layer(*change(*sample()))
