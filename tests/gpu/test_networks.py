"""Whole networks, with random weights, give PyTorch's results on every back end.

They have their real sizes on a card, and reduced ones where the CPU plays it.
"""

import os
import re
import sys

import pytest

from bench import models
from support import assert_close

pytestmark = pytest.mark.slow

SMALL = os.environ.get("TENON_TEST_CARD") != "full"
TOLERANCES = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 8e-2}


def network_named(name, small=SMALL):
    from bench.gpu_networks import Network

    return Network(name, small)


def check(gpu, artifact, network, inputs, precision, *flags):
    outputs = gpu.run(artifact, {name: x.numpy() for name, x in inputs.items()}, *flags)
    expected = network.module(*inputs.values()).numpy()
    assert_close(outputs["output"], expected, TOLERANCES[precision])


@pytest.mark.parametrize(
    ("name", "batch", "precision"),
    [
        ("resnet18", 1, "float32"),
        ("resnet18", 3, "bfloat16"),
        ("mobilenetv2", 1, "float32"),
        ("resnet50", 1, "float32"),
        ("resnet50", 1, "float16"),
        ("bert", 1, "float32"),
        ("bert", 1, "float16"),
    ],
)
def test_a_network_agrees_with_pytorch(gpu, tmp_path, name, batch, precision):
    network = network_named(name)
    inputs = network.inputs(batch)
    model = network.export(tmp_path / "model.onnx", inputs)
    artifact = gpu.compile(model, "--precision", precision)
    check(gpu, artifact, network, inputs, precision, "--repeat", "2")  # so a graph is replayed


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_one_artifact_serves_every_batch_and_length(gpu, tmp_path, precision):
    network = network_named("minilm")
    model = network.export(tmp_path / "model.onnx", network.inputs(2), symbolic=True)
    artifact = gpu.compile(model, "--precision", precision)
    for batch, length in [(1, 1), (1, 7), (3, 77)]:
        check(gpu, artifact, network, network.inputs(batch, length), precision)


def test_pytorchs_tensors_are_used_where_they_lie(cuda, tenon_path, tmp_path, monkeypatch):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no card")
    if not tenon_path.with_name("python").is_dir():
        pytest.skip("no Python package lies beside the command; `make kit` makes both")
    monkeypatch.setattr(sys, "path", [str(tenon_path.with_name("python")), *sys.path])
    import tenon

    network = network_named("resnet18", small=True)
    inputs = network.inputs(2)
    expected = network.module(inputs["image"]).numpy()
    image = inputs["image"].cuda()
    with tenon.load(cuda.compile(network.export(tmp_path / "model.onnx", inputs))) as model:
        made = torch.from_dlpack(model(image))
        assert made.device == image.device
        assert_close(made.cpu().numpy(), expected)

        # Nothing but the stream puts the model after the copy, and before the read.
        stream, given, out = torch.cuda.Stream(), torch.zeros_like(image), torch.zeros_like(made)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(3):  # the last replays a graph
                given.copy_(image)
                model.run(None, {"image": given}, out=out, stream=stream.cuda_stream)
                result = out.clone()
                given.zero_()
                out.zero_()
            assert_close(result.cpu().numpy(), expected)


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", ["resnet50", "bert"])
def test_large_models_spill_nothing_in_float32(tenon, name, architecture):
    artifact = tenon.compile(models.fetch(name)[0], "--target", f"cuda -arch={architecture}")
    report = tenon("inspect", artifact).stdout
    assert re.search(r"register spills +none", report), report
