"""A product or a convolution in plain loops, however it is spelled, compiles as the operator does.

Both get the same kernels with the same scheduled loops, and so give the very same bits.
"""

import itertools
import re
import textwrap

import numpy as np
import pytest

from support import random_array

PRODUCTS = {
    "in place": """
        for i in range(n):
            for j in range(72):
                y[i, j] = b[j]
                for k in range(40):
                    y[i, j] += x[i, k] * w[k, j]
        """,
    "accumulator": """
        for j in range(72):
            for i in range(n):
                acc = 0.0
                for k in range(40):
                    acc += w[k, j] * x[i, k]
                y[i, j] = acc + b[j]
        """,
    "parallel rows": """
        for i in parallel(n):
            for j in range(72):
                acc = b[j]
                for k in range(40):
                    acc += x[i, k] * w[k, j]
                y[i, j] = acc
        """,
    "i, k, j": """
        for i in range(n):
            for k in range(40):
                a = x[i, k]
                for j in range(72):
                    y[i, j] += a * w[k, j]
            for j in range(72):
                y[i, j] += b[j]
        """,
    "separate nests": """
        for i in range(n):
            for j in range(72):
                y[i, j] = b[j]
        for k in range(40):
            for i in range(n):
                for j in range(72):
                    y[i, j] = x[i, k] * w[k, j] + y[i, j]
        """,
    "a row at a time": """
        row = allocate(float32[72])
        for i in range(n):
            for j in range(72):
                row[j] = b[j]
            for k in range(40):
                for j in range(72):
                    row[j] += x[i, k] * w[k, j]
            for j in range(72):
                y[i, j] = row[j]
        """,
}

# `X[i, c, h, v]` and `Y[...]` stand for elements in either layout.
CONVOLUTIONS = {
    "guard": """
        for i in range(n):
            for m in range({M}):
                for h in range({OUT}):
                    for v in range({OUT}):
                        acc = 0.0
                        for c in range({C}):
                            for r in range(3):
                                for s in range(3):
                                    p = h * {STRIDE} + (r - 1) * {DILATION}
                                    q = v * {STRIDE} + (s - 1) * {DILATION}
                                    if 0 <= p < 15 and 0 <= q < 15:
                                        acc += X[i, m // {MEMBERS} * {C} + c, p, q] * w[m, c, r, s]
                        Y[i, m, h, v] = acc + b[m]
        """,
    "nested guards and groups": """
        for i in range(n):
            for h in range({OUT}):
                for v in range({OUT}):
                    for g in range({GROUPS}):
                        for m in range({MEMBERS}):
                            o = g * {MEMBERS} + m
                            acc = b[o]
                            for r in range(3):
                                p = h * {STRIDE} + (r - 1) * {DILATION}
                                if p >= 0 and p < 15:
                                    for s in range(3):
                                        q = v * {STRIDE} + (s - 1) * {DILATION}
                                        if not (q < 0 or q >= 15):
                                            for c in range({C}):
                                                acc += w[o, c, r, s] * X[i, g * {C} + c, p, q]
                            Y[i, o, h, v] = acc
        """,
    "zero outside": """
        for i in range(n):
            for m in range({M}):
                for h in range({OUT}):
                    for v in range({OUT}):
                        Y[i, m, h, v] = b[m]
                for c in range({C}):
                    for h in range({OUT}):
                        for v in range({OUT}):
                            for r in range(3):
                                for s in range(3):
                                    p = h * {STRIDE} + (r - 1) * {DILATION}
                                    q = v * {STRIDE} + (s - 1) * {DILATION}
                                    a = 0.0
                                    if 0 <= p < 15 and 0 <= q < 15:
                                        a = X[i, m // {MEMBERS} * {C} + c, p, q]
                                    Y[i, m, h, v] += a * w[m, c, r, s]
        """,
    "padding nest": """
        z = output_tensor({PADDED}, "float32")
        for i in range(n):
            for c in range({GROUPS} * {C}):
                for h in range(15):
                    for v in range(15):
                        Z[i, c, h + {DILATION}, v + {DILATION}] = X[i, c, h, v]
        for i in range(n):
            for m in range({M}):
                for h in range({OUT}):
                    for v in range({OUT}):
                        for c in range({C}):
                            for r in range(3):
                                for s in range(3):
                                    p = h * {STRIDE} + r * {DILATION}
                                    q = v * {STRIDE} + s * {DILATION}
                                    a = Z[i, m // {MEMBERS} * {C} + c, p, q]
                                    Y[i, m, h, v] += a * w[m, c, r, s]
                        Y[i, m, h, v] += b[m]
        """,
}

GEOMETRIES = {
    "plain": {"GROUPS": 1, "C": 24, "MEMBERS": 40, "STRIDE": 1, "DILATION": 1},
    "strided": {"GROUPS": 1, "C": 24, "MEMBERS": 40, "STRIDE": 2, "DILATION": 2},
    "grouped": {"GROUPS": 2, "C": 12, "MEMBERS": 16, "STRIDE": 1, "DILATION": 1},
    "depthwise": {"GROUPS": 32, "C": 1, "MEMBERS": 1, "STRIDE": 2, "DILATION": 1},
}


