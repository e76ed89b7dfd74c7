"""Time each `fastgcn` command from start to exit, beside the script that one would write instead.

Example: python bench/commands.py --only train partition
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from fastgcn_ext.data import generators
from fastgcn_ext.profiling.units import duration, ratio

FASTGCN = "from _fastgcn_launcher import launch; launch()"  # as the installed script has it
EPOCHS = 30
PEERS = {
    "import torch": "import torch",
    # The same recipe, on PyG's fastest form of a graph.
    "PyG": f"""
import sys, numpy as np, torch
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.nn import GCNConv
from torch_geometric.utils import to_torch_csr_tensor

data = {{name: torch.tensor(array) for name, array in np.load(sys.argv[1]).items()}}
x, y = (data["x"] - data["x"].mean(0)) / data["x"].std(0), data["y"]
graph = to_torch_csr_tensor(data["edge_index"].flip(0).long(), size=len(x))
train, validation, _ = torch.randperm(len(x)).tensor_split([len(x) * 3 // 5, len(x) * 4 // 5])
one, two = (GCNConv(*n, cached=True, bias=False) for n in [(x.size(1), 16), (16, int(y.max()) + 1)])
groups = [{{"params": one.parameters(), "weight_decay": 5e-4}}, {{"params": two.parameters()}}]
adam = torch.optim.Adam(groups, 0.01, fused=True)

def logits(rate):
    return two(dropout(one(dropout(x, rate), graph).relu(), rate), graph)

for _ in range({EPOCHS}):
    adam.zero_grad()
    cross_entropy(logits(0.5)[train], y[train]).backward()
    adam.step()
    with torch.no_grad():
        print(cross_entropy(logits(0)[validation], y[validation]))
""",
    # Even blocks of rows, with no split, checksums or flush to the disk.
    "SciPy": """
import sys, numpy as np, scipy.sparse as sp

data = dict(np.load(sys.argv[1]))
x, y, (u, v) = (data["x"] - data["x"].mean(0)) / data["x"].std(0), data["y"], data["edge_index"]
matrix = sp.csr_array((np.ones(len(u), np.float32), (v, u)), (len(x), len(x)))
for part, rows in enumerate(np.array_split(np.arange(len(x)), 16)):
    np.savez(f"part-{part}", edge_index=matrix[rows].tocoo().coords, x=x[rows], y=y[rows])
""",
}


def write_data(path, entries):
    """A community graph with 64 features a node and 8 classes, in one archive."""
    matrix = generators.generate("community", entries).tocoo()
    nodes, rng = matrix.shape[0], np.random.default_rng(0)
    x, y = rng.standard_normal((nodes, 64), np.float32), rng.integers(8, size=nodes)
    np.savez(path, edge_index=np.stack(matrix.coords), num_nodes=nodes, x=x, y=y)
    return path


def cases(folder):
    """Each command's arguments, what it runs on, and its peer's name and arguments."""
    yield ["--help"], "", ["import torch"]
    yield ["info"], "", ["import torch"]
    for size, entries in [("20k", 20_000), ("4M", 4_000_000)]:
        data = write_data(folder / f"{size}.npz", entries)
        own = [data, "--features", data, "--labels", data]
        yield ["train", *own, "--epochs", EPOCHS, "--patience", 0], size, ["PyG", data]
        yield ["partition", *own, "--parts", 16, "--out", "shards"], size, ["SciPy", data]
        yield ["profile", data], size, None
        yield ["bench", data], size, None


def seconds(code, *arguments):
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        command = [sys.executable, "-c", code, *map(str, arguments)]
        subprocess.run(command, cwd=scratch, capture_output=True, check=True)
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", help="commands, with help for --help")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| Command | Entries | Time | Peer | Its time over ours |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for arguments, size, peer in cases(Path(folder)):
            if options.only and arguments[0].lstrip("-") not in options.only:
                continue
            runs = [[FASTGCN, *arguments], *([[PEERS[peer[0]], *peer[1:]]] if peer else [])]
            times = [[seconds(*run) for run in runs] for _ in range(options.rounds)]
            ours, *theirs = map(statistics.median, zip(*times, strict=True))
            against = [peer[0], ratio(theirs[0] / ours)] if peer else ["", ""]
            cells = f"`{arguments[0]}`", size, duration(ours), *against
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
