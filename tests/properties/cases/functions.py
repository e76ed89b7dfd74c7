"""Graphs, their operators, and the functions on them."""

import copy
import pickle

import torch
from properties import reference
from properties.problems import Problem, case

import fastgcn_ext as fg

LAYOUTS = [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc]
NORMALIZATIONS = ["sym", "rw", None]


def sparse(edges, values, shape, layout=torch.sparse_coo):
    """On copies, since torch does not see a write to the tensors that it wraps."""
    matrix = torch.sparse_coo_tensor(edges.flip(0), values.clone(), shape, check_invariants=False)
    return matrix if layout is torch.sparse_coo else matrix.to_sparse(layout=layout)


def weighted_graph(draw):
    """The inputs of a graph that normalisations take."""
    return {"edges": draw.edges(), "values": draw.edge_weights() if draw.flag("weighted") else None}


def on_operator(draw, inputs, call, formula):
    """A problem on one of the matrices that users pass: `call(a, t)` and `formula(a, t)`."""
    form = draw.choose("operator", ["as given", "transposed", "gcn_norm", "scaled_laplacian"])
    graph = weighted_graph(draw)
    if form in ("as given", "transposed"):
        graph["values"] = draw.entry_values(graph["edges"])

    def operator(namespace, g):
        if form == "as given":
            return g
        return g.t() if form == "transposed" else getattr(namespace, form)(g)

    return Problem(
        {**inputs, **graph},
        lambda t: call(operator(fg, fg.Graph.from_edge_index(t.edges, t.values, draw.nodes)), t),
        lambda t, reading: formula(
            operator(reference, reference.entries(reading, t.edges, t.values, draw.nodes)), t
        ),
    )


def normalised(draw, call, formula, **inputs):
    """The product with `call(g, t)`, or with its transpose."""
    flip = draw.flag("transposed")

    def product(a, x):
        return (a.t() if flip else a) @ x

    return Problem(
        {"x": draw.signal(), **weighted_graph(draw), **inputs},
        lambda t: product(call(fg.Graph.from_edge_index(t.edges, t.values, draw.nodes), t), t.x),
        lambda t, reading: product(
            formula(reference.entries(reading, t.edges, t.values, draw.nodes), t), t.x
        ),
    )


@case("Graph", "Graph.from_edge_index", "Graph.t", "spmm")
def spmm(draw):
    return on_operator(
        draw, {"x": draw.signal()}, lambda a, t: fg.spmm(a, t.x), lambda a, t: a @ t.x
    )


@case("Graph.edge_index", "Graph.values", "Graph.with_values", "Graph.to")
def rebuilt(draw):
    def call(a, t):
        again = fg.Graph.from_edge_index(a.edge_index, None, draw.nodes)
        return again.with_values(a.with_values(2 * a.values).values).to("cpu") @ t.x

    return on_operator(draw, {"x": draw.signal()}, call, lambda a, t: 2 * (a @ t.x))


@case("Graph.detach", "clear_cache")
def copied(draw):
    ways = {
        "detach": lambda a: a.detach(),
        "pickle": lambda a: pickle.loads(pickle.dumps(a)),
        "deepcopy": copy.deepcopy,
    }
    way = ways[draw.choose("way", ways)]

    def call(a, t):
        fg.clear_cache()
        return way(a) @ t.x

    problem = on_operator(draw, {"x": draw.signal()}, call, lambda a, t: a @ t.x)
    problem.fixed, problem.transforms = ("values",), False
    return problem


@case("Graph.from_sparse")
def from_sparse(draw):
    edges, layout = draw.edges(), draw.choose("layout", LAYOUTS)
    shape = draw.nodes + draw.choose("more rows", [0, 3]), draw.nodes + draw.choose("more", [0, 2])
    return Problem(
        # In float64, since torch sums the duplicates.
        {"x": draw.signal(shape[1]), "edges": edges, "values": draw.entry_values(edges).double()},
        lambda t: fg.Graph.from_sparse(sparse(t.edges, t.values, shape, layout)) @ t.x,
        lambda t, reading: reference.entries(reading, t.edges, t.values, *shape) @ t.x,
        transforms=False,
    )


