"""One contender, with one model, in a process of its own.

A peer's idle threads spin, and would slow whoever is measured next. So a `Worker` is stopped
except while it answers a request. Requests and answers are pickled over a pipe.
"""

import importlib
import multiprocessing
import os
import re
import signal
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

from . import BenchError
from .contenders import CONTENDERS, Job
from .inputs import Arrays

WARM_SECONDS = 0.02
BLOCK_SECONDS = 0.06
LONG_RUN_SECONDS = 0.1  # such a run is not warmed up: it evicts its own start from the caches


def memory_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", status)[0])


def repeat(run: Callable[[], object], seconds: float) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        run()
        times.append(time.perf_counter() - start)
    return times


class Server:
    """The worker's own side. Its methods are the requests."""

    def __init__(self, contender: str, job: Job) -> None:
        # Every contender gets the same cores, and no more of them than it has threads.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: job.threads])
        importlib.import_module(CONTENDERS[contender].module)
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        self.baseline_bytes = memory_bytes("VmRSS")
        start = time.perf_counter()
        self.loaded = CONTENDERS[contender].load(job)
        self.loaded.run()
        first = time.perf_counter() - start
        self.start_seconds = first - repeat(self.loaded.run, 0)[0]

    def start(self) -> float:
        return self.start_seconds

    def outputs(self) -> Arrays:
        return self.loaded.outputs()

    def time_block(self, warm: bool) -> float:
        if warm:
            repeat(self.loaded.run, WARM_SECONDS)
        return statistics.median(repeat(self.loaded.run, BLOCK_SECONDS if warm else 0))

    def peak_bytes(self) -> int:
        return memory_bytes("VmHWM") - self.baseline_bytes


def serve(pipe: Connection, contender: str, job: Job) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # some peers chatter there
    request, *arguments = pipe.recv()
    try:
        server = Server(contender, job)
        while True:
            pipe.send(getattr(server, request)(*arguments))
            request, *arguments = pipe.recv()
    except Exception as error:
        pipe.send(BenchError(" ".join(str(error).split())[:200] or type(error).__name__))


class Worker:
    def __init__(self, contender: str, job: Job) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, contender, job))
        self.process.start()
        theirs.close()
        assert self.process.pid is not None
        self.pid = self.process.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.join()

    def start(self) -> float:
        """Loads the model. Gives the time of that and a first run, less the run right after."""
        return float(self._ask("start"))

    def outputs(self) -> Arrays:
        return dict(self._ask("outputs"))

    def time_block(self, warm: bool) -> float:
        """The median of a warmed block of runs, or else the time of a single run."""
        return float(self._ask("time_block", warm))

    def peak_bytes(self) -> int:
        """What loading and running have added to Python, the imported library and the inputs."""
        return int(self._ask("peak_bytes"))

    def _ask(self, *request: object) -> Any:
        os.kill(self.pid, signal.SIGCONT)
        try:
            self.pipe.send(request)
            answer = self.pipe.recv()
        except (EOFError, ConnectionError):
            raise BenchError("its process died") from None
        if isinstance(answer, BenchError):
            raise answer
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return answer
