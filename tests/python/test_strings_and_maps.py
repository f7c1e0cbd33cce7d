"""Strings and dictionaries, which Python gives and gets as it does with ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import tenon
from support import make_model, node


def ml_node(operator, inputs, outputs, **attributes):
    return node(operator, inputs, outputs, domain="ai.onnx.ml", **attributes)


def map_of(name, keys, values=TensorProto.FLOAT, listed=False):
    kind = helper.make_map_type_proto(keys, helper.make_tensor_type_proto(values, []))
    return helper.make_value_info(name, helper.make_sequence_type_proto(kind) if listed else kind)


def ml_model(nodes, inputs, outputs):
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 1)]
    graph = helper.make_graph(nodes, "maps", inputs, outputs)
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def test_strings():
    model = tenon.compile(
        make_model([node("StringConcat", "x x", "y")], {"x": (object, ["m", "n"])}, ["y"])
    )
    assert model.get_outputs()[0].type == "tensor(string)"
    text = np.array([["é", ""], ["🙂", "a b"]])
    forms = text, text.astype(object), text.T.copy().T, np.char.encode(text), text.tolist()
    for given in *forms, text.astype(np.dtypes.StringDType()):
        y = model(given)
        assert (y.dtype, y.tolist()) == (np.dtype(object), [["éé", ""], ["🙂🙂", "a ba b"]])
    assert model(np.empty((0, 3), object)).shape == (0, 3)

    for given, message in (None, "element 1 is None"), ("\0", "a NUL"), ("\ud800", "surrogate"):
        with pytest.raises(tenon.Error, match=f"input 'x': .*{message}"):
            model([["a", given]])
    with pytest.raises(tenon.InvalidError, match="`out` cannot hold it"):
        model(text, out=text.astype(object))


def test_maps_in_and_out_of_a_saved_model(tmp_path):
    words = ["b", "ü", "a"]
    nodes = [
        ml_node("DictVectorizer", "counts", "row", string_vocabulary=words),
        ml_node("ZipMap", "row", "zipped", classlabels_int64s=[7, -1, 3]),
        node("Identity", "zipped", "by_number"),
        ml_node("ZipMap", "row", "by_word", classlabels_strings=words),
        ml_node("CastMap", "sparse", "dense", cast_to="TO_STRING"),
        ml_node("CastMap", "sparse", "spread", map_form="SPARSE", max_map=5),
    ]
    outputs = [
        map_of("by_number", TensorProto.INT64, listed=True),
        map_of("by_word", TensorProto.STRING, listed=True),
        *map(helper.make_empty_tensor_value_info, ["dense", "spread"]),
    ]
    inputs = [map_of("counts", TensorProto.STRING), map_of("sparse", TensorProto.INT64)]
    tenon.compile(ml_model(nodes, inputs, outputs)).save(tmp_path / "maps.so")
    model = tenon.load(tmp_path / "maps.so")
    assert [port.type for port in (*model.inputs, *model.outputs[:2])] == [
        "map(string,tensor(float))",
        "map(int64,tensor(float))",
        "seq(map(int64,tensor(float)))",
        "seq(map(string,tensor(float)))",
    ]

    given = {"counts": {"a": 2.5, "new": 9.0, "ü": 1.0}, "sparse": {3: 0.5, 1: 2.0, 8: 4.0}}
    by_number, by_word, dense, spread = model.run(None, given)
    assert by_number == [{7: 0, -1: 1, 3: 2.5}]
    assert dense.tolist() == [["2", "0.5", "4"]]
    assert spread.tolist() == [[0, 2, 0, 0.5, 0]]
    peer = ml_model([nodes[0], nodes[3]], inputs[:1], outputs[1:2]).SerializeToString()
    assert [by_word] == onnxruntime.InferenceSession(peer).run(None, {"counts": given["counts"]})
    assert model.run(["by_word"], given) == [by_word]
    assert model({}, {})[1] == [dict.fromkeys(words, 0)]
    with pytest.raises(tenon.ArgumentError, match="'counts' is a dict, not a list"):
        model([1.0], {})


def test_no_other_operator_takes_a_map():
    outputs = [helper.make_empty_tensor_value_info("y")]
    model = ml_model([node("Shape", "x", "y")], [map_of("x", TensorProto.INT64)], outputs)
    with pytest.raises(tenon.UnsupportedError, match="a map as an input of Shape"):
        tenon.compile(model)


def test_no_map_crosses_the_border_of_a_branch():
    def model_with(step, source):
        results = [helper.make_empty_tensor_value_info("inner")]
        branch = helper.make_graph([step], "branch", [], results)
        choice = node("If", "c", "y", then_branch=branch, else_branch=branch)
        inputs = [helper.make_tensor_value_info("c", TensorProto.BOOL, []), source]
        return ml_model([choice], inputs, [helper.make_empty_tensor_value_info("y")])

    scores = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 2])
    with pytest.raises(tenon.UnsupportedError, match="ZipMap inside a subgraph"):
        tenon.compile(
            model_with(ml_node("ZipMap", "x", "inner", classlabels_int64s=[3, 4]), scores)
        )
    with pytest.raises(tenon.UnsupportedError, match="a map as an input of If"):
        tenon.compile(model_with(node("Identity", "x", "inner"), map_of("x", TensorProto.INT64)))


def test_no_tensor_of_wild_pointers_can_be_made():
    with pytest.raises(tenon.UnsupportedError, match="Tensor of strings"):
        tenon.Tensor.empty((2,), "string")
