"""Tensor expressions."""

import runpy

import numpy as np
import pytest

import tenon
from support import ROOT, random_array
from tenon import te


def check(function, inputs, *wanted):
    for results in (function(*inputs), function.emulate(*inputs)):
        for result, one in zip(results if len(wanted) > 1 else [results], wanted, strict=True):
            np.testing.assert_allclose(result, one, rtol=1e-4, atol=1e-5, strict=True)


def test_a_matmul_gets_the_trace_of_the_operator():
    A, B = te.placeholder((64, 96), name="A"), te.placeholder((96, 128), name="B")
    k = te.reduce_axis((0, 96), "k")
    C = te.compute((64, 128), lambda i, j: te.sum(A[i, k] * B[k, j], axis=k), name="C")
    operator = tenon.script("def f(a: float32[64, 96], b: float32[96, 128]):\n    return a @ b")

    def choices(function):
        lines = function.source(stage="trace").splitlines()
        return [line.partition("choose(")[2] for line in lines if "choose(" in line]

    assert choices(te.create_function([A, B, C])) == choices(operator) != []


def test_stages_outputs_and_symbolic_shapes():
    m, n, scale = te.var("m"), te.var("n"), te.var("scale", "float32")
    X = te.placeholder((m, n), name="X")
    padded = te.compute(
        (m, n + 2), lambda i, j: te.if_then_else(te.all(j >= 1, j <= n), X[i][j - 1], 0.0)
    )
    r, k = te.reduce_axis(3), te.reduce_axis((0, n))
    blur = te.compute(X.shape, lambda i, j: te.sum(padded[i, j + r], axis=r) * scale, name="blur")
    top = te.compute((m,), lambda i: te.max(blur(i, k), axis=k, where=k > 0), name="top")
    low, level = te.compute(
        X.shape, lambda *i: (te.min(te.exp(X[i]), 1), (X[i] * 9).astype("int8") // 2)
    )
    total = te.compute((), lambda: te.sum(level[0, k], axis=[k]))
    assert (top.dtype, level.dtype, total.dtype) == ("float32", "int8", "int32")

    x = random_array(3, 5)
    wide = np.pad(x, [(0, 0), (1, 1)])
    blurred = (wide[:, :-2] + wide[:, 1:-1] + wide[:, 2:]) * np.float32(0.5)
    wanted = (
        blurred[:, 1:].max(1),
        np.minimum(np.exp(x), 1),
        np.int32((np.int8(x[0] * 9) // 2).sum()),
    )
    check(te.create_function([X, scale, top, low, total]), [x, 0.5], *wanted)


def test_a_reducer_of_two_values():
    argmax = te.comm_reducer(
        lambda x, y: (te.if_then_else(x[1] >= y[1], x[0], y[0]), te.max(x[1], y[1])),
        lambda index, value: (te.const(-1, index), te.min_value(value)),
    )
    X, k = te.placeholder((4, 9)), te.reduce_axis(9)
    where, most = te.compute((4,), lambda i: argmax((k, X[i, k]), axis=k))
    x = random_array(4, 9)
    check(te.create_function([X, where, most]), [x], x.argmax(1), x.max(1))
    with pytest.raises(tenon.Error, match="the whole of a `compute`"):
        te.compute((4,), lambda i: argmax((k, X[i, k]), axis=k)[0] + 1)


def test_names_are_kept_or_made_safe():
    n = te.var("for")
    inputs = [te.placeholder((n,), name=name) for name in ("x", "x", 'a"\n:0', "exp", "2", "é")]
    y = te.compute((n,), lambda x: te.exp(sum(t[x] for t in inputs)), name="range")
    function = te.create_function([*inputs, y], name="my kernel")
    names = [value.name for value in function.module().graphs[-1].parameters]
    assert names == ["x", "x_2", "a___0", "exp_2", "v2", "_"]
    x = random_array(3)
    np.testing.assert_allclose(function.emulate(*[x] * 6), np.exp(6 * x), rtol=1e-5)


def test_shared_parts_and_long_chains_stay_small():
    X = te.placeholder((3,))

    def iterated(v):
        for _ in range(1100):
            v = v * v * 0.25 + 0.5
        return v

    function, x = (
        te.create_function([X, te.compute((3,), lambda i: iterated(X[i]))]),
        np.float32([0, 1, 2]),
    )
    np.testing.assert_allclose(function.emulate(x), iterated(x), rtol=1e-5)


def test_errors_point_at_the_python():
    X, n, k = te.placeholder((4, 4), name="X"), te.var("n"), te.reduce_axis(4)
    for make, message in [
        (lambda: te.compute((4,), lambda i: X[i, 0] if i > 0 else 0), "te.if_then_else"),
        (lambda: te.compute((4,), lambda i: X[i] + 1), "an index for each axis"),
        (lambda: te.compute((4,), lambda i: X[i, i, i]), "rank 2"),
        (lambda: te.compute((4,), lambda i: X[i, i / 2]), "expected an integer"),
        (lambda: te.compute((4,), lambda i: X[i, k]), "`k` is not defined"),
        (lambda: te.compute((4,), lambda i, j: X[i, j]), "the function takes 2"),
        (lambda: te.create_function([te.compute((4,), lambda i: X[i, i])]), "`X` is read"),
        (lambda: te.create_function([X, te.compute((n,), lambda i: i)]), "`n` is used"),
    ]:
        with pytest.raises(tenon.Error, match=message) as caught:
            make()
        assert f"{__file__}:{make.__code__.co_firstlineno}:" in str(caught.value)
        assert "(lambda: te." in str(caught.value)


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("rms_norm", "vectorize(k)"),
        pytest.param("matmul", "cache_write(", marks=pytest.mark.slow),
        pytest.param("ensemble", "read: [2 8 2 6 6 7 1 9]", marks=pytest.mark.slow),
    ],
)
def test_example(name, printed, capsys):
    runpy.run_path(str(ROOT / f"examples/python/{name}.py"))
    assert printed in capsys.readouterr().out


def test_a_narrower_type_applies_to_the_total_and_not_to_each_step():
    A, k = te.placeholder((6,)), te.reduce_axis(6)
    total = te.compute((1,), lambda i: te.sum(A[k], k), dtype="int32")
    assert te.create_function([A, total])(np.full(6, 0.5, np.float32)).tolist() == [3]
