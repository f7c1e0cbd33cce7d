"""The contenders: how each prepares a model, and how it runs one. To add a peer, add a row."""

import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import tenon_runtime
from .inputs import Arrays

TENON = Path(os.environ.get("TENON") or Path(__file__).parents[1] / "build/tenon").resolve()

Run = Callable[[], Arrays]


class BenchError(Exception):
    """A measurement could not be made, or would have been of a wrong result."""


@dataclass(frozen=True)
class Compiled:
    path: Path
    seconds: float
    peak_bytes: int  # of the largest process, be it the compiler or one that it started


def compile_with_tenon(model: Path, output: Path, *flags: str) -> Compiled:
    """Compiles with an empty cache, which it leaves beside `output`."""
    # A child of this process would start with our own peak as its own, so GNU time measures.
    usage = output.with_suffix(".usage")
    command = ["time", "-f", "%M", "-o", usage, TENON, "compile", model, "-o", output, *flags]
    environment = os.environ | {"TENON_CACHE_DIR": str(output.with_suffix(".cache"))}
    start = time.perf_counter()
    if subprocess.run([str(word) for word in command], env=environment).returncode:
        raise BenchError(f"Tenon could not compile {model}")
    return Compiled(output, time.perf_counter() - start, 1024 * int(usage.read_text()))


def load_tenon(artifact: Path, inputs: Arrays, threads: int) -> Run:
    return tenon_runtime.Call(TENON.with_name("libtenon_runtime.so"), artifact, inputs, threads)


def load_onnxruntime(model: Path, inputs: Arrays, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda: dict(zip(names, session.run(names, inputs), strict=True))


@dataclass(frozen=True)
class Contender:
    # Runs in the contender's own process, and imports its library there.
    load: Callable[[Path, Arrays, int], Run]
    # Turns an ONNX file into the file to load, in the given folder. None: it loads ONNX itself.
    prepare: Callable[[Path, Path], Compiled] | None = None


CONTENDERS = {
    "tenon": Contender(load_tenon, lambda model, at: compile_with_tenon(model, at / "tenon.so")),
    "onnxruntime": Contender(load_onnxruntime),
}
