"""A kernel as a script: emulate it, run it, schedule it by hand, and print its trace."""

import numpy as np

import tenon
from tenon import output_tensor, parallel, rsqrt


@tenon.script
def rms_norm(x, weight, eps=1e-6):
    rows, width = x.shape
    y = output_tensor(x.shape, x.dtype)
    for i in parallel(rows):
        total = 0
        for k in range(width):
            total += x[i, k] ** 2
        scale = rsqrt(total / width + eps)
        for j in range(width):
            y[i, j] = x[i, j] * scale * weight[j]
    return y


random = np.random.default_rng(0)
x, weight = random.standard_normal((4, 96), np.float32), random.standard_normal(96, np.float32)
wanted = x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-6) * weight

np.testing.assert_allclose(rms_norm.emulate(x, weight), wanted, rtol=1e-5)
np.testing.assert_allclose(rms_norm(x, weight), wanted, rtol=1e-5)  # compiles
np.testing.assert_allclose(rms_norm(x[:2], weight), wanted[:2], rtol=1e-5)  # does not

by_hand = rms_norm.schedule("vectorize(k); vectorize(j)")
np.testing.assert_allclose(by_hand(x, weight), wanted, rtol=1e-5)
print(by_hand.source(x, weight, stage="trace"))
