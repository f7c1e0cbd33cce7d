"""Sizes that depend on data: their memory, their errors, and outputs that they size."""

import numpy as np
import pytest

from support import ROOT, random_array, run_program

STAGES = """
def above(x: float32[n], limit: float32[()]):
    return Compress(x, x > limit)

def main(x: float32[n], limits: float32[2], width: int64[1], end: int64[1], index: int64[()]):
    early = Exp(x)
    a, b = above(x, limits[0]), above(x, limits[1])
    joined = Concat(early, Relu(a), axis=0)
    h, total = a, float32(0)
    for i in range(3):
        h = Tanh(h) + ReduceSum(above(h, limits[1]), keepdims=0)
        shares = Softmax(ConstantOfShape(Reshape(i + 1, [1])))
        total = total + ReduceSum(shares * float32(i), keepdims=0)
    if len(b) > 2:
        h = h * Softmax(b)[index]
    table = Softmax(Expand(a[:, None], Concat([1], width, axis=0)) * a[:, None], axis=0)
    return joined, h, total, table, Slice(b, [1], end), early[:, None]
"""

FILLED = """
def main(shape: int64[2], x: float32[1]):
    y = Softmax(Expand(x, shape), axis=0)
    return output("y", y @ y.T), output("places", NonZero(x > 0)), output("twice", x + x)
"""


def write(tenon, text):
    path = tenon.folder / "program.tns"
    path.write_text(text)
    return path


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=0)


def stages(x, limits, width, end, index):
    a, b = x[x > limits[0]], x[x > limits[1]]
    h = a
    for _ in range(3):
        h = np.tanh(h) + h[h > limits[1]].sum()
    if len(b) > 2:
        h = h * softmax(b)[index]
    table = softmax(np.tile((a * a)[:, None], (1, width[0])))
    joined = np.concatenate([np.exp(x), np.maximum(a, 0)])
    return joined, h, np.float32(3), table, b[1 : end[0]], np.exp(x)[:, None]


@pytest.mark.parametrize(
    "flag",
    ["-O0", *(pytest.param(flag, marks=pytest.mark.slow) for flag in ("-O3", "--target=opencl"))],
)
def test_stages_and_regions(tenon, flag):
    artifact = tenon.compile(write(tenon, STAGES), flag)
    for count, limits, end in (301, [0, 1], 2**63 - 1), (7, [9, 9], -(2**63)), (40, [-9, 0], -2):
        inputs = {"x": random_array(count), "limits": np.float32(limits), "width": np.array([19])}
        inputs |= {"end": np.array([end]), "index": np.array(1)}
        outputs = tenon.run(artifact, inputs, "--threads", "2", "--repeat", "2")
        for actual, expected in zip(outputs.values(), stages(**inputs), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6, strict=True)
    wrong = tenon.save_inputs(inputs | {"index": np.array(40)})
    assert "node 'program.tns:15'" in tenon.error("run", artifact, "--inputs", wrong)


def test_a_device_that_holds_only_what_the_data_sizes(tenon):
    program = write(tenon, "def main(n: int64[()]):\n    return float32(Range(0, n, 1)) / 2\n")
    outputs = tenon.run(tenon.compile(program, "--target=opencl"), {"n": np.array(300)})
    np.testing.assert_array_equal(outputs["output0"], np.arange(300) / 2)


def test_a_bad_size_is_an_error_that_names_its_node(tenon):
    artifact = tenon.compile(write(tenon, FILLED), "-O1")
    for shape, words in [
        ([-1, 1], "'shape' holds -1"),
        ([1, 2**62], "'shape[1]' is too large for a size"),
        ([2**47, 2**47], "too large"),
        ([2**24, 2**23], "out of memory for"),
    ]:
        inputs = tenon.save_inputs({"shape": np.array(shape), "x": np.float32([1])})
        message = tenon.error("run", artifact, "--inputs", inputs)
        assert words in message
        assert "node 'program.tns:3'" in message
    assert "float32[?, ?]" in tenon("inspect", artifact).stdout


def test_from_c_with_every_allocation_failing_in_turn(tenon):
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    options = " ".join([*flags, "-O0", "-Dposix_memalign=counted_memalign"])
    program = write(tenon, FILLED)
    tenon("compile", program, "-O1", "-o", "model.a", f"--cross-compiler-options={options}")
    libraries = ["model.a", "-pthread", "-lm", "-ldl"]
    user = ROOT / "tests/data/sizes_user.c"
    run_program("cc", *flags, "-I.", user, *libraries, "-o", "user", cwd=tenon.folder)
    assert run_program(tenon.folder / "user").stdout == ""
    assert "model_free(places);" in (tenon.folder / "model.h").read_text()


