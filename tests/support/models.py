"""Builds small ONNX models and seeded inputs for them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def random_array(*shape, dtype=np.float32, seed=0):
    """Standard normal floats, integers in [0, 10), or booleans."""
    generator = np.random.default_rng([seed, *shape])
    kind = np.dtype(dtype).kind
    if kind in "biu":
        return np.asarray(generator.integers(0, 2 if kind == "b" else 10, shape), dtype)
    return np.asarray(generator.standard_normal(shape), dtype)


def node(operator, inputs, outputs, **attributes):
    """A node. Inputs and outputs are lists of names, or names separated by spaces."""
    inputs, outputs = (n.split() if isinstance(n, str) else n for n in (inputs, outputs))
    return helper.make_node(operator, inputs, outputs, **attributes)


def _declare(name, value):
    if value is None:
        return helper.make_empty_tensor_value_info(name)
    dtype, shape = value if isinstance(value, tuple) else (value.dtype, value.shape)
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)


def make_model(nodes, inputs, outputs, constants=None, opset=20):
    """A model of the given nodes.

    `inputs` maps a name to an example array, or to a pair such as `("float32", ["batch", 3])`.
    `outputs` is the same, or just a list of names, whose types ONNX then infers. `constants` maps
    names to arrays.
    """
    declared = outputs if isinstance(outputs, dict) else dict.fromkeys(outputs)
    graph = helper.make_graph(
        nodes,
        "test",
        [_declare(name, value) for name, value in inputs.items()],
        [_declare(name, value) for name, value in declared.items()],
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    ir_version = max(4, helper.find_min_ir_version_for(opsets))
    model = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    del model.graph.value_info[:]  # Tenon must work out the shapes in between for itself.
    return model
