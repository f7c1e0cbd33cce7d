"""`tenon.verify`."""

import math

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


@pytest.mark.parametrize(
    "wrong", [{"against": "torch"}, {"against": "onnxruntime"}, {"rtol": 0}, {"inputs": [X]}]
)
def test_wrong_arguments(wrong):
    with pytest.raises(tenon.ArgumentError):
        tenon.verify(MODEL, **wrong)
