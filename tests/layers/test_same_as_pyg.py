"""The rules that both sets of layers share with PyG, each against PyG and a known value."""

import pytest
import torch
from algebra import assert_near
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from layer_cases import (
    KINDS,
    NODES,
    assert_agree,
    assert_same,
    make,
    results,
    sample,
    sparse,
    unique_loops,
)

import fastgcn_ext as fg

pyg = pytest.importorskip("torch_geometric.nn")
FLOWS = ["source_to_target", "target_to_source"]
LAYOUTS = [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc]


@pytest.fixture
def operator(ours, device):
    """The matrix of GCN, or of one Chebyshev term, as our layer and PyG's apply it."""

    def find(kind, edges, weights=None, *, term=1, nodes=3, layout=None, call=(), **options):
        matrices = []
        # On a GPU, PyG keeps any one of a node's self loops.
        for namespace, place in ((ours, device), (pyg, "cpu")):
            if kind == "ChebConv":
                options["K"] = 3
            layer = make(namespace, kind, place, (nodes, nodes), bias=False, **options)
            for k, parameter in enumerate(layer.parameters()):
                parameter.data = torch.eye(nodes).to(parameter) * (kind == "GCNConv" or k == term)
            x = torch.eye(nodes, dtype=torch.float64, device=place)
            graph = torch.tensor(edges, device=place), weights and x.new_tensor(weights)
            graph = graph if layout is None else (sparse(*graph, nodes, layout), None)
            matrices.append(layer(x, *graph, *call).detach().cpu())
        assert_near(*matrices)
        return matrices[0]

    return find


def assert_matrix(actual, rows):
    torch.testing.assert_close(actual, torch.tensor(rows, dtype=torch.float64))


def test_duplicate_edges_are_summed(operator):
    edges, weights = [[0, 0, 1], [1, 1, 0]], [1, 2, 3]
    assert_matrix(operator("GCNConv", edges, weights, nodes=2), [[0.25, 0.75], [0.75, 0.25]])
    assert_matrix(operator("ChebConv", edges, weights, nodes=2), [[0, -1], [-1, 0]])


def test_gcn_keeps_the_last_self_loop_of_an_edge_index(operator):
    assert operator("GCNConv", [[0, 1, 0], [0, 0, 0]], [9, 1, 3])[0, 0] == pytest.approx(3 / 4)


@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_gcn_adds_to_a_self_loop_of_a_sparse_tensor(operator, layout):
    matrix = operator("GCNConv", [[1, 0], [0, 0]], [1, 3], layout=layout)
    assert matrix[0, 0] == pytest.approx(4 / 5)


def test_gcn_keeps_the_sum_of_a_graphs_self_loops(ours, device):
    layer, x = make(ours, "GCNConv", device), sample(device, 2, 0)[0]
    edges, weights = torch.tensor([[0, 1, 0], [0, 0, 0]], device=device), x.new_tensor([9, 1, 3])
    expected = layer(x, edges[:, :2], x.new_tensor([12, 1]))
    assert_near(layer(x, fg.Graph.from_edge_index(edges, weights)), expected)


@pytest.mark.parametrize("improved", [False, True])
@pytest.mark.parametrize("flow", FLOWS)
def test_preparing_a_graph_does_not_change_a_model(ours, kind, device, improved, flow):
    x, *graph = sample(device)
    edges, weights = unique_loops(*graph)
    layer = make(
        ours, kind, device, flow=flow, **{"improved": improved} if kind == KINDS[0] else {}
    )
    for values in (weights, None):
        prepared = fg.Graph.from_edge_index(edges, values, NODES)
        assert_same(results(layer, x, prepared), results(layer, x, edges, values))


def test_cheb_drops_self_loops_before_degrees(operator):
    matrix = operator("ChebConv", [[0, 1, 0], [1, 0, 0]], [2, 2, 7], nodes=2)
    assert_matrix(matrix, [[0, -1], [-1, 0]])


