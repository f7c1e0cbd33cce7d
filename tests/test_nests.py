"""A script's plain loops become the blocks that an operator has, and keep their meaning."""

import re
import textwrap

import numpy as np
import pytest

from support import assert_close, random_array, random_blocks, random_nests

ROWS, COLUMNS = 21, 70


def compile_text(tenon, text, *flags):
    """Returns the artifact, and the module with its schedules applied."""
    path = tenon.folder / "nests.tns"
    path.write_text(text)
    artifact = path.with_suffix(".so")
    process = tenon("compile", path, "-o", artifact, "--print-ir-after", "apply-schedules", *flags)
    return artifact, process.stdout


def script(loops, shape=(ROWS, COLUMNS), rows=ROWS):
    body = textwrap.indent(textwrap.dedent(loops), "    ")
    head = f"def f(x: float32[{ROWS}, {COLUMNS}]):\n    y = output_tensor({shape}, 'float32')"
    text = f"{head}{body}    return y\n"
    return re.sub(r"\bn\b", str(COLUMNS), re.sub(r"\bm\b", str(rows), text))


def check(tenon, text, x=None):
    """Compares the last function with what Python makes of it, and returns the scheduled module."""
    x = random_array(ROWS, COLUMNS) if x is None else x
    artifact, module = compile_text(tenon, text)
    expected = random_nests.run_in_python(text.splitlines()[1:], {}, {"x": x})
    assert_close(tenon.run(artifact, {"x": x}, "--threads", 2)["output0"], expected.astype("f"))
    return module


# Each is one kernel in vectors.
FUSED = {
    "softmax": """
        for i in range(m):
            best = -inf
            for j in range(n):
                if x[i, j] > best:
                    best = x[i, j]
            total = 0.0
            for j in range(n):
                e = exp(x[i, j] - best)
                y[i, j] = e
                total += e
            for j in range(n):
                y[i, j] /= total
        """,
    "layer norm": """
        for i in range(m):
            mean = 0.0
            for j in range(n):
                mean += x[i, j]
            mean /= 70.0
            variance = 0.0
            for j in range(n):
                d = x[i, j] - mean
                variance += d * d
            scale = 1.0 / sqrt(variance / 70.0 + 1e-5)
            for j in range(n):
                y[i, j] = (x[i, j] - mean) * scale
        """,
    "two sums in one loop": """
        for i in range(m):
            first = 0.0
            second = 0.0
            for j in range(n):
                first += x[i, j]
                second += x[i, j] * x[i, j]
            for j in range(n):
                y[i, j] = x[i, j] * first - second
        """,
    "if and else": """
        for i in range(m):
            for j in range(n):
                if x[i, j] > 0.5:
                    y[i, j] = 1.0
                elif x[i, j] > 0.0:
                    y[i, j] = x[i, j] * 2.0
                else:
                    y[i, j] = x[i, j] * 0.1
        """,
    "in place": """
        for i in range(m):
            for j in range(n):
                y[i, j] = x[i, j] + 1.0
        for j in range(n):
            for i in range(m):
                y[i, j] = y[i, j] * y[i, j]
        """,
    "tiled by hand": """
        for i in range(m):
            for a in range(10):
                for b in range(7):
                    y[i, a * 7 + b] = x[i, a * 7 + b] * 2.0
        """,
}

