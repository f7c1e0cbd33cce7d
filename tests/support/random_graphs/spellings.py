"""Families that spell out what the compiler recognises, as exporters do, and near misses of it.

A spelling is an expression of ONNX operators. `~` marks a number that a near miss may change.
"""

import ast
import math

from .families import MAX_TERMS, WIDTHS, count, family, fresh
from .graph import MAX_ELEMENTS, is_fixed, largest

ERF_SUMS = [
    "Add(Erf(Div(x, ~1.4142135)), ~1)",
    "Add(Erf(Mul(x, ~0.70710678)), ~1)",
    "Sub(~1, Erf(Mul(Neg(x), ~0.70710678)))",
]
TANH_SUMS = [
    "Add(Tanh(Mul(Add(x, Mul(Pow(x, 3), ~0.044715)), ~0.7978846)), ~1)",
    "Add(Tanh(Mul(Add(x, Mul(Mul(Mul(x, x), x), ~0.044715)), ~0.7978846)), ~1)",
    "Add(Tanh(Mul(Add(x, Mul(Mul(Mul(x, ~0.044715), x), x)), ~0.7978846)), ~1)",
    "Add(Tanh(Mul(Mul(x, ~0.7978846), Add(Mul(Mul(x, x), ~0.044715), ~1))), ~1)",
]
GELUS = ["Mul(Mul(x, {}), ~0.5)", "Mul(Div(x, ~2), {})", "Mul(x, Mul({}, ~0.5))"]
GATES = [
    "Mul(x, Sigmoid(x))",
    "Mul(x, Sigmoid(Mul(x, ~1.702)))",
    "Div(Clip(Add(x, ~3), 0, ~6), ~6)",
    "Mul(Clip(Add(x, ~3), 0, ~6), ~0.16666667)",
    "Div(Mul(x, Clip(Add(x, ~3), 0, ~6)), ~6)",
    "Mul(Mul(x, Clip(Add(x, ~3), 0, ~6)), ~0.16666667)",
]

CENTRED = "m = ReduceMean(x, centre_axes); d = Sub(x, m);"
POWER = "Add(ReduceMean(Pow(d, 2), axes), 1e-3)"
QUOTIENTS = [
    f"Div(d, Sqrt({POWER}))",
    f"Mul(d, Reciprocal(Sqrt({POWER})))",
    f"Mul(d, Div(~1, Sqrt({POWER})))",
    f"Mul(d, Pow({POWER}, ~-0.5))",
]
AFFINE = ["{}", "Mul({}, scale)", "Add(Mul({}, scale), bias)"]
WHOLE_NORMS = [
    f"{CENTRED} Div(Sub(x, m), Sqrt({POWER}))",
    f"{CENTRED} f = Mul(Reciprocal(Sqrt({POWER})), scale); Add(Mul(x, f), Sub(bias, Mul(m, f)))",
]

MASKINGS = [
    "{}",
    "Add({}, mask)",
    "Where(Less(mask, 1), {}, -9)",
    "Where(Greater(mask, 1), -9, {})",
    "Add(Where(Less(mask, 1), {}, -9), mask)",
    "Add(Add({}, mask), mask)",
]


def spell(g, text, **names):
    """Adds the statements of `text`, with commutative operands in any order."""
    marks = text.count("~")
    missed = g.random.randrange(marks) if marks and g.chance(0.2) else None
    seen = []

    def build(tree):
        if isinstance(tree, ast.Name):
            return names[tree.id]
        if isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.Invert):
            seen.append(tree)
            error = 1.25 if len(seen) - 1 == missed else 1
            return g.constant(ast.literal_eval(tree.operand) * error)
        if not isinstance(tree, ast.Call):
            return g.constant(ast.literal_eval(tree))
        operands = [build(each) for each in tree.args]
        if tree.func.id in ("Add", "Mul"):
            g.random.shuffle(operands)
        attributes = {each.arg: ast.literal_eval(each.value) for each in tree.keywords}
        return g.add(tree.func.id, *operands, **attributes)

    for statement in ast.parse(text).body:
        value = build(statement.value)
        if isinstance(statement, ast.Assign):
            names[statement.targets[0].id] = value
    return value


@family(4)
def spelled_gelu(g, x):
    spell(g, g.random.choice(GELUS).format(g.random.choice(ERF_SUMS * 2 + TANH_SUMS)), x=x)


@family(2)
def spelled_gate(g, x):
    spell(g, g.random.choice(GATES), x=x)


