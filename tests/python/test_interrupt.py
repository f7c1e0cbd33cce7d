"""A compile shares its process: with Ctrl-C, other threads, and the host's own signals."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tenon

RELU = "def main(x: float32[n]):\n    return Relu(x)\n"

# The sum needs only constants, so the compiler works it out, which would take hours.
ENDLESS = """
def churn(seed: float32[1]):
    y = output_tensor((1,), "float32")
    for i in range(10000000):
        for j in range(1000000):
            y[0] += sin(seed[0] * float32(i + j))
    return y

seed: float32[1] = constant([0.5])

def main(x: float32[1]):
    return Add(x, churn(seed))
"""


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where every temporary file goes, and which must be empty at the end."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield folder
    assert not list(folder.iterdir())


def stalling_compiler(folder, then):
    """A C compiler that, given its first file, notes its process, does `then`, and hangs."""
    path = folder / "stall"
    path.write_text(
        f"""#!/bin/sh
case " $* " in *" -c "*) ;; *) exec cc "$@" ;; esac
echo $$ >> '{folder}/pids'
mkdir '{folder}/once' 2> /dev/null && {then}
exec sleep 100000
"""
    )
    path.chmod(0o755)
    return path


def assert_compilers_are_gone(folder):
    for pid in (folder / "pids").read_text().split():
        assert not Path("/proc", pid).exists()


@pytest.fixture
def ctrl_c():
    """A background job starts with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_ctrl_c_stops_the_c_compiler(scratch, tmp_path, ctrl_c):
    compiler = stalling_compiler(tmp_path, "kill -INT $PPID")
    with pytest.raises(KeyboardInterrupt):
        tenon.compile(tenon.ir.parse(RELU), cross_compiler=compiler, output=scratch / "relu.so")
    assert_compilers_are_gone(tmp_path)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_stops_the_evaluation_of_a_constant(scratch, ctrl_c):
    class Impatient(tenon.passes.Instrument):
        def after(self, module, info):
            if info.name == "lower-graphs":
                threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()

    with pytest.raises(KeyboardInterrupt), tenon.PassContext(instruments=[Impatient()]):
        tenon.compile(tenon.ir.parse(ENDLESS))


def test_ctrl_c_stops_a_python_pass(scratch, ctrl_c):
    @tenon.passes.module_pass(after="fuse")
    def hang(module, info):
        os.kill(os.getpid(), signal.SIGINT)
        threading.Event().wait()

    with pytest.raises(KeyboardInterrupt), tenon.PassContext(passes=[hang]):
        tenon.compile(tenon.ir.parse(RELU))


def test_a_daemon_threads_compile_is_stopped_at_exit(scratch, tmp_path):
    os.mkfifo(tmp_path / "started")
    compiler = stalling_compiler(tmp_path, f"echo > '{tmp_path}/started'")
    code = f"""
import signal, threading, tenon
signal.signal(signal.SIGTERM, signal.SIG_IGN)  # which the C compiler must not inherit
job = lambda: tenon.compile(tenon.ir.parse({RELU!r}), cross_compiler={str(compiler)!r})
threading.Thread(target=job, daemon=True).start()
open({str(tmp_path / "started")!r}).read()
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=300)
    assert_compilers_are_gone(tmp_path)


def test_threads_compile_one_module_at_the_same_time():
    module, barrier = tenon.ir.parse(RELU).run("fold-shapes"), threading.Barrier(2, timeout=300)

    @tenon.passes.module_pass(after="fuse")
    def meet(module, info):
        barrier.wait()

    def compile_and_run(size):
        with tenon.PassContext(passes=[meet]):
            return tenon.compile(module, dim={"n": size})(np.full(size, -1, np.float32)).tolist()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(compile_and_run, [1, 2])) == [[0], [0, 0]]


def test_a_host_that_ignores_sigchld(tmp_path):
    module, previous = tenon.ir.parse(RELU), signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert tenon.compile(module)(np.float32([-1, 2])).tolist() == [0, 2]
        for option, named in ("-fno-such-flag", "no-such-flag"), ("-lnosuch", "nosuch"):
            with pytest.raises(tenon.InvalidError, match=named):
                tenon.compile(module, cross_compiler_options=option, output=tmp_path / "bad.so")
        assert not list(tmp_path.iterdir())
    finally:
        signal.signal(signal.SIGCHLD, previous)