# Each has no opaque block.
PLAIN = {
    "argmax": """
        for i in range(m):
            best = -inf
            where = 0
            for j in range(n):
                if x[i, j] > best:
                    best = x[i, j]
                    where = j
            y[i, 0] = float32(where)
            y[i, 1] = best
        """,
    "online softmax": """
        for i in range(m):
            best = -inf
            total = 0.0
            for j in range(n):
                higher = max(best, x[i, j])
                total = total * exp(best - higher)
                total += exp(x[i, j] - higher)
                best = higher
            for j in range(n):
                y[i, j] = exp(x[i, j] - best) / total
        """,
    "padded maximum": """
        for i in range(m):
            for j in range(n):
                best = -inf
                for r in range(3):
                    for s in range(3):
                        if 0 <= i + r - 1 < m and 0 <= j + s - 1 < n:
                            if x[i + r - 1, j + s - 1] > best:
                                best = x[i + r - 1, j + s - 1]
                y[i, j] = best
        """,
    "clamped window": """
        for i in range(m):
            for j in range(n):
                for s in range(max(0, 2 - j), min(5, n + 2 - j)):
                    y[i, j] += x[i, j + s - 2] * x[0, s]
        """,
    "unrolled taps": """
        for i in range(m):
            for j in range(n):
                for c in range(m):
                    if j >= 1:
                        y[i, j] += x[c, j - 1] * x[i, c]
                    y[i, j] += x[c, j] * x[i, c + 21]
                    if j + 1 < n:
                        y[i, j] += x[c, j + 1] * x[i, c + 42]
        """,
    "interior": """
        for i in range(m - 2):
            for j in range(n - 2):
                y[i + 1, j + 1] = x[i, j + 1] + x[i + 2, j + 1] - x[i + 1, j] - x[i + 1, j + 2]
        """,
    "pairs": """
        for i in range(m):
            for j in range(35):
                y[i, 2 * j] = x[i, 2 * j] - x[i, 2 * j + 1]
                y[i, 2 * j + 1] = x[i, 2 * j] + x[i, 2 * j + 1]
        """,
    "attention": """
        for i in range(m):
            scores = allocate(float32[m])
            for j in range(m):
                acc = 0.0
                for k in range(n):
                    acc += x[i, k] * x[j, k]
                scores[j] = exp(acc * 0.01)
            total = 0.0
            for j in range(m):
                total += scores[j]
            for j in range(m):
                for k in range(n):
                    y[i, k] += scores[j] / total * x[j, k]
        """,
    "in order": """
        for j in range(n):
            for a in range(3):
                for b in range(7):
                    y[0, j] = y[0, j] * 0.5 + x[b * 3 + a, j]
        """,
}


# Each stays opaque, and has so many loops in vectors.
VECTORIZED = {
    "triangle": (2, """
        for i in range(m):
            total = 0.0
            best = -inf
            for j in range(3 * i + 1):
                total -= x[i, j] * x[0, j]
                best = max(best, x[i, j])
            for j in range(3 * i + 1):
                y[i, j] = x[i, j] * total - best
        """),
    "tiles with tails": (1, """
        for a in range(0, n, 47):
            for i in range(m):
                for k in range(i):
                    for j in range(a, min(a + 47, n)):
                        y[i, j] += x[k, j] * x[i, k] + y[k, j] * 0.125
        """),
    "a running sum that is read": (0, """
        for i in range(m):
            total = 0.0
            for j in range(n):
                total += x[i, j]
                y[i, j] = total
        """),
    "parallel along a row": (1, """
        for i in range(1, m):
            for j in parallel(n):
                y[i, j] = y[i - 1, j] + x[i, j]
        """),
}  # fmt: skip


@pytest.mark.parametrize("name", VECTORIZED)
def test_vectors_in_an_opaque_block(tenon, name):
    count, loops = VECTORIZED[name]
    assert check(tenon, script(loops)).partition("opaque=True")[2].count("vectorize") == count


NEAREST = """
    def f(a: float32[m, 3], b: float32[n, 3]):
        y = output_tensor((m,), "float32")
        for i in range(m):
            y[i] = min(sum((a[i, c] - b[j, c]) ** 2 for c in range(3)) for j in range(n))
        return y
    """


def test_a_scalar_does_not_outgrow_the_tensors(tenon):
    artifact, module = compile_text(tenon, textwrap.dedent(NEAREST))
    assert "float32[m, n]" not in module
    a, b = random_array(5, 3), random_array(53, 3) + 1
    y = tenon.run(artifact, {"a": a, "b": b})["output0"]
    assert_close(y, ((a[:, None] - b) ** 2).sum(axis=2).min(axis=1))


