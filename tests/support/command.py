"""Drives the `tenon` command as a user would, through files."""

import itertools
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import onnx

from .reference import assert_outputs_close, run_onnxruntime

TIMEOUT_SECONDS = 600
DRIVER_LEAKS = Path(__file__).resolve().parents[1] / "data/driver_leaks.txt"

# A sanitizer's default status is 1, which would pass for a clean refusal of bad input.
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "exitcode=99",
    "UBSAN_OPTIONS": "exitcode=99",
    "LSAN_OPTIONS": f"print_suppressions=0:suppressions='{DRIVER_LEAKS}'",
}


def run_program(*words, status=0, env=None, cwd=None):
    """Runs any program, checks its exit status, and returns the finished process."""
    command = [str(word) for word in words]
    process = subprocess.run(
        command,
        cwd=cwd,
        env=SANITIZER_OPTIONS | dict(os.environ) | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=TIMEOUT_SECONDS,
    )
    if process.returncode != status:
        raise AssertionError(
            f"{shlex.join(command)}\n"
            f"exited with {process.returncode}, not {status}:\n"
            f"{process.stdout[-2000:]}{process.stderr}"
        )
    return process


def unpickled(array):
    """ONNX Runtime has strings as objects, and a file has them at a fixed width."""
    return array.astype(str) if getattr(array, "dtype", None) == np.dtype(object) else array


class Tenon:
    """The command at `path`, run in `folder`. A model is a ModelProto or the path of a file."""

    def __init__(self, path, folder):
        self.path = path
        self.folder = folder
        self._numbers = itertools.count()

    def __call__(self, *arguments, status=0, env=None):
        """Runs the command, checks its exit status, and returns the finished process."""
        return run_program(self.path, *arguments, status=status, env=env, cwd=self.folder)

    def error(self, *arguments, env=None):
        """Runs a command that must refuse its input, and returns the message."""
        return self(*arguments, status=1, env=env).stderr

    def save(self, model):
        """Writes a ModelProto to a new file and returns its path. A path is returned as it is."""
        if not isinstance(model, onnx.ModelProto):
            return model
        path = self._new_path("model", ".onnx")
        onnx.save(model, path)
        return path

    def save_inputs(self, inputs):
        path = self._new_path("inputs", ".npz")
        np.savez(path, **{name: unpickled(array) for name, array in inputs.items()})
        return path

    def compile(self, model, *flags):
        """Returns the path of a new shared library; its header lies beside it."""
        artifact = self._new_path("artifact", ".so")
        self("compile", self.save(model), "-o", artifact, *flags)
        return artifact

    def run(self, artifact, inputs, *flags):
        """Runs an artifact on arrays by name, and returns its outputs by name."""
        path = self._new_path("outputs", ".npz")
        self("run", artifact, "--inputs", self.save_inputs(inputs), "--outputs", path, *flags)
        with np.load(path) as outputs:
            return {k: a.astype(object) if a.dtype.kind == "U" else a for k, a in outputs.items()}

    def check(self, model, inputs, *flags, tolerance=1e-4):
        """Compiles with `flags`, runs, compares with ONNX Runtime, and returns the outputs."""
        outputs = self.run(self.compile(model, *flags), inputs)
        assert_outputs_close(outputs, run_onnxruntime(model, inputs), tolerance)
        return outputs

    def link(self, source, artifact):
        """Builds a C program against an artifact and its header, and returns its path."""
        program = self.folder / source.stem
        flags = ["-Wall", "-Wextra", "-Werror", "-I", artifact.parent]
        run_program("cc", *flags, source, artifact, "-o", program)
        return program

    def _new_path(self, stem, suffix):
        return self.folder / f"{stem}{next(self._numbers)}{suffix}"
