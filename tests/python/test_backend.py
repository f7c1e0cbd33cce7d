"""`tenon.backend`, by itself and under a few cases of ONNX's own BackendTest."""

import importlib
import unittest

import numpy as np
import onnx.backend.test
import pytest

import tenon.backend
from support import assert_close, make_model, node, random_array

X = random_array(2, 3)


def test_prepare_compiles_before_it_sees_an_input(monkeypatch):
    nodes = [node("Sub", "a b", "difference"), node("Neg", "a", "minus:0")]
    inputs = dict.fromkeys("ab", ("float32", ["n", 3]))
    prepared = tenon.backend.prepare(make_model(nodes, inputs, ["difference", "minus:0"]), "CPU")
    monkeypatch.setenv("CC", "false")
    assert_close(prepared.run([3 * X, X])[0], 2 * X)
    assert_close(prepared.run({"b": X[:1], "a": X[:1]})["minus:0"], -X[:1])
    with pytest.raises(tenon.ArgumentError, match=r"2 inputs \['a', 'b'\], but got 1"):
        prepared.run(X)


def test_an_output_that_is_listed_twice_has_both_places():
    model = make_model([node("Neg", "x", "y")], {"x": X}, {"y": X, "x": X})
    model.graph.output.append(model.graph.output[0])
    outputs = tenon.backend.run_model(model, [X])
    assert_close(np.stack(outputs), np.stack([-X, X, -X]))


def test_run_node_skips_omitted_inputs():
    clip = node("Clip", ["x", "", "most"], "y")
    (y,) = tenon.backend.run_node(clip, [X, np.float32(0)], opset_version=13)
    assert_close(y, np.minimum(X, 0))


@pytest.mark.parametrize(
    ("step", "compatible"),
    [(node("Transpose", "x", "y", perm=[1, 0]), True), (node("Frob", "x", "y"), False)],
)
def test_a_missing_rank_excuses_no_other_refusal(step, compatible):
    nodes = [node("SequenceAt", "xs first", "x"), step]
    model = make_model(nodes, {}, ["y"], {"first": np.int64(0)})
    model.graph.input.append(onnx.helper.make_tensor_sequence_value_info("xs", 1, None))
    assert tenon.backend.is_compatible(model) == compatible


def test_devices_and_compatibility():
    relu, other = (make_model([node(op, "x", "y")], {"x": X}, {"y": X}) for op in ("Relu", "Frob"))
    assert tenon.backend.is_compatible(relu)
    assert not tenon.backend.is_compatible(other)
    assert not tenon.backend.is_compatible(relu, "CUDA:60")
    with pytest.raises(tenon.UnsupportedError, match="use 'CPU'"):
        tenon.backend.run_model(relu, [X], "CUDA:60")


def test_some_of_onnxs_own_cases(monkeypatch):
    def import_some(package):  # making all the cases takes many seconds
        for name in "add", "gemm", "where":
            importlib.import_module(f"{package.__name__}.{name}")

    monkeypatch.setattr(onnx.backend.test.loader, "import_recursive", import_some)
    nodes = onnx.backend.test.BackendTest(tenon.backend).test_cases["OnnxBackendNodeModelTest"]
    names = "add_bcast", "gemm_all_attributes", "where_long_example"
    result = unittest.TestSuite(nodes(f"test_{name}_cpu") for name in names).run(
        unittest.TestResult()
    )
    assert (result.testsRun, result.errors, result.failures, result.skipped) == (3, [], [], [])
