"""The `tenon` command: its flags, its reports, and its refusals."""

import contextlib
import json
import os
import pty
import resource
import signal
import subprocess
import time

import numpy as np
import pytest

from support import assert_outputs_close, make_model, node, random_array, run_onnxruntime
from support.handmade import build_handmade

pytestmark = pytest.mark.sanitize

TABLE = np.arange(12, dtype=np.float32).reshape(3, 4)
GOOD = {"x": random_array(5, 4) * 8, "rows": np.array([2, 0, 1, 1, 0])}
Y = 2 * (GOOD["x"] + TABLE[GOOD["rows"]])


def build_scores(path, *flags):
    return build_handmade("handmade_artifact.c", "scores", path, *flags)


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    return build_scores(tmp_path_factory.mktemp("scores") / "scores.so")


def run_json(tenon, *arguments, env=None):
    return json.loads(tenon("run", *arguments, "--json", env=env).stdout)


class TestUsage:
    def test_version(self, tenon):
        name, version = tenon("--version").stdout.split()
        assert name == "tenon"
        assert all(part.isdigit() for part in version.split("."))

    def test_help(self, tenon):
        assert "tenon inspect MODEL" in tenon("--help").stdout
        assert "--input-shapes" in tenon("compile", "--help").stdout
        assert "--print-top" not in tenon("compile", "-h").stdout
        assert tenon("help", "run").stdout == tenon("run", "x.so", "--help").stdout

    @pytest.mark.parametrize(
        ("arguments", "words"),
        [
            ("", "no command is named"),
            ("complie m.onnx", "did you mean compile?"),
            ("compile -o m.so", "no file is named"),
            ("compile m.onnx", "add -o OUT.so"),
            ("compile m.onnx -o", "-o needs a value"),
            ("compile m.onnx -o --name x", "-o needs a value"),
            ("compile m.onnx -o m.so --input-shape x:[1]", "did you mean --input-shapes?"),
            ("compile m.onnx -o m.so --input-shapes x:[1] y:[2]", "one pair of quotes"),
            ("compile m.onnx -o m.so --profile", "tenon compile does not take --profile"),
            ("run m.so --print_top 5", "did you mean --print-top?"),
            ("run m.so --time", "did you mean --print-time?"),
            ("run m.so -x", "unknown flag -x"),
            ("run m.so --json=yes", "--json takes no value"),
            ("run m.so --threads 0", "--threads takes a whole number"),
            ("run m.so --repeat 3x", "not '3x'"),
            ("run m.so --print-top 99999999999", "--print-top takes a whole number"),
            ("run m.so --fill-mode noise", "zeros, ones or random"),
            ("run m.so -O2", "already compiled"),
            ("run m.so --dim batch", "batch"),
            ("run m.so --dim batch=1..4", "one size"),
            ("run m.so --input-shapes x:[1,", "x:[1,"),
        ],
    )
    def test_bad_usage(self, tenon, arguments, words):
        process = tenon(*arguments.split(), status=2)
        assert words in process.stderr
        assert not process.stdout


