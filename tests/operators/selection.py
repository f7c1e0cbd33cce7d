"""Operators that pick elements by their values."""

import numpy as np

from support import random_array

from .cases import Constant, case


def boxes_and_scores(batches, classes, count):
    corners = random_array(batches, count, 2) * 4
    boxes = np.concatenate([corners, corners + random_array(batches, count, 4)[..., :2] * 3], -1)
    return boxes, random_array(batches, classes, count)


def cases():
    x = random_array(3, 37, 131)
    whole = (x * 4).astype(np.int64)
    yield case("NonZero", whole)
    yield case("NonZero", x[0, 0] > 9)
    yield case("Compress", x, x[0, :29, 0] > 0, axis=-2)
    yield case("Compress", x, x[0].ravel() > 1)
    yield case("Unique", whole, outputs=4)
    yield case("Unique", np.sign(x[:, :, :2]), outputs=4, axis=1, sorted=0)
    yield case("TopK", x[0], opset=9, outputs=2, k=131)
    yield case("TopK", x.reshape(3, -1), Constant([5]), outputs=2)
    yield case("TopK", whole, np.array([19]), outputs=2, axis=1, largest=0)
    yield case("TopK", x, np.array([0]), outputs=2)
    boxes, scores = boxes_and_scores(2, 5, 301)
    limits = np.array([40]), np.float32([0.3]), np.float32([0.1])
    yield case("NonMaxSuppression", boxes, scores, *limits)
    everything = Constant([2**63 - 1]), Constant([0.5], np.float32)
    yield case("NonMaxSuppression", np.abs(boxes), scores, *everything, center_point_box=1)
