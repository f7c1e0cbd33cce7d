"""`tenon repack` gives a fresh compile's weights, or says which layer is in the way."""

import filecmp
import os
import platform
import re
import shutil

import numpy as np
import onnx
import pytest

from bench import models
from support import (
    ROOT,
    Tenon,
    assert_outputs_close,
    make_model,
    node,
    random_array,
    run_onnxruntime,
    run_program,
)
from support.processors import compiler_flags
from support.random_graphs import random_graph, random_network
from support.retraining import changed, renamed, retrained, untrained

SEPARATE = ("--weights", "separate")
QUICK = {"TENON_VERIFY": "0"}
NO_COMPILER = QUICK | {"CC": "/missing/cc", "PATH": "/missing"}
HEADER_BYTES = 64
DIGITS = ROOT / "examples/digits/digits.onnx"
X = {"x": random_array(3, 24)}


def layers(**constants):
    """Two layers of one shape, a scale, and a head with one output."""
    nodes = [
        node("Gemm", "x w1 b1", "h1", name="first"),
        node("Tanh", "h1", "a1", name="tanh"),
        node("Gemm", "a1 w2 b2", "h2", name="second"),
        node("Mul", "h2 scale", "a2", name="scaling"),
        node("Gemm", "a2 w3 b3", "y", name="head"),
    ]
    shapes = {"w1": (24, 24), "b1": (24,), "w2": (24, 24), "b2": (24,), "w3": (24, 1), "b3": (1,)}
    drawn = {name: random_array(*shapes[name], seed=i) for i, name in enumerate(shapes)}
    inputs = {"x": ("float32", ["batch", 24])}
    return make_model(nodes, inputs, ["y"], drawn | {"scale": np.float32(0.3)} | constants)


OLD = layers()
NEW = retrained(layers(b3=np.float32([7])))


def repack(tenon, artifact, *operands, output="new.weights"):
    words = [tenon.save(operand) for operand in operands]
    tenon("repack", artifact, *words, "-o", output, env=NO_COMPILER)
    return tenon.folder / output


def refusal(tenon, artifact, *operands):
    words = [tenon.save(operand) for operand in operands]
    message = tenon.error("repack", artifact, *words, "-o", "refused.weights", env=QUICK)
    assert not list(tenon.folder.glob("*refused*"))
    return message


def build(tenon, name, *words):
    tenon("compile", *(tenon.save(word) for word in words), "-o", name, env=QUICK)
    return tenon.folder / name


def check_like_fresh(tenon, old, new, *flags):
    """Returns the library of the old model, and the new one's weights for it."""
    library = build(tenon, "old.so", old, *SEPARATE, *flags)
    weights = repack(tenon, library, new)
    build(tenon, "fresh.so", new, *SEPARATE, *flags)
    assert filecmp.cmp(weights, tenon.folder / "fresh.weights", shallow=False)
    return library, weights


def check_results(tenon, library, weights, model, inputs):
    outputs = tenon.run(library, inputs, "--weights-file", weights)
    assert_outputs_close(outputs, run_onnxruntime(model, inputs))


def patched(tenon, library, pattern, replacement):
    """A copy in whose record something of the same length is replaced."""
    old = library.read_bytes()
    new = re.sub(pattern, replacement, old)
    assert new != old
    assert len(new) == len(old)
    (tenon.folder / "patched.so").write_bytes(new)
    return "patched.so"


@pytest.fixture(scope="module")
def library(tenon_path, tmp_path_factory):
    return build(Tenon(tenon_path, tmp_path_factory.mktemp("old")), "old.so", OLD, *SEPARATE)


@pytest.fixture(scope="module")
def inside(tenon_path, tmp_path_factory):
    return build(Tenon(tenon_path, tmp_path_factory.mktemp("inside")), "inside.so", OLD)


