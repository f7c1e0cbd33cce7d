"""A branching graph of any length, for timing the compiler's own passes.

It repeats one stage of 25 nodes, so it has few distinct kernels however long it is. Every stage
has weights of its own and reads the result of a random earlier stage, so no node is redundant and
hundreds of values are alive at once.
"""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

CHANNELS = 16
SHAPE = (1, CHANNELS, 8, 8)


class Builder:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, *shape: int) -> str:
        name = f"w{len(self.constants)}"
        values = self.random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        self.constants.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def conv(self, x: str, size: int, filters: int = CHANNELS, group: int = 1) -> str:
        weights, bias = (
            self.constant(filters, CHANNELS // group, size, size),
            self.constant(filters),
        )
        return self.add("Conv", x, weights, bias, pads=[size // 2] * 4, group=group)

    def stage(self, x: str, earlier: str) -> str:
        add, conv = self.add, self.conv
        residual = add("Relu", add("Add", conv(add("Relu", conv(x, 3)), 3), x))
        pooled = add("MaxPool", residual, kernel_shape=[3, 3], pads=[1] * 4)
        joined = add(
            "Concat",
            add("Relu", conv(residual, 1, filters=8)),
            add("Relu", conv(residual, 3, filters=4)),
            add("Tanh", conv(pooled, 1, filters=4)),
            axis=1,
        )
        squeezed = add("Relu", conv(add("GlobalAveragePool", joined), 1))
        gated = add("Mul", joined, add("Sigmoid", conv(squeezed, 1)))
        projected = conv(add("HardSwish", conv(gated, 3, group=CHANNELS)), 1)
        return add("Softmax", add("Add", add("Add", projected, earlier), residual), axis=1)


def make_large_graph(node_count: int) -> onnx.ModelProto:
    builder = Builder()
    results = ["x"]
    while len(builder.nodes) < node_count:
        earlier = results[builder.random.integers(len(results))]
        results.append(builder.stage(results[-1], earlier))
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, SHAPE)
        for name in (results[0], results[-1])
    )
    graph = helper.make_graph(builder.nodes, "large", [x], [y], builder.constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
