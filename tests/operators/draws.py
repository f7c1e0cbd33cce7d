"""The random operators, where chance has no say; tests/python/test_random.py has the rest."""

import numpy as np

from support import random_array

from .cases import case


def cases():
    x = random_array(83, 149)
    yield case("RandomUniform", shape=x.shape, low=2.0, high=2.0, opset=21)
    yield case("RandomUniformLike", x, low=-1.0, high=-1.0, opset=21)
    yield case("RandomNormal", shape=x.shape, mean=3.0, scale=1e-9, opset=21)
    yield case("RandomNormalLike", x, scale=1e-9, opset=21)
    yield case("Bernoulli", np.float32(x > 0), reference=lambda _, inputs: {"y0": inputs["x0"]})
    yield case(
        "Multinomial", np.float32(x == x.max(1, keepdims=True)) * 200, sample_size=37, opset=21
    )