class TestRetrained:
    @pytest.mark.sanitize
    def test_digits(self, tenon):
        old = onnx.load(DIGITS)
        new, inputs = renamed(retrained(old)), {"images": random_array(5, 1, 8, 8)}
        library, weights = check_like_fresh(tenon, old, new)
        before = tenon.run(library, inputs)
        weights.replace(library.with_suffix(".weights"))
        after = tenon.run(library, inputs)
        assert_outputs_close(after, run_onnxruntime(new, inputs))
        assert not np.allclose(after["probabilities"], before["probabilities"])

    def test_the_commands_in_the_manual(self, tenon):
        [commands] = re.findall(
            r"```sh\n([^`]*tenon repack[^`]*)```", (ROOT / "docs/artifacts.md").read_text()
        )
        (tenon.folder / "examples").symlink_to(ROOT / "examples")
        new, inputs = retrained(onnx.load(DIGITS)), {"images": random_array(5, 1, 8, 8)}
        onnx.save(new, tenon.folder / "retrained.onnx")
        path = {"PATH": f"{tenon.path.parent}:{os.environ['PATH']}"}
        run_program("sh", "-ec", commands, env=QUICK | path, cwd=tenon.folder)
        assert_outputs_close(tenon.run("digits.so", inputs), run_onnxruntime(new, inputs))

    def test_the_same_model_gives_the_same_file(self, tenon, library):
        same = repack(tenon, library, OLD)
        assert same.read_bytes() == library.with_suffix(".weights").read_bytes()

    @pytest.mark.parametrize("exporter", ["plain", "identity", "shared"])
    def test_before_and_after_training(self, tenon, library, exporter):
        blank = untrained(changed(OLD, b3=np.float32([0])), exporter)
        blank_library = build(tenon, "blank.so", blank, *SEPARATE)
        check_results(tenon, blank_library, repack(tenon, blank_library, NEW), NEW, X)
        check_results(tenon, library, repack(tenon, library, blank), blank, X)

    def test_a_bias_that_the_exporter_dropped(self, tenon, library):
        model = layers()
        del model.graph.node[0].input[2]
        check_results(tenon, library, repack(tenon, library, model), model, X)

    def test_matrices_of_zeros(self, tenon, library):
        zeros = np.zeros((24, 24), np.float32)
        model = layers(w1=zeros, w2=zeros)
        check_results(tenon, library, repack(tenon, library, model), model, X)

    def test_a_random_graph(self, tenon):
        check_random(tenon, random_graph(0), 0)

    def test_a_dump_keeps_the_weights_isolated(self, tenon, library):
        blank = tenon.save(untrained(OLD, "shared"))
        flags = ["-f", "source", "-o", "source", "--print-ir-after=isolate-weights"]
        (tenon.folder / "dump.tns").write_text(tenon("compile", blank, *SEPARATE, *flags).stdout)
        check_results(tenon, library, repack(tenon, library, "dump.tns"), onnx.load(blank), X)


def check_random(tenon, graph, seed):
    model, runs = graph.prefix()
    old = untrained(model, ["plain", "identity", "shared"][seed % 3])
    new = renamed(retrained(model, seed, spread=0.02))
    library, weights = check_like_fresh(tenon, old, new, f"-O{3 - seed // 3 % 4}")
    outputs = tenon.run(library, runs[0], "--weights-file", weights)
    assert_outputs_close(outputs, tenon.run("fresh.so", runs[0]), tolerance=0)


@pytest.mark.slow
@pytest.mark.parametrize("draw", [random_network, random_graph])
@pytest.mark.parametrize("seed", range(1, 13))
def test_more_random_graphs(tenon, draw, seed):
    check_random(tenon, draw(seed), seed)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_real_models(tenon, name):
    path, inputs = models.fetch(name)
    model = onnx.load(path)
    new = tenon.save(renamed(retrained(model, spread=0.02)))
    library, weights = check_like_fresh(tenon, untrained(model, "identity"), new)
    check_results(tenon, library, weights, new, dict(np.load(inputs)))


