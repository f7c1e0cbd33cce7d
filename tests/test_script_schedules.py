"""Schedules, the default ones included, keep what a script means."""

import numpy as np
import pytest

from support import assert_close
from support.emulator import emulate

WINDOW = """
def f(x: float32[n], w: float32[3]):
    y = output_tensor((n,), "float32")
    for i in range(n):
        for r in range(3):
            if 0 <= i + r - 1 < n:
                y[i] += x[i + r - 1] * {}
    return y
"""

SUM = """
def f(x: float32[n]):
    y = output_tensor((1,), "float32")
    for k in range(n):
        y[0] += x[k] * {}
    return y
"""

X = np.arange(1, 6, dtype="float32")


def write(tenon, text, *steps):
    path = tenon.folder / "f.tns"
    trace = "with schedule(f):\n" + "".join(f"    {step}\n" for step in steps)
    path.write_text(text + trace if steps else text)
    return path


def check(tenon, path, text, inputs, *flags):
    assert_close(tenon.run(path, inputs, *flags)["output0"], emulate(text, inputs)[0])


def test_a_factor_that_only_its_test_keeps_finite_is_not_multiplied_by_a_border(tenon):
    text = WINDOW.format("(w[r] / (i + r))")
    check(tenon, write(tenon, text), text, {"x": X, "w": X[:3]})
    assert "would replace no test" in tenon.error("run", write(tenon, text, "pad(y, x)"))


@pytest.mark.parametrize("factor", ["(1.0 / (n - k))", "sqrt(n - 1 - k)", "exp(k * 16.0)"])
def test_nor_is_it_computed_for_more_iterations(tenon, factor):
    path = write(tenon, SUM.format(factor), "pad(y, [k], [4])")
    assert "would change the result" in tenon.error("run", path)


def test_below_level_2_a_border_meets_no_infinite_weight(tenon):
    text = WINDOW.format("w[r]")
    weights = np.array([np.inf, 1, 1], "float32")
    check(tenon, write(tenon, text), text, {"x": X, "w": weights}, "-O1")
