"""`tenon.compile`, `tenon.inspect` and `tenon.repack`: what they take, and what they give."""

import io
import os
import platform
import re
import subprocess
import sys
import tempfile

import numpy as np
import onnx
import pytest

import tenon
from support import ROOT, assert_close, make_model, node, random_array
from tenon._compiler import flags as _flags
from tenon._compiler import library, protobuf

X = random_array(3, 16)
RELU = "def main(x: float32[n]):\n    return Relu(x)\n"


def weights(seed=0):
    return random_array(16, 8, seed=seed)


def dense(seed=0):
    nodes = [node("MatMul", "x w", "h"), node("Relu", "h", "y")]
    return make_model(nodes, {"x": ("float32", ["batch", 16])}, ["y"], {"w": weights(seed)})


def check_dense(model, seed=0):
    assert_close(model(X), np.maximum(X @ weights(seed), 0))


def test_keywords_are_the_flags_of_the_command(command):
    def flags(verb):
        names = re.findall(r"^ +(?:-\w, )?--([\w-]+)", command(verb, "--help").stdout, re.M)
        return {name.replace("-", "_") for name in names} - {"help"}

    compiling = set(_flags.CompileFlags.__annotations__) - {"base_dir", "log", "threads", "device"}
    assert compiling == flags("compile") == {*_flags.SPELLINGS, "output"}
    reading = set(_flags.ModelFlags.__annotations__) - {"base_dir"}
    assert reading == flags("inspect") - {"values", "threads"}
    running = set(_flags.PassFlags.__annotations__) - {"base_dir", "log"}
    assert running == flags("opt") - {"output", "passes", "list_passes"}


def test_prototypes_have_as_many_parameters_as_the_header():
    header = (ROOT / "include/tenon/compiler.h").read_text()
    declared = dict(re.findall(r"TENON_API [^(]*?(\w+)\(([^)]*)\)", header))
    for name, (_, *parameters) in library.PROTOTYPES.items():
        assert len(parameters) == declared[name].count(",") + (declared[name] != "void"), name


def test_python_and_the_command_make_the_same_code(command, tmp_path):
    onnx.save(dense(), tmp_path / "dense.onnx")
    command(
        *("compile", "dense.onnx", "-o", "command.so", "--name", "net", "-O2"),
        *("--dim", "batch=1..8", "--disabled-pass", "form-fmas,sink-views"),
        *("--pass-config", "fuse.chains=false", "--cross-compiler-options", "-DA='b c'"),
    )
    model = tenon.compile(
        tmp_path / "dense.onnx",
        output=tmp_path / "python.so",
        name="net",
        opt_level=2,
        dim={"batch": range(1, 9)},
        disabled_pass=["form-fmas", "sink-views"],
        pass_config={"fuse.chains": False},
        cross_compiler_options=["-DA=b c"],
        target=None,
    )
    check_dense(model)
    assert (model.name, model.symbols) == ("net", {"batch": (1, 8)})
    assert model.source("c") == tenon.load(tmp_path / "command.so").source("c")


def test_entries_come_from_every_kind_of_source(tmp_path):
    class Lazy:
        def __tenon_ir__(self):
            return tenon.ir.load(dense(4)).run("simplify-graph")

    onnx.save(dense(0), tmp_path / "dense.onnx")
    sources = [
        str(tmp_path / "dense.onnx"),
        dense(1),
        dense(2),
        dense(3).SerializeToString(),
        Lazy(),
    ]
    model = tenon.compile({f"e{i}": source for i, source in enumerate(sources)}, dim={"batch": 3})
    for i in range(len(sources)):
        check_dense(model[f"e{i}"], i)


def test_external_data_is_found_in_base_dir(tmp_path):
    options = {"save_as_external_data": True, "size_threshold": 0, "location": "w.bin"}
    onnx.save(dense(), tmp_path / "dense.onnx", **options)
    proto = onnx.load(tmp_path / "dense.onnx", load_external_data=False)
    with pytest.raises(tenon.InvalidError, match=r"w\.bin', which is missing"):
        tenon.compile(proto)
    check_dense(tenon.compile(proto, base_dir=tmp_path))


def test_a_message_serialised_by_fields_is_the_same_message():
    def split(message):
        return protobuf.by_fields(message, split)

    proto = onnx.load(ROOT / "examples/digits/digits.onnx")
    assert b"".join(split(proto)) == proto.SerializeToString()


@pytest.mark.slow
def test_a_proto_of_more_than_2_gb():
    rows, columns = 2**19 + 8, 1024
    proto = make_model([node("Gather", "table i", "y")], {"i": ("int64", [2])}, ["y"])
    table = proto.graph.initializer.add(name="table", dims=[rows, columns], data_type=1)
    last = random_array(columns)
    table.raw_data = bytes((rows - 1) * columns * 4) + last.tobytes()
    proto.graph.output[0].ClearField("type")
    assert_close(tenon.compile(proto)(np.array([rows - 1, 0])), np.stack([last, 0 * last]))


@pytest.mark.parametrize("odd", ['a,b "c"', " x:[1] ", "back\\slash\\", "é=1..2\n", '"q"'])
def test_awkward_names_survive(odd):
    nodes = [node("Neg", ["in" + odd], [odd]), node("Abs", [odd], [odd + "2"])]
    nodes.append(node("Exp", [odd + "2"], ["y"]))
    proto = make_model(nodes, {"in" + odd: ("float32", [odd, "k"])}, ["y"])

    def entry(**flags):
        return tenon.ir.load(proto, **flags).graphs[-1]

    def shape(graph):
        return [extent.text for extent in graph.parameters[0].type.shape]

    assert shape(entry(dim={odd: 5})) == ["5", "k"]
    assert shape(entry(input_shapes={"in" + odd: (np.int64(4), None)})) == ["4", "k"]
    cut = entry(input_names=odd, output_names=[odd + "2"])
    assert (cut.parameters[0].label, cut.outputs[0].label) == (odd, odd + "2")


