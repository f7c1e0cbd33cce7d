"""The element types that no processor computes with, against NumPy and ml_dtypes."""

import itertools

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from operators.cases import Constant, case, run_reference
from support import make_model, node, random_array
from support.batches import Case, check_cases

EIGHT_BITS = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
FINITE = ["float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"]
INTEGERS = ["int4", "uint4", "int2", "uint2"]
POWERS = "float8_e8m0fnu"
TINY = [*EIGHT_BITS, *FINITE, POWERS, *INTEGERS]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of casts that overflow


def number(name):
    return helper.np_dtype_to_tensor_dtype(np.dtype(name))


def every(name):
    """Each value of a type, in the order of their bits."""
    bits = (ml_dtypes.finfo if "float" in name else ml_dtypes.iinfo)(name).bits
    return np.arange(2**bits, dtype=np.uint16 if bits == 16 else np.uint8).view(name)


def around_ties(name):
    """Each value, the ties between them and their neighbours, and what is out of range."""
    values = np.unique(every(name).astype(np.float32))
    values = values[np.isfinite(values)]
    values = np.concatenate([values[:1] * 2 - values[1:2], values, values[-1:] * 2 - values[-2:-1]])
    ties = values[1:] / 2 + values[:-1] / 2
    special = [-0.0, 1e-44, 3e38, np.inf, -np.inf, *([] if name in FINITE else [np.nan])]
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    return np.concatenate([values, ties, *near, np.float32(special)])


def expecting(expected, operator, *arguments, **given):
    made = case(operator, *arguments, opset=28, reference=lambda *_: {"y0": expected}, **given)
    return made.solved()


def cast(x, name, expected=None, **given):
    expected = x.astype(name) if expected is None else expected
    return expecting(expected, "Cast", x, to=number(name), **given)


def conversions():
    for name in [*TINY, "float16", "bfloat16"]:
        yield cast(every(name), "float32")
    for name in [*EIGHT_BITS, *FINITE, "float16", "bfloat16"]:
        yield cast(around_ties(name), name, saturate=0)
    for name in EIGHT_BITS:
        yield cast(around_ties(name), name, numpy_helper.saturate_cast(around_ties(name), name))
    for name in INTEGERS:
        yield cast(np.arange(-20, 21, dtype=np.float32), name)
        yield cast(np.arange(-20, 21), name)
    x = np.abs(around_ties(POWERS))
    x = x[~np.isinf(x)]  # which saturates by ONNX's text, and not in its reference
    yield cast(np.float32([np.inf]), POWERS, np.array([2.0**127], POWERS))
    for mode in ("up", "down", "nearest"):
        yield cast(x, POWERS, numpy_helper.to_float8e8m0(x, True, mode), round_mode=mode)
    x = np.float32([0, 1e-39, 1.4, 1.5, 2e38, np.inf])
    yield cast(
        x,
        POWERS,
        np.array([np.nan, np.nan, 1, 2, np.nan, np.nan], POWERS),
        saturate=0,
        round_mode="nearest",
    )
    # Through float32, this would round twice.
    yield cast(np.float64([1.0625 + 1e-12]), "float8_e4m3fn", np.array([1.125], "float8_e4m3fn"))
    yield cast(every("int4"), "float4_e2m1fn", every("int4").astype("f").astype("float4_e2m1fn"))
    for source, target in [("float4_e2m1fn", "int4"), ("int4", "uint4"), ("uint8", "float8_e5m2")]:
        yield expecting(every(source).view(target), "BitCast", every(source), to=number(target))


def check_exactly(tenon, cases, *flags):
    check_cases(tenon, list(cases), *flags, rtol=0, atol=0)


SLOWLY = [pytest.param(target, marks=pytest.mark.slow) for target in ("c", "x86-64-v2", "opencl")]


@pytest.mark.parametrize("target", ["native", *SLOWLY])
def test_every_value_converts(tenon, target):
    check_exactly(tenon, conversions(), "--target", target)


@pytest.mark.sanitize
def test_the_interpreter_converts_alike(tenon):
    check_exactly(tenon, (made.with_constants(["x0"]) for made in conversions()))


@pytest.mark.parametrize("name", ["int4", "float8_e4m3fn", "bfloat16"])
def test_elements_move(tenon, name):
    x = np.resize(every(name), (3, 83, 149))
    order, fill = np.int64([2, 0, 0]), np.ones((), name)
    padded = np.pad(x.astype("f"), [(0, 0), (1, 2), (3, 0)], constant_values=1).astype(name)
    cases = [
        expecting(x.transpose(2, 0, 1), "Transpose", x, perm=[2, 0, 1]),
        expecting(x[order], "Gather", x, order),
        expecting(np.concatenate([x, x], 2), "Concat", x, Constant(x), axis=2),
        expecting(padded, "Pad", x, Constant([0, 1, 3, 0, 2, 0]), fill),
        expecting(x[..., 1::3], "Slice", x, *map(Constant, ([1], [999], [2], [3]))),
        expecting(x.reshape(-1, 3), "Reshape", x, Constant([-1, 3])),
        expecting(
            np.ones((7, 9), name),
            "ConstantOfShape",
            Constant([7, 9]),
            value=numpy_helper.from_array(fill[None]),
        ),
    ]
    check_exactly(tenon, cases)


@pytest.mark.sanitize
def test_constants_in_every_form(tenon):
    cases = []
    for name, raw, count in itertools.product([*TINY, "float16", "bfloat16"], [0, 1], [7, 67]):
        values = every(name)
        values = np.resize(values[np.isfinite(values.astype("f"))][::-1], count)
        listed = helper.make_tensor("w", number(name), [count], values)
        model = make_model([node("Cast", "w", "y", to=TensorProto.FLOAT)], {}, ["y"], opset=28)
        model.graph.initializer.append(numpy_helper.from_array(values, "w") if raw else listed)
        cases.append(Case(name, model, {}, {"y": values.astype("f")}))
    check_exactly(tenon, cases)


@pytest.mark.parametrize(("name", "bits"), [("int4", 4), ("float6_e3m2fn", 6)])
def test_large_weights_stay_packed(tenon, name, bits):
    w = np.random.default_rng(0).choice(every(name), (515, 1021))
    constants = {"w": w, "scale": np.abs(random_array(9, 1021))}
    nodes = [
        node("DequantizeLinear", "w scale", "real", axis=0, block_size=64),
        node("MatMul", "x real", "y"),
    ]
    inputs = {"x": random_array(3, 515)}
    model = make_model(nodes, inputs, ["y"], constants, opset=28)
    artifact = tenon.compile(model, "--weights", "separate")
    assert artifact.with_suffix(".weights").stat().st_size < w.size * (bits + 1) / 8
    expected = run_reference(model, inputs)["y"]
    np.testing.assert_allclose(tenon.run(artifact, inputs)["y"], expected, rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_an_operator_rounds_once(tenon, name):
    """Summed in a half, these ones would stop at 256 or 2,048."""
    ones, total = np.ones((2, 8192), name), np.full((2, 1), 8192, name)
    running = np.cumsum(ones.astype("f"), 1).astype(name)
    cases = [
        expecting(total, "ReduceSum", ones, Constant([1])),
        expecting(total, "MatMul", ones, ones[:1].T.copy()),
        expecting(running, "CumSum", ones, Constant(1)),
    ]
    check_exactly(tenon, cases)


def test_complex_numbers_are_refused_by_name(tenon):
    x = np.ones(3, np.complex64)
    onnx.save(case("Identity", x).model, tenon.folder / "complex.onnx")
    assert "the type complex64" in tenon.error("compile", "complex.onnx", "-o", "out.so")
