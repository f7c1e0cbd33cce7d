"""Every kind of expression, on every type, means the same in each GPU language as in C.

One kernel computes a table: a row for each formula, and a column for each set of operands. Operands
and results cross as bits, so that NumPy need not know the type.
"""

import itertools

import numpy as np
import pytest

SIGNED = ["int8", "int16", "int32", "int64"]
INTEGERS = [*SIGNED, *(f"u{name}" for name in SIGNED)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]

ORDERED = ["a < b", "a <= b", "a == b", "a != b", "min(a, b)", "max(a, b)", "select(a < c, b, c)"]
ARITHMETIC = [
    "a + b",
    "a - b",
    "a * b",
    "-a",
    "abs(a)",
    "div(a, b)",
    "rem(a, b)",
    "a // b",
    "a % b",
]
BITWISE = ["a & b", "a | b", "a ^ b", "a << b", "a >> b", "popcount(a)", "div(a, 7)", "a % 7"]
LOGIC = ["a and b", "a or b", "not a", "a ^ b"]
ROUNDED = ["a * b + c", "fma(a, b, c)", "sqrt(a)", "floor(a)", "ceil(a)", "round(a)", "max(a, 0)"]
# No two libraries round these alike.
LIBRARY = ["exp", "expm1", "log", "log1p", "tanh", "erf", "gelu", "sin", "cos", "atan"]
FUNCTIONS = ["power(a, b)", *(f"{name}(a)" for name in LIBRARY)]
DOTS = [f"dot_{kind}(a, b, c)" for kind in ("int8", "uint8", "uint8_int8", "int16")]
SHUFFLES = [f"{kind}(a, b)" for kind in ("zip_low", "zip_high", "even_lanes", "odd_lanes")]
ACROSS = ["lane_sum(a)", "lane_min(a)", "lane_max(a)"]

REALS = [0.0, -0.0, 1, -1, 0.5, 1.5, -2.5, 0.1, 1e-3, 3, -7, 127.5, 255.9, -129, 65519, 2.0**31]
REALS += [-(2.0**31), 2.0**63, 1e20, -1e30, 3e-6, np.inf, -np.inf, np.nan]
WHOLES = [0, 1, -1, 2, 3, 7, -7, 8, 15, 31, 32, 63, 64, 127, -128, 2049, 32767, -32768, 2**31 - 1]
WHOLES += [-(2**31), 2**25 + 2**17 + 1, 2**45 + 2**37 + 1, 2**63 - 1, -(2**63)]
COLUMNS = len(REALS) * len(WHOLES)
NAN = 0x7AD


def width(name):
    return {"bool": 8, "index": 64}.get(name) or int(name.lstrip("abcdefghijklmnopqrstuvwxyz"))


def operands(name):
    """The bits of a, b and c: every pair of the type's awkward values, and a third at random."""
    if name == "bfloat16":
        values = np.array(REALS, np.float32).view(np.uint32) >> 16
    elif name in FLOATS:
        with np.errstate(over="ignore"):
            values = np.array(REALS).astype(name).view(f"uint{width(name)}")
    else:
        values = np.array(WHOLES) & 1 if name == "bool" else np.array(WHOLES)
        values = values >> 34 ^ values % 256 if name == "index" else values  # it may not overflow
    a, b = np.array(list(itertools.product(values.astype(np.uint64), repeat=2))).T
    return [a, b, np.random.default_rng(0).permutation(a)]


def formulas(name, types, lanes):
    """Each exact one with the type of its result."""
    own = list(ORDERED)
    if name == "bool":
        own += LOGIC
    elif name == "index":
        own += [f.replace(" b", " (b * 2 + 1)") for f in ARITHMETIC] + ["broadcast(a, b)"]
    else:
        own += ARITHMETIC + (ROUNDED if name in FLOATS else BITWISE)
        own += DOTS * (name == "int32")
        own += (SHUFFLES + [f"splat({f}, {lanes})" for f in ACROSS]) * (lanes > 1)
    rows = [(f, "bool" if f in ORDERED[:4] else name) for f in own]
    return rows + [(f"{vector(to, lanes)}(a)", to) for to in types if to != name]


