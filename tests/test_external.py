"""External functions: declaring them, handing them operators, and calling them."""

import json
import os
import re

import numpy as np
import pytest
from onnx import helper, numpy_helper

from support import (
    ROOT,
    assert_outputs_close,
    make_model,
    node,
    random_array,
    run_onnxruntime,
    run_program,
)
from test_docs import blocks
from test_user_passes import build

EXAMPLE = ROOT / "examples/external"
DIGITS = ROOT / "examples/digits"
SHARED = ["cc", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-I", ROOT / "include"]
SCALE = """
@external("test.scale")
def scale(x: real, *, by=2.0) -> x: ...
"""
EXTREMES = """
@external("test.extremes")
def extremes(x: float32[m, n]) -> (float32[m], int64[m]):
    best = output_tensor((m,), "float32")
    where = output_tensor((m,), "int64")
    for i in range(m):
        for j in range(n):
            if x[i, j] > x[i, where[i]]:
                where[i] = j
        best[i] = x[i, where[i]]
    return best, where
"""


def slow(value):
    return pytest.param(value, marks=pytest.mark.slow)


def scale(x, by=2):
    return x * np.float32(by) + np.arange(x.size, dtype=np.float32).reshape(x.shape)


@pytest.fixture(scope="session")
def functions(tmp_path_factory):
    """The flags that give `tenon run` the functions of data/externals.c."""
    library = tmp_path_factory.mktemp("externals") / "externals.so"
    run_program(*SHARED, ROOT / "tests/data/externals.c", "-o", library)
    return ["--externals", library]


def write(tenon, text, name="model.tns"):
    (tenon.folder / name).write_text(text)
    return name


def custom_model(nodes, inputs, outputs):
    model = make_model([], inputs, [])
    model.graph.node.extend(nodes)
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in outputs)
    model.opset_import.append(helper.make_opsetid("com.example", 1))
    return model


@pytest.mark.parametrize("flag", ["-O0", slow("-O1"), slow("-O2"), "-O3", slow("--target=c")])
def test_operands_are_dense_wherever_they_come_from_and_go(tenon, functions, flag):
    model = write(
        tenon,
        SCALE
        + """
def main(x: float32[n, 8, 3, 3], w: float32[16, 8, 1, 1]):
    h = Conv(x, w)
    a, b = scale(h), scale(Transpose(h, perm=[0, 1, 3, 2]), by=-1)
    return Concat(Relu(h), a, b, axis=1), scale(x[:, ::2, 1], by=0.5), scale(w)
""",
    )
    x, w = random_array(2, 8, 3, 3), random_array(16, 8, 1, 1)
    h = np.einsum("nchw,mc->nmhw", x, w[..., 0, 0])
    joined = np.concatenate([np.maximum(h, 0), scale(h), scale(h.swapaxes(2, 3), -1)], 1)
    expected = {"output0": joined, "output1": scale(x[:, ::2, 1], 0.5), "output2": scale(w)}
    artifact = tenon.compile(model, flag)
    assert_outputs_close(tenon.run(artifact, {"x": x, "w": w}, *functions), expected)
    assert tenon.run(artifact, {"x": x[:0], "w": w}, *functions)["output0"].shape == (0, 48, 3, 3)


REGIONS = (
    SCALE
    + EXTREMES
    + """
@external("test.absent")
def absent(x) -> x: ...

def best_of(t: float32[rows, columns]):
    return extremes(t)

def main(x: float32[m, 4], steps: int64[()]):
    t = Transpose(x)
    total = best_of(t)
    for i in range(steps):
        best, where = extremes(t)
        total = scale(total + best * float32(where), by=0.5)
    if steps > 5:
        total = absent(total)
    return total
"""
)


def regions(x, steps):
    total = x.max(0)
    for _ in range(steps):
        total = scale(total + x.max(0) * np.float32(x.argmax(0)), 0.5)
    return {"output0": total}


@pytest.mark.parametrize("flag", [slow("-O0"), "--target=portable"])
def test_several_results_in_functions_and_regions(tenon, functions, flag):
    artifact, x = tenon.compile(write(tenon, REGIONS), flag), random_array(5, 4)
    outputs = tenon.run(artifact, {"x": x, "steps": np.int64(3)}, *functions)
    assert_outputs_close(outputs, regions(x, 3))
    inputs = tenon.save_inputs({"x": x, "steps": np.int64(6)})
    message = tenon.error("run", artifact, "--inputs", inputs, *functions)
    assert re.search(r"node 'model.tns:\d+.*'test.absent'", message)


