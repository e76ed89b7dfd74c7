"""The spectral tools and layers, and pooling."""

import torch
from properties import reference
from properties.cases.functions import term_count
from properties.cases.layers import call_with
from properties.problems import Problem, case

import fastgcn_ext as fg

_MOST_DENSE_NODES = 40


def undirected_inputs(draw):
    return {"edges": draw.edges(), "values": draw.edge_weights().double()}


def undirected(t, nodes):
    edges = torch.cat([t.edges, t.edges.flip(0)], 1)
    return fg.Graph.from_edge_index(edges, t.values.repeat(2), nodes)


def undirected_entries(t, reading, nodes):
    edges = torch.cat([t.edges, t.edges.flip(0)], 1)
    return reference.entries(reading, edges, t.values.repeat(2), nodes)


def fixed_graph(draw):
    """An undirected graph that is no input of the problem."""
    edges = draw.edges()
    both_ways = torch.cat([edges, edges.flip(0)], 1)
    return fg.Graph.from_edge_index(both_ways, draw.edge_weights().repeat(2), draw.nodes)


def entries_of(g, reading):
    return reference.entries(reading, g.edge_index, g.values.double(), g.shape[0])


def by_columns(matrix, x):
    """`matrix @ x`, also for a stack of matrices, which goes first."""
    return (
        matrix @ x
        if x.dim() == 1
        else torch.tensordot(matrix, x, ([-1], [-2])).movedim(matrix.dim() - 2, -2)
    )


@case("spectral.FourierBasis", "spectral.exact_filter", "spectral.heat_kernel")
def exact_filter(draw):
    draw.at_most(_MOST_DENSE_NODES)
    g, kind = fixed_graph(draw), draw.choose("normalization", ["sym", None])
    times = torch.rand(draw.choose("bank", [(), (2,)]), dtype=torch.float64)
    way = draw.choose("way", ["exact_filter", "filter", "transform and inverse"])

    def call(t):
        response = fg.spectral.heat_kernel(times)
        if way == "exact_filter":
            return fg.spectral.exact_filter(g, t.x, response, kind)
        basis = fg.spectral.FourierBasis(g, kind)
        x = t.x if way == "filter" else basis.inverse(basis.transform(t.x))
        return basis.filter(x, response(basis.frequencies))

    def formula(t, reading):
        l = reference.laplacian(entries_of(g, reading), kind).dense()
        return by_columns(torch.linalg.matrix_exp(-times[..., None, None] * l), t.x)

    return Problem({"x": draw.signal()}, call, formula, transforms=False)


@case("spectral.ChebyshevFilter", "spectral.chebyshev_coefficients")
def polynomial_response(draw):
    """K terms give a polynomial of a lower degree exactly."""
    draw.at_most(300)
    kind, count = draw.choose("normalization", ["sym", "rw"]), max(term_count(draw), 3)
    top = draw.choose("lambda_max", [None, 2.5])
    inputs = {"x": draw.signal(), "factors": draw.weight(3), **undirected_inputs(draw)}

    def call(t):
        a, b, c = t.factors.double()
        g = undirected(t, draw.nodes)
        return fg.spectral.ChebyshevFilter(g, lambda f: a + f * (b + f * c), count, kind, top)(t.x)

    def formula(t, reading):
        l = reference.laplacian(undirected_entries(t, reading, draw.nodes), kind)
        return reference.cheb_filter(l, t.x, t.factors, "monomial")

    return Problem(inputs, call, formula, transforms=False, only_finite=True)


@case("spectral.smoothness_penalty", "spectral.dirichlet_energy")
def smoothness(draw):
    name = draw.choose("measure", ["smoothness_penalty", "dirichlet_energy"])

    def formula(t, reading):
        a, x = reference.entries(reading, t.edges, t.values, draw.nodes), t.x
        x = x[:, None] if x.dim() == 1 else x
        if name == "dirichlet_energy":
            return (x * (x - reference.gcn_norm(a) @ x)).sum((-2, -1))
        gaps = x[..., a.sources, :] - x[..., a.targets, :]
        return (a.values[:, None] * gaps**2).sum((-2, -1)) / 2

    return Problem(
        {"x": draw.signal(), "edges": draw.edges(), "values": draw.edge_weights()},
        lambda t: getattr(fg.spectral, name)(
            fg.Graph.from_edge_index(t.edges, t.values, draw.nodes), t.x
        ),
        formula,
        widens=True,
        only_finite=True,
    )


@case("nn.NonParametricConv", "nn.SplineFilterConv")
def fourier_layer(draw):
    draw.at_most(_MOST_DENSE_NODES)
    basis = fg.spectral.FourierBasis(fixed_graph(draw))
    sizes = min(draw.width("in", 1), 9), min(draw.width("out", 1), 9)
    if draw.flag("spline"):
        layer = fg.nn.SplineFilterConv(*sizes, basis, draw.choose("K", [4, 7]))
        splines = layer.splines
    else:
        layer = fg.nn.NonParametricConv(*sizes, basis)
        splines = None
    weight = draw.floats(*layer.weight.shape, scale=sizes[0] ** -0.5)

    def formula(t, reading):
        gains = t.weight if splines is None else torch.einsum("fk,kio->fio", splines, t.weight)
        spectrum = basis.vectors.t() @ t.x
        return basis.vectors @ (spectrum[..., None] * gains).sum(-2) + t.bias

    return Problem(
        {"x": draw.features(sizes[0]), "weight": weight, "bias": draw.floats(sizes[1])},
        lambda t: call_with(layer, {"weight": t.weight, "bias": t.bias}, t.x),
        formula,
    )


@case("nn.MaxPool", "nn.MeanPool", "nn.Unpool")
def pooling(draw):
    draw.at_most(300)
    kind, size = (
        draw.choose("layer", ["MaxPool", "MeanPool", "Unpool"]),
        2 ** draw.choose("levels", range(4)),
    )
    real = torch.rand(draw.nodes, size) < draw.choose("share", [0.3, 0.9, 1])
    x = draw.features(nodes=draw.nodes * (1 if kind == "Unpool" else size))

    def formula(t, reading):
        keep = real[..., None]
        if kind == "Unpool":
            return t.x.unsqueeze(-2).where(keep, 0).flatten(-3, -2)
        groups = t.x.unflatten(-2, real.shape)
        if kind == "MeanPool":
            return groups.where(keep, 0).sum(-2) / keep.sum(-2).clamp(min=1)
        return groups.where(keep, -torch.inf).max(-2).values.where(keep.any(-2), 0)

    return Problem(
        {"x": x, "real": real.flatten()}, lambda t: getattr(fg.nn, kind)(t.real, size)(t.x), formula
    )


@case("coarsen")
def permuted(draw):
    draw.at_most(300)
    tree = fg.coarsen(fixed_graph(draw), draw.choose("levels", range(4))).to("cpu")
    sources, nodes = torch.arange(draw.nodes), len(tree.real[0])

    def formula(t, reading):
        edges = torch.stack([sources, tree.clusters(0)])
        return reference.entries(reading, edges, None, nodes, draw.nodes) @ t.x

    return Problem(
        {"x": draw.signal()}, lambda t: tree.permute(tree.restore(tree.permute(t.x))), formula
    )
