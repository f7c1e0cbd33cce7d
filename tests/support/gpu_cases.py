"""Small models that together reach each rule for GPUs, and each of its choices."""

from dataclasses import dataclass, field

import numpy as np
from onnx import compose

from .models import make_model, node, random_array

# On so small a device, small tensors are large.
SMALL_DEVICE = "-processors=4"


@dataclass
class Case:
    nodes: list  # the last gives the outputs
    shapes: dict  # of the inputs; a pair is a symbol and its size
    launches: int = 1
    sign: str = ""  # shows in the trace that the rule has been used
    constants: dict = field(default_factory=dict)
    exported: tuple = ()  # further outputs

    def build(self):
        def part(shape, which):
            return [each[which] if isinstance(each, tuple) else each for each in shape]

        declared = {name: ("float32", part(shape, 0)) for name, shape in self.shapes.items()}
        inputs = {name: random_array(*part(shape, 1)) for name, shape in self.shapes.items()}
        outputs = [*self.exported, *self.nodes[-1].output]
        return make_model(self.nodes, declared, outputs, self.constants), inputs


def one(operator, shape, sign="", launches=1, constants=None, outputs="y", **attributes):
    constants = constants or {}
    call = node(operator, ["x", *constants], outputs, **attributes)
    return Case([call], {"x": shape}, launches, sign, constants)


def reduction(operator, shape, axes, sign="", launches=1):
    return one(operator, shape, sign, launches, {"axes": np.array(axes)})


def turned(shape, sign, **attributes):
    nodes = [node("Transpose", "x", "turned", **attributes), node("Abs", "turned", "y")]
    return Case(nodes, {"x": shape}, sign=sign)


def depthwise(size, sign, **attributes):
    """Behind a product, which puts the channels innermost."""
    nodes = [
        node("Conv", "x widen", "wide"),
        node("Conv", "wide w", "slid", group=32, pads=[1] * 4, **attributes),
        node("Relu", "slid", "active"),
        node("Transpose", "active", "y", perm=[0, 2, 3, 1]),
    ]
    constants = {"widen": random_array(32, 4, 1, 1), "w": random_array(32, 1, 3, 3)}
    return Case(nodes, {"x": [1, 4, size, size]}, 2, sign, constants)


def norm(shape, sign):
    weights = {"scale": random_array(shape[-1]), "bias": random_array(shape[-1], seed=1)}
    return one("LayerNormalization", shape, sign, constants=weights)


TEAM = r'choose\("team"'
ROWS, LENGTH = ("rows", 13), ("length", 205)

CASES = {
    "map": one("Tanh", [7, 19], r'choose\("threads"'),
    "map_in_vectors": one("Tanh", [64, 40], r"vectorize\("),
    "two_outputs": Case(
        [node("Exp", "x", "e"), node("Neg", "e", "y")], {"x": [ROWS, 12]}, exported=("e",)
    ),
    "transpose": turned([2, 45, 70], r'cache_read\(.*"shared"', perm=[0, 2, 1]),
    "symbolic_transpose": turned([ROWS, LENGTH], r'choose\("square"'),
    "depthwise": depthwise(7, r"compute_inline\(padded", strides=[2, 2]),
    "depthwise_in_runs": depthwise(24, r'"positions", \[1, 2, 4\], 4'),
    "pool": one("MaxPool", [2, 3, ROWS, 21], kernel_shape=[3, 3], strides=[2, 1], pads=[1] * 4),
    "pool_with_indices": one("MaxPool", [1, 3, 9, 8], outputs="y at", kernel_shape=[2, 3]),
    "short_rows": one("Softmax", [70, 10]),
    "softmax": one("Softmax", [19, 200], r'bind\(.*"threadIdx.y"'),
    "one_row": one("Softmax", [1, 1000], r"parts=1\)"),
    "symbolic_softmax": one("LogSoftmax", [ROWS, LENGTH], TEAM),
    "norm": norm([3, 768], r"cache_read\(\["),
    "norm_beyond_registers": one("Softmax", [9, 6001], r"compute_inline\(e\)"),
    "arg_max": one("ArgMax", [5, 333], TEAM, axis=1),
    "global_pool": one("GlobalAveragePool", [2, 5, 9, 7], TEAM),
    "column_sums": reduction("ReduceMean", [130, 77], [0], TEAM),
    "many_column_sums": reduction("ReduceMax", [20, 1100], [0], r'"shared sums", \[0, 1\], 0'),
    "long_row": reduction("ReduceL1", [2, 40001], [1], r"split_sum\(", launches=2),
    "long_columns": reduction("ReduceL2", [4000, 12], [0], r"split_sum\(", launches=2),
    "row_of_any_length": reduction("ReduceMin", [LENGTH], [0], r"split_sum\(", launches=2),
    "scan": one("CumSum", [6, 11, 9], r"reorder\(", constants={"axis": np.array(1)}),
}


def side_by_side(names):
    """One model of these cases, and its inputs."""
    whole, inputs = None, {}
    for name in names:
        model, own = CASES[name].build()
        model = compose.add_prefix(model, f"{name}_")
        inputs |= {f"{name}_{key}": array for key, array in own.items()}
        if whole:
            whole.graph.MergeFrom(model.graph)
        whole = whole or model
    return whole, inputs
