"""A call of the public interface beside its formula, and the ways to run and compare the two."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace

import torch
from properties.reference import Reading

CASES = {}
COVERED = set()

# Fixed edge weights take the fused nodes; the other modes compose the two primitives.
MODES = ["fused", "fused", "learnable", "create_graph", "torch.func"]
_ROUNDINGS = {torch.float64: 4096, torch.float32: 512, torch.float16: 12, torch.bfloat16: 12}


@dataclass
class Problem:
    """`call(t)` and `formula(t, reading)` take the inputs as attributes of t."""

    inputs: dict
    call: Callable
    formula: Callable
    fixed: tuple = ()  # floating inputs that have no gradient
    transforms: bool = True  # whether `call` can run under torch.func
    widens: bool = False  # whether half types give a float32 result
    only_finite: bool = False  # whether the formula holds for finite inputs alone


def case(*names):
    """Registers a function from a `Draw` to a `Problem`, which exercises these public names."""

    def register(make):
        CASES[make.__name__] = make
        COVERED.update(names)
        return make

    return register


def covers(*names):
    """Marks a test as the case of public names that have no formula."""
    COVERED.update(names)
    return lambda test: test


class Trial:
    """A problem, with the mode that it runs in and the inputs that get a gradient."""

    def __init__(self, name, draw, modes=MODES):
        self.problem = problem = CASES[name](draw)
        self.inputs = {key: value for key, value in problem.inputs.items() if value is not None}
        modes = [mode for mode in modes if problem.transforms or mode != "torch.func"]
        self.dtype, self.mode = draw.dtype, draw.choose("mode", modes)
        self.floating = [key for key, value in self.inputs.items() if value.is_floating_point()]
        free = [key for key in self.floating if key not in problem.fixed]
        self.learnt = [key for key in free if key != "values" and draw.random.random() < 0.75]
        if "values" in free and self.mode in ("learnable", "torch.func"):
            self.learnt.append("values")
        draw.choices["learnt"] = self.learnt
        self.grad = None
        self.prepare_grad = lambda grad: grad

    def run(self, between=lambda inputs, out: None):
        """The result, as "out", and the gradients by name."""
        return self._differentiate(self.problem.call, self.inputs, self.mode, between)

    def expected(self, reading=None):
        """What `run` should have given."""
        inputs = {
            key: value.double() if key in self.floating else value
            for key, value in self.inputs.items()
        }
        formula = functools.partial(self.problem.formula, reading=reading or Reading())
        # Under a transform, torch's own max spreads a NaN further.
        return self._differentiate(formula, inputs, "torch.func" * (self.mode == "torch.func"))

    def _differentiate(self, function, inputs, mode, between=lambda inputs, out: None):
        def call(*leaves):
            given = {**inputs, **dict(zip(self.learnt, leaves, strict=True))}
            return function(SimpleNamespace(**{**self.problem.inputs, **given}))

        leaves = [inputs[key].detach() for key in self.learnt]
        if mode == "torch.func" and leaves:
            out, pull_back = torch.func.vjp(call, *leaves)
            gradients = pull_back(self._grad_for(out))
        else:
            out = call(*(leaf.requires_grad_() for leaf in leaves))
            result, grad = out.detach().clone(), self._grad_for(out)
            between(inputs, out)
            gradients = [torch.zeros_like(leaf) for leaf in leaves]
            if out.requires_grad:
                options = {"create_graph": mode == "create_graph", "materialize_grads": True}
                gradients = torch.autograd.grad(out, leaves, grad, **options)
            out = result
        found = zip(["out", *self.learnt], [out, *gradients], strict=True)
        return {key: value.detach() for key, value in found}

    def _grad_for(self, out):
        if self.grad is None:
            self.grad = self.prepare_grad(torch.randn(out.shape).to(out.dtype))
        return self.grad.to(out.dtype)

    def assert_near(self, actual, expected):
        """Within some roundings of the largest element, or of 1, which is the inputs' scale."""
        for key, wanted in expected.items():
            found, wanted = actual[key].double(), wanted.double()
            finite = wanted[wanted.isfinite()]
            scale = max(float(finite.abs().max()) if finite.numel() else 0, 1)
            torch.testing.assert_close(
                found,
                wanted,
                rtol=0,
                atol=_ROUNDINGS[self.dtype] * torch.finfo(self.dtype).eps * scale,
                equal_nan=True,
                msg=lambda message, key=key: f"{key}: {message}",
            )
