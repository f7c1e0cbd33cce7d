"""Builds the shim, on which CUDA and Metal text runs without a GPU. shim.h is the place to start.

libshim.so       threads, memory and instructions
libcuda.so.1     the stand-in for NVIDIA's driver; cuda_driver.h lists its settings
libnvrtc.so      the real NVRTC, made to hand its source on to that
metal_table.o    the device table that a Metal artifact is linked with
"""

import fcntl
import functools
import hashlib
import os
import sys
import sysconfig
from pathlib import Path

from support import ROOT, run_program

HERE = Path(__file__).parent
STATUS = 98  # of a process that the shim has stopped


def toolkit_file(*patterns):
    """A file of the CUDA toolkit, or else of the packages that pip has for it."""
    packages = Path(sysconfig.get_path("purelib"), "nvidia")
    homes = [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")), *sorted(packages.glob("cu*"))]
    for home in homes:
        for pattern in patterns:
            for path in sorted(home.glob(pattern)):
                return path
    raise FileNotFoundError(f"no {patterns[0]} under {homes}; install requirements.txt")


@functools.cache
def real_nvrtc():
    return toolkit_file("lib*/libnvrtc.so.[0-9]*")


def includes():
    folders = [toolkit_file(f"include/{name}").parent for name in ("cuda.h", "nvrtc.h")]
    return [f"-I{HERE}", f"-I{ROOT / 'src'}", *(f"-isystem{folder}" for folder in folders)]


def compile_c(*words):
    flags = ["-O1", "-fPIC", "-D_GNU_SOURCE", "-fcf-protection=none", "-march=native"]
    run_program("gcc", *flags, "-Wall", "-Werror", *includes(), *words, cwd=HERE)


def _build(folder):
    def library(name, *words):
        paths = [f"-Wl,-soname,{name}", f"-Wl,-rpath,{folder}", "-o", folder / name]
        compile_c("-shared", *paths, *words)

    places = {"PYTHON": sys.executable, "TRANSLATOR": HERE / "translate.py", "FOLDER": folder}
    defines = [f'-DSHIM_{name}="{value}"' for name, value in places.items()]
    library("libshim.so", "-O2", *defines, "compile.c", "memory.c", "ptx.c", "threads.c")
    shim, nvrtc = folder / "libshim.so", real_nvrtc()
    library("libcuda.so.1", "cuda_contexts.c", "cuda_modules.c", "cuda_streams.c", shim)
    library("libnvrtc.so", "cuda_nvrtc.c", shim, nvrtc, f"-Wl,-rpath,{nvrtc.parent}")
    compile_c("-c", "-DSHIM_TABLE=model_device", "metal_table.c", "-o", folder / "metal_table.o")


@functools.cache
def built():
    """The shim's folder. Test processes share it through the cache, as they do its kernels."""
    digest = hashlib.sha256(f"{HERE} {sys.executable} {real_nvrtc()}".encode())
    for path in [*sorted(HERE.glob("*.*")), ROOT / "src/runtime/embed/device.h"]:
        digest.update(path.read_bytes())
    folder = Path(os.environ["TENON_CACHE_DIR"], f"shim-{digest.hexdigest()[:16]}")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "metal_table.o").exists():
            _build(folder)
    return folder


def cuda_environment():
    """What makes a process compile for the stand-in driver, and run on it."""
    paths = [str(built()), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {"TENON_NVRTC": str(built() / "libnvrtc.so"), "LD_LIBRARY_PATH": ":".join(paths)}


def link_metal(sources, artifact):
    """Makes an artifact of the folder that `--output-format source` wrote."""
    shim = [built() / "metal_table.o", built() / "libshim.so", f"-Wl,-rpath,{built()}"]
    files = sorted(path.name for path in sources.glob("*.c") if path.name != "example.c")
    flags = ["-shared", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing", "-o", artifact]
    run_program("cc", *flags, *files, *shim, "-lm", "-pthread", cwd=sources)
    for weights in sources.glob("*.weights"):
        weights.rename(artifact.with_suffix(".weights"))
