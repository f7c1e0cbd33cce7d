"""The kernels of examples/kernels give NumPy's results."""

import numpy as np
import pytest

from support import ROOT, assert_close


def convolve(x, w):
    padded = np.pad(x, ((1, 1), (1, 1), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(0, 1))
    return np.einsum("abkrs,rskj->abj", windows, w, optimize=True)


def convolve_channels_first(x, w):
    return convolve(x.transpose(1, 2, 0), w.transpose(2, 3, 1, 0)).transpose(2, 0, 1)


def rmsnorm(x, gain):
    return x / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + 1e-6) * gain


def run_example(tenon, name, inputs):
    artifact = tenon.compile(ROOT / f"examples/kernels/{name}.tns")
    return tenon.run(artifact, inputs, "--threads", 2)["output0"]


@pytest.mark.parametrize(
    ("name", "shapes", "reference"),
    [
        ("matmul", {"x": (512, 384), "w": (384, 512)}, np.matmul),
        ("conv3x3", {"x": (56, 56, 64), "w": (3, 3, 64, 64)}, convolve),
        (
            "matmul_plain",
            {"x": (101, 384), "w": (384, 512), "b": (512,)},
            lambda x, w, b: np.maximum(x @ w + b, 0),
        ),
        ("conv_plain", {"x": (64, 56, 56), "w": (64, 64, 3, 3)}, convolve_channels_first),
        ("rmsnorm", {"x": (37, 1003), "gain": (1003,)}, rmsnorm),
    ],
)
def test_example_kernel(tenon, name, shapes, reference):
    random = np.random.default_rng(0)
    inputs = {key: random.standard_normal(shape, np.float32) for key, shape in shapes.items()}
    assert_close(run_example(tenon, name, inputs), reference(*inputs.values()))


def test_histogram(tenon):
    pixels = np.random.default_rng(0).integers(0, 256, 1_000_003, np.uint8)
    counts = run_example(tenon, "histogram", {"pixels": pixels})
    np.testing.assert_array_equal(counts, np.bincount(pixels, minlength=256))