@case("gcn_norm")
def gcn_norm(draw):
    improved, loops = draw.flag("improved"), draw.flag("add_self_loops")
    return normalised(
        draw,
        lambda g, t: fg.gcn_norm(g, improved, loops),
        lambda a, t: reference.gcn_norm(a, 1.0 + improved if loops else None),
    )


@case("laplacian")
def laplacian(draw):
    kind = draw.choose("normalization", NORMALIZATIONS)
    return normalised(
        draw, lambda g, t: fg.laplacian(g, kind), lambda a, t: reference.laplacian(a, kind)
    )


@case("scaled_laplacian")
def scaled_laplacian(draw):
    kind, top = draw.choose("normalization", NORMALIZATIONS), draw.choose("top", [None, 2.0, 2.75])
    tensor = torch.tensor(top, dtype=draw.dtype) if top and draw.flag("tensor") else None
    return normalised(
        draw,
        lambda g, t: fg.scaled_laplacian(g, kind, top if tensor is None else t.top),
        lambda a, t: reference.scaled_laplacian(a, kind, top if tensor is None else t.top),
        top=tensor,
    )


def term_count(draw):
    """Half types round every term, so long recurrences would need a tolerance that hides faults."""
    return draw.choose("K", [1, 2, 3, 4] if draw.dtype.itemsize == 2 else [1, 2, 3, 4, 6, 10])


@case("cheb_basis")
def cheb_basis(draw):
    count, family = term_count(draw), draw.choose("polynomials", reference.FAMILIES)
    return on_operator(
        draw,
        {"x": draw.signal()},
        lambda l, t: fg.cheb_basis(l, t.x, count, polynomials=family),
        lambda l, t: reference.basis(l, t.x, count, family),
    )


@case("cheb_filter")
def cheb_filter(draw):
    family = draw.choose("polynomials", reference.FAMILIES)
    coefficients = draw.weight(*draw.choose("bank", [(), (), (1,), (3,)]), term_count(draw))
    return on_operator(
        draw,
        {"x": draw.signal(), "coefficients": coefficients},
        lambda l, t: fg.cheb_filter(l, t.x, t.coefficients, polynomials=family),
        lambda l, t: reference.cheb_filter(l, t.x, t.coefficients, family),
    )


def convolution_inputs(draw, *terms, least=0):
    in_width, out_width = draw.width("in", least), draw.width("out", least)
    return {
        "x": draw.features(in_width),
        "weight": draw.weight(*terms, in_width, out_width),
        "bias": draw.floats(out_width) if draw.flag("bias") else None,
    }


@case("gcn_conv")
def gcn_conv(draw):
    return on_operator(
        draw,
        convolution_inputs(draw),
        lambda a, t: fg.gcn_conv(a, t.x, t.weight, t.bias),
        lambda a, t: reference.gcn_conv(a, t.x, t.weight, t.bias),
    )


@case("cheb_conv")
def cheb_conv(draw):
    return on_operator(
        draw,
        convolution_inputs(draw, term_count(draw)),
        lambda l, t: fg.cheb_conv(l, t.x, t.weight, t.bias),
        lambda l, t: reference.cheb_conv(l, t.x, t.weight, t.bias),
    )


@case()
def sparse_features(draw):
    draw.batch, count = (), term_count(draw)
    inputs, is_graph = convolution_inputs(draw, count, least=1), draw.flag("as a Graph")
    x = inputs.pop("x")
    places = (torch.rand(x.shape) < 0.3).nonzero().t().flip(0)

    def call(l, t):
        matrix = sparse(places, t.x, x.shape)
        given = fg.Graph.from_sparse(matrix) if is_graph else matrix
        if count == 1:
            return fg.gcn_conv(l, given, t.weight[0], t.bias)
        return fg.cheb_conv(l, given, t.weight, t.bias)

    def formula(l, t):
        features = reference.entries(reference.Reading(), places, t.x, *x.shape)
        projected = [features @ weight for weight in t.weight]
        out = l @ projected[0] if count == 1 else reference.series(l, projected)
        return out if t.bias is None else out + t.bias

    problem = on_operator(draw, {"x": x[places[1], places[0]], **inputs}, call, formula)
    problem.transforms = False
    return problem
