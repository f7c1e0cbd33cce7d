"""One contender, with one model, in a process of its own.

A peer's idle threads spin, and would slow whoever is measured next. So a `Worker` is stopped
except while it answers a request. Requests and answers are pickled over a pipe.
"""

import multiprocessing
import os
import re
import signal
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

import numpy as np

from .contenders import CONTENDERS, BenchError, Run
from .inputs import Arrays

WARM_SECONDS = 0.05
BLOCK_SECONDS = 0.15


def memory_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", status)[0])


def repeat(run: Run, seconds: float, at_least: int) -> list[float]:
    times: list[float] = []
    while len(times) < at_least or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return times


def time_block(run: Run) -> float:
    """The median of a block of runs, once the caches and the contender's threads are warm."""
    repeat(run, WARM_SECONDS, at_least=1)
    return statistics.median(repeat(run, BLOCK_SECONDS, at_least=3))


def serve(pipe: Connection, contender: str, model: Path, inputs: Path, threads: int) -> None:
    # Every contender gets the same cores, and no more of them than it has threads.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    arrays = dict(np.load(inputs))
    python_bytes = memory_bytes("VmRSS")
    run = CONTENDERS[contender].load(model, arrays, threads)
    answers: dict[str, Callable[[], Any]] = {
        "outputs": run,
        "time_block": lambda: time_block(run),
        "peak_bytes": lambda: memory_bytes("VmHWM") - python_bytes,
    }
    while True:
        pipe.send(answers[pipe.recv()]())


class Worker:
    def __init__(self, contender: str, model: Path, inputs: Path, threads: int) -> None:
        self.contender = contender
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        process = context.Process(target=serve, args=(theirs, contender, model, inputs, threads))
        process.start()
        theirs.close()
        assert process.pid is not None
        self.process, self.pid = process, process.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.join()

    def outputs(self) -> Arrays:
        return dict(self._ask("outputs"))

    def time_block(self) -> float:
        return float(self._ask("time_block"))

    def peak_bytes(self) -> int:
        """What the library, the model and its runs have added to Python and the inputs."""
        return int(self._ask("peak_bytes"))

    def _ask(self, request: str) -> Any:
        os.kill(self.pid, signal.SIGCONT)
        try:
            self.pipe.send(request)
            answer = self.pipe.recv()
        except (EOFError, ConnectionError):
            raise BenchError(f"the process of {self.contender} died") from None
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return answer
