"""What people bring to scripts from Python and NumPy: imports, slices, exact integers."""

import math
import textwrap

import numpy as np
import pytest

from support.emulator import emulate

RANDOM = np.random.default_rng(0)


def save(tenon, text):
    path = tenon.folder / "script.tns"
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def check(tenon, text, *cases):
    """Compiles once, and compares each set of inputs with Python running the same text."""
    artifact = tenon.compile(save(tenon, text))
    for inputs in cases:
        expected = emulate(textwrap.dedent(text), inputs)
        for output, wanted in zip(tenon.run(artifact, inputs).values(), expected, strict=True):
            np.testing.assert_allclose(output, wanted, rtol=1e-6, atol=1e-6, strict=True)


def test_python_framing(tenon):
    text = """
    from __future__ import annotations
    import math, numpy as np
    import tenon as tn
    from tenon import (output_tensor, script,)

    @operator
    def Halve(x):
        return np.sqrt(x * x) / 2

    @tn.script
    def first_above(x, limit):
        for i in range(len(x)):
            if x[i] > limit:
                return i
        return -1

    @script
    def main(x: np.float32[n]) -> float32[n]:
        y = tn.output_tensor((n,), np.float32)
        low = high = 0b101
        for i in tn.parallel(n):
            low = math.pi * x[i]
            y[i] = np.maximum(low, high) + first_above(x, 0o10)
        return y

    def entry(x: float32[n]):
        return Halve(main(x))
    """
    x = np.float32([1, 2, 9, 3])
    dump = tenon.folder / "dump.tns"
    tenon("opt", save(tenon, text), "-o", dump)
    wanted = (np.maximum(x * math.pi, 5) + 2) / 2
    np.testing.assert_allclose(tenon.run(dump, {"x": x})["output0"], wanted, rtol=1e-6)


def test_slices_are_numpys_views(tenon):
    text = """
    def main(x: float32[m, 5], k: int64[3]):
        y = output_tensor((m, 5), "float32")
        z = output_tensor((4,), "float32")
        y[...] = x[::-1]
        y[1:] += y[:-1]
        y[:, 0] = 7
        y[..., 3:] *= [2, -1]
        y.T[1] -= x[:, -1]
        for i in parallel(m):
            y[i, 4::-2] += x[i, 1:4]
        column = y[:, 2]
        column[k[0] : k[1]] = 1
        y += x[:, :1]
        z[0] = sum(x[:, 1][k[0] : k[1] : 2])
        z[1] = len(x[k[1] : k[2] : -3])
        for v in x[-2:, 0]:
            z[2:] += v
        return y, z
    """
    cases = [(7, [1, 6, -100]), (7, [-3, 2**63 - 1, 0]), (1, [-(2**63), -1, 5]), (0, [0, 1, 2])]
    check(
        tenon,
        text,
        *({"x": RANDOM.standard_normal((m, 5), "f"), "k": np.int64(k)} for m, k in cases),
    )


def test_a_counter_outlives_its_loop(tenon):
    text = """
    WEIGHTS = [[1, 0, -1], [2, 0.5, -2]]
    def main(x: int32[n]):
        y = output_tensor((3,), "float32")
        j = -1
        for j in range(2, n, 2):
            y[0] += WEIGHTS[x[j] % 2][x[j] % 3]
        for i in range(n):
            if x[i] > 5:
                break
        y[1], y[2] = i, j
        return y
    """
    check(tenon, text, {"x": np.int32([1, 2, 3, 9, 4, 0, 5])}, {"x": np.int32([1])})
    empty = tenon.save_inputs({"x": np.int32([])})
    message = tenon.error("run", save(tenon, text), "--inputs", empty)
    assert "script.tns:7:9: `i` has no value, since its loop did not run" in message


def test_a_stride_that_an_outer_loop_doubles_is_no_race(tenon):
    text = """
    def hadamard(x: float32[n]):
        y = output_tensor((n,), "float32")
        y[:] = x
        h = 1
        while h < n:
            for b in parallel(0, n, 2 * h):
                for j in range(b, b + h):
                    y[j], y[j + h] = y[j] + y[j + h], y[j] - y[j + h]
            h *= 2
        return y
    """
    check(tenon, text, {"x": RANDOM.standard_normal(32, "f")})


