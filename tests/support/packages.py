"""Installs Tenon, and uses what is installed as a stranger to the checkout would."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .command import Tenon, run_program
from .reference import assert_close, assert_outputs_close, run_onnxruntime

USER_PROJECT = Path(__file__).parents[1] / "data/packages"
# Each of its programs is named for the CMake target that it links.
PROGRAMS = ("compiler", "compiler_static", "runtime", "runtime_static")


@dataclass
class Classifier:
    """A model that takes one batch of images, and an input for it."""

    path: Path
    inputs: dict

    def __post_init__(self):
        [(name, self.image)] = self.inputs.items()
        self.shapes = f"{name}:{list(self.image.shape)}".replace(" ", "")
        self.outputs = run_onnxruntime(self.path, self.inputs)
        [self.scores] = self.outputs.values()

    def check_printed(self, *words):
        printed = run_program(*words).stdout
        assert_close(np.float32(printed.split()), self.scores.ravel())


def install(build, folder):
    """Returns a prefix that has a space in it, and is not the one that was installed to."""
    run_program("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved prefix")


def build_project(source, build, *flags):
    run_program("cmake", "-S", source, "-B", build, *flags)
    return run_program("cmake", "--build", build).stdout


def check_command(command, model, folder):
    tenon = Tenon(command, folder)
    assert_outputs_close(tenon.run(tenon.compile(model.path), model.inputs), model.outputs)


def check_programs(folder, programs, model):
    model.image.tofile(folder / "input")
    for name in programs:
        program, artifact = folder / name, folder / "compiled.so"
        if name.startswith("compiler"):
            artifact.unlink(missing_ok=True)
            run_program(program, model.path, artifact)
        else:
            model.check_printed(program, artifact, folder / "input", *model.image.shape)
        needs_tenon = "[libtenon" in run_program("readelf", "--dynamic", program).stdout
        assert needs_tenon != name.endswith("_static")


def check_cmake_package(version, model, folder, location, programs=PROGRAMS):
    source, build = folder / "user project", folder / "user build"
    shutil.copytree(USER_PROJECT, source)
    settings = [f"-DVERSION={version}", f"-DMODEL={model.path}", f"-DSHAPES={model.shapes}"]
    build_project(source, build, "-GNinja", location, f"-DPROGRAMS={';'.join(programs)}", *settings)
    check_programs(build, programs, model)
    model.check_printed(build / "linked", build / "input")


def check_pkg_config(version, model, folder, search_path, programs=PROGRAMS):
    def ask(*words):
        env = {"PKG_CONFIG_PATH": str(search_path)}
        return shlex.split(run_program("pkg-config", *words, env=env).stdout)

    for name in programs:
        library = name.removesuffix("_static")
        package = {"compiler": "tenon", "runtime": "tenon-runtime"}[library]
        assert ask("--modversion", package) == [version]
        if name == library:
            flags = [*ask("--cflags", "--libs", package), f"-Wl,-rpath,{search_path.parent}"]
        else:  # the C library stays shared, since the runtime loads artifacts
            flags = [
                f"-l:lib{flag[2:]}.a" if flag.startswith("-ltenon") else flag
                for flag in ask("--cflags", "--libs", "--static", package)
            ]
        sources = [USER_PROJECT / f"{library}.c", USER_PROJECT / "own_names.c"]
        run_program("cc", *sources, *flags, "-o", folder / name)
    check_programs(folder, programs, model)