@family(5)
def spelled_norm(g, x):
    g.require(x.rank >= 2)
    axes = g.random.choice([[-1], [-1], [x.rank - 1], [-2, -1], [-2]])
    g.require(4 < count(x.shape[axis] for axis in axes) <= MAX_TERMS)
    shape = [extent if is_fixed(extent) else 1 for extent in x.shape[axes[0] :]]
    quotient = g.random.choice(AFFINE).format(g.random.choice(QUOTIENTS))
    spell(
        g,
        g.random.choice([CENTRED + quotient, "d = x;" + quotient, g.random.choice(WHOLE_NORMS)]),
        x=x,
        axes=g.integers(axes),
        centre_axes=g.integers(axes if g.chance(0.85) else [-2]),
        scale=g.weights(shape),
        bias=g.weights(shape),
    )


def heads_of(g, x, heads, order, scale):
    """`x`, perhaps projected, split into heads and transposed, with a scale at any step."""
    width = x.shape[-1]
    steps = ["Reshape({}, split)", f"Transpose({{}}, perm={order})"]
    if scale:
        steps.insert(g.random.randint(0, 2), scale)
    text = "Add(MatMul(x, weights), bias)" if g.chance(0.3) else "x"
    for step in steps:
        text = step.format(text)
    split = g.integers([0, 0, heads, -1])
    weights, bias = g.weights([width, width], width), g.weights([width])
    return spell(g, text, x=x, split=split, weights=weights, bias=bias)


@family(12)
def spelled_attention(g, x):
    g.require(x.rank == 3 and is_fixed(x.shape[2]) and x.shape[2] <= 200)
    batch, rows, width = x.shape
    heads = g.random.choice([n for n in (1, 2, 3, 4) if width % n == 0])
    g.require(count([batch, heads, rows, rows]) <= MAX_ELEMENTS)
    depth = width // heads
    root = f"Mul({{}}, {depth**-0.5})"
    on_queries, on_keys, on_scores = g.random.choice(
        [
            (root, root, "{}"),
            (f"Div({{}}, {depth})", None, "{}"),
            (f"Div({{}}, {math.sqrt(depth)})", root, "{}"),
            (None, None, f"Div({{}}, {depth + 0.5})"),
        ]
    )
    queries = heads_of(g, x, heads, [0, 2, 1, 3], on_queries)
    values = heads_of(g, x, heads, [0, 2, 1, 3], None)
    if is_fixed(batch) and is_fixed(rows) and g.chance(0.4):
        turned = "Reshape(Transpose(Reshape(v, merged), perm=[0, 2, 1]), apart)"
        merged, apart = g.integers([-1, rows, depth]), g.integers([batch, heads, depth, rows])
        keys = spell(g, (on_keys or "{}").format(turned), v=values, merged=merged, apart=apart)
    else:
        keys = heads_of(g, x, heads, [0, 2, 3, 1], on_keys)
    scores = g.random.choice(MASKINGS).format(on_scores.format("MatMul(q, k)"))
    shares = "Where(IsNaN(p), 0, p)" if g.chance(0.3) else "p"
    mask = g.input([batch, 1, 1, rows])
    spell(g, f"p = Softmax({scores}); MatMul({shares}, v)", q=queries, k=keys, v=values, mask=mask)


@family(3)
def divided_softmax(g, x):
    g.require(x.rank >= 1 and largest(x.shape[-1]) <= MAX_TERMS)
    scores = g.random.choice(MASKINGS).format(f"Div(x, {math.sqrt(2)})")
    spell(g, f"Softmax({scores})", x=x, mask=g.input(x.shape[-1:]))


@family(4)
def viewed_product(g, x):
    """A product whose epilogue comes after a reshape or a transpose."""
    g.require(x.rank == 3 and all(map(is_fixed, x.shape)) and x.shape[2] <= MAX_TERMS)
    depth, columns = x.shape[2], g.random.choice(WIDTHS)
    flat = g.add("Reshape", x, g.integers([-1, depth]))
    product = g.add("Gemm", flat, g.weights([depth, columns], depth))
    y = g.add("Reshape", product, g.integers([*x.shape[:2], columns]))
    if g.chance(0.4):
        y = g.add("Transpose", y, perm=g.random.sample(range(3), 3))
    other = fresh(g, g.random.choice([[], y.shape[2:], [y.shape[1], 1], y.shape]))
    operator = g.random.choice(["Add", "Sub", "Mul"])
    g.add("Gelu", g.add(operator, *g.random.sample([y, other], 2)))
