"""Random graphs agree at -O0, at -O3 and with ONNX Runtime.

TENON_TEST_SEEDS is how many seeds to try, or a range such as 500..600. TENON_TEST_TARGET is the
target, if not this machine. A failing graph is cut to its shortest failing prefix of nodes, which
is kept in failures/ beside the `tenon` command.
"""

import itertools
import os
import re

import numpy as np
import onnx
import pytest

from support import ROOT, assert_outputs_close, run_onnxruntime
from support.random_graphs import (
    MAX_NODES,
    family_graph,
    random_graph,
    random_network,
    rare_networks,
    spellings,
)
from support.random_graphs.checking import choices_in, require_no_fault, seeds, shrink

DEFAULT_SEEDS = 32
# The later two reach choices of the rules that no earlier seed does.
NETWORK_SEEDS = [*range(DEFAULT_SEEDS), 51, 53]

# Small caches bring out, at sizes that are quick to test, the rules for large models.
CACHES = ["8K", "32K", "64K", "128K", "256K", "384K", "1M"]


def cache_option(seed):
    return f" -l2-cache={CACHES[seed % len(CACHES)]}"


def find_fault(tenon, model, runs, seed, levels):
    """What is wrong with Tenon's results for this model, or None."""
    expected = [run_onnxruntime(model, inputs) for inputs in runs]
    target = (os.environ.get("TENON_TEST_TARGET") or "native") + cache_option(seed)
    for level in levels:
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


def check(tenon, graph, name, seed, levels):
    def find(model, runs):
        return find_fault(tenon, model, runs, seed, levels)

    require_no_fault(graph, find, tenon.path.parent / "failures" / name)


@pytest.mark.sanitize
@pytest.mark.parametrize("seed", seeds(DEFAULT_SEEDS))
def test_random_graph(tenon, seed):
    check(tenon, random_graph(seed), f"graph{seed}", seed, ["-O0", "-O3"])


@pytest.mark.sanitize
@pytest.mark.parametrize("seed", seeds(0) or NETWORK_SEEDS)
def test_random_network(tenon, seed):
    check(tenon, random_network(seed), f"network{seed}", seed, ["-O3"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", seeds(3))
def test_random_graph_with_sizes_from_data(tenon, seed):
    check(tenon, random_graph(seed, data_sizes=True), f"sizes{seed}", seed, ["-O3"])


def test_rare_networks(tenon):
    for number, network in enumerate(rare_networks()):
        check(tenon, network, f"rare{number}", number, ["-O3"])


@pytest.mark.parametrize("seed", [2, 3])
def test_a_dump_after_any_pass_compiles_onward(tenon, seed):
    def compiled(model, *watch):
        flags = ["--output-format", "source", "-o", "source", *watch]
        printed = tenon("compile", model, *flags, env={"TENON_VERIFY": "0"}).stdout
        return printed, (tenon.folder / "source/kernels.c").read_text()

    printed, expected = compiled(
        tenon.save(random_network(seed).prefix()[0]), "--print-ir-after=all"
    )
    dumps = printed.split("# after ")[1:]
    assert len(dumps) > 30
    for dump in dumps:
        name, _, text = dump.partition("\n")
        (tenon.folder / "dump.tns").write_text(text)
        assert compiled("dump.tns")[1] == expected, name


def staged(*blocks):
    """A kernel's trace that computes blocks with these names, in this order, as stages."""
    return "(?s)" + ".*".join(rf'compute_at\({name}[^\n]*"box"' for name in blocks)


# What shows, in the text of one kernel and its trace, that a rule has been used.
RULES = {
    "Winograd with tiles of 2": r"patches\w* = allocate\(float32\[[^\]]*4, 4\]",
    "Winograd with tiles of 4": r"patches\w* = allocate\(float32\[[^\]]*6, 6\]",
    "Winograd in stages": staged("products", "patches"),
    "attention in stages": staged("softmax", r"\w+"),
    "a window between two products": r'(?s)choose\("columns".*"positions".*choose\("columns"',
    "a row reduction": r"rfactor\(",
    "two outputs": r"(?s)output\(.*output\(",
}


def test_the_seeds_reach_every_rule_and_choice(tenon):
    wanted = choices_in((ROOT / "src/schedule").glob("*.c")) | RULES
    flags = ["--dump-code", "trace", "--output-format", "source", "-o", "source", "--target"]
    drawn = ((seed, random_network(seed)) for seed in NETWORK_SEEDS)
    for seed, network in itertools.chain(enumerate(rare_networks()), drawn):
        model = tenon.save(network.prefix()[0])
        target = "x86-64-v3" + cache_option(seed)
        dump = tenon("compile", model, *flags, target, env={"TENON_VERIFY": "0"}).stdout
        for kernel in dump.split("@kernel"):
            wanted = {name: sign for name, sign in wanted.items() if not re.search(sign, kernel)}
        if not wanted:
            return
    pytest.fail(f"no seed reaches: {', '.join(wanted)}")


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
