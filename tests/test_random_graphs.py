"""Random graphs agree at -O0, at -O3 and with ONNX Runtime.

TENON_TEST_SEEDS is how many seeds to try, or a range such as 500..600. TENON_TEST_TARGET is the
target, if not this machine. A failing graph is cut to its shortest failing prefix of nodes, which
is kept in failures/ beside the `tenon` command.
"""

import os
import shutil

import numpy as np
import onnx
import pytest

from support import assert_outputs_close, run_onnxruntime
from support.random_graphs import MAX_NODES, family_graph, random_graph, spellings


def seeds():
    first, _, end = (os.environ.get("TENON_TEST_SEEDS") or "64").rpartition("..")
    return range(int(first or 0), int(end))


def find_fault(tenon, model, runs):
    """What is wrong with Tenon's results for this model, or None."""
    expected = [run_onnxruntime(model, inputs) for inputs in runs]
    target = os.environ.get("TENON_TEST_TARGET") or "native"
    for level in ("-O0", "-O3"):
        try:
            artifact = tenon.compile(model, level, "--target", target)
            for inputs, outputs in zip(runs, expected, strict=True):
                one, two = (tenon.run(artifact, inputs, "--threads", n) for n in (1, 2))
                assert_outputs_close(one, outputs)
                for name in outputs:
                    np.testing.assert_array_equal(two[name], one[name], f"{name} on two threads")
        except AssertionError as error:
            return f"At {level} for {target}: {error}"
    return None


def shrink(graph, find):
    """The shortest prefix in which `find` finds a fault, its inputs, and the fault."""
    for length in range(1, len(graph.nodes) + 1):
        model, runs = graph.prefix(length)
        if fault := find(model, runs):
            return model, runs, fault
    return None


def keep(folder, model, runs):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    for number, inputs in enumerate(runs):
        np.savez(folder / f"inputs{number}.npz", **inputs)
        np.savez(folder / f"expected{number}.npz", **run_onnxruntime(model, inputs))


@pytest.mark.sanitize
@pytest.mark.parametrize("seed", seeds())
def test_random_graph(tenon, seed):
    graph = random_graph(seed)
    model, runs = graph.prefix()
    if fault := find_fault(tenon, model, runs):
        # A fault that comes and goes, such as a race, may not show a second time.
        shorter = shrink(graph, lambda model, runs: find_fault(tenon, model, runs))
        model, runs, fault = shorter or (model, runs, fault)
        folder = tenon.path.parent / "failures" / f"seed{seed}"
        keep(folder, model, runs)
        nodes = "\n".join(onnx.printer.to_text(each) for each in model.graph.node)
        pytest.fail(f"{fault}\n\nThe model is in {folder}:\n{nodes}", pytrace=False)


@pytest.mark.parametrize(
    ("family", "count"),
    [
        (spellings.spelled_gelu, 48),
        (spellings.spelled_gate, 20),
        (spellings.spelled_norm, 40),
        (spellings.spelled_attention, 24),
        (spellings.divided_softmax, 16),
        (spellings.viewed_product, 12),
    ],
)
def test_spellings(tenon, family, count):
    model, [inputs] = family_graph(family, count).prefix()
    artifact = tenon.compile(model, "-O1")
    assert_outputs_close(tenon.run(artifact, inputs), run_onnxruntime(model, inputs))


def test_graphs_are_valid_varied_and_repeatable():
    graphs = [random_graph(seed) for seed in range(12)]
    for graph in graphs:
        assert 2 <= len(graph.nodes) <= MAX_NODES
        onnx.checker.check_model(graph.prefix()[0], full_check=True)
    assert any(graph.symbols for graph in graphs)
    assert any(len(graph.prefix()[0].graph.output) > 1 for graph in graphs)
    assert len({each.op_type for graph in graphs for each in graph.nodes}) >= 30
    assert random_graph(3).prefix()[0] == graphs[3].prefix()[0]


def test_shrinking_stops_at_the_faulty_node():
    graph = random_graph(0)
    culprit = graph.nodes[len(graph.nodes) // 2]
    model, _, fault = shrink(graph, lambda model, _: culprit in model.graph.node and "wrong")
    assert (model.graph.node[-1], fault) == (culprit, "wrong")
