"""A loop scans and stacks rows in the device's memory."""

import numpy as np

from support import random_array

TEXT = """
scales: float32[3] = [0.5, 1, 2]

def main(xs: float32[3, n, 64], w: float32[64, 64], h: float32[n, 64]):
    states = []
    for x, scale in zip(xs, scales):
        h = Tanh(h @ w + x * scale)
        states.append(h)
    return states
"""


def test_a_recurrence(gpu, tmp_path):
    (tmp_path / "scan.tns").write_text(TEXT)
    inputs = {"xs": random_array(3, 5, 64), "w": random_array(64, 64) / 8, "h": random_array(5, 64)}
    states = [inputs["h"]]
    for x, scale in zip(inputs["xs"], [0.5, 1, 2], strict=True):
        states.append(np.tanh(states[-1] @ inputs["w"] + x * scale))
    gpu.check(tmp_path / "scan.tns", inputs, expected={"output0": np.stack(states[1:])})
