"""Schedules, the default ones included, keep what a script means."""

import numpy as np
import pytest

from support import assert_close, random_array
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


PRODUCT = """
def f(x: float32[m, 24], w: float32[24, 40]):
    y = output_tensor((m, 40), "float32")
    for i in range(m):
        for j in range(40):
            for k in range(24):
                y[i, j] += x[i, k] * w[k, j]
    return y
"""

CENTRE = """
def f(x: float32[b, m, n]):
    y = output_tensor((b, m, n), "float32")
    for h in range(b):
        for i in range(m):
            total = 0.0
            for k in range(n):
                total += x[h, i, k]
            for j in range(n):
                y[h, i, j] = x[h, i, j] - total
    return y
"""


def scheduled(tenon, path):
    return tenon("opt", path, "--passes", "apply-schedules").stdout


@pytest.mark.parametrize(
    ("step", "loop"),
    [
        ("cache_read(y, w, at=j.o)", "w.packed.j.i in vectorize(16)"),
        ("cache_read(y, x, at=j.o)", "x.packed.k in vectorize(24)"),
        ("transform_layout(w, lambda k, j: (j // 16, k, j % 16))", "w.packed.i2 in vectorize(16)"),
        ("transform_layout(w, lambda k, j: (j, k))", "w.packed.i1 in range(24)"),
    ],
)
def test_a_trace_with_vectors_packs_neighbours_in_vectors(tenon, step, loop):
    tiled = ['split(j, 16, tail="pad")', "reorder(j.o, i, k, j.i)", step]
    assert loop in scheduled(tenon, write(tenon, PRODUCT, *tiled, "vectorize(j.i)"))
    assert "vectorize" not in scheduled(tenon, write(tenon, PRODUCT, *tiled))


def test_threads_reach_the_copies_of_a_fused_loop_unless_the_trace_chooses(tenon):
    steps = ["fuse(h, i)", "parallel(h.fused)"]
    assert "y.h in parallel(b)" in scheduled(tenon, write(tenon, CENTRE, *steps))
    steps.append('choose("parallel", [0, 1], 0)')
    assert "y.h in range(b)" in scheduled(tenon, write(tenon, CENTRE, *steps))


def test_a_small_layout_may_be_any_that_is_one_to_one(tenon):
    text = PRODUCT.replace("m", "5")
    path = write(
        tenon,
        text,
        "transform_layout(w, lambda k, j: (k, j ^ k % 16))",
        "transform_layout(y, lambda i, j: (i, (i + j) % 40))",
    )
    check(tenon, path, text, {"x": random_array(5, 24), "w": random_array(24, 40)})
    path = write(tenon, text, "transform_layout(w, lambda k, j: (k, (k + j) % 39))")
    assert "not one-to-one" in tenon.error("run", path)


def test_a_trace_finds_a_loop_whose_name_a_size_of_the_caller_has(tenon):
    path = write(tenon, CENTRE, "split(i, 4)", "unroll(i.i)", "split(y.i, 2)", "vectorize(j)")
    caller = "def main(x: float32[2, i, 8], unread: float32[j]):\n    return f(x)\n"
    path.write_text(path.read_text() + caller)
    module = scheduled(tenon, path)
    for loop in ["i_.i in unroll(4)", "y.i_.i in range(2)", "j_ in vectorize(8)"]:
        assert loop in module
