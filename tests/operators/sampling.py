"""Operators that read an image at coordinates from data."""

import itertools

import numpy as np

from support import random_array

from .cases import Constant, case, run_reference


def cases():
    yield from _grids()
    yield case("AffineGrid", random_array(3, 2, 3), Constant([3, 1, 67, 83]))
    yield case("AffineGrid", random_array(2, 3, 4), np.array([2, 1, 7, 9, 37]), align_corners=1)
    yield from _deformed()
    yield from _regions()


def _grids():
    x, grid = random_array(2, 19, 13, 17), 1.5 * random_array(2, 23, 29, 2)
    paddings = "zeros", "border", "reflection"
    for turn, (mode, padding) in enumerate(
        itertools.product(("nearest", "linear", "cubic"), paddings)
    ):
        yield case("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=turn % 2)
    yield case("GridSample", x[:, :3], random_array(2, 37, 59, 2), mode="bilinear", opset=16)
    yield case("GridSample", random_array(1, 9, 5, 7, 11), random_array(1, 3, 13, 19, 3))
    line = {"mode": "cubic", "padding_mode": "reflection", "reference": run_reference}
    yield case("GridSample", random_array(1, 2, 2), 3 * random_array(1, 41, 1), **line)


def _deformed():
    x = random_array(2, 12, 19, 23)
    yield case(
        "DeformConv", x, Constant(random_array(21, 12, 3, 3)), 2 * random_array(2, 18, 17, 21)
    )
    weight, bias = random_array(10, 6, 2, 3), random_array(10)
    offset, mask = random_array(2, 3 * 6 * 2, 10, 22), random_array(2, 3 * 6, 10, 22)
    window = {"strides": [2, 1], "pads": [1, 2, 0, 1], "dilations": [1, 2]}
    yield case("DeformConv", x, weight, offset, bias, mask, group=2, offset_group=3, **window)


def _regions():
    generator = np.random.default_rng(0)
    x = random_array(2, 19, 23, 31)
    corners = generator.uniform(-12, 50, (37, 2))
    rois = np.float32(np.hstack([corners, corners + generator.uniform(0, 45, (37, 2))]))
    rois[0] = -300, -200, 250, 400
    images = generator.integers(0, 2, 37)
    bins = {"output_height": 3, "output_width": 5, "spatial_scale": 0.5, "opset": 21}
    yield case("RoiAlign", x, rois, images, **bins)
    yield case("RoiAlign", x, rois, images, sampling_ratio=2, **bins | {"opset": 10})
    yield case("RoiAlign", x, rois, images, mode="max", **bins)
    rois = np.float32(np.column_stack([images, rois]))
    yield case("MaxRoiPool", x, rois, pooled_shape=[3, 5], spatial_scale=0.5, opset=21)
