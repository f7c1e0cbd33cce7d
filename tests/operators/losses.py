"""Losses of a classifier."""

import numpy as np

from support import random_array

from .cases import case, run_reference


def cases():
    generator = np.random.default_rng(0)
    weights = np.abs(random_array(43))
    for name, outputs in ("NegativeLogLikelihoodLoss", 1), ("SoftmaxCrossEntropyLoss", 2):
        rows, labels = random_array(517, 43), generator.integers(0, 43, 517)
        yield case(name, rows, labels, reference=run_reference)
        yield case(name, rows, np.int32(labels), weights, reduction="sum", reference=run_reference)
        image, labels = random_array(2, 43, 17, 29), generator.integers(-1, 43, (2, 17, 29))
        ignoring = {"ignore_index": -1, "reference": run_reference}
        yield case(name, image, labels, weights, **ignoring)
        yield case(name, image, labels, reduction="none", outputs=outputs, **ignoring)