def test_blocks_and_sizes_reach_the_later_parts_of_a_long_function(tenon):
    text = """
def main(x: float32[n], k: int64[2]):
    for i in const_range(210):
        x = x + 1
    first = Slice(x, [0], k[:1])
    h = first
    for i in const_range(210):
        h = h + 1
    return Slice(h + first, [0], k[1:])
"""
    x = np.arange(9, dtype=np.float32)
    outputs = tenon.run(tenon.compile(write(tenon, text), "-O0"), {"x": x, "k": np.array([7, 5])})
    np.testing.assert_array_equal(outputs["output0"], 2 * x[:5] + 630)


def test_only_what_decides_a_size_is_held_to_one(tenon):
    text = """
def main(x: float32[n], k: int64[2]):
    for i in range(2):
        count = int(known(k[:1] - i + i)[0])
        assert count == n
        x = compute((count,), lambda j: x[j] + 1)
    return x, Tile(x, k[:1]), Tile(x, int64(int8(k[1:])))
"""
    artifact = tenon.compile(write(tenon, text), "-O1")
    x = np.float32([1, 2, 3])
    outputs = tenon.run(artifact, {"x": x, "k": np.array([3, 2**62 + 2])})
    for actual, repeats in zip(outputs.values(), [1, 3, 2], strict=True):
        np.testing.assert_array_equal(actual, np.tile(x + 2, repeats))
    wrong = tenon.save_inputs({"x": x, "k": np.array([2, 2])})
    assert "`count == n` does not hold" in tenon.error("run", artifact, "--inputs", wrong)


# Each has a kernel that would write far out of bounds if it relied on the checks after it.
TRUSTING = {
    "output": """
    y = Relu(x)
    count = int(known(k)[0])
    assert count == n, "refused"
    assert count == m
    return Reshape(y, [m])
""",
    "carried": """
    for i in range(k[1]):
        y = x + ReduceSum(z)
        count = int(known(k + i)[0])
        assert count == n, "refused"
        assert count == m
        z = y
    return z
""",
    "placed": """
    before = int(known(k)[0])
    y = Relu(x)
    other = int(known(k + k)[1])
    assert before >= 0, message("refused {} and {}", before, other)
    return Pad(y, [before, 0])
""",
    "spare": """
    y = Softmax(x)
    count = int(known(k + int64(ReduceSum(y) > 5))[0])
    assert count >= 2 ** 30, "refused"
    assert count <= n
    h = y[2 ** 30 :]
    for i in range(k[1]):
        h = h + 1
    return ReduceSum(h)
""",
}


@pytest.mark.parametrize("case", TRUSTING)
def test_nothing_is_written_on_the_word_of_a_later_check(tenon, case):
    text = "def main(x: float32[n], z: float32[m], k: int64[2]):" + TRUSTING[case]
    artifact = tenon.compile(write(tenon, text), "-O1")
    inputs = {"x": np.ones(2**19, np.float32), "z": np.float32([1]), "k": np.array([-(2**18), 1])}
    assert "refused" in tenon.error("run", artifact, "--inputs", tenon.save_inputs(inputs))


def test_an_argument_is_checked_although_no_size_depends_on_it(tenon):
    text = "def main(x: float32[6], axis: int64[()]):\n    return CumSum(x, axis)\n"
    wrong = tenon.save_inputs({"x": random_array(6), "axis": np.array(5)})
    assert "names axis 5" in tenon.error("run", write(tenon, text), "--inputs", wrong)


def test_orders_with_ties_and_nan(tenon):
    text = """
def main(x: float32[n], k: int64[1]):
    _, high = TopK(x, k)
    _, low = TopK(x, k, largest=0)
    values, firsts, kinds, counts = Unique(x)
    return high, low, values, firsts, kinds, counts
"""
    artifact = tenon.compile(write(tenon, text))
    for count, k in (0, 0), (1, 1), (333, 333), (1000, 7), (1000, 100):
        x = np.round(random_array(count, seed=k) * 9)
        x[5::97] = np.nan
        keys = np.nan_to_num(x, nan=np.inf)
        orders = [np.argsort(sign * keys, kind="stable")[:k] for sign in (-1, 1)]
        kinds = np.unique(x, return_index=True, return_inverse=True, return_counts=True)
        outputs = tenon.run(artifact, {"x": x, "k": np.array([k])})
        for actual, expected in zip(outputs.values(), [*orders, *kinds], strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)
    wrong = tenon.save_inputs({"x": x, "k": np.array([1001])})
    assert "(TopK): 'k' is 1001" in tenon.error("run", artifact, "--inputs", wrong)
