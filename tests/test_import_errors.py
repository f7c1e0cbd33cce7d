"""Files that cannot be imported: each gets one message, with the cause and the way out."""

import gzip
import io
import pickle
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support import make_model, node, random_array
from support.command import SANITIZER_OPTIONS
from support.subgraphs import graph

pytestmark = pytest.mark.sanitize

X = random_array(3, 5)


def dense():
    nodes = [node("MatMul", "x w", "h", name="product"), node("Relu", "h", "y", name="activation")]
    return make_model(nodes, {"x": X}, ["y"], {"w": random_array(5, 7)})


@pytest.fixture
def refused(tenon, tmp_path):
    """Checks that a path, a model or some bytes are refused in these words; returns the message."""

    def check(model, *words):
        path = tmp_path / "given.onnx"
        if isinstance(model, onnx.ModelProto):
            model = model.SerializeToString()
        if isinstance(model, bytes):
            path.write_bytes(model)
        output = tmp_path / "earlier.so"
        output.write_text("earlier")
        message = tenon.error("compile", path if isinstance(model, bytes) else model, "-o", output)
        for word in words:
            assert word in message
        assert output.read_text() == "earlier"
        return message

    return check


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), b"contents")
    return buffer.getvalue()


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 90387606\n"
TENSORS = b'{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}'
LOOKALIKES = {
    "empty": (b"", "is empty"),
    "pointer": (POINTER, "git lfs pull"),
    "pointer from Windows": (b"\xef\xbb\xbf" + POINTER.replace(b"\n", b"\r\n"), "git lfs pull"),
    "page": (b"\xef\xbb\xbf\r\n<!DOCTYPE html>\r\n<html></html>", "web page"),
    "checkpoint": (zipped("archive/data.pkl"), "torch.onnx.export"),
    "old checkpoint": (pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2), "PyTorch checkpoint"),
    "pickle": (pickle.dumps({"w": 1}, protocol=4), "pickle"),
    "arrays": (zipped("x.npy"), "--inputs"),
    "zip": (zipped("model.onnx"), "unpack"),
    "gzip": (gzip.compress(dense().SerializeToString(), mtime=0), "unpack"),
    "safetensors": (len(TENSORS).to_bytes(8, "little") + TENSORS + bytes(4), "safetensors"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(32), "TensorFlow Lite"),
    "gguf": (b"GGUF\3\0\0\0" + bytes(32), "GGUF"),
    "json": (b'{"error": "denied"}', "JSON"),
    "text form": (str(dense()).encode(), "onnx.save"),
    "text": (b"Entry not found", "is text"),
    "zeros": (bytes(1000), "not an ONNX model"),
    "noise": (np.random.default_rng(0).bytes(1000), "not an ONNX model"),
}


@pytest.mark.parametrize("kind", LOOKALIKES)
def test_a_file_that_is_no_model(refused, kind):
    contents, words = LOOKALIKES[kind]
    assert len(refused(contents, "given.onnx", words).splitlines()) == 1


def test_a_missing_file_and_a_folder(refused, tmp_path):
    refused(tmp_path / "absent.onnx", "absent.onnx", "No such file")
    (tmp_path / "folder.onnx").mkdir()
    refused(tmp_path / "folder.onnx", "folder.onnx", "is a folder")


def test_a_truncated_file(refused):
    whole = dense().SerializeToString()
    for size in [1, 2, 3, len(whole) // 2, *range(len(whole) - 8, len(whole))]:
        refused(whole[:size], "truncated", "again")


def test_an_opset_from_the_future(refused):
    model = dense()
    model.opset_import[0].version = 99
    refused(model, "opset 99", "older opset")


def external(**entries):
    model = dense()
    weights = model.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        weights.external_data.add(key=key, value=str(value))
    return model


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"location": "absent.data"}, ["absent.data", "missing", "along with"]),
        ({"location": "weights", "offset": 4}, ["too short", "140 bytes", "byte 144"]),
        ({"location": "weights", "offset": (1 << 63) - 1}, ["too short"]),
        ({"location": "weights", "offset": -4}, ["'-4'", "offset"]),
        ({"location": "weights", "length": 100}, ["100 bytes", "float32[5, 7] takes 140"]),
        ({}, ["names no file"]),
    ],
)
def test_bad_external_data(refused, tmp_path, entries, words):
    (tmp_path / "weights").write_bytes(bytes(140))
    refused(external(**entries), "'w'", *words)


def test_external_data_that_is_a_pointer(refused, tmp_path):
    (tmp_path / "weights").write_bytes(POINTER)
    refused(external(location="weights"), "weights'", "git lfs pull")


def test_external_data_stays_in_the_folder(refused, tmp_path):
    (tmp_path / "weights").write_bytes(bytes(140))
    path = tmp_path / "inner" / "model.onnx"
    (path.parent / "deeper").mkdir(parents=True)
    for location in ["../weights", "deeper/../../weights", tmp_path / "weights"]:
        path.write_bytes(external(location=location).SerializeToString())
        refused(path, "outside the model's folder")


def test_broken_graphs(refused):
    cycle, undefined, twice, no_output, mismatch = (dense() for _ in range(5))
    cycle.graph.node[0].input[0] = "y"
    refused(cycle, "cycle", "'activation'")
    undefined.graph.node[1].input[0] = "ghost"
    refused(undefined, "'activation'", "'ghost'", "nothing defines")
    twice.graph.node.append(node("Neg", "x", "h"))
    refused(twice, "'h' twice")
    no_output.graph.output[0].name = "ghost"
    refused(no_output, "output 'ghost'")
    mismatch.graph.node[0].input.reverse()
    refused(mismatch, "'product'", "MatMul")


