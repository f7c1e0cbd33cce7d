"""A specialised kernel gives the same results at every size, whatever its caller calls them."""

import re

import numpy as np
import pytest

from support import assert_close, random_array

SCRIPT = """
def dense(x: float32[m, 64], w: float32[64, 44]):
    y = output_tensor((m, 44), "float32")
    for i in range(m):
        for j in range(44):
            for k in range(64):
                y[i, j] += x[i, k] * w[k, j]
    return y

with schedule(dense):
    lanes = target.lanes
    split(j, lanes, tail="pad")
    with specialize(m == 1):
        reorder(j.o, i, k, j.i)
        cache_write(y, "local", at=i)
        transform_layout(w, lambda k, j: (j // lanes, k, j % lanes))
        vectorize(j.i)
    specialize(x.shape[0] % 4 == 0)
    split(i, 4, tail="peel")
    reorder(j.o, i.o, k, i.i, j.i)
    cache_write(y, "local", at=i.o)
    transform_layout(w, lambda k, j: (j // lanes, k, j % lanes))
    unroll(i.i)
    vectorize(j.i)
    parallel(j.o)
"""
CALLERS = {
    "renamed": "def main(x: float32[batch, 64]):\n    return dense(x, w)\n",
    "inlined": """
def layer(x: float32[rows, 64]):
    return dense(x, w)

def main(x: float32[m, 64]):
    return layer(Concat(x, x, axis=0))[:m]
""",
}
W = random_array(64, 44, seed=1)


def write(folder, caller):
    W.tofile(folder / "w.bin")
    constant = 'w: float32[64, 44] = constant(file="w.bin")\n'
    (folder / "dense.tns").write_text(f"{SCRIPT}\n{constant}{CALLERS[caller]}")
    return folder / "dense.tns"


@pytest.mark.parametrize("caller", CALLERS)
def test_every_variant(tenon, tmp_path, caller):
    artifact = tenon.compile(write(tmp_path, caller))
    for rows in (0, 1, 2, 8, 11):
        x = random_array(rows, 64)
        assert_close(tenon.run(artifact, {"x": x})["output0"], x @ W)


@pytest.mark.parametrize(("rows", "tests"), [("1", 0), ("7", 0), ("1..3", 1), ("0..99", 2)])
def test_a_decided_condition_leaves_no_test(tenon, tmp_path, rows, tests):
    source = write(tmp_path, "renamed")
    text = tenon("opt", source, "--dim", f"batch={rows}", "--passes", "apply-schedules").stdout
    assert len(re.findall(r"^    (el)?if ", text, re.M)) == tests


def test_weights_that_are_packed_alike_are_stored_once(tenon, tmp_path):
    artifact = tenon.compile(write(tmp_path, "renamed"), "--weights", "separate")
    assert W.nbytes <= artifact.with_suffix(".weights").stat().st_size < 2 * W.nbytes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("m == 1", "x[0, 0] == 1", "`x`"),
        ("at=i)", "at=i.o)", "where batch == 1, there is no loop `i.o`"),
        ("unroll(i.i)", "specialize(m > 99)", "at most 4 variants"),
        ("split(i, 4,", "split(i, m,", "an integer that no size changes"),
    ],
)
def test_refusal(tenon, tmp_path, old, new, message):
    source = write(tmp_path, "renamed")
    source.write_text(source.read_text().replace(old, new))
    assert message in tenon.error("compile", source, "-o", "dense.so")


def test_a_printed_kernel_keeps_its_sizes(tenon, tmp_path):
    tenon("opt", write(tmp_path, "renamed"), "-o", "printed.tns")
    x = np.ones((1, 64), np.float32)
    assert_close(tenon.run(tenon.compile("printed.tns"), {"x": x})["output0"], x @ W)
