"""`--abi tvm-ffi`: Apache tvm-ffi loads an artifact, calls it, and gets its errors."""

import concurrent.futures
import ctypes
import gc
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tvm_ffi

from support import ROOT, Tenon, assert_close, make_model, node, random_array, run_program

TABLE = random_array(10, 64)
LOOKUP = make_model(
    [node("Gather", "table rows", "picked", name="pick"), node("Tanh", "picked", "y")],
    {"rows": ("int64", ["n"])},
    ["y"],
    {"table": TABLE},
)
EXTERNAL = """
@external("tests.scale")
def scale(x: float32[n], *, by=3.0) -> float32[n]: ...

def main(x: float32[n]):
    return scale(x)
"""
ROWS = np.array([3, 0, 9])
Y = np.zeros((3, 64), np.float32)


def look_up(function, rows=ROWS):
    y = np.zeros((len(rows), 64), np.float32)
    assert function(rows, y) is None
    assert_close(y, np.tanh(TABLE[rows]))


@pytest.fixture(scope="module")
def library(tenon_path, tmp_path_factory):
    tenon = Tenon(tenon_path, tmp_path_factory.mktemp("ffi"))
    return tenon.compile(LOOKUP, "--abi", "tvm-ffi", "--name", "lookup", "--weights", "separate")


@pytest.fixture(scope="module")
def module(library):
    return tvm_ffi.load_module(library)


def test_a_lone_model_is_main_and_has_its_name(module):
    for function in [module, module.main, module.lookup]:
        look_up(function)


@pytest.mark.parametrize("count", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_outputs_that_are_sized_by_data_are_returned(tenon, count):
    text = f"def main(x: float32[n], k: int64[1]):\n    return {'Tile(x, k), ' * count}-x\n"
    (tenon.folder / "tiles.tns").write_text(text)
    module = tvm_ffi.load_module(tenon.compile("tiles.tns", "-O0", "--abi", "tvm-ffi"))
    x, negated = random_array(3), np.zeros(3, np.float32)
    returned = module(x, np.array([2]), negated)
    with pytest.raises(TypeError):
        module(x, np.array([2]), np.zeros(3))
    del module
    tensors = [np.from_dlpack(each) for each in (returned if count > 1 else [returned])]
    assert_close(np.stack(tensors), np.tile(x, (count, 2)), tolerance=0)
    assert_close(negated, -x, tolerance=0)


def test_tensor_objects(module):
    y = np.zeros((4, 64), np.float32)
    module(tvm_ffi.from_dlpack(ROWS), tvm_ffi.from_dlpack(y[1:]))
    assert_close(y[1:], np.tanh(TABLE[ROWS]))


@pytest.mark.slow
def test_torch(module):
    torch = pytest.importorskip("torch")
    y = torch.zeros(3, 64)
    module(torch.from_numpy(ROWS), y)
    assert_close(y.numpy(), np.tanh(TABLE[ROWS]))


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        ((ROWS,), TypeError, "takes 2 tensors"),
        ((ROWS, "y"), TypeError, "argument 1 is not a tensor"),
        ((ROWS, None), TypeError, "argument 1 is not a tensor"),
        ((ROWS.astype(np.int32), Y), TypeError, r"'rows' is int32\[3\]"),
        ((ROWS, Y.astype(np.float64)), TypeError, "'y' is float64"),
        ((ROWS, Y[:2]), ValueError, r"give float32\[3, 64\]"),
        ((np.arange(6)[::2], Y), ValueError, "strided"),
        ((ROWS + 5, Y), ValueError, "'pick'.*14"),
    ],
)
def test_errors(module, arguments, kind, words):
    with pytest.raises(kind, match=words):
        module(*arguments)
    look_up(module)


def test_the_instance_opens_late_and_once_and_closes_at_unloading(library, tmp_path, monkeypatch):
    def mappings(suffix):
        return Path("/proc/self/maps").read_text().count(f"{tmp_path}/copy{suffix}")

    monkeypatch.setenv("TENON_NUM_THREADS", "3")
    module = tvm_ffi.load_module(shutil.copy(library, tmp_path / "copy.so"), False)
    with pytest.raises(RuntimeError, match=r"copy\.weights"):
        look_up(module)
    os.link(library.with_suffix(".weights"), tmp_path / "copy.weights")
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(look_up, [module] * 32, [np.arange(5000) % 10] * 32))
    assert mappings(".weights") == 1
    del module
    gc.collect()
    assert mappings("") == 0


