"""Pipelined tiles and tensor cores. The numbers are small integers, which halves hold exactly."""

import re

import numpy as np
import pytest

from bench import models
from support import ROOT, assert_outputs_close, make_model, node, random_array, run_onnxruntime

HALF = ("--precision", "float16")
MULTIPLIES = "conv(?!ert)|matmul"  # in the name of a kernel


def integers(*shape, seed=0):
    return random_array(*shape, dtype=np.int8, seed=seed).astype(np.float32) - 4


def source_of(tenon, model, target, *flags):
    """The text of each device function, by the name of its kernel."""
    words = ["--target", target, "--output-format", "source", "-o", "source", *flags]
    tenon("compile", tenon.save(model), *words)
    text = (tenon.folder / "source/kernels.cu").read_text()
    return dict(re.findall(r"_launch\d+_(\w+)\((.*?)\n}\n", text, re.DOTALL))


def products():
    """Tails on every side, each operand either way round, a border, and three channels."""
    nodes = [
        node("MatMul", "x w", "dense"),
        node("Gemm", "a b", "crossed", transA=1),
        node("Gemm", "odd odder", "ragged", transB=1),
        node("Conv", "image stem", "first", pads=[1, 1, 1, 1], strides=[2, 2]),
        node("Clip", "first low high", "clipped"),
        node("Conv", "clipped deep", "second", pads=[1, 1, 1, 1]),
    ]
    shapes = {"x": (37, 600), "a": (72, 24), "b": (72, 40), "odd": (9, 21), "odder": (11, 21)}
    inputs = {name: integers(*shape) for name, shape in (shapes | {"image": (1, 3, 9, 9)}).items()}
    constants = {
        "w": integers(600, 20),
        "stem": integers(16, 3, 3, 3),
        "deep": integers(8, 16, 3, 3),
    }
    constants |= {"low": np.float32(-9), "high": np.float32(9)}
    declared = inputs | {"x": ("float32", ["rows", 600])}
    return make_model(nodes, declared, ["dense", "crossed", "ragged", "second"], constants), inputs


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("half", "options"),
    [
        ("float16", ""),
        pytest.param("bfloat16", "-processors=1", marks=pytest.mark.slow),
        pytest.param("float16", "-async-copy=0 -shared-memory=8K", marks=pytest.mark.slow),
    ],
)
def test_products_on_tensor_cores_are_exact(cuda, half, options):
    model, inputs = products()
    expected = run_onnxruntime(model, inputs)
    cuda.check(model, inputs, "--precision", half, options=options, expected=expected, tolerance=0)


def test_every_product_uses_them_and_a_step_has_one_barrier(tenon):
    functions = source_of(tenon, products()[0], "cuda", *HALF)
    multiplying = {name: text for name, text in functions.items() if re.search(MULTIPLIES, name)}
    assert len(multiplying) == 5
    for name, text in multiplying.items():
        assert "mma_float16" in text, name
        assert "fma" not in text, name
    assert "_trans" in "".join(multiplying.values())
    step = re.search(r"wait_group.*?\n  }", multiplying["matmul"], re.DOTALL)[0]
    assert step.count("__syncthreads") == 1
    assert "copy_async_float16x8" in step
    assert "load_global" not in step


ATTENTION = """
def main(q: float32[2, n, 32], k: float32[2, 32, n], v: float32[2, n, 32]):
    return Softmax(q @ k * 0.2) @ v
"""


def test_both_products_of_attention_use_them(cuda):
    path = cuda.tenon.folder / "attention.tns"
    path.write_text(ATTENTION)
    inputs = {"q": random_array(2, 70, 32), "k": random_array(2, 32, 70)}
    inputs["v"] = random_array(2, 70, 32, seed=1)
    cuda.check(path, inputs, *HALF, tolerance=3e-3)
    functions = source_of(cuda.tenon, path, "cuda", *HALF)
    (text,) = (text for name, text in functions.items() if "softmax" in name)
    assert len(set(re.findall(r"ldmatrix_x4\w*\((\w+)", text))) == 2


