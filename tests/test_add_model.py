"""tenon_add_model makes a model part of a CMake project's build."""

import os
import platform
import shutil

import pytest

from support import ROOT, run_program
from support.packages import build_project, install

pytestmark = pytest.mark.packages

SCALE = "def scale(x: float32[n]):\n    y = Mul(x, float32({}))\n    return y\n"
CALL = """{{
    float x = 7, y;
    {name}_instance *model = {name}_open(1);
    if (!model || {entry}_run(model, {sizes} &x, &y)) return 1;
    printf("%g ", y);
    {name}_close(model);
}}"""


@pytest.fixture(scope="module")
def prefix(tenon_path, tmp_path_factory):
    return install(tenon_path.parent, tmp_path_factory.mktemp("install"))


class Project:
    """A project with spaces in its paths, whose program prints what models make of 7."""

    def __init__(self, folder, prefix):
        self.source, self.build = folder / "the source", folder / "the build"
        self.app = self.build / "app"
        self.flags = [f"-DCMAKE_PREFIX_PATH={prefix}"]
        self.source.mkdir()

    def write(self, name, text):
        (self.source / name).write_text(text)

    def describe(self, lines, calls, find="find_package(Tenon REQUIRED)"):
        """A call is a model's name, an entry's name, and the sizes that it takes."""
        self.write(
            "CMakeLists.txt",
            f"""cmake_minimum_required(VERSION 3.21)
            project(user LANGUAGES C)
            {find}
            add_executable(app app.c)
            {lines}""",
        )
        headers = "".join(f'#include "{name}.h"\n' for name, _, _ in calls)
        body = "".join(CALL.format(name=n, entry=e, sizes=s) for n, e, s in calls)
        self.write("app.c", f"#include <stdio.h>\n{headers}int main(void) {{ {body} }}")

    def make(self, *flags):
        return build_project(self.source, self.build, *self.flags, *flags)

    def make_again(self):
        return run_program("cmake", "--build", self.build).stdout


@pytest.fixture
def project(tmp_path, prefix):
    return Project(tmp_path, prefix)


def test_the_example(prefix, tmp_path):
    for folder in ("cmake", "digits"):
        shutil.copytree(ROOT / "examples" / folder, tmp_path / folder)
    build_project(tmp_path / "cmake", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    printed = run_program(tmp_path / "build/classify", tmp_path / "digits/samples.txt").stdout
    labels, answers, _ = (line.split() for line in printed.splitlines()[-3:])
    assert (labels[0], answers) == ("label", ["answer", *labels[1:]])


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_change_rebuilds_what_it_touches(project, generator):
    project.write("first model.tns", SCALE.format(2))
    project.write("second.tns", SCALE.format(3))
    project.write("notes", "")
    project.describe(
        """tenon_add_model(first-one "first model.tns" DEPENDS notes)
        tenon_add_model(other second.tns SHARED NAME second OPTIONS --dim n=1)
        target_link_libraries(app PRIVATE first-one other)""",
        [("first_one", "first_one", "1,"), ("second", "second", "")],
    )
    project.make("-G", generator)
    assert run_program(project.app, cwd="/").stdout == "14 21 "
    assert "Compiling the model" not in project.make_again()

    project.write("first model.tns", SCALE.format(4))
    log = project.make_again()
    assert "model other" not in log
    assert "Building C" not in log
    project.write("second.tns", SCALE.format(5))
    assert "model first-one" not in project.make_again()
    assert run_program(project.app).stdout == "28 35 "

    project.write("notes", "changed")
    assert "Compiling the model first-one" in project.make_again()


def test_several_entries_and_separate_weights(project):
    project.write("a.tns", SCALE.format(2))
    project.write("b b.tns", SCALE.format(3))
    project.describe(
        """tenon_add_model(pair twice=a.tns "thrice=b b.tns" OPTIONS --weights separate)
        target_link_libraries(app PRIVATE pair)""",
        [("pair", "pair_twice", "1,"), ("pair", "pair_thrice", "1,")],
    )
    project.make("-GNinja", "-DBUILD_SHARED_LIBS=ON")
    assert run_program(project.app).stdout == "14 21 "
    assert "[libpair.so]" in run_program("readelf", "--dynamic", project.app).stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="written for an x86-64 host")
def test_a_cross_compiler_is_passed_on(project):
    project.write("a.tns", SCALE.format(2))
    project.write(
        "arm.cmake",
        """set(CMAKE_SYSTEM_NAME Linux)
        set(CMAKE_SYSTEM_PROCESSOR aarch64)
        set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
        set(CMAKE_C_FLAGS_INIT "-mtune=cortex-a72 -ffast-math")""",
    )
    project.describe(
        "tenon_add_model(a a.tns)\ntarget_link_libraries(app PRIVATE a)", [("a", "a", "1,")]
    )
    project.make("-GNinja", "--toolchain", project.source / "arm.cmake")
    emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    assert run_program(*emulator, project.app).stdout == "14 "
    commands = run_program("ninja", "-C", project.build, "-t", "commands", "a_compile").stdout
    assert "-mtune=cortex-a72" in commands


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tenon_add_model(a NAME b)", "names no model"),
        ("tenon_add_model(a a.tns STATIC SHARED)", "STATIC or SHARED, not both"),
        ("tenon_add_model(a a.tns TARGET)", "needs a value"),
        ("find_package(Tenon 99 REQUIRED)", 'compatible with requested version "99"'),
    ],
)
def test_misuse(project, line, message):
    project.describe(line, [])
    configure = ["cmake", "-GNinja", "-S", project.source, "-B", project.build, *project.flags]
    assert message in " ".join(run_program(*configure, status=1).stderr.split())


@pytest.mark.slow
def test_as_a_subdirectory(project):
    project.write("a.tns", SCALE.format(2))
    project.describe(
        f"""tenon_add_model(a a.tns)
        target_link_libraries(app PRIVATE a)
        add_executable(load "{ROOT}/tests/data/packages/runtime.c")
        target_link_libraries(load PRIVATE Tenon::runtime)""",
        [("a", "a", "1,")],
        find=f"""include(FetchContent)
        FetchContent_Declare(Tenon SOURCE_DIR "{ROOT}")
        FetchContent_MakeAvailable(Tenon)""",
    )
    project.make("-GNinja")
    assert run_program(project.app).stdout == "14 "
    assert os.access(project.build / "load", os.X_OK)
