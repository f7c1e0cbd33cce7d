"""Softmaxes and norms."""

import numpy as np

from support import random_array

from .cases import case, run_reference


def cases():
    x = random_array(3, 22, 19, 37)
    small = x[:, :4, :2, :3]
    for name in ("Softmax", "LogSoftmax"):
        yield from (case(name, x), case(name, x, axis=1), case(name, small, opset=11))
    yield case("LayerNormalization", x, x[0, 0], x[1, 1], axis=2, outputs=3)
    yield case("RMSNormalization", x, x[0, 0, 0])
    yield case("LpNormalization", x, axis=1)
    yield case("MeanVarianceNormalization", x)
    yield case("MeanVarianceNormalization", small, epsilon=0.5, opset=29, reference=run_reference)
    yield case("LRN", x, size=5, alpha=0.5)

    scale, bias, mean, variance = (random_array(22, seed=seed) for seed in range(4))
    yield case("InstanceNormalization", x, scale, bias)
    yield case("GroupNormalization", x, scale, bias, num_groups=2)
    yield case(
        "GroupNormalization", small, scale[:2], bias[:2], num_groups=2, opset=18, reference=None
    )

    statistics = scale, bias, mean, np.abs(variance)
    few = [values[:4] for values in statistics]
    yield case("BatchNormalization", x, *statistics)
    yield case("BatchNormalization", x, *statistics, training_mode=1, momentum=0.7, outputs=3)
    yield case("BatchNormalization", small, *few, opset=11)
    by_element = [np.abs(random_array(4, 2, 3, seed=seed)) for seed in range(4)]
    yield case("BatchNormalization", small, *by_element, spatial=0, opset=7)
