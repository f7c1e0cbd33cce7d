"""Writes results as Markdown."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from . import BenchError
from .contenders import CONTENDERS, PEERS
from .goals import FEWEST_TASKS, cases, goals, memory_allowed, models, speedup
from .results import Record

BEGIN, END = "<!-- results: written by `make bench` -->", "<!-- end of results -->"


def table(title: str, header: list[str], rows: Iterable[list[str]]) -> str:
    """A titled table without its empty columns; or nothing, if there are no rows."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    if not columns:
        return ""
    widths = [max(map(len, column)) for column in columns]
    lines = [list(cells) for cells in zip(*columns, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    padded = (map(str.ljust, cells, widths) for cells in lines)
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def milliseconds(ms: float) -> str:
    return f"{ms:.{2 if ms < 10 else 1 if ms < 100 else 0}f}"


def megabytes(count: float) -> str:
    return f"{count / 1e6:.0f} MB"


def machine_paragraph(results: Record) -> str:
    machine, versions = results["machine"], results["versions"]
    lines = [f"{machine['processor']}, {machine['cores']} cores; {machine['compiler']}."]
    if versions:
        peers = (f"`{package}` {version}" for package, version in versions.items())
        lines.append(f"The peers are {', '.join(peers)}.")
    if limits := results.get("limits"):
        lines += [
            f"One core's FMA peak is {limits['fma_gflops']:.0f} GFLOP/s. It reads memory at "
            f"{limits['one_stream_gbps']:.1f} GB/s in one stream, and "
            f"{limits['four_streams_gbps']:.1f} GB/s in four."
        ]
    if graph := results.get("large-graph"):
        lines += [
            f"A branching graph of {graph['nodes']:,} nodes takes {graph['seconds']:.1f} s and "
            f"{megabytes(graph['peak_bytes'])} up to emitted C."
        ]
    return "\n".join(lines)


def goal_rows(results: Record) -> Iterator[list[str]]:
    for goal in goals(results):
        wanted, value = (
            f"{goal.relation} {goal.form.format(goal.bound)}",
            goal.form.format(goal.value),
        )
        yield [goal.title, wanted, value, goal.where, "yes" if goal.met else "**no**"]


def speed_rows(results: Record) -> Iterator[list[str]]:
    for name, threads, case in cases(results):
        contenders = case["contenders"]
        times = {each: milliseconds(figures["ms"]) for each, figures in contenders.items()}
        times |= dict.fromkeys(case["failures"], "failed")
        verdict = ""
        if fastest := case["fastest"]:
            times[fastest] = f"**{times[fastest]}**"
            verdict = f"{speedup(case):.2f}x{', a tie' if case['tie'] else ''}"
        control = f"{contenders['control']['speedup']:.2f} ±{case['spread']:.2f}"
        cells = (times.get(each, "") for each in ("tenon", *PEERS))
        yield [name, threads, *cells, verdict, control, f"{contenders['tenon']['error']:.0e}"]


def tvm_rows(results: Record) -> Iterator[list[str]]:
    for name, record in results["tvm"].items():
        for threads, tvm in record.items():
            case = results["models"].get(name, {}).get("threads", {}).get(threads)
            time = milliseconds(tvm["ms"]) if "ms" in tvm else "failed"
            ratio = case and "ms" in tvm and tvm["ms"] / case["contenders"]["tenon"]["ms"]
            yield [name, threads, time, f"{ratio:.0f}x" if ratio else ""]


def symbolic_rows(results: Record) -> Iterator[list[str]]:
    for name, threads, case in cases(results):
        if static := case["contenders"].get("static"):
            times = (milliseconds(each["ms"]) for each in (case["contenders"]["tenon"], static))
            yield [name, threads, *times, f"{1 / static['speedup']:.2f}"]


def kernel_rows(results: Record, group: str, other: str) -> Iterator[list[str]]:
    for title, case in results.get("kernels", {}).get(group, {}).items():
        both = [case["contenders"][each] for each in ("tenon", other)]
        rates = (f"{case['operations'] / each['ms'] / 1e6:.1f}" for each in both)
        yield [title, *rates, f"{both[1]['speedup']:.2f}", f"±{case['spread']:.2f}"]


def start_rows(results: Record) -> Iterator[list[str]]:
    for name, threads, case in cases(results):
        both = [case["contenders"].get(each) for each in ("tenon", "onnxruntime")]
        starts = (f"{each['start_ms']:.0f} ms" if each else "" for each in both)
        peaks = (megabytes(each["peak_bytes"]) if each else "" for each in both)
        yield [name, threads, *starts, *peaks]


def compile_rows(results: Record) -> Iterator[list[str]]:
    for name, model in models(results):
        cells = ["", "", "", ""]
        if compiling := model.get("compile"):
            sizes = compiling["file_bytes"], compiling["peak_bytes"], memory_allowed(compiling)
            cells = [f"{compiling['seconds']:.1f} s", *map(megabytes, sizes)]
        tasks = model.get("tasks", {})
        short = [f"`{kernel}` ({n})" for kernel, n in tasks.items() if n < FEWEST_TASKS]
        yield [name, *cells, str(min(tasks.values(), default="")), ", ".join(short)]


def failure_rows(results: Record) -> Iterator[list[str]]:
    found = [(name, "tenon", model.get("failure")) for name, model in results["models"].items()]
    for name, _, case in cases(results):
        found += [(name, peer, why) for peer, why in case["failures"].items()]
    for name, record in results["tvm"].items():
        found += [(name, "tvm", tvm.get("failure")) for tvm in record.values()]
    for name, contender, why in dict.fromkeys(found):
        if why:
            yield [name, CONTENDERS[contender].title, " ".join(why.replace("|", "/").split())]


def markdown(results: Record, chart: str = "") -> str:
    case, peers = ["Model", "Threads"], [CONTENDERS[peer].title for peer in PEERS]
    speeds = [*case, "Tenon", *peers, "Speed-up", "Control", "Error"]
    starts = [*case, "Start-up", "ONNX Runtime's", "Memory", "ONNX Runtime's"]
    compiles = ["Model", "Time", "File", "Memory", "Allowed", "Fewest tasks", "Too few tasks"]
    parts = [
        machine_paragraph(results),
        chart and f"![Tenon's speed-up over the fastest peer, for each model]({chart})",
        table("Goals", ["Measure", "Goal", "Result", "Where", "Met"], goal_rows(results)),
        table("Time of a run, in ms", speeds, speed_rows(results)),
        table("Not measured", ["Model", "Contender", "Why"], failure_rows(results)),
        table("Untuned TVM", [*case, "TVM, ms", "Over Tenon's"], tvm_rows(results)),
        table(
            "Symbolic shapes",
            [*case, "Symbolic, ms", "Static, ms", "Ratio"],
            symbolic_rows(results),
        ),
        table(
            "Plain loop nests, in GFLOP/s on one thread",
            ["Kernel", "Script", "Operator", "Ratio", "Control"],
            kernel_rows(results, "nests", "operator"),
        ),
        table(
            "The tutorial's product, in GFLOP/s on one thread",
            ["Schedule", "Tenon", "NumPy", "Ratio", "Control"],
            kernel_rows(results, "tutorial", "numpy"),
        ),
        table("Start-up and memory", starts, start_rows(results)),
        table("Compiling, and tasks", compiles, compile_rows(results)),
    ]
    return "\n\n".join(filter(None, parts))


def write_into(page: Path, text: str) -> None:
    """Replaces what lies between the page's two markers."""
    before, begin, rest = page.read_text().partition(BEGIN)
    _, end, after = rest.partition(END)
    if not (begin and end):
        raise BenchError(f"{page} needs the lines {BEGIN} and {END}, for the results to go between")
    page.write_text(f"{before}{BEGIN}\n\n{text}\n\n{END}{after}")