@pytest.mark.parametrize("passes", [slow("apply-rewrites"), "form-kernels", slow("lower-graphs")])
def test_a_dump_compiles_onward(tenon, functions, passes):
    tenon("opt", write(tenon, REGIONS), "--passes", passes, "-o", "dump.tns")
    x = random_array(5, 4)
    outputs = tenon.run("dump.tns", {"x": x, "steps": np.int64(2)}, *functions)
    assert_outputs_close(outputs, regions(x, 2))


@pytest.mark.sanitize
def test_only_a_reference_folds(tenon, functions):
    text = """
table: float32[2, 3] = [[1, 7, 3], [9, 2, 4]]
known = extremes(table)

def main(x: float32[2]):
    best, where = extremes(-table)
    return x + best + known, where, scale(table)
"""
    artifact = tenon.compile(write(tenon, SCALE + EXTREMES + text))
    assert re.findall(r'"(test\.\w+)"', artifact.with_suffix(".h").read_text()) == ["test.scale"]
    table = np.float32([[1, 7, 3], [9, 2, 4]])
    expected = {"output0": np.float32([6, 7]), "output1": np.int64([0, 1]), "output2": scale(table)}
    assert_outputs_close(tenon.run(artifact, {"x": np.zeros(2, "f")}, *functions), expected)


def test_calls_are_pure(tenon, functions):
    text = """
def main(x: float32[3]):
    unused = scale(x, by=5)
    return scale(x) + scale(x) + scale(x, by=3)
"""
    model = write(tenon, SCALE + text)
    flags = ["--profile", "--json", "--repeat=1", *functions]
    calls = json.loads(tenon("run", model, *flags).stdout)["profile"]
    assert sum(call["kernel"].startswith("scale") for call in calls) == 2
    assert re.search(r"external functions +test.scale\n", tenon("inspect", model).stdout)


@pytest.mark.sanitize
def test_the_arguments_of_an_operator_that_tenon_lacks(tenon, functions):
    text = r"""
@external("test.describe", domain="com.example", name="Probe")
def probe(x, skipped=None, y=None, last=None, *, k: int, alpha=-inf, mode="a\"??/\\", absent=None,
          pads: ints, taps: floats = [], table=None) -> bool[()]:
    'Only a docstring.'
"""
    table = numpy_helper.from_array(np.float32([[0.5, 2]]))
    probe = helper.make_node("Probe", ["x", "", "y"], ["done"], domain="com.example")
    for name, value in {"k": -(2**63), "pads": [1, -2], "table": table}.items():
        probe.attribute.append(helper.make_attribute(name, value))
    inputs = {"x": ("float32", ["batch", 3]), "y": ("uint8", [])}
    model = tenon.save(custom_model([probe], inputs, ["done"]))
    artifact = tenon.compile(model, "--include", write(tenon, text))
    assert tenon("run", artifact, "--dim=batch=5", *functions).stdout.splitlines()[:12] == [
        *["code2:32[5,3]", "none", "code1:8[]", "none", "code6:8[]"],
        *[f"int {-(2**63)}", "float -inf", 'string a"??/\\', "none"],
        *["code0:64[2] 1 -2", "code2:64[0]", "code2:64[2] 0.5 2"],
    ]


def test_generic_types(tenon, functions):
    text = """
@external("test.copy")
def flat(*xs) -> tuple[xs[0].dtype[xs[0].shape[:-2], xs[0].shape[-2] * xs[0].shape[-1]]]: pass

def main(a: float16[n, 2, 3], b: int16[n, k]):
    return flat(a), flat(b)
"""
    a, b = random_array(4, 2, 3, dtype=np.float16), random_array(4, 5, dtype=np.int16)
    outputs = tenon.run(write(tenon, text), {"a": a, "b": b}, *functions)
    np.testing.assert_array_equal(outputs["output0"], a.reshape(4, 6), strict=True)
    np.testing.assert_array_equal(outputs["output1"], b.ravel(), strict=True)


