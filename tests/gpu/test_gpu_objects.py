"""Sequences stay on the host, and the work on their tensors goes to the device."""

import numpy as np

from support import random_array

TEXT = """
def main(xs: sequence[float32[None, 64]], w: float32[64, 64], times: int64[()]):
    h = SequenceAt(xs, 0)
    for i in range(times):
        h = Concat(h, Tanh(h @ w), axis=0)
        xs = SequenceInsert(xs, h)
    return xs, h
"""


def test_a_value_that_grows(gpu, tmp_path):
    (tmp_path / "grow.tns").write_text(TEXT)
    x, w = random_array(5, 64), random_array(64, 64, seed=1) / 8
    versions = [x]
    for _ in range(2):
        versions.append(np.concatenate([versions[-1], np.tanh(versions[-1] @ w)]))
    expected = {f"output0[{i}]": h for i, h in enumerate(versions)} | {"output1": versions[-1]}
    gpu.check(tmp_path / "grow.tns", {"xs[0]": x, "w": w, "times": 2}, expected=expected)
