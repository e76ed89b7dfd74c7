"""NaN and Inf spread along stored entries, and no further."""

import math

import pytest
import torch
import torch_geometric
from layer_cases import KINDS, make, unique_loops
from properties import reference
from properties.cases import NAMES
from properties.draws import Draw, for_examples
from properties.problems import CASES, Trial
from properties.reference import READINGS

import fastgcn_ext as fg

POISONS = [math.nan, math.nan, math.inf, -math.inf]


def poisoned(draw, tensor, poisons=POISONS):
    tensor = tensor.clone(memory_format=torch.contiguous_format)
    if tensor.numel():
        # Kernels treat the ends of a tensor apart.
        place = draw.choose("place", [0, -1, draw.random.randrange(tensor.numel())])
        tensor.view(-1)[place] = draw.choose("poison", poisons)
    return tensor


@pytest.mark.parametrize("name", [n for n in NAMES if not CASES[n](Draw(5)).only_finite])
def test_they_reach_what_the_formula_reaches(name):
    def check(draw):
        trial = Trial(name, draw)
        key = draw.choose("poisoned", [key for key in trial.floating if key != "top"] + ["grad"])
        if key == "grad":
            trial.prepare_grad = lambda grad: poisoned(draw, grad)
        else:  # a degree of minus infinity would be refused
            trial.inputs[key] = poisoned(draw, trial.inputs[key], POISONS[: 4 - (key == "values")])
        actual, readings = trial.run(), [trial.expected(reading) for reading in READINGS]
        for key, found in actual.items():
            wanted = torch.stack([reading[key] for reading in readings])
            is_finite = wanted.isfinite()
            assert found[is_finite.all(0)].isfinite().all(), f"{key}: spread too far"
            assert not found[~is_finite.any(0)].isfinite().any(), f"{key}: swallowed"
            clean = is_finite.all(0)
            trial.assert_near({key: found[clean]}, {key: wanted[0][clean]})

    for_examples(18, check)


def test_a_product_tells_inf_from_nan():
    def check(draw):
        edges = draw.edges()
        values, x = draw.entry_values(edges), poisoned(draw, poisoned(draw, draw.signal()))
        values[::5] = 0
        found = fg.Graph.from_edge_index(edges, values, draw.nodes) @ x
        wanted = reference.entries(READINGS[0], edges, values.double(), draw.nodes) @ x.double()
        for kind in (torch.isnan, torch.isposinf, torch.isneginf):
            assert torch.equal(kind(found), kind(wanted))

    for_examples(72, check)


@pytest.mark.parametrize("kind", KINDS)
def test_layers_spoil_the_elements_that_pygs_spoil(kind):
    def check(draw):
        draw.dtype, widths = torch.float64, (draw.width("in", 1), draw.width("out", 1))
        if not draw.entries:
            return
        edges = draw.edges().long()
        tensors = {"x": draw.features(widths[0]), "grad": draw.features(widths[1])}
        tensors["values"] = draw.edge_weights()
        key = draw.choose("poisoned", tensors)
        tensors[key] = poisoned(draw, tensors[key], POISONS[: 4 - (key == "values")])
        x, grad, values = tensors.values()
        edges, values = unique_loops(edges, values)
        outcomes = []
        for namespace in (fg.nn, torch_geometric.nn):
            out = make(namespace, kind, widths=widths)(x.requires_grad_(), edges, values)
            results = out, *torch.autograd.grad(out, x, grad)
            outcomes.append([t.nan_to_num(math.nan, math.nan, math.nan) for t in results])
        torch.testing.assert_close(*outcomes, equal_nan=True)

    for_examples(36, check)
