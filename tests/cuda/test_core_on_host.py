"""The core's tests that take a device, run on the CUDA kernels and the Python paths of a GPU."""

import inspect

import pytest
import torch
from core import test_derivatives as derivatives
from core import test_functional as functional
from core import test_graph as graph
from core import test_product as product

import fastgcn_ext as fg

globals().update(
    (name, test)
    for module in (product, functional, graph, derivatives)
    for name, test in vars(module).items()
    if name.startswith("test_") and {"backend", "device"} & set(inspect.signature(test).parameters)
)


@pytest.fixture
def device(host):
    return torch.device("cpu")


@pytest.fixture
def backend(device):
    return device


def test_layers_reach_the_cuda_kernels_and_no_cpu_kernel(host, monkeypatch):
    monkeypatch.setattr("fastgcn_ext._native.cpu", None)
    edges, weights = torch.randint(9, (2, 40)), torch.rand(40, requires_grad=True)
    for layer in (fg.nn.GCNConv(4, 5), fg.nn.ChebConv(4, 5, 3)):
        for given in (weights, weights.detach()):
            host.calls = 0
            layer(torch.randn(9, 4), edges, given).sum().backward()
            assert host.calls >= 2
