"""Scripts that bind loops themselves: barriers, shared memory, reductions and limits."""

import numpy as np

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
