"""What a random graph is made of. A family adds a few nodes to the graph `g`, starting from `x`.

A family may give up at any point with `g.require`. Whatever it computes must be continuous in its
float operands: at a step, such as Floor's, rounding decides the result.
"""

import itertools
import math

from .graph import MAX_ELEMENTS, is_fixed, largest, smallest

FAMILIES = {}  # each with how often it is tried

WIDTHS = [5, 17, 48, 64, 67, 67, 96, 131, 131, 199]
MAX_TERMS = 2048  # of one sum, beyond which the order of its terms starts to matter
MAX_PRODUCTS = 100_000_000
TO_THE_END = 2**63 - 1


def family(weight):
    def register(function):
        FAMILIES[function] = weight
        return function

    return register


def any_axis(g, x, fixed=False):
    """An axis of `x`, counted from either end."""
    axes = [axis for axis, extent in enumerate(x.shape) if is_fixed(extent) or not fixed]
    g.require(axes)
    return g.random.choice(axes) - g.random.choice([0, x.rank])


def count(extents):
    return math.prod(largest(extent) for extent in extents)


def broadcasts(a, b):
    """Whether two values broadcast, and to a result that is small enough to compute."""
    pairs = list(itertools.zip_longest(a.shape[::-1], b.shape[::-1], fillvalue=1))
    shape = [n if m == 1 else m for m, n in pairs]
    return all(m == n or 1 in (m, n) for m, n in pairs) and count(shape) <= MAX_ELEMENTS


def fresh(g, shape, fan_in=1):
    """A new operand: a constant where the shape allows, and now and then an input."""
    return (
        g.weights(shape, fan_in) if all(map(is_fixed, shape)) and g.chance(0.8) else g.input(shape)
    )


def partner(g, x):
    """A value that broadcasts with `x`: an earlier one, which joins two branches, or a new one."""
    earlier = [y for y in g.operands() if y is not x and broadcasts(x, y)]
    if earlier and g.chance(0.6):
        return g.random.choice(earlier)
    shape = x.shape[g.random.randint(0, x.rank) :]
    return fresh(g, [extent if g.chance(0.6) else 1 for extent in shape])


def optional(g, shape):
    return g.weights(shape) if g.chance(0.7) else None


# Sizes from data


