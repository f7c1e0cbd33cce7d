"""`tenon.Graph`."""

import numpy as np
import pytest

import tenon
from support import make_model, node, random_array
from tenon import te


def test_operators_arithmetic_and_constants():
    w = random_array(16, 40)
    wanted_w = w.copy()
    g = tenon.Graph()
    x = g.input("input:0", "float32", ["batch size", 4, 4])
    hidden = g.Relu(g.Reshape(x, [x.shape[0], -1]) @ g.constant(w, "w") + 1)
    w[:] = 0  # the graph has a copy
    left, right = g.Split(hidden, axis=1, num_outputs=2)
    values, unused = g.Split(np.float32([2]) * left, [3, 17], axis=1, results=2)
    assert (str(values.type), unused.dtype, right.shape[1]) == (
        "float32[batch_size, 3]",
        "float32",
        20,
    )
    g.output(values, "top 3")
    g.output(g.exp(-right[:, 1::2].T).astype("float64"))

    module = g.build()
    assert tenon.ir.parse(module.text).text == module.text
    model, given = tenon.compile(module), random_array(5, 4, 4)
    assert [port.name for port in model.outputs] == ["top 3", "output1"]
    assert model.inputs[0].shape[0] == "batch size"
    top, rest = model.run(None, {"input:0": given})
    wanted = np.maximum(given.reshape(5, 16) @ wanted_w + 1, 0)
    np.testing.assert_allclose(top, 2 * wanted[:, :3], atol=1e-5)
    np.testing.assert_allclose(
        rest, np.exp(-wanted[:, 21::2].T).astype("f8"), rtol=1e-4, strict=True
    )


def test_a_large_constant_is_no_text():
    g = tenon.Graph()
    g.output(g.input("x", "float32", [1, 256]) @ random_array(256, 256))
    assert len(g._program().text) < 2000


def test_calls_scripts_expressions_models_and_graphs():
    @tenon.script
    def running(x, start):
        y = tenon.output_tensor(x.shape, x.dtype)
        for i in range(len(x)):
            y[i] = x[i] + (y[i - 1] if i else start)
        return y

    A = te.placeholder((te.var("n"),))
    reverse = te.create_function([A, te.compute(A.shape, lambda i: A[-1 - i])])
    x = np.float32([1, 2, 3])
    net = tenon.import_model(make_model([node("Neg", "x", "y")], {"x": x}, ["y"]))
    inner = tenon.Graph()
    inner.output(inner.input("x", "float32", [None]) * x)
    parsed = tenon.ir.parse("def f(x: float32[n]):\n    return x + 1")

    g = tenon.Graph()
    value = net(x=reverse(running(g.input("x", "float32", [3]), start=10)))
    g.output(g.call(parsed, g.call(inner, value)))
    np.testing.assert_array_equal(tenon.compile(g)(x), -(np.cumsum(x) + 10)[::-1] * x + 1)


def test_branches_and_loops():
    g = tenon.Graph()
    x = g.input("x", "float32", ["n", 2])

    def step(i, total):
        row = x[i] * i
        assert str(row.type) == "float32[2]"
        return g.if_else(i % 2 == 0, lambda: total + row, lambda: total - row)

    def halve(total, steps):
        assert total.shape == (2,)
        return total / 2, steps + 1

    total = g.loop(x.shape[0], step, np.zeros(2, np.float32))
    g.output(g.while_loop(lambda total, _: g.ReduceMax(abs(total)) > 1, halve, total, 0))
    small, steps = tenon.compile(g)(np.float32([[9, 9], [1, 2], [5, 3]]))
    assert (small.tolist(), steps) == ([9 / 16, 4 / 16], 4)


def test_errors_point_at_the_line_that_added_the_binding():
    for add, message in [
        (lambda g, x: g.Conv(x, x, stride=2), "stride"),
        (lambda g, x: g.Rellu(x), "did you mean Relu"),
        (lambda g, x: x @ np.zeros((3, 3), np.float32), "3"),
        (lambda g, x: x + object(), "no equal of a object"),
        (lambda g, x: x if x > 0 else -x, "if_else"),
        (lambda g, x: x + tenon.Graph().input("y", "int8"), "another graph"),
        (lambda g, x: g.if_else(x[0] > 0, lambda: (x, x), lambda: x), "both branches"),
        (
            lambda g, x: [seen := [], g.loop(2, lambda i, v: seen.append(i) or v, x), x + seen[0]],
            "ended",
        ),
    ]:
        g = tenon.Graph()
        with pytest.raises(tenon.Error, match=message) as caught:
            g.output(g.Neg(add(g, g.input("x", "float32", [2]))))
            g.build()
        assert f"{__file__}:{add.__code__.co_firstlineno}:" in str(caught.value)
        assert "lambda g, x:" in str(caught.value)
    with pytest.raises(tenon.InvalidError, match="no output yet"):
        tenon.Graph().build()
