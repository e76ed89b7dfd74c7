"""Very large products and very long runs: `python bench/endurance.py large|long`."""

import argparse
import gc
import resource

import psutil
import torch

import fastgcn_ext as fg

NODES, WIDE, NARROW = 8_500_000, 256, 8
BLOCK = 1 << 12  # rows checked at a time
STEPS = 10_000
WAYS = ["edge_index", "cached=True", "Graph", "learnable weights"]


def large():
    """Row i of the matrix has a 1 and a -2. On small integers, bfloat16 is then exact."""
    sources = torch.stack([torch.randperm(NODES, dtype=torch.int32) for _ in range(2)])
    edges = torch.stack([sources.flatten(), torch.arange(NODES, dtype=torch.int32).repeat(2)])
    a = fg.Graph.from_edge_index(edges, torch.tensor([1.0, -2.0]).repeat_interleave(NODES), NODES)
    targets = sources.argsort(1).int()
    del edges
    for widths in ((WIDE, WIDE), (WIDE, NARROW), (NARROW, WIDE)):
        name = "a @ x" if widths == (WIDE, WIDE) else "GCNConv({}, {})".format(*widths)
        check_both_passes(a, sources, targets, *widths)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{name}: all of {NODES * WIDE:,} elements agree; peak {peak:.1f} GiB", flush=True)


def check_both_passes(a, sources, targets, in_width, out_width):
    x = torch.empty(NODES, in_width, dtype=torch.bfloat16).random_(-2, 3).requires_grad_()
    layer, weight = None, None
    if in_width != out_width:
        layer = fg.nn.GCNConv(in_width, out_width, normalize=False, bias=False).bfloat16()
        weight = torch.zeros(in_width, out_width)
        weight[-NARROW:, -NARROW:] = torch.eye(NARROW)
        layer.lin.weight.data.copy_(weight.t())
    out = a @ x if layer is None else layer(x, a)

    d_weight = torch.zeros(out_width, in_width, dtype=torch.float64)
    for found, product in checked_blocks(out, x, sources, weight):
        if layer is not None:
            d_weight += found.t() @ product
    if layer is None:  # whose backward pass needs no x, and has no room for it
        x.data = x.new_zeros(()).expand(x.shape)
    (d_x,) = torch.autograd.grad(out, x, out.detach(), retain_graph=True)
    for _ in checked_blocks(d_x, out, targets, weight if weight is None else weight.t()):
        pass
    if layer is not None:
        del d_x
        (found,) = torch.autograd.grad(out, layer.lin.weight, out.detach())
        torch.testing.assert_close(found.double(), d_weight, rtol=2**-7, atol=1)


def checked_blocks(result, x, sources, weight):
    """Each block of a result, once it is known to be right, and the sparse product behind it."""
    for rows, found in zip(sources.split(BLOCK, 1), result.detach().split(BLOCK), strict=True):
        first, second = (x.detach().index_select(0, half) for half in rows)
        product, found = first.sub_(second, alpha=2).float(), found.float()
        if not torch.equal(found, product if weight is None else product @ weight):
            raise AssertionError("a result differs from its formula")
        yield found, product


def training(way):
    """A function that takes a step on a new graph of the given size."""
    cached = way == "cached=True"
    first, second = fg.nn.GCNConv(8, 16, cached=cached), fg.nn.ChebConv(16, 4, 3, cached=cached)
    optimizer = torch.optim.SGD([*first.parameters(), *second.parameters()], 0.01)

    def step(nodes):
        graph = torch.randint(nodes, (2, 5 * nodes)), torch.rand(5 * nodes) + 0.1
        graph[1].requires_grad_(way == "learnable weights")
        if way == "Graph":
            graph = (fg.Graph.from_edge_index(*graph, nodes),)
        optimizer.zero_grad()
        second(first(torch.randn(nodes, 8), *graph).relu(), *graph).square().mean().backward()
        optimizer.step()

    return step


def live_tensors():
    """Garbage that has not been collected counts too."""
    return sum(type(thing) is torch.Tensor for thing in gc.get_objects())


def long():
    for collects in (False, True):
        (gc.enable if collects else gc.disable)()
        for way in WAYS:
            fg.clear_cache()
            step, marks = training(way), []
            for number, nodes in enumerate(torch.randint(10, 500, (STEPS,)).tolist(), start=1):
                step(nodes)
                if number in (STEPS // 10, STEPS):
                    resident = psutil.Process().memory_info().rss / 2**20
                    marks.append(f"step {number:,}: {resident:.0f} MiB, {live_tensors()} tensors")
            print(
                f"{way:18} collector {'on' if collects else 'off':4}", *marks, sep="   ", flush=True
            )


if __name__ == "__main__":
    checks = {"large": large, "long": long}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    torch.manual_seed(0)
    checks[parser.parse_args().check]()