def sized_by_data(g, x):
    """An extent that differs between the runs, as the elements of an input say."""
    axis = any_axis(g, x)
    if g.chance(0.5):
        mask = g.input([x.shape[axis]], lambda shape: g.numbers.random(shape) < 0.7)
        y = g.add("Compress", x, mask, axis=axis)
    else:
        most = smallest(x.shape[axis])
        k = g.input([1], lambda shape: g.numbers.integers(most // 2, most + 1, shape))
        if g.chance(0.5):
            y = g.add("Slice", x, g.integers([0]), k, g.integers([axis]))
        else:
            y = g.add_many("TopK", 2, x, k, axis=axis)[0]
    g.require(not is_fixed(y.shape[axis]) and smallest(y.shape[axis]) > 0)


# Element-wise


@family(10)
def arithmetic(g, x):
    operator = g.random.choice(["Add", "Add", "Add", "Sub", "Mul", "Mul", "Min", "Max", "Sum"])
    g.add(operator, *g.random.sample([x, partner(g, x)], 2))


@family(4)
def late_broadcast(g, x):
    """An operand of a size of its own, which is 1 in one run and that of `x` in the other."""
    g.require(g.runs == 2 and x.rank >= 1 and x.shape[-1] != 1)
    extent = (1, x.arrays[1].shape[-1])
    g.require(extent[1] > 1 and extent not in g.symbols)
    g.symbols[extent] = f"length{extent[1]}"
    g.add("Add", x, g.input([extent]))


@family(12)
def activation(g, x):
    operator, attributes = g.random.choice(
        [
            *(
                (name, {})
                for name in ["Relu"] * 4 + ["Sigmoid", "Tanh", "Erf", "Exp", "Abs", "Neg"]
            ),
            *((name, {}) for name in ["Softplus", "Softsign", "HardSwish", "Selu", "Gelu"]),
            ("Gelu", {"approximate": "tanh"}),
            ("LeakyRelu", {"alpha": 0.1}),
            ("Elu", {"alpha": 0.7}),
            ("HardSigmoid", {"alpha": 0.25, "beta": 0.4}),
        ]
    )
    g.add(operator, x, **attributes)


@family(2)
def of_positive(g, x):
    """Operators that need an operand well above zero."""
    positive = g.add("Add", g.add("Abs", x), g.constant(0.5))
    operator = g.random.choice(["Sqrt", "Log", "Reciprocal", "Div", "Pow"])
    if operator == "Div":
        g.add("Div", partner(g, x), positive)
    elif operator == "Pow":
        g.add("Pow", positive, g.constant(g.random.choice([2, 3, 0.5, -1, 1.5])))
    else:
        g.add(operator, positive)


@family(1)
def clip(g, x):
    low, high = g.random.choice([(0, 6), (-0.5, 0.75), (None, 1), (-1, None)])
    g.add("Clip", x, *(None if bound is None else g.constant(bound) for bound in (low, high)))


@family(1)
def where(g, x):
    shape = [extent if g.chance(0.7) else 1 for extent in x.shape]
    condition = g.add(g.random.choice(["Greater", "Less"]), g.input(shape), g.constant(0))
    g.add("Where", condition, x, partner(g, x))


# Reductions


@family(3)
def reduction(g, x):
    axes = list({axis % x.rank: axis for axis in (any_axis(g, x), any_axis(g, x))}.values())
    g.require(count(x.shape[axis] for axis in axes) <= MAX_TERMS)
    kind = g.random.choice(["Sum", "Mean", "Mean", "Max", "Min", "L1", "L2", "SumSquare"])
    keep = g.chance(0.7)
    reduced = g.add(f"Reduce{kind}", x, g.integers(axes), keepdims=int(keep))
    if keep and g.chance(0.7):
        g.add(g.random.choice(["Sub", "Mul"]), x, reduced)


@family(2)
def softmax(g, x):
    axis = -1 if x.rank and g.chance(0.6) else any_axis(g, x)
    g.require(largest(x.shape[axis]) <= MAX_TERMS)
    g.add(g.random.choice(["Softmax", "Softmax", "LogSoftmax"]), x, axis=axis)


@family(2)
def layer_norm(g, x):
    axis = g.random.choice([-1, -1, -2])
    shape = x.shape[axis:]
    g.require(x.rank >= -axis and all(map(is_fixed, shape)) and 4 < count(shape) <= MAX_TERMS)
    g.add("LayerNormalization", x, g.weights(shape), optional(g, shape), axis=axis)


@family(3)
def channel_norm(g, x):
    g.require(x.rank >= 3 and is_fixed(x.shape[1]))
    scale, bias = g.weights(x.shape[1:2]), g.weights(x.shape[1:2])
    if g.chance(0.75):
        mean, variance = g.weights(x.shape[1:2]), g.constant(g.numbers.uniform(0.5, 2, x.shape[1]))
        g.add("BatchNormalization", x, scale, bias, mean, variance, epsilon=1e-3)
    else:
        g.require(4 < count(x.shape[2:]) <= MAX_TERMS)
        g.add("InstanceNormalization", x, scale, bias)


# Contractions


@family(7)
def matmul(g, x):
    g.require(x.rank >= 1 and is_fixed(x.shape[-1]) and x.shape[-1] <= MAX_TERMS)
    depth, columns = x.shape[-1], g.random.choice(WIDTHS)
    g.require(count([*x.shape[:-1], columns]) <= MAX_ELEMENTS)
    batch = [n if g.chance(0.7) else 1 for n in x.shape[:-2]] if g.chance(0.2) else []
    shape = [depth] if g.chance(0.05) else [*batch, depth, columns]
    g.add("MatMul", x, fresh(g, shape, depth))


@family(2)
def attention(g, x):
    """Products of two computed operands. The second sums over rows, which may be symbolic."""
    g.require(x.rank >= 2 and count(x.shape[-2:]) <= 20_000 and count(x.shape[-1:]) <= MAX_TERMS)
    g.require(count([*x.shape[:-1], x.shape[-2]]) <= MAX_ELEMENTS)
    keys, values = g.random.choices([y for y in g.operands() if y.shape == x.shape], k=2)
    turned = g.add("Transpose", keys, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
    scores = g.add("Div", g.add("MatMul", x, turned), g.constant(largest(x.shape[-1]) / 2))
    g.add("MatMul", g.add("Softmax", scores), values)


@family(5)
def gemm(g, x):
    turn_a, turn_b = int(g.chance(0.25)), int(g.chance(0.5))
    g.require(x.rank == 2)
    depth, columns = x.shape[1 - turn_a], g.random.choice(WIDTHS)
    g.require(is_fixed(depth) and depth <= MAX_TERMS)
    weights = fresh(g, [columns, depth] if turn_b else [depth, columns], depth)
    bias = optional(g, g.random.choice([[columns], [1, columns], []]))
    alpha, beta = g.random.choice([(1.0, 1.0), (1.0, 1.0), (0.5, -2.0)])
    g.add("Gemm", x, weights, bias, transA=turn_a, transB=turn_b, alpha=alpha, beta=beta)


def window(g, x, sizes, dilate):
    """The attributes of a window over the axes after the second."""
    g.require(x.rank == 4 or (x.rank == 3 and g.chance(0.3)))
    axes = x.rank - 2

    def each_axis(choices):
        alike = [g.random.choice(choices)] * axes
        return alike if g.chance(0.8) else g.random.choices(choices, k=axes)

    kernel, strides = each_axis(sizes), each_axis([1, 1, 1, 1, 2, 2, 3])
    dilations = each_axis([1, 1, 1, 1, 1, 2] if dilate else [1])
    pads = [size // 2 if g.chance(0.8) else g.random.randrange(size) for size in kernel * 2]
    for i, extent in enumerate(x.shape[2:]):
        g.require(smallest(extent) > (kernel[i] - 1) * dilations[i])
    return {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}


@family(25)
def convolution(g, x):
    attributes = window(g, x, [1, 1, 1, 2, 3, 3, 3, 3, 5, 7], dilate=True)
    channels = x.shape[1]
    g.require(is_fixed(channels))
    divisors = [n for n in range(1, channels + 1) if channels % n == 0]
    group = g.random.choice([1, 1, 1, channels, g.random.choice(divisors)])
    filters = group * g.random.choice(
        [n for n in [1, 1, 1, 2, 3, 8] if group * n <= max(group, 160)]
    )
    if group == 1:
        filters = g.random.choice([3, 16, 19, 32, 64, 67, 96])
    shape = [filters, channels // group, *attributes["kernel_shape"]]
    terms = count(shape[1:])
    g.require(terms <= MAX_TERMS and count(x.shape) // channels * count(shape) <= MAX_PRODUCTS)
    if max(attributes["dilations"]) == 1 and g.chance(0.1):
        del attributes["pads"]
        same = max(attributes["strides"]) <= min(attributes["kernel_shape"])
        attributes["auto_pad"] = g.random.choice(["SAME_UPPER", "SAME_LOWER"]) if same else "VALID"
    g.add("Conv", x, fresh(g, shape, terms), optional(g, [filters]), group=group, **attributes)


@family(6)
def pool(g, x):
    ceil_mode = int(g.chance(0.25))
    if g.chance(0.5):
        g.add("MaxPool", x, ceil_mode=ceil_mode, **window(g, x, [2, 3, 3], dilate=True))
    else:
        attributes = window(g, x, [2, 3, 3], dilate=False)
        attributes["count_include_pad"] = int(g.chance(0.5))
        g.add("AveragePool", x, ceil_mode=ceil_mode, **attributes)


@family(1)
def global_pool(g, x):
    g.require(x.rank == 4 and count(x.shape[2:]) <= MAX_TERMS)
    pooled = g.add(g.random.choice(["GlobalAveragePool", "GlobalMaxPool"]), x)
    if g.chance(0.6):
        g.add("Mul", x, g.add("Sigmoid", pooled))


# Moving elements


@family(3)
def transpose(g, x):
    g.require(x.rank >= 2)
    g.add("Transpose", x, perm=g.random.sample(range(x.rank), x.rank))


@family(3)
def reshape(g, x):
    """Splits an axis in two, or merges it with the next."""
    axis = any_axis(g, x) % x.rank
    extent = x.shape[axis]
    factors = [n for n in range(2, extent) if extent % n == 0] if is_fixed(extent) else []
    if factors and g.chance(0.6):
        middle, rest = [g.random.choice(factors), -1], axis + 1
    else:
        g.require(axis + 1 < x.rank)
        middle, rest = [-1], axis + 2
    if all(map(is_fixed, x.shape[rest:])):
        shape = g.integers([0] * axis + middle + x.shape[rest:])
    else:  # as exporters write it
        tail = g.add("Gather", g.add("Shape", x), g.integers(range(rest, x.rank)))
        shape = g.add("Concat", g.integers([0] * axis + middle), tail, axis=0)
    g.add("Reshape", x, shape)


@family(1)
def change_rank(g, x):
    axis = any_axis(g, x)
    if x.shape[axis] == 1:
        g.add("Squeeze", x, g.integers([axis]))
    elif g.chance(0.5):
        g.add("Flatten", x, axis=axis)
    else:
        g.add("Unsqueeze", x, g.integers([axis]))


@family(2)
def slice_axis(g, x):
    axis = any_axis(g, x)
    g.require(smallest(x.shape[axis]) >= 4)
    margin = smallest(x.shape[axis]) // 4
    start, end = g.random.randint(0, margin), -g.random.randint(0, margin) or TO_THE_END
    step = g.random.choice([1, 1, 1, 2, 3, -1, -2])
    if step < 0:
        start, end = -1 - start, -TO_THE_END if end > 0 else -1 - end
    g.add("Slice", x, *(g.integers([each]) for each in (start, end, axis, step)))


@family(3)
def concat(g, x):
    axis = any_axis(g, x)

    def others(value):
        return [extent for i, extent in enumerate(value.shape) if i != axis % x.rank]

    fitting = [y for y in g.operands() if y.rank == x.rank and others(y) == others(x)]
    parts = [x, *g.random.choices(fitting, k=g.random.randint(1, 2))]
    g.add("Concat", *g.random.sample(parts, len(parts)), axis=axis)


@family(2)
def pad(g, x):
    g.require(x.rank >= 1)
    padded = [axis >= x.rank - 2 or g.chance(0.15) for axis in range(x.rank)]
    limits = [min(2, smallest(n) - 1) if on else 0 for n, on in zip(x.shape, padded, strict=True)]
    pads = g.integers([g.random.randint(0, limit) for limit in limits * 2])
    mode = g.random.choice(["constant", "constant", "reflect", "edge"])
    value = g.constant(0.5) if mode == "constant" and g.chance(0.3) else None
    g.add("Pad", x, pads, value, mode=mode)


@family(2)
def split(g, x):
    axis = any_axis(g, x, fixed=True)
    extent = x.shape[axis]
    g.require(extent >= 2)
    if extent % 2 == 0 and g.chance(0.5):  # a gated linear unit
        value, gate = g.add_many("Split", 2, x, axis=axis, num_outputs=2)
        g.add("Mul", value, g.add("Sigmoid", gate))
    else:
        first = g.random.randint(1, extent - 1)
        g.add_many("Split", 2, x, g.integers([first, extent - first]), axis=axis)


@family(2)
def gather(g, x):
    axis = any_axis(g, x)
    extent = smallest(x.shape[axis])
    shape = g.random.choice([[], [3], [19], [67], [2, 5]])
    g.require(x.size // extent * count(shape) <= MAX_ELEMENTS)

    def draw(shape):
        return g.numbers.integers(-extent, extent, shape)

    g.add(
        "Gather", x, g.input(shape, draw) if g.chance(0.5) else g.integers(draw(shape)), axis=axis
    )