@pytest.mark.sanitize
class TestRefused:
    def test_a_number_in_the_code(self, tenon, library):
        message = refusal(tenon, library, layers(scale=np.float32(np.inf)))
        assert re.search(r"layer 'second, scaling' needs other code", message)

    def test_another_shape(self, tenon, library):
        wider = layers(w2=random_array(24, 40), b2=random_array(40), w3=random_array(40, 1))
        assert "layer 'second, scaling' needs other code" in refusal(tenon, library, wider)

    def test_more_and_fewer_layers(self, tenon, library):
        longer = layers()
        longer.graph.node[-1].output[0] = "logit"
        longer.graph.node.append(node("CumSum", "logit axis", "y", name="total"))
        longer.graph.initializer.append(onnx.numpy_helper.from_array(np.int64(0), "axis"))
        assert "the library has no layer 'total'" in refusal(tenon, library, longer)
        library = build(tenon, "longer.so", longer, *SEPARATE)
        assert "the library's layer 'total' is missing" in refusal(tenon, library, OLD)

    def test_other_ports(self, tenon, library):
        model = layers()
        model.graph.input[0].name = model.graph.node[0].input[0] = "pixels"
        assert "input 'pixels' float32[?, 24] is 'x'" in refusal(tenon, library, model)
        model = layers()
        model.graph.output[0].name = model.graph.node[-1].output[0] = "z"
        assert "output 'z' float32[?, 1] is 'y'" in refusal(tenon, library, model)

    def test_other_wiring(self, tenon):
        def difference(operands):
            return make_model([node("Sub", operands, "y")], {"a": X["x"], "b": X["x"]}, ["y"])

        library = build(tenon, "sub.so", difference("a b"))
        assert "connected or checked differently" in refusal(tenon, library, difference("b a"))

    def test_tied_matrices(self, tenon):
        def square(w1, w2):
            nodes = [node("MatMul", "x w1", "h"), node("MatMul", "h w2", "y", name="second")]
            return make_model(nodes, X, ["y"], {"w1": w1, "w2": w2})

        w = random_array(24, 24)
        tied, parted = square(w, w), square(w, w + 1)
        library, weights = check_like_fresh(tenon, tied, square(2 * w, 2 * w))
        assert weights.stat().st_size < 2 * w.nbytes
        assert "weights of layer 'second' would lie elsewhere" in refusal(tenon, library, parted)
        check_like_fresh(tenon, tied, parted, "--pass-config=isolate-weights.matrices=true")

    def test_trained_scalars_on_request(self, tenon):
        def scaled(scale):
            return make_model(
                [node("Mul", "x s", "y", name="m")], X, ["y"], {"s": np.float32(scale)}
            )

        assert "layer 'm'" in refusal(tenon, build(tenon, "m.so", scaled(2), *SEPARATE), scaled(3))
        flag = "--pass-config=isolate-weights.scalars=true"
        check_results(tenon, *check_like_fresh(tenon, scaled(1), scaled(3), flag), scaled(3), X)

    def test_another_version(self, tenon, library):
        older = patched(tenon, library, rb'record\(1, "\d', b'record(1, "9')
        repack(tenon, older, NEW)
        message = refusal(tenon, older, layers(scale=np.float32(np.inf)))
        assert re.search(r"layer 'second(.|\n)* compiled by Tenon 9\.", message)
        newer = patched(tenon, library, rb"record\(1, ", b"record(2, ")
        assert "of another format" in refusal(tenon, newer, NEW)

    def test_a_damaged_record(self, tenon, library):
        for old, new in [(b"\nentry(", b"\nentrz("), (b'\noption("weights', b'\noption("include')]:
            damaged = patched(tenon, library, re.escape(old), new)
            assert "cannot read the record" in refusal(tenon, damaged, NEW)

    def test_what_is_no_artifact(self, tenon, library):
        assert "has no record" in refusal(tenon, tenon.path, NEW)
        assert "is not a library" in refusal(tenon, tenon.save(NEW), library)
        assert "is a library, not a model" in refusal(tenon, library, library)
        assert "missing.so" in refusal(tenon, "missing.so", NEW)
        (tenon.folder / "cut.so").write_bytes(library.read_bytes()[:5000])
        assert "truncated" in refusal(tenon, "cut.so", NEW)

    def test_outputs_that_would_do_harm(self, tenon, library, inside):
        model = tenon.save(NEW)
        assert "library itself" in tenon.error("repack", library, model, "-o", library)
        assert "model itself" in tenon.error("repack", library, model, "-o", model)
        assert "use 'new.weights'" in tenon.error("repack", library, model, "-o", "new.so")
        beside = inside.with_suffix(".weights")
        assert "would ignore" in tenon.error("repack", inside, model, "-o", beside)

    def test_usage(self, tenon, library):
        model = tenon.save(NEW)
        assert "add -o" in tenon("repack", library, model, status=2).stderr
        assert "then the new model" in tenon("repack", library, "-o", "w", status=2).stderr
        message = tenon("repack", library, model, "-o", "w", "-O1", status=2).stderr
        assert "tenon repack does not take -O" in message


