"""ONNX files as exporters write them, and the options that shape and cut them."""

import itertools
import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support import assert_close, make_model, node, random_array

pytestmark = pytest.mark.sanitize

X = random_array(3, 5)
W = random_array(5, 7, seed=1)


def dense(shape=(3, 5)):
    nodes = [node("MatMul", "x w", "h", name="product"), node("Relu", "h", "y", name="activation")]
    return make_model(nodes, {"x": ("float32", list(shape))}, ["y"], {"w": W})


def check_dense(tenon, model, *flags, x=X):
    assert_close(tenon.run(tenon.compile(model, *flags), {"x": x})["y"], np.maximum(x @ W, 0))


def refusal_of_run(tenon, artifact, inputs):
    return tenon.error("run", artifact, "--inputs", tenon.save_inputs(inputs))


def test_tensors_of_every_type_as_bytes_and_as_lists(tenon):
    constants = {}
    for dtype in ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]:
        constants[dtype] = np.array([np.iinfo(dtype).min, 1, np.iinfo(dtype).max], dtype)
    constants["float32"] = np.float32([-1.5, np.inf, 1e-30])
    constants["float64"] = np.float64([-1.5, np.inf, 1e-300])
    constants["bool"] = np.array([True, False, True])
    names = [f"{form}_{name}" for name in constants for form in ("raw", "listed")]
    graph = helper.make_graph([], "g", [], [helper.make_empty_tensor_value_info(n) for n in names])
    for name, value in constants.items():
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        graph.initializer.append(numpy_helper.from_array(value, f"raw_{name}"))
        graph.initializer.append(helper.make_tensor(f"listed_{name}", element, [3], value.tolist()))
    outputs = tenon.run(tenon.compile(helper.make_model(graph)), {})
    for name in names:
        np.testing.assert_array_equal(outputs[name], constants[name.split("_")[1]], strict=True)


def sparse(indices, name=""):
    values = numpy_helper.from_array(np.float32([4, 5]), name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])


def test_constant_nodes_in_all_their_forms(tenon):
    scattered = np.float32([[0, 4, 0], [0, 0, 5]])
    forms = [
        ({"value": numpy_helper.from_array(W)}, W),
        ({"value_float": 2.5}, np.float32(2.5)),
        ({"value_floats": [1.0, -2.0]}, np.float32([1, -2])),
        ({"value_int": 0}, np.int64(0)),
        ({"value_ints": [-1, 1 << 40]}, np.int64([-1, 1 << 40])),
        ({"sparse_value": sparse([1, 5])}, scattered),
        ({"sparse_value": sparse([[0, 1], [1, 2]])}, scattered),
    ]
    nodes = [node("Constant", [], f"y{i}", **form) for i, (form, _) in enumerate(forms)]
    model = make_model(nodes, {}, [n.output[0] for n in nodes])
    outputs = tenon.run(tenon.compile(model), {})
    for i, (_, expected) in enumerate(forms):
        np.testing.assert_array_equal(outputs[f"y{i}"], expected, strict=True)


def test_a_sparse_initializer(tenon):
    model = make_model([node("Add", "x w", "y")], {"x": X[:2, :3]}, {"y": X[:2, :3]})
    model.graph.sparse_initializer.append(sparse([1, 5], "w"))
    tenon.check(model, {"x": X[:2, :3]})


def test_an_initializer_listed_as_an_input_is_a_constant_unless_it_is_named(tenon):
    model = dense()
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, W.shape))
    check_dense(tenon, model)
    outputs = tenon.run(tenon.compile(model, "--input-names", "x,w"), {"x": X, "w": -W})
    assert_close(outputs["y"], np.maximum(X @ -W, 0))


def test_a_long_chain_in_reverse_order(tenon):
    nodes = [node("Identity", f"v{i}", f"v{i + 1}") for i in range(20000)]
    model = make_model([*nodes, node("Neg", "v20000", "y")], {"v0": X}, ["y"])
    model.graph.node.reverse()
    assert_close(tenon.run(tenon.compile(model), {"v0": X})["y"], -X)


def test_empty_names_are_omitted_arguments_and_results(tenon):
    nodes = [
        node("Clip", ["x", "", "high"], "h"),
        node("LayerNormalization", ["h", "scale", ""], ["y", "", "deviation"]),
        node("Dropout", ["y", "", ""], ["z", ""]),
    ]
    constants = {"high": np.float32(0.5), "scale": random_array(5)}
    tenon.check(make_model(nodes, {"x": X}, ["z", "deviation"], constants), {"x": X})


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_outputs_that_are_inputs_constants_or_listed_twice(tenon, level):
    model = make_model([node("Neg", "x", "y")], {"x": X}, ["y", "x", "w", "y"], {"w": W})
    outputs = tenon.run(tenon.compile(model, level), {"x": X})
    assert sorted(outputs) == ["w", "x", "y"]
    for name, expected in {"y": -X, "x": X, "w": W}.items():
        assert_close(outputs[name], expected)


