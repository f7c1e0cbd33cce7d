"""The blocks that real networks are made of, which the default rules turn into special kernels.

Single nodes drawn at random almost never line up into one, so a network is a few of these whole,
with an ordinary family now and then between them. Each function adds a block that starts from `x`.
"""

from .families import MAX_PRODUCTS, MAX_TERMS, WIDTHS, count, optional
from .graph import MAX_ELEMENTS, is_fixed, largest, smallest

CHANNELS = [16, 16, 17, 19, 24, 32, 40, 48, 67]


def image_shape(g, axes=2):
    batch = g.extent("batch", [1, 1, 1, 2, 3], symbol_sizes=[(1, 3), (2, 1)])
    sizes = [[5, 7, 12, 14, 23, 29, 34], [4, 7, 13, 14, 19, 28, 35]]
    symbols = [[(21, 9), (7, 28)], [(11, 30), (33, 8)]]
    if axes == 1:
        sizes, symbols = [[37, 128, 301]], [[(131, 9), (13, 190)]]
    if axes == 3:
        sizes, symbols = [[3, 5], [4, 9], [7, 10]], [[(5, 3)], [(4, 7)], [(9, 6)]]
    extents = [g.extent(f"size{i}", sizes[i], symbols[i]) for i in range(axes)]
    return [batch, g.random.choice(CHANNELS), *extents]


def sequence_shape(g):
    batch = g.extent("batch", [1, 1, 2, 3], symbol_sizes=[(1, 3), (2, 1)])
    length = g.extent("length", [1, 7, 24, 29, 67, 77, 131], [(77, 5), (1, 50), (13, 97)])
    return [batch, length, g.random.choice([16, 24, 48, 64, 67, 96])]


def deep_shape(g):
    """Many channels, for sums that are long beside the number of their results."""
    if g.chance(0.8):
        return [1, g.random.choice([200, 224]), 14, g.random.choice([19, 23, 29])]
    rows = g.extent("rows", [67, 131, 144], symbol_sizes=[(131, 5), (1, 77)])
    return [rows, g.random.choice([1531, 1920, 2048])]


def narrow_shape(g):
    """Few channels, so that an expansion's result is large beside its weights."""
    return [
        1,
        g.random.choice([8, 11, 16]),
        g.random.choice([23, 29, 34]),
        g.random.choice([28, 35]),
    ]


def small_shape(g):
    """So few positions that Winograd's larger tile wastes more than it saves."""
    return [
        1,
        g.random.choice([48, 67, 96]),
        g.random.choice([5, 6, 9]),
        g.random.choice([6, 9, 10]),
    ]


def channels_of(g, x):
    g.require(x.rank >= 3 and is_fixed(x.shape[1]))
    return x.shape[1]


