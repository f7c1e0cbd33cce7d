"""Operators that put elements at positions."""

import numpy as np

from support import random_array

from .cases import Constant, case, run_reference


def cases():
    generator = np.random.default_rng(0)
    yield from _along_an_axis(generator)
    yield from _by_tuples(generator)
    yield from _means(generator)

    cache, update = random_array(3, 5, 67, 19), random_array(3, 5, 11, 19)
    yield case("TensorScatter", cache, update, opset=24)
    yield case("TensorScatter", cache, update, np.array([0, 56, 13]), opset=24)
    starts = np.array([60, -3, 1000])
    options = {"mode": "circular", "opset": 24, "reference": run_reference}
    yield case("TensorScatter", cache, update, starts, **options)

    x = random_array(29, 31, 37)
    yield case("ReverseSequence", x, generator.integers(0, 30, 31))
    yield case("ReverseSequence", x, generator.integers(0, 32, 29), batch_axis=0, time_axis=1)

    x = random_array(2, 5, 23, 37)
    indices = generator.permutation(4 * x.size)[: x.size].reshape(x.shape)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield case("MaxUnpool", x, indices, **window)
    yield case("MaxUnpool", x, indices, Constant([2, 5, 47, 75]), **window)

    window = {"strides": [2, 1], "pads": [1, 2, 0, 1], "dilations": [1, 2]}
    yield case(
        "Col2Im", random_array(2, 7 * 6, 20 * 54), Constant([41, 53]), Constant([3, 2]), **window
    )
    yield case(
        "Col2Im", random_array(1, 3 * 8, 4 * 5 * 18), np.array([5, 6, 19]), np.array([2, 2, 2])
    )


def _along_an_axis(generator):
    x, updates = random_array(13, 47, 71), random_array(11, 47, 67)
    for axis in range(3):
        distinct = np.argsort(generator.random(updates.shape), axis)
        yield case("ScatterElements", x, distinct, updates, axis=axis)
    yield case("Scatter", x, distinct, updates, axis=-1, opset=10)
    yield case("ScatterElements", x, distinct, updates, axis=-1, opset=11)
    indices = generator.integers(-47, 47, updates.shape, np.int32)
    for reduction, opset in ("add", 16), ("mul", 16), ("max", 23), ("min", 23):
        yield case("ScatterElements", x, indices, updates, axis=1, reduction=reduction, opset=opset)
    yield case("ScatterElements", x > 0, indices, updates > 1, axis=1, reduction="add")


def _by_tuples(generator):
    x = random_array(23, 29, 83)
    for length, opset in (1, 11), (2, 16), (3, 23):
        places = generator.permutation(np.prod(x.shape[:length]))[:21].reshape(3, 7)
        indices = np.stack(np.unravel_index(places, x.shape[:length]), -1)
        yield case("ScatterND", x, indices, random_array(3, 7, *x.shape[length:]), opset=opset)
    indices, updates = generator.integers(-9, 9, (301, 2)), random_array(301, 83)
    for reduction in "add", "mul", "max", "min":
        yield case("ScatterND", x, indices, updates, reduction=reduction)
    whole = {"reduction": "add", "opset": 29, "reference": run_reference}
    yield case("ScatterND", x, np.zeros((2, 0), np.int32), np.stack([x, -3 * x]), **whole)


def _means(generator):
    mean = {"reduction": "mean", "opset": 29, "reference": run_reference}
    indices = generator.integers(0, 7, (23, 19))
    for dtype in np.int8, np.int64, np.uint64:
        limits = np.iinfo(dtype)
        x, updates = (generator.integers(limits.min, limits.max, (n, 19), dtype) for n in (9, 23))
        yield case("ScatterElements", x, indices, updates, **mean)
    for dtype in np.float32, np.float64:
        x, updates = (generator.random((n, 19), dtype) * np.finfo(dtype).max for n in (9, 23))
        yield case("ScatterND", x, indices[:, :1], updates, **mean)
