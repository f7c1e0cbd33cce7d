"""`tenon compile -o OUT.a`: a static archive that links wherever a C library does."""

import shutil
import subprocess

import numpy as np
import pytest

from support import ROOT, Tenon, assert_close, make_model, node, random_array, run_program
from support.processors import ARM, ARM_CC, NEHALEM, compiler_flags

LIBRARIES = ["-lm", "-ldl", "-pthread"]
WEIGHTS = {"first": random_array(8, 3), "second": random_array(8, 3, seed=1)}
X = np.arange(8) / 8

# Prints a line for each model. An argument is the path of the first one's weights.
PROGRAM = r"""
#include <stdio.h>
#include "first.h"
#include "second.h"

#define SHOW(NAME, opened) {                                                       \
    NAME##_instance *instance = opened;                                            \
    if (!instance || NAME##_run(instance, 1, x, y)) return puts(NAME##_error()) > 0; \
    printf("%.9g %.9g %.9g\n", y[0], y[1], y[2]);                                  \
    NAME##_close(instance);                                                        \
  }

int main(int argc, char **argv) {
  float x[8], y[3];
  for (int i = 0; i < 8; i++) x[i] = i / 8.f;
  SHOW(first, argc > 1 ? first_open_with_weights(2, argv[1]) : first_open(2))
  SHOW(second, second_open(2))
  return 0;
}
"""


def build(tenon, output, *flags, env=None):
    name = output.split(".")[0]
    nodes = [node("MatMul", "x w", "product"), node("Sin", "product", "y")]
    model = make_model(nodes, {"x": ("float32", ["n", 8])}, ["y"], {"w": WEIGHTS[name]})
    tenon("compile", tenon.save(model), "-o", output, "--name", name, *flags, env=env)
    return tenon.folder / output


def link(tenon, *words, cc="cc", output="app"):
    (tenon.folder / "app.c").write_text(PROGRAM)
    run_program(cc, "app.c", *words, *LIBRARIES, "-o", output, cwd=tenon.folder)
    return tenon.folder / output


def check(*command, **options):
    printed = np.loadtxt(run_program(*command, **options).stdout.splitlines())
    assert_close(printed, np.sin([X @ w for w in WEIGHTS.values()]))


@pytest.fixture(scope="module")
def pair(tenon_path, tmp_path_factory):
    """The command, in a folder with two archives. Both export tvm-ffi's `main`."""
    tenon = Tenon(tenon_path, tmp_path_factory.mktemp("archives"))
    for name in WEIGHTS:
        build(tenon, f"{name}.a", "--abi", "tvm-ffi")
    return tenon


@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-static", "-static-pie"])
def test_two_archives_in_one_program(pair, kind):
    check(link(pair, "first.a", "second.a", kind, "-Wl,--gc-sections,--fatal-warnings"))


def test_two_archives_in_a_shared_library(pair):
    library = link(pair, "first.a", "second.a", "-shared", "-fPIC", "-zdefs", output="libapp.so")
    run_program("cc", library, "-o", "app", cwd=pair.folder)
    check(pair.folder / "app")


def test_an_archive_beside_a_shared_artifact(pair, tenon):
    check(link(tenon, f"-I{pair.folder}", pair.folder / "first.a", build(tenon, "second.so")))


@pytest.mark.sanitize
def test_the_same_bytes_each_time(tenon):
    first = build(tenon, "first.a", env={"TENON_CACHE_DIR": "cache"}).read_bytes()
    assert build(tenon, "first.again.a").read_bytes() == first
    members = run_program("ar", "tv", tenon.folder / "first.a", env={"TZ": "UTC"}).stdout
    assert all(" 0/0 " in line and " 1970 " in line for line in members.splitlines())


@pytest.mark.sanitize
@pytest.mark.parametrize("name", ["first.a", "renamed"])
def test_an_archive_cannot_be_run(pair, tenon, name):
    shutil.copy(pair.folder / "first.a", tenon.folder / name)
    assert "static archive" in tenon.error("run", name)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("archiver", "words"), [("absent-ar", "apt install binutils"), ("false", "status 1")]
)
def test_a_failing_archiver_leaves_nothing(tenon, archiver, words):
    compiler = tenon.folder / "cc"
    compiler.write_text(
        f'#!/bin/sh\ncase "$*" in *-print-prog-name*) exec echo {archiver};; esac\nexec cc "$@"\n'
    )
    compiler.chmod(0o755)
    model = tenon.save(make_model([node("Relu", "x", "y")], {"x": random_array(3)}, ["y"]))
    assert words in tenon.error("compile", model, "-o", "m.a", env={"CC": str(compiler)})
    assert set(tenon.folder.iterdir()) == {compiler, model}


@pytest.mark.parametrize("kind", ["-pie", pytest.param("-static", marks=pytest.mark.slow)])
def test_separate_weights_lie_beside_the_program_or_where_it_says(tenon, kind):
    archives = [build(tenon, f"{name}.a", "--weights", "separate") for name in WEIGHTS]
    link(tenon, *archives, kind)
    found_in_path = {"env": {"PATH": str(tenon.folder)}, "cwd": "/"}
    check("app", **found_in_path)

    moved = (tenon.folder / "first.weights").rename(tenon.folder / "elsewhere")
    message = run_program("app", status=1, **found_in_path).stdout
    assert f"{tenon.folder}/first.weights" in message
    assert "first_open_with_weights" in message
    check("app", moved, **found_in_path)


@pytest.mark.slow
def test_another_processor(tenon):
    archives = [build(tenon, f"{name}.a", *compiler_flags("aarch64")) for name in WEIGHTS]
    check(*ARM, link(tenon, *archives, "-static", cc=ARM_CC))


@pytest.mark.slow
def test_portable(tenon):
    app = link(tenon, *(build(tenon, f"{name}.a", "--target", "portable") for name in WEIGHTS))
    check(app)
    check(*NEHALEM, app)


@pytest.mark.slow
@pytest.mark.parametrize(("suffix", "kind"), [(".a", "-static"), (".so", "-pie")])
def test_musl(tenon, suffix, kind):
    subprocess.run([ROOT / "scripts/install-packages", "musl-tools"], check=True)
    artifacts = [build(tenon, name + suffix, env={"CC": "musl-gcc"}) for name in WEIGHTS]
    check(link(tenon, *artifacts, kind, cc="musl-gcc"))
