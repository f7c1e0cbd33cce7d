"""A graph around an imported model: it classifies three shifts of each image, and averages."""

from pathlib import Path

import numpy as np

import tenon
from tenon import output_tensor

DIGITS = Path(__file__).resolve().parents[1] / "digits"
digits = tenon.import_model(DIGITS / "digits.onnx")


@tenon.script
def shifted(x, by):
    y = output_tensor(x.shape, x.dtype)
    for n in range(len(x)):
        for i in range(8):
            for j in range(8):
                if 0 <= j - by < 8:
                    y[n, 0, i, j] = x[n, 0, i, j - by]
    return y


g = tenon.Graph()
images = g.input("images", "float32", ["batch", 1, 8, 8])
votes = sum(weight * digits(shifted(images, by)) for by, weight in [(-1, 1), (0, 4), (1, 1)])
g.output(g.ArgMax(votes, axis=1, keepdims=0), "digit")

samples = np.array((DIGITS / "samples.txt").read_text().split(), np.float32).reshape(-1, 65)
print("written:", samples[:, 0].astype(int))
print("read:", tenon.compile(g)(samples[:, 1:].reshape(-1, 1, 8, 8)))
