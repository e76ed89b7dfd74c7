"""Sizes that cannot be held are refused by name, before anything of that size is allocated."""

import gzip
import json
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from command import run
from digits import write_bars

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")

ROOM = 2**30
MEMORY, LIMIT = r"need about [\d,.]+ [GT]iB", "at most 2,147,483,646"
BANNER = "%%MatrixMarket matrix"
OWN = "train ring.txt --labels"
CLAIMS = {
    **{
        f"{command} {name}-{size}.{suffix}": f"{name}-{size}.{suffix}: .*{cause}"
        for size, cause in [("large", MEMORY), ("huge", LIMIT)]
        for command, name, suffix in [
            ("profile", "entries", "mtx"),
            ("bench", "dense", "mtx"),
            ("partition --parts 2 --out out", "metis", "graph"),
            ("train --labels y.txt", "named", "npz"),
            ("profile", "sparse", "npz"),
            ("profile", "sparse", "pt"),
            (f"{OWN} y.txt --features", "wide", "npz"),
            (OWN, "wide", "npz"),
        ]
    },
    "profile count.mtx": "promises 1000000000000000000 entries, but 1 follow",
    "profile header.npy": "header.npy: Unable to allocate",
    "profile expanded.pt": rf"expanded.pt: a tensor of shape \[2, 2000000000\] would {MEMORY}",
    "train middling.graph --labels y.txt": f"matching the 13,000,000 nodes .* {MEMORY}",
    "train mnist --data-dir claims": "promises 3,136,000,000,000 bytes, but 0 follow",
    "profile rmat:1000G": f"{LIMIT} entries",
    "bench grid:1G": MEMORY,
    "bench --scaling --largest 1000G": "lower --largest",
    "bench --scaling --largest 100k --features 100000": "--features",
    "profile grid:100 --features 100000": f"{MEMORY} at 100000 features",
    "bench grid:100 --K 2000000000": "--K.*100000",
    "train --hidden 2000000000": f"--hidden 2000000000 .* {MEMORY}",
    "train --layers 2000000000": "layers can be at most",
    "train --layers 9000 --hidden 1000": f"--layers 9000 .* {MEMORY}",
    "train --model cheb --K 2000000000": "K.* 2,?000,?000,?000",
    f"train --runs {10**30}": "--runs.* more than the limit",
    "train mnist --data-dir . --K 2000000000": "K.* 2,?000,?000,?000",
    "train mnist --data-dir . --architecture GC2000000": f"GC2000000 .* {MEMORY}",
    "train mnist --data-dir . --architecture P1073741824": f"P1073741824 .* {MEMORY}",
    f"train mnist --data-dir . --architecture FC{10**400}": f"FC1000.* {MEMORY}",
    f"partition ring.txt --parts {10**18} --out out": "cannot cut 20 nodes",
}
# A large id or label is only a name.
HARMLESS = [f"{OWN} y.txt --epochs 1", "train ids.txt --labels ids-y.txt --epochs 1"]


def write_claims(folder):
    def text(name, content):
        (folder / name).write_text(content)

    for size, n in [("large", 2_000_000_000), ("huge", 10**18)]:
        text(f"entries-{size}.mtx", f"{BANNER} coordinate pattern general\n{n} {n} 1\n1 2\n")
        text(f"dense-{size}.mtx", f"{BANNER} array real general\n{n} {n}\n1\n")
        text(f"metis-{size}.graph", f"{n} 1\n2\n1\n")
        np.savez(folder / f"named-{size}.npz", edge_index=[[0], [1]], num_nodes=n)
        entry = {"format": "coo", "row": [0], "col": [1], "data": [1.0]}
        np.savez(folder / f"sparse-{size}.npz", shape=[n, n], **entry)
        np.savez(folder / f"wide-{size}.npz", shape=[20, n], **entry)
        tensor = torch.sparse_coo_tensor([[0], [1]], [1.0], (n, 2), check_invariants=True)
        torch.save(tensor, folder / f"sparse-{size}.pt")
    text("count.mtx", f"{BANNER} coordinate pattern general\n2 2 {10**18}\n1 2\n")
    text("middling.graph", "13000000 1\n2\n1\n")
    with open(folder / "header.npy", "wb") as stream:
        header = {"descr": "<i8", "fortran_order": False, "shape": (2, 2_000_000_000)}
        np.lib.format.write_array_header_1_0(stream, header)
    torch.save(torch.zeros(2, 1).expand(2, 2_000_000_000), folder / "expanded.pt")
    text("ring.txt", "".join(f"{i} {(i + 1) % 20}\n" for i in range(20)))
    text("y.txt", "".join(f"{i} {i % 2 * 10**18}\n" for i in range(20)))
    text("ids.txt", "".join(f"{i * 10**17} {(i + 1) * 10**17}\n" for i in range(20)))
    text("ids-y.txt", "".join(f"{i * 10**17} {i % 2 * 2 * 10**9}\n" for i in range(20)))
    (folder / "claims").mkdir()
    images = write_bars(folder / "claims") / "mnist/train-images-idx3-ubyte.gz"
    images.write_bytes(gzip.compress(struct.pack(">4I", 0x803, 4 * 10**9, 28, 28)))
    write_bars(folder)


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """Every command's status and message, from one process with a cap on its memory."""
    write_claims(folder := tmp_path_factory.mktemp("claims"))
    code = (
        f"import runpy, sys; sys.path[:0] = {[str(Path(p).absolute()) for p in sys.path]};"
        f"runpy.run_path({__file__!r})['run_capped']()"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def run_capped():
    import resource

    import psutil

    found = {}
    for command in [*HARMLESS, *CLAIMS]:
        if command in CLAIMS:  # by now the libraries and their threads are there
            cap = psutil.Process().memory_info().vms + ROOM
            resource.setrlimit(resource.RLIMIT_AS, (cap, resource.getrlimit(resource.RLIMIT_AS)[1]))
        found[command] = run(*command.split())[::2]
    print(json.dumps(found))


@pytest.mark.parametrize("command", CLAIMS, ids=lambda command: command[:60])
def test_refused_by_name(outcomes, command):
    status, message = outcomes[command]
    assert status != 0
    assert re.fullmatch(f"fastgcn: error: .*{CLAIMS[command]}.*\n", message), message


@pytest.mark.parametrize("command", HARMLESS)
def test_large_ids_and_labels_cost_nothing(outcomes, command):
    assert outcomes[command] == [0, ""]
