"""Operators on stacks of matrices."""

import numpy as np

from support import random_array

from .cases import Constant, case, run_reference


def cases():
    yield case("Det", random_array(5, 7, 19, 19) / 3)
    yield case("Det", np.float32([[[0, 2], [3, 0]], [[0, 1], [0, 2]], [[1, 2], [2, 4]]]))

    generator = np.random.default_rng(0)
    newest = {"opset": 29, "reference": run_reference}
    x, groups = random_array(53, 37), generator.choice([0, 0, 0, 1, 3, 4], (53, 2))
    yield case("GroupedMatMul", x, Constant(random_array(5, 37, 43)), groups, **newest)
    weights, bias = random_array(5, 43, 37), random_array(5, 43)
    yield case("GroupedMatMul", x, weights, np.int32(groups), bias, transB=1, **newest)
    yield case("GroupedMatMul", x[:1], weights, groups[:1], transB=1, **newest)