def test_derived_functions(tenon):
    unary = [
        "exp2",
        "log2",
        "log10",
        "tan",
        "asin",
        "acos",
        "sinh",
        "cosh",
        "sign",
        "trunc",
        "isfinite",
    ]
    binary = ["atan2", "hypot", "minimum", "maximum"]
    calls = [f"{name}(a[i])" for name in unary] + [f"{name}(a[i], b[i])" for name in binary]
    text = f"""
    def main(a: float64[n], b: float64[n]):
        return compute((n, {len(calls)}), lambda i, k: [{", ".join(calls)}][k])
    """
    values = [0.0, -0.0, 1, -1, 0.3, -2.5, 8, 1000, 2.0**29, 1e-20, np.inf, -np.inf, np.nan]
    a, b = (grid.ravel() for grid in np.meshgrid(values, values[:6] + values[-3:-1]))
    output = tenon.run(save(tenon, text), {"a": a, "b": b})["output0"].T
    with np.errstate(all="ignore"):
        wanted = [getattr(np, name)(a) for name in unary]
        wanted += [getattr(np, name)(a, b) for name in binary]
    for name, row, reference in zip(unary + binary, output, wanted, strict=True):
        np.testing.assert_allclose(row, reference, rtol=1e-14, err_msg=name)
    assert (output[1, 6], output[2, 7], output[1, 8]) == (3, 3, 29)


OVERFLOWS = """
def main(x: uint8[n], k: int64, what: int32):
    y = output_tensor((1,), "int64")
    v, p, q = int(k), 1, 1
    if what == 0:
        y[0] = x[v * 4]
    elif what == 1:
        y[0] = x[v + 1]
    elif what == 2:
        for i in range(v):
            p *= i + 1
        y[0] = p
    elif what == 3:
        for i in range(v):
            p, q = q, p + q
        y[0] = q
    elif what == 4:
        y[0] = 1 << v
    elif what == 5:
        y[0] = 10**v
    elif what == 6:
        y[0] = -v
    elif v >= 0 and v * 4 <= n:
        y[0] = x[v]
    return y
"""


def test_pythons_integers_never_wrap(tenon):
    artifact = tenon.compile(save(tenon, OVERFLOWS))
    cases = [  # a value that fits, with its result; one that does not, with its place
        (1, 4, 2**62 + 2**61, "5:18"),
        (-2, 7, 2**63 - 1, "7:18"),
        (20, math.factorial(20), 21, "10:13"),
        (90, 7540113804746346429, 91, "14:23"),
        (62, 2**62, 63, "17:16"),
        (18, 10**18, 19, "19:16"),
        (2**63 - 1, 1 - 2**63, -(2**63), "21:16"),
        (1, 1, 2**62, "22:21"),
    ]
    for what, (good, result, bad, place) in enumerate(cases):
        inputs = {"x": np.arange(8, dtype=np.uint8), "what": np.array(what, np.int32)}
        assert tenon.run(artifact, {**inputs, "k": np.array(good)})["output0"][0] == result
        saved = tenon.save_inputs({**inputs, "k": np.array(bad)})
        message = tenon.error("run", artifact, "--inputs", saved)
        assert f"script.tns:{place}: this integer needs more than 64 bits" in message


def test_masked_integers_wrap_as_in_pythons_hashes(tenon):
    text = """
    MASK = (1 << 64) - 1
    def main(x: uint32[n]):
        y = output_tensor((4, n), "uint64")
        state = 1
        for i in range(n):
            k = (int(x[i]) * 0xCC9E2D51) & 0xFFFFFFFF
            y[0, i] = (k << 45 | k >> 19) * 0x1B873593 % 2**32
            state = (state * 6364136223846793005 + i) & MASK
            y[1, i] = state
            y[2, i] = (i * 6364136223846793005 - k * k) % 2**64
            y[3, i] = (k * k + 1) % 2**63
        return y
    """
    x = RANDOM.integers(0, 2**32, 40, dtype=np.uint32)
    (wanted,) = emulate(textwrap.dedent(text), {"x": x})
    np.testing.assert_array_equal(tenon.run(save(tenon, text), {"x": x})["output0"], wanted)


