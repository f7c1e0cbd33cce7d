"""Products of matrices, attention, convolutions and pools."""

import numpy as np
from onnx import TensorProto

from support import random_array

from .cases import Constant, case, run_reference


def products():
    a, b, bias = random_array(83, 67), random_array(67, 149), random_array(149)
    yield case("MatMul", random_array(3, 83, 67), b)
    yield case("Gemm", a.T.copy(), Constant(b), bias, transA=1, alpha=0.5)
    yield case("Gemm", a[:2, :3], b[:3, :4], bias[:4], opset=7)
    yield case("Gemm", random_array(2, 3, 4), b[:4, :5], opset=29, reference=run_reference)
    yield case("Einsum", a, b, equation="ij,jk->ki")


def attention():
    q, k, v = random_array(2, 4, 37, 24), random_array(2, 2, 53, 24), random_array(2, 2, 53, 19)
    yield case("Attention", q, k, v, random_array(37, 53), softcap=3.0)
    wide = {"softmax_precision": TensorProto.DOUBLE, "left_window_size": 9, "is_causal": 1}
    lengths = np.int64([41, 53])
    yield case(
        "Attention", q, k, v, None, None, None, lengths, **wide, opset=25, reference=run_reference
    )


def windows():
    x = random_array(2, 19, 23, 29)
    yield case("Conv", x, Constant(random_array(21, 19, 3, 2)), strides=[1, 2], pads=[1] * 4)
    yield case("ConvTranspose", x, Constant(random_array(19, 5, 3, 3)), strides=[2, 2])
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    yield from (case(name, x, ceil_mode=1, **window) for name in ("AveragePool", "MaxPool"))
    yield case("MaxPool", x, outputs=2, storage_order=1, dilations=[2, 1], **window)
    yield case("LpPool", x, **window)
    yield from (case(f"Global{name}Pool", x, opset=21) for name in ("Average", "Max", "Lp"))
    yield case(
        "AveragePool", x[:1, :2, :5, :4], kernel_shape=[3, 2], opset=6, reference=run_reference
    )
    older = {"MaxPool": (7, 8), "AveragePool": (7, 10), "LpPool": (7,)}
    for name, opsets in older.items():
        yield from (case(name, x[:1, :2, :5, :4], **window, opset=opset) for opset in opsets)


def cases():
    yield from products()
    yield from attention()
    yield from windows()
