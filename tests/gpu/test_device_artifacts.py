"""An artifact with a device in each of its forms: sources, an archive, several entries, and
weights that are replaced."""

import filecmp
import re

import numpy as np
import pytest

from support import assert_outputs_close, make_model, node, random_array, run_onnxruntime
from support import run_program as run
from support.retraining import retrained

NO_TOOLS = {"CC": "/missing/cc", "PATH": "/missing", "TENON_NVRTC": "/missing/libnvrtc.so"}
X = {"x": random_array(3, 8)}


def layer(activation="Tanh"):
    nodes = [
        node("Mul", "x w", "h", name="scaling"),
        node(activation, "h", "a", name="activation"),
        node("Add", "a b", "y", name="shifting"),
    ]
    weights = {"w": random_array(8, seed=1), "b": random_array(8, seed=2)}
    return make_model(nodes, {"x": ("float32", ["batch", 8])}, ["y"], weights)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("target", "suffix", "mark"),
    [
        ("opencl", "cl", "__kernel"),
        ("cuda", "cu", "__global__"),
        ("metal", "metal", "[[buffer(0)]]"),
    ],
)
def test_sources_need_no_tools(tenon, target, suffix, mark):
    flags = ["--target", target, "-f", "source", "--dump-code", "c"]
    dump = tenon("compile", tenon.save(layer()), "-o", "out", *flags, env=NO_TOOLS).stdout
    folder = tenon.folder / "out"
    common = ["host.c", "kernels.c", "model.h", "model.weights", "program.c", "wrapper.c"]
    assert {path.name for path in folder.iterdir()} == {*common, f"kernels.{suffix}"}
    source = (folder / f"kernels.{suffix}").read_text()
    assert mark in source
    assert source in dump
    assert f"It runs on a device, through {target}" in (folder / "model.h").read_text()


@pytest.mark.slow
def test_a_folder_of_sources_builds_a_working_model(tenon):
    tenon("compile", tenon.save(layer()), "-o", "out", "--target", "opencl", "-f", "source")
    folder = tenon.folder / "out"
    flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o", folder / "model.so"]
    run("cc", *flags, *folder.glob("*.c"), "-lm", "-ldl", "-pthread")
    assert_outputs_close(tenon.run(folder / "model.so", X), run_onnxruntime(layer(), X))


def test_metal_makes_no_library(tenon):
    message = tenon.error("compile", tenon.save(layer()), "-o", "out.so", "--target", "metal")
    assert "--output-format source" in message
    assert not list(tenon.folder.glob("*out*"))


PROGRAM = r"""
#include <stdio.h>
#include "net.h"

int main(void) {
  if (net_open_on_device(1, 99, NULL)) return 1;
  puts(net_error());
  net_instance *instance = net_open_on_device(1, 0, NULL);
  float x[8] = {1, 2, 3, 4, 5, 6, 7, 8}, y[8];
  if (!instance || net_mixed_run(instance, 1, x, y)) return puts(net_error());
  for (int i = 0; i < 8; i++) printf("%.9g ", y[i]);
  if (net_plain_run(instance, 1, x, y)) return puts(net_error());
  for (int i = 0; i < 8; i++) printf("%.9g ", y[i]);
  net_close(instance);
  return 0;
}
"""


def test_an_archive_of_two_entries_links_and_takes_a_device_number(tenon):
    models = {"mixed": layer(), "plain": layer("Sigmoid")}
    entries = [f"{name}={tenon.save(model)}" for name, model in models.items()]
    pins = ["--pin", "Tanh=cpu", "--pin", "plain.*=cpu"]
    flags = ["--target", "opencl", "--name", "net", "-o", "net.a"]
    notes = tenon("compile", *entries, *flags, *pins).stderr
    assert re.findall(r"note: entry '(\w+)'", notes) == ["mixed", "plain"]
    assert "is called 'plain.Tanh'" in tenon.error(
        "compile", *entries, *flags, "--pin", "plain.Tanh=cpu"
    )

    (tenon.folder / "main.c").write_text(PROGRAM)
    run("cc", "main.c", "net.a", "-lm", "-ldl", "-pthread", "-o", "main", cwd=tenon.folder)
    refusal, numbers = run(tenon.folder / "main").stdout.splitlines()
    assert "99" in refusal
    x = {"x": np.arange(1, 9, dtype=np.float32)[None]}
    expected = [run_onnxruntime(model, x)["y"][0] for model in models.values()]
    np.testing.assert_allclose(np.float32(numbers.split()), np.concatenate(expected), atol=1e-5)


@pytest.mark.sanitize
def test_repack_keeps_the_devices_options_and_the_pins(opencl):
    tenon, new = opencl.tenon, retrained(layer())
    flags = ["--weights", "separate", "--pin", "shifting=cpu"]
    options = "-max-threads=16"
    artifact = opencl.compile(layer(), *flags, options=options)
    tenon("repack", artifact, tenon.save(new), "-o", "new.weights", env=NO_TOOLS)
    fresh = opencl.compile(new, *flags, options=options)
    assert filecmp.cmp(tenon.folder / "new.weights", fresh.with_suffix(".weights"), shallow=False)
    outputs = opencl.run(artifact, X, "--weights-file", "new.weights")
    assert_outputs_close(outputs, run_onnxruntime(new, X))

    # Only the device's code differs.
    message = tenon.error("repack", artifact, tenon.save(layer("Sigmoid")), "-o", "other.weights")
    assert "layer 'scaling, activation' needs other code" in message


def test_inspect_gives_the_same_device_memory_for_a_model_and_its_artifact(opencl):
    def memory(*words):
        report = opencl.tenon("inspect", *words, "--dim", "batch=4").stdout
        return re.findall(r"^device (?:workspace|memory in all) +(.*)", report, re.MULTILINE)

    model, pin = opencl.tenon.save(layer()), ("--pin", "Tanh=cpu")
    # Two weights of a cache line each; and 128 bytes for x, for y, and for h and then a.
    expected = ["128 B", "512 B"]
    assert memory(model, "--target", "opencl", *pin) == expected
    assert memory(opencl.compile(model, *pin)) == expected
