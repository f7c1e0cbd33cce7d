"""An artifact that is built on a new glibc loads on 2.28."""

import math
import re
import shutil

import numpy as np
import pytest

from support import ROOT, assert_close, run_program
from support.processors import ARM_CC, compiler_flags

AS_IN_NUMPY = "abs sqrt floor ceil round exp expm1 log log1p tanh sin cos"
FUNCTIONS = {
    "rem(x, 0.375)": lambda x: np.fmod(x, 0.375),
    "power(x, x)": lambda x: x**x,
    "erf(x)": np.vectorize(math.erf),
    "atan(x)": np.arctan,
    **{f"{name}(x)": getattr(np, name) for name in AS_IN_NUMPY.split()},
}


def terms(element):
    return re.sub(r"\bx\b", element, " + ".join(FUNCTIONS))


SCRIPT = f"""
def everything(a: float64[n], b: float32[n]):
    c = output_tensor((n,), "float64")
    d = output_tensor((n,), "float32")
    for i in parallel(n):
        c[i] = {terms("a[i]")}
        d[i] = {terms("b[i]")}
    return c, d
"""
COUNT = 100000

# Has neither threads nor libm of its own, which is the hard case for an old dynamic linker.
PROGRAM = f"""
#include <stdio.h>
#include "model.h"
#ifdef BY_PATH
#include <dlfcn.h>
#define CALL(name) ((__typeof__(name) *)dlsym(library, #name))
#else
#define CALL(name) name
#endif
const char *gnu_get_libc_version(void);

int main(void) {{
  static double a[{COUNT}], c[{COUNT}];
  static float b[{COUNT}], d[{COUNT}];
#ifdef BY_PATH
  void *library = dlopen("./model.so", RTLD_NOW);
  if (!library) return fputs(dlerror(), stderr) >= 0;
#endif
  for (int i = 0; i < {COUNT}; i++) a[i] = b[i] = (i % 8 + 1) / 4.f;
  model_instance *instance = CALL(model_open)(2);
  if (!instance || CALL(model_run)(instance, {COUNT}, a, b, c, d))
    return fputs(CALL(model_error)(), stderr) >= 0;
  CALL(model_close)(instance);
  puts(gnu_get_libc_version());
  for (int i = {COUNT} - 8; i < {COUNT}; i++) printf("%.17g %.9g\\n", c[i], d[i]);
  return CALL(model_open)(-1) || !*CALL(model_error)();
}}
"""


def build(tenon, output, *flags):
    (tenon.folder / "model.tns").write_text(SCRIPT)
    tenon("compile", "model.tns", "-o", output, "--abi", "tvm-ffi", *flags)
    return tenon.folder / output


def test_the_script_calls_every_function_that_kernels_may():
    table = (ROOT / "src/emit/c_operators.c").read_text().split("libm_names[] = {")[1]
    kinds = re.findall(r"EXPR_(\w+)", table.split("};")[0])
    assert {kind.lower() for kind in kinds} == {call.split("(")[0] for call in FUNCTIONS}


@pytest.mark.parametrize(
    ("target", "options"),
    [("c", "-D_FORTIFY_SOURCE=2 -fstack-protector-all"), ("aarch64", "")],
    ids=["this processor", "aarch64"],
)
def test_versions(tenon, target, options):
    flags = [*compiler_flags(target), "--cross-compiler-options", options]
    library = build(tenon, "model.so", *flags)
    needs = run_program("readelf", "-W", "--version-info", library).stdout.split("needs section")[1]
    owners = {
        number: part.split()[0]
        for part in needs.split("File: ")[1:]
        for number in re.findall(r"Flags: \w+ +Version: (\d+)", part)
    }
    symbols = run_program("readelf", "-W", "--dyn-syms", library).stdout
    minors = {}
    for symbol in re.findall(r" GLOBAL +DEFAULT +UND (.*)", symbols):
        match = re.fullmatch(r"(\w+)@GLIBC_2\.(\d+)[.\d]* \((\d+)\)", symbol)
        assert match, f"{symbol} has no version; add it to a stand-in in driver/glibc.c"
        name = match[1]
        minors[name] = int(match[2])
        if re.match("pthread_|sem_|dl[a-z]", name):
            assert owners[match[3]] == ("libdl.so.2" if name[0] == "d" else "libpthread.so.0"), name
    assert {"exp", "log", "pow", "fmod", "powf", "pthread_create", "dlsym"} <= set(minors)
    assert {name: minor for name, minor in minors.items() if minor > 28} == {}
    assert f"2.{max(minors.values())} or later" in tenon("inspect", library).stdout


@pytest.fixture(scope="module", params=["64", "aarch64"])
def old_system(request, tmp_path_factory):
    """A target, its C compiler, and the root of a system with glibc 2.28, from conda-forge."""
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    prefix = tmp_path_factory.mktemp("glibc") / "prefix"
    package = f"sysroot_linux-{request.param}=2.28"
    run_program("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package)
    [root] = prefix.glob("*/sysroot")
    return ("aarch64", ARM_CC, root) if request.param == "aarch64" else ("native", "cc", root)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("model.so", "./model.so"),
        ("model.so", "-DBY_PATH -ldl"),
        ("model.a", "model.a -lm -ldl -pthread"),
    ],
    ids=["linked", "by path", "archive"],
)
def test_on_the_old_glibc_itself(tenon, old_system, output, words):
    target, cc, root = old_system
    build(tenon, output, *compiler_flags(target))
    (tenon.folder / "app.c").write_text(PROGRAM)
    old = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-L{root}/lib64"]
    old += [f"-Wl,-rpath-link,{root}/lib64"]
    run_program(cc, *old, "app.c", *words.split(), "-o", "app", cwd=tenon.folder)

    emulator = ["qemu-aarch64"] if target == "aarch64" else []
    loader = [root / "lib64/ld-2.28.so", "--library-path", root / "lib64"]
    version, *rows = run_program(*emulator, *loader, "./app", cwd=tenon.folder).stdout.splitlines()
    assert version == "2.28"
    expected = sum(function(np.arange(1, 9) / 4) for function in FUNCTIONS.values())
    assert_close(np.loadtxt(rows), np.stack([expected, expected], axis=1))
