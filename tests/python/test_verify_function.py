"""`tenon.verify`."""

import math

import ml_dtypes
import numpy as np
import onnx
import pytest

import tenon
from support import make_model, node, random_array

X = random_array(3, 40)
NODES = [node("MatMul", "file w", "a/b:0"), node("Softmax", "a/b:0", "y")]
MODEL = make_model(NODES, {"file": X}, ["y"], {"w": random_array(40, 30)})


def test_against_onnxruntime_with_external_data(tmp_path):
    copy = onnx.load_from_string(MODEL.SerializeToString())
    onnx.save(copy, path := tmp_path / "model.onnx", save_as_external_data=True)
    verdict = tenon.verify(path, {"file": X}, against="onnxruntime")
    assert verdict
    assert [layer.name for layer in verdict.layers] == ["a/b:0", "y"]
    assert "Every value agrees" in repr(verdict)


def test_a_difference_is_a_result():
    verdict = tenon.verify(MODEL, {"file": X}, against={"y": np.full((3, 30), np.nan)})
    assert not verdict
    assert (verdict.first_mismatch, verdict.layers[0].error) == ("y", math.inf)


def test_a_sequence_and_types_that_a_file_does_not_name():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g(seq(float[n]) xs) => (float[m] x, float8e4m3fn[m] y) {
            x = ConcatFromSequence<axis=0>(xs)
            y = Cast<to=17>(x)
        }""")
    y = X[0].astype(ml_dtypes.float8_e4m3fn)
    verdict = tenon.verify(model, {"xs": [X[0, :9], X[0, 9:]]}, against={"x": y, "y": y})
    assert {layer.name: layer.error for layer in verdict.layers} == {"x": math.inf, "y": 0}


def test_the_tensors_of_a_sequence_are_compared():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g(float[n] x) => (seq(float[n]) short, seq(float[n]) wrong) {
            short = SequenceConstruct(x)
            wrong = SequenceConstruct(x, x)
        }""")
    verdict = tenon.verify(model, {"x": X[0]}, against={"short": [X[0]] * 2, "wrong": [*X[:2]]})
    assert {layer.name: layer.differs for layer in verdict.layers} == {
        "short": True,
        "short[0]": False,
        "wrong[0]": False,
        "wrong[1]": True,
    }


def test_maps_and_narrow_types_against_onnxruntime():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>
        g(map(string, float) d, float factor) => (seq(map(int64, float)) y) {
            x = ai.onnx.ml.DictVectorizer<string_vocabulary=["a", "b"]>(d)
            byte = Cast<to=17>(x)
            half = Cast<to=16>(byte)
            wide = Cast<to=1>(half)
            scores = Mul(wide, factor)
            y = ai.onnx.ml.ZipMap<classlabels_int64s=[7, 3]>(scores)
        }""")
    inputs = {"d": {"b": 2.0, "a": -5.0}, "factor": 0.5}
    verdict = tenon.verify(model, inputs, against="onnxruntime")
    assert verdict, verdict
    assert [layer.name for layer in verdict.layers if layer.is_output] == ["y"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"against": "torch"},
        {"against": "onnxruntime"},
        {"rtol": 0},
        {"inputs": [X]},
        {"inputs": {"file": [[1], [2, 3]]}},
    ],
)
def test_wrong_arguments(wrong):
    with pytest.raises(tenon.ArgumentError):
        tenon.verify(MODEL, **wrong)
