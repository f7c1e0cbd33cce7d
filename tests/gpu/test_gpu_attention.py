"""Attention is one launch with an online softmax, and gives what its first definition does."""

import re

import numpy as np
import pytest

from support import assert_outputs_close, make_model, node, random_array
from support.launches import launches_of


def attention(queries, keys, depth, width, heads=2, symbolic=False):
    """A model, and inputs whose mask hides whole rows, whole runs and single keys."""
    mask = random_array(queries, keys)
    mask[:, 1::3] = -np.inf
    mask[1 % queries, :-1] = -np.inf
    mask[2 % queries] = np.finfo(np.float32).min
    mask[3 % queries] = -np.inf
    inputs = {
        "q": 3 * random_array(heads, queries, depth),
        "k": random_array(heads, depth, keys),
        "v": random_array(heads, keys, width),
        "mask": mask,
    }
    nodes = [
        node("MatMul", ["q", "k"], "products"),
        node("Add", ["products", "mask"], "scores"),
        node("Softmax", "scores", "shares"),
        node("MatMul", ["shares", "v"], "y"),
    ]
    model = make_model(nodes, inputs, ["y"])
    if symbolic:
        for tensor, names in zip(model.graph.input, ["hm.", "h.n", "hn.", "mn"], strict=True):
            for dimension, name in zip(tensor.type.tensor_type.shape.dim, names, strict=True):
                if name != ".":
                    dimension.dim_param = name
    return model, inputs


def serve_every_length(gpu):
    model, _ = attention(1, 1, 16, 24, symbolic=True)
    artifact, first = gpu.compile(model), gpu.tenon.compile(model, "-O1")
    for queries, keys in (37, 131), (5, 1):
        inputs = attention(queries, keys, 16, 24)[1]
        expected = gpu.tenon.run(first, inputs)
        assert np.isnan(expected["y"][:, 3]).all()
        assert_outputs_close(gpu.run(artifact, inputs), expected)


def test_one_artifact_serves_every_length_on_cuda(cuda):
    serve_every_length(cuda)


@pytest.mark.slow
def test_one_artifact_serves_every_length(gpu):
    serve_every_length(gpu)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sizes",
    [(128, 128, 64, 64), (7, 50, 19, 19), (33, 16, 8, 128), (20, 300, 200, 8), (13, 49, 32, 67)],
)
def test_fixed_sizes(gpu, sizes):
    gpu.check(*attention(*sizes))


@pytest.mark.parametrize(
    ("target", "flags"),
    [("cuda", []), ("metal", []), ("opencl", ["--dim=n=1..12", "--dim=m=1..9"])],
)
def test_the_scores_stay_on_the_chip(tenon, target, flags):
    model, _ = attention(1, 1, 64, 64, symbolic=True)
    [launch] = launches_of(tenon, model, "--target", target, *flags)
    assert launch.threads >= 64
    assert not launch.scratch


@pytest.mark.parametrize("sizes", [(29, 29, 8, 8), (13, 49, 32, 67), (50, 50, 64, 127)])
@pytest.mark.parametrize("options", ["", "-processors=2 -max-threads=128 -shared-memory=16K"])
def test_odd_sizes_are_one_launch_too(tenon, sizes, options):
    [launch] = launches_of(tenon, attention(*sizes)[0], "--target", f"opencl {options}")
    assert not launch.scratch


def fused_operator():
    """Groups of heads, a causal mask, and a row that its own mask hides whole."""
    mask = random_array(21, 45) > -1
    mask[4] = False
    inputs = {
        "q": random_array(2, 4, 21, 16),
        "k": random_array(2, 2, 45, 16),
        "v": random_array(2, 2, 45, 8),
        "mask": mask,
    }
    attend = node("Attention", list(inputs), "y", is_causal=1, softcap=3.0)
    return make_model([attend], inputs, ["y"], opset=23), inputs


@pytest.mark.slow
def test_the_operator_is_one_launch_too(gpu):
    model, inputs = fused_operator()
    [launch] = launches_of(gpu.tenon, model, "--target", gpu.name)
    assert not launch.scratch
    assert not gpu.check(model, inputs)["y"][:, :, 4].any()


def test_the_first_definition_stays_below_level_3(tenon):
    model = tenon.save(attention(16, 16, 16, 16)[0])
    for level, wanted in ("-O2", "MatMul"), ("-O3", "online_softmax_product"):
        graph = tenon("opt", model, "--target", "cuda", level, "--passes", "simplify-graph").stdout
        assert re.findall(r"= (\w+)\(", graph)[-1] == wanted
