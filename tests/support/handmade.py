"""Builds the artifacts in tests/data, which test `tenon run` apart from the compiler."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def build_handmade(source, name, output, *flags):
    """Compiles tests/data/`source` with the host of an artifact called `name`."""
    host = sorted((ROOT / "src/runtime/embed").glob("*.c"))
    host = [file for file in host if not file.name.startswith(("cuda", "opencl"))]
    settings = ["-D_GNU_SOURCE", f"-D{name}_host=tenon_host", f"-I{ROOT / 'src'}", *flags]
    sources = [ROOT / "tests/data" / source, *host]
    command = ["cc", "-shared", "-fPIC", "-pthread", *settings, *sources, "-o", output]
    subprocess.run(command, check=True)
    return output
