"""Scripts that bind loops themselves: barriers, shared memory, reductions and limits."""

import os
import re

import numpy as np
import pytest

from support.command import run_program

random = np.random.default_rng(0)


def floats(*shape):
    return random.standard_normal(shape).astype(np.float32)


def save(gpu, source):
    path = gpu.tenon.folder / "script.tns"
    path.write_text(source)
    return path


def check(gpu, source, inputs, *expected):
    """Compares with `expected`, or else with the CPU."""
    expected = {f"output{i}": value for i, value in enumerate(expected)}
    gpu.check(save(gpu, source), inputs, "--verify-each", expected=expected or None)


TRANSPOSE = """
def transpose(x: float32[m, n]):
    y = output_tensor((n, m), "float32")
    for i in range(n):
        for j in range(m):
            y[i, j] = x[j, i]
    return y

with schedule(transpose):
    tile(i, j, 16, 16)
    cache_read(y, x, "shared", at=j.o)
    storage_align(x.packed, 0, 16, offset=1)
    bind(i.o, "blockIdx.y"); bind(j.o, "blockIdx.x")
    bind(j.i, "threadIdx.x"); bind(x.packed.i.i, "threadIdx.x")
"""

# Written out as loops: `total` lives in each thread's registers across the barriers.
PRODUCT = """
def product(a: float32[m, k], b: float32[k, n]):
    y = output_tensor((m, n), "float32")
    for by in bind("blockIdx.y", (m + 7) // 8):
        for bx in bind("blockIdx.x", (n + 7) // 8):
            left = allocate((8, 8), "float32", "shared")
            right = allocate((8, 8), "float32", "shared")
            total = allocate((8, 8), "float32", "local")
            for i in bind("threadIdx.y", 8):
                for j in bind("threadIdx.x", 8):
                    total[i, j] = 0.0
            for step in range((k + 7) // 8):
                for i in bind("threadIdx.y", 8):
                    for j in bind("threadIdx.x", 8):
                        r, c, s = 8 * by + i, 8 * bx + j, 8 * step
                        left[i, j] = a[r, s + j] if r < m and s + j < k else 0.0
                        right[i, j] = b[s + i, c] if c < n and s + i < k else 0.0
                for i in bind("threadIdx.y", 8):
                    for j in bind("threadIdx.x", 8):
                        for d in range(8):
                            total[i, j] += left[i, d] * right[d, j]
            for i in bind("threadIdx.y", 8):
                if 8 * by + i < m:
                    for j in bind("threadIdx.x", 8):
                        if 8 * bx + j < n:
                            y[8 * by + i, 8 * bx + j] = total[i, j]
    return y
"""

HISTOGRAM = """
def histogram(x: int32[n]):
    y = output_tensor((10,), "int32")
    for i in range(10):
        y[i] = 0
    for b in bind("blockIdx.x", (n + 99) // 100):
        bins = allocate((10,), "int32", "shared")
        for t in bind("threadIdx.x", 10):
            bins[t] = 0
        for t in bind("threadIdx.x", min(100, n - 100 * b)):
            atomic_add(bins[x[100 * b + t]], 1)
        for t in bind("threadIdx.x", 10):
            atomic_add(y[t], bins[t])
    return y
"""


def test_tiles_in_shared_memory(gpu):
    source = f"""{TRANSPOSE}{PRODUCT}{HISTOGRAM}
def main(a: float32[m, k], b: float32[k, n], x: int32[count]):
    return transpose(a), product(a, b), histogram(x)
"""
    a, b, x = floats(19, 37), floats(37, 11), random.integers(0, 10, 345, np.int32)
    counts = np.bincount(x, minlength=10).astype(np.int32)
    check(gpu, source, {"a": a, "b": b, "x": x}, a.T, a @ b, counts)


ROWS = """
def {name}(x: float32[m, n]):
    high = allocate(float32[m])
    for i in range(m):
        high[i] = -inf
        for k in range(n):
            high[i] = max(high[i], x[i, k])
    y = output_tensor((m, n), "float32")
    for r in range(m):
        for c in range(n):
            y[r, c] = x[r, c] - high[r]
    return y

with schedule({name}):
    split(r, {rows})
    compute_at(high, r.i, "local")
    split(k, {threads}); reorder(k.i, k.o); split(c, {threads})
    bind(r.o, "blockIdx.x"); bind(r.i, "threadIdx.y")
    bind(k.i, "threadIdx.x"); bind(c.i, "threadIdx.x")
"""

