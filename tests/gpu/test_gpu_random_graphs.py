"""Random graphs agree on OpenCL and with ONNX Runtime; see tests/test_random_graphs.py."""

import pytest

from support import assert_outputs_close, run_onnxruntime
from support.random_graphs import random_graph, random_network
from support.random_graphs.checking import require_no_fault, seeds

FULL_SEEDS = 48
# Each program takes PoCL seconds to build, so only these run by default.
QUICK_GRAPHS, QUICK_NETWORKS = {21}, {21}

# A device with few processors brings out, at sizes that are quick to test, the rules for large
# models.
DEVICES = [
    "",
    "-processors=1",
    "-processors=4 -max-threads=64",
    "-processors=132",
    "-processors=2 -max-threads=128 -shared-memory=16K",
]


def slow_unless(quick):
    return [
        pytest.param(seed, marks=() if seed in quick else pytest.mark.slow)
        for seed in seeds(FULL_SEEDS)
    ]


def check(opencl, graph, name, seed, levels):
    options = DEVICES[seed % len(DEVICES)]

    def find(model, runs):
        for level in levels:
            try:
                artifact = opencl.compile(model, level, options=options)
                for inputs in runs:
                    expected = run_onnxruntime(model, inputs)
                    assert_outputs_close(opencl.run(artifact, inputs), expected)
            except AssertionError as error:
                return f"At {level} for opencl {options}: {error}"
        return None

    require_no_fault(graph, find, opencl.tenon.path.parent / "failures" / f"opencl-{name}")


@pytest.mark.parametrize("seed", slow_unless(QUICK_GRAPHS))
def test_random_graph_on_opencl(opencl, seed):
    levels = ["-O3", f"-O{seed // 4 % 2}"] if seed % 4 == 3 else ["-O3"]
    check(opencl, random_graph(seed), f"graph{seed}", seed, levels)


@pytest.mark.parametrize("seed", slow_unless(QUICK_NETWORKS))
def test_random_network_on_opencl(opencl, seed):
    check(opencl, random_network(seed), f"network{seed}", seed, ["-O3"])
