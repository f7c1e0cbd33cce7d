"""A matrix product as a tensor expression, under the default rules and under a schedule."""

import numpy as np

import tenon
from tenon import te

m = te.var("m")
A = te.placeholder((m, 256), name="A")
B = te.placeholder((256, 128), name="B")
k = te.reduce_axis((0, 256), "k")
C = te.compute((m, 128), lambda i, j: te.sum(A[i, k] * B[k, j], axis=k), name="C")
matmul = te.create_function([A, B, C], name="matmul")


def tiles(s: tenon.Schedule) -> None:
    s.split(s.i, 6, tail="peel")
    s.split(s.j, 2 * s.target.lanes)
    s.reorder(s.j.o, s.i.o, s.k, s.i.i, s.j.i)
    s.cache_write(s.C, "local", at=s.i.o)
    s.unroll(s.i.i)
    s.vectorize(s.j.i)


random = np.random.default_rng(0)
a, b = random.standard_normal((50, 256), np.float32), random.standard_normal((256, 128), np.float32)
for function in (matmul, matmul.schedule(tiles)):
    np.testing.assert_allclose(function(a, b), a @ b, atol=1e-4)
print(matmul.source(stage="trace"))
