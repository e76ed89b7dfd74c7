"""`fastgcn partition`, and training on its folder."""

import csv
import json
import os
import socket
import subprocess
import sys
import weakref
from unittest import mock

import numpy as np
import pytest
import torch
import torch.distributed as dist
from command import run, run_error, run_json
from ranks import LOOPBACK, ONLY_RANK, launch
from real_data import real_data
from torch.nn.parallel import DistributedDataParallel

import fastgcn_ext as fg
from fastgcn_ext.data.generators import rmat
from fastgcn_ext.distributed import load_shard, storage
from fastgcn_ext.distributed.partition import balanced_rows, cut


@pytest.fixture
def files(tmp_path):
    """A weighted, directed graph with named nodes, of which only the first have labels."""
    rng = np.random.default_rng(0)
    pairs = rng.integers(60, size=(300, 2))
    content = {
        "graph": ["from,to,weight", *(f"n{u:02},n{v:02},{u % 3 + 0.5}" for u, v in pairs)],
        "x": [f"n{i:02},{i},{rng.normal(i % 2)},{rng.normal()}" for i in range(61, -1, -1)],
        "y": ["id,label", *(f"n{i:02},{'odd' if i % 2 else 'even'}" for i in range(30))],
    }
    for name, lines in content.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(lines))
    graph, x, y = (tmp_path / f"{name}.csv" for name in content)
    return graph, "--features", x, "--labels", y


def partition(folder, parts, *source):
    run_json("partition", *source, "--parts", parts, "--out", folder)
    return folder


def test_parts_have_equal_entries_on_a_skewed_graph():
    degrees = np.sort(np.diff(rmat(4096, 100_000).indptr))
    blocks = balanced_rows(np.repeat(np.arange(4096), degrees), 4096, 4)
    assert [node for rows in blocks for node in rows] == list(range(4096))
    sizes = [degrees[rows].sum() + len(rows) for rows in blocks]
    assert max(abs(size - np.mean(sizes)) for size in sizes) <= degrees.max() + 1
    assert len(blocks[0]) > 10 * len(blocks[-1])


@pytest.mark.parametrize("parts", [3, 40, 300])
def test_each_block_gets_its_own_edges_and_nodes_in_their_order(parts):
    sources, targets, chosen = np.random.default_rng(0).integers(300, size=(3, 2000))
    blocks = balanced_rows(targets, 300, parts)
    for rows, arrays in cut(sources, targets, None, blocks, {}, {"train": chosen}):
        inward = np.isin(targets, rows)
        assert arrays["edge_index"].tolist() == [sources[inward].tolist(), targets[inward].tolist()]
        assert arrays["train"].tolist() == (chosen[np.isin(chosen, rows)] - rows.start).tolist()


def test_a_failed_partition_leaves_nothing(files, tmp_path):
    before = set(tmp_path.iterdir())
    with mock.patch.object(storage, "checksum", side_effect=["", OSError("disk full")]):
        assert "disk full" in run_error("partition", *files, "--parts", 3, "--out", tmp_path / "a")
    assert set(tmp_path.iterdir()) == before


def test_mistakes_are_named(files, tmp_path):
    def error(*args, parts=2, out=tmp_path / "out"):
        return run_error("partition", *args, "--parts", parts, "--out", out)

    assert "not an empty folder" in error(*files, out=tmp_path)
    assert "there is no folder" in error(*files, out=tmp_path / "a" / "b")
    assert "62 nodes into 63 parts" in error(*files, parts=63)
    assert "neither a file nor a data set" in error("absent.csv")
    assert "--split needs --labels" in error(files[0], "--split", 0.5, 0.2)
    files[2].write_text("\n".join(files[2].read_text().splitlines()[:-1]))
    assert "no row for node n00" in error(*files[:3])

    (tmp_path / "out").mkdir()
    folder = partition(tmp_path / "out", 2, files[0])
    assert "torchrun --nproc-per-node 2 -m fastgcn_ext train" in run_error("train", folder)
    assert "--plot" in run_error("train", folder, "--plot", tmp_path / "a.png")
    assert "fastgcn partition" in run_error("train", folder, "--undirected")
    assert "has no manifest.json" in run_error("train", tmp_path)
    manifest = folder / "manifest.json"
    good = manifest.read_text()
    for text, message in [
        (good.replace('"version": 1', '"version": 2'), "version 2: upgrade"),
        (good.replace('"nodes": 60', '"nodes": 61'), "is not as `fastgcn partition` wrote it"),
        (good[:50], "is damaged"),
    ]:
        manifest.write_text(text)
        assert message in run_error("train", folder)


def train(*args, on_exit=lambda: None):
    """`fastgcn train ARGS --json` on this rank, in the process group that it already has."""
    with (
        mock.patch.dict(os.environ, RANK=str(dist.get_rank())),
        mock.patch.multiple(dist, init_process_group=mock.DEFAULT, destroy_process_group=on_exit),
    ):
        status, out, err = run("train", *args, "--json")
    assert bool(out) == (status == 0 and dist.get_rank() == 0), err
    return json.loads(out) if out else err