INCLUDED = """\
@operator
def Halved(x):
    return x * 0.5
rewrite(Tanh(x), Halved(x))
"""

SCRIPT = """\
w: float32[4] = constant([{}])
def scale(x: float32[n, 4], w: float32[4]):
    y = output_tensor((n, 4), "float32")
    for i in range(n):
        for j in range(4):
            y[i, j] = x[i, j] * w[j]
    return y
def main(x: float32[n, 4]):
    return scale(x, w)
"""


class TestRecord:
    def test_options(self, tenon):
        flags = ["-O2", "--dim=batch=3", "--output-names=h2", "--disabled-pass=form-fmas"]
        library, _ = check_like_fresh(tenon, OLD, NEW, *flags, "--target", "native -l2-cache=8K")
        assert re.search(rb'\ntarget\("(?!native)[^"]+", \d+, 8192\)', library.read_bytes())

    @pytest.mark.slow
    @pytest.mark.skipif(platform.machine() != "x86_64", reason="portable is for x86-64")
    def test_several_instruction_sets(self, tenon):
        check_like_fresh(tenon, untrained(OLD), NEW, "--target", "portable")

    def test_another_processor_and_an_archive(self, tenon):
        flags = [*compiler_flags("aarch64"), *SEPARATE]
        weights = repack(tenon, build(tenon, "old.a", OLD, *flags), NEW)
        build(tenon, "fresh.a", NEW, *flags)
        assert weights.read_bytes() == (tenon.folder / "fresh.weights").read_bytes()

    @pytest.mark.sanitize
    def test_files_are_kept_without_their_paths(self, tenon, tmp_path):
        built = []
        for name in "here", "elsewhere":
            folder = tmp_path / name
            folder.mkdir()
            (folder / "ops.tns").write_text(INCLUDED)
            (folder / "model.tns").write_text(SCRIPT.format("1.0, 1.0, 1.0, 1.0"))
            (folder / "steps").write_text("split(i, 5)\n")
            onnx.save(OLD, folder / "net.onnx")
            entries = [f"net={folder}/net.onnx", f"script={folder}/model.tns"]
            flags = ["--include", folder / "ops.tns", "--schedule", f"script={folder}/steps"]
            built.append(build(tenon, f"{name}.so", *entries, *flags, *SEPARATE).read_bytes())
            shutil.rmtree(folder)
        assert built[0] == built[1]
        assert bytes(tmp_path) not in built[0]
        (tmp_path / "new.tns").write_text(SCRIPT.format("1.0, 2.0, 3.0, 4.0"))
        weights = repack(tenon, "here.so", "script=new.tns", f"net={tenon.save(NEW)}")
        assert np.float32([1, 2, 3, 4]).tobytes() in weights.read_bytes()

    def test_decisions_override_the_defaults(self, tenon, library):
        other = patched(tenon, library, rb'(decision\("unroll", -?\d+), [248]\)', rb"\1, 1)")
        assert "layer 'first, tanh' needs other code" in refusal(tenon, other, NEW)
        unusable = patched(tenon, library, rb'(decision\("unroll", -?\d+), [248]\)', rb"\1, 7)")
        repack(tenon, unusable, NEW)

    def test_stripping_keeps_it(self, tenon, library):
        run_program("strip", library, "-o", tenon.folder / "stripped.so")
        repack(tenon, "stripped.so", NEW)


