"""Times scripts beside what they stand in for: a built-in operator, or NumPy's BLAS."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .compare import compare
from .inputs import Arrays
from .measure import describe_comparison
from .results import Record
from .tenon_command import compile_with_tenon

ROOT = Path(__file__).parents[1]
SECONDS = 3
Shape = tuple[int, ...]

PRODUCT = """
def product(x, w):
    y = output_tensor((x.shape[0], w.shape[1]), "float32")
    for i in range(x.shape[0]):
        for j in range(w.shape[1]):
            for k in range(x.shape[1]):
                y[i, j] += x[i, k] * w[k, j]
    return y
"""

CONVOLUTION = """
def convolve(x, w):
    batch, inputs, height, width = x.shape
    y = output_tensor((batch, w.shape[0], height, width), "float32")
    for n in range(batch):
        for o in range(w.shape[0]):
            for i in range(height):
                for j in range(width):
                    for c in range(inputs):
                        for r in range(3):
                            for s in range(3):
                                if 0 <= i + r - 1 < height and 0 <= j + s - 1 < width:
                                    y[n, o, i, j] += x[n, c, i + r - 1, j + s - 1] * w[o, c, r, s]
    return y
"""


def convolve(x: Arrays) -> Arrays:
    padded = np.pad(x["x"], ((0, 0), (0, 0), (1, 1), (1, 1)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    return {"output0": np.einsum("ncijrs,ocrs->noij", windows, x["w"], optimize=True)}


def multiply(x: Arrays) -> Arrays:
    return {"output0": np.matmul(*x.values())}


@dataclass(frozen=True)
class Nest:
    """A plain loop nest, and the call of the operator that computes the same."""

    script: str
    call: str
    operator: str
    x: Shape
    w: Shape
    flags: list[str] = field(default_factory=list)


NO_WINOGRAD = ["-O2"]
NESTS = {
    "product": Nest(PRODUCT, "product(x, w)", "MatMul(x, w)", (512, 768), (768, 512)),
    "convolution": Nest(
        CONVOLUTION,
        "convolve(x, w)",
        "Conv(x, w, pads=[1, 1, 1, 1])",
        (1, 64, 56, 56),
        (64, 64, 3, 3),
        NO_WINOGRAD,
    ),
}


def random_inputs(**shapes: Shape) -> Arrays:
    random = np.random.default_rng(0)
    return {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def compiled(folder: Path, name: str, text: str, *flags: str) -> Path:
    (folder / f"{name}.tns").write_text(text)
    return compile_with_tenon(folder / f"{name}.tns", folder / f"{name}.so", *flags).path


def timed(files: dict[str, Path], inputs: Arrays, expected: Arrays, operations: int) -> Record:
    comparison = compare(files, inputs, expected, 1, SECONDS)
    return describe_comparison(comparison) | {"operations": operations}


def measure_nest(folder: Path, name: str, nest: Nest, constant: bool) -> Record:
    inputs = random_inputs(x=nest.x, w=nest.w)
    expected = (convolve if len(nest.x) == 4 else multiply)(inputs)
    operations = 2 * expected["output0"].size * inputs["w"].size // expected["output0"].shape[1]
    x, w = (f"{name}: float32{list(array.shape)}" for name, array in inputs.items())
    if constant:
        inputs.pop("w").tofile(folder / "w.bin")
    entry = f'{w} = constant(file="w.bin")\ndef main({x}):' if constant else f"def main({x}, {w}):"
    texts = {
        "tenon": f"{nest.script}\n{entry}\n    return {nest.call}\n",
        "operator": f"{entry}\n    return {nest.operator}\n",
    }
    files = {
        who: compiled(folder, f"{name}-{constant}-{who}", text, *nest.flags)
        for who, text in texts.items()
    }
    return timed(files, inputs, expected, operations)


def tutorial_stages() -> Iterator[tuple[str, str]]:
    """The tutorial's product under each of its schedules, by the comment that opens it."""
    page = (ROOT / "docs/tutorial.md").read_text()
    script, *others = re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)
    yield "no schedule", script
    for text in others:
        if title := re.match(r"with schedule\(matmul\): +# (.*)", text):
            yield title[1], script + text


def measure_kernels(folder: Path) -> Record:
    record: Record = {"nests": {}, "tutorial": {}}
    for name, nest in NESTS.items():
        for constant in (False, True):
            title = f"{name}, {'constant' if constant else 'run-time'} weights"
            record["nests"][title] = measure_nest(folder, name, nest, constant)
    inputs = random_inputs(a=(1024, 1024), b=(1024, 1024))
    for number, (title, text) in enumerate(tutorial_stages()):
        artifact = compiled(folder, f"tutorial{number}", text)
        files = {"tenon": artifact, "numpy": artifact}
        record["tutorial"][title] = timed(files, inputs, multiply(inputs), 2 * 1024**3)
    return record
