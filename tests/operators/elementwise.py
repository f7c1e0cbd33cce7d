"""Operators that work element by element."""

import numpy as np
from onnx import TensorProto

from support import random_array

from .cases import Constant, case, run_reference

SHAPE = 3, 83, 149

ANY_REAL = """Abs Asinh Atan Ceil Celu Cos Cosh Dropout Elu Erf Exp Floor Gelu HardSigmoid HardSwish
    Identity IsInf IsNaN LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus
    Softsign Tanh ThresholdedRelu"""
TWO_REALS = "Add Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul PRelu Sub Sum"


def cases():
    x, row = random_array(*SHAPE), random_array(SHAPE[-1])
    whole, divisors = (random_array(*s, dtype=np.int32) for s in (SHAPE, SHAPE[-1:]))
    yield from (case(name, x) for name in ANY_REAL.split())
    yield from (case(name, np.tanh(x) * 0.9) for name in ("Acos", "Asin", "Atanh", "Tan"))
    yield from (case(name, np.abs(x) + 1) for name in ("Acosh", "Log", "Reciprocal", "Sqrt"))
    yield from (case(name, x, row) for name in TWO_REALS.split())
    yield from (case(name, x > 0, row > 0) for name in ("And", "Or", "Xor"))
    yield from (case(f"Bitwise{name}", whole, divisors) for name in ("And", "Or", "Xor"))
    yield from (case(name, whole - 5, divisors + 1) for name in ("Div", "Mod"))
    yield case("Div", x, np.abs(row) + 1)
    yield case("Pow", np.abs(x) + 0.1, row)
    yield case("Not", x > 0)
    yield case("BitwiseNot", whole)
    yield case("BitShift", whole.astype(np.uint32), divisors.astype(np.uint32), direction="LEFT")
    yield case("Where", row > 0, x, row)
    yield case("Clip", x, Constant(-0.5, np.float32), np.float32(0.7))
    yield case("Clip", x, opset=7, min=-0.5, max=0.7)
    yield case("Dropout", x, opset=7)
    yield case("Cast", x * 50, to=TensorProto.INT16)
    yield case("CastLike", whole, row)

    newest = {"opset": 29, "reference": run_reference}
    yield from (case(name, np.abs(x), **newest) for name in ("Expm1", "Log1p", "Swish"))
    yield from (case(name, x, x[::-1].copy(), **newest) for name in ("GeGLU", "SwiGLU"))
    yield case("BitCast", x, to=TensorProto.INT32, **newest)
