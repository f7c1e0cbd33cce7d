"""Branches, loops, tuples and calls in graph functions, compiled and compared with NumPy."""

import json

import numpy as np
import pytest

from support import assert_close, random_array

LEVELS = pytest.mark.parametrize("level", ["-O0", "-O3"])


def write(tenon, text, **weights):
    """Saves a program after the declarations of its float32 constants."""
    lines = []
    for name, array in weights.items():
        file = tenon.folder / f"{name}.bin"
        array.tofile(file)
        lines.append(f"{name}: float32{list(array.shape)} = constant(file={json.dumps(str(file))})")
    path = tenon.folder / "program.tns"
    path.write_text("\n".join([*lines, text]))
    return path


def outputs(tenon, artifact, *flags, **inputs):
    results = tenon.run(artifact, {name: np.asarray(x) for name, x in inputs.items()}, *flags)
    return [results[f"output{i}"] for i in range(len(results))]


def refusal(tenon, artifact, **inputs):
    return tenon.error("run", artifact, "--inputs", tenon.save_inputs(inputs))


RNN = """
def main(xs: float32[steps, batch, 48], h: float32[batch, 80]):
    for t in range(steps):
        h = tanh(xs[t] @ w + h @ Transpose(u) + b)
    return h
"""
WEIGHTS = {"w": random_array(48, 80) / 7, "u": random_array(80, 80) / 9, "b": random_array(80)}


def rnn(xs, h):
    for x in xs:
        h = np.tanh(x @ WEIGHTS["w"] + h @ WEIGHTS["u"].T + WEIGHTS["b"])
    return h


@LEVELS
def test_a_recurrent_cell(tenon, level):
    artifact = tenon.compile(write(tenon, RNN, **WEIGHTS), level)
    for steps, batch in [(0, 3), (1, 1), (2, 13), (7, 50), (4, 0)]:
        xs, h = random_array(steps, batch, 48), random_array(batch, 80)
        one, two = (outputs(tenon, artifact, "--threads", n, xs=xs, h=h)[0] for n in (1, 2))
        assert_close(one, rnn(xs, h))
        np.testing.assert_array_equal(one, two)


def test_a_loop_works_on_its_weights_at_compile_time(tenon):
    artifact = tenon.compile(write(tenon, RNN, **WEIGHTS))
    inputs = tenon.save_inputs({"xs": random_array(5, 12, 48), "h": random_array(12, 80)})
    report = json.loads(tenon("run", artifact, "--inputs", inputs, "--profile", "--json").stdout)
    calls = [call for call in report["profile"] if call["runs"]]
    assert {call["runs"] for call in calls} == {5}  # so an odd count needs no copy
    assert not any("transpose" in call["kernel"] for call in calls)
    products = 5 * 2 * 12 * 80 * (48 + 80)
    assert products <= sum(call["operations"] for call in calls) < 1.1 * products


def test_inspect_counts_every_iteration(tenon):
    text = (
        "def main(h: float32[10, 80]):\n    for t in range(100):\n        h = h @ u\n    return h"
    )
    assert "12.8 MFLOP" in tenon("inspect", write(tenon, text, u=WEIGHTS["u"])).stdout


def test_a_portable_artifact_has_the_loop_for_each_level(tenon):
    artifact = tenon.compile(write(tenon, RNN, **WEIGHTS), "--target", "portable")
    xs, h = random_array(4, 20, 48), random_array(20, 80)
    assert_close(outputs(tenon, artifact, xs=xs, h=h)[0], rnn(xs, h))


