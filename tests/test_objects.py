"""Sequences, optionals and values that grow, at the command line and from C."""

import re

import numpy as np
import pytest

from support import ROOT, make_model, node, random_array
from support.command import run_program

GROWING = """
def main(xs: sequence[float32[None]], extra: optional[float32[2]], appends: int64[()],
         growths: int64[()], position: int64[()]):
    for i in range(appends):
        xs = SequenceInsert(xs, SequenceAt(xs, -1) + 1)
    first = SequenceAt(xs, position)
    h = first
    for i in range(growths):
        h = Concat(h, first, axis=0)
    return output("ys", xs), output("maybe", extra), output("sum", ReduceSum(h, keepdims=0))
"""


def write(tenon, text):
    path = tenon.folder / "program.tns"
    path.write_text(text)
    return path


def test_from_c_with_every_allocation_failing_in_turn(tenon):
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    options = " ".join([*flags, "-O0", "-Dposix_memalign=counted_memalign"])
    tenon("compile", write(tenon, GROWING), "-o", "model.a", f"--cross-compiler-options={options}")
    user = ROOT / "tests/data/objects_user.c"
    libraries = ["model.a", "-pthread", "-lm", "-ldl"]
    run_program("cc", *flags, "-I.", user, *libraries, "-o", "user", cwd=tenon.folder)
    assert run_program(tenon.folder / "user").stdout == ""


def test_an_optional_and_a_sequence_of_one_tensor_stay_apart(tenon):
    text = "def main(x: float32[3]):\n    return Optional(x), SequenceConstruct(x)\n"
    x = random_array(3)
    outputs = tenon.run(tenon.compile(write(tenon, text), "-O1"), {"x": x})
    np.testing.assert_array_equal(outputs["output0"], x)
    np.testing.assert_array_equal(outputs["output1[0]"], x)


@pytest.mark.sanitize
def test_arrays_are_named_after_their_places(tenon):
    artifact = tenon.compile(write(tenon, GROWING))
    a, b = random_array(3), random_array(5, seed=1)
    counts = {"appends": 1, "growths": 2, "position": 0}
    outputs = tenon.run(artifact, {"xs[0]": a, "xs[1]": b, **counts})
    assert list(outputs) == ["ys[0]", "ys[1]", "ys[2]", "sum"]
    np.testing.assert_array_equal(outputs["ys[2]"], b + 1)
    np.testing.assert_allclose(outputs["sum"], 3 * a.sum(), rtol=1e-5)
    outputs = tenon.run(artifact, {"xs[0]": a, "extra": b[:2], **counts})
    np.testing.assert_array_equal(outputs["maybe"], b[:2])

    for arrays, words in [
        ({"xs[]": a[:0]}, "the sequence is empty"),
        ({"xs": a}, "has no array named 'xs[0]'"),
        ({"xs[0]": a, "extra": b}, "the extent 5 along axis 0; it must have 2"),
        ({"xs[0]": a, "xs[2]": a}, "has 'xs[2]' but no 'xs[1]'"),
        ({"xs[0]": a.astype(np.int8)}, "but the model takes sequence[float32[None]]"),
    ]:
        assert words in tenon.error("run", artifact, "--inputs", tenon.save_inputs(arrays | counts))
    assert "ys[1]" in tenon("run", artifact, "--fill-mode", "ones", "--repeat", 2).stdout
    assert re.search(r"maybe +optional\[float32\[2\]\]", tenon("inspect", artifact).stdout)


@pytest.mark.slow
def test_the_interpreter_agrees(tenon):
    inputs = {"xs[0]": random_array(3), "appends": 2, "growths": 3, "position": -1}
    report = tenon("verify", write(tenon, GROWING), "--inputs", tenon.save_inputs(inputs)).stdout
    assert "Every value agrees" in report


def generated_c(tenon, nodes, constants):
    model = make_model(nodes, {"x": ("float32", ["n", 48])}, ["y"], constants, opset=18)
    dump = tenon("compile", tenon.save(model), "-o", "m.so", "--dump-code", "c")
    return dump.stdout + dump.stderr


def test_a_sequence_that_is_known_leaves_nothing(tenon):
    constants = {"size": np.int64(16), "zero": np.int64(0), "last": np.int64(-1)}
    nodes = [
        node("SplitToSequence", ["x", "size"], "parts", axis=1),
        node("SequenceAt", ["parts", "zero"], "a"),
        node("SequenceAt", ["parts", "last"], "b"),
        node("Mul", ["a", "b"], "product"),
        node("SequenceErase", ["parts", "zero"], "rest"),
        node("SequenceInsert", ["rest", "product"], "all"),
        node("ConcatFromSequence", ["all"], "y", axis=1, new_axis=1),
    ]
    assert "TENON_TABLE" not in generated_c(tenon, nodes, constants)
    nodes[0] = node("SplitToSequence", ["x", "size"], "parts", axis=0)
    nodes[3] = node("Relu", "b", "product")
    assert "TENON_TABLE" in generated_c(tenon, nodes, constants)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("parameters", "result", "flags", "message"),
    [
        ("xs: sequence[float32]", "SequenceAt(xs, 0)", [], "a tensor of unknown rank from 'xs'"),
        ("xs: sequence[float32]", "Relu(xs)", [], "is sequence[float32]; it must be a tensor"),
        ("xs: sequence[float32]", "xs", ["--abi=tvm-ffi"], "and numbers, but 'xs' is sequence"),
        ("x: string[2]", "Shape(x)", ["--abi=tvm-ffi"], "and numbers, but 'x' is string[2]"),
        ("x: int8[2]", "Cast(x, to=8)", ["--abi=tvm-ffi"], "but 'output0' is string[2]"),
        ("xs: sequence[string]", "xs", [], "holds bools or numbers"),
        ("xs: sequence[int8], x: float32[2]", "SequenceInsert(xs, x)", [], "sequence holds int8"),
        ("x: optional[int8[2]]", "SequenceLength(x)", [], "it must be a sequence"),
        ("x: int8[2]", "SequenceAt(SplitToSequence(x), 2)", [], "is 2; it must be from -2 to 1"),
        ("x: int8[4]", "SplitToSequence(x, [1, 2])", [], "'split' sums to 3"),
    ],
)
def test_refusals(tenon, parameters, result, flags, message):
    path = write(tenon, f"def main({parameters}):\n    return {result}\n")
    assert message in tenon.error("compile", path, "-o", "m.so", *flags)
