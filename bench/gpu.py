"""Measures Tenon beside PyTorch, eager and compiled, on an NVIDIA card: `make bench-gpu`.

Each case has a process of its own. Several get ready at once, since compiling takes far longer than
timing; then they are timed one after another, while the rest sleep.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import torch

from . import BenchError
from .gpu_networks import MAKERS, Network
from .results import Record
from .tenon_command import PYTHON_PATH, TENON, output_of

# The most that a result may differ from PyTorch's in float32, as a fraction of its largest value.
TOLERANCES = {"float32": 1e-3, "float16": 3e-2}
ROUNDS = 9
CONTENDERS = ("eager", "compiled", "tenon", "control")  # the last is Tenon again


@dataclass(frozen=True)
class Case:
    model: str
    batch: int
    precision: str

    def __str__(self) -> str:
        return f"{self.model}, batch {self.batch}, {self.precision}"


@dataclass
class Contender:
    output: Any  # a tensor
    time_calls: Callable[[int], float]  # the median seconds of that many
    compile_seconds: float = 0


def in_process(call: Callable[[], Any], device: str) -> Contender:
    """A call is timed until the device has finished it."""
    finish = torch.cuda.synchronize if device == "cuda" else torch.cpu.synchronize

    def time_call() -> float:
        start = time.perf_counter()
        call()
        finish()
        return time.perf_counter() - start

    seconds = sum(time_call() for _ in range(4))  # compiles, tunes, and records any graph
    return Contender(
        call().clone(), lambda count: statistics.median(time_call() for _ in range(count)), seconds
    )


def pytorch(network: Network, inputs: list[Any], case: Case, device: str) -> dict[str, Contender]:
    precision = getattr(torch, case.precision)
    module = network.module.to(device, precision)
    inputs = [x.to(precision) if x.is_floating_point() else x for x in inputs]
    if case.precision == "float16" and inputs[0].ndim == 4:  # tensor cores want that layout
        module = module.to(memory_format=torch.channels_last)
        inputs = [x.contiguous(memory_format=torch.channels_last) for x in inputs]
    eager = in_process(lambda: module(*inputs), device)
    compiled = torch.compile(module, mode="reduce-overhead")
    return {"eager": eager, "compiled": in_process(lambda: compiled(*inputs), device)}


def has_package() -> bool:
    return (PYTHON_PATH / "tenon").is_dir()


def tenon_package(artifact: Path, inputs: dict[str, Any], like: Any) -> Contender:
    """On PyTorch's own tensors and stream."""
    sys.path.insert(0, str(PYTHON_PATH))
    import tenon

    model, output = tenon.load(artifact), torch.empty_like(like)
    stream = torch.cuda.current_stream().cuda_stream if like.is_cuda else None
    # Imported once, as PyTorch's own tensors need no conversion either.
    feed = {name: tenon.runtime.from_dlpack(x) for name, x in inputs.items()}
    out = tenon.runtime.from_dlpack(output)

    def call() -> Any:
        model.run(None, feed, out=out, stream=stream)
        return output

    return in_process(call, like.device.type)


def tenon_command(artifact: Path, inputs: dict[str, Any]) -> Contender:
    """For a lone command. Its times include copies from and to the host."""
    given, made = artifact.with_name("inputs.npz"), artifact.with_name("outputs.npz")
    np.savez(given, **{name: x.cpu().numpy() for name, x in inputs.items()})

    def time_calls(count: int) -> float:
        flags = ["--inputs", given, "--outputs", made, "--repeat", count, "--print-time", "--json"]
        return float(json.loads(output_of(TENON, "run", artifact, *flags))["median_ms"]) / 1000

    time_calls(1)
    return Contender(torch.from_numpy(np.load(made)["output"]), time_calls)


def compile_for_card(model: Path, case: Case, architecture: str) -> tuple[Path, float]:
    artifact, start = model.with_suffix(".so"), time.perf_counter()
    flags = ["--target", f"cuda -arch={architecture}", "--precision", case.precision]
    output_of(TENON, "compile", model, "-o", artifact, *flags, TENON_CACHE_DIR=str(model.parent))
    return artifact, time.perf_counter() - start


def prepare(case: Case, options: argparse.Namespace, folder: Path) -> tuple[Any, dict[str, Any]]:
    """Returns the right output, and the contenders."""
    network = Network(case.model, options.small)
    inputs = network.inputs(case.batch)
    model = network.export(folder / "model.onnx", inputs)
    device = options.torch_device
    major, minor = torch.cuda.get_device_capability() if device == "cuda" else (8, 0)
    artifact, seconds = compile_for_card(model, case, f"sm_{major}{minor}")

    inputs = {name: x.to(device) for name, x in inputs.items()}
    expected = network.module.to(device)(*inputs.values()).contiguous()
    ours = (
        tenon_package(artifact, inputs, expected)
        if has_package()
        else tenon_command(artifact, inputs)
    )
    ours.compile_seconds = seconds
    theirs = pytorch(network, list(inputs.values()), case, device)
    return expected.cpu(), theirs | {"tenon": ours, "control": ours}


