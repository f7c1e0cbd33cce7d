"""Fixtures for tests that drive the `tenon` command."""

import os
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports its use over the network
pytest.register_assert_rewrite("support")

from support import ROOT, Tenon  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache of compiled objects. Runs can share one by name."""
    folder = os.environ.get("TENON_TEST_CACHE_DIR") or tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENON_CACHE_DIR", str(folder))
        # PoCL has a cache of its own, and would compile twice to give a binary for Tenon's.
        patch.setenv("POCL_CACHE_DIR", f"{folder}/pocl")
        patch.setenv("TENON_CACHE_PROGRAMS", "0")
        yield


@pytest.fixture(scope="session", autouse=True)
def verified_passes():
    """Has the compiler verify the module, and read it back as printed, after every pass."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENON_VERIFY", "1")
        yield


@pytest.fixture(scope="session")
def tenon_path():
    """The command under test: $TENON, or else build/tenon. The libraries lie beside it."""
    path = Path(os.environ.get("TENON") or ROOT / "build/tenon").resolve()
    if not path.is_file():
        pytest.fail(f"{path} does not exist; run `make`, or set TENON", pytrace=False)
    return path


@pytest.fixture
def tenon(tenon_path, tmp_path):
    """The command, working in the test's `tmp_path`."""
    return Tenon(tenon_path, tmp_path)
