"""Several models in one artifact, and what a linked program lends to a run."""

import re

import numpy as np
import onnx
import pytest

from support import assert_outputs_close, make_model, node, random_array, run_onnxruntime
from support.command import run_program

pytestmark = pytest.mark.sanitize

W, V = random_array(96, 160), random_array(160, 96, seed=1)
ENCODER = make_model(
    [node("MatMul", "x w", "h"), node("Relu", "h", "y")],
    {"x": ("float32", ["rows", 96])},
    ["y"],
    {"w": W},
)
DECODER = make_model(
    [node("MatMul", "z table", "h"), node("Tanh", "h", "t"), node("MatMul", "t v", "out")],
    {"z": ("float32", ["steps", 96])},
    ["out"],
    {"table": W, "v": V},
)
BOTH = ("encode=encoder.onnx", "decode=decoder.onnx")


@pytest.fixture(autouse=True)
def models(tmp_path):
    onnx.save(ENCODER, tmp_path / "encoder.onnx")
    onnx.save(DECODER, tmp_path / "decoder.onnx")


def header_of(tenon, *words):
    tenon("compile", *words, "-o", "source", "--output-format", "source")
    return (tenon.folder / "source/model.h").read_text()


@pytest.mark.parametrize("target", ["native", "portable"])
def test_each_entry_gives_its_models_outputs(tenon, target):
    tenon("compile", *BOTH, "-o", "both.so", "--target", target)
    for entry, model, name in (("encode", ENCODER, "x"), ("decode", DECODER, "z")):
        inputs = {name: random_array(13, 96, seed=2) / 8}
        outputs = tenon.run("both.so", inputs, "--entry", entry)
        assert_outputs_close(outputs, run_onnxruntime(model, inputs), 1e-4)
    for flags in ([], ["--entry", "encoder"]):
        message = tenon.error("run", "both.so", *flags)
        assert "encode" in message
        assert "decode" in message
        assert flags or "with --entry" in message


@pytest.mark.parametrize(
    "flags", [[], ["--dim", "steps=1"], ["--dim", "steps=1", "--dim", "rows=77"]]
)
def test_shared_weights_are_stored_once(tenon, flags):
    tenon("compile", *BOTH, "-o", "both.so", "--weights", "separate", *flags)
    size = (tenon.folder / "both.weights").stat().st_size
    assert W.nbytes + V.nbytes <= size < 1.5 * W.nbytes + V.nbytes


def test_entries_at_other_sizes_follow_the_first_ones_algorithms(tenon):
    weights = {"a": random_array(128, 64, 3, 3) / 24, "b": random_array(96, 128, 1, 1) / 11}
    nodes = [node("Conv", "x a", "h", pads=[1] * 4), node("Conv", "h b", "y")]
    model = make_model(nodes, {"x": ("float32", [1, 64, "side", "side"])}, ["y"], weights)
    path, sides = tenon.save(model), {"large": 28, "small": 3}

    def weight_bytes(*entries):
        words = [word for e in entries for word in (f"{e}={path}", f"--dim={e}.side={sides[e]}")]
        tenon("compile", *words, "-o", "convs.so", "--weights", "separate")
        return (tenon.folder / "convs.weights").stat().st_size

    assert weight_bytes("small") < weight_bytes("large") == weight_bytes("large", "small")
    for entry, side in sides.items():
        inputs = {"x": random_array(1, 64, side, side)}
        outputs = tenon.run("convs.so", inputs, "--entry", entry)
        assert_outputs_close(outputs, run_onnxruntime(model, inputs), 1e-4)


def test_options_reach_the_entries_that_they_concern(tenon):
    header = header_of(tenon, *BOTH, "--dim", "steps=3", "--input-shapes", "x:[5,96]")
    assert "float32[3, 96]" in header
    assert "float32[5, 160]" in header

    twice = ("prompt=decoder.onnx", "step=decoder.onnx")
    header = header_of(tenon, *twice, "--dim", "step.steps=1", "--output-names", "prompt.t")
    assert (
        "model_prompt_run(model_instance *instance, int64_t steps, const float *z, float *t)"
        in header
    )
    assert "model_step_run(model_instance *instance, const float *z, float *out)" in header


@pytest.mark.parametrize("order", [1, -1])
def test_an_entrys_own_size_wins_over_a_common_one(tenon, order):
    flags = ["--dim=step.steps=1", "--dim=steps=4"][::order]
    header = header_of(tenon, "prompt=decoder.onnx", "step=decoder.onnx", *flags)
    assert re.findall(r"input +z +float32\[(\w+)", header) == ["4", "1"]