def tensor(shape):
    return f"float32[{', '.join(map(str, shape))}]"


def loops_of(dump):
    """The depth, kind and extent of every loop."""
    return re.findall(r"^( +)for \S+ in (\w+)\((.*)\):$", dump, re.MULTILINE)


def assert_alike(tenon, shapes, loops, calls, constant, symbolic):
    """Compiles a script of `loops`, and a graph of `calls`, which both make y of x, w and b."""
    rows = 26 if len(shapes["x"]) == 2 else 2
    arrays = {
        name: random_array(*(rows if e == "n" else e for e in shapes[name])) for name in "xwb"
    }
    script = f"def f({', '.join(f'{name}: {tensor(shapes[name])}' for name in 'xwb')}):\n"
    script += f'    y = output_tensor(({", ".join(map(str, shapes["y"]))}), "float32")'
    script += textwrap.indent(textwrap.dedent(loops), "    ") + "    return y\n"
    head = ""
    for name in "wb" if constant else "":
        arrays.pop(name).tofile(tenon.folder / name)
        head += f'{name}: {tensor(shapes[name])} = constant(file="{tenon.folder / name}")\n'
    head += f"def main({', '.join(f'{name}: {tensor(shapes[name])}' for name in arrays)}):\n"
    results = []
    for name, text in ("script", f"{script}{head}    y = f(x, w, b)"), ("graph", head + calls):
        path = tenon.folder / f"{name}.tns"
        text = text if symbolic else re.sub(r"\bn\b", str(rows), text)
        path.write_text(f"{text}\n    return y\n")
        artifact = path.with_suffix(".so")
        dump = tenon("compile", path, "-o", artifact, "-O2", "--print-ir-after", "hoist-constants")
        results.append((loops_of(dump.stdout), tenon.run(artifact, arrays)["output0"]))
    assert "vectorize" in [kind for _, kind, _ in results[1][0]]
    assert results[0][0] == results[1][0]
    np.testing.assert_array_equal(results[0][1], results[1][1])


def cases(*choices, quick):
    """Every combination; all but the `quick` ones, which take each choice in turn, are slow."""
    chosen = {
        tuple(options[(i + i // 4 * k) % len(options)] for k, options in enumerate(choices))
        for i in range(quick)
    }
    return [
        pytest.param(*case, marks=() if case in chosen else pytest.mark.slow)
        for case in itertools.product(*choices)
    ]


WEIGHTS, SIZES = ["constant", "input"], ["static", "symbolic"]


@pytest.mark.parametrize(
    ("spelling", "weights", "sizes"), cases(list(PRODUCTS), WEIGHTS, SIZES, quick=6)
)
def test_product(tenon, spelling, weights, sizes):
    shapes = {"x": ("n", 40), "w": (40, 72), "b": (72,), "y": ("n", 72)}
    calls = "    t = MatMul(x, w)\n    y = Add(t, b)"
    assert_alike(tenon, shapes, PRODUCTS[spelling], calls, weights == "constant", sizes != "static")


@pytest.mark.parametrize(
    ("spelling", "geometry", "layout", "weights", "sizes"),
    cases(list(CONVOLUTIONS), list(GEOMETRIES), ["NCHW", "NHWC"], WEIGHTS, SIZES, quick=6),
)
def test_convolution(tenon, spelling, geometry, layout, weights, sizes):
    numbers = GEOMETRIES[geometry]
    groups, inputs, members, stride, dilation = numbers.values()
    side, outputs = 14 // stride + 1, groups * members

    def laid_out(n, c, h, w):
        return (n, c, h, w) if layout == "NCHW" else (n, h, w, c)

    shapes = {
        "x": laid_out("n", groups * inputs, 15, 15),
        "w": (outputs, inputs, 3, 3),
        "b": (outputs,),
        "y": laid_out("n", outputs, side, side),
    }
    padded = laid_out("n", groups * inputs, 15 + 2 * dilation, 15 + 2 * dilation)
    loops = CONVOLUTIONS[spelling].format(
        **numbers, M=outputs, OUT=side, PADDED=f"({', '.join(map(str, padded))})"
    )
    loops = re.sub(
        r"\b([XYZ])\[([^]]*)\]",
        lambda match: f"{match[1].lower()}[{', '.join(laid_out(*match[2].split(', ')))}]",
        loops,
    )
    options = f"group={groups}, pads={[dilation] * 4}, strides={[stride] * 2}"
    options += f", dilations={[dilation] * 2}"
    calls = f"    y = Conv(x, w, b, {options})"
    if layout == "NHWC":
        calls = "    t = Transpose(x, perm=[0, 3, 1, 2])\n"
        calls += f"    u = Conv(t, w, b, {options})\n    y = Transpose(u, perm=[0, 2, 3, 1])"
    assert_alike(tenon, shapes, loops, calls, weights == "constant", sizes != "static")
