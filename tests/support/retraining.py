"""What training and exporting do to a model of one architecture."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

# The positions of float arguments that are settings of an operator, not weights.
SETTINGS = {"Resize": (1, 2), "Upsample": (1,), "OneHot": (2,)}


def _copy(model):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy


def _weights(model):
    """The initializers that training changes, with their arrays."""
    settings = {
        name
        for node in model.graph.node
        for position, name in enumerate(node.input)
        if position in SETTINGS.get(node.op_type, ())
    }
    for tensor in model.graph.initializer:
        array = numpy_helper.to_array(tensor)
        if array.dtype.kind == "f" and array.size > 1 and tensor.name not in settings:
            yield tensor, array


def changed(model, **arrays):
    """The model with other values in these initializers."""
    model = _copy(model)
    for tensor in model.graph.initializer:
        if tensor.name in arrays:
            tensor.CopyFrom(numpy_helper.from_array(arrays.pop(tensor.name), tensor.name))
    assert not arrays
    return model


def retrained(model, seed=0, spread=0.2):
    """Every element of every weight moves. Signs stay, since a variance must stay positive."""
    generator = np.random.default_rng(seed)

    def move(array):
        factor = np.exp(spread * generator.standard_normal(array.shape))
        return (np.where(array == 0, spread, array) * factor).astype(array.dtype)

    return changed(model, **{tensor.name: move(array) for tensor, array in _weights(model)})


def untrained(model, exporter="plain"):
    """Every vector is ones. An exporter may then store equal ones once: "identity" as PyTorch's
    TorchScript exporter does, or "shared" as its newer one and onnxsim do."""
    model = _copy(model)
    first, replaced = {}, {}
    for tensor, array in _weights(model):
        if array.size in array.shape:
            tensor.CopyFrom(numpy_helper.from_array(np.ones_like(array), tensor.name))
            original = first.setdefault((array.shape, array.dtype), tensor.name)
            if exporter != "plain" and original != tensor.name:
                replaced[tensor.name] = original
    for tensor in [tensor for tensor in model.graph.initializer if tensor.name in replaced]:
        model.graph.initializer.remove(tensor)
    if exporter == "identity":
        for name, original in replaced.items():
            model.graph.node.insert(0, helper.make_node("Identity", [original], [name]))
    else:
        for node in model.graph.node:
            node.input[:] = [replaced.get(name, name) for name in node.input]
    return model


def renamed(model):
    """All but the inputs and outputs get other names, which sort the other way round."""
    model = _copy(model)
    graph = model.graph
    names = {value.name: value.name for value in [*graph.input, *graph.output]} | {"": ""}

    def rename(name):
        return names.setdefault(name, f"onnx::{99999 - len(names)}")

    for number, node in enumerate(graph.node):
        node.name = f"/layers/{9999 - number}"
        node.input[:], node.output[:] = (
            map(rename, list(node.input)),
            map(rename, list(node.output)),
        )
    for tensor in graph.initializer:
        tensor.name = rename(tensor.name)
    del graph.value_info[:]
    return model
