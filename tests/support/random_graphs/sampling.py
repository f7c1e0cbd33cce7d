"""Families that change the size of an image, or the order or number of its channels."""

from .families import MAX_PRODUCTS, MAX_TERMS, any_axis, count, family, fresh, optional
from .graph import MAX_ELEMENTS, is_fixed, smallest


@family(5)
def transposed_convolution(g, x):
    g.require(x.rank in (3, 4) and is_fixed(x.shape[1]))
    pick, channels, axes = g.random.choices, x.shape[1], x.rank - 2
    kernel, strides = pick([1, 2, 2, 3, 3, 4], k=axes), pick([1, 2, 2, 2, 3], k=axes)
    group = g.random.choice([n for n in [1, 1, 1, 2, 3, channels] if channels % n == 0])
    members = g.random.choice([1, 5, 16, 24] if group <= 3 else [1, 1, 2])
    shape = [channels, members, *kernel]
    terms, positions = channels // group * count(kernel), count(x.shape) // channels
    g.require(terms <= MAX_TERMS and positions * count(shape) <= MAX_PRODUCTS)
    g.require(positions * count(strides) * group * members <= MAX_ELEMENTS)
    g.require(min(map(smallest, x.shape[2:])) >= 4)
    g.add(
        "ConvTranspose",
        x,
        fresh(g, shape, terms),
        optional(g, [group * members]),
        group=group,
        strides=strides,
        dilations=pick([1, 1, 1, 2], k=axes),
        pads=[g.random.randint(0, size // 2) for size in kernel * 2],
        output_padding=[g.random.randrange(stride) for stride in strides],
    )


@family(3)
def resize(g, x):
    scales = [1, 1, *g.random.choices([1, 2, 2, 4], k=2)]
    g.require(x.rank == 4 and x.size * count(scales) <= MAX_ELEMENTS)
    g.add("Resize", x, None, g.constant(scales), mode=g.random.choice(["nearest", "linear"]))


@family(3)
def channel_shuffle(g, x):
    groups = g.random.choice([2, 2, 3, 4, 8])
    g.require(x.rank == 4 and all(map(is_fixed, x.shape[1:])) and x.shape[1] % groups == 0)
    split = g.add("Reshape", x, g.integers([0, groups, -1, *x.shape[2:]]))
    g.add("Reshape", g.add("Transpose", split, perm=[0, 2, 1, 3, 4]), g.integers([0, *x.shape[1:]]))


@family(2)
def dense_block(g, x):
    """Each layer reads the concatenation of all before it."""
    axis = any_axis(g, x)
    g.require(6 * x.size <= MAX_ELEMENTS and is_fixed(x.shape[axis]))
    features = [g.add("Relu", x), g.add("Tanh", x)]
    features.append(g.add("Sigmoid", g.add("Concat", *features, axis=axis)))
    g.add("Abs", g.add("Concat", *features, axis=axis))