@LEVELS
def test_loops_that_the_data_ends(tenon, level):
    text = """
def main(x: float32[n], limit: int32[()]):
    y = x
    halvings = limit * 0
    while ReduceMax(y, keepdims=0) > 1.0:
        y = y * 0.5
        halvings = halvings + 1
    z = x
    for i in range(limit):
        z = z + float32(i)
        if ReduceMin(z, keepdims=0) > 9.0:
            break
    return y, halvings, z
"""
    artifact = tenon.compile(write(tenon, text), level)
    for top, limit in [(0.5, -3), (1.5, 2), (3, 3), (1000, 100)]:
        x = np.linspace(0, top, 37, dtype=np.float32)
        halvings = max(0, int(np.ceil(np.log2(top))))
        y, count, z = outputs(tenon, artifact, x=x, limit=np.int32(limit))
        assert count == halvings
        assert_close(y, x / 2**halvings)
        assert_close(z, x + sum(range(min(limit, 5))))


@LEVELS
def test_carried_values_that_swap_or_pass_through(tenon, level):
    text = """
def main(a: int64[n], b: int64[n], same: int64[n], k: uint8[1]):
    for i in range(k):
        a, b, same = b, a + b + same, same
    return (a, (b, same))
"""
    artifact = tenon.compile(write(tenon, text), level)
    first = {"a": np.arange(21), "b": np.arange(21) * 3, "same": np.arange(21) % 4}
    a, b, same = first.values()
    for k in range(5):
        np.testing.assert_array_equal(
            outputs(tenon, artifact, k=np.uint8([k]), **first), [a, b, same]
        )
        a, b = b, a + b + same


@LEVELS
def test_nested_branches_and_loops(tenon, level):
    text = """
def main(x: float32[n, 80], go: bool[()]):
    if n > 4:
        y = x
        for i in range(3):
            if go:
                for j in range(i):
                    y = tanh(y @ u)
            else:
                y = y + x
    elif go:
        y = x
    else:
        y = x * b
    return y + 1.0
"""
    u, b = WEIGHTS["u"], WEIGHTS["b"]
    artifact = tenon.compile(write(tenon, text, u=u, b=b), level)
    many, few = random_array(19, 80), random_array(4, 80)
    thrice = np.tanh(np.tanh(np.tanh(many @ u) @ u) @ u)
    cases = [(many, True, thrice), (many, False, 4 * many), (few, True, few), (few, False, few * b)]
    for x, go, expected in cases:
        assert_close(outputs(tenon, artifact, x=x, go=go)[0], expected + 1)