IMAGE = """
    def f(x: uint8[h, w, 3]):
        gray = output_tensor((h, w), "uint8")
        edges = output_tensor((h, w), "int32")
        inside = output_tensor((h, w), "int32")
        for i in parallel(h):
            for j in range(w):
                gray[i, j] = float32(x[i, j, 0]) * 2 - float32(x[i, j, 1]) + float32(x[i, j, 2]) / 4
        for i in range(h):
            for j in range(w):
                edges[i, j] = int32(gray[i, min(j + 1, w - 1)]) - int32(gray[i, max(j - 1, 0)])
        for i in range(1, h - 1):
            for j in range(1, w - 1):
                inside[i, j] = edges[i - 1, j - 1] + edges[i + 1, j + 1]
        dimmed = output_tensor((h, w, 3), "uint8")
        for i in range(h):
            for j in range(w):
                for c in range(3):
                    dimmed[i, j, c] = x[i, j, 2 - c] >> c
        return gray, edges, inside, dimmed
    """


def test_an_image_of_any_size(tenon):
    artifact, module = compile_text(tenon, textwrap.dedent(IMAGE))
    assert module.count("in parallel(") == module.count("@kernel")
    for height, width in (1, 1), (2, 40), (40, 2), (301, 403):
        x = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
        gray = np.clip(x @ [2, -1, 0.25], 0, 255).astype(np.uint8)
        padded = np.pad(gray.astype(np.int32), ((0, 0), (1, 1)), "edge")
        edges = padded[:, 2:] - padded[:, :-2]
        inside = np.zeros_like(edges)
        inside[1:-1, 1:-1] = edges[:-2, :-2] + edges[2:, 2:]
        dimmed = x[..., ::-1] >> [0, 1, 2]
        outputs = tenon.run(artifact, {"x": x}, "--threads", 2).values()
        for actual, expected in zip(outputs, (gray, edges, inside, dimmed), strict=True):
            np.testing.assert_array_equal(actual, expected)


def test_a_long_unrolled_loop_is_one_kernel(tenon):
    loops = """
        for j in const_range(n):
            y[j % m, j] = x[0, j] * j
        """
    assert check(tenon, script(loops)).count("@kernel") == 1


@pytest.mark.parametrize("name", FUSED)
def test_fused(tenon, name):
    module = check(tenon, script(FUSED[name]))
    assert module.count("@kernel") == 1
    assert "vectorize" in module
    assert "opaque" not in module


@pytest.mark.parametrize("name", PLAIN)
def test_plain(tenon, name):
    assert "opaque" not in check(tenon, script(PLAIN[name]))


@pytest.mark.parametrize("name", ["padded maximum", "clamped window", "unrolled taps"])
def test_a_test_for_the_border_leaves_the_sum(tenon, name):
    (tenon.folder / "f.tns").write_text(script(PLAIN[name]))
    blocks = tenon("opt", "f.tns").stdout.split("with block(")[1:]
    sums = [block for block in blocks if "reduce(" in block]
    assert any("x_padded" in block for block in sums)
    assert not any(" if " in block for block in sums)


def test_a_maximum_by_if_passes_over_nan(tenon):
    x = random_array(ROWS, COLUMNS)
    x[:, ::9] = np.nan
    check(tenon, script(PLAIN["padded maximum"]), x)


SCAN = """
    def scan(x: float32[300, 400]):
        t = allocate(float32[300, 400])
        y = output_tensor((300, 400), "float32")
        for i in range(300):
            for j in range(400):
                t[i, j] = x[i, j] * 2.0
        for i in {}(300):
            for j in range(399):
                t[i, j + 1] += t[i, j]
        for i in range(300):
            for j in range(400):
                y[i, j] = t[i, j] + 1.0
        return y
    """


