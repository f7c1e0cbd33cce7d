"""The benchmark refuses wrong results, and draws the right conclusions from its timings."""

import numpy as np
import onnx
import pytest

from bench.compare import Comparison, Result, checked_error, compare, reference_outputs
from bench.contenders import BenchError
from bench.large_graph import SHAPE, make_large_graph
from support import random_array


@pytest.mark.parametrize("wrong", [[100, 1.02], [100, np.nan], [100]])
def test_a_wrong_output_is_refused(wrong):
    with pytest.raises(BenchError, match="peer"):
        checked_error("peer", {"y": np.array(wrong)}, {"y": np.array([100.0, 1.0])})


def test_ratios_are_paired_and_judged_against_the_control():
    subject, close, slow, fast, control = (
        Result("", 0, 0, [factor * drift for drift in (1, 5, 2)])
        for factor in (1, 1.02, 2, 0.5, 1.05)
    )
    comparison = Comparison(subject, [close, slow, fast], control)
    assert [comparison.verdict(peer) for peer in comparison.peers] == ["tie", "faster", "slower"]
    assert comparison.ratio(Result("", 0, 0, [2, 10, 1])) == 0.5


def test_tenon_and_onnxruntime_run_a_short_branching_graph(tenon):
    model = tenon.save(make_large_graph(75))
    assert len(onnx.load(model).graph.node) == 75
    inputs = tenon.save_inputs({"x": random_array(*SHAPE)})
    files = {"tenon": tenon.compile(model), "onnxruntime": model}
    comparison = compare(files, inputs, reference_outputs(model, inputs), threads=1, rounds=2)
    assert [peer.contender for peer in comparison.peers] == ["onnxruntime"]
    assert len(comparison.ratios(comparison.control)) == 2
