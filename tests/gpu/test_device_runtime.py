"""Running on a device with `tenon run` and from C: choosing one, the program cache, and errors."""

import json
import re

import numpy as np
import pytest

from support import ROOT, Tenon, assert_close, make_model, node, random_array, run_program

pytestmark = pytest.mark.sanitize

TABLE = random_array(10, 64)
LOOKUP = make_model(
    [node("Gather", "table rows", "picked", name="pick"), node("Neg", "picked", "y")],
    {"rows": ("int64", ["n"])},
    ["y"],
    {"table": TABLE},
)
ROWS = np.array([3, 0, 9])
HALVE = """
def halve(x: float64[64]):
    y = output_tensor((64,), "float64")
    for i in bind("threadIdx.x", 64):
        y[i] = x[i] / 2
    return y
"""
PROGRAM = """
#include <pthread.h>
#include <stdio.h>
#include "lookup.h"

static void *count_wrong(void *instance) {
  size_t wrong = 0;
  for (int64_t n = 1; n <= 30; n++) {
    int64_t rows[30];
    float y[30][64];
    for (int i = 0; i < n; i++) rows[i] = (i + n) % 2 ? 1 : -9;
    wrong += lookup_run(instance, n, rows, y[0]) || y[0][63] != y[n - 1][63] || !y[0][63];
  }
  return (void *)wrong;
}

int main(void) {
  if (!lookup_open_on_device(0, 99, NULL)) puts(lookup_error());
  lookup_instance *instance = lookup_open(0);
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, count_wrong, instance);
  void *wrong = NULL;
  for (int i = 0; i < 3 && !wrong; i++) pthread_join(threads[i], &wrong);
  float y[64];
  if (wrong || !lookup_run(instance, 1, (int64_t[]){10}, y)) return 1;
  puts(lookup_error());
  lookup_close(instance);
}
"""


@pytest.fixture(scope="module")
def lookup(tenon_path, tmp_path_factory):
    tenon = Tenon(tenon_path, tmp_path_factory.mktemp("lookup"))
    flags = "--target", "opencl", "--abi", "tvm-ffi", "--name", "lookup"
    tenon("compile", tenon.save(LOOKUP), "-o", "lookup.so", *flags)
    return tenon.folder / "lookup.so"


@pytest.fixture(scope="module")
def halve(tenon_path, tmp_path_factory):
    tenon = Tenon(tenon_path, tmp_path_factory.mktemp("halve"))
    (tenon.folder / "halve.tns").write_text(HALVE)
    return tenon.compile("halve.tns", "--target", "opencl")


def test_the_declarations_are_those_of_khronos():
    source = ROOT / "tests/data/opencl_declarations.c"
    run_program("cc", "-fsyntax-only", "-D_GNU_SOURCE", "-I", ROOT / "src", source)


def test_times_and_a_profile(tenon, lookup):
    flags = "--dim", "n=8", "--device", "opencl:0", "--repeat", "2", "--print-time", "--profile"
    report = json.loads(tenon("run", lookup, *flags, "--json").stdout)
    assert report["device"] == "opencl:0"
    [call] = report["profile"]
    assert call["runs"] == 1 and call["ms"] > 0 and call["tasks"] > 1
    text = tenon("run", lookup, *flags, "--profile-html", "page.html")
    assert f"on opencl:0 ({report['device_name']}), copies included" in text.stdout
    assert "no roofs" in text.stderr


def test_a_device_is_the_default_target_of_a_model(tenon, halve):
    report = tenon("run", halve.with_name("halve.tns"), "--device", "opencl", "--json").stdout
    assert json.loads(report)["device"] == "opencl:0"


def test_linked_into_a_program_with_threads(tenon, lookup):
    (tenon.folder / "app.c").write_text(PROGRAM)
    lines = run_program(tenon.link(tenon.folder / "app.c", lookup)).stdout.splitlines()
    assert lines[0].startswith("there is no device opencl:99; the last is opencl:")
    inputs = tenon.save_inputs({"rows": np.array([10])})
    assert "'pick'" in lines[1]
    assert lines[1] in tenon.error("run", tenon.save(LOOKUP), "--inputs", inputs)  # as on the CPU