def test_a_convolutional_loop_reads_its_captures_as_they_lie(tenon):
    text = """
def main(x: float32[1, 16, 9, 9]):
    skip = Relu(Conv(x, k, pads=[1, 1, 1, 1]))
    y = x
    for i in range(2):
        y = Conv(y + skip, k, pads=[1, 1, 1, 1]) + skip
    return y
"""
    k, x = random_array(16, 16, 3, 3) / 12, random_array(1, 16, 9, 9)

    def convolve(image):
        padded = np.pad(image, [(0, 0), (0, 0), (1, 1), (1, 1)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
        return np.einsum("nchwij,ocij->nohw", windows, k)

    skip = np.maximum(convolve(x), 0)
    expected = convolve(convolve(x + skip) + 2 * skip) + skip
    assert_close(outputs(tenon, tenon.compile(write(tenon, text, k=k)), x=x)[0], expected)


def test_the_sizes_may_choose_between_shapes(tenon):
    text = """
def main(x: float32[n, 3]):
    if n == 7 or n > 8:
        y = x[:5] * 2.0
    else:
        y = Concat(x, x, axis=0)
    return y + 1.0
"""
    artifact = tenon.compile(write(tenon, text))
    for x in (random_array(n, 3) for n in (9, 8, 7, 0)):
        expected = x[:5] * 2 if len(x) in (7, 9) else np.concatenate([x, x])
        assert_close(outputs(tenon, artifact, x=x)[0], expected + 1)


@LEVELS
def test_checks_and_faults_fire_only_in_a_region_that_runs(tenon, level):
    text = """
def main(x: float32[n], go: bool[()], k: uint64[()]):
    y = x
    if go:
        assert n % 2 == 0, "the length is odd"
        y = -x
    for i in range(k):
        y = y + Gather(x, i)
    return y
"""
    artifact = tenon.compile(write(tenon, text), level)
    x = random_array(3)
    assert_close(outputs(tenon, artifact, x=x, go=False, k=np.uint64(3))[0], x + x.sum())
    assert "the length is odd" in refusal(tenon, artifact, x=x, go=True, k=np.uint64(0))
    assert "index 3" in refusal(tenon, artifact, x=x, go=False, k=np.uint64(2**64 - 1))


@pytest.mark.sanitize
def test_a_called_function_fuses_with_its_caller(tenon):
    text = """
def layer(x: float32[rows, 48]):
    return x @ w, x

def main(p: tuple[float32[n, 48], float32[m, 48]]):
    y, x = layer(Concat(p[0], p[1], axis=0))
    return Relu(y + b)
"""
    w, b = WEIGHTS["w"], WEIGHTS["b"]
    artifact = tenon.compile(write(tenon, text, w=w, b=b))
    inputs = {"p_0": random_array(7, 48), "p_1": random_array(12, 48)}
    expected = np.maximum(np.concatenate(list(inputs.values())) @ w + b, 0)
    assert_close(outputs(tenon, artifact, **inputs)[0], expected)
    assert "2, in 2 calls" in tenon("inspect", artifact).stdout  # the concatenation, and the rest


@pytest.mark.parametrize(
    ("parameters", "body", "message"),
    [
        ("", "for i in range(3):\n        x = Unsqueeze(x, [0])", "is float32[n] before"),
        (
            ", go: bool[()]",
            "if go:\n        x = Unsqueeze(x, [0])",
            "float32[1, n] in one branch",
        ),
        (", go: bool[2]", "if go:\n        x = -x", "a condition has one element"),
        (
            "",
            "for i in loop(3, carry(h=x), results=(y,)):\n        yield Concat(h, h, axis=0)",
            "changes between iterations",
        ),
        ("", "for i in loop(x, carry(h=x), results=(y,)):\n        yield h", "one integer"),
    ],
)
@pytest.mark.sanitize
def test_refusals(tenon, parameters, body, message):
    text = f"def main(x: float32[n]{parameters}):\n    {body}\n    return x\n"
    assert message in tenon.error("compile", write(tenon, text), "-o", "m.so")


@pytest.mark.parametrize("spare", ["pass", "t = allocate(float32[n]); t[0] = x[0]; room[0] = t[0]"])
def test_a_kernel_with_scratch_among_operators(tenon, spare):
    text = f"""
@kernel
def flip(x: float32[n], y: output(float32[n]), room: scratch(float32[n])):
    {spare}
    for i in range(n):
        room[i] = x[i]
    for j in range(n):
        y[j] = room[n - 1 - j]

def main(x: float32[n]):
    return Relu(flip(x + 1.0))
"""
    x, artifact = random_array(100_000), tenon.compile(write(tenon, text))
    assert_close(outputs(tenon, artifact, x=x)[0], np.maximum(x[::-1] + 1, 0))


@pytest.mark.parametrize(("count", "call"), [(40, "f{0}(f{0}(x))"), (300, "f{0}(x)")])
def test_inlining_has_limits(tenon, count, call):
    bodies = ["Relu(x)", *(call.format(i) for i in range(count))]
    text = "".join(f"def f{i}(x: float32[n]): return {body}\n" for i, body in enumerate(bodies))
    assert "too large to inline" in tenon.error("compile", write(tenon, text), "-o", "m.so")


def test_a_long_body_and_many_regions_are_cut_into_parts(tenon):
    text = """
def main(x: int32[n], go: bool[()]):
    for i in range(2):
        for step in const_range(205):
            if go:
                x = x + 1
    return x
"""
    x = np.arange(9, dtype=np.int32)
    artifact = tenon.compile(write(tenon, text), "-O0")
    assert_close(outputs(tenon, artifact, x=x, go=True)[0], x + 410)
