"""The default rules for GPUs: what they compute, and with how many launches."""

import itertools
import re

import pytest

from bench import models
from support import ROOT, make_model, node, random_array, run_onnxruntime
from support.gpu_cases import CASES, SMALL_DEVICE, side_by_side
from support.launches import launches_of, traces_of
from support.random_graphs import random_network
from support.random_graphs.checking import choices_in

TARGET = ["--target", f"cuda {SMALL_DEVICE}"]


@pytest.mark.parametrize("name", CASES)
def test_each_case_has_its_rule(tenon, name):
    model = tenon.save(CASES[name].build()[0])
    assert re.search(CASES[name].sign, traces_of(tenon, model, *TARGET))
    launches = launches_of(tenon, model, *TARGET)
    assert len(launches) == CASES[name].launches
    assert not any(launch.is_one_work_item for launch in launches)


def check(gpu, names, *flags):
    model, inputs = side_by_side(names)
    gpu.check(model, inputs, *flags, options=SMALL_DEVICE, expected=run_onnxruntime(model, inputs))


def test_cases_where_threads_cooperate(cuda):
    check(cuda, ["transpose", "symbolic_softmax", "norm", "arg_max", "long_columns"])


@pytest.mark.slow
@pytest.mark.parametrize("level", ["-O0", "-O1", "-O3"])
def test_every_case(gpu, level):
    check(gpu, CASES, level)


def test_the_cases_and_seeds_reach_every_choice(tenon):
    """The cases are run above, and these seeds by test_gpu_random_graphs.py."""
    wanted = choices_in((ROOT / "src/schedule/gpu").glob("*.c"))
    drawn = ((random_network(seed).prefix()[0], "opencl") for seed in range(48))
    for model, target in itertools.chain([(side_by_side(CASES)[0], TARGET[1])], drawn):
        traces = traces_of(tenon, model, "--target", target)
        wanted = {name: sign for name, sign in wanted.items() if not re.search(sign, traces)}
        if not wanted:
            return
    pytest.fail(f"nothing reaches: {', '.join(wanted)}")


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_no_launch_of_a_small_network_is_one_work_item(tenon, level):
    flags = ["--target", "opencl", level, "--dump-code", "trace", "--output-format", "source"]
    traces = tenon("compile", ROOT / "examples/digits/digits.onnx", *flags, "-o", "out").stdout
    kernels = traces.split("@kernel(on_device=True)")[1:]
    assert kernels
    assert all('"blockIdx.x")' in kernel and '"threadIdx.x")' in kernel for kernel in kernels)


LAUNCHES = {
    "resnet18": 23,
    "resnet50": 56,
    "mobilenetv2": 54,
    "efficientnet-b0": 121,
    "minilm": 45,
    "bert": 88,
    "vit": 89,
    "whisper-encoder": 31,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LAUNCHES)
def test_the_launches_of_a_benchmark_model(tenon, name):
    launches = launches_of(tenon, models.fetch(name)[0], "--target", "cuda")
    assert 0 < len(launches) <= LAUNCHES[name]
    assert [launch.kernel for launch in launches if launch.is_one_work_item] == []


def test_a_group_stays_within_the_buffers_of_a_launch(tenon):
    inputs = {f"x{i}": random_array(9, 8, seed=i) for i in range(40)}
    nodes = [node("Add", [f"s{i - 1}" if i > 1 else "x0", f"x{i}"], f"s{i}") for i in range(1, 40)]
    model = tenon.save(make_model(nodes, inputs, ["s39"]))
    assert len(launches_of(tenon, model, "--target", "cuda")) == 1
    assert len(launches_of(tenon, model, "--target", "metal")) == 2


SCRIPT = """
def scans(x: float32[m, n]):
    y = output_tensor((m, n), "float32")
    for j in range(n):
        for i in range(m):
            y[i, j] = x[i, j] + (0.5 * y[i, j - 1] if j > 0 else 0.0)
    return y
"""


@pytest.mark.slow
def test_a_script_gets_threads_for_its_independent_loop(cuda):
    script = cuda.tenon.folder / "scans.tns"
    script.write_text(SCRIPT)
    launches = launches_of(cuda.tenon, script, *TARGET, "--pin", "*=device")
    assert [launch.threads for launch in launches] == [256, 256]  # the first writes zeros
    cuda.check(script, {"x": random_array(300, 5)}, "--pin", "*=device")


def test_a_trace_is_taken_as_it_is(tenon):
    script = tenon.folder / "scans.tns"
    steps = 'reorder(i, j); split(i, 24); bind(i.o, "blockIdx.x"); bind(i.i, "threadIdx.x")'
    script.write_text(f"{SCRIPT}\nwith schedule(scans):\n    {steps}\n")
    assert [launch.threads for launch in launches_of(tenon, script, *TARGET)] == [256, 24]