class TestEntries:
    def test_shared_weights_are_stored_once(self, tenon, library):
        def both(model):
            return [f"{name}={tenon.save(model)}" for name in ("one", "many")]

        flags = ["--dim=one.batch=4", "--dim=many.batch=8", *SEPARATE]
        artifact = build(tenon, "old.so", *both(untrained(OLD, "identity")), *flags)
        weights = repack(tenon, artifact, *reversed(both(NEW)))
        build(tenon, "fresh.so", *both(NEW), *flags)
        assert weights.read_bytes() == (tenon.folder / "fresh.weights").read_bytes()
        assert weights.read_bytes().count(np.float32(7).tobytes()) == 1

        one, many = both(NEW)
        message = refusal(tenon, artifact, one, both(OLD)[1])
        assert "weights of layer 'first, tanh' of entry 'many'" in message
        assert "takes one=MODEL many=MODEL" in refusal(tenon, artifact, NEW)
        assert "'many' has no model" in refusal(tenon, artifact, one)
        assert "'one' is given twice" in refusal(tenon, artifact, one, one, many)
        assert "no entry 'one'" in refusal(tenon, library, one)


class TestOpening:
    @pytest.mark.sanitize
    def test_a_library_with_weights_inside(self, tenon, inside):
        model = retrained(OLD)
        note = tenon("repack", inside, tenon.save(model), "-o", "new.weights", env=QUICK).stderr
        assert "has weights inside" in note
        assert "tenon.load(weights=)" in note
        check_results(tenon, inside, "new.weights", model, X)
        assert "with --weights separate" in refusal(tenon, inside, NEW)

    @pytest.mark.sanitize
    def test_files_that_do_not_fit(self, tenon, library, inside):
        good = library.with_suffix(".weights").read_bytes()
        other = repack(tenon, inside, OLD).read_bytes()
        for content, words in [
            (
                good[:HEADER_BYTES].replace(good[16:24], other[16:24]) + good[HEADER_BYTES:],
                "another graph",
            ),
            (good[:-1], f"truncated: it has {len(good) - 1} bytes, not {len(good)}"),
            (good[:20], "truncated"),
            (good[:100].ljust(len(good), b"\0"), "incomplete"),
            (good + b"\0", "too long"),
            (good[:8] + b"\2" + good[9:], "of version 2"),
            (good[HEADER_BYTES:], "not a weights file"),
            (b"", "not a weights file"),
        ]:
            (tenon.folder / "bad.weights").write_bytes(content)
            assert words in tenon.error("run", library, "--weights-file", "bad.weights")
        assert "No such file" in tenon.error("run", library, "--weights-file", "missing")
        assert "Is a directory" in tenon.error("run", library, "--weights-file", ".")
        assert "--weights-file" in tenon.error("run", library.with_suffix(".weights"))

    def test_a_running_program_keeps_its_weights(self, tenon, library):
        for suffix in ".so", ".h", ".weights":
            shutil.copy(library.with_suffix(suffix), tenon.folder)
        program = tenon.link(ROOT / "tests/data/reopen.c", tenon.folder / "old.so")
        command = [tenon.path, "repack", "old.so", tenon.save(NEW), "-o", "old.weights"]
        printed = run_program(program, "old.weights", *command, cwd=tenon.folder, env=QUICK).stdout
        zeros = {"x": np.zeros((1, 24), np.float32)}
        old, new = (run_onnxruntime(model, zeros)["y"].item() for model in (OLD, NEW))
        assert [float(word) for word in printed.split()] == pytest.approx([old, new], rel=1e-4)
