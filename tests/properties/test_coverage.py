import re
from pathlib import Path

import torch
from properties import cases, test_graphs, test_limits  # noqa: F401
from properties.problems import COVERED

import fastgcn_ext as fg

API = (Path(__file__).parents[2] / "docs" / "api.md").read_text("utf-8")
# Files and processes have their own folders of tests.
ELSEWHERE = {"data", "distributed", "read_graph"}
NAMESPACES = ["models", "nn", "pyg", "spectral"]


def public_names():
    yield from (*fg.__all__, *fg._LAZY_FUNCTIONS, *fg._LAZY_MODULES)
    for namespace in NAMESPACES:
        yield from (f"{namespace}.{name}" for name in getattr(fg, namespace).__all__)
    # Of the methods and ops, those that the manual names are public.
    for heading, prefix, owner in (
        ("Graph", "Graph", fg.Graph),
        ("torch.ops.fastgcn", "ops", torch.ops.fastgcn),
    ):
        section = API.split(f"\n## {heading}\n")[1].split("\n## ")[0]
        for name in re.findall(r"`(?:Graph\.)?([a-z_]+)[`(]", section):
            if hasattr(owner, name):
                yield f"{prefix}.{name}"


def test_every_public_name_has_a_case():
    assert set(public_names()) - ELSEWHERE - set(NAMESPACES) == COVERED
