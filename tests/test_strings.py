"""String tensors: in text, in files, and at the C boundary."""

import numpy as np
import pytest
from onnx import TensorProto

from support import make_model, node, run_program

AWKWARD = ["", "é\u0085日本🙂", 'a"); abort(); //\\', "??/\n*/", "\udcff"]

GREETER = r"""
NAMES: string[3] = ["Zoë", "", "a\"); abort(); //\\"]

def rename(x):
    y = output_tensor(x.shape, "string")
    for i in range(len(x)):
        y[i] = x[i]
        if x[i] == "":
            y[i] = "nobody"
    return y

def greet(x: string[n], pick: int64[()]):
    parts, counts = StringSplit(x, delimiter="/")
    return StringConcat(rename(x), NAMES[pick]), x == "Zoë", parts, Cast(pick, to=string)
"""


def greet(tenon, artifact, x, pick=0):
    return list(tenon.run(artifact, {"x": np.array(x, object), "pick": np.int64(pick)}).values())


@pytest.fixture
def greeter(tmp_path):
    (tmp_path / "greet.tns").write_text(GREETER)
    return tmp_path / "greet.tns"


@pytest.mark.sanitize
def test_any_text_passes_through_a_dump_and_a_run(tenon, greeter):
    tenon("opt", greeter, "-o", "printed.tns")
    joined, found, parts, number = greet(tenon, tenon.compile("printed.tns"), [*AWKWARD, "Zoë"], 2)
    assert joined.tolist() == [f'{x or "nobody"}a"); abort(); //\\' for x in [*AWKWARD, "Zoë"]]
    assert found.tolist() == [False] * 5 + [True]
    assert parts.tolist()[:4] == [
        ["", "", ""],
        [AWKWARD[1], "", ""],
        ['a"); abort(); ', "", "\\"],
        ["??", "\n*", ""],
    ]
    assert number.tolist() == "2"


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["-O0", "--target c", "--target portable", "--target opencl"])
def test_other_targets(tenon, greeter, flags):
    artifact = tenon.compile(greeter, *flags.split())
    assert greet(tenon, artifact, ["a/b", ""])[0].tolist() == ["a/bZoë", "nobodyZoë"]
    assert [output.shape for output in greet(tenon, artifact, [])] == [(0,), (0,), (0, 0), ()]


PROGRAM = r"""
#include <stdio.h>
#include "artifact0.h"

int main(void) {
  model_instance *instance = model_open(1);
  const char *x[] = {"a/b", "", NULL};
  char **joined, **parts, **number;
  int64_t pick = 0, joined_shape[1], parts_shape[2];
  uint8_t found[3];
  if (model_run(instance, 2, x, &pick, &joined, joined_shape, found, &parts, parts_shape, &number))
    return 1;
  if (!model_run(instance, 3, x, &pick, &joined, joined_shape, found, &parts, parts_shape, &number))
    return 2;
  puts(model_error());
  model_close(instance);
  printf("%s %s %d %s %s\n", joined[0], joined[1], (int)parts_shape[1], parts[1], *number);
  model_free(joined);
  model_free(parts);
  model_free(number);
}
"""


def test_c_gets_blocks_that_outlive_the_instance(tenon, tmp_path, greeter):
    artifact = tenon.compile(greeter)
    (tmp_path / "main.c").write_text(PROGRAM)
    printed = run_program(tenon.link(tmp_path / "main.c", artifact)).stdout
    assert printed == "input 'x' has NULL for its string 2\na/bZoë nobodyZoë 2 b 0\n"
    assert "string[n]" in tenon("inspect", artifact).stdout
    assert (
        '"1Zoë", "1Zoë"'
        in tenon(
            "run",
            artifact,
            "--dim",
            "n=2",
            "--fill-mode",
            "ones",
            "--inputs",
            tenon.save_inputs({"pick": np.int64(0)}),
        ).stdout
    )


@pytest.mark.sanitize
def test_files_of_strings(tenon, tmp_path):
    model = make_model([node("Identity", "x", "y")], {"x": (object, ["m", "n"])}, ["y"])
    artifact = tenon.compile(model)
    text = np.array([["a", "", "été"], ["🙂", "longer", " "]])
    for array in text.astype(">U9"), np.asfortranarray(text), np.char.encode(text):
        assert tenon.run(artifact, {"x": array})["y"].tolist() == text.tolist()

    def refusal(array):
        np.savez(tmp_path / "x.npz", x=array)
        return tenon.error("run", artifact, "--inputs", "x.npz")

    assert "save it as ARRAY.astype(str)" in refusal(text.astype(object))
    assert "holds a NUL" in refusal(np.array([["a\0b"]]))
    assert "U+D800, which is no character" in refusal(np.array([["\ud800"]]))
    assert '.astype("str")' in refusal(np.zeros((1, 1)))


def test_a_cast_names_the_string_that_is_no_number(tenon):
    cast = node("Cast", "x", "y", name="parse", to=TensorProto.INT32)
    artifact = tenon.compile(make_model([cast], {"x": (object, [2])}, ["y"]))
    assert tenon.run(artifact, {"x": np.array(["1e3", " -2 "])})["y"].tolist() == [1000, -2]
    for text in "12x", "", "1e30":
        inputs = tenon.save_inputs({"x": np.array(["1", text])})
        message = tenon.error("run", artifact, "--inputs", inputs)
        assert f"node 'parse': the string '{text}', element 1, is no number" in message


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (node("Add", "x x", "y"), "'a' is string"),
        (node("Less", "x x", "y"), "string"),
        (node("RegexFullMatch", "x", "y", pattern="a"), "the operator RegexFullMatch"),
        (node("StringNormalizer", "x", "y", locale="tr_TR.UTF-8"), "the locale tr_TR.UTF-8"),
        (node("Constant", "", "y", value=TensorProto(data_type=8, string_data=[b"a\0"])), "NUL"),
        (node("Constant", "", "y", value_strings=[b"a\0b"]), "NUL"),
        (node("Constant", "", "y", value=TensorProto(data_type=8, dims=[2])), "holds 0 strings"),
    ],
)
def test_refusals(tenon, step, message):
    model = make_model([step], {"x": (object, [2])}, ["y"])
    assert message in tenon.error("opt", tenon.save(model))


@pytest.mark.slow
def test_weights_with_other_strings_do_not_fit(tenon):
    def labelled(labels):
        constants = {"labels": np.array(labels, object)}
        return make_model(
            [node("Gather", "labels x", "y")], {"x": ("int64", [1])}, ["y"], constants
        )

    artifact = tenon.compile(labelled(["a", "b"]), "--weights", "separate")
    tenon("repack", artifact, tenon.save(labelled(["b", "a"])), "-o", "new.weights")
    other = tenon.save(labelled(["a", "c"]))
    assert "other constant strings" in tenon.error("repack", artifact, other, "-o", "new.weights")
