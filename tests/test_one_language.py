"""An expression means the same in a graph function and in a script, and both bound their work."""

import re

import numpy as np
import pytest

from support import assert_close

INPUTS = {
    "x": np.arange(30, dtype=np.float32).reshape(5, 6) / 7 - 1,
    "v": np.float32([1, -2, 0.5, 3, 0.25, 7]),
    "k": np.int8([-128, -7, -1, 3, 5, 127]),
    "u": np.uint8([1, 2, 3, 100, 200, 255]),
    "w": np.float32([2]),
}
HEAD = """
TAPS = [0.5 * i for i in range(3)]
MASK = (1 << 64) - 1
def twice(a): return a * 2
def apply(f, *rest): return f(rest[0]) + len(rest)
def main(x: float32[n, 6], v: float32[6], k: int8[6], u: uint8[6], w: float32[m]):
"""
KINDS = {"graph": "", "script": "    unused = output_tensor((1,))\n"}

# As Python and NumPy have them.
PLAIN = """
    -7 % 3; 2 ** -1; MASK >> 60; n ** 5; 2 ** n; 3 ** x.shape[1]; 10 // n; n or 7; 1 < n < 9
    1.0 // 0.1; n not in (1, 2); x.shape == (n, 6); 1 if "" else 2; divmod(7, 2)[1]; TAPS[2]
    [1, 2, 3, 4, 5, 6, 7][n]; ([1, 2] + [3])[::-1][0]; list(zip([1, 2], reversed([3, 4])))[1][1]
    apply(twice, v, 1, 2); ([twice] + [twice])[1](v); sum([x, v]); v[0] or 2; [1, 2, 3][u[0]]
    x - w; x // 0.1; k // k; k < 300; u == -1; -u; k + u; x @ k; x.T; v.astype("int32")
    sum(x, axis=1); mean(x, -1, keepdims=True); amax(x, axis=0); sum(x); mean(k); expm1(v)
"""
# Where the reference page differs from them.
OWN = {
    "k * x.shape[1]": INPUTS["k"].astype(np.int32) * 6,
    "k + [1, 1, 1, 1, 1, 1]": INPUTS["k"] + np.int8(1),
    "popcount(u)": np.uint8([1, 1, 2, 3, 3, 8]),
    "float32(float16(v / 3))": (INPUTS["v"] / 3).astype(np.float16).astype(np.float32),
    "Clip(v, high=0.5)": np.minimum(INPUTS["v"], 0.5),
    "Concat([v, w], axis=0)": np.concatenate([INPUTS["v"], INPUTS["w"]]),
    "Split(v, num_outputs=2)[1]": INPUTS["v"][3:],
    "ConstantOfShape([n], value=0.5)": np.full(5, 0.5, np.float32),
}


def write(tenon, kind, lines):
    body = "".join(f"    {line}\n" for line in lines)
    (tenon.folder / "program.tns").write_text(HEAD + KINDS[kind] + body)
    return "program.tns"


def numpy_value(expression):
    def total(items, **options):
        return sum(items) if isinstance(items, list) else np.sum(items, **options)

    scope = INPUTS | {"n": 5, "sum": total, "mean": np.mean, "amax": np.amax, "expm1": np.expm1}
    exec(HEAD[: HEAD.index("def main")], scope)
    value = eval(expression, scope)
    return np.asarray(value, np.float32 if type(value) is float else None)


@pytest.mark.parametrize("kind", KINDS)
def test_values(tenon, kind):
    expected = {e.strip(): numpy_value(e.strip()) for e in re.split("[;\n]", PLAIN.strip())} | OWN
    program = write(tenon, kind, [f"return {', '.join(f'({e})' for e in expected)}"])
    outputs = tenon.run(tenon.compile(program, "-O1"), INPUTS)
    for position, (expression, wanted) in enumerate(expected.items()):
        assert_close(outputs[f"output{position}"], wanted, name=expression)


REFUSALS = {
    "keyword": (["return Softmax(x, axsi=1)"], "no parameter `axsi`; it takes x, *, axis"),
    "assertion": (
        ["assert len(v) % 2 or 2.5 > len(v), 'odd {} please'", "return v"],
        "odd {} please",
    ),
    "fraction": (["return Add(k, 0.5)"], "cannot hold 0.5"),
    "power": (["return 2 ** 10 ** 9"], "more than 64 bits"),
    "repeat": (["return len([0] * 10 ** 12)"], "at most 4096 items"),
    "doubling": (["a = [1]", *["a = [a, a]"] * 60, "return a == a"], "parts"),
    "clauses": (["return len([0" + " for i in [1]" * 5000 + "])"], "nested"),
    "choices": (["return " + "1 if v[0] > 0 else " * 1900 + "0"], "nested"),
    "chains": (["return " + "0 < (" * 40 + "n" + ") < 1" * 40], "give it a name"),
}


@pytest.mark.sanitize
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", REFUSALS)
def test_refusals(tenon, kind, name):
    lines, words = REFUSALS[name]
    assert words in tenon.error("opt", write(tenon, kind, lines))


def test_returns_that_double_the_rest_are_refused(tenon):
    lines = [line for i in range(40) for line in (f"if v[0] > {i}:", f"  if v[1] > {i}: return v")]
    assert "parts" in tenon.error("opt", write(tenon, "graph", [*lines, "return v"]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_zero_divisor_among_elements_is_reported(tenon, kind):
    inputs = tenon.save_inputs(INPUTS | {"k": INPUTS["k"] * 0})
    program = write(tenon, kind, ["return u // k"])
    assert "division by zero" in tenon.error("run", program, "--inputs", inputs, "-O0")
