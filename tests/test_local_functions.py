"""A model's local functions."""

import numpy as np
import pytest
from onnx import AttributeProto, numpy_helper

from support import assert_close, node, random_array
from support.subgraphs import branch, function, graph, referring, unchecked_model, with_functions

FLOAT = AttributeProto.FLOAT


def call(callee, inputs, outputs, **attributes):
    return node(callee, inputs, outputs, domain="local", **attributes)


def model_of(nodes, outputs, *functions):
    inputs = {"x": ("float32", ["n", 3, 4]), "flag": ("bool", [])}
    return with_functions(unchecked_model(nodes, inputs, outputs), *functions)


def test_attributes_overloads_and_opsets(tenon):
    leaky = referring(node("LeakyRelu", "v", "r"), FLOAT, alpha="slope")
    inner = referring(call("Leaky", "v", "inner"), FLOAT, slope="outer_slope")
    table = referring(node("Constant", "", "table"), AttributeProto.TENSOR, value="values")
    applied = referring(
        node("If", "c", "r"), AttributeProto.GRAPH, then_branch="a", else_branch="b"
    )
    functions = [
        function("Leaky", [leaky], "v", "r", slope=0.5),
        function("Leaky", [leaky], "v", "r", overload="bare", slope=None),
        function(
            "Pick", [branch("c", "r", [inner], graph([], "", "v"))], "v c", "r", outer_slope=None
        ),
        function("Old", [node("Softmax", "v", "r")], "v", "r", opset=11),
        function(
            "Limit", [node("Clip", "v low high", "r"), node("Neg", "low", "s")], "v low high", "r s"
        ),
        function("Shift", [table, node("Add", "v table", "r")], "v", "r", values=None),
        function("Either", [applied], "c", "r", a=None, b=None),
    ]
    shift = np.arange(4, dtype=np.float32)
    nodes = [
        call("Leaky", "x", "default"),
        call("Leaky", "x", "given", slope=0.25),
        call("Leaky", "x", "bare", overload="bare"),
        call("Pick", "x flag", "passed", outer_slope=2.0),
        call("Pick", "x flag", "unset"),
        call("Old", "x", "old"),
        node("Constant", "", "top", value_float=0.5),
        call("Limit", ["x", "", "top"], "limited"),
        call("Shift", "x", "shifted", values=numpy_helper.from_array(shift)),
        call("Either", "flag", "either", a=graph([], "", "given"), b=graph([], "", "x")),
    ]
    x = random_array(2, 3, 4)
    slopes = {
        "default": 0.5,
        "given": 0.25,
        "bare": 0.01,
        "passed": 2,
        "unset": 0.5,
        "either": 0.25,
    }
    expected = {name: np.where(x < 0, x * np.float32(s), x) for name, s in slopes.items()}
    expected["old"] = np.exp(x) / np.exp(x).sum((1, 2), keepdims=True)
    expected |= {"limited": np.minimum(x, 0.5), "shifted": x + shift}
    artifact = tenon.compile(model_of(nodes, list(expected), *functions))
    outputs = tenon.run(artifact, {"x": x, "flag": np.array(True)})
    for name, value in expected.items():
        assert_close(outputs[name], value)


def doubling(levels):
    functions = [function("F0", [], "v", "v")]
    for i in range(1, levels + 1):
        twice = [call(f"F{i - 1}", "v", "t"), call(f"F{i - 1}", "t", "r")]
        functions.append(function(f"F{i}" if i < levels else "F", twice, "v", "r"))
    return functions


def calling(*nodes):
    inner = function("G", list(nodes), "v", "r")
    return [function("F", [call("G", "v", "r", name="inner")], "v", "r"), inner]


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (calling(node("MatMul", "v v", "r", name="square")), "node 'outer/inner/square' (MatMul)"),
        (calling(node("Unheard", "v", "r", name="odd")), "'outer/inner/odd'"),
        (calling(call("F", "v", "r")), "local.F calls local.G calls local.F"),
        (calling(node("Neg", "x", "r")), "reads 'x', which it does not define"),
        ([function("F", [], "", "")], "but the local function has only 0 and 0"),
        (doubling(200), "nest more than 128 deep"),
    ],
)
def test_what_is_wrong_names_the_calls(tenon, functions, message):
    model = model_of([call("F", "x", "y", name="outer")], "y", *functions)
    assert message in tenon.error("opt", tenon.save(model))
