"""`tenon verify`."""

import json

import numpy as np
import pytest

from support import make_model, node, random_array, run_onnxruntime

pytestmark = pytest.mark.sanitize

X = random_array(5, 24)
WEIGHTS = {"w": random_array(24, 40), "v": random_array(40, 7)}
NODES = [
    node("MatMul", "x w", "product", name="first"),
    node("Relu", "product", "hidden", name="activation"),
    node("MatMul", "hidden v", "scores", name="second"),
    node("ArgMax", "scores", "label", name="best", axis=1),
]
MODEL = make_model(NODES, {"x": ("float32", ["n", 24])}, ["label"], WEIGHTS)


def verify(tenon, model, inputs, *flags, status=0):
    given = "--inputs", tenon.save_inputs(inputs)
    return json.loads(
        tenon("verify", tenon.save(model), *given, "--json", *flags, status=status).stdout
    )


def values():
    every = make_model(NODES, {"x": X}, [step.output[0] for step in NODES], WEIGHTS)
    return run_onnxruntime(every, {"x": X})


def test_the_layers_are_what_fusion_leaves(tenon):
    report = tenon("verify", tenon.save(MODEL), "--dim", "n=5").stdout
    assert [line.split()[0] for line in report.splitlines()[1:-2]] == ["hidden", "scores", "label"]
    assert "activation (Relu)" in report
    assert report.endswith("Every value agrees with the interpreter.\n")


def test_the_conclusion_names_the_outputs_that_it_left_out(tenon):
    nodes = [node("Neg", "x", "y"), node("SequenceConstruct", "x", "ys")]
    found = verify(tenon, make_model(nodes, {"x": X}, ["y", "ys"]), {"x": X}, "-O0")
    assert found["report"].endswith("the interpreter, but the output 'ys' was not compared.\n")


def test_a_wrong_rewrite_is_found_at_its_layer(tenon, tmp_path):
    (tmp_path / "wrong.tns").write_text("rewrite(Relu(x), Abs(x))\n")
    found = verify(tenon, MODEL, {"x": X}, "--include", "wrong.tns", status=1)
    assert found["first_mismatch"] == "hidden"


def test_any_named_values_are_compared(tenon):
    expected = values()
    expected["hidden"][3, 17] += 1
    expected["scores"] = expected["scores"].astype(np.float64)
    flags = "--expect", tenon.save_inputs(expected)
    found = verify(tenon, MODEL, {"x": X}, *flags, status=1)
    assert [row["differs"] for row in found["layers"]] == [False, True, False, False]
    assert found["layers"][1]["error"] == pytest.approx(1 / expected["hidden"].max(), rel=1e-3)
    assert "'hidden', from activation (Relu): at [3, 17] it is" in found["report"]
    assert "The outputs agree." in found["report"]
    assert verify(tenon, MODEL, {"x": X}, *flags, "--rtol", "0.5")["first_mismatch"] is None


@pytest.mark.parametrize("change", [lambda label: label.ravel(), lambda label: label + 1])
def test_shapes_and_integers_have_no_tolerance(tenon, change):
    expected = tenon.save_inputs({"label": change(values()["label"])})
    found = verify(tenon, MODEL, {"x": X}, "--expect", expected, "--rtol", "100", status=1)
    assert found["first_mismatch"] == "label"


def test_the_first_nan_is_named_inside_a_fused_kernel(tenon):
    nodes = [node("Neg", "x", "minus"), node("Sqrt", "minus", "root"), node("Exp", "root", "y")]
    model = make_model(nodes, {"x": X}, ["y"])
    found = verify(tenon, model, {"x": X})
    assert (found["first_nan"], found["first_mismatch"]) == ("root", None)
    assert verify(tenon, model, {"x": X * np.nan})["first_nan"] == "x"


def test_a_script_with_tuples(tenon, tmp_path):
    text = "def main(p: tuple[float32[9], float32[9]]):\n    return p[0] * p[1], -p[0]\n"
    (tmp_path / "pair.tns").write_text(text)
    assert tenon("verify", "pair.tns").stdout.count("output\n") == 2


def test_mistakes(tenon):
    model, inputs = tenon.save(MODEL), tenon.save_inputs({"x": X})
    misnamed = tenon.save_inputs({"hiden": X})
    message = tenon.error("verify", model, "--inputs", inputs, "--expect", misnamed)
    assert "nothing to compare" in message
    assert "hidden" in message
    assert "needs --inputs" in tenon("verify", model, "--expect", misnamed, status=2).stderr
    assert "positive number" in tenon("verify", model, "--rtol", "-1", status=2).stderr
    assert "name the model" in tenon.error("verify", "model.so")
