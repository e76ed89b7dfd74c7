import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
import torch
from algebra import assert_near, dense, dense_of, random_edges, random_operator
from cloning import CLONES

import fastgcn_ext as fg


def test_an_edge_goes_from_source_to_target(device):
    g = fg.Graph.from_edge_index(torch.tensor([[0, 0, 0], [2, 1, 1]])).to(device)
    assert (g.shape, g.nnz, g.device.type) == ((3, 3), 3, device.type)
    assert g.to_scipy().toarray().tolist() == [[0, 0, 0], [2, 0, 0], [1, 0, 0]]
    assert g.t().to_scipy().toarray().tolist() == [[0, 2, 1], [0, 0, 0], [0, 0, 0]]
    assert (g @ torch.tensor([1.0, 10, 100], device=device)).tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    "convert",
    [
        torch.Tensor.to_sparse_coo,
        torch.Tensor.to_sparse_csr,
        torch.Tensor.to_sparse_csc,
        scipy.sparse.coo_matrix,
        scipy.sparse.csr_array,
        scipy.sparse.csc_array,
        lambda matrix: scipy.sparse.lil_array(matrix.numpy()),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float64, torch.int8, torch.bool])
def test_from_sparse(convert, dtype):
    matrix = (3 * torch.rand(4, 7)).floor().to(dtype)
    g = fg.Graph.from_sparse(convert(matrix))
    assert (g.shape, g.nnz) == ((4, 7), matrix.count_nonzero())
    assert torch.equal(g @ torch.eye(7), matrix.float())
    assert torch.equal(g.t() @ torch.eye(4), matrix.t().float())


def test_a_graph_owns_its_indices_and_fixed_values():
    edges, values = random_edges(6, 20).int(), torch.rand(20)
    g, expected = fg.Graph.from_edge_index(edges, values, 6), dense(edges, values, (6, 6))
    for tensor in (edges, values, g.edge_index, g.values):
        tensor.fill_(10**6)
    assert_near(g @ torch.eye(6), expected)


def test_learnable_values_are_read_on_every_call():
    edges, values = random_edges(6, 20), torch.nn.Parameter(torch.rand(20))
    g = fg.Graph.from_edge_index(edges, values, 6)
    for _ in range(2):
        with torch.no_grad():
            values.mul_(2).add_(torch.rand(20))
            fresh = fg.Graph.from_edge_index(edges, values.detach(), 6)
            assert_near(fg.gcn_norm(g) @ torch.eye(6), dense_of(fg.gcn_norm(fresh)))
            assert_near(g.t() @ torch.eye(6), dense_of(fresh).t())


def test_with_values_follows_the_order_of_edge_index():
    l = random_operator(8, 30).t()
    values = torch.randn(l.nnz)
    assert_near(l.with_values(values) @ torch.eye(8), dense(l.edge_index, values, l.shape))


@pytest.mark.parametrize("improved", [False, True])
def test_gcn_norm_keeps_and_sums_self_loops(device, improved):
    edges, values = random_edges(12, 60, device), torch.rand(60, device=device)
    g, a = fg.Graph.from_edge_index(edges, values, 12), dense(edges, values, (12, 12))

    def normalised(a):
        a = a + torch.diag((a.diagonal() == 0) * (2.0 if improved else 1.0))
        scale = a.sum(1).rsqrt()
        return scale[:, None] * a * scale

    assert_near(dense_of(fg.gcn_norm(g, improved)), normalised(a))
    assert_near(dense_of(fg.gcn_norm(fg.gcn_norm(g, improved))), normalised(normalised(a)))


@pytest.mark.parametrize("normalization", ["sym", "rw", None])
def test_laplacians(device, normalization):
    edges = random_edges(12, 60, device)
    g, a = fg.Graph.from_edge_index(edges, None, 12), dense(edges, None, (12, 12)).fill_diagonal_(0)
    degrees, identity = a.sum(0), torch.eye(12, device=device)
    inverse = torch.where(degrees > 0, 1 / degrees, 0)
    expected = {
        "sym": identity - inverse.sqrt()[:, None] * a * inverse.sqrt(),
        "rw": identity - a * inverse,
        None: degrees.diag() - a,
    }[normalization]
    assert_near(dense_of(fg.laplacian(g, normalization)), expected)
    assert_near(dense_of(fg.scaled_laplacian(g, normalization, 3.0)), 2 * expected / 3 - identity)
    default = dense_of(fg.scaled_laplacian(g, normalization))
    assert_near(default, expected / expected.max() - identity)