def test_directed_graphs(operator):
    edges, weights = [[0, 0, 1], [1, 2, 0]], [3, 1, 1]
    forward, backward = (operator("GCNConv", edges, weights, flow=flow) for flow in FLOWS)
    assert (forward[1, 0], backward[0, 1]) == pytest.approx((3 / 8**0.5, 3 / 10**0.5))
    forward, backward = (operator("ChebConv", edges, weights, flow=flow) for flow in FLOWS)
    assert forward[1, 0] == pytest.approx(-3 / 2)
    assert_near(backward, forward.t())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sparse_adjacency_is_target_by_source(ours, operator, device, layout):
    matrix = operator("GCNConv", [[0], [1]], [3], nodes=2, layout=layout, normalize=False)
    assert_matrix(matrix, [[0, 0], [3, 0]])
    x, edges, weights = sample(device)
    for kind in KINDS:
        with pytest.raises(ValueError, match="target_to_source"):
            make(ours, kind, device, flow=FLOWS[1])(x, sparse(edges, weights, layout=layout))


def test_a_rectangular_adjacency_without_normalisation(ours, device):
    x, edges, weights = sample(device)
    pair = [make(namespace, "GCNConv", device, normalize=False) for namespace in (ours, pyg)]
    assert_agree(*pair, x, sparse(edges, weights).to_dense()[:7].to_sparse_csr())


def test_an_isolated_node(operator):
    edges = [[0, 1], [1, 0]]
    assert_matrix(operator("GCNConv", edges)[2], [0, 0, 1])
    assert_matrix(operator("ChebConv", edges, term=1)[2], [0, 0, 0])
    assert_matrix(operator("ChebConv", edges, term=2)[2], [0, 0, -1])


def test_cheb_rw_divides_by_the_degree_of_the_source(operator):
    matrix = operator("ChebConv", [[0, 0, 1], [1, 2, 0]], [3, 1, 5], normalization="rw")
    assert_matrix(matrix, [[0, -1, 0], [-0.75, 0, 0], [-0.25, 0, 0]])


def test_the_default_lambda_max_is_taken_before_duplicates_are_summed(operator):
    # The degrees are -5 and 0, so the largest entry is 3, and would be 5 once summed.
    matrix = operator("ChebConv", [[0, 0], [1, 1]], [-2, -3], nodes=2, normalization=None)
    assert_matrix(matrix, [[-5 / 3 - 1, 0], [5 / 3, -1]])


def test_negative_weights_are_valid(operator):
    edges, weights = [[0, 0, 1, 2], [1, 2, 0, 0]], [-0.5, 1.5, 1, 1]
    assert operator("GCNConv", edges, weights)[1, 0] == pytest.approx(-0.5 / 1.5**0.5)
    assert operator("ChebConv", edges, weights)[1, 0] == pytest.approx(0.5)
    assert operator("ChebConv", edges, [-1, -3, 1, 1], normalization="rw")[1, 0] == -0.25


@pytest.mark.parametrize("normalization", ["sym", "rw", None])
def test_tied_maxima_share_the_gradient_of_the_default_lambda_max(ours, device, normalization):
    ring = torch.arange(NODES, device=device)
    x, edges = sample(device)[0], torch.stack([ring, ring.roll(1)])
    pair = [make(space, "ChebConv", device, normalization=normalization) for space in (ours, pyg)]
    assert_agree(*pair, x, edges, x.new_ones(NODES).requires_grad_())


@pytest.mark.parametrize("in_channels", [5, -1])
def test_names_repr_and_initial_weights(ours, kind, in_channels):
    x, edges, _ = sample(dtype=torch.float32)
    found = []
    for namespace in (ours, pyg):
        torch.manual_seed(4)
        layer = getattr(namespace, kind)(in_channels, 3, *[2] * (kind == "ChebConv"))
        layer(x, edges)
        first = {name: tensor.clone() for name, tensor in layer.state_dict().items()}
        layer.bias.data.fill_(1)
        layer.reset_parameters()
        names = [name for name, _ in layer.named_parameters()]
        found.append(((repr(layer), names), (first, layer.state_dict())))
    assert found[0][0] == found[1][0]
    torch.testing.assert_close(found[0][1], found[1][1], rtol=0, atol=0)


