"""Makes `import tenon` find the package that CMake laid out beside the command under test."""

import os
import sys
from pathlib import Path

import pytest

from support import ROOT, Tenon

PACKAGES = Path(os.environ.get("TENON") or ROOT / "build/tenon").resolve().with_name("python")
sys.path.insert(0, str(PACKAGES))


def pytest_ignore_collect(config):
    """A Python without sanitizers cannot load libraries that were built with them."""
    return config.option.markexpr == "sanitize" or None


@pytest.fixture(autouse=True)
def importable_in_subprocesses(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PACKAGES), prepend=os.pathsep)


@pytest.fixture
def command(tenon_path, tmp_path):
    """The `tenon` fixture, under a name that does not hide the package."""
    return Tenon(tenon_path, tmp_path)


@pytest.fixture(scope="session")
def compile_entries(tenon_path, tmp_path_factory):
    """Compiles scripts, given by their entries' names, into one artifact. Returns its path."""

    def compile_scripts(*flags, **scripts):
        folder = tmp_path_factory.mktemp("artifact")
        for name, text in scripts.items():
            (folder / f"{name}.tns").write_text(text)
        entries = [f"{name}={name}.tns" for name in scripts]
        Tenon(tenon_path, folder)("compile", *entries, "-o", "model.so", *flags)
        return folder / "model.so"

    return compile_scripts