def documented(tenon, *replacements):
    """The example of the reference, in a file."""
    page = (ROOT / "docs/schedules.md").read_text()
    text = re.search(r"```python\n(def half_product.*?)```", page, re.DOTALL)[1]
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    path = tenon.folder / "product.tns"
    path.write_text(text)
    return path


def test_a_trace_for_tensor_cores_means_the_same_on_every_back_end(gpu):
    x, w = integers(32, 64), integers(64, 16)
    inputs = {"x": x.astype(np.float16), "w": w.astype(np.float16)}
    gpu.check(documented(gpu.tenon), inputs, expected={"output0": x @ w}, tolerance=0)


def test_a_trace_gets_its_instructions_only_where_the_target_has_them(tenon):
    words = ("mma_float16", "ldmatrix_x4", "ldmatrix_x2_trans", "copy_async")
    for target, has in [("cuda", True), ("cuda -arch=sm_75", False)]:
        text = "".join(source_of(tenon, documented(tenon), target).values())
        assert [word in text for word in words] == [has] * len(words)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"mma_float16"', '"mma_bfloat16"', "for a and b of bfloat16"),
        ('bind(lane, "threadIdx.x"); ', "", "bound to threadIdx.x"),
        ("reorder(i.i.i, j.i.o, j.o, i.i.o, j.i.i)\n    fuse(i.i.i, j.i.o,",
         "reorder(j.i.o, i.i.i, j.o, i.i.o, j.i.i)\n    fuse(j.i.o, i.i.i,",
         "a thread's sums are at rows `lane // 4"),
        ("x.packed, 0, 16, offset=8", "x.packed, 0, 16, offset=4", "in aligned runs of 8"),
        ("pipeline(k.o, 3)", "pipeline(k.o, 0)", "from 1 to 16 stages, not 0"),
        ("pipeline(k.o, 3)", "pipeline(i.o, 3)", "must start by filling shared tiles"),
    ],
)  # fmt: skip
def test_steps_that_do_not_fit_are_refused(tenon, old, new, reason):
    assert reason in tenon.error("compile", documented(tenon, (old, new)), "-o", "any.so")


PIPELINED = """
def windows(x: float32[n], w: float32[n]):
    y = output_tensor((32,), "float32")
    for i in range(32):
        for k in range(n):
            y[i] += x[k] * w[k] * float32(i)
    return y

with schedule(windows):
    split(k, 32)
    reorder(k.o, i, k.i)
    cache_read(y, x, "shared", at=k.o)
    cache_read(y, w, "shared", at=k.o)
    bind(i, "threadIdx.x"); bind(x.packed.k.i, "threadIdx.x"); bind(w.packed.k.i, "threadIdx.x")
    pipeline(k.o, 4)
"""


def test_a_pipeline_takes_any_number_of_steps(gpu):
    path = gpu.tenon.folder / "pipelined.tns"
    path.write_text(PIPELINED)
    artifact = gpu.compile(path)
    for n in (0, 5, 70, 300):
        x, w = integers(n), integers(n, seed=1)
        expected = {"output0": np.arange(32, dtype=np.float32) * (x @ w)}
        assert_outputs_close(gpu.run(artifact, {"x": x, "w": w}), expected, 0)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", ["resnet50", "bert"])
def test_large_models_are_on_tensor_cores_and_spill_nothing(tenon, name, architecture):
    model, target = models.fetch(name)[0], f"cuda -arch={architecture}"
    for kernel, text in source_of(tenon, model, target, *HALF).items():
        has_one_row = "gemm" in kernel  # the classifier, which only waits for its weights
        if re.search(MULTIPLIES, kernel) and not has_one_row:
            assert "mma_float16" in text, kernel
    report = tenon("inspect", tenon.compile(model, "--target", target, *HALF)).stdout
    assert re.search(r"register spills\s+none", report), report
