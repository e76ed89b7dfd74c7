"""Whole networks. In float64 alone, since a ReLU turns a rounding into another gradient."""

import torch
from properties import reference
from properties.cases.layers import Adjacency, call_with
from properties.cases.signals import entries_of, fixed_graph
from properties.problems import Problem, case

import fastgcn_ext as fg

OPERATORS = {
    "gcn": reference.gcn_norm,
    "cheb": reference.scaled_laplacian,
    "first-order": lambda a: reference.gcn_norm(a, None),
    "first-order-only": lambda a: reference.gcn_norm(a, None),
    "single-parameter": lambda a: reference.gcn_norm(a, None).with_diagonal(torch.ones(())),
    "mlp": lambda a: a,
}


def drawn_parameters(draw, model):
    """Inputs that stand for the model's parameters, and the way to call it with them."""
    names = {name: name.replace(".", "_") for name, _ in model.named_parameters()}
    inputs = {names[name]: draw.weight(*value.shape) for name, value in model.named_parameters()}

    def call(t, *arguments):
        return call_with(model, {name: getattr(t, key) for name, key in names.items()}, *arguments)

    return inputs, call


@case("models.GCN")
def gcn_model(draw):
    draw.dtype = torch.float64
    graph, name = Adjacency(draw), draw.choose("propagation", OPERATORS)
    widths = [draw.width(name, 1) for name in ("in", "hidden", "out")]
    model = fg.models.GCN(*widths, propagation=name, bias=True).eval()
    parameters, call = drawn_parameters(draw, model)

    def formula(t, reading):
        a = OPERATORS[name](graph.entries(t, reading))
        convolve = reference.gcn_conv if t.layers_0_weight.dim() == 2 else reference.cheb_conv
        hidden = convolve(a, t.x, t.layers_0_weight, t.layers_0_bias).relu()
        return convolve(a, hidden, t.layers_1_weight, t.layers_1_bias)

    inputs = {"x": draw.features(widths[0]), **parameters, **graph.inputs}
    return Problem(
        inputs,
        lambda t: call(t, t.x, *graph.arguments(t)),
        formula,
        transforms=False,
        only_finite=True,
    )


@case("models.ChebNet")
def chebnet_model(draw):
    draw.dtype = torch.float64
    draw.at_most(40, least=1)
    g = fixed_graph(draw)
    model = fg.models.ChebNet(g, 2, 3, "GC5-P2", K=2, seed=3).double()
    parameters, call = drawn_parameters(draw, model)
    tree = fg.coarsen(g, 1, seed=3)
    fine = tree.graphs[0].with_values(tree.graphs[0].values.float())  # as the model stores it

    def formula(t, reading):
        l = reference.scaled_laplacian(entries_of(fine, reading), lambda_max=2.0)
        weights = t.features_0_conv_lins_0_weight.t(), t.features_0_conv_lins_1_weight.t()
        maps = reference.cheb_conv(l, tree.permute(t.x), weights, t.features_0_conv_bias)
        pooled = maps.relu().where(tree.real[0][:, None], 0).unflatten(-2, (-1, 2)).amax(-2)
        return pooled.flatten(-2) @ t.classifier_0_weight.t() + t.classifier_0_bias

    inputs = {"x": draw.features(2), **parameters}
    return Problem(inputs, lambda t: call(t, t.x), formula, only_finite=True)
