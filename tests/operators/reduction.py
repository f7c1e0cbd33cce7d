"""Reductions and scans, along constant axes and along those that the run names."""

import numpy as np

from support import random_array

from .cases import Constant, case, run_reference

REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"


def cases():
    x = random_array(5, 83, 149)
    near_one = 1 + np.tanh(x) / 50
    for number, name in enumerate(REDUCTIONS.split()):
        axes = [[2], [1], [0, -1]][number % 3]
        yield case(f"Reduce{name}", near_one, Constant(axes), keepdims=number % 2)
        yield case(f"Reduce{name}", near_one[0, :3, :5], axes=[-1], opset=11)
    yield case("ReduceSum", x, np.int64([-1]), keepdims=0)
    yield case("ReduceLogSumExp", x, np.int64([1, 0]))

    steps = np.rint(x)  # with ties
    yield case("ArgMax", steps, axis=2, select_last_index=1)
    yield case("ArgMin", steps, axis=1, keepdims=0)
    yield case("Hardmax", steps)
    yield from (case(name, steps[:2, :3, :5], opset=11) for name in ("ArgMax", "ArgMin", "Hardmax"))

    newest = {"opset": 29, "reference": run_reference}
    yield case("CumSum", x, Constant(0), exclusive=1)
    yield case("CumSum", x, np.int32(-2), reverse=1)
    yield case("CumProd", near_one, Constant(2), **newest)
    yield case("LogCumSumExp", x * 40, axis=1, **newest)