def checked_errors(case: Case, expected: Any, contenders: dict[str, Contender]) -> Record:
    errors = {}
    for name, contender in contenders.items():
        difference = (contender.output.cpu().float() - expected).abs().max()
        errors[name] = float(difference / expected.abs().max())
        if not errors[name] <= TOLERANCES[case.precision]:
            raise BenchError(f"the result of {name} is wrong by {errors[name]:.2g}")
    return errors


def measure(contenders: dict[str, Contender], seconds: float) -> Record:
    """The contenders take turns, so that each ratio is of neighbouring moments."""
    share = seconds / ROUNDS / len(contenders)
    counts = {name: max(1, int(share / each.time_calls(3))) for name, each in contenders.items()}
    rounds = [
        {name: each.time_calls(counts[name]) for name, each in contenders.items()}
        for _ in range(ROUNDS)
    ]
    return {
        name: {
            "ms": 1000 * statistics.median(times[name] for times in rounds),
            "speedup": statistics.median(times[name] / times["tenon"] for times in rounds),
            "compile_seconds": each.compile_seconds,
        }
        for name, each in contenders.items()
    }


def serve(case: Case, options: argparse.Namespace, parent: Connection) -> None:
    """Says when it is ready, waits for its turn, and sends its record; or else sends why not."""
    from torch._inductor import config

    config.freezing = True
    torch.set_grad_enabled(False)
    torch.set_num_threads(2)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    try:
        with tempfile.TemporaryDirectory() as folder:
            expected, contenders = prepare(case, options, Path(folder))
            errors = checked_errors(case, expected, contenders)
            parent.send({})
            parent.recv()
            parent.send({"contenders": measure(contenders, options.seconds), "errors": errors})
    except BenchError as error:
        parent.send({"failure": str(error)})


def receive(child: Connection) -> Record:
    try:
        return dict(child.recv())
    except EOFError:
        return {"failure": "its process ended early"}


def run_together(cases: list[Case], options: argparse.Namespace) -> list[Record]:
    context, children = multiprocessing.get_context("spawn"), []
    for case in cases:
        ours, theirs = context.Pipe()
        process = context.Process(target=serve, args=(case, options, theirs))
        process.start()
        theirs.close()
        children.append((process, ours))
    records = [receive(connection) for _, connection in children]
    for case, record, (process, connection) in zip(cases, records, children, strict=True):
        if not record:
            connection.send("go")
            record |= receive(connection)
        process.join()
        print(row(case, record), flush=True)
    return [asdict(case) | record for case, record in zip(cases, records, strict=True)]


HEADING = """\
| Case | Eager ms | Compiled ms | Tenon ms | Speedup | Control | Error | Compile s: theirs, ours |
|---|---|---|---|---|---|---|---|"""


def row(case: Case, record: Record) -> str:
    if "failure" in record:
        return f"| {case} | failed: {record['failure']} |"
    eager, compiled, tenon, control = (record["contenders"][name] for name in CONTENDERS)
    cells = [
        str(case),
        *(f"{each['ms']:.3f}" for each in (eager, compiled, tenon)),
        f"{min(eager['speedup'], compiled['speedup']):.2f}",
        f"{control['speedup']:.2f}",
        f"{record['errors']['tenon']:.1e}",
        f"{compiled['compile_seconds']:.0f}, {tenon['compile_seconds']:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=MAKERS, default=["resnet50", "bert"])
    add("--batches", nargs="+", type=int, default=[1, 32])
    add("--precisions", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    add("--seconds", type=float, default=4, help="of timing, for each case")
    jobs = max(1, len(os.sched_getaffinity(0)) // 2)
    add("--jobs", type=int, default=jobs, help="cases that are on the card at once")
    add("--output", type=Path, help="a file for the records, as JSON")
    add("--small", action="store_true", help="shrinks the networks, for a rehearsal")
    add("--torch-device", choices=["cuda", "cpu"], default="cuda", help="cpu for a rehearsal")
    options = parser.parse_args()
    if options.jobs < 1 or min(options.batches) < 1:
        parser.error("--jobs and --batches must be at least 1")
    return options


def main() -> None:
    options = parse_options()
    if not TENON.is_file():
        sys.exit(f"{TENON} does not exist; run `make bench-gpu`, or set TENON")
    if options.torch_device == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no NVIDIA card")
    card = torch.cuda.get_device_name() if options.torch_device == "cuda" else "the CPU"
    print(f"PyTorch {torch.__version__} on {card}. Speedup is Tenon's over the faster of the two.")
    if not has_package():
        print(f"There is no {PYTHON_PATH}, so Tenon's times include copies from and to the host.")
    print(f"\n{HEADING}", flush=True)
    grid = itertools.product(options.batches, options.models, options.precisions)
    cases = [Case(model, batch, precision) for batch, model, precision in grid]
    records = []
    for first in range(0, len(cases), options.jobs):
        records += run_together(cases[first : first + options.jobs], options)
        if options.output:
            report = {"device": card, "torch": torch.__version__, "cases": records}
            options.output.write_text(json.dumps(report, indent=1))
    sys.exit(any("failure" in record for record in records))


if __name__ == "__main__":
    main()
