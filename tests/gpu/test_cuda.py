"""What is particular to CUDA: finding NVRTC, which cards run an artifact, the driver's calls."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest

from gpu import shim
from support import Tenon, assert_outputs_close, make_model, node, random_array
from support.gpu import HAS_CARD, Cuda

INPUTS = {"x": random_array(3, 67)}
MODEL = make_model([node("Relu", "x", "y"), node("Softmax", "x", "z")], INPUTS, ["y", "z"])
POWERS = np.exp(INPUTS["x"])
EXPECTED = {"y": np.maximum(INPUTS["x"], 0), "z": POWERS / POWERS.sum(axis=1, keepdims=True)}


@pytest.fixture(scope="module")
def for_sm_86(tenon_path, tmp_path_factory):
    tenon = Tenon(tenon_path, tmp_path_factory.mktemp("sm_86"))
    return Cuda(tenon).compile(MODEL, options="-arch=sm_86")


def test_each_back_end_runs(gpu):
    gpu.check(MODEL, INPUTS, expected=EXPECTED)


@pytest.mark.skipif(not HAS_CARD, reason="the stand-in has a test of its own for this")
def test_the_default_architecture_runs_on_any_later_card(cuda):
    cuda.check(MODEL, INPUTS, options="-arch=sm_80", expected=EXPECTED)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "machine",
    [
        {"SHIM_CAPABILITY": "89", "SHIM_RELEASE": "13000"},  # machine code
        {"SHIM_CAPABILITY": "120"},  # PTX
    ],
)
def test_a_later_card_runs_an_artifact(stand_in, for_sm_86, machine):
    stand_in.tenon.variables |= machine
    assert_outputs_close(stand_in.run(for_sm_86, INPUTS), EXPECTED)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("machine", "message"),
    [
        ({"SHIM_DEVICES": "0"}, "finds no card"),
        ({"SHIM_CAPABILITY": "80"}, "compiled for sm_86, and the stand-in card is sm_80"),
        ({"SHIM_RELEASE": "11040"}, "driver, for CUDA 11.4, is too old"),
        ({"SHIM_RELEASE": "11040", "SHIM_CAPABILITY": "86"}, "driver, for CUDA 11.4, is too old"),
        ({"SHIM_MEMORY": "500"}, "out of memory"),
    ],
)
def test_a_machine_that_cannot_run_it_says_why(stand_in, for_sm_86, machine, message):
    assert message in stand_in.tenon.error("run", for_sm_86, env=machine)


def test_a_device_is_chosen_by_its_number(stand_in, for_sm_86):
    stand_in.tenon.variables["SHIM_DEVICES"] = "2"
    assert_outputs_close(stand_in.run(for_sm_86, INPUTS, "--device", "cuda:1"), EXPECTED)
    assert "cuda:2" in stand_in.tenon.error("run", for_sm_86, "--device", "cuda:2")


@pytest.mark.parametrize(
    ("driver", "message"),
    [(None, "needs NVIDIA's driver"), ("libshim.so", "driver is too old: it lacks cuInit")],
)
def test_a_driver_that_is_no_use(tenon, for_sm_86, tmp_path, driver, message):
    (tmp_path / "libcuda.so.1").write_bytes((shim.built() / driver).read_bytes() if driver else b"")
    assert message in tenon.error("run", for_sm_86, env={"LD_LIBRARY_PATH": str(tmp_path)})


@pytest.mark.sanitize
def test_repeated_calls_replay_a_graph(stand_in, for_sm_86, tmp_path):
    log = tmp_path / "calls"
    stand_in.tenon.variables["SHIM_LOG"] = str(log)
    assert_outputs_close(stand_in.run(for_sm_86, INPUTS, "--repeat", "6"), EXPECTED)
    calls = log.read_text().split()
    assert calls.count("cuStreamBeginCapture_v2") == calls.count("cuModuleLoadData") == 1
    assert "cuLaunchKernel" not in calls[calls.index("cuGraphLaunch") :]


def test_an_artifact_holds_machine_code_and_ptx_and_needs_no_library(tenon, tmp_path):
    home = tmp_path / "toolkit"
    home.mkdir()
    (home / "lib64").symlink_to(shim.real_nvrtc().parent)
    words = ["compile", tenon.save(MODEL), "--target", "cuda -arch=sm_90", "-o", "model.so"]
    variables = {"CUDA_HOME": str(home), "TENON_NVRTC": ""}
    tenon(*words, env=variables)
    content = (tmp_path / "model.so").read_bytes()
    assert content.count(b"\x7fELF") >= 2 and b".target sm_90" in content
    assert b"libnvrtc" not in content
    tenon(*words, env=variables)  # from the cache
    assert (tmp_path / "model.so").read_bytes() == content


@pytest.mark.sanitize
def test_an_interruption_stops_nvrtc(tenon, tmp_path):
    started = tmp_path / "started"
    variables = {"SHIM_STALL": str(started), "TENON_CACHE_DIR": str(tmp_path / "empty")}
    process = subprocess.Popen(
        [tenon.path, "compile", tenon.save(MODEL), "--target", "cuda", "-o", tmp_path / "model.so"],
        env=os.environ | shim.cuda_environment() | variables,
    )
    while not started.exists() and process.poll() is None:
        time.sleep(0.01)
    process.terminate()
    assert process.wait(timeout=120) == -signal.SIGTERM
    assert started.exists() and not (tmp_path / "model.so").exists()


@pytest.mark.sanitize
def test_an_nvrtc_that_is_no_use(tenon, tmp_path):
    def error(library, target="cuda"):
        words = ["compile", tenon.save(MODEL), "--target", target, "-o", "model.so"]
        return tenon.error(*words, env={"TENON_NVRTC": str(library)})

    assert "cannot load 'absent.so'" in error("absent.so")
    assert "lacks nvrtcVersion" in error(shim.built() / "libshim.so")
    lacking = "sm_70" if ".so.13" in shim.real_nvrtc().name else "sm_110"
    assert f"not compile for {lacking}" in error(shim.real_nvrtc(), f"cuda -arch={lacking}")
    assert not (tmp_path / "model.so").exists()
