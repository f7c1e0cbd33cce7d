"""The runtime as other programs meet it: its header, its library, and under the sanitizers."""

import importlib.util
import re
from pathlib import Path

import pytest

from support import ROOT, run_program
from support.processors import ARM, ARM_CC

DATA = ROOT / "tests/data/runtime"
TVM_FFI = Path(importlib.util.find_spec("tvm_ffi").origin).parent / "include"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-I", ROOT / "include"]
LANGUAGES = {"c": ["cc", "-std=c99"], "c++": ["c++", "-std=c++17"]}


def check_syntax(folder, language, headers, *flags):
    source = folder / "headers"
    source.write_text("".join(f"#include <{header}>\n" for header in headers))
    run_program(*LANGUAGES[language], *STRICT, *flags, "-fsyntax-only", "-x", language, source)


def link(tenon, source):
    program, build = tenon.folder / "program", tenon.path.parent
    libraries = ["-L", build, "-ltenon_runtime", f"-Wl,-rpath,{build}"]
    run_program(*LANGUAGES["c"], *STRICT, source, *libraries, "-o", program)
    return program


@pytest.mark.parametrize("order", [1, -1], ids=["ours first", "theirs first"])
class TestHeader:
    @pytest.mark.parametrize("language", LANGUAGES)
    def test_beside_the_system_s_dlpack(self, tmp_path, language, order):
        check_syntax(tmp_path, language, ["tenon/runtime.h", "dlpack/dlpack.h"][::order])

    @pytest.mark.parametrize("language", LANGUAGES)
    def test_beside_tvm_ffi_and_its_dlpack(self, tmp_path, language, order):
        headers = ["tenon/runtime.h", "tvm/ffi/c_api.h"][::order]
        check_syntax(tmp_path, language, [*headers, "beside.h"], "-isystem", TVM_FFI, "-I", DATA)

    def test_beside_the_classes_of_tvm_ffi(self, tmp_path, order):
        headers = ["tenon/runtime.h", "tvm/ffi/function.h"][::order]
        check_syntax(tmp_path, "c++", headers, "-isystem", TVM_FFI)


def test_the_library_exports_the_header_and_needs_only_the_c_library(tenon):
    library = tenon.path.with_name("libtenon_runtime.so")
    declared = re.findall(r"TENON_API[^(]*?(\w+)\(", (ROOT / "include/tenon/runtime.h").read_text())
    exported = run_program("nm", "-D", "--defined-only", "--format=just-symbols", library).stdout
    assert sorted(exported.split()) == sorted(declared)
    needed = re.findall(r"NEEDED.*\[lib(\w+)", run_program("readelf", "-d", library).stdout)
    assert set(needed) <= {"c", "m", "dl", "pthread"}


def test_the_library_can_be_unloaded_while_threads_live(tenon):
    program = tenon.folder / "unload"
    run_program("cc", "-I", ROOT / "include", DATA / "unload.c", "-pthread", "-ldl", "-o", program)
    library = tenon.path.with_name("libtenon_runtime.so")
    assert run_program(program, library, tenon.compile(DATA / "twice.tns")).stdout == "5 1\n"


def test_the_example(tenon):
    program = link(tenon, ROOT / "examples/runtime/main.c")
    text = "def main(x: float32[n, 3]):\n    return Relu(x), Transpose(x)\n"
    (tenon.folder / "m.tns").write_text(text)
    assert run_program(program, tenon.compile("m.tns", "--dim", "n=2..9")).stdout.splitlines() == [
        "main",
        "  input x: float32[2, 3]",
        "  output output0: float32[2, 3]",
        "  output output1: float32[3, 2]",
    ]
    assert "not a compiled model" in run_program(program, __file__, status=1).stderr


def test_the_program_in_the_manual(tenon):
    page = (ROOT / "docs/runtime.md").read_text()
    [source], [output] = (
        re.findall(rf"^```{kind}\n(.*?)^```", page, re.S | re.M) for kind in ("c", "text")
    )
    (tenon.folder / "main.c").write_text(source)
    assert run_program(link(tenon, tenon.folder / "main.c")).stdout == output


def build_runtime(folder, *flags, cc="cc"):
    """The runtime alone, as objects. Returns the arguments that build a program with them."""
    settings = ["-D_GNU_SOURCE", "-pthread", "-I", ROOT / "src", "-I", ROOT / "include", *flags]
    sources = sorted((ROOT / "src/runtime").rglob("*.c"))
    run_program(
        cc, "-std=c11", *settings, "-Wall", "-Werror", "-r", *sources, "-o", folder / "runtime.o"
    )
    return [*settings, folder / "runtime.o", "-lm", "-ldl"]


def stress(tenon, sanitizer, runtime):
    """The artifacts are instrumented too, kernels and host alike."""
    flags = ["--cross-compiler-options", sanitizer]
    tenon("compile", DATA / "relay.tns", "-o", "relay.so", *flags)
    tenon("compile", f"twice={DATA / 'twice.tns'}", "-o", "twice.so", *flags)
    assert re.search(r"__[at]san_init", run_program("nm", "-D", tenon.folder / "relay.so").stdout)
    run_program("cc", DATA / "stress.c", *runtime, "-o", tenon.folder / "stress")
    # A sanitizer cannot place its shadow memory where a kernel randomises addresses widely.
    process = run_program("setarch", "-R", "./stress", "relay.so", "twice.so", cwd=tenon.folder)
    assert process.stderr == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cc", "target", "emulator"), [("clang", "native", []), (ARM_CC, "aarch64", ARM)]
)
def test_many_callers_and_loads_with_other_compilers(tenon, cc, target, emulator):
    flags = ["--target", target, "--cross-compiler", cc]
    tenon("compile", DATA / "relay.tns", "-o", "relay.so", *flags)
    tenon("compile", f"twice={DATA / 'twice.tns'}", "-o", "twice.so", *flags)
    runtime = build_runtime(tenon.folder, "-isystem", TVM_FFI, cc=cc)
    run_program(cc, DATA / "stress.c", *runtime, "-o", tenon.folder / "stress")
    run_program(*emulator, "./stress", "relay.so", "twice.so", cwd=tenon.folder)


def test_many_callers_and_loads_do_not_race(tenon):
    stress(tenon, "-fsanitize=thread", build_runtime(tenon.folder, "-fsanitize=thread"))


def test_many_callers_and_loads_do_not_leak_with_dlpack_1(tenon):
    runtime = build_runtime(tenon.folder, "-fsanitize=address", "-isystem", TVM_FFI)
    stress(tenon, "-fsanitize=address", runtime)
    tests = tenon.folder / "tensor_test"
    run_program("cc", ROOT / "tests/unit/tensor_test.c", *runtime, "-lcmocka", "-o", tests)
    run_program("setarch", "-R", tests)
