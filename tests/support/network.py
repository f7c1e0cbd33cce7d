"""A small network that gives nearly every pass something to do."""

import numpy as np

from .models import make_model, node, random_array


def small_network():
    """Returns the model and inputs: convolutions, then attention over their pixels."""
    nodes = [
        node("Pad", "x pads", "padded"),
        node("Conv", "padded w", "conv"),
        node("BatchNormalization", "conv gamma beta mean variance", "normal"),
        node("Relu", "normal", "relu"),
        node("Relu", "normal", "relu_again"),
        node("Sigmoid", "relu_again", "gate"),
        node("Mul", "relu_again gate", "silu"),
        node("Concat", "relu silu", "both", axis=1),
        node("Shape", "both", "leading", end=2),
        node("Concat", "leading rest", "shape", axis=0),
        node("Reshape", "both shape", "flat"),
        node("Transpose", "flat", "tokens", perm=[0, 2, 1]),
        node("Transpose", "u", "turned"),
        node("MatMul", "tokens turned", "queries"),
        node("Transpose", "queries", "keys", perm=[0, 2, 1]),
        node("MatMul", "queries keys", "scores"),
        node("Div", "scores three", "scaled"),
        node("Softmax", "scaled", "weights"),
        node("MatMul", "weights queries", "y"),
    ]
    constants = {
        "pads": np.int64([0, 0, 1, 1, 0, 0, 1, 1]),
        "w": random_array(16, 16, 3, 3) / 12,
        "gamma": random_array(16),
        "beta": random_array(16, seed=1),
        "mean": random_array(16, seed=2),
        "variance": 1 + random_array(16, seed=3) ** 2,
        "rest": np.int64([-1]),
        "u": random_array(19, 32) / 8,
        "three": np.float32(3),
    }
    inputs = {"x": random_array(1, 16, 12, 11)}
    return make_model(nodes, inputs, ["y"], constants), inputs