@pytest.mark.parametrize("kind", ["range", "parallel"])
def test_plain_nests_beside_an_opaque_one(tenon, kind):
    artifact, module = compile_text(tenon, textwrap.dedent(SCAN).format(kind))
    assert "for i_2 in parallel(300):" in module
    assert module.count("vectorize") >= 2
    x = random_array(300, 400)
    y = tenon.run(artifact, {"x": x}, "--threads", 2)["output0"]
    assert_close(y, np.cumsum(x * 2, axis=1) + 1)


CHECKED = """\
def f(x: float32[40], at: int64[40]):
    y = output_tensor((40,), "float32")
    for i in range(40):
        assert x[i] < 100.0, "too large"
    for i in range(40):
        y[i] = x[i] * 2.0
    for i in range(40):
        y[i] += x[at[i]]
    return y
"""


def test_checks_survive_in_separate_kernels(tenon):
    artifact, module = compile_text(tenon, CHECKED)
    assert module.count("@kernel") > 1
    x, at = random_array(40), np.arange(40)[::-1]
    assert_close(tenon.run(artifact, {"x": x, "at": at})["output0"], x * 2 + x[at])
    for line, inputs in (4, {"x": x + 200, "at": at}), (8, {"x": x, "at": at + 1}):
        message = tenon.error("run", artifact, "--inputs", tenon.save_inputs(inputs))
        assert f"nests.tns:{line}" in message


def test_a_trace_finds_distributed_loops_by_name(tenon):
    trace = "with schedule(f):\n    split(j, 7)\n    unroll(j.i)\n    parallel(y.i)\n"
    text = script("""
        for i in range(m):
            for j in range(n):
                acc = 0.0
                for k in range(m):
                    acc += x[k, j]
                y[i, j] = acc - x[i, j]
        """)
    artifact, module = compile_text(tenon, text + trace)
    assert "for j.i in unroll(7):" in module
    assert "for y.i in parallel(21):" in module
    x = random_array(ROWS, COLUMNS)
    assert_close(tenon.run(artifact, {"x": x})["output0"], x.sum(axis=0) - x)


NEIGHBOURS = """
    def square(x: float32[48, 32]):
        y = output_tensor((48, 32), "float32")
        for i in range(48):
            for j in {}(32):
                y[i, j] = x[i, j] * x[i, j]
        return y
    {}
    def main(a: float32[32, 48]):
        b = Relu(a)
        c = Transpose(b)
        d = square(c)
        e = Neg(d)
        return e
    """


@pytest.mark.parametrize(
    ("kind", "trace"),
    [("range", ""), ("unroll", ""), ("range", "with schedule(square): unroll(j)")],
)
def test_only_an_unscheduled_script_joins_its_neighbours(tenon, kind, trace):
    artifact, module = compile_text(tenon, textwrap.dedent(NEIGHBOURS).format(kind, trace))
    by_hand = kind != "range" or trace
    assert ("for j in unroll(32):" in module) == bool(by_hand)
    assert ("x: float32[48, 32]," in module) == bool(by_hand)
    a = random_array(32, 48)
    assert_close(tenon.run(artifact, {"a": a})["output0"], -(np.maximum(a, 0).T ** 2))


SEEDS = [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 200))]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_blocks_equal_numpy(tenon, seed):
    text, inputs, expected = random_blocks.draw(seed, tenon.folder)
    outputs = tenon.run(compile_text(tenon, text)[0], inputs, "--threads", 2)
    for actual, array in zip(outputs.values(), expected, strict=True):
        np.testing.assert_array_equal(actual, array, err_msg=text)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_nests_equal_python(tenon, seed):
    text, inputs, expected = random_nests.draw(seed)
    outputs = tenon.run(compile_text(tenon, text)[0], inputs, "--threads", 2)
    for i, array in enumerate(expected):
        np.testing.assert_array_equal(outputs[f"output{i}"], array, err_msg=text)
