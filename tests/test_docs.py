"""Every Python block of the manual runs as written, beside the names and files that it assumes."""

import gzip
import re
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
import torch_geometric
from command import run_json
from ranks import ONLY_RANK

import fastgcn_ext as fg

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NODES = 40


def blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)


def ring(nodes):
    onward = torch.stack([torch.arange(nodes), torch.arange(nodes).roll(1)])
    return torch.cat([onward, onward.flip(0)], 1)


def signal_on_a_graph():
    return {"fg": fg, "g": fg.Graph.from_edge_index(ring(NODES)), "x": torch.randn(2, NODES, 1)}


def edge_files():
    for name, opener in [("edges.csv", open), ("edges.csv.gz", gzip.open)]:
        with opener(name, "wb") as file:
            np.savetxt(file, ring(NODES).T, "%d", ",")
    return {"fg": fg}


def pyg_model():
    return {
        "torch": torch,
        "model": torch_geometric.nn.GCNConv(3, 2),
        "x": torch.randn(NODES, 3),
        "graph": fg.Graph.from_edge_index(ring(NODES)),
        "other_x": torch.randn(9, 3),
        "other_graph": fg.Graph.from_edge_index(ring(9)),
    }


def shards():
    edge_files()
    np.save("x.npy", torch.rand(NODES, 1433))
    np.save("y.npy", torch.arange(NODES) % 7)
    files = "edges.csv", "--features", "x.npy", "--labels", "y.npy"
    run_json("partition", *files, "--parts", 1, "--out", "shards")
    rows = {"edges_into_my_rows": ring(NODES), "edge_weight": None, "lo": 0, "hi": NODES}
    return rows | {"conv": fg.nn.GCNConv(3, 2), "x": torch.randn(NODES, 3)}


GIVEN = {
    "distributed": shards,
    "graph-files": edge_files,
    "moving-from-pyg": pyg_model,
    "pooling": signal_on_a_graph,
    "profiling": edge_files,
    "spectral": lambda: signal_on_a_graph() | {"K": 10, "response": torch.cos},
}
RESULTS = {  # name: shape, after the last block that sets it
    "README": {"out": (100, 4)},
    "api": {"smoothed": (3, 8), "basis": (4, 3, 8), "out": (3, 2)},
    "distributed": {"y": (NODES, 2)},
    "graph-files": {"g": (NODES, NODES)},
    "pooling": {"scores": (2, 10)},
    "spectral": {"y": (2, NODES, 1)},
    "training": {"logits": (2800, 7)},
}


@pytest.fixture
def one_rank(monkeypatch):
    for name, value in ONLY_RANK.items():
        monkeypatch.setenv(name, value)
    yield
    if dist.is_initialized():
        dist.destroy_process_group()


@pytest.mark.usefixtures("one_rank")
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given, made = GIVEN.get(page.stem, dict)(), {}
    for code in blocks(page):
        if "ShardedGraph" in code:
            dist.init_process_group("gloo")
        names = dict(given)
        exec(compile(code, f"a block of {page.name}", "exec"), names)
        made |= names
    expected = RESULTS.get(page.stem, {})
    assert {name: made[name].shape for name in expected} == expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
