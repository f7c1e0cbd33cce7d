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
