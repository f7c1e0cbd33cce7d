"""What a call of a trivial model costs, and the runtime's size: `python -m bench.calls`."""

import sys
import tempfile
import timeit
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .tenon_command import PYTHON_PATH, TENON, output_of

ROOT = Path(__file__).parents[1]
RUNTIME = TENON.with_name("libtenon_runtime.so")
TRIVIAL = "def main(x: float32[4]):\n    return Relu(x)\n"


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    goal: float | None = None  # an upper limit

    def __str__(self) -> str:
        verdict = "met" if self.goal and self.value < self.goal else "MISSED"
        goal = f"  under {self.goal:g}: {verdict}" if self.goal else ""
        return f"{self.name:<48}{self.value:8.1f} {self.unit}{goal}"


def compile_trivial(folder: Path) -> Path:
    (folder / "trivial.tns").write_text(TRIVIAL)
    output_of(TENON, "compile", folder / "trivial.tns", "-o", folder / "trivial.so")
    return folder / "trivial.so"


def calls_from_c(artifact: Path) -> Iterator[Figure]:
    program = artifact.with_name("calls")
    libraries = [RUNTIME, f"-Wl,-rpath,{RUNTIME.parent}"]
    output_of(
        "cc", "-O2", "-I", ROOT / "include", ROOT / "bench/calls.c", *libraries, "-o", program
    )
    run, call, allocating = map(float, output_of(program, artifact).split())
    yield Figure("tenon_model_run", run, "ns", 300)
    yield Figure("tenon_function_call", call, "ns", 300)
    yield Figure("tenon_function_call, allocating the output", allocating, "ns", 300)


def calls_from_python(artifact: Path) -> Iterator[Figure]:
    """The best of many short blocks, since other work only ever adds to one."""
    sys.path.insert(0, str(PYTHON_PATH))
    import tenon

    x = np.ones(4, np.float32)
    names = {"model": tenon.load(artifact), "x": x, "y": x.copy()}
    for call in ("model(x)", "model(x, out=y)", 'model.run(None, {"x": x})'):
        seconds = min(timeit.repeat(call, globals=names, number=1000, repeat=200)) / 1000
        yield Figure(f"Python: {call}", seconds * 1e6, "us", 5)


def runtime_size(folder: Path) -> Figure:
    output_of("strip", RUNTIME, "-o", folder / "stripped")
    return Figure(
        f"{RUNTIME.name}, stripped", (folder / "stripped").stat().st_size / 1e3, "kB", 150
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        artifact = compile_trivial(Path(name))
        calls = [*calls_from_c(artifact), *calls_from_python(artifact)]
        for figure in [*calls, runtime_size(Path(name))]:
            print(figure)


if __name__ == "__main__":
    main()
