"""Compiles for a GPU back end and runs there, as `Tenon` does for the CPU.

def test_relu(gpu):                        # once for each of BACK_ENDS
    gpu.check(model, inputs)               # compiles, runs, and compares with the CPU
"""

import ctypes
import functools
import os
import shutil
import subprocess
import warnings

from gpu import shim

from .command import Tenon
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
    """The command, with more variables in its environment."""

    def __init__(self, tenon, variables):
        super().__init__(tenon.path, tenon.folder)
        self._numbers = tenon._numbers  # so that the two never choose one name
        self.variables = variables

    def __call__(self, *arguments, status=0, env=None):
        return super().__call__(*arguments, status=status, env=self.variables | (env or {}))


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
    """CUDA on a real card. Each run is repeated under compute-sanitizer's tools."""

    name = "cuda"
    tools = tuple(os.environ.get("TENON_TEST_SANITIZERS", "memcheck racecheck synccheck").split())

    def compile(self, model, *flags, options=""):
        options = options if "-arch" in options else f"-arch={card_architecture()} {options}"
        return super().compile(model, *flags, options=options)

    def run(self, artifact, inputs, *flags):
        outputs = super().run(artifact, inputs, *flags)
        words = ["run", artifact, "--inputs", self.tenon.save_inputs(inputs), *flags]
        for tool in Card.tools:
            if reason := self._sanitize(tool, words):
                warnings.warn(f"nothing ran under compute-sanitizer: {reason}", stacklevel=1)
                Card.tools = ()
                break
        return outputs

    def _sanitize(self, tool, words):
        """Returns why it cannot be done on this machine, if so."""
        toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
        program = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:{toolkit}/bin")
        if not program:
            return "it is not installed"
        command = [program, "--tool", tool, "--error-exitcode", "97", self.tenon.path, *words]
        process = subprocess.run(command, cwd=self.tenon.folder, capture_output=True, text=True)
        if "Device not supported" in process.stdout:
            return "it does not support this device"
        assert process.returncode == 0, f"{tool}:\n{process.stdout[:4000]}{process.stderr}"
        return None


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


# `make test-gpu` sets the variable to "full". With "small" it rehearses on the stand-in driver.
HAS_CARD = bool(os.environ.get("TENON_TEST_CARD"))
BACK_ENDS = {"card": Card} if HAS_CARD else {"opencl": Gpu, "cuda": Cuda, "metal": Metal}
