"""The benchmark's command line. It prints what it measured, and saves it after each model."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

from . import BenchError, machine, report, results
from .chart import chart
from .contenders import CONTENDERS, PEERS
from .kernels import measure_kernels
from .measure import Bench, Plan, measure_large_graph
from .models import CHOICES, MAIN_GROUPS, model_names
from .results import Record

PAGE = Path(__file__).parents[1] / "docs/performance.md"
EXTRAS: dict[str, Callable[[Path], Record]] = {
    "limits": machine.measure_limits,
    "kernels": measure_kernels,
    "large-graph": measure_large_graph,
}


def parse_options() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Measure Tenon beside its peers. docs/performance.md explains the report.",
        epilog="For a quick look: python -m bench resnet18 --threads 1 --no-save",
    )
    add, default = parser.add_argument, [*MAIN_GROUPS, *EXTRAS]
    names = f"of {', '.join(EXTRAS)}, {CHOICES} (default: {' '.join(default)})"
    add("names", nargs="*", metavar="NAME", default=default, help=names)
    add("--threads", nargs="+", type=int, default=[1, 2][:cores], metavar="N")
    add("--seconds", type=float, default=4, help="of timing, for each model and number of threads")
    add("--peers", nargs="+", choices=PEERS, default=PEERS, help="only these; implies --no-save")
    add("--static", action="store_true", help="compare with a static artifact at every size")
    add("--tvm", action="store_true", help="time untuned TVM too, which is slow")
    add("--only-tvm", action="store_true", help="time untuned TVM, and nothing else")
    add("--no-save", action="store_true", help="leave the page and the saved results as they are")
    add("--page", type=Path, default=PAGE, help="the page to write; .json and .svg go beside it")
    options = parser.parse_args()
    options.extras = [name for name in options.names if name in EXTRAS and not options.only_tvm]
    options.models = model_names(parser, [name for name in options.names if name not in EXTRAS])
    options.no_save |= set(options.peers) != set(PEERS)  # the fastest might be among the others
    if not all(1 <= threads <= cores for threads in options.threads):
        parser.error(f"--threads must be from 1 to {cores}, the cores that this process may use")
    if not (options.no_save or options.page.is_file()):
        parser.error(f"there is no page {options.page}; name another with --page, or use --no-save")
    return options


def measure(options: argparse.Namespace, new: Record, folder: Path) -> Iterator[str]:
    """Fills `new` one step at a time, and gives the name of each step once it is done."""
    bench = Bench(Plan(options.peers, options.threads, options.seconds, options.static), folder)
    for name in options.models:
        if not options.only_tvm:
            try:
                new["models"][name] = bench.measure_model(name)
            except BenchError as error:
                new["models"][name] = {"failure": str(error)}
        if options.tvm or options.only_tvm:
            new["tvm"][name] = bench.measure_tvm(name)
        yield name
    for name in options.extras:
        new[name] = EXTRAS[name](folder)
        yield name


def publish(new: Record, page: Path) -> None:
    saved, picture = page.with_suffix(".json"), page.with_suffix(".svg")
    merged = results.merge(results.load(saved), new)
    results.save(saved, merged)
    picture.write_text(chart(merged))
    report.write_into(page, report.markdown(merged, picture.name))


def main() -> int:
    options = parse_options()
    peers = [] if options.only_tvm else options.peers
    peers = [*peers, "tvm"] if options.tvm or options.only_tvm else peers
    packages = (CONTENDERS[peer].package for peer in peers)
    versions = {package: version(package) for package in packages}
    new: Record = {"machine": machine.describe(), "versions": versions, "models": {}, "tvm": {}}
    start = time.perf_counter()
    try:
        with tempfile.TemporaryDirectory() as folder:
            for name in measure(options, new, Path(folder)):
                print(f"{time.perf_counter() - start:4.0f} s  {name}", file=sys.stderr)
                if not options.no_save:
                    publish(new, options.page)
    except BenchError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    finally:
        print(report.markdown(new))
    return int(any("failure" in model for model in new["models"].values()))


if __name__ == "__main__":
    sys.exit(main())
