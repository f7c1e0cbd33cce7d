"""`tenon inspect` of a library or an archive, which it reads and never loads."""

import ctypes
import json
import random
import re
import struct
import subprocess

import pytest

from support import Tenon, make_model, node, random_array, run_program
from support.command import SANITIZER_OPTIONS
from support.processors import V2, compiler_flags

pytestmark = pytest.mark.sanitize

ATTEND = make_model(
    [
        node("MatMul", "x w", "scores", name="project"),
        node("Softmax", "scores", "weights", name="weigh", axis=0),
        node("Reshape", "weights pairs", "y", name="pair"),
    ],
    {"x": ("float32", ["all rows", 8])},
    ["y"],
    {"w": random_array(8, 25), "pairs": [-1, 2]},
)
EXTERNAL = """
@external("my.twice")
def twice(x: float32[n]) -> float32[n]: ...

def main(z: float32[count]):
    return twice(z)
"""


def inspect(tenon, *arguments):
    return " ".join(tenon("inspect", *arguments).stdout.split())


def quantity(text, name):
    number, prefix = re.search(rf"{name} ([\d.]+) ([kMG]?)", text).groups()
    return pytest.approx(float(number) * {"": 1, "k": 1e3, "M": 1e6, "G": 1e9}[prefix], rel=0.01)


@pytest.fixture(scope="module")
def built(tenon_path, tmp_path_factory):
    tenon = Tenon(tenon_path, tmp_path_factory.mktemp("inspected"))
    for output in ["m.so", "m.a"]:
        flags = ["--target", V2, "--dim", "all rows=1..100000"]
        tenon("compile", tenon.save(ATTEND), "-o", output, *flags)
    return tenon


@pytest.mark.parametrize(
    ("file", "system"),
    [("m.so", r"glibc needs 2\.\d+ or later libraries .*libc\.so\.6"), ("m.a", "link with -lm")],
)
def test_facts(built, file, system):
    text = inspect(built, file, "--dim", "all rows=1000", "--values")
    assert re.search(system, text)
    assert re.search(r"ABI version \d+ target x86-64-v2 CPU needs x86_64 with .*sse4\.2", text)
    for fact in ["entry main input x float32[all rows, 8]", "all rows 1 to 100000", "project"]:
        assert fact in text


@pytest.mark.parametrize(("rows", "threads"), [(2, 1), (1000, 7)])
def test_the_figures_are_those_of_the_code(built, rows, threads):
    flags = ["m.so", "--dim", f"all rows={rows}", "--threads", threads]
    text = inspect(built, *flags)
    profile = json.loads(built("run", *flags, "--profile", "--json", "--repeat", 1).stdout)
    assert sum(call["operations"] for call in profile["profile"]) == quantity(text, "arithmetic")

    library = ctypes.CDLL(built.folder / "m.so")
    library.model_open.restype = ctypes.c_void_p
    instance = ctypes.c_void_p(library.model_open(threads))
    workspace = library.model_workspace_bytes(instance, ctypes.c_int64(rows))
    library.model_close(instance)
    assert workspace == quantity(text, "workspace")


@pytest.mark.parametrize(("rows", "words"), [(3, "'pair'"), (100002, "from 1 to 100000")])
def test_sizes_that_the_model_refuses(built, rows, words):
    text = inspect(built, "m.so", "--dim", f"all rows={rows}")
    assert words in text.split("workspace unknown, because")[1]


def test_another_processor_without_its_weights(tenon):
    library = tenon.compile(ATTEND, *compiler_flags("aarch64"), "--weights", "separate")
    library.with_suffix(".weights").unlink()
    run_program("aarch64-linux-gnu-strip", library)
    text = inspect(tenon, library, "--dim", "all rows=2")
    for fact in ["runs here no", "CPU needs aarch64", "in a file of their own", "FLOP"]:
        assert fact in text


def test_none_of_its_code_runs(built, tenon):
    (tenon.folder / "loud.c").write_text(
        "void _exit(int);\n__attribute__((constructor)) static void leave(void) { _exit(42); }\n"
    )
    archive = ["-Wl,--whole-archive", built.folder / "m.a", "-Wl,--no-whole-archive", "-lm"]
    run_program("cc", "-shared", "-fPIC", "loud.c", *archive, "-o", "loud.so", cwd=tenon.folder)
    tenon("run", "loud.so", status=42)
    assert "entry main" in inspect(tenon, "loud.so")


def test_entries_and_externals(tenon):
    (tenon.folder / "e.tns").write_text(EXTERNAL)
    tenon("compile", f"attend={tenon.save(ATTEND)}", "double=e.tns", "-om.so", "--abi", "tvm-ffi")
    flags = ["m.so", "--dim", "count=5", "--input-shapes", "x:[4,8]"]
    assert not tenon("inspect", *flags).stderr
    text = inspect(tenon, *flags)
    for fact in [
        "and tvm-ffi",
        "functions my.twice",
        "entry attend input x",
        "entry double input z",
    ]:
        assert fact in text
    assert "--dim names 'other'" in tenon.error("inspect", "m.so", "--dim", "other=1")


def test_threads_are_for_an_artifact(tenon):
    assert "--threads" in tenon("inspect", tenon.save(ATTEND), "--threads", 2, status=2).stderr


def newer_format(whole):
    owner = whole.index(b"Tenon\0\0\0model\0")
    return whole[: owner - 4] + struct.pack("<I", 99) + whole[owner:]


@pytest.mark.parametrize("file", ["m.so", "m.a"])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda whole: b"", "not a compiled model"),
        (lambda whole: b"<!DOCTYPE html>", "not a compiled model"),
        (lambda whole: whole[:20], "truncated"),
        (lambda whole: whole[:-10], "truncated"),
        (lambda whole: whole.replace(b"\x7fELF\2", b"\x7fELF\1"), "64-bit"),
        (lambda whole: whole.replace(b".note.tenon", b".note.other"), "not one that"),
        (lambda whole: whole.replace(b"\0\0\0model\0", b"\0\0\0mode\0l"), "damaged"),
        (newer_format, "format 99"),
    ],
)
def test_spoilt_files(built, tenon, file, spoil, words):
    (tenon.folder / file).write_bytes(spoil((built.folder / file).read_bytes()))
    assert words in tenon.error("inspect", file)


@pytest.mark.parametrize("file", ["m.so", "m.a"])
def test_random_damage_is_never_a_signal(built, tenon, file):
    whole = (built.folder / file).read_bytes()
    note = whole.index(b"Tenon\0\0\0model\0") - 12
    regions = [range(200), range(note, note + 900), range(len(whole) - 2000, len(whole))]
    generator, statuses = random.Random(0), set()
    for _ in range(60):
        damaged = bytearray(whole)
        for at in generator.sample(generator.choice(regions), generator.randint(1, 4)):
            damaged[at] = generator.choice(b"\0\xff\x7f09-(")
        (tenon.folder / file).write_bytes(damaged)
        command = [tenon.path, "inspect", tenon.folder / file, "--values"]
        statuses.add(subprocess.run(command, capture_output=True, env=SANITIZER_OPTIONS).returncode)
    assert statuses == {0, 1}
