"""Input that would send a kernel out of bounds is an error. A fault here may crash the run."""

import numpy as np
import pytest
import scipy.sparse
import torch
from properties.cases import NAMES
from properties.draws import Draw, for_examples
from properties.problems import CASES, Trial

import fastgcn_ext as fg

ON_EDGES = [name for name in NAMES if "edges" in CASES[name](Draw(5)).inputs]
# 2**32 is 0 once narrowed, and the last two overflow any difference.
BAD_INDICES = [-1, -(2**31), 2**31 - 1, 2**31, 2**32, -(2**32), 2**63 - 1, -(2**63)]
DAMAGE = ["index", "short values", "offset", "overflow", "short offsets"]


def spoilt(draw, indices, size):
    """A copy in which one index is not below `size`, or is negative."""
    indices, limits = indices.clone(), torch.iinfo(indices.dtype)
    possible = [index for index in [size, *BAD_INDICES] if limits.min <= index <= limits.max]
    place = draw.choose("place", [0, -1, draw.random.randrange(indices.numel())])
    indices.view(-1)[place] = draw.choose("index", possible)
    return indices


@pytest.mark.parametrize("name", ON_EDGES)
def test_an_index_outside_the_graph_is_refused(name):
    def check(draw):
        trial = Trial(name, draw)
        # torch itself would crash while it compressed such a matrix.
        if draw.entries and not {torch.sparse_csr, torch.sparse_csc} & {
            *map(draw.choices.get, ("form", "layout"))
        }:
            trial.inputs["edges"] = spoilt(draw, trial.inputs["edges"].contiguous(), draw.nodes + 3)
            with pytest.raises(ValueError, match=r"names (node|row|column)"):
                trial.run()

    for_examples(9, check)


def parts_of(draw, layout):
    """The index arrays, values and shape of a sound matrix."""
    draw.at_most(300, least=2)
    draw.entries = max(draw.entries, 2)
    edges = draw.edges().flip(0)
    matrix = torch.sparse_coo_tensor(
        edges, torch.rand(draw.entries), (draw.nodes,) * 2, check_invariants=True
    )
    if layout == "coo":
        return [edges], matrix._values(), matrix.shape
    matrix = matrix.to_sparse_csr()
    indices = [part.to(edges.dtype) for part in (matrix.crow_indices(), matrix.col_indices())]
    return indices, matrix.values(), matrix.shape


def damaged_parts(draw, layout):
    indices, values, shape = parts_of(draw, layout)
    damage = draw.choose(
        "damage",
        ["index"] if layout == "coo" else DAMAGE,
    )
    if damage == "index":
        indices[-1] = spoilt(draw, indices[-1], draw.nodes)
    elif damage == "short values":
        values = values[:-1]
    elif damage == "offset":
        indices[0] = spoilt(draw, indices[0], len(values) + 1)
    elif damage == "overflow":
        indices[0] = indices[0].clone()
        indices[0][1], indices[0][2] = (
            3 * (torch.iinfo(indices[0].dtype).max // 4),
            torch.iinfo(indices[0].dtype).min // 2,
        )
    else:
        indices[0] = indices[0][:-1]
    return indices, values, shape


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_a_malformed_torch_matrix_is_refused(layout):
    def check(draw):
        indices, values, shape = damaged_parts(draw, layout)
        options = {"check_invariants": False, "requires_grad": draw.flag("learnable")}
        matrix = getattr(torch, f"sparse_{layout}_tensor")(*indices, values, shape, **options)
        x = torch.ones(shape[0], shape[0])
        doors = {
            "from_sparse": fg.Graph.from_sparse,
            "adjacency": lambda matrix: fg.nn.GCNConv(len(x), 1)(x, matrix),
            "features": lambda matrix: fg.nn.ChebConv(len(x), 1, 2)(
                matrix, torch.zeros(2, 1).int()
            ),
        }
        with pytest.raises(ValueError, match=r"names|offsets|shape"):
            doors[draw.choose("door", doors)](matrix)

    for_examples(72, check)


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_a_malformed_scipy_matrix_is_refused(layout):
    def check(draw):
        indices, values, shape = damaged_parts(draw, layout)
        matrix = getattr(scipy.sparse, f"{layout}_array")(tuple(shape))
        matrix.data = values.numpy()
        if layout == "coo":
            matrix.coords = tuple(indices[0].numpy())
        else:
            matrix.indptr, matrix.indices = (part.numpy() for part in indices)
        with pytest.raises(ValueError, match=r"names|offsets|shape|ind|length|entries"):
            fg.Graph.from_sparse(matrix)

    for_examples(72, check)


def test_malformed_matrices_that_their_library_takes_for_sound():
    no_entries, rows = scipy.sparse.csr_array((3, 3)), scipy.sparse.lil_array(np.eye(3))
    no_entries.indptr[1], rows.data[0] = 10**8, [1.0] * 10**6
    # Flattened, (0, 7) of five columns is (1, 2).
    merging = torch.sparse_coo_tensor(
        [[1, 0], [2, 7]], [1.0, 2.0], (5, 5), check_invariants=False, requires_grad=True
    )
    for matrix, message in ((no_entries, "offsets"), (rows, "values"), (merging, "node 7")):
        with pytest.raises(ValueError, match=message):
            fg.Graph.from_sparse(matrix)


@pytest.mark.parametrize(
    "data",
    [
        np.array([3.0, 2.0, 1.0])[::-1],
        np.array([1, 2, 3], ">f8"),
        np.array([1, 2, 3], np.longdouble),
        np.array([1, 2, 2**24 + 1]),
        np.frombuffer(b"\0" + np.arange(3.0).tobytes(), offset=1),
    ],
    ids=["reversed", "big-endian", "long double", "large integers", "misaligned and read-only"],
)
def test_scipy_values_of_any_form_are_taken_exactly(data):
    matrix = scipy.sparse.coo_array(np.eye(3))
    matrix.data = data
    assert fg.Graph.from_sparse(matrix).values.tolist() == data.tolist()
