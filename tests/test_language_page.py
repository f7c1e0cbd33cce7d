"""Every example of docs/language.md computes what the page says."""

import re

import numpy as np
import pytest

from support import assert_outputs_close, random_array
from test_docs import blocks

PAGE = "docs/language.md"


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True)


def edges(x):
    y = np.diff(-np.float32(leaky(np.convolve(x, np.float32([0.25, 0.5, 0.25]), "valid"))))
    return leaky(y)


def leaky(v):
    return np.where(v < 0, v * np.float32(0.1), v)


def classify(pixels, w):
    x = (pixels / np.float32(255)).reshape(len(pixels), -1)
    x = np.maximum(x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) @ w, 0)
    return {"output0": softmax(x * np.arange(10, dtype=np.float32)), "first": x[:, 0]}


def decay(x, limit):
    total, steps = np.float32(0.5 ** np.arange(len(x))[::-1]) @ x, 0
    while abs(total).max() > 1 and steps < limit:
        total, steps = total / 2, steps + 1
    return {"output0": total, "output1": np.array(steps)}


def recur(xs, w):
    states = [np.zeros(8, np.float32)]
    for x in xs @ w:
        states.append(np.tanh(states[-1] + x))
    return np.stack(states[1:])


def positives(x):
    """For one positive element, since the order of several is free."""
    return {"output0": np.int32([3, 0, 0]), "output1": np.int32([1])}


A, W, V = random_array(5, 64), random_array(64, 48, seed=1), random_array(19)
PIXELS = np.random.default_rng(0).integers(0, 256, (3, 8, 8), np.uint8)
# By the name of the last function: its inputs, and what it gives for them.
CASES = {
    "dense": ({"x": A, "w": W}, lambda x, w: x @ w),
    "rms_norm": (
        {"x": A, "weight": A[0], "eps": np.float32(0.5)},
        lambda x, weight, eps: x / np.sqrt((x * x).mean(1, keepdims=True) + eps) * weight,
    ),
    "edges": ({"x": V}, edges),
    "attend": ({"q": A, "k": W.T, "v": W.T}, lambda q, k, v: softmax(q @ k.T / 8) @ v),
    "histogram": (
        {"image": PIXELS[0]},
        lambda image: np.int32(np.bincount(image.ravel(), minlength=256)),
    ),
    "layer": ({"x": A, "w": W, "b": W[0]}, lambda x, w, b: np.maximum(x @ w + b, 0)),
    "classify": ({"pixels": PIXELS, "w": W[:, :10] / 8}, classify),
    "recur": ({"xs": A[:, :8], "w": W[:8, :8]}, recur),
    "decay": ({"x": 99 * A[:, :4], "limit": np.int64(3)}, decay),
    "doublings": ({"x": V, "times": np.int64(3)}, lambda x, times: np.tile(x, 14)),
    "repeated": (
        {"x": V, "times": np.array([3])},
        lambda x, times: {"output0": np.float32([[0], [1], [2]]) * x, "output1": np.tile(x, 3)},
    ),
    "affine": (
        {"input:0": A[:, :2]},
        lambda x: x @ np.float32([[1, 2], [-2, -1]]) - np.float32([0.5, -1]),
    ),
    "double": ({"x": V}, lambda x: x + x),
    "positives": ({"x": np.int32([-4, 24, 0])}, positives),
    "interleave": ({"a": V, "b": -V}, lambda a, b: np.stack([a, b], axis=1).ravel()),
    "repeat": ({"x": V, "c": np.bool_(True)}, lambda x, c: np.maximum(x, 0)),
}
# A host function is no entry; tests/unit/text_test.c reads and verifies that example.
EXAMPLES = [text for text in blocks(PAGE, "python") if "@host" not in text]


def entry_of(text):
    return re.findall(r"^def (\w+)", text, re.M)[-1]


@pytest.mark.parametrize("level", ["-O0", "-O3"])
@pytest.mark.parametrize("text", EXAMPLES, ids=entry_of)
def test_example(tenon, tmp_path, text, level):
    inputs, reference = CASES[entry_of(text)]
    expected = reference(*inputs.values())
    (tmp_path / "example.tns").write_text(text)
    outputs = tenon.run("example.tns", inputs, level)
    assert_outputs_close(outputs, expected if isinstance(expected, dict) else {"output0": expected})


def test_the_errors(tenon, tmp_path):
    shown = "".join(blocks(PAGE, "text"))
    (tmp_path / "dense.tns").write_text(EXAMPLES[0].replace("+= x[", "+= xx["))
    assert tenon.error("run", "dense.tns").removeprefix("tenon: error: ") in shown
    (tmp_path / "shift.tns").write_text(
        "def shift(a: float32[4]):\n"
        '    b = output_tensor(a.shape, "float32")\n'
        "    for i in range(4):\n"
        "        b[i] = a[i + 1]\n"
        "    return b\n"
    )
    assert tenon.error("run", "shift.tns").removeprefix("tenon: error: ") in shown
