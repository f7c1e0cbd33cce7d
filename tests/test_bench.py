"""The benchmark refuses wrong results, and draws the right conclusions from its timings."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from bench import BenchError, convert, models, report, results
from bench.chart import chart
from bench.compare import Comparison, Result, checked_error, compare, time_alone, time_rounds
from bench.contenders import PEERS, Job
from bench.goals import goals
from bench.large_graph import SHAPE, make_large_graph
from bench.measure import Bench, Plan, describe_comparison, describe_tasks
from support import ROOT, random_array, run_onnxruntime

MACHINE = {"processor": "A processor", "cores": 2, "compiler": "cc 1"}


def comparison_of(**factors):
    """Each contender's times are its factor times a drift that all share."""
    factors = {"tenon": 1, "control": 1.05} | factors
    return Comparison(
        {
            name: Result(1e-6, 10 * factor, 10**8, [factor * drift for drift in (1, 5, 2)])
            for name, factor in factors.items()
        }
    )


def results_of(speedups, threads="1", **more):
    records = {
        name: {"threads": {threads: describe_comparison(comparison_of(onnxruntime=speedup))}}
        for name, speedup in speedups.items()
    }
    return {"machine": MACHINE, "versions": {}, "models": records, "tvm": {}} | more


@pytest.mark.parametrize("wrong", [[100, 1.02], [100, np.nan], [100]])
def test_a_wrong_output_is_refused(wrong):
    with pytest.raises(BenchError, match=r"\by\b"):
        checked_error({"y": np.array(wrong)}, {"y": np.array([100.0, 1.0])})


def test_outputs_that_are_not_floats_must_be_equal():
    expected = {"label": np.array(["cat", "dog"]), "count": np.array([10**6]), "none": np.zeros(0)}
    assert checked_error(expected, expected) == 0
    for wrong in ({"label": np.array(["cat", "cat"])}, {"count": np.array([10**6 + 1])}):
        with pytest.raises(BenchError, match="wrong elements"):
            checked_error(expected | wrong, expected)


def test_ratios_are_paired_and_judged_against_the_control():
    comparison = comparison_of(close=1.02, slow=2, static=0.5)
    assert comparison.fastest_peer() == "close"
    assert comparison.is_tie("close")
    assert not comparison.is_tie("slow")
    comparison.results["slow"].seconds = [2, 10, 1]
    assert comparison.speedup("slow") == 2


def test_only_clearly_slower_peers_leave_the_rounds():
    class Steady:
        def __init__(self, seconds):
            self.time_block = lambda warm: seconds

    times = {"tenon": 9, "control": 9, "best": 1, "close": 1.1, "slower": 1.6, "slowest": 4}
    comparison = Comparison({name: Result(0, 0) for name in times})
    time_rounds(comparison, {name: Steady(each) for name, each in times.items()}, seconds=0)
    assert [len(each.seconds) for each in comparison.results.values()] == [5, 5, 5, 5, 2, 1]


def test_goals_take_the_geometric_mean_and_the_worst_case():
    record = results_of({"resnet18": 4, "resnet50": 0.25, "bert": 1.15, "unet": 0.1, "detr": 0.8})
    calls = [("short", 0.9, 1), ("long", 2, 64), ("long", 1.5, 8)]
    calls = [{"kernel": kernel, "ms": ms, "tasks": tasks} for kernel, ms, tasks in calls]
    record["models"]["bert"]["tasks"] = describe_tasks(calls)
    found = {goal.title: (round(goal.value, 2), goal.met) for goal in goals(record)}
    assert found["Speed-up, convolutional, 1 thread"] == (1, False)
    assert found["Speed-up, transformers, 1 thread"] == (1.15, True)
    assert found["Speed-up of any model"] == (0.25, False)
    assert found["Time over ONNX Runtime's, group `onnx`"] == (1.25, False)
    assert found["Start-up, over ONNX Runtime's"] == (4, False)
    assert found["Tasks of a kernel of over 1 ms, at batch 1"] == (8, False)


