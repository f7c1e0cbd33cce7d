"""Scripts, through the command: against Python running the same text, or against NumPy."""

import textwrap

import numpy as np
import pytest

from support.emulator import emulate

RANDOM = np.random.default_rng(0)


def reals(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def integers(dtype, low, high, *shape):
    return RANDOM.integers(low, high, shape, dtype=dtype)


def save(tenon, text):
    path = tenon.folder / "script.tns"
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def run(tenon, text, **inputs):
    outputs = tenon.run(save(tenon, text), inputs)
    return [outputs[f"output{position}"] for position in range(len(outputs))]


def assert_same(outputs, expected):
    for output, wanted in zip(outputs, map(np.asarray, expected), strict=True):
        assert (output.dtype, output.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(output, wanted, rtol=2e-5, atol=2e-6)
        else:
            np.testing.assert_array_equal(output, wanted)


def check(tenon, text, **inputs):
    assert_same(run(tenon, text, **inputs), emulate(textwrap.dedent(text), inputs))


def test_loops(tenon):
    text = """
    TILE = 2 * 2
    def loops(x: float32[n, TILE]):
        '''Every kind of loop.'''
        y = output_tensor((7, n + 1), "float32")
        weights = [0.5, -1, 2, 4]
        for i in parallel(n):
            for j in const_range(len(weights)):
                y[0, i] += weights[j] * x[i, j]
            for j in unroll(1, TILE):
                y[1, i] += x[i, j] * weights[j]
        for i in vectorize(n):
            y[2, i + 1] = x[i, -1] + i
        for b in bind("blockIdx.x", ceil_div(n, 4)):
            for t in bind("threadIdx.x", 4):
                if likely(b * 4 + t < n):
                    y[3, b * 4 + t] = x[b * 4 + t, t]
        for i in range(n - 1, -1, -3):
            y[4, i] = y[4, i + 1] + x[i - 1, 0]
        for i in range(n + 5, n):
            y[4, i] = 1
        for i, row in enumerate(x):
            for w, j in zip(weights, reversed(range(3))):
                y[5, i] += w * row[j]
        for j in const_range(TILE):
            if x[0, j] > x[1, j]:
                break
            y[6, j] = 1
        return y
    """
    check(tenon, text, x=reals(19, 4))


def test_scalars_and_control(tenon):
    text = """
    def find(x, key):
        for i in range(len(x)):
            if x[i] == key:
                return i
        return -1

    def sign(v):
        if v > 0:
            return 1
        elif v < 0:
            return -1
        return 0

    def gcd(a, b):
        while b:
            a, b = b, a % b
        return a

    def main(x: int32[n], v: float32[n], eps: float32, rounds: int32):
        y = output_tensor((4, n), "int32")
        z = output_tensor((n,), "float32")
        acc = 0
        for i in range(n):
            acc += v[i]
            if v[i] > 0.5:
                scale = 2
            elif -0.5 <= v[i] <= 0.5:
                scale = v[i]
            else:
                continue
            z[i] = acc * scale + eps
        for i in range(n):
            steps, k = 0, x[i]
            while True:
                if k <= 1 or steps >= rounds:
                    break
                k = k // 2 if k % 2 == 0 else 3 * k + 1
                steps += 1
            y[0, i] = steps
            y[1, i] = find(x, i)
            y[2, i] = sign(v[i]) * gcd(x[i], 12)
            y[3, i] = i + 1 < n and x[i + 1] > 9 or not x[i]
        return y, z, acc
    """
    x = integers(np.int32, 0, 30, 23)
    check(tenon, text, x=x, v=reals(23), eps=np.array(0.25, "f"), rounds=np.array(12, "i"))


FUNCTIONS = """
    def functions(x: float32[n], k: int32[n]):
        y = output_tensor((n, 12), "float32")
        z = output_tensor((n, 7), "int32")
        for i in range(n):
            v, p = x[i], abs(x[i]) + 0.5
            values = [exp(v), log(p), sqrt(p), rsqrt(p), sigmoid(v), tanh(v), erf(v), power(p, v),
                      round(v * 4), min(v, 0.25, -v), v // 0.3, k[i] / 4 + i / n]
            whole = [popcount(k[i]), ceil_div(k[i], 7), max(k[i], -3), k[i] // -7, k[i] % 7,
                     k[i] ** (i % 4), k[i] >> i << 2]
            for j in const_range(12):
                y[i, j] = values[j]
            for j in const_range(7):
                z[i, j] = whole[j]
        return y, z
"""


def test_functions(tenon):
    check(tenon, FUNCTIONS, x=reals(17), k=integers(np.int32, -99, 99, 17))


@pytest.mark.sanitize
def test_functions_without_the_emulator(tenon):
    """A build with sanitizers has no Python package."""
    x, k = reals(17), integers(np.int32, -99, 99, 17)
    y, z = run(tenon, FUNCTIONS, x=x, k=k)
    assert_same([y[:, 0], z[:, 3]], [np.exp(x), k // -7])


def test_generic_calls(tenon):
    text = """
    def blur(x, taps, scale=1, *, bias=None):
        m, n = x.shape
        y = output_tensor(x.shape[:-1] + (n - len(taps) + 1,), x.dtype)
        for i in range(m):
            for j in range(y.shape[-1]):
                for k in const_range(len(taps)):
                    y[i, j] += taps[k] * x[i, j + k] * scale
                if bias is not None:
                    y[i, j] += bias[i]
                if x.ndim == 3 or x.dtype == "int8":
                    y[i, j] = x[i, j, 0]
        return y

    def clear(row):
        row[0] = 0

    def main(x: float32[m, n], k: int16[m, n], b: float32[m]):
        total = allocate((2, 3), "int16", "local")
        smooth = blur(blur(x, [0.25, 0.5, 0.25]), (1, -1), bias=b, scale=3)
        edges = blur(k, [1, -2, 1])
        for i in range(m):
            total[i % 2, 1] += edges[i, 0]
            clear(edges[i])
        return smooth, edges, total, x
    """
    check(tenon, text, x=reals(5, 21), k=integers(np.int16, -99, 99, 5, 21), b=reals(5))


def test_tensor_expressions(tenon):
    text = """
    def main(a: float32[m, K], b: float32[K, n]):
        s = compute((m, n), lambda i, j: sum(a[i, k] * b[k, j] for k in range(K)))
        p = Softmax(s * 0.5, axis=-1)
        y = output_tensor((m, 3), "float32")
        for i in range(m):
            y[i, 0] = max(p[i, j] for j in range(n))
            y[i, 1] = min(s[i, j] for j in range(n) if j != 2) + sum(a[i])
            y[i, 2] = sum(ReduceMax(Relu(s[i]), [0])) + any(v > 2 for v in a[i])
        return y, Reshape(p @ Transpose(b), [-1])
    """
    a, b = reals(9, 20), reals(20, 37)
    s = a @ b
    p = np.exp(s / 2) / np.exp(s / 2).sum(1, keepdims=True)
    least, most = np.delete(s, 2, 1).min(1), s.clip(0).max(1)
    y = np.stack([p.max(1), least + a.sum(1), most + (a > 2).any(1)], 1)
    assert_same(run(tenon, text, a=a, b=b), [y, (p @ b.T).ravel()])


def test_promotion_and_casts(tenon):
    text = """
    def main(p: uint8[n], q: int8[n], f: float32[n], u: uint64[n]):
        y = output_tensor((n, 9), "int64")
        total = 0
        h = 0xCBF29CE484222325
        for i in range(n):
            total += p[i]
            h = (h ^ p[i]) * 0x100000001B3 & (1 << 64) - 1
            y[i, 0] = p[i] + 200
            y[i, 1] = p[i] + q[i]
            y[i, 2] = p[i] * n
            y[i, 3] = int8(p[i]) + uint8(-1)
            y[i, 4] = int8(f[i])
            y[i, 5] = (q[i] < u[i]) + 2 * (p[i] < 300) + 4 * (u[i] > -1)
            y[i, 6] = (f[i] > 0) - (f[i] < 0)
            y[i, 7] = float16(2049 + i * 0) + (f[i] < inf("float32")) * (f[i] > ninf(f.dtype))
            y[i, 8] = int32(div(q[i], 2)) + 1000 * int(inf("int8"))
        return y, total, h, compute((n,), lambda i: p[i] / 2), compute((n,), lambda i: f[i] * 0.5)
    """
    p, q = np.array([255, 100, 7, 0], np.uint8), np.array([-127, 127, -1, 5], np.int8)
    f, u = np.array([1e9, -1e9, np.nan, -2.9], "f"), np.array([0, 2**63, 1, 5], np.uint64)
    y = [
        [199, 128, 1020, 254, 127, 7, 1, 2048, 126937],
        [44, 227, 400, 355, -128, 7, -1, 2048, 127063],
        [207, 6, 28, 262, 0, 7, 0, 2048, 127000],
        [200, 5, 0, 255, -2, 6, -1, 2048, 127002],
    ]
    h = 0xCBF29CE484222325
    for byte in p.tolist():
        h = (h ^ byte) * 0x100000001B3 % 2**64
    assert_same(
        run(tenon, text, p=p, q=q, f=f, u=u), [y, np.int32(362), np.uint64(h), p / 2, f / 2]
    )


def test_tables_and_output_parameters(tenon):
    squares = [i * i for i in range(256)]
    text = f"""
    SQUARES = {squares}
    LEVELS: float32[4] = constant([0.5, 1, 2, 4])

    def scale(x: float32[2 * half], y: output(float32[half])):
        for i in range(half):
            y[i] += x[2 * i + 1] * LEVELS[i % 4]

    def main(k: uint8[n], x: float32[10], y: output(int32[n]), z: output(float32[5])):
        scale(x, z)
        for i in range(n):
            y[i] = SQUARES[k[i]] - SQUARES[-1 - i]
    """
    k, x = integers(np.uint8, 0, 256, 20), reals(10)
    y = k.astype(np.int32) ** 2 - np.int32(squares[:-21:-1])
    assert_same(run(tenon, text, k=k, x=x), [y, x[1::2] * np.float32([0.5, 1, 2, 4, 0.5])])


def test_atomics(tenon):
    text = """
    def main(x: int32[n]):
        counts = output_tensor((16,), "int32")
        kept = output_tensor((n,), "int32")
        used = allocate((), "int32")
        for i in parallel(n):
            atomic_add(counts[x[i]], 1)
        for i in range(n):
            if x[i] > 7:
                kept[atomic_add(used[()], 1)] = x[i]
        return counts, kept, max_num_threads() > 0
    """
    x = integers(np.int32, 0, 16, 50_000)
    kept = np.concatenate([x[x > 7], 0 * x[x <= 7]])
    assert_same(run(tenon, text, x=x), [np.bincount(x).astype(np.int32), kept, True])


def test_what_keeps_iterations_apart_is_checked(tenon):
    text = """
    def main(x: int32[n], start: int32):
        kept = output_tensor((n,), "int32")
        spread = output_tensor((n, 2), "int32")
        used = allocate((), "int32")
        used[()] = start
        for i in parallel(n):
            kept[atomic_add(used[()], 1)] = x[i]
            at = int32(i) * 2**24
            if 0 <= at < 2 * n:
                spread[at // 2, at % 2] += 1
        return kept, spread
    """
    artifact = tenon.compile(save(tenon, text))
    x = np.arange(100, dtype=np.int32)
    kept, spread = tenon.run(artifact, {"x": x, "start": np.int32(0)}).values()
    assert (np.sort(kept) == x).all()
    assert spread.sum() == 1
    for size, start, complaint in [(100, -2, "the counter `used` is -"), (300, 0, "may wrap")]:
        inputs = tenon.save_inputs({"x": np.zeros(size, np.int32), "start": np.int32(start)})
        assert complaint in tenon.error("run", artifact, "--inputs", inputs)


FAULTS = """
def main(x: float32[n], k: int32[m], what: int32):
    y = output_tensor((m,), "float32")
    assert m < 100, message("{} is too many", m)
    for i in range(m):
        if what == 0:
            y[i] = x[k[i]]
        elif what == 1:
            y[k[i]] += 1
        elif what == 2:
            y[i] = 7 // k[i]
        elif what == 3:
            assert k[i] > 0, message("k holds {}", k[i])
        elif what == 4:
            y[i] = 1 << k[i]
        elif what == 5:
            j = 0
            while x[j] != 42:
                j += 1
        elif what == 6:
            y[i] = x[n]
    return y
"""


def test_faults_give_their_line(tenon):
    artifact = tenon.compile(save(tenon, FAULTS))

    def fault(what, n, *k):
        inputs = {"x": reals(n), "k": np.array(k, np.int32), "what": np.array(what, np.int32)}
        return tenon.error("run", artifact, "--inputs", tenon.save_inputs(inputs))

    assert "script.tns:6:22: index 3 is out of range for `x`, of size 3" in fault(0, 3, -3, 3)
    assert "script.tns:6:22: index -4 is out of range for `x`, of size 3" in fault(0, 3, -4)
    assert "script.tns:6:22: index 0 is out of range for `x`, of size 0" in fault(0, 0, 0)
    assert ":8:15: index 2000000000 is out of range for `y`, of size 1" in fault(1, 3, 2 * 10**9)
    assert "script.tns:10:20: division by zero" in fault(2, 3, 1, 0)
    assert "script.tns:12:13: k holds -5" in fault(3, 3, 1, -5)
    assert "script.tns:14:20: a shift by -1" in fault(4, 3, -1)
    assert "script.tns:17:21: index 3 is out of range" in fault(5, 3, 0)
    assert "script.tns:20:22: index 3 is out of range" in fault(6, 3, 0)
    assert "script.tns:3:5: 100 is too many" in fault(7, 3, *range(100))


def test_an_operator_checks_its_indices_along_an_axis_of_one(tenon):
    text = """
    def main(x: float32[1], k: int64[3]):
        y = output_tensor((3,), "float32")
        return Gather(x, k) + y
    """
    inputs = tenon.save_inputs({"x": reals(1), "k": np.int64([0, 1, -1])})
    message = tenon.error("run", save(tenon, text), "--inputs", inputs)
    assert "script.tns:3:12: Gather: the index 1 is outside axis 0" in message


def test_affine_indices_become_requirements(tenon):
    text = """
    def main(x: float32[n], w: float32[m], rows: float32[r]):
        y = output_tensor((r, m), "float32")
        for i in range(r):
            for j in range(m):
                y[i, j] = x[2 * j + 1] * w[j]
        return y
    """
    script = save(tenon, text)
    assert "check" not in tenon("opt", script).stdout
    artifact, x, w = tenon.compile(script), reals(8), reals(4)
    assert_same(tenon.run(artifact, {"x": x, "w": w, "rows": reals(1)}).values(), [[x[1::2] * w]])
    assert tenon.run(artifact, {"x": x[:0], "w": w, "rows": reals(0)})["output0"].shape == (0, 4)
    short = tenon.save_inputs({"x": x[:7], "w": w, "rows": reals(1)})
    message = tenon.error("run", artifact, "--inputs", short)
    assert "script.tns:5:25: index 7 is out of range for `x`, of size 7" in message


@pytest.mark.parametrize("size", ["n", "4"])
def test_an_index_that_surely_fails_is_reported_at_run_time(tenon, size):
    text = f"""
    def main(a: float32[{size}]):
        y = output_tensor(a.shape, "float32")
        for i in range(len(a)):
            y[i] = a[i + 1]
        return y
    """
    artifact = tenon.compile(save(tenon, text))
    message = tenon.error("run", artifact, "--inputs", tenon.save_inputs({"a": reals(4)}))
    assert "script.tns:4:18: index 4 is out of range for `a`, of size 4" in message


# The body of a function of `x: float32[n]` and `k: int8[n]`, with the output `y`; the place of the
# caret, counting from the body; and the complaint.
MISTAKES = [
    ("for i in parallel(n): y[k[i]] += 1", "1:1", "`atomic_add`"),
    ("for i in vectorize(1, n): y[i] = y[i - 1]", "1:1", "`rfactor`"),
    ('for i in bind("threadIdx.x", n): y[0] = x[i]', "1:1", "`atomic_add`"),
    ("s = 0\nfor i in parallel(n): s += x[i]", "2:23", "`atomic_add`"),
    ("for i in parallel(n): break", "1:23", "cannot leave a `parallel` loop"),
    ('for i in bind("threadidx.x", n): pass', "1:15", "did you mean threadIdx.x"),
    ("for i in const_range(n): pass", "1:10", "known at compile time"),
    ("for i in const_range(5000): pass", "1:1", "at most 4096"),
    ("for i in range(0, n, 0): pass", "1:22", "cannot be 0"),
    ("total = 1\ny[0] = totl", "2:8", "did you mean total"),
    ("y[0] = sigmod(x[0])", "1:8", "did you mean sigmoid"),
    ("y[0] = math.exp(x[0])", "1:8", "write `exp` alone"),
    ("y[0] = x.shap[0]", "1:8", "did you mean shape"),
    ('t = allocate((2,), "flot32")', "1:20", "did you mean float32"),
    ('t = allocate((n,), "float32", "local")', "1:14", "constant extents"),
    ("t = allocate((k[0],))", "1:15", "follows from sizes"),
    ("x[0] = 1", "1:1", "is an input"),
    ("y[0] = x", "1:1", "takes 1 index"),
    ("y[0] = x[0, 0]", "1:13", "has rank 1"),
    ("y[0] = x[n / 2]", "1:10", "divide with `//`"),
    ("y[0] = x[1:, 0]", "1:14", "has rank 1"),
    ("y[0] = k[0] + 300", "1:8", "int8 cannot hold 300"),
    ("y[0] = k[0] + uint64(k[1])", "1:8", "no type holds both"),
    ("y[0] = x[0] & 1", "1:8", "takes integers"),
    ("if x[0] > 0: v = 1\ny[0] = v", "2:8", "only some paths"),
    ("for i in range(n): v = x[i]\ny[0] = v", "2:8", "first set inside a loop"),
    ("for i in parallel(n): pass\ny[0] = i", "2:8", "a loop that has ended"),
    ("t = x if x[0] > 0 else y", "1:5", "only a number"),
    ("a, b = x.shape", "1:1", "2 targets for 1"),
    ("def f(v): return f(v)\ny[0] = f(1)", "1:18", "calls itself"),
    ("def f(v, scale=1): return v\ny[0] = f(1, scal=2)", "2:13", "did you mean scale"),
    ("def f(v: int8[m]): return 1\ny[0] = f(x)", "2:10", "takes `v` as int8[m]"),
    ("assert x.ndim == 2, 'a matrix, please'", "1:1", "a matrix, please"),
    ("while True: y[0] += 1", "1:1", "never ends"),
    ("t = Softmax(x, axis=3)", "1:5", "axis"),
    ("try: pass", "1:1", "has no `try`"),
]


@pytest.mark.parametrize(("body", "place", "complaint"), MISTAKES)
@pytest.mark.sanitize
def test_mistakes(tenon, body, place, complaint):
    head = 'def main(x: float32[n], k: int8[n]):\n    y = output_tensor((n,), "float32")\n'
    script = save(tenon, head + textwrap.indent(body + "\nreturn y\n", "    "))
    line, column = map(int, place.split(":"))
    message = tenon.error("opt", script)
    assert f"script.tns:{line + 2}:{column + 4}: " in message
    assert complaint in message
    assert " " * (column + 5) + "^" in message


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("mark", "place"),
    [
        ('#line 40 "my model.py"', "my model.py:41:12: "),
        ('#line 40:7 "my model.py"', "my model.py:40:7: "),
        ("#line 40", "script.tns:3:12: "),
        ('#line 99999999999999999999 "my model.py"', "script.tns:3:12: "),
        ('#line 40 "', "script.tns:3:12: "),
    ],
)
def test_a_line_mark_moves_the_place(tenon, mark, place):
    script = save(tenon, f"{mark}\ndef main(x: float32[n]):\n    return missing\n")
    assert place in tenon.error("opt", script)


def test_a_return_from_a_loop_after_one_that_ends_its_branch(tenon):
    text = """
    def find(x, v):
        if v < 0:
            return -2
        for i in range(len(x)):
            if x[i] == v:
                return i
        return -1

    def main(x: int32[n]):
        y = output_tensor((n,), "int32")
        for i in range(n):
            y[i] = find(x, x[i] - 1)
        return y
    """
    check(tenon, text, x=np.int32([0, 3, 4, 1]))