COLUMNS = """
def columns(x: int64[m, n]):
    y = output_tensor((n,), "int64")
    for j in range(n):
        for k in range(m):
            y[j] += x[k, j]
    return y

with schedule(columns):
    split(j, 8); split(k, 8); reorder(k.i, k.o)
    bind(j.o, "blockIdx.x"); bind(j.i, "threadIdx.x"); bind(k.i, "threadIdx.y")
"""


@pytest.mark.slow
def test_reductions_across_threads(gpu):
    """Within a warp, across warps, with an extent that fits no warp, and along y."""
    shapes = {"warp": (4, 16), "block": (1, 128), "odd": (2, 41)}
    source = "".join(ROWS.format(name=name, rows=r, threads=t) for name, (r, t) in shapes.items())
    source += f"""{COLUMNS}
def main(x: float32[m, n], z: int64[p, q]):
    return warp(x), block(x), odd(x), columns(z)
"""
    x, z = floats(7, 150), random.integers(-(2**50), 2**50, (29, 13))
    y = x - x.max(1, keepdims=True)
    check(gpu, source, {"x": x, "z": z}, y, y, y, z.sum(0))


# Exact IR, since no script gives a block of two stores.
COMBINERS = """
@kernel
def last_best(x: float32[m, n], at: output(int64[m])):
    best = allocate(float32[m])
    for i in range(m):
        for k in range(n):
            with block("at", spatial(r=i), reduce(s=k)):
                with init():
                    at[r] = -1
                    best[r] = -inf
                at[r] = select(x[r, s] >= best[r], int64(s), at[r])
                best[r] = select(x[r, s] >= best[r], x[r, s], best[r])

with schedule(last_best):
    split(k, parts=64)
    bind(i, "blockIdx.x"); bind(k.o, "threadIdx.x")

@kernel
def running(x: float32[m, n], high: output(float32[m]), total: output(float32[m])):
    for i in range(m):
        for k in range(n):
            with block("total", spatial(r=i), reduce(s=k)):
                with init():
                    high[r] = -inf
                    total[r] = 0
                top = max(high[r], x[r, s])
                kept = select(high[r] == top, 1.0, exp(high[r] - top))
                share = select(x[r, s] == top, 1.0, exp(x[r, s] - top))
                total[r] = total[r] * kept + share
                high[r] = top

with schedule(running):
    split(k, parts=64)
    bind(i, "blockIdx.x"); bind(k.o, "threadIdx.x")

def main(x: float32[m, n]):
    high, total = running(x)
    return last_best(x), high, total
"""


@pytest.mark.slow
def test_several_values_are_combined_in_order(gpu):
    """There are many ties, a row that is mostly -inf, and threads without an element."""
    x = random.integers(-3, 3, (4, 150)).astype(np.float32)
    x[1, :140] = -np.inf
    high = x.max(1)
    total = np.exp(x - high[:, None]).sum(1)
    check(gpu, COMBINERS, {"x": x}, 149 - x[:, ::-1].argmax(1), high, total)


def test_combiners_use_the_threads(tenon):
    (tenon.folder / "script.tns").write_text(COMBINERS)
    passes = "form-kernels,schedule-kernels,lower-kernels"
    text = tenon("opt", "script.tns", "--target", "cuda", "--passes", passes).stdout
    assert all("shuffle_xor" in kernel for kernel in text.split("@kernel")[1:])


def test_an_update_that_is_not_associative_is_refused(tenon):
    source = COMBINERS.replace("total[r] * kept + share", "total[r] * kept * kept + share")
    (tenon.folder / "script.tns").write_text(source)
    assert "not associative" in tenon.error("compile", "script.tns", "-o", "a.so")


@pytest.mark.slow
def test_code_around_the_threads(gpu):
    source = """
def settle(x: float32[m, n], counts: int32[m]):
    y = output_tensor((m, n), "float32")
    z = output_tensor((m, n), "float32")
    scale = x[0, 0] * 2.0
    for b in bind("blockIdx.x", m):
        row = allocate((n,), "float32")
        for t in bind("threadIdx.x", n):
            row[t] = abs(x[b, t]) + 1.0
        rounds = 0
        while row[n - 1] < 20.0:
            for t in bind("threadIdx.x", n):
                row[t] = row[t] * 2.0
            rounds += 1
        for t in bind("threadIdx.x", n):
            y[b, t] = row[n - 1 - t] * scale + float32(rounds)
        for t in bind("threadIdx.x", counts[b]):
            y[b, t] = 0.0
    for i in parallel(m):
        mirror = allocate((n,), "float32")
        for j in range(n):
            mirror[j] = y[i, j] + (mirror[j - 1] if j > 0 else 0.0)
        for j in range(n):
            z[i, j] = mirror[n - 1 - j]
    return y, z

with schedule(settle):
    pass
"""
    x, counts = floats(5, 300), np.array([0, 1, 70, 300, 257], np.int32)
    check(gpu, source, {"x": x, "counts": counts})


