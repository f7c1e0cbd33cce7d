"""Sequences and optionals between tensors. Positions that are fed keep them at run time."""

import numpy as np
from onnx import TensorProto, helper

from support import make_model, node, random_array

from .cases import model_case


def chain(nodes, inputs, outputs, constants=None):
    return model_case(make_model(nodes, inputs, outputs, constants, opset=18), inputs)


def editing():
    return [
        node("SequenceEmpty", [], "none"),
        node("SequenceInsert", ["none", "a"], "one"),
        node("SequenceConstruct", ["b", "a", "b"], "three"),
        node("SequenceInsert", ["three", "a", "i"], "four"),
        node("SequenceErase", ["four", "j"], "fewer"),
        node("SequenceAt", ["one", "j"], "first"),
        node("SequenceAt", ["fewer", "i"], "picked"),
        node("SequenceLength", "fewer", "length"),
        node("ConcatFromSequence", "fewer", "joined", axis=-1),
    ], ["first", "picked", "length", "joined"]


def splitting(split, **attributes):
    return [
        node("SplitToSequence", ["x", *split], "parts", **attributes),
        node("SequenceAt", ["parts", "i"], "picked"),
        node("SequenceErase", ["parts", "i"], "rest"),
        node("ConcatFromSequence", "rest", "joined", axis=1, new_axis=int(not split)),
    ], ["picked", "joined"]


def mapping():
    declared = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "uvw"]
    body = helper.make_graph([node("Mul", ["u", "v"], "w")], "body", declared[:2], declared[2:])
    return [
        node("SplitToSequence", ["x", "split"], "parts", axis=1),
        node("SequenceMap", ["parts", "scale"], "scaled", body=body),
        node("ConcatFromSequence", "scaled", "joined", axis=1),
    ], ["joined"]


def fed_and_constant(program, tensors, numbers):
    nodes, outputs = program
    numbers = {name: np.asarray(value) for name, value in numbers.items()}
    yield chain(nodes, tensors | numbers, outputs)
    yield chain(nodes, tensors, outputs, numbers)


def cases():
    a, b, x = random_array(37, 19), random_array(37, 5, seed=1), random_array(7, 11, 13)
    yield from fed_and_constant(editing(), {"a": a, "b": b}, {"i": np.int32(1), "j": -1})
    yield from fed_and_constant(splitting([], axis=-1, keepdims=0), {"x": x}, {"i": -2})
    yield from fed_and_constant(splitting([], axis=1), {"x": x.astype(np.float64)}, {"i": 3})
    for split in (4, [3, 1, 7]):
        yield from fed_and_constant(
            splitting(["split"], axis=1), {"x": x}, {"i": 2, "split": split}
        )
    yield from fed_and_constant(mapping(), {"x": x, "scale": random_array(13)}, {"split": 4})
    held = helper.make_tensor_type_proto(TensorProto.FLOAT, [3])
    nodes = [
        node("Optional", "a", "some"),
        node("Optional", [], "none", type=held),
        node("OptionalHasElement", "none", "has"),
        node("OptionalGetElement", "some", "got"),
    ]
    yield chain(nodes, {"a": a}, ["has", "got"])