def assert_same_history(actual, expected):
    assert actual["test_accuracy"] == pytest.approx(expected["test_accuracy"], abs=1e-9)
    for one, other in zip(*(r["runs"][0]["history"] for r in (actual, expected)), strict=True):
        assert one == pytest.approx(other, rel=1e-4)


def a_failed_run_frees_its_model_before_the_group(folder):
    models = weakref.WeakSet()

    def wrap(model):
        models.add(replica := DistributedDataParallel(model))
        return replica

    with mock.patch("fastgcn_ext.training.sharded.DistributedDataParallel", wrap):
        alive = []
        assert "the loss is" in train(
            folder, "--lr", 1e30, on_exit=lambda: alive.append(len(models))
        )
    assert alive == [0]


def use_folders(root, files):
    graph, shard = fg.read_graph(files[0]), load_shard(root / "bare")
    own, x = list(shard.graph.rows), torch.randn(60, 3)
    torch.testing.assert_close(shard.graph @ x[own], (graph @ x)[own])
    assert shard.node_ids.tolist() == graph.node_ids[own].tolist()
    assert (shard.features, shard.labels, shard.split) == (None, None, {})
    shard = load_shard(root / "unlabelled")
    assert shard.features[:, 0].tolist() == list(shard.graph.rows)
    assert shard.node_ids.tolist() == [f"n{i:02}" for i in shard.graph.rows]

    for model in ["gcn", "cheb", "single-parameter", "mlp"]:
        recipe = "--model", model, "--dropout", 0, "--epochs", 4
        outputs = "--predictions", root / "sharded.csv", "--save", root / "sharded.pt"
        sharded = train(root / "full", *recipe, *outputs)
        if dist.get_rank() == 0:
            outputs = "--predictions", root / "whole.csv", "--save", root / "whole.pt"
            whole = run_json("train", *files, *recipe, *outputs)
            assert_same_history(sharded, whole)
            assert sharded.keys() - whole.keys() == {"normalize", "ranks"}
            torch.testing.assert_close(
                *(torch.load(root / f"{n}.pt") for n in ("sharded", "whole"))
            )
            tables = ((root / f"{n}.csv").read_text().splitlines() for n in ("sharded", "whole"))
            for one, other in zip(*map(csv.DictReader, tables), strict=True):
                assert abs(float(one.pop("probability")) - float(other.pop("probability"))) < 2e-4
                assert one == other

    a_failed_run_frees_its_model_before_the_group(root / "full")
    assert "has no labels" in train(root / "unlabelled")
    assert "scaled with --normalize auto" in train(root / "full", "--normalize", "rows")
    assert "overwrite" in train(root / "full", "--save", root / "full" / "part-0001.npz")
    assert "has 2 parts, but there are 3 ranks" in train(root / "two")
    assert "part-0002.npz is damaged, or belongs to another" in train(root / "mixed")
    assert "lacks the 2,000,000,000 rows" in train(root / "boastful")


def test_shards_hold_the_graph_and_train_as_one_process_does(files, tmp_path):
    partition(tmp_path / "bare", 3, files[0])
    partition(tmp_path / "unlabelled", 3, *files[:3], "--normalize", "none")
    partition(tmp_path / "full", 3, *files)
    partition(tmp_path / "two", 2, *files)
    mixed = partition(tmp_path / "mixed", 3, *files)
    (mixed / "part-0002.npz").write_bytes((tmp_path / "bare" / "part-0002.npz").read_bytes())
    path = partition(tmp_path / "boastful", 3, *files) / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["parts"][0]["rows"] = [0, 2_000_000_000]
    del manifest["sha256"]
    path.write_text(json.dumps(manifest | {"sha256": storage.fingerprint(manifest)}))
    launch(3, use_folders, tmp_path, files)


def train_cora(folder):
    recipe = "--dropout", 0, "--epochs", 30
    sharded, with_dropout = train(folder, *recipe), train(folder)
    if dist.get_rank() == 0:
        assert_same_history(sharded, run_json("train", "cora", *recipe))
        assert with_dropout["test_accuracy"] > 0.795


def test_sharded_cora_reaches_the_accuracy_of_one_process(tmp_path):
    real_data("planetoid/Cora")
    launch(2, train_cora, partition(tmp_path / "cora", 2, "cora"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the threads' names from /proc")
def test_no_thread_of_the_group_is_left_to_abort_the_exit(files, tmp_path):
    script = """
import pathlib, sys
from fastgcn_ext.cli import main
assert main(["train", sys.argv[1], "--epochs", "2"]) == 0
names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
assert names and not any("gloo" in name for name in names), names
"""
    command = sys.executable, "-c", script, partition(tmp_path / "shards", 1, *files)
    done = subprocess.run(command, env=os.environ | ONLY_RANK, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()


def test_torchrun_prints_one_result(files, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder = partition(tmp_path / "shards", 2, *files)
    torchrun = (
        f"torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    command = f"-m {torchrun} -m fastgcn_ext train --epochs 2 --json".split()
    environment = os.environ | LOOPBACK | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, *command, folder], env=environment, capture_output=True, timeout=300
    )
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout)["ranks"] == 2
