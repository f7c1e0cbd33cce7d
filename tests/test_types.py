"""The element types that no processor computes with, against NumPy and ml_dtypes."""

import importlib
import itertools
import pkgutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import operators
from operators.cases import Constant, case, run_reference
from support import make_model, node, random_array, run_onnxruntime
from support.batches import Case, check_cases
from support.element_types import TINY, conversions, every, expecting, network_of_halves, number
from support.processors import require


def check_exactly(tenon, cases, *flags):
    check_cases(tenon, list(cases), *flags, rtol=0, atol=0)


SLOWLY = [
    pytest.param(target, marks=pytest.mark.slow) for target in ("c", "x86-64-v2", "x86-64-v3")
]


@pytest.mark.parametrize("target", ["native", *SLOWLY])
def test_every_value_converts(tenon, target):
    require(target)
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


@pytest.mark.parametrize("level", ["-O1", "-O3"])
def test_a_network_of_halves(tenon, level):
    check_cases(tenon, [network_of_halves()], level, rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("made", "words"),
    [
        (case("Add", every("int4"), every("int4")), "'a' is int4; cast it"),
        (case("QuantizeLinear", random_array(4, 6), random_array(5)), "'scale'"),
        (case("QuantizeLinear", random_array(4, 6), random_array(4, 2), block_size=2), "'scale'"),
        (case("Pack", np.uint8([1]), bits=3, radix=3, opset=29), "either 'bits', or both"),
        (case("Pack", np.uint8([1]), radix=256, group_size=8, opset=29), "must fit int64"),
        (case("Unpack", np.uint8([1]), Constant(3), bits=3, opset=29), "it must be 2"),
        (case("DequantizePacked", np.uint8([]), format="gguf:q4_0", shape=[32], opset=29), "be 18"),
        (case("DequantizePacked", np.uint8([]), format="gguf:iq1_s", shape=[0], opset=29), "iq1_s"),
        (case("Identity", np.ones(3, np.complex64)), "the type complex64"),
    ],
)
def test_refusals(tenon, made, words):
    assert words in tenon.error("compile", tenon.save(made.model), "-o", "out.so")


def halved_arguments(model):
    """The float32 arguments of a model's one node that may be float16."""
    step = model.graph.node[0]
    version = next(entry.version for entry in model.opset_import if entry.domain == step.domain)
    if len(model.graph.node) > 1 or not onnx.defs.has(step.op_type, version, step.domain):
        return []
    formals = onnx.defs.get_schema(step.op_type, version, step.domain).inputs
    formals = [formals[min(i, len(formals) - 1)] for i in range(len(step.input))]
    return [n for n, f in zip(step.input, formals, strict=True) if "tensor(float16)" in f.types]


def in_halves(original):
    """The case on constants of float16, expecting what float32 gives for the same numbers. ONNX
    infers the types of its results."""
    arrays = original.inputs | {
        t.name: numpy_helper.to_array(t) for t in original.model.graph.initializer
    }
    names = [n for n in halved_arguments(original.model) if n and arrays[n].dtype == np.float32]
    if not names or original.reference not in (run_onnxruntime, run_reference):
        return None

    def with_arrays(convert):
        constants = arrays | {name: convert(arrays[name].astype(np.float16)) for name in names}
        outputs = [value.name for value in original.model.graph.output]
        model = make_model([], {}, outputs, constants)
        model.graph.node.extend(original.model.graph.node)
        model.opset_import[0].version = original.unsolved().opset
        model.ir_version = original.model.ir_version
        return onnx.shape_inference.infer_shapes(model)

    wide = replace(original, model=with_arrays(np.float32), inputs={}).solved()
    model = with_arrays(np.asarray)
    types = {value.name: value.type.tensor_type.elem_type for value in model.graph.output}
    if not all(types.values()):
        return None
    expected = {
        n: wide.expected[n].astype(helper.tensor_dtype_to_np_dtype(types[n])) for n in types
    }
    return Case(wide.name, model, {}, expected)


@pytest.mark.slow
def test_every_operator_takes_float16(tenon):
    cases = {}
    for module in pkgutil.iter_modules(operators.__path__):
        subject = importlib.import_module(f"operators.{module.name}")
        for original in getattr(subject, "cases", list)():
            step = original.model.graph.node[0]
            key = step.op_type, len(step.output), *(a.s for a in step.attribute)
            if not cases.get(key):
                cases[key] = in_halves(original)
    halved = [made for made in cases.values() if made]
    assert len(halved) > 100
    check_cases(tenon, halved, "-O1", rtol=2e-3, atol=2e-4)
