"""Fixtures for tests of the GPU back ends. None needs a GPU."""

import os

import pytest

from gpu import shim
from support.gpu import BACK_ENDS, HAS_CARD, Cuda, Gpu


@pytest.fixture(autouse=True)
def nvrtc_of_the_tests(monkeypatch):
    """A build outside the tests' environment would not find the NVRTC that pip has put there."""
    if not HAS_CARD and "TENON_NVRTC" not in os.environ:
        monkeypatch.setenv("TENON_NVRTC", str(shim.real_nvrtc()))


@pytest.fixture(params=BACK_ENDS)
def gpu(request, tenon):
    """Each back end in turn."""
    return BACK_ENDS[request.param](tenon)


@pytest.fixture
def opencl(tenon):
    """OpenCL alone, for a test of what is the same on every back end."""
    return Gpu(tenon)


@pytest.fixture
def cuda(tenon):
    """CUDA alone: on the stand-in driver, or under `make test-gpu` on the card."""
    return BACK_ENDS["card" if HAS_CARD else "cuda"](tenon)


@pytest.fixture
def stand_in(tenon):
    """CUDA on the stand-in driver, for a test that sets it up or reads its log."""
    return Cuda(tenon)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that `make test-gpu` runs."""
    for item in items:
        if {"gpu", "cuda"} & set(item.fixturenames):
            item.add_marker("card")
