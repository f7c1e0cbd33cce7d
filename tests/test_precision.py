"""--precision and --demote-float64, on the CPU."""

import re

import numpy as np
import pytest
from onnx import TensorProto

from bench import models
from support import assert_outputs_close, make_model, node, random_array, run_onnxruntime
from support.retraining import retrained

# Of the largest output: a few roundings of 11 bits, and of 8.
TOLERANCES = {"float16": 3e-3, "bfloat16": 3e-2}
HALF = ("--precision", "float16")
LOWEST = np.finfo(np.float32).min


def weights(**shapes):
    return {
        name: random_array(*shape, seed=seed) / np.float32(np.sqrt(np.prod(shape) / shape[0]))
        for seed, (name, shape) in enumerate(shapes.items())
    }


def network():
    """Convolutions with a border, a pool, a residual and a concatenation, and a head."""
    nodes = [
        node("Conv", "x w1 b1", "c1", pads=[1, 1, 1, 1]),
        node("Relu", "c1", "r1"),
        node("MaxPool", "r1", "p", kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]),
        node("Conv", "p w2", "c2", pads=[1, 1, 1, 1]),
        node("Add", "c2 p", "s"),
        node("Concat", "s p", "both", axis=1),
        node("GlobalAveragePool", "both", "mean"),
        node("Flatten", "mean", "flat"),
        node("MatMul", "flat w3", "h"),
        node("MatMul", "h w4", "y"),
    ]
    inputs = {"x": random_array(2, 3, 12, 12)}
    constants = weights(w1=(16, 3, 3, 3), b1=(16,), w2=(16, 16, 3, 3), w3=(32, 24), w4=(24, 10))
    return make_model(nodes, inputs, ["y"], constants), inputs


def graph_of(tenon, model, *flags):
    dump = ("--output-format", "source", "-o", "source", "--print-ir-after", "merge-axes")
    text = tenon("compile", tenon.save(model), *dump, *flags).stdout
    return text[text.rindex("\ndef ") :]


def types_in(graph):
    return dict(re.findall(r"^\s+(\w+): (?:tensor\()?(\w+)\[", graph, re.MULTILINE))


@pytest.mark.sanitize
@pytest.mark.parametrize(("half", "level"), [("float16", "3"), ("bfloat16", "3"), ("float16", "0")])
def test_network_is_close_to_float32_and_keeps_its_ports(tenon, half, level):
    model, inputs = network()
    flags = ("--precision", half, "-O", level)
    outputs = tenon.check(model, inputs, *flags, tolerance=TOLERANCES[half])
    with pytest.raises(AssertionError):
        assert_outputs_close(outputs, run_onnxruntime(model, inputs), 1e-5)


def test_values_between_kernels_are_halves_and_no_kernel_is_added(tenon):
    model, _ = network()
    single, half = (types_in(graph_of(tenon, model, "-O2", *flags)) for flags in ((), HALF))
    assert list(half) == list(single)
    assert {name for name in half if half[name] != "float16"} == {"y"}


def test_weights_take_half_the_room_and_products_stay_vectors(tenon):
    model = make_model(
        [node("MatMul", "x w", "y")], {"x": random_array(8, 256)}, ["y"], weights(w=(256, 256))
    )
    flags = ("--weights", "separate", "--dump-code", "loop")
    loops = tenon("compile", tenon.save(model), "-o", "half.so", *HALF, *flags).stdout
    assert (tenon.folder / "half.weights").stat().st_size // 1024 == 256 * 256 * 2 // 1024
    assert re.search(r"float32x\d+\(b.packed.flat\[ramp\(", loops)


def test_long_sums_are_taken_in_float32(tenon):
    """A float16 total would stop growing at 2048."""
    nodes = [node("MatMul", "x w", "h"), node("MatMul", "h v", "y")]
    inputs = {"x": np.ones((2, 6000), np.float32)}
    constants = {"w": np.ones((6000, 4), np.float32), "v": np.eye(4, dtype=np.float32)}
    outputs = tenon.run(tenon.compile(make_model(nodes, inputs, ["y"], constants), *HALF), inputs)
    assert (outputs["y"] == 6000).all()


