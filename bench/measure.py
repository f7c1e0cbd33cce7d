"""Takes every measurement of one model, as the record that results.py describes."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from . import BenchError
from .compare import Comparison, Result, compare, time_alone
from .contenders import Job
from .convert import file_for, peers_for, reference_outputs
from .inputs import Arrays
from .large_graph import make_large_graph
from .models import MODELS, fetch
from .results import Record
from .tenon_command import compile_with_tenon, profile

LARGE_GRAPH_NODES = 10_000
LONG_KERNEL_MS = 1.0


@dataclass(frozen=True)
class Plan:
    peers: list[str]
    threads: list[int]
    seconds: float  # of timing, for each model and number of threads
    static: bool  # compare with a static artifact at every size, and not only at the model's own


def describe_result(result: Result) -> Record:
    return {
        "ms": 1000 * result.median,
        "rounds": len(result.seconds),
        "error": result.error,
        "start_ms": 1000 * result.start_seconds,
        "peak_bytes": result.peak_bytes,
    }


def describe_comparison(comparison: Comparison) -> Record:
    fastest = comparison.fastest_peer()
    return {
        "fastest": fastest,
        "tie": fastest is not None and comparison.is_tie(fastest),
        "spread": comparison.spread(),
        "failures": comparison.failures,
        "contenders": {
            name: describe_result(result) | {"speedup": comparison.speedup(name)}
            for name, result in comparison.results.items()
        },
    }


def describe_tasks(calls: list[Record]) -> Record:
    """For each kernel with a call of over a millisecond, the fewest tasks of such a call."""
    long_calls = (call for call in calls if call["ms"] > LONG_KERNEL_MS)
    most_first = sorted(long_calls, key=lambda call: -call["tasks"])
    return {call["kernel"]: call["tasks"] for call in most_first}


def input_shapes(inputs: Arrays) -> str:
    return " ".join(f"{name}:[{','.join(map(str, each.shape))}]" for name, each in inputs.items())


class Bench:
    """Measures models one after another. Those that share a file share its one artifact."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self.plan, self.folder = plan, folder

    def artifact(self, model: Path, record: Record) -> Path:
        artifact = self.folder / f"{model.stem}.so"
        if not artifact.exists():
            compiled = compile_with_tenon(model, artifact)
            os.sync()  # or the disk's work would overlap the timing
            record["compile"] = {
                "seconds": compiled.seconds,
                "peak_bytes": compiled.peak_bytes,
                "file_bytes": sum(f.stat().st_size for f in model.parent.glob(f"{model.name}*")),
            }
        return artifact

    def measure_model(self, name: str) -> Record:
        model, inputs_file = fetch(name)
        inputs, expected = dict(np.load(inputs_file)), reference_outputs(name)
        record: Record = {"threads": {}}
        files, unconverted = {"tenon": self.artifact(model, record)}, {}
        if MODELS[name].symbolic and (self.plan.static or name == model.stem):
            output, shapes = self.folder / f"{name}-static.so", input_shapes(inputs)
            files["static"] = compile_with_tenon(model, output, "--input-shapes", shapes).path
        for peer in peers_for(name, self.plan.peers):
            try:
                files[peer] = file_for(peer, name)
            except BenchError as error:
                unconverted[peer] = str(error)
        allocates = MODELS[name].as_published
        for threads in self.plan.threads:
            comparison = compare(
                files,
                inputs,
                expected,
                threads,
                self.plan.seconds,
                allocates,
                MODELS[name].tolerance,
            )
            comparison.failures |= unconverted
            record["threads"][str(threads)] = describe_comparison(comparison)
        if not allocates and all(len(array) == 1 for array in inputs.values()):
            record["tasks"] = describe_tasks(profile(files["tenon"], inputs_file))
        return record

    def measure_tvm(self, name: str) -> Record:
        inputs, expected = dict(np.load(fetch(name)[1])), reference_outputs(name)
        record = {}
        for threads in self.plan.threads:
            try:
                job = Job(file_for("tvm", name), inputs, list(expected), threads)
                figures = describe_result(time_alone("tvm", job, expected, self.plan.seconds))
            except BenchError as error:
                figures = {"failure": str(error)}
            record[str(threads)] = figures
        return record


def measure_large_graph(folder: Path) -> Record:
    model = folder / "large.onnx"
    onnx.save(make_large_graph(LARGE_GRAPH_NODES), model)
    done = compile_with_tenon(model, folder / "source", "--output-format", "source")
    return {"nodes": LARGE_GRAPH_NODES, "seconds": done.seconds, "peak_bytes": done.peak_bytes}
