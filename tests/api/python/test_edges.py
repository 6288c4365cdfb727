"""Operators and library functions against PyTorch, at zero, at branch points and at extremes."""

import itertools
import re
import unittest
from math import inf

import heed
import numpy as np
from harness import MODELS

try:
    import torch
    import torch.nn.functional as F
except ModuleNotFoundError:
    raise unittest.SkipTest("PyTorch is not installed") from None

SIZES = [0, 1e-30, 1e-8, 1e-3, 0.5, 1, 2, 4, 9, 19.99, 20, 20.01, 50, 87, 100, 1e4, 1e9, 1e18]
POINTS = [sign * size for size in SIZES for sign in (1, -1)]
HUGE = [*POINTS, 3e38, -3e38]
ALL = [*HUGE, inf, -inf]
FEW = [0, 0.5, -0.5, 1, -1, 2, -2, 3, 7, -7]
NOT_ZERO = [point for point in [*FEW, 1e-8, 0.1, 1e8, -1e8, 1e9, 1e15] if point]
VECTORS = [[0, 0, 0], [1, 1, -2], [-1e4, 0, 1e4], [-inf, 1, 1], [-3.4e38] * 3, [88, 89, 90]]


def truth(compare):
    return lambda *xs: compare(*xs).float() + 0 * sum(xs)


# The expression, its twin in PyTorch, and the points for each argument.
TABLE = [
    ("-x", torch.neg, ALL),
    ("abs(x)", torch.abs, ALL),
    ("floor(x)", torch.floor, ALL),
    ("exp(x)", torch.exp, ALL),
    ("expm1(x)", torch.expm1, ALL),
    ("log(x)", torch.log, ALL),
    ("log1p(x)", torch.log1p, [*POINTS, 1e38, inf, -inf]),
    ("sqrt(x)", torch.sqrt, ALL),
    ("tanh(x)", torch.tanh, ALL),
    ("sigmoid(x)", torch.sigmoid, ALL),
    ("erf(x)", torch.erf, ALL),
    ("sin(x)", torch.sin, ALL),
    ("cos(x)", torch.cos, ALL),
    ("relu(x)", F.relu, ALL),
    ("leaky_relu(x)", F.leaky_relu, ALL),
    ("elu(x)", F.elu, ALL),
    ("elu(x, 2)", lambda x: F.elu(x, 2), ALL),
    ("gelu(x)", F.gelu, POINTS),
    ("silu(x)", F.silu, HUGE),
    ("softplus(x)", F.softplus, ALL),
    ("log_sigmoid(x)", F.logsigmoid, ALL),
    ("clamp(x, -1, 2)", lambda x: x.clamp(-1, 2), ALL),
    ("stop_gradient(x) * x", lambda x: x.detach() * x, POINTS),
    *((f"x ^ {n}", lambda x, n=n: x**n, FEW) for n in (0, 1, 2, 3, 4, 5, -1, -2, 0.5, 1.5, -0.5)),
    ("x + y", torch.add, ALL, ALL),
    ("x - y", torch.sub, ALL, ALL),
    ("x * y", torch.mul, POINTS, POINTS),
    ("x / y", torch.div, NOT_ZERO + [0], NOT_ZERO + [0]),
    ("x % y", torch.remainder, NOT_ZERO + [0], NOT_ZERO),
    ("pow(x, y)", torch.pow, FEW, FEW),
    ("max(x, y)", torch.maximum, ALL, ALL),
    ("min(x, y)", torch.minimum, ALL, ALL),
    ("where(x > y, x, 2 * y)", lambda x, y: torch.where(x > y, x, 2 * y), FEW, FEW),
    ("x < y", truth(torch.lt), FEW, FEW),
    ("x <= y", truth(torch.le), FEW, FEW),
    ("x >= y", truth(torch.ge), FEW, FEW),
    ("x == y", truth(torch.eq), FEW, FEW),
    ("x != y", truth(torch.ne), FEW, FEW),
    ("x and y", truth(torch.logical_and), FEW, FEW),
    ("x or y", truth(torch.logical_or), FEW, FEW),
    ("not x", truth(torch.logical_not), FEW),
    ("sum(x)", lambda x: x.sum(1), VECTORS),
    ("mean(x)", lambda x: x.mean(1), VECTORS),
    ("max(x)", lambda x: x.amax(1), VECTORS),
    ("min(x)", lambda x: x.amin(1), VECTORS),
    ("softmax(x)[1]", lambda x: x.softmax(1)[:, 1], VECTORS),
    ("log_softmax(x)[1]", lambda x: x.log_softmax(1)[:, 1], VECTORS),
    # PyTorch's own logsumexp has the slope exp(x - result), which rounding spoils for a huge x.
    ("logsumexp(x)", lambda x: x[:, 1] - x.log_softmax(1)[:, 1], VECTORS),
    ("position(argmax(x))", lambda x: x.argmax(1) + 0 * x[:, 1], VECTORS),
]


class Edges(unittest.TestCase):
    def check(self, expression, twin, domains, axes):
        columns = [np.float32(each) for each in zip(*itertools.product(*domains), strict=True)]
        names = "xy"[: len(columns)]
        inputs = ", ".join(f"{name}: {axes}" for name in names)
        model = heed.compile(f"fn f({inputs}) {{ return {expression} }}", fn="f", threads=1)
        slopes = model.value_and_grad(*columns)[1]
        tensors = [torch.tensor(column, requires_grad=True) for column in columns]
        values = twin(*tensors)
        values.sum().backward()
        # Heed flushes denormals. PyTorch or Heed brings these near 0 by subtracting.
        floor = 1e-6 if re.match(r"sin|cos|g?elu|log_softmax|softmax", expression) else 2e-38
        np.testing.assert_allclose(model(*columns), values.detach(), rtol=2e-5, atol=floor)
        for name, tensor in zip(names, tensors, strict=True):
            slope = slopes.get(name, np.zeros_like(tensor.grad))
            np.testing.assert_allclose(slope, tensor.grad, rtol=2e-5, atol=1e-6, err_msg=name)

    def test_values_and_slopes(self):
        for expression, twin, *domains in TABLE:
            for axes in ["[3]", "[S]"] if domains == [VECTORS] else ["[]"]:
                with self.subTest(f"{expression} on {axes}"):
                    self.check(expression, twin, domains, axes)

    def test_the_table_has_every_library_function(self):
        names = re.findall(r"^fn (\w+)\(x", (MODELS / "lib/functions.heed").read_text(), re.M)
        tested = {expression.partition("(")[0] for expression, *_ in TABLE}
        self.assertLessEqual(set(names), tested)

    def test_a_wholly_masked_softmax_gives_zeros_on_any_axis(self):
        for axes in ["[3]", "[S]"]:
            text = f"fn f(x: {axes}) {{ return softmax(where(x > 0, x, -inf)) * x }}"
            model, x = heed.compile(text, fn="f"), -np.ones(3, "f")
            np.testing.assert_array_equal(model(x), 0)
            np.testing.assert_array_equal(model.value_and_grad(x)[1]["x"], 0)

    def test_a_tensors_negative_bit_counts(self):
        x = torch.tensor([[1 + 2j, 3 + 4j]]).conj().imag
        text = "fn f(x: [T]) { return x * 1 }"
        for function in [heed.compile(text, fn="f"), heed.torch.module(text, fn="f")]:
            self.assertEqual(function(x).tolist(), [[-2, -4]])