def test_scripts_are_entries_with_schedules_of_their_own(tenon):
    text = (
        "def twice(a: float32[n]):\n"
        "    b = output_tensor((n,), 'float32')\n"
        "    for i in range(n):\n"
        "        b[i] = 2 * a[i]\n"
        "    return b\n"
    )
    (tenon.folder / "twice.tns").write_text(text)
    (tenon.folder / "steps.tns").write_text("split(i, 7)\n")
    flags = ("--schedule", "twice=steps.tns", "--dim", "n=20", "--dump-code", "trace")
    process = tenon("compile", BOTH[0], "twice=twice.tns", "-o", "both.so", *flags)
    assert "split(i, 7" in process.stdout
    a = random_array(20)
    np.testing.assert_array_equal(
        tenon.run("both.so", {"a": a}, "--entry", "twice")["output0"], 2 * a
    )


def test_a_dimension_cannot_be_negative(tenon):
    (tenon.folder / "f.tns").write_text("@size(n, low=-3)\ndef f(x: float32[n]): return Relu(x)\n")
    assert "'n' of an entry cannot be negative" in tenon.error("compile", "f.tns", "-o", "f.so")


def test_a_file_may_have_an_equals_sign(tenon):
    onnx.save(ENCODER, tenon.folder / "lr=0.1.onnx")
    assert "int model_run(" in header_of(tenon, "lr=0.1.onnx")
    assert "int model_best_run(" in header_of(tenon, "best=lr=0.1.onnx")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (("encoder.onnx", "decoder.onnx"), 2, "name several as in encode=A.onnx"),
        (("a=encoder.onnx", "a=decoder.onnx"), 1, "two entries are called 'a'"),
        (("a-b=encoder.onnx",), 1, "'a-b' cannot name an entry"),
        ((BOTH[0], "decode=absent.onnx"), 1, "entry 'decode': "),
        ((*BOTH, "--dim", "batch=1"), 1, "no entry has a symbolic dimension 'batch'"),
        ((*BOTH, "--dim", "encode.steps=1"), 1, "entry 'encode': --dim: the model has no"),
        ((*BOTH, "--input-shapes", "q:[1]"), 1, "no entry has an input 'q'"),
        ((*BOTH, "--output-names", "h"), 1, "say which entry 'h' is for, as in encode.h"),
        ((*BOTH, "--schedule", "s.tns"), 1, "as in encode=s.tns"),
    ],
)
def test_refusals(tenon, words, status, message):
    assert message in tenon("compile", *words, "-o", "out.so", status=status).stderr
    assert not list(tenon.folder.glob("out*"))


LENDER = r"""
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include "both.h"

enum { ROWS = 500, THREADS = 3 };
static float z[ROWS * 96], own[ROWS * 96], lent[ROWS * 96], y[ROWS * 160];

static void backwards(void *launches, void (*task)(void *, int64_t, int64_t, int32_t), void *data,
                      int64_t count) {
  ++*(int *)launches;
  while (count--) task(data, count, count + 1, (int32_t)(count % THREADS));
}

int main(void) {
  for (int i = 0; i < ROWS * 96; i++) z[i] = (float)(i % 17) / 100;
  model_instance *instance = model_open(THREADS);
  assert(!model_encode_run(instance, ROWS, z, y));
  assert(!model_decode_run(instance, ROWS, z, own));

  int launches = 0;
  int64_t bytes = model_decode_workspace_bytes(instance, ROWS);
  char *room = memset(aligned_alloc(64, bytes + 64), 0xff, bytes + 64);
  model_resources resources = {room, bytes, backwards, &launches, NULL};
  assert(!model_decode_run_with(instance, &resources, ROWS, z, lent));
  assert(launches && !memcmp(own, lent, sizeof own));
  assert(memcmp(room, room + 1, bytes - 1) && room[bytes] == (char)0xff);

  resources.workspace_bytes--;
  assert(model_decode_run_with(instance, &resources, ROWS, z, lent));
  assert(strstr(model_error(), "but this run needs"));
  resources = (model_resources){.workspace = room + 4, .workspace_bytes = bytes};
  assert(model_decode_run_with(instance, &resources, ROWS, z, lent));
  assert(strstr(model_error(), "multiple of 64"));
  assert(!model_decode_run_with(instance, NULL, ROWS, z, lent));
  model_close(instance);
  free(room);
}
"""


def test_a_linked_program_lends_its_workspace_and_threads(tenon):
    tenon("compile", *BOTH, "-o", "both.so")
    source = tenon.folder / "lender.c"
    source.write_text(LENDER)
    run_program(tenon.link(source, tenon.folder / "both.so"))