@pytest.mark.slow
def test_a_failed_check_ends_a_while_for_all_threads(gpu):
    source = """
def chase(next: int32[n]):
    y = output_tensor((n,), "int32")
    for i in range(n):
        y[i] = i
    while y[0] >= 0:
        for t in bind("threadIdx.x", n):
            y[t] = next[y[t]]
    return y

with schedule(chase):
    pass
"""
    artifact = gpu.compile(save(gpu, source))
    with pytest.raises(AssertionError, match="index 77"):
        gpu.run(artifact, {"next": np.array([0, 2, 3, 77], np.int32)})


AS_SOURCE = ("-o", "folder", "--output-format", "source")
LIMITED = """
def limited(x: {type}[m, {threads}]):
    y = output_tensor((m, {threads}), "{type}")
    for b in bind("blockIdx.x", m):
        tile = allocate(({elements},), "{type}", "shared")
        for t in bind("threadIdx.{axis}", {threads}):
            tile[t] = x[b, t]
        for t in bind("threadIdx.{axis}", {threads}):
            y[b, t] = tile[{threads} - 1 - t]
    return y

with schedule(limited):
    pass
"""


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("change", "target", "words"),
    [
        ({"threads": 512}, "opencl", ["blocks of 512 threads", "allows 256", "split"]),
        ({"axis": "z"}, "cuda", ["128 threads along threadIdx.z", "allows 64"]),
        ({"elements": 9000}, "metal", ["36000 bytes of shared memory for `tile`", "has 32768"]),
        ({"type": "float64"}, "metal", ["float64", "--demote-float64"]),
    ],
)
def test_limits(tenon, change, target, words):
    usual = {"type": "float32", "threads": 128, "elements": 512, "axis": "x"}
    (tenon.folder / "script.tns").write_text(LIMITED.format(**usual | change))
    message = tenon.error("compile", "script.tns", *AS_SOURCE, "--target", target)
    for word in ["`limited`", "node 'limited'", f"'{target}'", *words]:
        assert word in message


def test_too_many_buffers(tenon):
    names = [f"t{i}" for i in range(30)]
    lines = ["def total(x: float32[8]):", *(f"{name} = allocate(float32[8])" for name in names)]
    lines += ['for i in bind("blockIdx.x", 8):', *(f"    {name}[i] = x[i]" for name in names)]
    lines += ['y = output_tensor((8,), "float32")', 'for j in bind("blockIdx.x", 8):']
    lines += ["    y[j] = " + " + ".join(f"{name}[7 - j]" for name in names), "return y"]
    (tenon.folder / "script.tns").write_text("\n    ".join(lines))
    message = tenon.error("compile", "script.tns", *AS_SOURCE, "--target", "metal")
    assert "passes 31 buffers to one launch" in message and "allows 30" in message


def random_inputs(tenon, script):
    inputs = {}
    signature = tenon("inspect", script).stdout
    for name, dtype, shape in re.findall(r"^input +(\S+) +(\w+)\[(.*)\]", signature, re.MULTILINE):
        extents = eval(f"[{shape}]", {"m": 9, "d": 5, "n": 17})
        inputs[name] = (random.uniform(-1, 1, extents) * (100 if "int" in dtype else 1)).astype(
            dtype
        )
    return inputs


@pytest.mark.slow
def test_random_schedules(gpu):
    """Runs the cases that the unit test draws for a GPU."""
    folder, program = gpu.tenon.folder, gpu.tenon.path.parent / "tests/schedule_property_test"
    if not program.exists():
        pytest.skip("the unit tests are not built")
    seeds = {"TENON_TEST_SEEDS": os.environ.get("TENON_TEST_SEEDS", "320")}
    run_program(program, env=seeds | {"TENON_TEST_ONLY": "*launched", "TENON_TEST_SAVE": folder})
    cases = sorted(folder.glob("seed*.tns"))
    refused = 0
    for case in cases:
        try:
            gpu.check(case, random_inputs(gpu.tenon, case), "--pin", "*=device")
        except AssertionError as error:
            # Some have too many threads, or sizes that an entry cannot have.
            if not re.search(
                r"has (blocks of )?\d+ threads|whole extent|each extent a", str(error)
            ):
                raise
            refused += 1
    assert refused < len(cases) / 2
