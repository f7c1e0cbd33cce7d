"""Products whose sizes fill and overhang a GPU's tiles, in every form that its rule tells apart."""

import numpy as np
from onnx import TensorProto

from .batches import Case, Constant, call
from .models import make_model, node, random_array
from .reference import run_onnxruntime


def values(*shape, dtype=np.float32):
    return random_array(*shape, dtype=dtype, seed=sum(shape) + shape[0])


def weights(*shape, dtype=np.float32):
    return Constant(values(*shape, dtype=dtype))


def layer(rows, depth, columns):
    """A product with a bias, a residual and an activation."""
    inputs = {"x": values(rows, depth), "r": values(rows, columns)}
    nodes = [node("Gemm", "x w b", "h"), node("Add", "h r", "s"), node("Relu", "s", "y")]
    constants = {"w": values(depth, columns), "b": values(columns)}
    model = make_model(nodes, inputs, ["y"], constants)
    return Case("layer", model, inputs, run_onnxruntime(model, inputs))


def integer_product(rows, depth, columns):
    a, b = values(rows, depth, dtype=np.uint8), values(depth, columns, dtype=np.int8)
    casts = [node("Cast", name, f"{name}32", to=TensorProto.INT32) for name in "ab"]
    model = make_model([*casts, node("MatMul", "a32 b32", "y")], {"a": a, "b": b}, ["y"])
    return Case("integers", model, {"a": a, "b": b}, {"y": a.astype(np.int32) @ b.astype(np.int32)})


def infinite_neighbours():
    """What lies past the end of a sum is the next row, which must not leak into this one."""
    a = values(6, 21)
    a[1::2] = np.inf
    return call("MatMul", a, Constant(np.abs(values(21, 8)) + 1))


def essential_products():
    """One of each path through the rule."""
    return [
        layer(37, 100, 44),
        infinite_neighbours(),
        call("MatMul", values(1, 300), weights(300, 21)),
        call("Gemm", values(20, 36), values(19, 20), transA=1, transB=1),
        call("MatMul", values(2, 9, 18), values(2, 18, 11)).with_symbols(),
        call("Conv", values(2, 3, 9, 8), weights(10, 3, 3, 3), pads=[1] * 4, strides=[2, 1]),
        call("Conv", values(1, 8, 5, 5), weights(12, 4, 2, 2), group=2),
        integer_product(5, 48, 12),
    ]


def further_products():
    sizes = [(64, 64, 64), (128, 768, 96), (257, 33, 130), (1030, 24, 520), (3, 1025, 7), (2, 2, 2)]
    cases = [layer(*size) for size in sizes]
    for left, right in np.ndindex(2, 2):
        for rows, depth, columns in [(48, 40, 72), (33, 35, 31)]:
            a = values(depth, rows) if left else values(rows, depth)
            b = values(columns, depth) if right else values(depth, columns)
            cases.append(call("Gemm", a, b, transA=left, transB=right))
    return [
        *cases,
        call("MatMul", weights(24, 50), values(50, 30)),
        call("MatMul", values(3, 1, 17, 32), values(4, 32, 20)),
        call("MatMul", values(3, 1, 40), weights(3, 40, 24)),
        call("MatMul", values(2, 7, 64), weights(64, 48)).with_symbols(),
        call("MatMul", values(1, 2048), weights(2048, 1000)),
        call("MatMul", values(9, 1), weights(1, 14)),
        call("MatMul", values(13, 30, dtype=np.int64), values(30, 6, dtype=np.int64)),
        call("Einsum", values(5, 6, 7), values(7, 6, 9), equation="iab,baj->ij"),
        call("Conv", values(1, 16, 14, 14), weights(24, 16, 3, 3), pads=[1] * 4),
        call("Conv", values(2, 12, 11, 9), weights(20, 12, 3, 2), dilations=[2, 1], strides=[1, 2]),
        call("Conv", values(2, 8, 6, 7), weights(16, 8, 3, 3), pads=[1] * 4).with_symbols(),
        call("Conv", values(1, 9, 7, 7), weights(15, 3, 3, 3), group=3, pads=[1] * 4),
        call("Conv", values(1, 3, 32, 32), weights(16, 3, 7, 7), pads=[3] * 4, strides=[2, 2]),
        call("Conv", values(1, 4, 6, 6), values(8, 4, 3, 3)),
        call("Conv", values(2, 6, 40), weights(10, 6, 5)),
        call("ConvTranspose", values(1, 8, 5, 5), weights(8, 6, 4, 4), strides=[2, 2]),
        integer_product(70, 130, 40),
    ]