@pytest.mark.parametrize("clone", CLONES)
def test_copies_hold_the_matrix_and_no_prepared_state(clone):
    l, x = random_operator(30, 100).t(), torch.randn(30, 3)
    l.node_ids = np.array([f"paper {i}" for i in range(30)])
    size = len(pickle.dumps(l))
    expected = l @ x
    assert len(pickle.dumps(l)) == pytest.approx(size, abs=16)  # storage keys vary in length
    assert torch.equal(clone(l) @ x, expected)
    assert clone(l).node_ids.tolist() == l.node_ids.tolist()


def test_format_1_stays_readable():
    state = {
        "format": 1,
        "edges": torch.tensor([[0], [1]], dtype=torch.int32),
        "shape": (2, 2),
        "values": torch.tensor([3.0]),
        "diagonal": torch.tensor([1.0, 2.0]),
        "transposed": True,
        "node_ids": ([7, 9], "<i8"),
    }
    g = object.__new__(pickle.loads(b"cfastgcn_ext.graph.graph\nGraph\n."))
    g.__setstate__(state)
    assert (g.to_scipy().toarray().tolist(), g.node_ids.tolist()) == ([[1, 3], [0, 2]], [7, 9])
    with pytest.raises(ValueError, match="names node 5"):
        g.__setstate__(state | {"edges": torch.tensor([[0], [5]])})
    with pytest.raises(ValueError, match="upgrade"):
        g.__setstate__(state | {"format": 2})


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([[0, 3], [1, 1]], None, 3), ValueError, "names node 3, but there are 3 nodes"),
        (([[0, -1], [1, 1]],), ValueError, "names node -1"),
        (([[0, 2**32], [1, 1]], None, 3), ValueError, "names node 4294967296"),
        (([[0, 2**32], [1, 1]],), ValueError, "at most 2,147,483,646 nodes"),
        (([[0.0], [1.0]],), TypeError, "edge_index must be int64 or int32"),
        (([[0, 1, 2]],), ValueError, r"edge_index must have shape \[2, E\]"),
        (([[0], [1]], torch.ones(2)), ValueError, r"edge_weight must have shape \[1\]"),
        (([[0], [1]], None, -1), ValueError, "num_nodes must be at least 0"),
    ],
)
def test_bad_edges_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        fg.Graph.from_edge_index(torch.tensor(arguments[0]), *arguments[1:])


@pytest.mark.parametrize(
    ("offsets", "columns"), [([0, 3, 2], [0, 1]), ([0, 1, 5], [0, 1]), ([0, 1, 2], [0, 2])]
)
def test_malformed_csr_is_refused(offsets, columns):
    matrix = torch.sparse_csr_tensor(offsets, columns, [1.0, 1.0], (2, 2), check_invariants=False)
    with pytest.raises(ValueError, match=r"offsets that rise|names node 2"):
        fg.Graph.from_sparse(matrix)


def test_import_loads_nothing_heavier_than_torch():
    heavy = ["scipy", "pandas", "torch_geometric", "typer", "torch._dynamo"]
    code = (
        "import sys, torch, fastgcn_ext as fg;"
        "fg.nn.GCNConv(2, 2)(torch.eye(2), torch.tensor([[0], [1]])).sum().backward();"
        f"print([name for name in {heavy} if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("form", ["column", "with a diagonal", "COO", "uncoalesced COO", "CSR"])
@pytest.mark.parametrize("update", ["in place", "through data"])
def test_a_graph_never_computes_with_an_outdated_parameter(form, update):
    edges, x = torch.tensor([[0, 1, 2], [1, 2, 0]]), torch.randn(3, 2)
    coo = torch.sparse_coo_tensor(edges, torch.rand(3), (3, 3), check_invariants=True)
    start, build = {
        "column": (torch.rand(3, 1), lambda p: fg.Graph.from_edge_index(edges, p)),
        "with a diagonal": (
            torch.rand(6),
            fg.gcn_norm(fg.Graph.from_edge_index(edges)).with_values,
        ),
        "COO": (coo.coalesce(), fg.Graph.from_sparse),
        "uncoalesced COO": (coo, fg.Graph.from_sparse),
        "CSR": (coo.to_sparse_csr(), fg.Graph.from_sparse),
    }[form]
    graph = build(parameter := torch.nn.Parameter(start))
    with torch.no_grad():
        if update == "in place":
            parameter.mul_(2)
        else:
            parameter.data = 2 * parameter.data
        for use in (lambda g: g @ x, lambda g: g.t() @ x, lambda g: fg.laplacian(g, None) @ x):
            expected = use(build(parameter))
            if "COO" in form or (update == "through data" and form != "CSR"):
                with pytest.raises(ValueError, match="build it anew"):
                    use(graph)
            else:
                assert_near(use(graph), expected)
