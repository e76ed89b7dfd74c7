"""Seeded random examples.

FASTGCN_EFFORT=100 runs a hundred times as many. A failure names its seed, and FASTGCN_SEED=n
starts from there.
"""

import math
import os
import random

import torch
from algebra import DTYPES, random_edges

EFFORT = float(os.environ.get("FASTGCN_EFFORT", 1))
FIRST_SEED = int(os.environ.get("FASTGCN_SEED", 0))

# Nodes and entries. The hub has a row and a column that are summed in pieces.
SIZES = {
    "empty": (0, 0),
    "single node": (1, 3),
    "no edges": (5, 0),
    "sparse": (23, 14),
    "hub": (40, 8600),
    "small": (9, 40),
    "medium": (260, 1500),
    "many nodes": (4200, 5000),
    "tiny": (3, 4),
}
WIDTHS = [0, 1, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 33, 64, 70, 131, 270]
BATCHES = [(), (), (), (), (1,), (3,), (2, 2), (0,)]
_MOST_WORK = 150_000  # entries times the features of a node


def for_examples(count, check):
    """Calls `check` on `count` draws, which take the dtypes and the sizes in turn."""
    for seed in range(FIRST_SEED, FIRST_SEED + math.ceil(count * EFFORT)):
        draw = Draw(seed)
        try:
            check(draw)
        except BaseException as error:
            error.add_note(f"FASTGCN_SEED={seed}: {draw.size}, {draw.dtype}, {draw.choices}")
            raise


class Draw:
    def __init__(self, seed):
        torch.manual_seed(seed)
        self.random = random.Random(seed)
        self.choices = {}
        self.dtype = DTYPES[seed % len(DTYPES)]
        self.size = list(SIZES)[seed % len(SIZES)]
        self.nodes, self.entries = SIZES[self.size]
        self.batch = self.choose("batch", BATCHES)

    def choose(self, name, options):
        self.choices[name] = self.random.choice(list(options))
        return self.choices[name]

    def flag(self, name):
        return self.choose(name, [False, True])

    def width(self, name="width", least=0):
        most = _MOST_WORK // max((self.entries + self.nodes) * math.prod(self.batch), 1)
        return self.choose(name, [width for width in WIDTHS if least <= width <= max(most, 3)])

    def at_most(self, nodes, least=0):
        """Bounds the graph for a function that is costly, or undefined on too few nodes."""
        self.nodes = max(min(self.nodes, nodes), least)

    def floats(self, *shape, scale=1.0):
        return (scale * torch.randn(shape, dtype=torch.float64)).to(self.dtype)

    def features(self, width=None, nodes=None):
        nodes = self.nodes if nodes is None else nodes
        return self.floats(*self.batch, nodes, self.width() if width is None else width)

    def signal(self, nodes=None):
        """Features, or now and then a vector."""
        if self.choose("vector", [False] * 5 + [True]):
            return self.floats(self.nodes if nodes is None else nodes)
        return self.features(nodes=nodes)

    def weight(self, *shape):
        """A matrix, or a stack of them, whose products stay near 1."""
        return self.floats(*shape, scale=1 / math.sqrt(max(*shape, 1)))

    def edges(self):
        edges = random_edges(self.nodes, self.entries)
        if self.size == "hub":
            edges[0, 0::2], edges[1, 1::2] = 1, 2
        if self.flag("sorted"):
            edges = edges[:, edges[1].argsort(stable=True)]
        return edges.to(self.choose("indices", [torch.int64, torch.int32]))

    def edge_weights(self):
        """Positive, and of any type that is at least as exact as x's."""
        dtype = self.choose("edge dtype", [self.dtype, torch.float64])
        return (0.5 + torch.rand(self.entries, dtype=torch.float64)).to(dtype)

    def entry_values(self, edges):
        """Of both signs, and small enough that powers of the matrix do not grow."""
        sources, targets = edges.long()
        crowding = (sources.bincount()[sources] * targets.bincount()[targets]).sqrt()
        weights = self.edge_weights()
        return (weights * torch.randn(self.entries).sign() / (2 * crowding)).to(weights.dtype)
