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
