"""The convolutions of `fg.nn` and `fg.pyg`."""

import torch
from properties import reference
from properties.cases.functions import (
    LAYOUTS,
    NORMALIZATIONS,
    convolution_inputs,
    sparse,
    term_count,
)
from properties.problems import Problem, case

import fastgcn_ext as fg

FLOWS = ["source_to_target", "target_to_source"]


def call_with(layer, parameters, *arguments, **keywords):
    """The layer's result with the very tensors given as its parameters."""
    present = {name: value for name, value in parameters.items() if value is not None}
    return torch.func.functional_call(layer, present, arguments, keywords)


class Adjacency:
    """One of the forms in which a layer takes its graph."""

    def __init__(self, draw):
        self.form = draw.choose("form", ["edge_index"] * 3 + ["Graph", *LAYOUTS])
        self.is_sparse, self.nodes = self.form in LAYOUTS, draw.nodes
        self.flow = FLOWS[0] if self.is_sparse else draw.choose("flow", FLOWS)
        values = draw.edge_weights().to(draw.dtype)
        if self.is_sparse:  # in float64, since torch sums the duplicates
            values = values.double()
        elif not draw.flag("weighted"):
            values = None
        self.inputs = {"edges": draw.edges(), "values": values}
        self.gcn_loops = {"edge_index": "last", "Graph": "summed"}.get(self.form, "added")

    def arguments(self, t):
        if self.is_sparse:
            return (sparse(t.edges, t.values, (self.nodes, self.nodes), self.form),)
        if self.form == "Graph":
            return (fg.Graph.from_edge_index(t.edges, t.values, self.nodes),)
        return t.edges, t.values

    def entries(self, t, reading):
        return reference.entries(reading, t.edges, t.values, self.nodes)

    def along_flow(self, a):
        return a if self.flow == FLOWS[0] else a.t()


def builder(draw, kind):
    """The constructor of one of the three layers of a kind, and whether that is PyG's."""
    source = draw.choose("layer", ["nn", "pyg", "accelerated"])
    if source != "accelerated":
        return getattr(getattr(fg, source), kind), source == "pyg"
    import torch_geometric

    theirs = getattr(torch_geometric.nn, kind)
    return lambda *sizes, **options: fg.pyg.accelerate(theirs(*sizes, **options)), True


@case("nn.GCNConv", "pyg.GCNConv", "pyg.accelerate")
def gcn_layer(draw):
    graph, inputs = Adjacency(draw), convolution_inputs(draw, least=1)
    build, is_pygs = builder(draw, "GCNConv")
    options = {name: draw.flag(name) for name in ("improved", "cached")}
    normalize, loops = draw.choose(
        "normalize", [(True, True)] * 2 + [(True, False), (False, False)]
    )
    options |= {"normalize": normalize, "add_self_loops": loops, "flow": graph.flow}
    is_improved = options["improved"] and not (is_pygs and graph.inputs["values"] is None)

    def call(t):
        layer = build(*t.weight.shape, bias=t.bias is not None, **options)
        parameters = {"lin.weight": t.weight.t(), "bias": t.bias}
        return call_with(layer, parameters, t.x, *graph.arguments(t))

    def formula(t, reading):
        a = graph.along_flow(graph.entries(t, reading))
        if normalize:
            a = reference.gcn_norm(a, 1.0 + is_improved if loops else None, graph.gcn_loops)
        return reference.gcn_conv(a, t.x, t.weight, t.bias)

    return Problem({**inputs, **graph.inputs}, call, formula, transforms=False)


@case("nn.ChebConv", "pyg.ChebConv")
def cheb_layer(draw):
    graph, inputs = Adjacency(draw), convolution_inputs(draw, term_count(draw), least=1)
    build, is_pygs = builder(draw, "ChebConv")
    kind = draw.choose("normalization", NORMALIZATIONS)
    top = draw.choose("lambda_max", [None, 2.75]) if kind else None
    options = (
        {"flow": graph.flow} if is_pygs else {"flow": graph.flow, "cached": draw.flag("cache")}
    )

    def call(t):
        layer = build(*t.weight.shape[1:], len(t.weight), kind, t.bias is not None, **options)
        parameters = {f"lins.{k}.weight": weight.t() for k, weight in enumerate(t.weight)}
        parameters["bias"] = t.bias
        return call_with(layer, parameters, t.x, *graph.arguments(t), lambda_max=top)

    def formula(t, reading):
        l = reference.scaled_laplacian(graph.entries(t, reading), kind, top)
        return reference.cheb_conv(graph.along_flow(l), t.x, t.weight, t.bias)

    return Problem({**inputs, **graph.inputs}, call, formula, transforms=False)