@st.composite
def options(draw, kind):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    chosen = {"flow": pick(*FLOWS), "bias": pick(True, False)}
    if kind == "ChebConv":
        return chosen | {"K": pick(1, 2, 3, 5), "normalization": pick("sym", "rw", None)}
    normalize, add_self_loops = pick((True, None), (True, False), (False, None))
    chosen |= {"normalize": normalize, "add_self_loops": add_self_loops}
    return chosen | {"improved": pick(False, True), "cached": pick(False, True)}


def nodes_first(layer, arguments, keywords):
    return arguments, keywords | {"x": keywords["x"].movedim(-2, 0)}


def test_any_layer_on_any_graph(ours, kind, device):
    @settings(max_examples=100, derandomize=True, deadline=None, phases=[Phase.generate])
    @given(st.data(), options(kind), st.integers(0, 2**31), st.integers(2, 20), st.integers(0, 70))
    def check(data, options, seed, nodes, count):
        def pick(*choices):
            return data.draw(st.sampled_from(choices))

        torch.manual_seed(seed)
        dtype = pick(torch.float64, torch.float32, torch.bfloat16, torch.float16)
        widths, batch = (pick(1, 4, 19), pick(1, 4, 19)), pick((), (2,), (2, 3))
        x = torch.randn(*batch, nodes, widths[0]).to(dtype)
        _, edges, weights = sample("cpu", nodes, count)
        weighting = pick("none", "fixed", "learnable")
        if weighting == "learnable":  # PyG's gradient is wrong for repeated loops and zero degrees
            edges, weights = unique_loops(edges, weights)
            ring = torch.arange(nodes)
            edges = torch.cat([edges, torch.stack([ring, ring.roll(1)])], 1)
            weights = torch.cat([weights, torch.rand(nodes) + 0.1])
        elif options.get("normalization", "sym") is None:  # and it needs an edge here
            edges = torch.cat([edges, torch.tensor([[0], [1]])], 1)
            weights = torch.cat([weights, torch.ones(1)])
        if weighting == "none" and ours is fg.nn:
            options.pop("improved", None)
        tensors = {"x": x.requires_grad_()}
        if weighting != "none":
            tensors["edge_weight"] = weights.to(dtype).requires_grad_(weighting == "learnable")
        indices, plain = {"edge_index": edges}, {}
        spectrum = pick("default", "number", "learnable", "each") if kind == "ChebConv" else None
        if spectrum == "number":
            plain["lambda_max"] = 2.5
        elif spectrum in ("learnable", "each"):
            values = torch.rand(3 if spectrum == "each" else ()) + 2
            tensors["lambda_max"] = values.to(dtype).requires_grad_()
            indices["batch"] = torch.randint(3, (nodes,))

        def moved(tensors, *to):
            return {
                k: t.detach().to(*to).requires_grad_(t.requires_grad) for k, t in tensors.items()
            }

        layer = make(ours, kind, device, widths, dtype, node_dim=pick(-2, 0), **options)
        if layer.node_dim == 0:  # which PyG cannot do with a batch
            layer.register_forward_pre_hook(nodes_first, with_kwargs=True)
            layer.register_forward_hook(lambda _, __, out: out.movedim(0, -2))
        reference = make(pyg, kind, "cpu", widths, **options)
        reference.load_state_dict(layer.state_dict())
        narrow = moved(indices, device, pick(torch.int64, torch.int32))
        actual = results(layer, **moved(tensors, device), **narrow, **plain)
        expected = results(reference, **moved(tensors, torch.float64), **indices, **plain)
        # Gradients that cancel to nearly nothing are judged at the scale of the others.
        scale = max(float(tensor.detach().abs().max()) for tensor in expected)
        for one, other in zip(actual, expected, strict=True):
            assert one.dtype == dtype
            roundings = 16 if dtype.itemsize == 2 else 128
            tolerance = roundings * torch.finfo(dtype).eps * scale
            torch.testing.assert_close(one.cpu().double(), other, rtol=0, atol=tolerance)

    check()
