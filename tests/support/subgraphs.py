"""Builds the subgraphs and local functions of small ONNX models."""

import numpy as np
from onnx import helper, numpy_helper

from .models import _declare, node


def graph(nodes, inputs=(), outputs=(), constants=None):
    """Inputs and outputs are names separated by spaces, or are declared as for `make_model`."""

    def declare(values):
        values = values.split() if isinstance(values, str) else values
        values = values if isinstance(values, dict) else dict.fromkeys(values)
        return [_declare(name, value) for name, value in values.items()]

    data = [numpy_helper.from_array(np.asarray(v), name) for name, v in (constants or {}).items()]
    return helper.make_graph(nodes, "subgraph", declare(inputs), declare(outputs), data)


def branch(condition, outputs, then, otherwise, **more):
    """An If. A branch is a graph, or nodes of which the last gives its results."""
    then, otherwise = (
        graph(side, outputs=side[-1].output) if isinstance(side, list) else side
        for side in (then, otherwise)
    )
    return node("If", [condition], outputs, then_branch=then, else_branch=otherwise, **more)


def function(name, nodes, inputs, outputs, opset=20, overload="", **defaults):
    """A function of the domain "local". An attribute whose default is None has none."""
    return helper.make_function(
        "local",
        name,
        inputs.split(),
        outputs.split(),
        nodes,
        [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)],
        [key for key, value in defaults.items() if value is None],
        [helper.make_attribute(k, v) for k, v in defaults.items() if v is not None],
        overload=overload,
    )


def referring(inner, kind, **references):
    """The node, with attributes of one kind that take their values from its function's."""
    for name, source in references.items():
        inner.attribute.add(name=name, ref_attr_name=source, type=kind)
    return inner


def with_functions(model, *functions):
    model.functions.extend(functions)
    model.opset_import.append(helper.make_opsetid("local", 1))
    model.ir_version = max(model.ir_version, 10)
    return model


def unchecked_model(nodes, inputs, outputs, constants=None, opset=20):
    """As `make_model`, but ONNX infers nothing, so nothing is declared that the test does not."""
    opsets = [helper.make_opsetid("", opset)]
    whole = graph(nodes, inputs, outputs, constants)
    return helper.make_model(whole, opset_imports=opsets, ir_version=10)