class TestRun:
    def test_outputs(self, tenon, scores):
        outputs = tenon.run(scores, GOOD)
        np.testing.assert_array_equal(outputs["y"], Y, strict=True)
        np.testing.assert_array_equal(outputs["positive"], Y[Y > 0], strict=True)

    def test_summary(self, tenon, scores):
        process = tenon("run", scores, "-i", tenon.save_inputs(GOOD))
        assert f"float32[5, 4]  min {Y.min():.6g}, max {Y.max():.6g}" in process.stdout
        assert not process.stderr

    def test_top(self, tenon, scores):
        text = tenon("run", scores, "-i", tenon.save_inputs(GOOD), "--print-top=2").stdout
        lines = [line.split() for line in text.splitlines()]
        first, second = np.argsort(-Y[1])[:2]
        assert lines[3] == ["y[1]", "1", str(first), f"{Y[1, first]:.6g}"]
        assert lines[4] == ["2", str(second), f"{Y[1, second]:.6g}"]

    def test_time(self, tenon, scores):
        report = run_json(tenon, scores, "--print-time", "--repeat", 7, "--threads", 3)
        assert (report["runs"], report["threads"]) == (7, 3)
        assert 0 < report["min_ms"] <= report["median_ms"] <= report["max_ms"]
        assert report["load_ms"] > 0
        assert "over 7 runs" in tenon("run", scores, "--print-time", "--repeat", 7).stdout

    def test_profile(self, tenon, scores):
        calls = run_json(tenon, scores, "--profile", "--dim", "batch=1000")["profile"]
        assert [call["nodes"] for call in calls] == ["pick, shift", 'double, "keep"']
        assert calls[0]["gflops"] == pytest.approx(4000 / calls[0]["ms"] / 1e6, rel=0.01)
        lines = tenon("run", scores, "--profile").stdout.splitlines()
        assert " ".join(lines[0].split()) == "call kernel ms share GFLOP/s GB/s tasks nodes"
        assert any("gather_add" in line and line.endswith("pick, shift") for line in lines)

    @pytest.mark.parametrize("threads", [1, 2])
    def test_tasks_do_not_depend_on_threads(self, tenon, scores, threads):
        result = run_json(tenon, scores, "--profile", "--dim", "batch=37", "--threads", threads)
        assert [call["tasks"] for call in result["profile"]] == [37, 1]

    def test_threads_from_the_environment(self, tenon, scores):
        assert run_json(tenon, scores, env={"TENON_NUM_THREADS": "5"})["threads"] == 5
        assert "TENON_NUM_THREADS" in tenon.error("run", scores, env={"TENON_NUM_THREADS": "x"})

    @pytest.mark.parametrize(
        "flags", [["--dim", "batch=6"], ["--input-shapes", "x:[6, ?] rows:[-1]"]]
    )
    def test_sizes_of_filled_inputs(self, tenon, scores, flags):
        assert [i["shape"] for i in run_json(tenon, scores, *flags)["inputs"]] == [[6, 4], [6]]

    def test_an_assumed_size_is_noted(self, tenon, scores):
        assert "assuming batch=1" in tenon("run", scores).stderr

    def test_filling_completes_a_file(self, tenon, scores):
        outputs = tenon.run(scores, {"x": GOOD["x"]}, "--fill-mode", "ones")
        np.testing.assert_array_equal(outputs["y"], 2 * (GOOD["x"] + TABLE[1]))

    def test_an_artifact_may_have_any_name(self, tenon, scores):
        (tenon.folder / "-a b").write_bytes(scores.read_bytes())
        assert "float32[1, 4]" in tenon("run", "--", "-a b").stdout


