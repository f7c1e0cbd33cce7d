"""The benchmark's models give ONNX Runtime's results."""

import re

import numpy as np
import onnx
import pytest

from bench import models
from bench.inputs import SPOKEN, phonemes, text_inputs
from support import ROOT, Tenon, assert_close, assert_outputs_close, run_onnxruntime, run_program

pytestmark = pytest.mark.slow

IMAGENET_CATS = range(281, 286)


@pytest.mark.parametrize("name", [name for name in models.MODELS if name != "piper"])
def test_model_agrees_with_onnxruntime(tenon, name):
    model, inputs = models.fetch(name)
    inputs = dict(np.load(inputs))
    artifact = tenon.compile(model)
    one, two = (tenon.run(artifact, inputs, "--threads", threads) for threads in (1, 2))
    assert_outputs_close(one, run_onnxruntime(model, inputs))
    assert_outputs_close(two, one, tolerance=0)
    if name.startswith(("resnet", "vit")):
        assert one["output"][0].argmax() in IMAGENET_CATS


def test_piper_speaks_at_any_length(tenon, monkeypatch):
    """The model works out how long its sound is."""
    monkeypatch.setenv("TENON_VERIFY", "0")  # it has 6,000 nodes to read back after each pass
    model = models.fetch("piper")[0]
    artifact = tenon.compile(model)
    for spoken, slowness in (SPOKEN[:2], 1), (SPOKEN[:23], 0.6), (SPOKEN, 1.3):
        inputs = phonemes(*models.PIPER, spoken)
        inputs["scales"][1] = slowness
        one, two = (tenon.run(artifact, inputs, "--threads", threads) for threads in (1, 2))
        assert_outputs_close(one, run_onnxruntime(model, inputs), tolerance=1e-3)
        assert_outputs_close(two, one, tolerance=0)


@pytest.mark.parametrize("name", ["resnet18", "mobilenetv2", "minilm"])
def test_definitions_and_traces_are_all_that_kernels_come_from(tenon, tmp_path, name):
    def kernels(folder):
        return [path.read_text() for path in sorted((tmp_path / folder).glob("kernels*.c"))]

    flags = ("--output-format", "source", "-o")
    model = models.fetch(name)[0]
    dump = tenon("compile", model, *flags, "direct", "--print-ir-after", "choose-schedules")
    assert "with schedule(" in dump.stdout
    (tmp_path / "traced.tns").write_text(dump.stdout)
    tenon("compile", "traced.tns", *flags, "replayed")
    assert kernels("direct")
    assert kernels("replayed") == kernels("direct")


@pytest.fixture(scope="module")
def minilm_onnx():
    return models.fetch("minilm")[0]


@pytest.fixture(scope="module")
def minilm(tenon_path, tmp_path_factory, minilm_onnx):
    """The one artifact that all the tests below share."""
    artifact = tmp_path_factory.mktemp("minilm") / "minilm.so"
    Tenon(tenon_path, artifact.parent)("compile", minilm_onnx, "-o", artifact, "--name", "minilm")
    return artifact


@pytest.fixture(scope="module")
def embed(tenon_path, minilm):
    """examples/minilm/embed.c, linked with the artifact and nothing else."""
    return Tenon(tenon_path, minilm.parent).link(ROOT / "examples/minilm/embed.c", minilm)


def sentences(batch, length):
    return text_inputs(models.MINILM, batch, length)


def assert_names_a_node(message, model):
    nodes = {node.name for node in onnx.load(model).graph.node}
    assert nodes.intersection(re.findall(r"[\w/.]*\w", message)), message


@pytest.mark.parametrize(
    ("batch", "length"), [(1, 3), (1, 7), (2, 16), (3, 77), (8, 33), (1, 384), (2, 512)]
)
def test_minilm_at_any_size(tenon, minilm, minilm_onnx, batch, length):
    inputs = sentences(batch, length)
    assert_outputs_close(tenon.run(minilm, inputs), run_onnxruntime(minilm_onnx, inputs))


@pytest.mark.parametrize(("batch", "length"), [(1, 9), (3, 70)])
def test_minilm_from_c(embed, minilm_onnx, batch, length):
    inputs = sentences(batch, length)
    printed = run_program(embed, batch, *inputs["input_ids"].flat).stdout
    hidden = run_onnxruntime(minilm_onnx, inputs)["last_hidden_state"]
    expected = hidden.mean(axis=1, where=inputs["attention_mask"][..., None] == 1)
    assert_close(np.loadtxt(printed.splitlines(), np.float32, ndmin=2), expected)


@pytest.mark.parametrize(("length", "token", "culprit"), [(8, 40000, 40000), (513, 1996, 513)])
def test_minilm_names_the_node_that_refuses(
    tenon, minilm, minilm_onnx, embed, length, token, culprit
):
    inputs = sentences(1, length)
    inputs["input_ids"][0, 5] = token
    for message in (
        tenon.error("run", minilm, "--inputs", tenon.save_inputs(inputs)),
        run_program(embed, 1, *inputs["input_ids"].flat, status=1).stderr,
    ):
        assert str(culprit) in message
        assert_names_a_node(message, minilm_onnx)
