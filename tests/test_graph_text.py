"""Graph functions that are written by hand mean what Python and NumPy make of the same text."""

import re
import textwrap

import numpy as np
import pytest

from support import assert_close, random_array

X = random_array(5, 6)
V = random_array(6, seed=1)
K = np.array([-128, -7, -1, 0, 5, 127], np.int8)
SIGNATURE = "x: float32[n, 6], v: float32[6], k: int8[6]"
NUMPY = {
    "float32": lambda a: np.asarray(a).astype(np.float32),
    "int32": lambda a: np.asarray(a).astype(np.int32),
    "sqrt": np.sqrt,
    "exp": np.exp,
    "select": np.where,
    "max": np.maximum,
    "ceil_div": lambda a, b: -(-a.astype(int) // b).astype(a.dtype),
    "Relu": lambda a: np.maximum(a, 0),
    "Reshape": np.reshape,
    "Clip": lambda a, low=None, high=None: np.clip(a, low, high),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "ReduceSum": lambda a, axes=None, keepdims=1: a.sum(axes and tuple(axes), keepdims=keepdims),
    "const_range": range,
}


def write(tenon, text, name="program.tns"):
    (tenon.folder / name).write_text(textwrap.dedent(text))
    return name


def results(tenon, artifact, inputs):
    outputs = tenon.run(artifact, inputs)
    return [outputs[f"output{i}"] for i in range(len(outputs))]


def check_against_python(tenon, text, *input_sets):
    """Compiles the text, and runs it as Python too, without its annotations."""
    text = textwrap.dedent(text)
    artifact = tenon.compile(write(tenon, text))
    scope = dict(NUMPY)
    exec("from __future__ import annotations\n" + text, scope)
    for inputs in input_sets:
        expected = scope["main"](**{name: array.copy() for name, array in inputs.items()})
        actual = results(tenon, artifact, inputs)
        assert len(actual) == len(expected)
        for position, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
            assert_close(got, np.asarray(wanted), name=f"output{position}")


EXPRESSIONS = """
    Relu(x * 2 - v) / (1 + v * v); x @ x.T; -x ** 2; 2 ** v; x // 0.75; x % 0.75
    k // 3; k // -3; k % 3; k / 2; k + 1; k >> 1; ~k & 15; ceil_div(k, 4); k * v; int32(k) * k
    (x > 0) & (v <= 0.5); x != v; select(x > v, x, 0); max(x, v); sqrt(exp(v)); float32(k) / 255
    x[0]; x[-1, 2]; x[:, 0]; x[None]; x[..., None]; x[1:, ::2]; x[::-1, -2:]; x[:, [4, 0, 4]]
    x[: n // 2]; v[int32(k) % 6]; x * x.shape[1] / len(x); x + float32([1, 2, 3, 4, 5, 6])
    Reshape(x, [n, 2, -1]); Reshape(x, list(x.shape[::-1]) + [1]); Clip(x, high=0.5)
    Concat(*[x * i for i in range(3) if i != 1], axis=1); v / sqrt(4) * (7 // 2) * (1 << 2)
"""


def test_expressions(tenon):
    expressions = [e.strip() for e in re.split("[;\n]", EXPRESSIONS) if e.strip()]
    returned = ", ".join(expressions).replace("sqrt(4)", "4 ** 0.5")
    text = f"def main({SIGNATURE}):\n    n = x.shape[0]\n    return {returned}\n"
    check_against_python(tenon, text, *({"x": x, "v": V, "k": K} for x in (X, X[:1])))


@pytest.mark.sanitize
def test_functions_and_tuples(tenon):
    text = """
        GAIN = 1.5
        STEPS = [1, 2]

        def scaled(a, by=GAIN, bias=None):
            "Generic: read at each call."
            if bias is None:
                return a * by
            return a * by + bias

        def halves(a: float32[rows, 6]):
            return a[:, :3], a[:, 3:]

        def crossed(pair: tuple[float32[m, 3], float32[m, 3]]):
            left, right = pair
            return left * right + pair[-1]

        def power(a, exponent):
            return a if exponent == 1 else a * power(a, exponent - 1)

        def main(x: float32[n, 6], v: float32[6]):
            left, right = halves(Concat(x, x, axis=0))
            for i, step in enumerate(STEPS):
                x += scaled(v, by=step + i, bias=v)
            return scaled(left), crossed((left, right)), crossed(halves(a=x)), power(v, 3)
    """
    check_against_python(tenon, text, {"x": X, "v": V})


def test_branches(tenon):
    text = """
        def pick(x, total):
            if total > 3:
                return x + 1
            x = x * 2
            if total < -3 or x[0, 0] > 0:
                return -x
            return x

        def main(x: float32[n, 6], v: float32[6]):
            total = ReduceSum(x, keepdims=0)
            scale = 1
            if total > 3:
                y = Relu(x)
                scale = v[0]
            elif len(x) > 2:
                y = x - v
            else:
                y, v = x, v * 2
            if x.ndim == 3:
                y = undefined(y)
            return y * scale, v, pick(x, total), (v if total > 0 and len(x) < 5 else -v)
    """
    sets = [{"x": x, "v": V} for x in (abs(X), -abs(X), -abs(X[:2]), X * 0.01, -X[:3] * 0.01)]
    check_against_python(tenon, text, *sets)


def test_loops(tenon):
    text = """
        def main(x: float32[n, 6], v: float32[6], limit: int64[()]):
            a, b = v, v * 0
            for i in range(len(x)):
                a, b = b + x[i], a
            c = v
            for i in range(limit, 0, -2):
                if i == 3:
                    continue
                for j in range(2):
                    c = c * 0.5 + x[0]
                if i < 3:
                    break
                c = c * (i / 8) + i
            d, halvings = abs(x), 0
            while ReduceSum(d) > 1 and v[0] < 9:
                d = d / 2
                halvings += 1
                if halvings >= limit:
                    break
            for i in const_range(2):
                v = Concat(v, v * i, axis=0)
            return a, b, c, d * halvings, halvings, v
    """
    sets = [{"x": X[:n], "v": V, "limit": np.array(k)} for n, k in ((5, 9), (1, 0), (4, 2), (2, 6))]
    check_against_python(tenon, text, *sets)


def test_declarations_scripts_and_compute(tenon):
    text = """
        OFFSETS: float32[2, 1] = [10, 20]

        def shifted(a, by, weights):
            y = output_tensor(a.shape, a.dtype)
            for i in range(a.shape[0]):
                for t in const_range(len(weights)):
                    y[i] += weights[t] * a[(i + by * t) % a.shape[0]]
            return y

        def main(x: float32[n, 6], v: float32[6]):
            total: float32[n] = 1
            total = total + ConstantOfShape([n], value=0.5)
            scale = 2
            outer = compute((n, 6), lambda i, j: total[i] * v[j] * scale + x[i, j])
            return outer, shifted(v, 2, [1, 0.5]) + OFFSETS, shifted(x[:, 0], by=1, weights=[2])
    """
    outer, first, second = results(tenon, tenon.compile(write(tenon, text)), {"x": X, "v": V})
    assert_close(outer, V * 3 + X)
    assert_close(first, V + np.roll(V, -2) / 2 + np.float32([[10], [20]]))
    assert_close(second, X[:, 0] * 2)


GRAPH = "def main(x: float32[n, m]):\n    assert m > 1\n    return x + 1"
SCRIPT = """
    def add(x: float32[n, m]):
        y = output_tensor((n, m))
        for i in range(n):
            for j in range(m):
                y[i, j] = x[i, j] + 1
        return y
"""


@pytest.mark.parametrize("text", [GRAPH, SCRIPT], ids=["graph", "script"])
def test_options_fix_and_narrow_the_sizes_of_an_entry(tenon, text):
    flags = ("--input-shapes", "x:[-1,6]", "--dim", "n=2..5")
    assert "float32[n, 6]" in tenon("inspect", write(tenon, text), *flags).stdout
    artifact = tenon.compile("program.tns", *flags)
    assert_close(tenon.run(artifact, {"x": X})["output0"], X + 1)
    assert "n is 1" in tenon.error("run", artifact, "--inputs", tenon.save_inputs({"x": X[:1]}))
    assert "n, m" in tenon.error("inspect", "program.tns", "--dim", "k=1")


def test_a_failure_of_the_run_names_its_line(tenon):
    artifact = tenon.compile(write(tenon, GRAPH + " + x[3]"))
    for x, place in ((X[:, :1], "program.tns:2:5: `m > 1`"), (X[:2], "program.tns:3")):
        assert place in tenon.error("run", artifact, "--inputs", tenon.save_inputs({"x": x}))


MISTAKES = [
    ("total = x; return totl", "totl", "did you mean total?"),
    ("return Sofmax(x)", "Sofmax", "did you mean Softmax?"),
    ("return sqr(x)", "sqr", "did you mean sqrt?"),
    ("return helpr(x)", "helpr", "did you mean helper?"),
    ("return Softmax(x, axsi=1)", "axsi", "did you mean axis?"),
    ("return Resize(x, size=[1, 1])", "size", "did you mean sizes?"),
    ("return x.shap", "x.shap", "did you mean shape?"),
    ("return helper(x, gian=2)", "gian", "did you mean gain?"),
    ("return helper()", "helper", "`a` is missing"),
    ("return Add(k, 0.5)", "0.5", "int8 cannot hold 0.5"),
    ("return k + 300", "300", "int8 cannot hold 300"),
    ("return x + v[:4]", "x + v", "broadcast"),
    ("return x + [[1, 2], [3]]", "[3]", "a list of 2, like the first"),
    ("return x[0, 0, 0]", "x[0", "too many indices"),
    ("return x[[0], [1]]", "[1]", "GatherND"),
    ("return x * (1 // 0)", "1 //", "division by zero"),
    ("return x * (1 << 70)", "1 <<", "more than 64 bits"),
    ("a, b = x.shape + [1]; return x", "x.shape", "3 values, not 2"),
    ("y: float32[n] = x; return y", "x;", "declared as float32[n], but is float32[n, 6]"),
    ("assert x.ndim == 3, 'needs a batch'; return x", "x.ndim", "needs a batch"),
    ("assert v[0] > 0; return x", "v[0]", "a script can assert"),
    ("if x > 0: x = -x\nreturn x", "x > 0", "Where picks elements"),
    ("if n > 1: y = x\nreturn y + 1", "y + 1", "bound in only one branch"),
    ("if n > 1: x = v\nreturn x + 1", "x + 1", "float32[6] in one branch and float32[n, 6]"),
    ("if n > 1: return x", "if", "both ways must return"),
    ("for i in range(n): v = v[1]\nreturn v", "v[1]", "float32[()] after an iteration"),
    ("for i in range(n): y = v\nreturn y + 1", "y + 1", "bind it before the loop"),
    ("for i in range(n): return v", "for", "a loop cannot return"),
    ("for i in [1, 2]:\n  if v[i] > 0: break\nreturn v", "for", "unrolled"),
    ("break", "break", "outside any loop"),
    ("y: float32[6] = view(v); return y", "view", "must name its `storage`"),
]


@pytest.mark.parametrize("body, culprit, words", MISTAKES, ids=[m[0] for m in MISTAKES])
@pytest.mark.sanitize
def test_mistakes_are_pointed_at(tenon, body, culprit, words):
    text = f"def helper(a, gain=1): return a\ndef main({SIGNATURE}):\n{textwrap.indent(body, '  ')}"
    message = tenon.error("inspect", write(tenon, text))
    line, column = map(int, re.search(r"program\.tns:(\d+):(\d+): ", message).groups())
    assert text.splitlines()[line - 1][column - 1 :].startswith(culprit), message
    assert words in message


@pytest.mark.sanitize
def test_a_recursion_must_end(tenon):
    text = "def f(a): return f(a + 1)\ndef main(x: float32[2]): return f(x)"
    assert "nested too deeply" in tenon.error("inspect", write(tenon, text))
