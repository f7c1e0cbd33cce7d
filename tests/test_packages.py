"""The installed tree, the .deb and the wheel each compile and run a model outside the checkout.

Each class builds its package once, and `make test-packages` keeps a class on one worker.
"""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from bench import models
from support import ROOT, assert_close, run_program
from support.packages import (
    Classifier,
    check_cmake_package,
    check_command,
    check_pkg_config,
    install,
)

pytestmark = pytest.mark.packages

LIBRARIES = ["libtenon.a", "libtenon.so", "libtenon_runtime.a", "libtenon_runtime.so"]


@pytest.fixture(scope="module", autouse=True)
def no_search_paths():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("LD_LIBRARY_PATH", "PYTHONPATH", "TENON", "TENON_VERIFY"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="module")
def version():
    return re.search(r"project\(tenon VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]


@pytest.fixture(scope="module", params=["digits", pytest.param("resnet18", marks=pytest.mark.slow)])
def model(request):
    if request.param == "digits":
        samples = np.array((ROOT / "examples/digits/samples.txt").read_text().split(), np.float32)
        images = samples.reshape(-1, 65)[:, 1:].reshape(-1, 1, 8, 8)
        return Classifier(ROOT / "examples/digits/digits.onnx", {"images": images})
    path, inputs = models.fetch(request.param)
    return Classifier(path, dict(np.load(inputs)))


def dynamic(path, tag):
    """The values of a tag, such as NEEDED, in a file's dynamic section."""
    return re.findall(rf"\({tag}\).*\[(.*)\]", run_program("readelf", "--dynamic", path).stdout)


def defined_names(library):
    table = "--dynamic" if library.suffix == ".so" else "--extern-only"
    listing = run_program("nm", "--defined-only", table, library).stdout
    return set(re.findall(r"^\w+ \w (\S+)$", listing, re.M))


@pytest.fixture(scope="module")
def prefix(tenon_path, tmp_path_factory):
    return install(tenon_path.parent, tmp_path_factory.mktemp("install"))


class TestInstalledTree:
    @pytest.fixture
    def lib(self, prefix):
        return next(prefix.rglob("libtenon.a")).parent

    def test_the_command(self, prefix, version, model, tmp_path):
        assert run_program(prefix / "bin/tenon", "--version").stdout == f"tenon {version}\n"
        check_command(prefix / "bin/tenon", model, tmp_path)

    def test_cmake(self, prefix, version, model, tmp_path):
        check_cmake_package(version, model, tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")

    def test_pkg_config(self, lib, version, model, tmp_path):
        check_pkg_config(version, model, tmp_path, lib / "pkgconfig")

    def test_the_libraries_define_the_headers_names_and_no_others(self, prefix, lib):
        compiler, compiler_shared, runtime, runtime_shared = (
            defined_names(lib / name) for name in LIBRARIES
        )
        headers = "".join(path.read_text() for path in (prefix / "include/tenon").iterdir())
        declared = set(re.findall(r"^TENON_API [^(]*\b(tenon_\w+)\(", headers, re.M))
        assert compiler | runtime == declared
        assert (compiler_shared, runtime_shared) == (compiler, runtime)
        assert not compiler & runtime

    def test_the_compiler_shares_the_runtime(self, lib, version):
        major = version.split(".")[0]
        assert dynamic(lib / "libtenon.so", "SONAME") == [f"libtenon.so.{major}"]
        assert f"libtenon_runtime.so.{major}" in dynamic(lib / "libtenon.so", "NEEDED")
        assert dynamic(lib / "libtenon.so", "RUNPATH") == ["$ORIGIN"]

    def test_the_stripped_runtime_is_small(self, lib, tmp_path):
        run_program("strip", lib / "libtenon_runtime.so", "-o", tmp_path / "stripped")
        assert (tmp_path / "stripped").stat().st_size < 150_000

    def test_a_missing_prerequisite_is_named(self, tmp_path):
        flags = ["-GNinja", "-DCMAKE_DISABLE_FIND_PACKAGE_ZLIB=ON"]
        message = run_program("cmake", "-S", ROOT, "-B", tmp_path, *flags, status=1).stderr
        assert "apt install zlib1g-dev" in " ".join(message.split())


@pytest.fixture(scope="class")
def deb(tenon_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    run_program("cpack", "--config", tenon_path.with_name("CPackConfig.cmake"), "-B", folder)
    [deb] = folder.glob("*.deb")
    return deb


@pytest.fixture(scope="class")
def usr(deb):
    """Installs the package for real, unless that needs rights or would replace another."""
    known = subprocess.run(["dpkg", "--status", "tenon"], capture_output=True).returncode == 0
    if known or os.geteuid() != 0:
        run_program("dpkg-deb", "--extract", deb, deb.with_name("root"))
        yield deb.with_name("root") / "usr"
        return
    try:
        run_program("dpkg", "--install", deb)
        yield Path("/usr")
    finally:
        run_program("dpkg", "--purge", "tenon")


@pytest.mark.skipif(not shutil.which("dpkg"), reason="needs a system of Debian's family")
class TestDeb:
    def test_what_it_says_and_holds(self, deb, version):
        def field(name):
            return run_program("dpkg-deb", "--field", deb, name).stdout.strip()

        assert (field("Package"), field("Version")) == ("tenon", version)
        needs = {need.split(" (")[0] for need in field("Depends").split(", ")}
        assert needs == {"gcc | clang", "libc6", "libc6-dev", "libdlpack-dev", "zlib1g"}
        listing = run_program("dpkg-deb", "--contents", deb).stdout
        assert "./usr/share/doc/tenon/copyright" in listing
        assert {line.split()[1] for line in listing.splitlines()} == {"root/root"}

    def test_the_command(self, usr, model, tmp_path):
        check_command(usr / "bin/tenon", model, tmp_path)

    def test_cmake(self, usr, version, model, tmp_path):
        check_cmake_package(version, model, tmp_path, f"-DCMAKE_PREFIX_PATH={usr}")


def build_settings(folder):
    """Builds under `folder` see their sources as the checkout's build does, for ccache's sake."""
    return {
        "CC": os.environ.get("CC", "cc"),
        "CCACHE_BASEDIR": str(folder),
        "SKBUILD_BUILD_DIR": "build",
        "TMPDIR": str(folder),
    }


def pip_install(folder, requirement):
    """Returns the bin/ of a new virtual environment that has nothing else."""
    venv = folder / "a venv"
    run_program(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    run_program(*pip, "install", "--no-compile", requirement, env=build_settings(folder))
    return venv / "bin"


def check_python(venv_bin, version, model, folder):
    np.save(folder / "image.npy", model.image)
    program = """if True:
        import importlib.metadata, sys, numpy, tenon
        tenon.compile(sys.argv[1]).save("saved.so")
        numpy.save("scores.npy", tenon.load("saved.so")(numpy.load("image.npy")))
        print(tenon.__version__, importlib.metadata.version("tenon-compiler"))
        print(open("/proc/self/maps").read())"""
    printed = run_program(venv_bin / "python", "-c", program, model.path, cwd=folder).stdout
    assert_close(np.load(folder / "scores.npy"), model.scores)
    assert printed.startswith(f"{version} {version}\n")
    [runtime] = set(re.findall(r"/.*libtenon_runtime.*", printed))
    assert Path(runtime).is_relative_to(venv_bin.parent)


@pytest.fixture(scope="class")
def dist(tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("wheel")
    script = ROOT / "scripts/build-wheel"
    run_program(script, sys.prefix, folder / "dist", env=build_settings(folder))
    return folder / "dist"


@pytest.fixture(scope="class")
def wheel(dist):
    [wheel] = dist.glob("*.whl")
    return wheel


@pytest.fixture(scope="class")
def from_wheel(wheel):
    return pip_install(wheel.parents[1], wheel)


@pytest.fixture(scope="class")
def from_git(dist, tmp_path_factory):
    """The repository is made from the sdist, so it has the changes that are not committed."""
    folder = tmp_path_factory.mktemp("git")
    run_program("tar", "--extract", "--no-same-owner", "-f", *dist.glob("*.tar.gz"), cwd=folder)
    [repository] = folder.iterdir()
    (repository / "PKG-INFO").unlink()
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        run_program(*git, *words)
    return pip_install(folder, f"git+{repository.as_uri()}")


class TestPythonPackage:
    @pytest.mark.parametrize("origin", ["from_wheel", "from_git"])
    def test_python_and_the_command(self, request, origin, version, model, tmp_path):
        venv_bin = request.getfixturevalue(origin)
        check_python(venv_bin, version, model, tmp_path)
        assert (venv_bin / "tenon").read_bytes().startswith(b"\x7fELF")
        check_command(venv_bin / "tenon", model, tmp_path)

    def test_c_programs_build_against_it(self, from_wheel, version, model, tmp_path):
        def path(name):
            return Path(run_program(from_wheel / "python", "-m", "tenon.paths", name).stdout[:-1])

        programs = ["compiler", "runtime", "runtime_static"]
        check_cmake_package(version, model, tmp_path, f"-DTenon_DIR={path('cmake')}", programs)
        check_pkg_config(version, model, tmp_path, path("pkgconfig"), programs)
        assert (path("include") / "dlpack/dlpack.h").is_file()
        assert path("lib") in path("prefix").iterdir()

    def test_the_wheel_is_small_and_needs_only_the_glibc_in_its_name(self, wheel, tmp_path):
        assert wheel.stat().st_size < 5_000_000
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(tmp_path)
        files = [path for path in tmp_path.rglob("*") if path.is_file()]
        binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
        needs = {name.split(".")[0] for path in binaries for name in dynamic(path, "NEEDED")}
        glibc = {"libc", "libm", "libdl", "libpthread"}
        assert {name for name in needs - glibc if "ld-linux" not in name} == {"libtenon_runtime"}

        tables = run_program("readelf", "--sections", "--version-info", *binaries).stdout
        assert ".symtab" not in tables
        newest = max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", tables))
        tagged = re.search(r"-cp311-abi3-.*?manylinux_2_(\d+)_", wheel.name)
        assert int(tagged[1]) >= newest
