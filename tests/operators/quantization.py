"""Operators on quantised and packed tensors. NumPy is the reference, since ONNX Runtime's 8-bit
products saturate on the way."""

from functools import partial

import ml_dtypes
import numpy as np
from onnx import TensorProto

from support import random_array

from .cases import Constant, case, run_reference

exact = partial(case, reference=run_reference)

# The bytes of a block, for those of 256 elements and for the rest.
LARGE_BLOCKS = {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "q8_k": 292}
LARGE_BLOCKS |= {"tq1_0": 54, "tq2_0": 66, "iq4_xs": 136}
BLOCKS = {name: (256, size) for name, size in LARGE_BLOCKS.items()}
BLOCKS |= {"q1_0": (128, 18), "q2_0": (64, 18), "nvfp4": (64, 36), "mxfp4": (32, 17)}
BLOCKS |= {"q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24)}
BLOCKS |= {"q8_0": (32, 34), "q8_1": (32, 36), "iq4_nl": (32, 18)}


def codes(*shape, dtype=np.uint8, below=None, seed=0):
    """Integers over the whole range of their type, or from 0."""
    limits = ml_dtypes.iinfo(dtype)
    low, high = (0, below) if below else (limits.min, limits.max + 1)
    return np.asarray(np.random.default_rng([seed, *shape]).integers(low, high, shape), dtype)


def scales(*shape, dtype=np.float32):
    """Powers of two, so that no rounding on the way decides a tie."""
    return np.asarray(2.0 ** -(codes(*shape, below=3) + 4.0), dtype)


def linear_cases():
    x, zero = random_array(3, 83, 149), np.uint8(131)
    yield case("QuantizeLinear", x, np.float32(0.013), zero, opset=10)
    yield case("QuantizeLinear", x, scales(83), codes(83, dtype=np.int8), opset=13)
    yield exact("QuantizeLinear", x * 200, scales(), ml_dtypes.float8_e4m3fn(0), opset=19)
    blocks = {"axis": -1, "block_size": 32, "opset": 21}
    yield exact("QuantizeLinear", x, scales(3, 83, 5), output_dtype=TensorProto.INT4, **blocks)
    yield exact("QuantizeLinear", x, np.float32(3e-3), precision=TensorProto.FLOAT16)
    yield case("DequantizeLinear", codes(3, 83, 149), np.float32(0.013), zero, opset=10)
    yield case("DequantizeLinear", codes(83, 149, dtype=np.int8), scales(83), axis=0, opset=13)
    nibbles = codes(83, 149, dtype=ml_dtypes.uint4), codes(83, 5, dtype=ml_dtypes.uint4)
    yield exact("DequantizeLinear", nibbles[0], scales(83, 5), nibbles[1], **blocks)
    words = codes(83, 149, dtype=np.int16)
    yield exact("DequantizeLinear", words, scales(149), output_dtype=TensorProto.FLOAT16)
    yield exact("DynamicQuantizeLinear", x, outputs=3)
    yield exact("DynamicQuantizeLinear", np.zeros(5, np.float32), outputs=3)


def product_cases():
    a, b, zero = codes(2, 37, 67), codes(67, 53, dtype=np.int8), np.uint8(131)
    yield exact("MatMulInteger", a, Constant(b), zero, Constant(np.zeros(53, np.int8)))
    yield exact("MatMulInteger", a, b, codes(2, 37, 1), codes(53, dtype=np.int8))
    yield exact("MatMulInteger", a[0, 0], b)
    result = Constant(2.0, np.float32), Constant(-3, np.int8)
    for opset in (10, 21):
        right = Constant(b), Constant(scales(53)), Constant(5, np.int8)
        yield exact("QLinearMatMul", a, scales(), zero, *right, *result, opset=opset)

    x, w = codes(1, 6, 13, 17), codes(22, 3, 3, 3, dtype=np.int8)
    window = {"group": 2, "pads": [1, 0, 1, 2], "strides": [1, 2]}
    yield exact("ConvInteger", x, w, zero, codes(22, dtype=np.int8), **window)
    bias = Constant(codes(22, dtype=np.int16), np.int32)
    filters = Constant(w), Constant(scales(22)), Constant(np.zeros(22, np.int8))
    even = Constant(2.0, np.float32), Constant(128, np.uint8)
    yield exact("QLinearConv", x, scales(), Constant(zero), *filters, *even, bias, **window)


def packing_cases():
    newest = partial(exact, opset=29)
    for axis, word, radix, code in [
        (-1, np.uint8, 8, {"bits": 3}),
        (0, np.uint32, 32, {"bits": 5}),
        (1, np.uint8, 3, {"radix": 3, "group_size": 5}),
        (1, np.uint32, 7, {"radix": 7, "group_size": 22}),
    ]:
        storage = TensorProto.UINT8 if word is np.uint8 else TensorProto.UINT32
        x = codes(37, 149, below=radix)
        packing = newest("Pack", x, axis=axis, output_type=storage, **code)
        yield packing
        words = packing.solved().expected["y0"]
        yield newest("Unpack", words, Constant(x.shape[axis]), axis=axis, **code)
    for name, (elements, size) in BLOCKS.items():
        # Every pair of such bytes is a finite float16.
        x = codes(6 * size) & np.tile(np.uint8([0xFF, 0xBB]), 3 * size)
        yield newest("DequantizePacked", x, format=f"gguf:{name}", shape=[3, 2 * elements])


def cases():
    yield from linear_cases()
    yield from product_cases()
    yield from packing_cases()
