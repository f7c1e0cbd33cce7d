"""Compiles for a GPU back end and runs there, as `Tenon` does for the CPU.

def test_relu(gpu):                        # once for each of BACK_ENDS
    gpu.check(model, inputs)               # compiles, runs, and compares with the CPU
"""

import ctypes
import functools
import os
import shlex

from gpu import shim

from .command import Tenon, run_program
from .reference import assert_outputs_close


class Gpu:
    """OpenCL, on the machine's first device. Other back ends are subclasses."""

    name = "opencl"

    def __init__(self, tenon):
        self.tenon = tenon

    def compile(self, model, *flags, options=""):
        """Returns an artifact's path. `options` are the target's, such as "-max-threads=64"."""
        return self.tenon.compile(model, "--target", f"{self.name} {options}".strip(), *flags)

    def run(self, artifact, inputs, *flags):
        return self.tenon.run(artifact, inputs, *flags)

    def check(self, model, inputs, *flags, options="", expected=None, tolerance=1e-4):
        """Compares with `expected`, or else with the CPU's plain code, and returns the outputs."""
        model = self.tenon.save(model)
        outputs = self.run(self.compile(model, *flags, options=options), inputs)
        if expected is None:
            expected = self.tenon.run(self.tenon.compile(model, "-O1"), inputs)
        assert_outputs_close(outputs, expected, tolerance)
        return outputs


class TenonWith(Tenon):
    """The command with more variables in its environment, and its runs inside another program."""

    def __init__(self, tenon, variables, wrapper=()):
        super().__init__(tenon.path, tenon.folder)
        self._numbers = tenon._numbers  # so that the two never choose one name
        self.variables, self.wrapper = variables, wrapper

    def __call__(self, *arguments, status=0, env=None):
        words = [*(self.wrapper if arguments[0] == "run" else ()), self.path, *arguments]
        return run_program(*words, status=status, env=self.variables | (env or {}), cwd=self.folder)


class Cuda(Gpu):
    """Compiled by NVRTC, and run by the stand-in driver, which fails a run that leaks."""

    name = "cuda"

    def __init__(self, tenon):
        super().__init__(TenonWith(tenon, shim.cuda_environment() | {"SHIM_LEAKS": "0"}))


@functools.cache
def card_architecture():
    driver, numbers = ctypes.CDLL("libcuda.so.1"), [ctypes.c_int(), ctypes.c_int()]
    assert driver.cuInit(0) == 0, "NVIDIA's driver finds no card"
    for attribute, number in zip((75, 76), numbers, strict=True):  # the compute capability
        driver.cuDeviceGetAttribute(ctypes.byref(number), attribute, 0)
    return f"sm_{numbers[0].value}{numbers[1].value}"


class Card(Gpu):
    """CUDA on a real card. TENON_TEST_WRAPPER is a command to run under, such as a sanitizer."""

    name = "cuda"

    def __init__(self, tenon):
        wrapper = shlex.split(os.environ.get("TENON_TEST_WRAPPER", ""))
        super().__init__(TenonWith(tenon, {}, wrapper))

    def compile(self, model, *flags, options=""):
        options = options if "-arch" in options else f"-arch={card_architecture()} {options}"
        return super().compile(model, *flags, options=options)


class Metal(Gpu):
    """The host's C, linked with a device table that runs the text on the shim."""

    name = "metal"

    def compile(self, model, *flags, options=""):
        artifact = self.tenon._new_path("artifact", ".so")
        sources = artifact.with_suffix("")
        flags = ["--output-format", "source", "--target", f"metal {options}", *flags]
        self.tenon("compile", self.tenon.save(model), "-o", sources, *flags)
        shim.link_metal(sources, artifact)
        return artifact


# `make test-gpu` sets the variable.
HAS_CARD = bool(os.environ.get("TENON_TEST_CARD"))
BACK_ENDS = {"card": Card} if HAS_CARD else {"opencl": Gpu, "cuda": Cuda, "metal": Metal}