class TestBadInputs:
    @pytest.mark.parametrize(
        ("arrays", "flags", "words"),
        [
            ({"x": GOOD["x"]}, "", "no array named 'rows'"),
            ({"X": GOOD["x"]}, "--fill-mode ones", "it holds 'X', and the model takes 'x' float32"),
            (GOOD | {"x": np.zeros((5, 4), int)}, "", 'convert it with .astype("float32")'),
            (GOOD | {"x": random_array(5, 3)}, "", "[5, 3], but the model takes float32[batch, 4]"),
            (GOOD | {"x": random_array(4)}, "", "'x' is float32[4]"),
            (GOOD | {"x": random_array(2, 4)}, "", "batch is 2 in input 'x' but 5 in input 'rows'"),
            (GOOD | {"rows": np.full(5, 40000)}, "", "node 'pick': index 40000"),
            (GOOD, "--dim batch=2", "batch is already 5"),
            (GOOD, "--dim seq=2", "symbolic dimensions are: batch"),
            (GOOD, "--input-shapes z:[1]", "names 'z', but the model takes 'x'"),
            (GOOD, "--input-shapes x:[2,4]", "but --input-shapes makes it 2"),
            (GOOD, "--input-shapes x:[-1,5]", "was compiled as float32[batch, 4]"),
            ({}, "--fill-mode ones --dim batch=100001", "compiled for 1 to 100000"),
        ],
    )
    def test_wrong_arrays(self, tenon, scores, arrays, flags, words):
        (tenon.folder / "out.npz").write_text("earlier")
        path = tenon.save_inputs(arrays)
        message = tenon.error("run", scores, "-i", path, "-o", "out.npz", *flags.split())
        assert words in message
        assert message.count("\n") == 1
        assert (tenon.folder / "out.npz").read_text() == "earlier"

    def test_wrong_files(self, tenon, scores):
        (tenon.folder / "empty.npz").touch()
        (tenon.folder / "cat.jpg").write_bytes(b"\xff\xd8\xff\xe0")
        np.save(tenon.folder / "x.npy", GOOD["x"])
        assert "No such file" in tenon.error("run", scores, "-i", "absent.npz")
        assert "is empty" in tenon.error("run", scores, "-i", "empty.npz")
        assert "not a .npz file" in tenon.error("run", scores, "-i", "cat.jpg")
        assert "one unnamed array" in tenon.error("run", scores, "-i", "x.npy")
        assert "does not exist" in tenon.error("run", scores, "-o", "absent/out.npz")

    def test_outputs_never_replace_the_model(self, tenon, scores):
        whole = scores.read_bytes()
        assert "is the model itself" in tenon.error("run", scores, "-o", scores)
        assert scores.read_bytes() == whole

    def test_a_failed_write_leaves_nothing(self, tenon, scores):
        process = subprocess.run(
            [tenon.path, "run", scores, "--dim", "batch=1000", "-o", "out.npz"],
            cwd=tenon.folder,
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        )
        assert process.returncode == 1
        assert b"out.npz" in process.stderr
        assert not list(tenon.folder.iterdir())

    @pytest.mark.parametrize(
        ("spoil", "words"),
        [
            (lambda whole: b"", "not a compiled model"),
            (lambda whole: b"<!DOCTYPE html>", "not a compiled model"),
            (lambda whole: whole[:20], "truncated"),
            (lambda whole: whole[:9000], "truncated"),
            (lambda whole: whole[:9000].ljust(len(whole), b"\0"), "truncated"),
            (lambda whole: whole[:18] + b"\xf3\0" + whole[20:], "another kind of processor"),
            (lambda whole: whole.replace(b"tenon_artifact", b"other_function"), "not one that"),
        ],
    )
    def test_spoilt_artifacts(self, tenon, scores, spoil, words):
        (tenon.folder / "bad.so").write_bytes(spoil(scores.read_bytes()))
        assert words in tenon.error("run", "bad.so")

    @pytest.mark.parametrize(
        ("flag", "words"),
        [("-DABI_VERSION=99", "ABI version 99"), ('-DCPU_FEATURES="avx9"', "this CPU lacks avx9")],
    )
    def test_artifacts_for_elsewhere(self, tenon, flag, words):
        assert words in tenon.error("run", build_scores(tenon.folder / "new.so", flag))

    def test_a_missing_artifact(self, tenon):
        assert "cannot load 'absent.so': No such file" in tenon.error("run", "absent.so")

    def test_an_artifact_is_not_a_model(self, tenon, scores):
        assert "is a library, not a model" in tenon.error("compile", scores, "-o", "again.so")


@pytest.fixture
def dense(tenon):
    nodes = [node("MatMul", "x w", "product", name="project"), node("Relu", "product", "y")]
    inputs = {"x": ("float32", ["batch", 8])}
    return tenon.save(make_model(nodes, inputs, ["y"], {"w": random_array(8, 24)}))


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


