"""Checks the contenders' outputs, then times them in alternation.

A machine's speed can drift by tens of percent within a minute. So each round times one block of
every contender, and ratios are taken within a round. Tenon also runs in a second process, as a
control: its ratio to itself shows how large a difference is only noise.
"""

import contextlib
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from . import TOLERANCE, BenchError
from .contenders import Job
from .inputs import Arrays
from .worker import LONG_RUN_SECONDS, Worker

OURS = ("tenon", "control", "static", "operator")
FEWEST_ROUNDS = 5
# After so many rounds, a peer whose best time is so many times another's best takes no more turns.
CUTS = {1: 3.0, 2: 1.5, 4: 1.15}


@dataclass
class Result:
    error: float
    start_seconds: float  # loading and the first run, less a warm run
    peak_bytes: int = 0
    seconds: list[float] = field(default_factory=list)  # one a round, for as long as it took part

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


@dataclass
class Comparison:
    results: dict[str, Result] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # why a peer has no result

    def ratios(self, other: str) -> list[float]:
        rounds = zip(self.results[other].seconds, self.results["tenon"].seconds, strict=False)
        return [theirs / ours for theirs, ours in rounds]

    def speedup(self, other: str) -> float:
        """The other's time over Tenon's: above 1, Tenon is faster."""
        return statistics.median(self.ratios(other))

    def spread(self) -> float:
        """How far from 1 the control's ratio typically lies."""
        return statistics.median(abs(ratio - 1) for ratio in self.ratios("control"))

    def peers(self) -> list[str]:
        """Those that have taken part in every round."""
        rounds = len(self.results["tenon"].seconds)
        still_in = (name for name, result in self.results.items() if len(result.seconds) == rounds)
        return [name for name in still_in if name not in OURS]

    def fastest_peer(self) -> str | None:
        return min(self.peers(), key=self.speedup, default=None)

    def is_tie(self, other: str) -> bool:
        return abs(self.speedup(other) - 1) <= self.spread()

    def stragglers(self) -> list[str]:
        cut = CUTS.get(len(self.results["tenon"].seconds), np.inf)
        best = {peer: min(self.results[peer].seconds) for peer in self.peers()}
        return [peer for peer in best if best[peer] > cut * min(best.values())]


def checked_error(outputs: Arrays, expected: Arrays, tolerance: float = TOLERANCE) -> float:
    """The largest difference, relative to the largest expected value of the same output.

    Outputs that are not floats must be equal.
    """
    errors = [0.0]
    for name, wanted in expected.items():
        if name not in outputs or outputs[name].shape != wanted.shape:
            raise BenchError(f"it gives no output {name} of shape {wanted.shape}")
        if np.array_equal(outputs[name], wanted):
            continue
        if wanted.dtype.kind != "f":
            raise BenchError(f"it has wrong elements in {name}")
        error = float(np.abs(outputs[name] - wanted).max() / np.abs(wanted).max())
        if not error <= tolerance:  # NaN fails too
            raise BenchError(f"it has an error of {error:.1e} in {name}")
        errors.append(error)
    return max(errors)


def read_into_page_cache(file: Path) -> None:
    """Reads a model and any file of weights beside it, so that no load waits for the disk."""
    for part in file.parent.glob(f"{file.stem}.*"):
        if part.is_file():
            with part.open("rb") as stream:
                while stream.read(1 << 20):
                    pass


def time_rounds(comparison: Comparison, workers: dict[str, Worker], seconds: float) -> None:
    """Times rounds for about that long. The order rotates, so nobody keeps the same neighbour."""
    names, rounds, end = list(workers), 0, time.perf_counter() + seconds
    # One decision serves all, so that nobody is warmed up while a rival is not.
    warm = workers["tenon"].time_block(warm=False) < LONG_RUN_SECONDS
    while rounds < FEWEST_ROUNDS or time.perf_counter() < end:
        first = rounds % len(names)
        for name in names[first:] + names[:first]:
            comparison.results[name].seconds.append(workers[name].time_block(warm))
        rounds += 1
        names = [name for name in names if name not in comparison.stragglers()]


def steady_start(result: Result, name: str, job: Job) -> None:
    """Two long runs differ by as much as a start-up takes, so the median of three starts counts."""
    starts = [result.start_seconds]
    while result.median > LONG_RUN_SECONDS and len(starts) < 3:
        with Worker(name, job) as worker:
            starts.append(worker.start())
    result.start_seconds = statistics.median(starts)


def compare(
    files: dict[str, Path],
    inputs: Arrays,
    expected: Arrays,
    threads: int,
    seconds: float,
    allocates: bool = False,
    tolerance: float = TOLERANCE,
) -> Comparison:
    """`files` maps "tenon" and each other contender to the file that it loads."""
    comparison, workers = Comparison(), {}
    with contextlib.ExitStack() as stack:
        for name, file in (files | {"control": files["tenon"]}).items():
            job = Job(file, inputs, list(expected), threads, allocates)
            worker = stack.enter_context(Worker("tenon" if name in OURS else name, job))
            read_into_page_cache(file)
            try:
                start_seconds = worker.start()
                error = checked_error(worker.outputs(), expected, tolerance)
            except BenchError as failure:
                if name in OURS:
                    raise
                comparison.failures[name] = str(failure)
            else:
                comparison.results[name], workers[name] = Result(error, start_seconds), worker
        time_rounds(comparison, workers, seconds)
        for name, worker in workers.items():
            comparison.results[name].peak_bytes = worker.peak_bytes()
            checked_error(worker.outputs(), expected, tolerance)  # the timed runs did as much
    for name in {"tenon", "onnxruntime"} & set(comparison.results):
        job = Job(files[name], inputs, list(expected), threads, allocates)
        steady_start(comparison.results[name], name, job)
    return comparison


def time_alone(name: str, job: Job, expected: Arrays, seconds: float) -> Result:
    """Up to three runs of a contender that is too slow to take turns."""
    with Worker(name, job) as worker:
        start_seconds = worker.start()
        result = Result(checked_error(worker.outputs(), expected), start_seconds)
        while not result.seconds or (len(result.seconds) < 3 and sum(result.seconds) < seconds):
            result.seconds.append(worker.time_block(warm=False))
        result.peak_bytes = worker.peak_bytes()
        checked_error(worker.outputs(), expected)
    return result
