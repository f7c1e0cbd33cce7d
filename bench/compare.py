"""Checks the contenders' outputs, then times them in alternation.

A machine's speed can drift by tens of percent within a minute. So each round times one block of
every contender, and ratios are taken within a round. The first contender also runs in a second
process, as a control: its ratio to itself shows how large a difference is only noise.
"""

import contextlib
import statistics
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .contenders import BenchError
from .inputs import Arrays
from .worker import Worker

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Result:
    contender: str
    error: float
    peak_bytes: int
    seconds: list[float]  # one a round


@dataclass(frozen=True)
class Comparison:
    subject: Result
    peers: list[Result]
    control: Result

    def ratios(self, other: Result) -> list[float]:
        return [a / b for a, b in zip(self.subject.seconds, other.seconds, strict=True)]

    def ratio(self, other: Result) -> float:
        """The subject's time over the other's: below 1, the subject is faster."""
        return statistics.median(self.ratios(other))

    def spread(self) -> float:
        """How far from 1 the control's ratio typically lies."""
        return statistics.median(abs(ratio - 1) for ratio in self.ratios(self.control))

    def verdict(self, peer: Result) -> str:
        if abs(self.ratio(peer) - 1) <= self.spread():
            return "tie"
        return "faster" if self.ratio(peer) < 1 else "slower"


def checked_error(contender: str, outputs: Arrays, expected: Arrays) -> float:
    """The largest difference, relative to the largest expected value of the same output."""
    errors = []
    for name, wanted in expected.items():
        if name not in outputs or outputs[name].shape != wanted.shape:
            raise BenchError(f"{contender} gave no output {name} of shape {wanted.shape}")
        error = float(np.abs(outputs[name] - wanted).max() / np.abs(wanted).max())
        if not error <= TOLERANCE:  # NaN fails too
            raise BenchError(f"{contender} has an error of {error:.1e} in {name}")
        errors.append(error)
    return max(errors)


def reference_outputs(model: Path, inputs: Path) -> Arrays:
    with Worker("onnxruntime", model, inputs, 1) as worker:
        return worker.outputs()


def compare(
    files: dict[str, Path], inputs: Path, expected: Arrays, threads: int, rounds: int
) -> Comparison:
    """`files` maps each contender to the file that it loads. The first is the subject."""
    names = [*files, next(iter(files))]
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(Worker(n, files[n], inputs, threads)) for n in names]
        errors = [checked_error(w.contender, w.outputs(), expected) for w in workers]
        seconds: dict[Worker, list[float]] = {worker: [] for worker in workers}
        for turn in range(rounds):
            first = turn % len(workers)  # so that nobody always follows the same neighbour
            for worker in workers[first:] + workers[:first]:
                seconds[worker].append(worker.time_block())
        subject, *peers, control = (
            Result(worker.contender, error, worker.peak_bytes(), seconds[worker])
            for worker, error in zip(workers, errors, strict=True)
        )
    return Comparison(subject, peers, control)
