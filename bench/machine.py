"""What the machine is, and its limits of arithmetic and of memory."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from .results import Record


def c_compiler() -> list[str]:
    return shlex.split(os.environ.get("CC") or "cc")


def describe() -> Record:
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    compiler = subprocess.check_output([*c_compiler(), "--version"], text=True)
    return {
        "processor": processors[0] if processors else os.uname().machine,
        "cores": len(os.sched_getaffinity(0)),
        "compiler": compiler.splitlines()[0],
    }


def printed_by(program: str, folder: Path) -> list[float]:
    """Builds and runs one of the C programs beside this file."""
    source = Path(__file__).with_name(f"{program}.c")
    flags = ["-O2", "-march=native", "-ffp-contract=fast"]
    subprocess.run([*c_compiler(), *flags, source, "-o", folder / program], check=True)
    return [float(word) for word in subprocess.check_output([folder / program]).split()]


def measure_limits(folder: Path) -> Record:
    (gflops,), (one, four) = printed_by("fma_peak", folder), printed_by("bandwidth", folder)
    return {"fma_gflops": gflops, "one_stream_gbps": one, "four_streams_gbps": four}
