"""The benchmark's command line and its report, which is Markdown on standard output."""

import argparse
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import onnx

from .compare import Comparison, compare, reference_outputs
from .contenders import CONTENDERS, BenchError, compile_with_tenon
from .large_graph import make_large_graph
from .models import MODELS, fetch

LARGE_GRAPH_NODES = 10_000
COLUMNS = {
    "Model": 15,
    "Threads": 7,
    "Contender": 11,
    "Time": 9,
    "Ratio": 11,
    "Error": 5,
    "Memory": 7,
    "Compiling": 14,
}


def megabytes(count: int) -> str:
    return f"{count / 1e6:.0f} MB"


def print_row(*cells: str) -> None:
    padded = (cell.ljust(width) for cell, width in zip(cells, COLUMNS.values(), strict=True))
    print("|", " | ".join(padded), "|", flush=True)


def result_rows(comparison: Comparison) -> Iterator[list[str]]:
    """The cells from Contender to Memory."""
    control = f"{comparison.ratio(comparison.control):.2f} ±{comparison.spread():.2f}"
    for result in (comparison.subject, *comparison.peers, comparison.control):
        if result is comparison.subject:
            name, ratio = result.contender, ""
        elif result is comparison.control:
            name, ratio = "(control)", control
        else:
            name = result.contender
            ratio = f"{comparison.ratio(result):.2f} {comparison.verdict(result)}"
        time = f"{1000 * statistics.median(result.seconds):.2f} ms"
        yield [name, time, ratio, f"{result.error:.0e}", megabytes(result.peak_bytes)]


def report_model(name: str, options: argparse.Namespace, folder: Path) -> None:
    model, inputs = fetch(name)
    files, compiling = dict.fromkeys(options.contenders, model), {}
    for contender in files:
        if prepare := CONTENDERS[contender].prepare:
            compiled = prepare(model, folder)
            files[contender] = compiled.path
            compiling[contender] = f"{compiled.seconds:.1f} s, {megabytes(compiled.peak_bytes)}"
    expected = reference_outputs(model, inputs)
    for threads in options.threads:
        for row in result_rows(compare(files, inputs, expected, threads, options.rounds)):
            print_row(name, str(threads), *row, compiling.pop(row[0], ""))


def report_fma_peak(folder: Path) -> None:
    source, program = Path(__file__).with_name("fma_peak.c"), folder / "fma_peak"
    compiler = shlex.split(os.environ.get("CC") or "cc")
    flags = ["-O2", "-march=native", "-ffp-contract=fast"]
    subprocess.run([*compiler, *flags, source, "-o", program], check=True)
    print(f"\nOne core's FMA peak: {float(subprocess.check_output([program])):.0f} GFLOP/s.")


def report_large_graph(folder: Path) -> None:
    model = folder / "large.onnx"
    onnx.save(make_large_graph(LARGE_GRAPH_NODES), model)
    compiled = compile_with_tenon(model, folder / "source", "--output-format", "source")
    print(
        f"\nA branching graph of {LARGE_GRAPH_NODES:,} nodes, up to emitted C: "
        f"{compiled.seconds:.1f} s, {megabytes(compiled.peak_bytes)}."
    )


EXTRAS: dict[str, Callable[[Path], None]] = {
    "fma-peak": report_fma_peak,
    "large-graph": report_large_graph,
}


def parse_options() -> argparse.Namespace:
    everything = [*MODELS, *EXTRAS]
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Measure Tenon beside its peers. docs/performance.md explains the report.",
        epilog="For a quick look: python -m bench resnet18 --threads 1 --rounds 6",
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"of {', '.join(everything)} (default: all)"
    )
    parser.add_argument(
        "--contenders",
        nargs="+",
        choices=CONTENDERS,
        default=list(CONTENDERS),
        help="ratios are the first one's time over each other's",
    )
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2][:cores], metavar="N")
    parser.add_argument("--rounds", type=int, default=15, metavar="N", help="(default: 15)")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in everything]:
        parser.error(f"nothing is called {unknown[0]}; choose from {', '.join(everything)}")
    if not all(1 <= threads <= cores for threads in options.threads):
        parser.error(f"--threads must be from 1 to {cores}, the cores that this process may use")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    options.names = options.names or everything
    return options


def main() -> int:
    options = parse_options()
    models = [name for name in options.names if name in MODELS]
    for name in models:
        fetch(name)
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(processors[0] if processors else os.uname().machine)
    if models:
        print(f"\nA ratio is {options.contenders[0]}'s time over that row's.\n")
        print_row(*COLUMNS)
        print_row(*("-" * width for width in COLUMNS.values()))
    status = 0
    for name in sorted(options.names, key=lambda name: name in EXTRAS):
        with tempfile.TemporaryDirectory() as folder:
            try:
                if name in EXTRAS:
                    EXTRAS[name](Path(folder))
                else:
                    report_model(name, options, Path(folder))
            except BenchError as error:
                print(f"bench: {name}: {error}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