def convolve(g, x, filters, size=1, group=1, **attributes):
    """Unless told otherwise, it pads so as to keep the size."""
    shape = [filters, channels_of(g, x) // group, *[size] * (x.rank - 2)]
    g.require(count(shape[1:]) <= MAX_TERMS)
    g.require(count(x.shape) // x.shape[1] * count(shape) <= MAX_PRODUCTS)
    reach = (size - 1) * max(attributes.get("dilations", [1]))
    pads = attributes.setdefault("pads", [reach // 2] * (2 * x.rank - 4))
    g.require(all(smallest(n) + 2 * min(pads) > reach for n in x.shape[2:]))
    weights = g.weights(shape, count(shape[1:]))
    return g.add("Conv", x, weights, optional(g, [filters]), group=group, **attributes)


def activate(g, x):
    kind = g.random.choice([None, "Relu", "Relu", "Clip", "HardSwish", "Sigmoid", "Gelu"])
    if kind == "Clip":
        return g.add("Clip", x, g.constant(0), g.constant(6))
    if kind == "Sigmoid":
        return g.add("Mul", x, g.add("Sigmoid", x))
    return g.add(kind, x) if kind else x


def rejoin(g, x, y):
    """A residual, where the shapes allow one."""
    return g.add("Add", y, x) if x.shape == y.shape and g.chance(0.7) else y


def project(g, x, columns):
    g.require(x.rank >= 2 and is_fixed(x.shape[-1]) and x.shape[-1] <= MAX_TERMS)
    y = g.add("MatMul", x, g.weights([x.shape[-1], columns], x.shape[-1]))
    return g.add("Add", y, g.weights([columns])) if g.chance(0.6) else y


def residual_block(g, x):
    """Convolutions of 3x3 and stride 1, which is what Winograd's method takes."""
    g.require(x.rank == 4)
    y = x
    for _ in range(g.random.randint(1, 2)):
        pads = g.random.choice([[1] * 4] * 3 + [[0] * 4, g.random.choices([0, 1, 2], k=4)])
        filters = g.random.choice([channels_of(g, x), g.random.choice([*CHANNELS, 96, 131])])
        y = activate(g, rejoin(g, x, convolve(g, y, filters, 3, pads=pads)))


def excite(g, x):
    g.require(count(x.shape[2:]) <= MAX_TERMS)
    squeezed = activate(g, convolve(g, g.add("GlobalAveragePool", x), g.random.choice([4, 6, 17])))
    return g.add("Mul", x, g.add("Sigmoid", convolve(g, squeezed, channels_of(g, x))))


def inverted_block(g, x):
    """Expands, slides a window over each channel, perhaps excites, and projects."""
    y, axes = x, x.rank - 2
    if g.chance(0.85):
        y = activate(g, convolve(g, x, g.random.choice([48, 67, 72, 96, 100, 144])))
    strides, wide = [g.random.choice([1, 1, 2])] * axes, channels_of(g, y)
    if g.chance(0.15):
        operator = g.random.choice(["MaxPool", "AveragePool"])
        y = g.add(operator, y, kernel_shape=[3] * axes, strides=strides, pads=[1, 1] * axes)
    else:
        size = g.random.choice([3, 3, 3, 5, 7])
        pads = [size // 2 if g.chance(0.85) else g.random.randrange(size) for _ in range(2 * axes)]
        y = activate(g, convolve(g, y, wide, size, wide, strides=strides, pads=pads))
    if g.chance(0.25):
        y = excite(g, y)
    if g.chance(0.9):
        rejoin(g, x, convolve(g, y, g.random.choice([x.shape[1], g.random.choice(CHANNELS)])))


def slim_block(g, x):
    """An inverted block whose weights are small enough for all three of its stages to fuse."""
    wide, stride = g.random.choice([35, 48, 64]), g.random.choice([1, 1, 2])
    y = activate(g, convolve(g, x, wide))
    y = activate(g, convolve(g, y, wide, 3, wide, strides=[stride] * 2))
    rejoin(g, x, convolve(g, y, x.shape[1]))


def bottleneck(g, x):
    """Narrows, convolves in groups or with gaps or strides, and widens."""
    width, axes = g.random.choice([16, 24, 36, 64]), x.rank - 2
    y = activate(g, convolve(g, x, width))
    strides, dilations = ([g.random.choice([1, 1, 2])] * axes for _ in range(2))
    group = g.random.choice([1, 1, 2, 4])
    y = activate(g, convolve(g, y, width, 3, group, strides=strides, dilations=dilations))
    activate(g, rejoin(g, x, convolve(g, y, x.shape[1])))


def dense_block(g, x):
    """Concatenates, and now and then shuffles the channels."""
    growth = activate(g, convolve(g, activate(g, x), g.random.choice([16, 19, 32]), 3))
    y = g.add("Concat", x, growth, axis=1)
    if y.shape[1] % 2 == 0 and all(map(is_fixed, y.shape[2:])) and y.rank < 5 and g.chance(0.5):
        halves = g.add("Reshape", y, g.integers([0, 2, -1, *y.shape[2:]]))
        turned = g.add("Transpose", halves, perm=[0, 2, 1, *range(3, y.rank + 1)])
        g.add("Reshape", turned, g.integers([0, -1, *y.shape[2:]]))


def upsample(g, x):
    channels, axes = channels_of(g, x), x.rank - 2
    size, stride = g.random.choice([(2, 2), (4, 2), (3, 2), (3, 1), (3, 3)])
    group = g.random.choice([n for n in [1, 1, 2, channels] if channels % n == 0])
    filters = g.random.choice([1, 3, 16, 19] if group < channels else [1])
    g.require(count(x.shape) // channels * stride**axes * filters * group <= MAX_ELEMENTS)
    weights = g.weights([channels, filters, *[size] * axes], channels // group)
    attributes = {
        "strides": [stride] * axes,
        "pads": [g.random.randrange(size // 2 + size % 2) for _ in range(2 * axes)],
        "output_padding": [g.random.randrange(stride)] * axes,
    }
    bias = optional(g, [filters * group])
    activate(g, g.add("ConvTranspose", x, weights, bias, group=group, **attributes))


def two_outputs(g, x):
    """A result that is wanted both before its activation and after."""
    y = project(g, x, g.random.choice(WIDTHS)) if x.rank < 4 else convolve(g, x, 19, 3)
    g.exported.append(y.name)
    g.add(g.random.choice(["Relu", "Tanh"]), y)


def mask_scores(g, scores):
    batch, _, queries, keys = scores.shape
    shape = g.random.choice([[batch, 1, 1, keys], [queries, keys], scores.shape])
    if g.chance(0.7):
        return g.add("Add", scores, g.input(shape))
    visible = g.add("Greater", g.input(shape), g.constant(-1))
    return g.add("Where", visible, scores, g.constant(-9))


def attention_block(g, x):
    g.require(x.rank == 3)
    heads, depth = g.random.choice([1, 2, 3, 4]), g.random.choice([5, 8, 16, 19, 32, 64])
    g.require(largest(x.shape[0]) * heads * largest(x.shape[1]) ** 2 <= MAX_ELEMENTS)
    memory = x if g.chance(0.7) else g.input([x.shape[0], g.random.choice([3, 50, 101]), 24])

    def heads_of(source, order):
        y = project(g, source, heads * depth)
        return g.add("Transpose", g.add("Reshape", y, g.integers([0, 0, heads, depth])), perm=order)

    scores = g.add("MatMul", heads_of(x, [0, 2, 1, 3]), heads_of(memory, [0, 2, 3, 1]))
    scores = g.add("Mul", scores, g.constant(0.5 / depth**0.5))
    if g.chance(0.5):
        scores = mask_scores(g, scores)
    mixed = g.add("MatMul", g.add("Softmax", scores), heads_of(memory, [0, 2, 1, 3]))
    y = g.add("Reshape", g.add("Transpose", mixed, perm=[0, 2, 1, 3]), g.integers([0, 0, -1]))
    rejoin(g, x, project(g, y, x.shape[-1]))


def feed_forward(g, x):
    """The second product has a long sum."""
    hidden = g.random.choice([96, 199, 384, 701, 1024])
    g.require(x.rank == 3 and count(x.shape[:-1]) * hidden <= MAX_ELEMENTS)
    y = rejoin(g, x, project(g, activate(g, project(g, x, hidden)), x.shape[-1]))
    if g.chance(0.5):
        g.add("LayerNormalization", y, g.weights(y.shape[-1:]), optional(g, y.shape[-1:]))


def long_sum(g, x):
    columns = g.random.choice([64, 67, 96, 131])
    if x.rank == 4:
        y = convolve(g, x, columns, 3, strides=g.random.choice([[1, 1], [1, 2], [2, 2]]))
    else:
        y = project(g, x, columns)
    activate(g, rejoin(g, x, y))


def turn_and_squash(g, x):
    """A transposing map that is too costly to unroll over a square."""
    y = g.add("Transpose", x, perm=[0, *range(2, x.rank), 1])
    for operator in ("Sigmoid", "Erf", "Softplus", "Tanh", "Exp", "Sqrt"):
        y = g.add(operator, y)


def tall_shape(g):
    return [g.random.choice([1201, 1531]), g.random.choice([67, 96])]


def product_of_inputs(g, x):
    """Weights that arrive at run time, with many blocks of rows to pass over them."""
    g.require(x.rank == 2)
    activate(g, g.add("MatMul", x, g.input([x.shape[1], g.random.choice([67, 131])])))


ANY_RANK = [inverted_block, bottleneck, dense_block, upsample, two_outputs]

# The shape of a network's input, and the blocks that it is made of.
KINDS = [
    (image_shape, [residual_block] * 4 + ANY_RANK),
    (image_shape, [inverted_block] * 6 + ANY_RANK),
    (image_shape, [residual_block, *ANY_RANK]),
    (sequence_shape, [attention_block, attention_block, feed_forward, two_outputs]),
    (lambda g: image_shape(g, g.random.choice([1, 3])), ANY_RANK),
    (deep_shape, [long_sum]),
    (narrow_shape, [slim_block, slim_block, inverted_block]),
    (small_shape, [residual_block, residual_block, turn_and_squash]),
    (deep_shape, [long_sum]),
]
# Each of these is drawn once, so that a new one leaves what the seeds draw as it was.
RARE_KINDS = [(tall_shape, [product_of_inputs])]