def test_through_tvm_ffi(lookup):
    import tvm_ffi  # here, since `make test-gpu` collects this file on machines without it

    y = np.zeros((3, 64), np.float32)
    tvm_ffi.load_module(lookup)(ROWS, y)
    assert_close(y, -TABLE[ROWS])


def test_the_program_cache(tenon, halve):
    """PoCL's debugging output says where each program comes from."""
    inputs = tenon.save_inputs({"x": np.arange(64.0)})

    def is_built(cache="cache", wanted="1"):
        env = {"TENON_CACHE_DIR": cache, "TENON_CACHE_PROGRAMS": wanted, "POCL_DEBUG": "llvm"}
        log = tenon("run", halve, "--inputs", inputs, "--outputs", "y.npz", env=env).stderr
        assert np.load(tenon.folder / "y.npz")["output0"].tolist() == list(np.arange(64) / 2)
        return "building from sources" in log

    assert is_built() and not is_built() and is_built(wanted="0")
    [entry] = (tenon.folder / "cache/programs").iterdir()
    whole = entry.read_bytes()
    flipped = whole[:-99] + bytes([whole[-99] ^ 1]) + whole[-98:]
    for damaged in whole[:-1], flipped, b"X" + whole[1:], b"":
        entry.write_bytes(damaged)
        assert is_built()
    assert not is_built()
    assert is_built(cache=str(entry))  # which is no folder


@pytest.mark.parametrize(
    ("device", "env", "message"),
    [
        ("opencl:99", {}, r"there is no device opencl:99; this machine has \d"),
        ("cpu", {}, "was compiled for opencl and cannot run on cpu; .* --target native"),
        ("cuda", {}, "was compiled for opencl and cannot run on cuda; .* --target cuda"),
        ("opencl", {"OCL_ICD_VENDORS": "."}, "there is no OpenCL device; install"),
        ("opencl", {"LD_LIBRARY_PATH": "."}, r"there is no OpenCL driver \(.*libOpenCL.*install"),
        (
            "opencl",
            {"POCL_MAX_WORK_GROUP_SIZE": "32"},
            "at most 32 threads in a block, and .* needs 64; .*-max-threads=32",
        ),
    ],
)
def test_a_device_that_cannot_serve(tenon, halve, device, env, message):
    (tenon.folder / "libOpenCL.so.1").touch()
    assert re.search(message, tenon.error("run", halve, "--device", device, env=env))


def test_a_name_that_is_no_device(tenon, halve):
    message = tenon("run", halve, "--device", "gpu", status=2).stderr
    assert "'gpu' is no device; use cpu, opencl or cuda" in message


def test_gpus_come_first_and_errors_name_them(tenon, halve):
    names = re.findall(
        r"X\((?:int32_t|Cl\w+), (\w+),", (ROOT / "src/runtime/embed/opencl.h").read_text()
    )
    rest = tenon.folder / "rest.c"
    rest.write_text("".join(f"__attribute__((weak)) void cl{name}(void) {{}}\n" for name in names))
    sources = ROOT / "tests/data/mock_opencl.c", rest
    run_program("cc", "-shared", "-fPIC", *sources, "-o", tenon.folder / "libOpenCL.so.1")

    def refusal(device):
        return tenon.error("run", halve, "--device", device, env={"LD_LIBRARY_PATH": "."})

    assert "opencl:0 (Fast) lacks cl_khr_fp64, which the model needs" in refusal("opencl")
    assert (
        "opencl:1 (Slow) cannot build the program: CL_BUILD_PROGRAM_FAILURE (-11)\n"
        "1:1: this compiler is a mock"
    ) in refusal("opencl:1")