def test_a_partial_rerun_replaces_only_what_it_measured():
    old = results_of({"resnet18": 1, "bert": 1, "vit": 1}, limits={"fma_gflops": 1})
    new = results_of({"resnet18": 2}, threads="2")
    new["models"]["vit"] = {"failure": "broken"}
    merged = results.merge(old, new)
    assert list(merged["models"]["resnet18"]["threads"]) == ["1", "2"]
    assert merged["models"]["bert"] == old["models"]["bert"]
    assert merged["models"]["vit"] == {"failure": "broken"}
    assert merged["limits"] == old["limits"]
    elsewhere = new | {"machine": MACHINE | {"cores": 64}}
    assert results.merge(old, elsewhere) == elsewhere


def test_the_page_keeps_its_own_text(tmp_path):
    page = tmp_path / "page.md"
    page.write_text((ROOT / "docs/performance.md").read_text())
    before, after = page.read_text().split(report.BEGIN)[0], page.read_text().split(report.END)[1]
    for speedup in (7.77, 1.25):
        report.write_into(page, report.markdown(results_of({"resnet18": speedup})))
    text = page.read_text()
    assert text.startswith(before) and text.endswith(after)
    assert "1.25x" in text and "7.77x" not in text


def test_the_chart_has_bars_in_proportion():
    picture = ElementTree.fromstring(chart(results_of({"resnet18": 0.5, "bert": 1.5})))
    *_, short, long = (float(each.get("width")) for each in picture if each.tag.endswith("rect"))
    assert long == pytest.approx(3 * short, rel=0.01)


def test_a_peer_that_fails_or_is_wrong_is_left_out(tenon, tmp_path):
    graph, inputs = make_large_graph(75), {"x": random_array(*SHAPE)}
    model = tenon.save(graph)
    expected, artifact = run_onnxruntime(model, inputs), tenon.compile(model)
    graph.graph.node[-1].op_type = "LogSoftmax"
    onnx.save(graph, tmp_path / "wrong.onnx")
    for file, why in (("wrong.onnx", "an error of"), ("missing.onnx", "missing.onnx")):
        files = {"tenon": artifact, "onnxruntime": tmp_path / file}
        comparison = compare(files, inputs, expected, threads=1, seconds=0)
        assert why in comparison.failures["onnxruntime"]
        assert comparison.fastest_peer() is None


def test_a_symbolic_model_is_measured_from_export_to_report(tmp_path, monkeypatch):
    def write(path, _inputs):
        model = make_large_graph(25)
        for value in (*model.graph.input, *model.graph.output):
            value.type.tensor_type.shape.dim[0].dim_param = "batch"
        onnx.save(model, path)

    model = models.Model(write, lambda: {"x": random_array(*SHAPE)}, symbolic=True)
    monkeypatch.setitem(models.MODELS, "stage", model)
    monkeypatch.setenv("TENON_MODELS", str(tmp_path))
    record = Bench(Plan(["onnxruntime"], [1], 0, False), tmp_path).measure_model("stage")
    assert set(record["threads"]["1"]["contenders"]) == {
        "tenon",
        "control",
        "static",
        "onnxruntime",
    }
    fixed = onnx.load(convert.file_for("onnxruntime", "stage"))
    assert fixed.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 1
    assert "### Symbolic shapes" in report.markdown(results_of({}, models={"stage": record}))
    for attempt in (lambda output: os._exit(1), lambda output: output.touch()):
        with pytest.raises(BenchError, match="convert"):  # the second time, from memory
            convert.cached("stage", "peer", ".bin", attempt)


@pytest.mark.slow
@pytest.mark.parametrize("peer", [*PEERS, "tvm"])
def test_every_peer_gives_the_reference(peer):
    name = "mobilenetv2" if convert.peers_for("mobilenetv2", [peer]) else "minilm-7"
    inputs, expected = dict(np.load(models.fetch(name)[1])), convert.reference_outputs(name)
    job = Job(convert.file_for(peer, name), inputs, list(expected), 2)
    assert time_alone(peer, job, expected, seconds=0).error < 1e-4


@pytest.mark.slow
def test_openvino_is_imported_without_its_telemetry():
    program = "import sys, bench, openvino; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True)
    assert "openvino._pyopenvino" in modules and "telemetry" not in modules
