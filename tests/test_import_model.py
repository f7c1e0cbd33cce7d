"""A text imports models and calls them, and the two examples that do so give the right results."""

import shutil
import textwrap

import numpy as np
import onnx
import pytest

from bench import models
from support import ROOT, assert_close, make_model, node, random_array, run_onnxruntime

WEIGHT = random_array(48, 40, seed=1)


def write(tenon, text, name="program.tns"):
    path = tenon.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return name


@pytest.fixture
def dense(tenon):
    """models/dense.onnx, with two inputs that share a size, and two outputs."""
    nodes = [node("MatMul", "input:0 weight", "product"), node("Add", "product bias", "sum")]
    nodes[0].name = "/layer/MatMul"
    inputs = {"input:0": ("float32", ["batch", 48]), "bias": ("float32", ["batch", 40])}
    (tenon.folder / "models").mkdir()
    model = make_model(nodes, inputs, ["sum", "product"], {"weight": WEIGHT})
    onnx.save(model, tenon.folder / "models/dense.onnx")


TWICE = """
    net = import_model("dense.onnx")

    def main(a: float32[n, 48], b: float32[m, 40]):
        total, product = net(a, b)
        return total, Relu(net(bias=product[:1], input_0=a[:1])["sum"])
"""


def test_a_model_is_specialised_to_each_call_and_stored_once(tenon, dense):
    program = write(tenon, TWICE, "models/twice.tns")
    assert tenon("opt", program).stdout.count("float32[48, 40]") == 1
    artifact = tenon.compile(program)
    inputs = {"a": random_array(7, 48), "b": random_array(7, 40)}
    product, outputs = inputs["a"] @ WEIGHT, tenon.run(artifact, inputs)
    assert_close(outputs["sum"], product + inputs["b"])
    assert_close(outputs["output1"], np.maximum(2 * product[:1], 0))

    run = ("run", artifact, "--inputs")
    profile = tenon(*run, tenon.save_inputs(inputs), "--profile").stdout
    assert "/layer/MatMul" in profile
    unequal = tenon.save_inputs(inputs | {"b": inputs["b"][:3]})
    assert "axis 0 of the input 'bias' of 'dense.onnx' has size 3" in tenon.error(*run, unequal)


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_a_model_is_called_in_loops_and_branches(tenon, dense, level):
    text = """
        net = import_model("models/dense.onnx")

        def main(a: float32[n, 48], b: float32[m, 40], steps: int32[()], go: bool[()]):
            for i in range(steps):
                b = tanh(net(a, b)["sum"])
                if go:
                    a = Concat(net(a, b)["product"] / 8.0, a[:, :8], axis=1)
            if n > 2:
                first = net(a[:1], b[:1])["sum"]
            else:
                first = b[:1]
            return b, first
    """
    artifact = tenon.compile(write(tenon, text), level)
    for rows, steps, go in [(7, 3, True), (7, 2, False), (2, 1, True), (3, 0, True)]:
        a, b = random_array(rows, 48) / 7, random_array(rows, 40)
        inputs = {"a": a, "b": b, "steps": np.int32(steps), "go": np.bool_(go)}
        for _ in range(steps):
            b = np.tanh(a @ WEIGHT + b)
            a = np.concatenate([a @ WEIGHT / 8, a[:, :8]], axis=1) if go else a
        last, first = tenon.run(artifact, inputs).values()
        assert_close(last, b)
        assert_close(first, a[:1] @ WEIGHT + b[:1] if rows > 2 else b[:1])

    # The model's own checks belong to the region.
    unequal = inputs | {"a": a[:2], "steps": np.int32(0)}
    assert_close(next(iter(tenon.run(artifact, unequal).values())), b)
    unequal = tenon.save_inputs(unequal | {"steps": np.int32(1)})
    assert "input 'bias'" in tenon.error("run", artifact, "--inputs", unequal)


def test_a_text_is_imported_as_its_last_function(tenon, dense):
    write(tenon, TWICE, "models/twice.tns")
    text = """
        inner = import_model("models/twice.tns")
        net = import_model("models/dense.onnx")

        def main(x: float32[3, 48]):
            zeros: float32[3, 40] = 0
            return inner(x, b=zeros)[0] - net(x, zeros)[1] * 3
    """
    assert tenon("opt", write(tenon, text)).stdout.count("float32[48, 40]") == 1
    x = random_array(3, 48)
    assert_close(tenon.run(tenon.compile("program.tns"), {"x": x})["output0"], -2 * x @ WEIGHT)


def test_a_model_that_needs_fixed_sizes_gets_those_of_the_call(tenon):
    inputs = {"x": random_array(6, 12), "s": np.array([8, 9])}
    types = {"x": inputs["x"], "s": ("int64", ["rank"])}
    model = make_model([node("Reshape", "x s", "y")], types, ["y"])
    onnx.save(model, tenon.folder / "fit.onnx")
    main = "def main(x: float32[6, 12], s: int64[rank]): return fit(x, s)"
    write(tenon, f'fit = import_model("fit.onnx")\n{main}')
    assert "known at compile time" in tenon.error("inspect", "program.tns")
    outputs = tenon.run(tenon.compile("program.tns", "--input-shapes", "s:[2]"), inputs)
    assert_close(outputs["y"], run_onnxruntime(model, inputs)["y"])


