"""Operators that move elements, or make them from sizes."""

import numpy as np

from support import random_array

from .cases import Constant, case, run_reference

X = random_array(6, 83, 149)
SMALL = X[:2, :1, :4]


def rearranging():
    yield case("Reshape", X, np.int64([-1, 0, 3]))
    yield case("Flatten", X, axis=2)
    yield case("Squeeze", X[:, None], Constant([-3]))
    yield case("Unsqueeze", X, Constant([3, 0]))
    yield case("Transpose", X, perm=[2, 0, 1])
    yield case("Expand", X[:, :1], Constant([83, 1]))
    yield case("Tile", X[:, :9, :21], Constant([1, 5, 7]))
    yield case("DepthToSpace", random_array(2, 18, 19, 37), blocksize=3, mode="CRD")
    yield case("SpaceToDepth", random_array(2, 5, 38, 74), blocksize=2)

    yield case("Reshape", SMALL, Constant([0, -1]), opset=11)
    yield from (case(name, SMALL, axes=[1], opset=11) for name in ("Squeeze", "Unsqueeze"))
    yield case("DepthToSpace", random_array(1, 8, 2, 3), blocksize=2, opset=10)


def cutting():
    yield case("Slice", X, *np.int64([[-2, 3], [4, 1000], [2, -2], [-1, 3]]))
    yield case("Split", X, Constant([100, 0, 49]), axis=-1, outputs=3)
    yield case("Concat", X, X[:, :7], axis=1)
    yield case("Pad", X, np.int64([3, -2, 1, 5]), np.float32(1.5), Constant([2, 1]))
    yield case("Pad", X, Constant([0, 3, 4, 1, 0, 9]), mode="reflect")
    yield case("CenterCropPad", X, Constant([90, 131]), axes=[1, 2])

    yield case("Slice", SMALL, starts=[1], ends=[-1], axes=[2], opset=9)
    yield from (case("Split", SMALL, outputs=2, opset=opset) for opset in (11, 13))
    yield case("Pad", SMALL, pads=[0, 1, 2, 1, 0, 0], opset=10)
    yield from (case("Pad", SMALL, Constant([0, 1, 2, 1, 0, 0]), opset=opset) for opset in (11, 18))


def indexing():
    indices = random_array(6, 83, 37, dtype=np.int64) - 5
    yield case("Gather", X, indices[0, :5], axis=1)
    yield case("GatherElements", X, indices, axis=2)
    yield case("GatherND", X, indices[..., :1], batch_dims=1)
    yield case("OneHot", indices[0], np.float32(19), np.float32([-1, 2]), axis=1)
    yield case("Trilu", X, np.int64(7), upper=0)

    yield case("GatherND", SMALL, np.int64([[1, 0]]), opset=11)
    yield case("OneHot", np.int64([0, 2]), Constant(3), np.float32([0, 1]), opset=9)


def making():
    yield case("ConstantOfShape", Constant([83, 149]))
    yield case("Range", np.int32(40_001), np.int32(-7), np.int32(-3))
    yield case("Range", *np.float64([-1.5, 1000, 0.1]), opset=27, reference=run_reference)
    yield case("EyeLike", X[0], k=3)
    yield from (case("Shape", SMALL, start=1), case("Shape", SMALL, opset=13), case("Size", SMALL))


def cases():
    for subject in (rearranging, cutting, indexing, making):
        yield from subject()
