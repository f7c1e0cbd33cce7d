"""The convolution that carries its state from one call to the next."""

from support import random_array

from .cases import Constant, case, run_reference


def cases():
    def causal(*arguments, **given):
        return case("CausalConvWithState", *arguments, outputs=2, reference=run_reference, **given)

    x, weight, bias = random_array(2, 37, 131), random_array(37, 1, 4), random_array(37)
    yield causal(x, Constant(weight), opset=27)
    yield causal(x, weight, bias, random_array(2, 37, 9), activation="silu", dilation=3, opset=29)
    yield causal(x[..., :1], Constant(weight), Constant(bias), random_array(2, 37, 3), opset=29)
