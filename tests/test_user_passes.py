"""Programs that add passes through tenon/compiler.h: the example, and one that rereads the IR."""

import filecmp
import re

import numpy as np
import pytest

from bench import models
from support import ROOT, assert_outputs_close, make_model, node, random_array, run_program
from support.network import small_network

UNVERIFIED = {"TENON_VERIFY": "0"}


def build(source, tenon_path, folder, *more):
    """Links with the shared library, or with the static ones where that was not built."""
    program, libraries = folder / source.stem, tenon_path.parent
    flags = ["-Wall", "-Wextra", "-Werror", "-I", ROOT / "include", "-L", libraries]
    needed = ["-ltenon", "-ltenon_runtime", "-lz", "-lm", f"-Wl,-rpath,{libraries}"]
    if "TENON_ASAN:BOOL=ON" in (libraries / "CMakeCache.txt").read_text():
        flags.append("-fsanitize=address,undefined")
    run_program("cc", source, *more, *flags, *needed, "-o", program)
    return program


@pytest.mark.sanitize
def test_the_example(tenon, tmp_path):
    example = build(ROOT / "examples/passes/main.c", tenon.path, tmp_path)
    x, w = 4 * random_array(5, 16), random_array(16, 16)
    nodes = [node("MatMul", "x w", "product"), node("Relu", "product", "y")]
    model, artifact = tenon.save(make_model(nodes, {"x": x}, ["y"], {"w": w})), tmp_path / "m.so"
    for setting, limit in [([], 6), (["clip-relu.limit=0.5"], 0.5)]:
        printed = run_program(example, model, artifact, *setting).stdout
        assert_outputs_close(tenon.run(artifact, {"x": x}), {"y": np.clip(x @ w, 0, limit)})
    assert "fuse leaves 1 kernels" in printed
    assert re.search(r"\w+: \d+ loops, [1-9]\d* vectorized", printed)
    refused = run_program(example, model, artifact, "clip-relu.limit=-1", status=1)
    assert "takes a number from 0" in refused.stderr


@pytest.fixture(scope="module")
def reread(tenon_path, tmp_path_factory):
    return build(ROOT / "tests/data/reread.c", tenon_path, tmp_path_factory.mktemp("reread"))


def check_rereading(tenon, reread, model):
    """The C and the weights are the same, byte for byte. The cache spares a second `cc`."""
    names = re.findall(r"^  (\S+)", tenon("opt", "--list-passes").stdout, re.M)
    runs = [names[: i + 1].count(name) for i, name in enumerate(names)]
    rows = ["", *(name if n == 1 else f"{name}.{n}" for name, n in zip(names, runs, strict=True))]
    flags = ["--weights=separate", "--dump-code=c", "-o", "direct.so"]
    source = tenon("compile", model, *flags, env=UNVERIFIED).stdout
    printed = run_program(reread, model, tenon.folder / "reread.so", *rows, env=UNVERIFIED).stdout
    assert len(rows) > 40
    assert printed.splitlines() == f"{source}{len(rows)}".splitlines()
    weights = [tenon.folder / f"{name}.weights" for name in ("direct", "reread")]
    assert filecmp.cmp(*weights, shallow=False)
    for path in weights:
        path.unlink()


def test_rereading_small_models(tenon, reread):
    check_rereading(tenon, reread, ROOT / "examples/digits/digits.onnx")
    check_rereading(tenon, reread, tenon.save(small_network()[0]))


@pytest.mark.slow
@pytest.mark.parametrize("name", models.MODELS)
def test_rereading_the_benchmark_models(tenon, reread, name):
    check_rereading(tenon, reread, models.fetch(name)[0])
