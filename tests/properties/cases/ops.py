"""The ops in `torch.ops.fastgcn`."""

import torch
from properties import reference
from properties.cases.functions import convolution_inputs, term_count
from properties.problems import Problem, case

OPS = torch.ops.fastgcn


@case("ops.product")
def op_product(draw):
    edges, x = draw.edges(), draw.features()
    rows, flip = draw.nodes + draw.choose("more rows", [0, 0, 2]), draw.flag("transposed")
    alpha, beta = draw.choose("alpha", [1.0, -0.5]), draw.choose("beta", [1.0, -2.0])
    optional = {
        "diagonal": draw.floats(rows) if rows == draw.nodes else None,
        "z": draw.features(x.size(-1), rows),
        "w": draw.features(x.size(-1), rows),
        "bias": draw.floats(x.size(-1)),
    }
    optional = {name: value if draw.flag(name) else None for name, value in optional.items()}

    def formula(t, reading):
        a = reference.entries(reading, t.edges.flip(0) if flip else t.edges, t.values, rows)
        out = alpha * ((a if t.diagonal is None else a.with_diagonal(t.diagonal)) @ t.x)
        addends = zip((beta, 1, 1), (t.z, t.w, t.bias), strict=True)
        return out + sum(factor * addend for factor, addend in addends if addend is not None)

    return Problem(
        {"x": x, "edges": edges, "values": draw.entry_values(edges), **optional},
        lambda t: OPS.product(
            t.edges, t.values, t.x, rows, flip, t.diagonal, alpha, t.z, beta, t.w, t.bias
        ),
        formula,
    )


@case("ops.edge_dot")
def op_edge_dot(draw):
    x = draw.features()
    g = draw.features(x.size(-1), draw.nodes + draw.choose("more rows", [0, 2]))
    w = draw.floats(draw.entries).to(torch.promote_types(x.dtype, torch.float32))

    def formula(t, reading):
        sources, targets = t.edges.long()
        products = t.g[..., targets, :] * t.x[..., sources, :]
        return products.movedim(-2, 0).flatten(1).sum(1) + (0 if t.w is None else t.w)

    return Problem(
        {"x": x, "g": g, "edges": draw.edges(), "w": w if draw.flag("w") else None},
        lambda t: OPS.edge_dot(t.edges, t.g, t.x, t.w),
        formula,
        widens=True,
    )


@case("ops.spmm", "ops.cheb_basis", "ops.cheb_filter", "ops.gcn_conv", "ops.cheb_conv")
def op_functions(draw):
    count = term_count(draw)
    inputs, edges = convolution_inputs(draw, count), draw.edges()
    formulas = {
        "spmm": (lambda a, x: a @ x, lambda t: ()),
        "cheb_basis": (reference.basis, lambda t: (count,)),
        "cheb_filter": (reference.cheb_filter, lambda t: (t.coefficients,)),
        "gcn_conv": (reference.gcn_conv, lambda t: (t.weight[0], t.bias)),
        "cheb_conv": (reference.cheb_conv, lambda t: (t.weight, t.bias)),
    }
    name = draw.choose("op", formulas)
    formula, others = formulas[name]
    inputs |= {"edges": edges, "values": draw.entry_values(edges)}
    return Problem(
        {**inputs, "coefficients": draw.weight(count)},
        lambda t: getattr(OPS, name)(t.edges, t.values, t.x, *others(t)),
        lambda t, reading: formula(
            reference.entries(reading, t.edges, t.values, draw.nodes), t.x, *others(t)
        ),
    )
