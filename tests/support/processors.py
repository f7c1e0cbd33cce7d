"""Runs artifacts for other processors: Debian's qemu-user, which has no AVX-512."""

from pathlib import Path

import numpy as np
import pytest

from .command import run_program
from .reference import assert_outputs_close

V2, V3, V4, VNNI = "x86-64-v2", "x86-64-v3", "x86-64-v4", "x86-64-v4-vnni"
ARM_CC = "aarch64-linux-gnu-gcc"
ARM, ARM_DOTPROD = (
    ["qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu"]
    for cpu in ("cortex-a53", "cortex-a76")
)
CORE2, NEHALEM, HASWELL = (
    ["qemu-x86_64", "-cpu", cpu] for cpu in ("core2duo", "Nehalem", "Haswell")
)
NEEDS = {V2: "sse4_2", V3: "avx2 fma bmi2", V4: "avx512f avx512vl avx512bw avx512dq"}


def cpu_has(flags):
    return set(Path("/proc/cpuinfo").read_text().split()).issuperset(flags.split())


def levels_of_this_cpu():
    return [level for level, flags in NEEDS.items() if cpu_has(flags)]


def require(target):
    if not cpu_has((NEEDS | {VNNI: "avx512_vnni"}).get(target, "")):
        pytest.skip(f"this CPU lacks {target}")


def compiler_flags(target):
    return ["--target", target, *(["--cross-compiler", ARM_CC] if "aarch64" in target else [])]


class Program:
    """A model of two inputs and two outputs, compiled and linked with tests/data/run_files.c."""

    def __init__(self, tenon, target, model, inputs, expected):
        self.tenon, self.artifact = tenon, tenon.folder / "model.so"
        self.inputs, self.expected = inputs, expected
        tenon("compile", tenon.save(model), "-o", self.artifact, *compiler_flags(target))
        cc = ARM_CC if "aarch64" in target else "cc"
        source = Path(__file__).parents[1] / "data/run_files.c"
        run_program(cc, "-I.", source, self.artifact, "-o", "program", cwd=tenon.folder)

    def start(self, emulator, status=0, env=None):
        for name, array in self.inputs.items():
            array.tofile(self.tenon.folder / name)
        for name, array in self.expected.items():
            (self.tenon.folder / name).write_bytes(b"\xff" * array.nbytes)  # NaN, as floats
        words = [*emulator, "./program", *self.inputs, *self.expected]
        return run_program(*words, status=status, env=env, cwd=self.tenon.folder)

    def check(self, emulator=(), env=None):
        """Runs, compares with what is expected, and returns the bytes of the outputs."""
        self.start(emulator, env=env)
        outputs = {
            name: np.fromfile(self.tenon.folder / name, array.dtype).reshape(array.shape)
            for name, array in self.expected.items()
        }
        assert_outputs_close(outputs, self.expected)
        return b"".join(array.tobytes() for array in outputs.values())
