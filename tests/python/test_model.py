"""Loading and running models from Python."""

import numpy as np

import tenon
from support import make_model, node, random_array


def test_run(command):
    x = random_array(3, 5)
    model = tenon.load(command.compile(make_model([node("Relu", "x", "y")], {"x": x}, ["y"])))
    np.testing.assert_array_equal(model(x), np.maximum(x, 0))
    np.testing.assert_array_equal(model.run(None, {"x": x}), [np.maximum(x, 0)])