@pytest.mark.parametrize(
    "path, call, words",
    [
        ("absent.onnx", "net(x)", "1:20: there is no file 'absent.onnx'"),
        ("other.tns", "net(x)", "program.tns imports other.tns imports program.tns"),
        ("junk.onnx", "net(x)", "1:20: 'junk.onnx' "),
        ("models/dense.onnx", "net(x)", "`bias` is missing; `dense.onnx` takes input:0, bias"),
        ("models/dense.onnx", "net(x, bais=x)", "did you mean bias?"),
        ("models/dense.onnx", "net(x, x)", "'bias' of 'dense.onnx' has size 48; it must be 40"),
        ("models/dense.onnx", "net(x[0], x)", "is float32[batch, 48], but this is float32[48]"),
        ("models/dense.onnx", "net(x, x[:, :40])['prodct']", "did you mean product?"),
        ("models/dense.onnx", "import_model('a')(x)", "at the top level"),
    ],
)
@pytest.mark.sanitize
def test_mistakes_are_named(tenon, dense, path, call, words):
    write(tenon, "back = import_model('program.tns')", "other.tns")
    write(tenon, "no model", "junk.onnx")
    write(tenon, f"net = import_model('{path}')\ndef main(x: float32[2, 48]): return {call}")
    assert words in tenon.error("inspect", "program.tns")


def compile_example(tenon, example, name, model):
    """Compiles a copy of the example beside a model, which is a ModelProto or a path."""
    (tenon.folder / name).symlink_to(tenon.save(model))
    return tenon.compile(shutil.copy(ROOT / "examples" / example, tenon.folder))


def resized(image, axis, side=224):
    size = image.shape[axis]
    at = np.clip((np.arange(side) + 0.5) * size / side - 0.5, 0, size - 1)
    low = at.astype(int)
    weight = np.expand_dims(at - low, [a for a in range(3) if a != axis])
    return image.take(low, axis) * (1 - weight) + image.take(low + 1, axis, mode="clip") * weight


def small_classifier():
    nodes = [
        node("Conv", "input weight", "features", strides=[16, 16]),
        node("Flatten", "features", "output"),
    ]
    weight = random_array(2, 3, 3, 3)
    return make_model(
        nodes, {"input": ("float32", [1, 3, 224, 224])}, ["output"], {"weight": weight}
    )


def small_encoder():
    nodes = [
        node("Add", "input_ids token_type_ids", "ids"),
        node("Gather", "table ids", "last_hidden_state"),
    ]
    inputs = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], ("int64", ["b", "s"]))
    return make_model(nodes, inputs, ["last_hidden_state"], {"table": random_array(30522, 4)})


def real(name):
    return pytest.param(lambda: models.fetch(name)[0], marks=pytest.mark.slow, id=name)


@pytest.mark.parametrize("make", [small_classifier, real("resnet18")])
def test_camera(tenon, make):
    model = make()
    artifact = compile_example(tenon, "camera/camera.tns", "resnet18.onnx", model)
    fused = tenon("opt", "camera.tns", "--passes", "fuse").stdout
    assert "float32[height, width, 3]" not in fused[fused.index("def main") :]
    for size in ((480, 640), (37, 301), (224, 224), (1, 1)):
        frame = np.random.default_rng(size).integers(0, 256, (*size, 3), np.uint8)
        image = resized(resized(frame, 0), 1) / 255
        image = (image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        batch = image.transpose(2, 0, 1)[None].astype(np.float32)
        logits = run_onnxruntime(model, {"input": batch})["output"][0]
        outputs = tenon.run(artifact, {"frame": frame})
        assert logits[outputs["label"]] == pytest.approx(logits.max(), abs=1e-4)
        assert outputs["confidence"] == pytest.approx(1 / np.exp(logits - logits.max()).sum(), 1e-3)


@pytest.mark.parametrize("make", [small_encoder, real("minilm")])
def test_sentences(tenon, make):
    model = make()
    artifact = compile_example(tenon, "minilm/sentences.tns", "minilm.onnx", model)
    for batch, length in ((3, 17), (1, 1)):
        ids = np.random.default_rng(batch).integers(1000, 30000, (batch, length))
        mask = (np.arange(length) < length - 5 * np.arange(batch)[:, None]).astype(np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask}
        hidden = run_onnxruntime(model, inputs | {"token_type_ids": ids * 0})["last_hidden_state"]
        mean = np.mean(hidden, 1, where=mask[..., None] == 1)
        expected = mean / np.linalg.norm(mean, axis=1, keepdims=True)
        assert_close(tenon.run(artifact, inputs)["embedding"], expected)