def test_a_matched_subgraph_and_its_failure(tenon, functions):
    rules = """
@external("test.fail")
def broken(x, *, why="{} 100%s") -> x: ...

rewrite(Relu(Mul(x, c)), scale(x, by=only(c)), when=x.size == 3)
rewrite(Neg(Abs(x)), broken(x))
"""
    flags = ["--include", write(tenon, SCALE + rules), *functions]
    inputs = {"a": random_array(3), "b": random_array(4)}
    nodes = [node("Mul", "a c", "p"), node("Relu", "p", "y")]
    nodes += [node("Mul", "b c", "q"), node("Relu", "q", "z")]
    model = tenon.save(make_model(nodes, inputs, ["y", "z"], {"c": np.float32(3)}))
    expected = {"y": scale(inputs["a"], 3), "z": np.maximum(3 * inputs["b"], 0)}
    assert_outputs_close(tenon.run(model, inputs, *flags), expected)

    nodes = [node("Abs", "a", "p", name='in"ner{}'), node("Neg", "p", "y", name="outer")]
    message = tenon.error("run", tenon.save(make_model(nodes, inputs, ["y"])), *flags)
    assert message.endswith(
        "nodes 'in\"ner{}', 'outer': the external function 'test.fail' failed: {} 100%s\n"
    )


@pytest.mark.sanitize
def test_failures_of_the_run(tenon, functions):
    text = """
@external("test.fail")
def loud(x, *, why: str) -> x: ...
@external("test.fail-silently")
def quiet(x: float32[n]) -> float32[n - 2]: ...

def main(x: float32[n]):
    if n == 2:
        x = loud(x, why="%s")
    return quiet(x)
"""
    artifact = tenon.compile(write(tenon, text % ("long " * 2000)))

    def error(n, *flags):
        return tenon.error("run", artifact, f"--dim=n={n}", *flags)

    assert "the extent `n - 2` of a result is -1" in error(1, *functions)
    assert "'test.fail' failed: long long" in error(2, *functions)
    assert "'test.fail-silently' failed" in error(3, *functions)
    assert "'test.fail-silently'" in error(3)
    assert "absent.so" in error(3, "--externals=absent.so")
    whole = functions[1].read_bytes()
    for cut in whole[:5000], whole[:5000].ljust(len(whole), b"\0"):
        (tenon.folder / "cut.so").write_bytes(cut)
        assert "truncated" in error(3, "--externals=cut.so")
    plain = write(tenon, "def main(x: float32[3]):\n    return Relu(x)\n")
    assert "calls no external function" in tenon("run", plain, *functions).stderr


MAIN = "def main(x: float32[n, 3]):\n    return f(x)\n"
KERNEL = "def f(x: float32[n, 3], y: output(float32[n, 3]%s)):\n    pass\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@external\ndef f(x) -> x: ...", "needs the name of a function"),
        ('@external("")\ndef f(x) -> x: ...', "needs the name of a function"),
        ('@external("tenon.objects.length")\ndef f(x) -> int64[()]: ...', "are Tenon's own"),
        ('@external("f")\ndef f(x): ...', "states its results"),
        ('@external("f")\ndef f(x) -> float32: ...', "expected a type"),
        ('@external("f")\ndef f(x) -> (): ...', "it has 0"),
        ('@external("f")\ndef f(x, y=None) -> y: ...', "expected a type"),
        ('@external("f")\ndef f(x) -> float32[q]: ...', "`q` is not defined"),
        ('@external("f")\ndef f(x) -> float32[1.5]: ...', "expected a size"),
        ('@external("f")\ndef f(x) -> float32[-1]: ...', "cannot be negative"),
        ('@external("f")\ndef f(x) -> float32[[1] * 17]: ...', "highest rank"),
        ('@external("f")\ndef f(x) -> int4[2]: ...', "8 to 64 bits"),
        ('@external("f")\ndef f(x: float32[m, 4]) -> x: ...', "axis 1 of 'x' has size 3"),
        ('@external("f")\ndef f(x: int32[m, k]) -> x: ...', "is float32[n, 3] in this call"),
        ('@external("f")\ndef f(x, *, s=["a"]) -> x: ...', "'s' is a list of strings"),
        ('@external("f")\ndef f(x) -> x: return Transpose(x)', "body gives float32[3, n]"),
        ('@external("f")\ndef f(x) -> (x, x): return x', "2 results, but the body gives 1"),
        ('@external("f")\ndef f(x) -> x: ...\nwith schedule(f):\n    pass', "has no schedule"),
        (SCALE + "@operator\ndef f(x): return scale(x)", "`scale` is external"),
        (SCALE + "@script\ndef f(x): return scale(x)", "`scale` is external"),
        (SCALE + "c = scale([1.0])\ndef f(x): return x + c", "makes no constant"),
        ('@kernel(external="f")\n' + KERNEL % ", strides=(1, n)", "must be a row-major"),
        ('@kernel(external="f", omitted=[3])\n' + KERNEL % "", "among the 3 arguments"),
        ('@kernel(external="f", attributes=dict(s=["a"]))\n' + KERNEL % "", "list of numbers"),
        ('@kernel(external="f", attributes=[1])\n' + KERNEL % "", "names and values"),
        ("@kernel(omitted=[0])\n" + KERNEL % "", "only a kernel with `external=`"),
    ],
)
@pytest.mark.sanitize
def test_refusals(tenon, text, message):
    assert message in tenon.error("opt", write(tenon, f"{text}\n{MAIN}"))