@pytest.mark.parametrize(
    ("dims", "words"),
    [
        ([5, 8], "140 bytes"),
        ([-5, -7], "negative"),
        ([1 << 32, 1 << 32], "2^40"),
        ([0, 1 << 62, 1 << 62], "2^40"),
        ([1] * 40, "40 axes"),
    ],
)
def test_impossible_tensors(refused, dims, words):
    model = dense()
    model.graph.initializer[0].dims[:] = dims
    refused(model, "'w'", words)


def test_all_that_is_unsupported_is_listed_at_once(refused, tenon):
    branch = graph([node("Hidden", "x", "z", name="inside")], "", "z")
    nodes = [
        node("Frobnicate", "x", "a", name="first"),
        node("Frobnicate", "a", "b", name="second"),
        node("Gelu", "b", "c", name="vendor", domain="com.example"),
        node("Relu", "c", "d", name="leaky", slope=0.1),
        node("Cast", "d", "e", name="narrow", to=TensorProto.COMPLEX128),
        node("Add", "e half", "f", name="halved"),
        node("If", "flag", "g", name="branch", then_branch=branch, else_branch=branch),
        node("Unneeded", "x", "h"),
    ]
    model = make_model([], {"x": X, "flag": np.array(True)}, [], {"half": np.complex64([1, 2])})
    model.graph.node.extend(nodes)
    inner = helper.make_tensor_sequence_value_info("inner", 1, None).type
    model.graph.input.append(helper.make_value_info("list", helper.make_sequence_type_proto(inner)))
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in "fg")
    message = refused(model, "sequence[sequence[float32[...]]] type of input 'list'")
    lines = message.split("Or define")[0].splitlines()
    for reason, names in {
        "Frobnicate": "'first', 'second'",
        "com.example.Gelu": "'vendor'",
        "'slope'": "'leaky'",
        "type complex128": "'narrow'",
        "type complex64": "'halved'",
        "operator Hidden": "'inside'",
    }.items():
        (position,) = [i for i, line in enumerate(lines) if reason in line and "input" not in line]
        assert lines[position + 1].endswith(names)
    assert "Unneeded" not in message
    assert "--output-names" in message

    report = tenon("inspect", tenon.save(model), status=1)
    assert "float32[3, 5]" in report.stdout
    assert "Frobnicate" in report.stdout
    assert "com.example.Gelu" in report.stderr


def test_refusals_that_need_types_join_the_list(refused):
    model = make_model([], {"x": X}, [])
    settings = {"domain": "com.microsoft", "transB": 1, "activation": "Cosine"}
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    model.graph.node.extend(
        [node("Frobnicate", "x", "a"), node("FusedGemm", "a a", "y", name="late", **settings)]
    )
    model.graph.value_info.append(helper.make_tensor_value_info("a", TensorProto.FLOAT, [3, 5]))
    model.graph.output.append(helper.make_empty_tensor_value_info("y"))
    refused(model, "'Frobnicate:a'", "'late'")


def test_a_sparse_tensor_with_an_index_outside_it(refused):
    model = dense()
    del model.graph.initializer[:]
    values = numpy_helper.from_array(np.float32([1]), "w")
    indices = numpy_helper.from_array(np.int64([35]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [5, 7]))
    refused(model, "'w'", "indices")


def varied_model():
    """Small weights and many attributes, so that most bytes are structure."""
    nodes = [
        node("Conv", "x w", "a", pads=[1, 1, 1, 1], strides=[2, 1], name="conv"),
        node("MaxPool", "a", "b", kernel_shape=[2, 2], auto_pad="SAME_UPPER"),
        node("Shape", "b", "shape"),
        node("Constant", [], "first", value=helper.make_tensor("", TensorProto.INT64, [1], [0])),
        node("Gather", "shape first", "batch"),
        node("Constant", [], "rest", value_ints=[-1]),
        node("Concat", "batch rest", "flat", axis=0),
        node("Reshape", "b flat", "c"),
        node("ConstantOfShape", "batch", "d", value=numpy_helper.from_array(np.float32([2]))),
        node("Transpose", "c", "e", perm=[1, 0]),
        node("Mul", "e d", "f"),
        node("Split", "f", "g h", num_outputs=2),
        node("LeakyRelu", "g", "y", alpha=0.5),
    ]
    inputs = {"x": ("float32", ["batch", 1, 6, 6])}
    return make_model(nodes, inputs, ["y", "h"], {"w": random_array(2, 1, 2, 2)})


def test_no_damage_crashes_the_importer(tenon_path, tmp_path):
    whole = varied_model().SerializeToString()
    generator = np.random.default_rng(0)
    path = tmp_path / "damaged.onnx"
    statuses = set()
    for trial in range(400):
        damaged = bytearray(whole[: generator.integers(len(whole))] if trial < 40 else whole)
        for position in generator.integers(len(whole), size=0 if trial < 40 else 1 + trial % 3):
            damaged[position] ^= 1 << generator.integers(8)
        path.write_bytes(damaged)
        process = subprocess.run(
            [tenon_path, "inspect", path], capture_output=True, env=SANITIZER_OPTIONS, timeout=60
        )
        assert process.returncode in (0, 1), (trial, process.stderr)
        assert b"internal" not in process.stderr, (trial, process.stderr)
        statuses.add(process.returncode)
    assert statuses == {0, 1}