def extremes():
    """Each output passes through a value that a half could not hold."""
    nodes = [
        node("Mul", "hidden lowest", "mask"),
        node("MatMul", "x w", "scores"),
        node("Add", "scores mask", "masked"),
        node("Softmax", "masked", "attended"),
        node("Mul", "scores large", "scaled"),
        node("MatMul", "scaled w", "from_large"),
        node("Mul", "scores small", "shrunk"),
        node("MatMul", "shrunk w", "from_small"),
        node("MatMul", "x huge", "by_huge"),
        node("Mul", "wide wide", "squares"),
        node("ReduceMean", "squares", "variance"),
        node("Sqrt", "variance", "deviation"),
        node("Cast", "positions", "reals", to=TensorProto.FLOAT),
        node("Add", "reals one", "next"),
        node("Cast", "next", "exact", to=TensorProto.INT64),
    ]
    hidden = random_array(4, 8, dtype=bool).astype(np.float32)
    hidden[0] = 1  # with a mask of -inf, this row would be NaN
    inputs = {"x": random_array(4, 8), "hidden": hidden, "wide": random_array(4, 8) * 1000}
    inputs["positions"] = np.arange(70000, 70008)
    numbers = {"lowest": LOWEST, "large": 1e6, "small": 1e-9, "one": 1}
    constants = weights(w=(8, 8)) | {name: np.float32(n) for name, n in numbers.items()}
    constants["huge"] = random_array(8, 8) * 1e6
    outputs = ["attended", "from_large", "from_small", "by_huge", "deviation", "exact"]
    return make_model(nodes, inputs, outputs, constants), inputs


@pytest.mark.parametrize(("half", "level"), [("float16", "3"), ("float16", "0"), ("bfloat16", "0")])
def test_what_does_not_fit_stays_in_float32(tenon, half, level):
    tenon.check(*extremes(), "--precision", half, "-O", level, tolerance=TOLERANCES[half])


BRANCHED = """
def main(x: float32[4, 8], w: float32[8, 8], flag: bool[()]):
    h = x @ w
    if flag:
        chosen = h @ w @ w
    else:
        chosen = -h
    for i in range(2):
        chosen = chosen @ w
    return w @ Transpose(CumSum(chosen @ w, 1))
"""


def check_branched(tenon, dtype, *flags, tolerance):
    """Products before, in and after regions, with a scan and a view. Returns the result."""
    path = tenon.folder / "branched.tns"
    path.write_text(BRANCHED.replace("float32", dtype))
    x, w = random_array(4, 8, dtype=dtype), weights(w=(8, 8))["w"].astype(dtype)
    outputs = tenon.run(tenon.compile(path, *flags), {"x": x, "w": w, "flag": np.array(True)})
    expected = w @ np.cumsum(x @ np.linalg.matrix_power(w, 6), 1).T
    assert_outputs_close(outputs, {"output0": expected}, tolerance)
    return outputs["output0"]


@pytest.mark.sanitize
def test_regions_and_scripts_keep_their_types(tenon):
    check_branched(tenon, "float32", *HALF, tolerance=TOLERANCES["float16"])


def test_repack_follows_the_recorded_precision(tenon):
    model, inputs = network()
    library, new = tenon.compile(model, *HALF, "--weights", "separate"), retrained(model)
    tenon("repack", library, tenon.save(new), "-o", "new.weights")
    outputs = tenon.run(library, inputs, "--weights-file", "new.weights")
    assert_outputs_close(outputs, run_onnxruntime(new, inputs), TOLERANCES["float16"])


def test_unknown_precision_is_refused(tenon):
    process = tenon("compile", "any.onnx", "-o", "any.so", "--precision", "int8", status=2)
    assert "--precision takes float16, bfloat16 or float32, not 'int8'" in process.stderr


@pytest.mark.sanitize
def test_demotion_computes_in_float32_and_keeps_the_ports(tenon):
    result = check_branched(tenon, "float64", "--demote-float64", tolerance=1e-5)
    np.testing.assert_array_equal(result, result.astype(np.float32))
    graph = graph_of(tenon, "branched.tns", "--demote-float64")
    makers = re.findall(r": (?:tensor\()?float64\[.*? = (\w+)\(", graph)
    assert makers
    assert all(maker.startswith("convert") for maker in makers)


@pytest.mark.parametrize("shape", [(), (40,)])
@pytest.mark.parametrize(("number", "size"), [(1e300, "large"), (1e-60, "small")])
def test_demotion_refuses_a_constant_that_would_be_infinite_or_zero(tenon, shape, number, size):
    inputs, constants = {"x": np.ones(40)}, {"scale": np.full(shape, number)}
    model = tenon.save(make_model([node("Mul", "x scale", "y")], inputs, ["y"], constants))
    message = tenon.error("compile", model, "-o", "any.so", "--demote-float64")
    assert f"holds {number}, which is too {size} for float32" in message


@pytest.mark.slow
@pytest.mark.parametrize("half", TOLERANCES)
@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_models_are_close_to_float32(tenon, name, half):
    model, inputs = models.fetch(name)
    tenon.check(model, dict(np.load(inputs)), "--precision", half, tolerance=TOLERANCES[half])
