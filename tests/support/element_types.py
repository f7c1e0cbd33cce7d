"""Cases for the element types that no processor computes with."""

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from operators.cases import case

from .batches import Case
from .models import make_model, node, random_array
from .reference import run_onnxruntime

EIGHT_BITS = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
FINITE = ["float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"]
INTEGERS = ["int4", "uint4", "int2", "uint2"]
POWERS = "float8_e8m0fnu"
TINY = [*EIGHT_BITS, *FINITE, POWERS, *INTEGERS]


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


def _conversions():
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


def conversions():
    """Every value to float32, and every way to round back, as ml_dtypes does them."""
    with np.errstate(all="ignore"):
        return list(_conversions())


def network_of_halves():
    nodes = [
        node("Conv", "x w b", "h", pads=[1, 1, 1, 1]),
        node("Relu", "h", "r"),
        node("Add", "r x", "sum"),
        node("Cast", "sum", "wide", to=TensorProto.FLOAT),
        node("MatMul", "sum sum", "product"),
        node("Softmax", "product", "y"),
    ]
    arrays = {
        "x": random_array(1, 16, 9, 9),
        "w": random_array(16, 16, 3, 3),
        "b": random_array(16),
    }

    def network(dtype):
        given = {name: (a / 8).astype(np.float16).astype(dtype) for name, a in arrays.items()}
        inputs = {"x": given.pop("x")}
        return make_model(nodes, inputs, ["h", "wide", "y"], given), inputs

    expected = run_onnxruntime(*network(np.float32))
    expected |= {name: expected[name].astype(np.float16) for name in "hy"}
    return Case("network", *network(np.float16), expected)
