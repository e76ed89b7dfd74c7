"""METIS graphs: a line of counts, then one line for each node that lists its neighbours."""

import re
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from fastgcn_ext.data.capacity import check_claimed_shape
from fastgcn_ext.data.edges import Edges
from fastgcn_ext.data.readers.cells import narrow, require, to_indices, to_numbers
from fastgcn_ext.data.readers.text import TextFile, split_lines

_HEADER = r"(\d{1,30})\s+(\d{1,30})(?:\s+([01]{1,3})(?:\s+(\d{1,9}))?)?"


@dataclass(frozen=True)
class _Header:
    line: int
    nodes: int
    edges: int
    node_fields: int  # a node's size and weights, which come before its neighbours
    weighted: bool


class _Block(NamedTuple):
    lines: np.ndarray
    degrees: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray


def read_metis(file: TextFile) -> Edges:
    header = _read_header(file)
    check_claimed_shape(header.nodes, header.nodes)
    blocks = file.map_blocks(partial(_parse_block, header))
    lines, degrees, target, weights = map(np.concatenate, zip(*blocks, strict=True))
    nodes = header.nodes
    if (surplus := np.flatnonzero(degrees[nodes:])).size:
        raise ValueError(
            f"line {lines[nodes + surplus[0]]} is past the {nodes} nodes that line {header.line} "
            "promises; an empty line counts as a node. If this is no METIS file, pass "
            "format='edge-list' (--format edge-list)"
        )
    source = np.repeat(np.arange(len(degrees)), degrees)
    if 2 * header.edges not in (len(source), len(source) + np.sum(source == target)):
        raise ValueError(
            f"line {header.line} promises {header.edges} edges, each listed at both ends, "
            f"but {len(source)} neighbours follow"
        )
    weight = weights if header.weighted else None
    edges = Edges.of_entries(source, target, weight, (nodes, nodes), first_id=1)

    matrix = edges.to_matrix().tocsr()
    one_way = (matrix != matrix.T).multiply(matrix).tocoo()
    if one_way.nnz:
        u, v = one_way.row[0], one_way.col[0]
        raise ValueError(
            f"line {lines[u]}: node {u + 1} lists {v + 1}, which does not list it back"
            + " with the same weight" * header.weighted
        )
    return edges


def _read_header(file: TextFile) -> _Header:
    for number, line in file.numbered_lines():
        if line.strip() and not line.lstrip().startswith("%"):
            match = re.fullmatch(_HEADER, line.strip())
            if not match:
                raise ValueError(
                    f"line {number}: expected METIS's 'NODES EDGES [FORMAT [WEIGHTS]]'. If this "
                    "is no METIS file, pass format='edge-list' (--format edge-list)"
                )
            sizes, node_weights, edge_weights = map(int, (match[3] or "").zfill(3))
            node_fields = sizes + node_weights * int(match[4] or 1)
            return _Header(number, int(match[1]), int(match[2]), node_fields, bool(edge_weights))
    raise ValueError("the file holds no data")


def _parse_block(header: _Header, text: str, first_line: int) -> _Block:
    lines, numbers = split_lines(text, first_line)
    lines = pc.ascii_trim_whitespace(lines)
    is_node = ~np.asarray(pc.starts_with(lines, "%")) & (numbers > header.line)
    lines, numbers = lines.filter(is_node), numbers[is_node]

    filled = np.asarray(pc.binary_length(lines)) > 0
    fields = pc.ascii_split_whitespace(lines.filter(filled))
    if header.node_fields:
        fields = pc.list_slice(fields, header.node_fields)
    counts = np.zeros(len(lines), np.int64)
    counts[filled] = pc.list_value_length(fields)
    step = 2 if header.weighted else 1
    require(counts % step == 0, lines, "has a neighbour without a weight", lambda i: numbers[i])
    degrees = counts // step

    def line_of(entry: int) -> int:
        return numbers[np.searchsorted(np.cumsum(degrees), entry, side="right")]

    cells = narrow(fields.flatten())
    neighbours = to_indices(cells[::step], header.nodes, "a neighbour", line_of)
    weights = to_numbers(cells[1::2], "a weight", line_of) if header.weighted else np.empty(0)
    return _Block(numbers, degrees, neighbours, weights)
