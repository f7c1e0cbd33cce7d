"""Calls the `tenon` command: $TENON, or else build/tenon."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import BenchError

TENON = Path(os.environ.get("TENON") or Path(__file__).parents[1] / "build/tenon").resolve()
PYTHON_PATH = TENON.with_name("python")  # where its build lays out the Python package


@dataclass(frozen=True)
class Compiled:
    path: Path
    seconds: float
    peak_bytes: int  # of the largest process, be it the compiler or one that it started


def output_of(*command: object, **environment: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise BenchError(done.stderr.strip() or f"tenon ended with the status {done.returncode}")
    return done.stdout


def compile_with_tenon(model: Path, output: Path, *flags: str) -> Compiled:
    """Compiles with an empty cache, which it leaves beside `output`."""
    # A child of this process would start with our own peak as its own, so GNU time measures.
    usage = output.with_suffix(".usage")
    command = ["time", "-f", "%M", "-o", usage, TENON, "compile", model, "-o", output, *flags]
    start = time.perf_counter()
    output_of(*command, TENON_CACHE_DIR=str(output.with_suffix(".cache")))
    return Compiled(output, time.perf_counter() - start, 1024 * int(usage.read_text()))


def profile(artifact: Path, inputs: Path) -> list[dict[str, Any]]:
    """The kernel calls of a run on one thread."""
    flags = ["--inputs", inputs, "--threads", 1, "--repeat", 3, "--profile", "--json"]
    return list(json.loads(output_of(TENON, "run", artifact, *flags))["profile"])