def test_the_example(tenon, tmp_path):
    run_program(ROOT / "scripts/install-packages", "libblas-dev")
    model = DIGITS / "digits.onnx"
    tenon("compile", model, "--include", EXAMPLE / "blas.tns", "-o", "digits.so", "--name=digits")
    pixels = (DIGITS / "samples.txt").read_text().split()[1:65]
    (tmp_path / "pixels.txt").write_text(" ".join(pixels))
    inputs = {"images": np.float32(pixels).reshape(1, 1, 8, 8)}
    plain = tenon.run(model, inputs)
    assert_outputs_close(plain, run_onnxruntime(model, inputs))

    blas, artifact = [EXAMPLE / "blas.c", "-lblas"], tmp_path / "digits.so"
    run_program(*SHARED, *blas, "-o", tmp_path / "blas.so")
    assert_outputs_close(tenon.run(artifact, inputs, "--externals", "blas.so"), plain)
    assert "'node_linear'" in tenon.error("run", artifact, "--dim=batch=1")

    build(EXAMPLE / "loaded.c", tenon.path, tmp_path, *blas)
    flags = [*SHARED[3:], "-I", tmp_path, "-o", tmp_path / "linked"]
    run_program("cc", EXAMPLE / "linked.c", *blas, artifact, *flags)
    tenon("compile", model, "--include", EXAMPLE / "blas.tns", "-o", "digits.a", "--name=digits")
    flags[-1:] = [tmp_path / "static", "-lm", "-ldl", "-pthread"]
    run_program("cc", EXAMPLE / "linked.c", *blas, tmp_path / "digits.a", *flags)
    for command in ["./loaded digits.so", "./linked", "./static"]:
        printed = run_program("sh", "-c", f"{command} < pixels.txt", cwd=tmp_path).stdout
        probabilities = np.loadtxt(printed.splitlines(), np.float32)[:, 1]
        np.testing.assert_allclose(probabilities, plain["probabilities"][0], rtol=1e-3)


def test_the_examples_rule_leaves_other_products_alone(tenon):
    x, w = random_array(2, 3), random_array(4, 3)
    nodes = [node("Gemm", "x w", "y", transB=1), node("Gemm", "x w one", "z", transB=1)]
    model = make_model(nodes, {"x": x, "w": w}, ["y", "z"], {"one": np.float32(1)})
    flags = ["--include", EXAMPLE / "blas.tns", "--passes=apply-rewrites"]
    assert tenon("opt", tenon.save(model), *flags).stdout.count("= Gemm(") == 2


def test_the_manual(tenon):
    run_program(ROOT / "scripts/install-packages", "libblas-dev")
    example, declared, exact = blocks("docs/external.md", "python")
    assert example in (EXAMPLE / "blas.tns").read_text()
    for text in declared, exact:
        printed = tenon("opt", write(tenon, text), "--passes=expand-operators").stdout
        assert exact.splitlines()[0].removesuffix(")") in printed

    for folder in "examples", "include":
        (tenon.folder / folder).symlink_to(ROOT / folder)
    [commands] = blocks("docs/external.md", "sh")
    path = {"PATH": f"{tenon.path.parent}:{os.environ['PATH']}"}
    printed = run_program("sh", "-ec", commands, env=path, cwd=tenon.folder).stdout
    assert re.search(r"linear .*node_linear", printed)