def two_inputs(first, second):
    inputs = {"a": ("float32", [first, 5]), "b": ("float32", [second, 5])}
    return make_model([node("Concat", "a b", "y", axis=0)], inputs, ["y"])


@pytest.mark.parametrize("unknown", [-1, "?", "", None])
def test_unnamed_dimensions_differ_from_each_other(tenon, unknown):
    b = random_array(4, 5)
    outputs = tenon.run(tenon.compile(two_inputs(unknown, unknown)), {"a": X, "b": b})
    assert_close(outputs["y"], np.concatenate([X, b]))


@pytest.mark.parametrize("name", ["past + 1", "workers", "a", "for", "größe"])
def test_dimensions_of_one_name_are_equal(tenon, name):
    artifact = tenon.compile(two_inputs(name, name))
    assert_close(tenon.run(artifact, {"a": X, "b": -X})["y"], np.concatenate([X, -X]))
    assert name in refusal_of_run(tenon, artifact, {"a": X, "b": random_array(4, 5)})


def test_a_formula_does_not_bind_an_input(tenon):
    """Optimum says "past + 1" of a mask that is longer whenever a step has several tokens."""
    b = random_array(9, 5)
    outputs = tenon.run(tenon.compile(two_inputs("past", "past + 1")), {"a": X, "b": b})
    assert_close(outputs["y"], np.concatenate([X, b]))


def test_declared_shapes_are_only_hints(tenon):
    model = dense()
    model.graph.value_info.append(helper.make_tensor_value_info("h", TensorProto.INT8, [9]))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 1]))
    check_dense(tenon, model)


def test_odd_names_stay_distinct(tenon):
    names = ["a.b", "a_b", "0", "int", 'say "{}" */ %s', "größe"]
    nodes = [node("Neg", [a], [b], name=b) for a, b in itertools.pairwise(names)]
    tenon.check(make_model(nodes, {names[0]: X}, names[1:]), {names[0]: X})


def save_with_external_data(model, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, **options)
    return path


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data(tenon, tmp_path, one_file):
    nodes = [node("MatMul", "x w", "h"), node("Add", "h b", "y")]
    bias = random_array(7)
    model = make_model(nodes, {"x": X}, ["y"], {"w": W, "b": bias})
    path = tmp_path / "mon modèle" / "model.onnx"
    save_with_external_data(model, path, all_tensors_to_one_file=one_file, location="weights")
    assert_close(tenon.run(tenon.compile(path), {"x": X})["y"], X @ W + bias)


def test_external_data_behind_the_links_of_a_cache(tenon, tmp_path):
    snapshot = tmp_path / "snapshots" / "main"
    save_with_external_data(dense(), snapshot / "model.onnx", location="model.onnx_data")
    (tmp_path / "blobs").mkdir()
    for number, path in enumerate(sorted(snapshot.iterdir())):
        blob = path.rename(tmp_path / "blobs" / str(number))
        path.symlink_to(os.path.relpath(blob, snapshot))
    check_dense(tenon, snapshot / "model.onnx")


def place_outside(tensor, file, offset):
    onnx.external_data_helper.set_external_data(tensor, file.name, offset)
    tensor.ClearField("raw_data")


def test_external_data_beyond_four_gigabytes(tenon, tmp_path):
    model, file, offset = dense(), tmp_path / "mostly holes", 5 << 30
    with file.open("wb") as stream:
        stream.seek(offset)
        stream.write(W.tobytes())
    place_outside(model.graph.initializer[0], file, offset)
    check_dense(tenon, model)


@pytest.mark.slow
def test_a_tensor_of_over_two_gigabytes(tenon, tmp_path):
    rows, file, last = (1 << 27) + 9, tmp_path / "table", W[:1, :4]
    with file.open("wb") as stream:
        stream.seek((rows - 1) * last.nbytes)
        stream.write(last.tobytes())
    inputs = {"i": np.int64([-1, 5])}
    model = make_model([node("Gather", "w i", "y")], inputs, ["y"], {"w": last})
    model.graph.initializer[0].dims[0] = rows
    place_outside(model.graph.initializer[0], file, 0)
    artifact = tenon.compile(model)
    assert_close(tenon.run(artifact, inputs)["y"], np.concatenate([last, 0 * last]))
    artifact.with_suffix(".weights").unlink()