def test_an_int64_wraps_although_it_was_pythons_integer(tenon):
    text = """
    def wraps(x: int64[n]):
        y = output_tensor((n,), "bool")
        for i in range(n):
            v = int(x[i])
            y[i] = int64(v) + 5 < int64(v)
        return y
    """
    outputs = tenon.run(save(tenon, text), {"x": np.int64([2**63 - 1, 7])})
    assert outputs["output0"].tolist() == [True, False]


def test_a_loop_over_elements_is_a_script_although_it_stores_none(tenon):
    text = """
    def main(x: uint8[n], key: uint8):
        bits = sum(popcount(v) for v in x)
        for i in range(len(x)):
            if x[i] == key:
                return i, bits
        return -1, bits
    """
    inputs = {"x": np.uint8([255, 7, 3]), "key": np.array(3, np.uint8)}
    assert list(tenon.run(save(tenon, text), inputs).values()) == [2, 13]


def test_sizes_and_counts_are_not_checked_for_overflow(tenon):
    text = """
    def main(x: float32[a, b, c], k: int32[c]):
        y = output_tensor((a * b * c,), "int64")
        count, total = 0, 0
        for i in range(a):
            for j in range(b):
                for m in range(c):
                    y[(i * b + j) * c + m] = int(k[m]) * 3 + (1 << m % 32) + int(j * 0.5) + 1
                    count += x[i, j, m] > 0
                    total += int(k[m])
        return y, count, total
    """
    assert "64 bits" not in tenon("opt", save(tenon, text)).stdout


SCRIPT = "def main(x: float32[n]):\n    y = output_tensor((n,))\n    y[0] = 1\n    return y\n"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("def", "import torch\ndef", "1:8: only tenon, numpy and math"),
        ("def", "from numpy import *\ndef", "1:6: write `import numpy as np`"),
        ("def", "import numpy as np\nZ = np.zeros(3)\ndef", "2:5: the language has no `np.zeros`"),
        ("def", "import numpy as np\nZ = np.max([1, 2], 0)\ndef", "write `amax(x)`"),
        ("def", "@njit\ndef", "1:2: expected `@script`"),
        ("def", 'if __name__ == "__main__": print(f"{1}")\ndef', "1:4: only Python can run"),
        ("[n]", "[:]", "1:21: give this extent a name"),
        ("]):", "]) -> int32[n]:", "1:28: the function gives a tensor of float32[n]"),
        ("y[0] = 1", "assert (n > 1, 'short')", "3:12: a tuple is always true"),
        ("y[0] = 1", "y[0] = x.max()", "3:12: `max` is no method; write `max(x)`"),
        ("y[0] = 1", "for i in prange(n): pass", "write `parallel`"),
        ("y[0] = 1", "for i in parallel(n): y[int(x[i])] = 1", "write `y[index(x[i])]`"),
        ("y[0] = 1", "t = allocate(2); t[:] = [1, 2, 3]", "3 values do not fit 2 places"),
        ("y[0] = 1", "y[0] = x[[0]]", "3:14: a list picks no rows"),
        (
            "y[0] = 1",
            "s = 0\n    for i in parallel(n): s = s + 1",
            "4:31: `s` is set by iterations",
        ),
        ("return y", "return y\nwith schedule(main): a, b = split(i, 2)", "a step gives no value"),
        ("y[0] = 1", "y[:] = [[1]]", "cannot hold a list"),
        ("return y", "return y[: int(x[0])]", "length varies at run time"),
        ("y[0] = 1", "t = Relu(x[: int(x[0])])", "length varies at run time"),
    ],
)
def test_refusals_give_the_way_out(tenon, old, new, complaint):
    assert complaint in tenon.error("run", save(tenon, SCRIPT.replace(old, new)))
