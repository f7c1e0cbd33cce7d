"""Loops that scan and stack rows in place, as graph functions write them."""

import json

import numpy as np
import pytest

from support import assert_close, random_array

SCANS = """
table: float32[3, 2] = [1, 2, 3, 4, 5, 6]

def main(xs: float32[n, 5, 19], ys: float32[19, m], h: float32[5, 19]):
    states = []
    sums = []
    unused = []
    for t, (x, y) in enumerate(zip(xs[::-1], ys.T)):
        h = tanh(h + x * y)
        states.append(h)
        unused.append(-h)
        inner = []
        for row in table:
            inner.append(ReduceSum(h, keepdims=0) * row + t)
        sums.append(inner)
    squares = []
    for i in range(n - 2):
        squares.append(i * i)
    return h, states, sums, squares
"""


def scans(xs, ys, h):
    states, sums = np.empty((0, 5, 19), np.float32), np.empty((0, 3, 2), np.float32)
    for t, (x, y) in enumerate(zip(xs[::-1], ys.T, strict=False)):
        h = np.tanh(h + x * y)
        states = np.concatenate([states, h[None]])
        table = np.arange(1, 7, dtype=np.float32).reshape(1, 3, 2)
        sums = np.concatenate([sums, h.sum() * table + t])
    return h, states, sums, np.arange(len(xs) - 2) ** 2


def write(tenon, text):
    path = tenon.folder / "program.tns"
    path.write_text(text)
    return path


@pytest.mark.parametrize("level", [pytest.param("-O0", marks=pytest.mark.slow), "-O3"])
def test_rows_in_and_rows_out(tenon, level):
    artifact = tenon.compile(write(tenon, SCANS), level)
    for n, m in [(0, 2), (1, 1), (4, 6), (7, 5)]:
        inputs = {"xs": random_array(n, 5, 19), "ys": random_array(19, m), "h": random_array(5, 19)}
        results = tenon.run(artifact, inputs)
        for i, expected in enumerate(scans(**inputs)):
            assert_close(results[f"output{i}"], expected)


def test_rows_are_not_copied(tenon):
    text = """
def main(xs: float32[4, 7, 16]):
    ys = []
    for x in Transpose(xs, perm=[1, 0, 2]):
        ys.append(Relu(x))
    return ys
"""
    artifact = tenon.compile(write(tenon, text))
    xs = random_array(4, 7, 16)
    assert_close(tenon.run(artifact, {"xs": xs})["output0"], xs.swapaxes(0, 1).clip(0))
    inputs = tenon.save_inputs({"xs": xs})
    report = json.loads(tenon("run", artifact, "--inputs", inputs, "--profile", "--json").stdout)
    assert [call["runs"] for call in report["profile"] if call["runs"]] == [7]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ys.append(x)\n        ys.append(x)", "once an iteration"),
        ("if x[0] > 0:\n            ys.append(x)", "no `if` comes between"),
        ("ys.append(x * len(ys))", "is not complete until its loop has ended"),
    ],
)
def test_what_cannot_be_stacked(tenon, body, message):
    text = f"def main(xs: float32[n, 3]):\n    ys = []\n    for x in xs:\n        {body}\n"
    assert message in tenon.error("opt", write(tenon, text + "    return -ys"))
