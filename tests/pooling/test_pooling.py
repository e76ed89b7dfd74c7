import pytest
import torch
from algebra import DTYPES, assert_same_function
from shapes import random_undirected

import fastgcn_ext as fg


@pytest.fixture
def real(device):
    """A finest level on which some groups of two and of four are wholly fake."""
    real = fg.coarsen(random_undirected(40, 50), 3).real[0].to(device)
    assert not real.view(-1, 4).any(1).all()
    return real


def by_cluster(x, real, size, reduce):
    groups = zip(x.split(size, -2), real.split(size), strict=True)
    return torch.stack(
        [reduce(xs[..., keep, :], -2) if keep.any() else 0 * xs.sum(-2) for xs, keep in groups], -2
    )


@pytest.mark.parametrize("batch", [(), (3,), (2, 2)])
@pytest.mark.parametrize("size", [1, 2, 4, 8])
@pytest.mark.parametrize(
    ("layer", "reduce"), [(fg.nn.MaxPool, torch.amax), (fg.nn.MeanPool, torch.mean)]
)
def test_pools_reduce_the_real_nodes(layer, reduce, size, batch, real):
    # All negative, so that a fake node's zero would win.
    x = (-1 - torch.rand(*batch, len(real), 5, device=real.device)).requires_grad_()
    assert_same_function(layer(real, size), lambda x: by_cluster(x, real, size, reduce), [x])


@pytest.mark.parametrize("layer", [fg.nn.MaxPool, fg.nn.MeanPool])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("junk", [1e4, float("inf"), float("nan")])
def test_whatever_lies_at_fake_nodes_is_ignored(layer, dtype, junk, real):
    x = torch.full((len(real), 3), 40_000, dtype=dtype, device=real.device)
    expected = x[::4] * real[::4, None]
    assert torch.equal(layer(real, 4)(x.masked_fill(~real[:, None], junk)), expected)


def test_unpooling_gives_each_node_its_cluster_and_pooling_undoes_it():
    tree = fg.coarsen(random_undirected(40, 50), 3)
    coarse = torch.randn(2, len(tree.real[2]), 3) * tree.real[2][:, None]
    fine = fg.nn.Unpool(tree.real[0], 4)(coarse)
    assert torch.equal(fine, tree.permute(coarse[:, tree.clusters(2)]))
    assert torch.equal(fg.nn.MaxPool(tree.real[0], 4)(fine), coarse)


@pytest.mark.parametrize("layer", [fg.nn.MaxPool, fg.nn.MeanPool])
def test_an_empty_batch(layer, real):
    x = torch.ones(0, len(real), 3, device=real.device)
    assert layer(real)(x).shape == (0, len(real) // 2, 3)


@pytest.mark.parametrize("layer", [fg.nn.MaxPool, fg.nn.MeanPool, fg.nn.Unpool])
def test_a_used_layer_follows_a_loaded_mask_and_compiles(layer, real):
    used, other = layer(real, 4), layer(real.flip(0), 4)
    x = torch.randn(len(real) // (4 if layer is fg.nn.Unpool else 1), 3, device=real.device)
    with torch.inference_mode():
        assert not torch.equal(used(x), other(x))
    used.load_state_dict(other.state_dict())
    assert torch.equal(used(x.requires_grad_()), other(x))
    torch.testing.assert_close(torch.compile(used, fullgraph=True, backend="eager")(x), other(x))


def test_refuses_bad_input():
    real = torch.ones(12, dtype=torch.bool)
    with pytest.raises(ValueError, match="power of two"):
        fg.nn.MaxPool(real, 3)
    with pytest.raises(ValueError, match="more levels"):
        fg.nn.MaxPool(real, 8)
    with pytest.raises(TypeError, match="booleans"):
        fg.nn.MaxPool(real.float())
    with pytest.raises(ValueError, match=r"\[\.\.\., 6, F\]"):
        fg.nn.Unpool(real)(torch.ones(12, 1))
