"""--precision and --demote-float64 on devices."""

import numpy as np
import pytest

from support import make_model, node, random_array


def layers(dtype):
    nodes = [node("MatMul", "x w", "h"), node("Softmax", "h", "p"), node("MatMul", "p w", "y")]
    inputs = {"x": random_array(9, 24, dtype=dtype)}
    return make_model(nodes, inputs, ["y"], {"w": random_array(24, 24, dtype=dtype) / 5}), inputs


@pytest.mark.slow
def test_halves_are_close_to_float32(gpu):
    gpu.check(*layers(np.float32), "--precision", "float16", tolerance=3e-3)


def test_demotion_lets_a_device_without_float64_run_the_model(gpu):
    options = "" if gpu.name == "metal" else "-float64=0"
    gpu.check(*layers(np.float64), "--demote-float64", options=options, tolerance=1e-5)
