"""What a GCN or ChebNet costs on one graph: every measurement of `fastgcn profile`, in order."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch

import fastgcn_ext as fg
from fastgcn_ext import spectral
from fastgcn_ext.profiling import advice, anatomy, footprint, kernels, machine, sources
from fastgcn_ext.profiling.advice import Trial
from fastgcn_ext.profiling.anatomy import Anatomy
from fastgcn_ext.profiling.layer_cost import LayerCost, layer_cost
from fastgcn_ext.profiling.layers import Layer
from fastgcn_ext.profiling.machine import Machine
from fastgcn_ext.profiling.rows import Row, Settings
from fastgcn_ext.profiling.timing import timed

STAGES = 8


@dataclass(frozen=True)
class Profile:
    name: str
    is_generated: bool
    machine: Machine
    arithmetic_rate: float  # operations a second in a dense product
    features: int
    K: int
    reading_seconds: float  # or generating
    anatomy: Anatomy
    hub_ids: list[Any]  # of `anatomy.degrees.hubs`, as the file names them
    picture: np.ndarray
    has_ordinary_weights: bool  # if not, everything was timed with weights of 1
    lambda_max: float | None  # of the symmetric Laplacian; None if a degree is negative
    product: Row
    layers: list[LayerCost]
    trials: list[Trial]

    def as_dict(self) -> dict[str, Any]:
        graph = asdict(self.anatomy)
        hubs = zip(self.hub_ids, self.anatomy.degrees.hubs, strict=True)
        graph["degrees"]["hubs"] = [{"node": name, "degree": degree} for name, (_, degree) in hubs]
        return {
            "name": self.name,
            "generated": self.is_generated,
            "machine": {**asdict(self.machine), "arithmetic_rate": self.arithmetic_rate},
            "features": self.features,
            "K": self.K,
            "graph": {**graph, "lambda_max": self.lambda_max},
            "timed_with_unit_weights": not self.has_ordinary_weights,
            "reading_seconds": self.reading_seconds,
            "product": self.product.as_dict(),
            "layers": [layer.as_dict() for layer in self.layers],
            "trials": [asdict(trial) for trial in self.trials],
        }


def profile_graph(
    name: str,
    features: int,
    K: int,
    device: torch.device,
    settings: Settings,
    on_stage: Callable[[str], None] = lambda stage: None,
    **reading: Any,
) -> Profile:
    """Each stage frees what it made, so that the peak is one stage's and not their sum."""
    layers = Layer(features, features), Layer(features, features, K)
    on_stage("Reading the graph")
    check_size = footprint.size_check(layers[1], settings.dtype, device)
    source, reading_seconds = timed(lambda: sources.load(name, check_size, **reading), device)

    on_stage("Examining the graph")
    facts = anatomy.examine(source.adjacency, source.duplicates)
    subject = replace(source.subject(device, settings.dtype), is_symmetric=facts.symmetric)
    hubs = np.array([node for node, _ in facts.degrees.hubs])
    picture = anatomy.picture(source.adjacency)
    on_stage("Estimating lambda_max")
    lambda_max = _lambda_max(source, device)
    on_stage("Timing the product")
    hardware = machine.describe(device)
    arithmetic_rate = machine.arithmetic_rate(device, settings.dtype)
    product = kernels.product_row(kernels.prepare_gcn(subject), features, settings)
    costs = []
    for layer in layers:
        on_stage(f"Timing {layer.work.name}")
        costs.append(layer_cost(layer, subject, settings))
    on_stage("Trying precision and threads")
    trials = advice.precision_and_threads(subject, features, settings)
    on_stage("Trying node orders")
    trials += advice.node_orders(subject, features, settings)
    return Profile(
        name=source.name,
        is_generated=source.is_generated,
        machine=hardware,
        arithmetic_rate=arithmetic_rate,
        features=features,
        K=K,
        reading_seconds=reading_seconds,
        anatomy=facts,
        hub_ids=(hubs if source.node_ids is None else source.node_ids[hubs]).tolist(),
        picture=picture,
        has_ordinary_weights=source.has_ordinary_weights,
        lambda_max=lambda_max,
        product=product,
        layers=costs,
        trials=trials,
    )


def _lambda_max(source: sources.Source, device: torch.device) -> float | None:
    matrix = source.adjacency
    if not source.has_ordinary_weights and (matrix.sum(axis=0) - matrix.diagonal() < 0).any():
        return None
    return spectral.lambda_max(fg.Graph.from_sparse(matrix).to(device))