def vector(name, lanes):
    return f"{name}x{lanes}" if lanes > 1 else name


def from_bits(name, bits, lanes):
    if name not in FLOATS:
        return f"{vector(name, lanes)}({bits})"
    return f"bitcast({vector(name, lanes)}, {vector(f'uint{width(name)}', lanes)}({bits}))"


def to_bits(name, value, lanes):
    wide = vector("uint64", lanes)
    if name not in FLOATS:
        return f"{wide}({value})"
    bits = f"{wide}(bitcast({vector(f'uint{width(name)}', lanes)}, {value}))"
    return f"select({value} != {value}, {wide}({NAN}), {bits})"


def table(subjects, types, lanes):
    """The model's text, and a label for each row of its two outputs."""
    column = "i" if lanes == 1 else f"ramp(i * {lanes}, 1, {lanes})"
    lines, exact, near = [], [], []
    for number, name in enumerate(subjects):
        lines.append(f"for i in parallel({COLUMNS // lanes}):")
        for row, operand in enumerate("abc"):
            lines.append(f"  {operand} = {from_bits(name, f'x[{number}, {row}, {column}]', lanes)}")
        for formula, result in formulas(name, types, lanes):
            row = len(exact)
            lines.append(f"  r{row} = {formula}")
            lines.append(f"  exact[{row}, {column}] = {to_bits(result, f'r{row}', lanes)}")
            exact.append(f"{formula} of {name}")
        for formula in FUNCTIONS * (name in FLOATS):
            lines.append(f"  near[{len(near)}, {column}] = {vector('float32', lanes)}({formula})")
            near.append((formula, name))
    x = f"x: uint64[{len(subjects)}, 3, {COLUMNS}]"
    outputs = f"exact: output(uint64[{len(exact)}, {COLUMNS}]), "
    outputs += f"near: output(float32[{len(near)}, {COLUMNS}])"
    body = "".join(f"  {line}\n" for line in lines)
    main = f"def main({x}):\n  exact, near = table(x)\n  return exact, near\n"
    return f"@kernel\ndef table({x}, {outputs}):\n{body}\n{main}", exact, near


def check_table(gpu, subjects, lanes):
    types = [
        name for name in ["bool", *INTEGERS, *FLOATS] if (gpu.name, name) != ("metal", "float64")
    ]
    subjects = [name for name in subjects if name in [*types, "index"]]
    if not subjects:
        pytest.skip("Metal has no float64")
    text, exact, near = table(subjects, types, lanes)
    model = gpu.tenon.folder / "table.tns"
    model.write_text(text)
    inputs = {"x": np.array([operands(name) for name in subjects])}
    got = gpu.run(gpu.compile(model, "-O0", "--pin", "*=device"), inputs)
    want = gpu.tenon.run(gpu.tenon.compile(model, "-O0"), inputs)
    rows = zip(exact, got["output0"], want["output0"], strict=True)
    assert {label: np.flatnonzero(a != b)[:3] for label, a, b in rows if (a != b).any()} == {}
    for (formula, name), a, b in zip(near, got["output1"], want["output1"], strict=True):
        tolerance = {"float16": 2e-3, "bfloat16": 1e-2}.get(name, 3e-6)
        floor = 1e-6 if formula == "gelu(a)" else 1e-37
        np.testing.assert_allclose(a, b, tolerance, floor, err_msg=f"{formula} of {name}")


def test_pairs_of_halves(cuda):
    """These reach the operations on vectors, on halves and on floats, and each cast."""
    check_table(cuda, ["float16"], lanes=2)


@pytest.mark.slow
@pytest.mark.parametrize("subjects", [["bool", "index", *INTEGERS], FLOATS], ids=["whole", "real"])
def test_scalars(gpu, subjects):
    check_table(gpu, subjects, lanes=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bool", "int8", "int32", "uint64", *FLOATS])
def test_vectors(gpu, name):
    check_table(gpu, [name], lanes=4 if gpu.name == "metal" or width(name) > 16 else 8)
