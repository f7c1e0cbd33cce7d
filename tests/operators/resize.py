"""Resampling, by constant scales and by those of the run."""

import numpy as np

from support import random_array

from .cases import Constant, case, run_reference


def cases():
    x = random_array(2, 19, 23, 37)
    scales, plane = np.float32([1, 1, 2, 0.75]), {"axes": [2, 3], "reference": run_reference}
    yield case("Resize", x, None, Constant(scales), mode="linear")
    yield case("Resize", x, None, scales)
    yield case("Resize", x, None, None, np.int64([41, 30]), mode="cubic", **plane)
    yield case("Resize", x, None, None, Constant([9, 11]), mode="linear", antialias=1, **plane)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    roi = np.float64([0.125, -0.25, 0.75, 1.125])
    yield case("Resize", x, roi, None, Constant([17, 33]), mode="linear", **crop, **plane)
    pixels = random_array(2, 19, 23, 37, dtype=np.uint8) * 28
    yield case("Resize", pixels, None, Constant([2, 0.5], np.float32), mode="cubic", **plane)

    small, twice = x[:1, :2, :4, :5], Constant([1, 1, 2, 3], np.float32)
    yield case("Upsample", small, scales=[1.0, 1.0, 2.0, 3.0], opset=7)
    yield case("Upsample", small, twice.value, mode="linear", opset=9)
    yield case("Resize", small, scales, opset=10)
    yield case("Resize", small, Constant([], np.float32), twice, opset=11)
    yield from (case("Resize", small, None, twice, opset=opset) for opset in (13, 18))