def test_input_shapes_fix_a_named_dimension_for_all_inputs(tenon):
    report = tenon("inspect", tenon.save(two_inputs("n", "n")), "--input-shapes", "a:[3,5]").stdout
    assert report.count("float32[3, 5]") == 2
    assert "float32[6, 5]" in report


def test_input_shapes_give_a_rank(tenon):
    model = dense()
    model.graph.input[0].type.tensor_type.ClearField("shape")
    assert "--input-shapes" in tenon.error("compile", tenon.save(model), "-o", "model.so")
    check_dense(tenon, model, "--input-shapes", "x:[?,5]")


def test_dim_fixes_or_bounds_a_dimension(tenon):
    model = tenon.save(dense(["batch", 5]))
    assert "float32[4, 7]" in tenon("inspect", model, "--dim", "batch=4").stdout
    artifact = tenon.compile(model, "--dim", "batch=2..3")
    assert_close(tenon.run(artifact, {"x": X})["y"], np.maximum(X @ W, 0))
    assert "batch" in refusal_of_run(tenon, artifact, {"x": random_array(4, 5)})


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--input-shapes", "c:[3,5]"], ["no input 'c'", "'a', 'b'"]),
        (["--input-shapes", "a:[3]"], ["[3]", "[n, 5]"]),
        (["--input-shapes", "a:[3,6]"], ["[3, 6]", "[n, 5]"]),
        (["--input-shapes", "a:[3,5] b:[4,5]"], ["'n'", "3", "4"]),
        (["--input-shapes", "a:[3,5]", "--dim", "n=4..8"], ["'n'", "4..8"]),
        (["--dim", "m=3"], ["dimension 'm'", "'n'"]),
        (["--dim", f"n={1 << 62}"], ["'a'", "2^40"]),
        (["--input-names", "z"], ["no value 'z'", "'a', 'b', 'y'"]),
        (["--output-names", "z"], ["no value 'z'", "'a', 'b', 'y'"]),
    ],
)
def test_a_wrong_option_is_told_what_is_accepted(tenon, flags, words):
    message = tenon.error("compile", tenon.save(two_inputs("n", "n")), "-o", "model.so", *flags)
    for word in words:
        assert word in message


def test_a_wrong_name_among_many_gets_the_nearest(tenon):
    nodes = [node("Neg", f"layer{i}", f"layer{i + 1}") for i in range(50)]
    model = make_model([*nodes, node("Relu", "layer50", "/head/logits")], {"layer0": X}, ["layer9"])
    message = tenon.error("inspect", tenon.save(model), "--output-names", "head/logits")
    assert "are '/head/logits'" in message


def test_an_unused_input_stays_unless_the_graph_is_cut(tenon):
    model = tenon.save(make_model([node("Neg", "x", "y")], {"x": X, "spare": W}, ["y"]))
    assert "spare" in refusal_of_run(tenon, tenon.compile(model), {"x": X})
    assert_close(tenon.run(tenon.compile(model, "--output-names", "y"), {"x": X})["y"], -X)


def test_a_cut_takes_its_type_from_what_comes_before(tenon):
    nodes = [
        node("Concat", "x x", "twice", axis=1),
        node("Relu", "twice", "positive"),
        node("Add", "positive offset", "y"),
    ]
    inputs = {"x": ("float32", ["batch", "width"]), "offset": ("float32", ["batch", 1])}
    model = tenon.save(make_model(nodes, inputs, ["y"]))
    offset = random_array(3, 1)
    artifact = tenon.compile(model, "--input-names", "twice")
    assert_close(tenon.run(artifact, {"twice": X, "offset": offset})["y"], X.clip(0) + offset)
    flags = ["--input-names", "twice", "--output-names", "positive", "--input-shapes", "x:[3,4]"]
    assert tenon("inspect", model, *flags).stdout.count("float32[3, 8]") == 2


def test_a_cut_leaves_out_what_is_unsupported(tenon):
    model = dense()
    model.graph.node[0].input[0] = "decoded"
    model.graph.node.extend([node("Decode", "x", "decoded"), node("Label", "y", "label")])
    model.graph.output[0].name = "label"
    flags = ["--input-names", "decoded", "--output-names", "y"]
    assert "shape inference" in tenon.error("inspect", tenon.save(model), *flags)
    model.graph.value_info.append(helper.make_tensor_value_info("decoded", 1, ["rows", 5]))
    assert_close(tenon.run(tenon.compile(model, *flags), {"decoded": X})["y"], (X @ W).clip(0))


def test_an_unnamed_node_goes_by_its_operator_and_output(tenon):
    indices = np.int64([1, 9])
    model = make_model([node("Gather", "w i", "rows")], {"i": indices}, ["rows"], {"w": W})
    assert "'Gather:rows'" in refusal_of_run(tenon, tenon.compile(model), {"i": indices})