@pytest.mark.parametrize(
    ("model", "flags", "message"),
    [
        (3, {}, "a model is a path, .* not int"),
        (onnx.GraphProto(), {}, "not GraphProto"),
        (b"", {}, "'<bytes>' is empty"),
        ("missing.onnx", {}, "cannot read 'missing.onnx'"),
        ("a\0b.onnx", {}, "holds a NUL"),
        ({}, {}, "no model to compile"),
        ({1: dense()}, {}, "names of entries are strings"),
        (dense(), {"input_shape": {}}, "did you mean input_shapes"),
        (dense(), {"input_shapes": "x:[1,16]"}, "input_shapes takes a dict"),
        (dense(), {"input_shapes": {"x": (1.5, 16)}}, "input_shapes takes a dict"),
        (dense(), {"dim": {"batch": range(1, 9, 2)}}, "dim takes a dict"),
        (dense(), {"dim": {"size": 1}}, "'size'"),
        (dense(), {"opt_level": 7}, "0, 1, 2 or 3"),
        (dense(), {"output_names": []}, "output_names takes a list of one or more"),
        (dense(), {"verify_each": "no"}, "True or False"),
        (dense(), {"disabled_pass": [len]}, "list of passes"),
        (dense(), {"threads": 0}, "threads takes"),
        (dense(), {"output_format": "source"}, "needs a folder"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\0" not in value else "",
)
def test_bad_arguments(model, flags, message):
    with pytest.raises(tenon.InvalidError, match=message):
        tenon.compile(model, **flags)


def test_dumps_go_to_standard_output_or_the_log(capsys, tmp_path):
    module, log = tenon.ir.parse(RELU), io.StringIO()
    tenon.compile(module, output=tmp_path / "c", output_format="source", dump_code="loop")
    tenon.compile(module, output=tmp_path / "c", output_format="source", dump_code="loop", log=log)
    assert 'after="lower-graphs"' in log.getvalue()
    assert capsys.readouterr().out == log.getvalue()
    assert (tmp_path / "c/model.h").exists()


def test_the_temporary_folder_goes_with_the_model_but_not_with_a_child(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(tenon.Error) as _kept_with_its_traceback:
        tenon.compile(b"")
    assert not list(tmp_path.iterdir())
    model = tenon.compile(tenon.ir.parse(RELU))
    if not (child := os.fork()):
        del model
        os._exit(0)
    os.waitpid(child, 0)
    assert len(list(tmp_path.iterdir())) == 1
    del model
    assert not list(tmp_path.iterdir())


def test_an_archive_is_written_but_not_loaded(tmp_path):
    model = tenon.compile(tenon.ir.parse(RELU), output=tmp_path / "relu.a")
    assert (tmp_path / "relu.a").read_bytes().startswith(b"!<arch>")
    with pytest.raises(tenon.Error, match="archive"):
        model(X[0])


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the target must be another machine")
def test_a_model_for_another_machine_can_be_saved(tmp_path):
    model = tenon.compile(dense(), target="aarch64", cross_compiler="aarch64-linux-gnu-gcc")
    model.save(tmp_path / "board.so")
    assert "aarch64" in tenon.inspect(tmp_path / "board.so")
    with pytest.raises(tenon.Error):
        model(X)


def test_inspect_says_what_the_command_says(command, tmp_path):
    onnx.save(dense(), tmp_path / "dense.onnx")
    assert (
        tenon.inspect(dense(), values=True) == command("inspect", "dense.onnx", "--values").stdout
    )
    model = tenon.compile(dense(), output=tmp_path / "dense.so")
    expected = command("inspect", "dense.so", "--dim", "batch=7").stdout
    assert tenon.inspect(model, dim={"batch": 7}) == expected
    with pytest.raises(tenon.ArgumentError, match="compiled model takes no keyword 'target'"):
        tenon.inspect(tmp_path / "dense.so", target="c")


def test_inspect_reports_on_an_unsupported_model_too():
    proto = make_model([node("Frobnicate", "x", "y")], {"x": X}, {"y": X})
    with pytest.raises(tenon.UnsupportedError, match="Frobnicate") as caught:
        tenon.inspect(proto)
    assert re.search(r"input +x +float32\[3, 16\]", caught.value.__notes__[0])


def test_repack_takes_a_model_in_memory_and_python_passes(tmp_path):
    @tenon.passes.graph_pass(after="apply-rewrites")
    def to_abs(graph, info):
        info.rewrite("rewrite(Relu(x), Abs(x))")

    flags = {"weights": "separate", "dim": {"batch": 3}, "opt_level": 2}
    with tenon.PassContext(passes=[to_abs], disabled_pass="sink-views"):
        old = tenon.compile(dense(0), output=tmp_path / "dense.so", **flags)
        tenon.repack(old, dense(1), tmp_path / "new.weights")
    new = tenon.load(tmp_path / "dense.so", weights=tmp_path / "new.weights")
    assert_close(new(X), abs(X @ weights(1)))
    with pytest.raises(tenon.Error, match="to_abs"):
        tenon.repack(old, dense(1), tmp_path / "other.weights")


def test_onnx_is_not_imported_and_the_version_is_the_commands(command):
    code = f"import sys, tenon; tenon.inspect({str(ROOT / 'examples/digits/digits.onnx')!r}); "
    code += "assert 'onnx' not in sys.modules; print(tenon.__version__)"
    version = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert version.strip() == command("--version").stdout.split()[-1]