def test_entries_and_external_functions(tenon):
    (tenon.folder / "e.tns").write_text(EXTERNAL)
    tenon("compile", f"find={tenon.save(LOOKUP)}", "triple=e.tns", "-om.so", "--abi", "tvm-ffi")
    module = tvm_ffi.load_module(tenon.folder / "m.so")
    look_up(module.find)
    look_up(module.model_find)
    assert not module.implements_function("main")

    x, y = random_array(5), np.zeros(5, np.float32)
    with pytest.raises(RuntimeError, match=r"'tests\.scale'; register it"):
        module.triple(x, y)

    def scale(x, y, by):
        if x.shape[0] == 1:
            raise KeyError("only one")
        if x.shape[0] == 2:
            return "a string that is long enough to be an object"
        source, target = (
            np.ctypeslib.as_array(ctypes.cast(t.data_ptr(), ctypes.POINTER(ctypes.c_float)), [5])
            for t in (x, y)
        )
        target[:] = source * by
        return None

    tvm_ffi.register_global_func("tests.scale", scale)
    module.triple(x, y)
    assert_close(y, 3 * x)
    with pytest.raises(KeyError, match="only one"):
        module.triple(x[:1], y[:1])
    with pytest.raises(RuntimeError, match="in place"):
        module.triple(x[:2], y[:2])
    tvm_ffi.remove_global_func("tests.scale")


# Calls with plain tensors (type 7), on the lazy instance and on its own, and then with too few.
WITHOUT_THE_PACKAGE = r"""
#include <dlpack/dlpack.h>
#include <stdio.h>

typedef struct { int32_t code, zero; void *pointer; } Value;
int __tvm_ffi_lookup(void *self, const Value *arguments, int32_t count, Value *result);

int main(void) {
  int64_t row = 7, shape[] = {1, 64};
  float y[64];
  DLTensor rows = {&row, {kDLCPU, 0}, 1, {kDLInt, 64, 1}, shape, NULL, 0};
  DLTensor out = {y, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
  Value arguments[] = {{7, 0, &rows}, {7, 0, &out}}, result = {0, 0, NULL};
  lookup_instance *own = lookup_open(1);
  for (; row < 9; row++) {
    if (__tvm_ffi_lookup(row == 7 ? NULL : own, arguments, 2, &result)) return 1;
    printf("%.9g\n", y[0]);
  }
  lookup_close(own);
  return __tvm_ffi_lookup(NULL, arguments, 1, &result) != -1 || puts(lookup_error()) < 0;
}
"""


def test_without_the_package(tenon, library):
    source = tenon.folder / "app.c"
    source.write_text(f'#include "{library.stem}.h"\n{WITHOUT_THE_PACKAGE}')
    *values, message = run_program(tenon.link(source, library)).stdout.splitlines()
    assert_close(np.array(values, np.float32), np.tanh(TABLE[7:9, 0]))
    assert "takes 2 tensors" in message
    assert_close(tenon.run(library, {"rows": ROWS})["y"], np.tanh(TABLE[ROWS]))


def test_the_example_in_the_manual(tenon):
    section = (ROOT / "docs/artifacts.md").read_text().split("## Apache tvm-ffi")[1]
    command, program = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    (tenon.folder / "examples").symlink_to(ROOT / "examples")
    tenon(*command.split()[1:])
    run_program(sys.executable, "-c", program + "assert scores.any()", cwd=tenon.folder)


@pytest.mark.sanitize
def test_only_on_request(tenon):
    model = tenon.save(LOOKUP)
    assert b"tvm_ffi" not in tenon.compile(model).read_bytes()
    assert "tvm-ffi" in tenon("compile", model, "-om.so", "--abi", "tvm", status=2).stderr
    tenon("compile", model, "-o", "c", "--output-format", "source", "--abi", "tvm-ffi")
    run_program("cc", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", tenon.folder / "c/host.c")
