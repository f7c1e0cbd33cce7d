"""Fourier transforms, windows and the mel scale."""

import numpy as np
from onnx import TensorProto

from support import random_array

from .cases import Constant, case, run_reference


def cases():
    yield from _transforms()
    signal, window = random_array(3, 1031, 1) / 8, random_array(100)
    yield case("STFT", signal, Constant(37), window, reference=run_reference)
    yield case("STFT", signal[..., 0], Constant(37), window)
    frames = np.int64(29), None, np.int64(64)
    yield case("STFT", random_array(2, 523, 2), *frames, onesided=0, reference=run_reference)

    for name in "HannWindow", "HammingWindow", "BlackmanWindow":
        yield case(name, Constant(401))
        yield case(name, np.int32(77), periodic=0, output_datatype=TensorProto.DOUBLE)
    yield case("HammingWindow", Constant(401), alpha=0.6, opset=29, reference=run_reference)
    edges = np.float32(20), np.float32(7600)
    yield case("MelWeightMatrix", Constant(80), Constant(400), Constant(16000), *edges)


def _transforms():
    def transform(x, *arguments, **given):
        return case("DFT", x / 8, *arguments, reference=run_reference, **given)

    # One step, three, and a prime that is too large for one.
    for length in 1, 2310, 211:
        yield transform(random_array(5, length, 2))
    x = random_array(7, 90, 3, 1)
    yield transform(x, Constant(128), onesided=1, opset=17)
    yield transform(random_array(90, 11, 2), Constant(61), Constant(0), inverse=1)
    yield transform(random_array(9, 11, 2), inverse=1, onesided=1)
    yield transform(random_array(9, 11, 2), Constant(25), inverse=1, onesided=1)
    yield transform(x, np.int64(64), np.int64(-3), onesided=1)
