"""What Tenon aims for, and how the results stand against it."""

import operator
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from . import TOLERANCE
from .models import GROUPS, MAIN_GROUPS, MODELS
from .results import Record

MEAN_SPEEDUPS = {"convolutional": 1.2, "transformers": 1.1}
FEWEST_TASKS = 16
RELATIONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}
MAIN_MODELS = [name for group in MAIN_GROUPS for name in GROUPS[group]]


@dataclass(frozen=True)
class Goal:
    title: str
    relation: str
    bound: float
    form: str  # how to spell a value
    value: float
    where: str

    @property
    def met(self) -> bool:
        return bool(RELATIONS[self.relation](self.value, self.bound))


def models(results: Record) -> Iterator[tuple[str, Record]]:
    """Those that Tenon ran, in the order of their table."""
    for name in MODELS:
        if "threads" in results["models"].get(name, {}):
            yield name, results["models"][name]


def cases(results: Record) -> Iterator[tuple[str, str, Record]]:
    for name, model in models(results):
        for threads in sorted(model["threads"], key=int):
            yield name, threads, model["threads"][threads]


def speedup(case: Record) -> float:
    return float(case["contenders"][case["fastest"]]["speedup"])


def on_threads(threads: str) -> str:
    return f"{threads} thread{'' if threads == '1' else 's'}"


def memory_allowed(compiling: Record) -> float:
    return float(2 * compiling["file_bytes"] + 300e6)


def mean_goals(results: Record) -> Iterator[Goal]:
    for group, bound in MEAN_SPEEDUPS.items():
        speedups: dict[str, list[float]] = {}
        for name, threads, case in cases(results):
            if name in GROUPS[group] and case["fastest"]:
                speedups.setdefault(threads, []).append(speedup(case))
        for threads, each in speedups.items():
            title = f"Speed-up, {group}, {on_threads(threads)}"
            where = f"geometric mean of {len(each)} of {len(GROUPS[group])} models"
            yield Goal(title, "at least", bound, "{:.2f}x", statistics.geometric_mean(each), where)


def published_goals(results: Record) -> Iterator[Goal]:
    times = [
        (1 / speedup(case), f"{name}, {on_threads(threads)}")
        for name, threads, case in cases(results)
        if MODELS[name].as_published and case["fastest"]
    ]
    if times:
        yield Goal("Time over ONNX Runtime's, group `onnx`", "at most", 1.1, "{:.2f}", *max(times))


def kernel_goals(results: Record) -> Iterator[Goal]:
    if not (kernels := results.get("kernels")):
        return
    nests = kernels["nests"].items()
    worst = max((1 / case["contenders"]["operator"]["speedup"], title) for title, case in nests)
    yield Goal("A plain nest's time over its operator's", "at most", 1.1, "{:.2f}", *worst)
    title, case = list(kernels["tutorial"].items())[-1]
    share = case["contenders"]["numpy"]["speedup"]
    yield Goal("The tutorial's speed over NumPy's BLAS", "at least", 0.9, "{:.2f}", share, title)


# Each of these holds for every model, so it is judged by the worst.
BOUNDS = {
    "speed": ("Speed-up of any model", "at least", 1 / 1.05, "{:.2f}x"),
    "symbolic": ("Symbolic artifact's time over the static one's", "at most", 1.1, "{:.2f}"),
    "error": ("Error", "at most", TOLERANCE, "{:.0e}"),
    "compile time": ("Time to compile", "under", 15, "{:.1f} s"),
    "compile memory": (
        "Memory to compile, over twice the file plus 300 MB",
        "at most",
        1,
        "{:.2f}",
    ),
    "start_ms": ("Start-up, over ONNX Runtime's", "at most", 0.5, "{:.2f}"),
    "peak_bytes": ("Memory of a run, over ONNX Runtime's", "under", 1, "{:.2f}"),
    "tasks": ("Tasks of a kernel of over 1 ms, at batch 1", "at least", FEWEST_TASKS, "{:.0f}"),
}


def readings(name: str, model: Record) -> Iterator[tuple[str, float, str]]:
    """A key of BOUNDS, a value and where it was found."""
    if compiling := model.get("compile"):
        yield "compile time", compiling["seconds"], name
        yield "compile memory", compiling["peak_bytes"] / memory_allowed(compiling), name
    for kernel, tasks in model.get("tasks", {}).items():
        yield "tasks", tasks, f"{name}, `{kernel}`"
    for threads, case in model["threads"].items():
        contenders, where = case["contenders"], f"{name}, {on_threads(threads)}"
        yield "error", contenders["tenon"]["error"], where
        if case["fastest"]:
            yield "speed", speedup(case), where
        if "static" in contenders:
            yield "symbolic", 1 / contenders["static"]["speedup"], where
        if "onnxruntime" in contenders:
            for key in ("start_ms", "peak_bytes"):
                yield key, contenders["tenon"][key] / contenders["onnxruntime"][key], where


def goals(results: Record) -> Iterator[Goal]:
    yield from mean_goals(results)
    main = [(name, model) for name, model in models(results) if name in MAIN_MODELS]
    found = [reading for name, model in main for reading in readings(name, model)]
    for key, (title, relation, bound, form) in BOUNDS.items():
        if values := [(value, where) for each, value, where in found if each == key]:
            worst = min(values) if relation == "at least" else max(values)
            yield Goal(title, relation, bound, form, *worst)
    yield from published_goals(results)
    yield from kernel_goals(results)
