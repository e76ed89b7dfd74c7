"""The functions that make or describe a graph, against their definitions."""

import math

import numpy as np
import torch
from algebra import assert_near, dense, dense_of
from properties import reference
from properties.cases.functions import LAYOUTS, NORMALIZATIONS, sparse
from properties.cases.signals import entries_of, fixed_graph
from properties.draws import for_examples
from properties.layouts import LAYOUTS as MEMORY_LAYOUTS
from properties.problems import covers

import fastgcn_ext as fg


@covers("Graph.shape", "Graph.nnz", "Graph.device", "Graph.dtype", "Graph.to_scipy")
def test_a_graph_reports_what_it_was_given_in_any_format():
    def check(draw):
        draw.at_most(300)
        edges, values, shape = draw.edges(), draw.edge_weights(), (draw.nodes,) * 2
        g, matrix = fg.Graph.from_edge_index(edges, values, draw.nodes), dense(edges, values, shape)
        assert (g.shape, g.nnz, g.device, g.dtype) == (
            shape,
            len(values),
            edges.device,
            values.dtype,
        )
        assert torch.equal(g.edge_index, edges.long())
        assert torch.equal(g.values, values)
        in_scipy = g.to_scipy()
        assert_near(torch.from_numpy(in_scipy.toarray()), matrix, 64)
        converted = in_scipy.asformat(
            draw.choose("format", ["coo", "csr", "csc", "bsr", "lil", "dok"])
        )
        assert np.array_equal(dense_of(fg.Graph.from_sparse(converted)), in_scipy.toarray())
        in_torch = sparse(edges, values.double(), shape, draw.choose("layout", LAYOUTS))
        assert_near(dense_of(fg.Graph.from_sparse(in_torch)), matrix, 64)

    for_examples(36, check)


@covers("lambda_max", "spectral.lambda_max")
def test_lambda_max_lies_within_one_percent_above_the_spectrum():
    def check(draw):
        draw.at_most(300, least=1)
        g, kind = fixed_graph(draw), draw.choose("normalization", NORMALIZATIONS)
        g = g.with_values(g.values.double() * draw.choose("scale", [1, 1e-200, 1e200]))
        l = reference.laplacian(entries_of(g, reference.Reading()), kind and "sym").dense()
        true = float(torch.linalg.eigvalsh(l)[-1])
        assert true * (1 - 1e-12) <= fg.lambda_max(g, kind) <= 1.0101 * true

    for_examples(27, check)


@covers("spectral.wavelet_bank")
def test_a_wavelet_bank_keeps_its_shape_at_any_scale():
    def check(draw):
        top, scales = 10 ** draw.random.uniform(-30, 30), draw.choose("scales", [1, 4, 9])
        shares = torch.rand(draw.nodes, dtype=torch.float64)
        gains = fg.spectral.wavelet_bank(top, scales)(top * shares)
        assert gains.shape == (scales + 1, draw.nodes)
        assert_near(gains, fg.spectral.wavelet_bank(1.0, scales)(shares), 4096)

    for_examples(9, check)


@covers("knn_graph")
def test_knn_graph_joins_each_point_to_its_nearest():
    def check(draw):
        draw.at_most(300, least=2)
        points = draw.floats(draw.nodes, draw.choose("dimensions", [1, 2, 3, 40]))
        points = MEMORY_LAYOUTS[draw.choose("layout", MEMORY_LAYOUTS)](points)
        k = min(draw.choose("k", [1, 2, 8, 300]), draw.nodes - 1)
        g = fg.knn_graph(points, k, sigma=20.0)
        distances = (points.double() - points.double()[:, None]).norm(dim=-1)
        kth = distances.fill_diagonal_(math.inf).kthvalue(k, keepdim=True).values
        a, slack = dense_of(g), 1e-12
        assert g.nnz == a.count_nonzero()
        assert_near(a, torch.exp(-((distances / 20) ** 2)).where(a != 0, 0), 64)
        # Ties may go either way.
        assert torch.equal(a != 0, a.t() != 0)
        assert a[distances < kth - slack].all()
        assert not a[distances > torch.maximum(kth, kth.t()) + slack].any()
        assert (((a != 0) & (distances <= kth + slack)).sum(1) >= k).all()

    for_examples(36, check)


@covers("coarsen")
def test_each_coarse_graph_sums_the_weights_between_its_clusters():
    def check(draw):
        draw.at_most(300)
        edges, values = draw.edges(), draw.edge_weights()
        g, levels = (
            fg.Graph.from_edge_index(edges, values, draw.nodes),
            draw.choose("levels", [0, 2]),
        )
        tree = fg.coarsen(g, levels, seed=draw.random.randrange(2**64))
        assert len(tree.clusters(0).unique()) == draw.nodes
        for level, (coarse, real) in enumerate(zip(tree.graphs, tree.real, strict=True)):
            clusters = tree.clusters(level)
            assert len(real) == len(tree.real[0]) >> level
            assert torch.equal(clusters.unique(), real.nonzero()[:, 0])
            expected = dense(clusters[edges], values, coarse.shape)
            assert_near(dense_of(coarse).float(), expected)

    for_examples(27, check)