class TestModels:
    def test_compile_is_silent_and_writes_a_header(self, tenon, dense):
        process = tenon("compile", dense, "-o", "out.so", "--name", "layer")
        assert process.stdout + process.stderr == ""
        assert "layer_run(" in (tenon.folder / "out.h").read_text()

    def test_run_compiles_a_model_and_leaves_nothing(self, tenon, dense, monkeypatch):
        temporary = tenon.folder / "temporary"
        temporary.mkdir()
        monkeypatch.setenv("TMPDIR", str(temporary))
        inputs = {"x": random_array(3, 8)}
        assert_outputs_close(tenon.run(dense, inputs, "-O1"), run_onnxruntime(dense, inputs))
        assert not list(temporary.iterdir())

    def test_a_npy_file_serves_one_input(self, tenon, dense):
        np.save(tenon.folder / "x.npy", random_array(3, 8))
        assert "float32[3, 24]" in tenon("run", dense, "--inputs", "x.npy").stdout

    @pytest.mark.parametrize("flags", [["--dim", "batch=6"], ["--input-shapes", "x:[6,8]"]])
    def test_sizes_are_fixed(self, tenon, dense, flags):
        assert "float32[6, 24]" in tenon("run", dense, *flags).stdout
        assert "dimension" not in tenon("inspect", tenon.compile(dense, *flags)).stdout

    def test_sizes_are_bounded(self, tenon, dense):
        artifact = tenon.compile(dense, "--dim", "batch=2..5")
        assert "compiled for 2 to 5" in tenon.error("run", artifact, "--dim", "batch=6")

    def test_the_graph_is_cut(self, tenon, dense):
        assert (
            run_json(tenon, dense, "--output-names", "product")["outputs"][0]["name"] == "product"
        )
        assert run_json(tenon, dense, "--input-names", "product")["inputs"][0]["name"] == "product"

    def test_the_profile_names_the_nodes(self, tenon, dense):
        calls = run_json(tenon, dense, "--dim", "batch=4", "--profile", "--repeat", 1)["profile"]
        assert any("project" in c["nodes"] and c["operations"] >= 2 * 4 * 8 * 24 for c in calls)

    def test_inspect(self, tenon, dense):
        text = tenon("inspect", dense).stdout
        assert "float32[batch, 24]" in text
        assert "MatMul" in text
        assert "product" in tenon("inspect", dense, "--values").stdout

    @pytest.mark.parametrize("target", ["native", "llvm", '{"kind":"llvm"}'])
    def test_spellings_of_this_machine(self, tenon, dense, target):
        tenon.check(dense, {"x": random_array(3, 8)}, "--target", target)

    def test_dump_code(self, tenon, dense):
        assert "TenonContext" in tenon("compile", dense, "-o", "m.so", "--dump-code", "c").stdout

    @pytest.mark.parametrize("flag", ["-O7", "--name=2fast", "--dump-code=asm", "--dim=batch="])
    def test_bad_options(self, tenon, dense, flag):
        assert "tenon compile --help" in tenon("compile", dense, "-om.so", flag, status=2).stderr

    @pytest.mark.parametrize(
        "flag", ["--dim=seq=3", "--input-shapes=seq:[1]", "--output-names=seq"]
    )
    def test_unknown_names(self, tenon, dense, flag):
        assert "seq" in tenon.error("compile", dense, "-o", "m.so", flag)
        assert not (tenon.folder / "m.so").exists()

    def test_progress_shows_on_a_terminal(self, tenon, dense):
        screen, terminal = pty.openpty()
        command = [tenon.path, "compile", dense, "-o", tenon.folder / "m.so"]
        process = subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"})
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
            while piece := file.read(4096):  # Linux ends with EIO once the command has exited.
                shown += piece
        assert process.wait() == 0
        assert shown.count(b"\r\033[K") > 2
        assert b"compiled" in shown

    @pytest.mark.parametrize("verb", [["compile", "-o", "m.so"], ["run"]])
    def test_an_interruption_leaves_nothing(self, tenon, dense, verb):
        work, started = tenon.folder / "work", tenon.folder / "started"
        work.mkdir()
        # Stands still at the first request to compile a file.
        stall = f'case " $* " in *" -c "*) touch "{started}"; exec sleep 600;; esac\nexec cc "$@"'
        settings = {"CC": str(write_script(tenon.folder / "slow-cc", stall)), "TMPDIR": str(work)}
        process = subprocess.Popen([tenon.path, *verb, dense], cwd=work, env=os.environ | settings)
        while not started.exists() and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
        assert process.wait(timeout=120) == -signal.SIGTERM
        assert not list(work.iterdir())
