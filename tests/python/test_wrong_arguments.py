"""A wrong argument raises tenon.Error, and not whatever Python meets further in."""

import math

import numpy as np
import pytest

import tenon
from tenon import Graph, te

TEXT = "def f(x: float32[1]): return x"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tenon.script(TEXT, specialize=5), "must be a str"),
        (lambda: tenon.script(TEXT + "  # \ud800"), "lone surrogate"),
        (lambda: tenon.ir.parse(TEXT, files=5), "a dict from paths"),
        (lambda: Graph().input(5, "float32"), "must be a str"),
        (lambda: Graph().size("n", low="a"), "low must be an int"),
        (lambda: Graph().loop(3, 5, 1), "must be a function"),
        (lambda: Graph().while_loop(True, abs, 1), "must be a function"),
        (lambda: Graph().if_else(True, 1, 2), "must be a function"),
        (lambda: Graph().constant([[1], [1, 2]]), "makes no array"),
        (lambda: te.compute((1,), 5), "must be a function"),
        (lambda: te.compute((1,), lambda i: ()), "gives no value"),
        (lambda: te.compute((1,), lambda i: math.exp(i)), "has no value yet"),
        (lambda: te.compute((1,), lambda i: np.exp(i)), "NumPy cannot take it"),
        (lambda: np.maximum(Graph().input("x", "float32"), 0), "NumPy cannot take it"),
        (lambda: tenon.Tensor.empty((1,)).__dlpack__(dl_device=1), "dl_device must be a pair"),
        (lambda: tenon.Tensor.empty((1,)).__dlpack__(dl_device=("cpu", 0)), "must be an int"),
        (lambda: tenon.Tensor.empty((1,)).__dlpack__(max_version=1), "must be a pair"),
        (lambda: tenon.script("def f(x): return x.max(0)")(np.eye(2)), r"`amax\(x, axis="),
        (lambda: te.comm_reducer(max, 0), "identity must be a function"),
        (lambda: te.create_function(te.placeholder(1)), "at least one tensor"),
        (lambda: tenon.passes.define_key("a.b", 1, low="a"), "are numbers"),
        (lambda: tenon.DataType(np.floating), "not an element type"),
        (lambda: tenon.Tensor.empty((1,) * 70).numpy(), "at most 64 axes"),
    ],
)
def test_the_error_is_ours(call, message):
    with pytest.raises(tenon.Error, match=message):
        call()


def test_a_masked_array_is_refused_everywhere():
    masked = np.ma.array(np.float32([1]), mask=[True])
    function = tenon.script(TEXT, opt_level=0)
    model, captures = function.compile(), tenon.script(lambda x: x + masked)
    for call in (
        lambda: model(masked),
        lambda: model([masked.reshape(())]),
        lambda: model(masked.filled(), out=masked),
        lambda: function(masked),
        lambda: function.emulate(masked),
        lambda: captures(masked.filled()),
        lambda: captures.emulate(masked.filled()),
        lambda: tenon.from_dlpack(masked),
        lambda: Graph().constant(masked),
    ):
        with pytest.raises(tenon.Error, match=r"filled\("):
            call()
    assert model(masked.filled(7)) == 7


@pytest.mark.parametrize("left", [np.float32(2), np.ones((2, 2), np.float32)])
def test_numpy_still_leaves_its_operators_to_a_value(left):
    x = Graph().input("x", "float32", [2, 2])
    for value in (left + x, left * x, left / x, left**x, left < x, left == x, np.eye(2) @ x):
        assert type(value) is type(x)
