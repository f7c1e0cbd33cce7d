"""The hand-scheduled kernels of examples/kernels give NumPy's results."""

import numpy as np
import pytest

from support import ROOT, assert_close


def convolve(x, w):
    padded = np.pad(x, ((1, 1), (1, 1), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(0, 1))
    return np.einsum("abkrs,rskj->abj", windows, w, optimize=True)


@pytest.mark.parametrize(
    ("name", "x_shape", "w_shape", "reference"),
    [
        ("matmul", (512, 384), (384, 512), np.matmul),
        ("conv3x3", (56, 56, 64), (3, 3, 64, 64), convolve),
    ],
)
def test_example_kernel(tenon, name, x_shape, w_shape, reference):
    random = np.random.default_rng(0)
    x, w = (random.standard_normal(shape, np.float32) for shape in (x_shape, w_shape))
    artifact = tenon.compile(ROOT / f"examples/kernels/{name}.tns")
    outputs = tenon.run(artifact, {"x": x, "w": w}, "--threads", 2)
    assert_close(outputs["output0"], reference(x, w))
