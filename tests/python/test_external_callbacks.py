"""A matched operator of a real model, handed to a function in Python."""

import threading

import numpy as np
import pytest

import tenon
from support import ROOT, assert_close, random_array, run_onnxruntime

DIGITS = ROOT / "examples/digits/digits.onnx"
IMAGES = 16 * abs(random_array(64, 1, 8, 8))


@pytest.fixture(scope="module")
def digits():
    yield tenon.compile(DIGITS, include=[ROOT / "examples/external/blas.tns"], threads=2)
    tenon.unregister("blas.linear")


def linear(x, w, b, y, alpha):
    y.numpy()[:] = alpha * (x.numpy() @ w.numpy().T) + b.numpy()


def expected(images):
    return run_onnxruntime(DIGITS, {"images": images})["probabilities"]


def test_the_function_may_run_the_model_that_calls_it(digits):
    threads, inner = [], []

    @tenon.register("blas.linear", replace=True)
    def reentering(*arguments):
        threads.append(threading.get_ident())
        if len(threads) == 1:
            inner.append(digits(IMAGES[::-2]))
        linear(*arguments)

    assert_close(digits(IMAGES), expected(IMAGES))
    assert_close(inner[0], expected(IMAGES[::-2]))
    assert threads == [threading.get_ident()] * 2


def test_an_exception_comes_back_out(digits):
    class UnavailableError(Exception):
        pass

    @tenon.register("blas.linear", replace=True)
    def unavailable(*_):
        raise UnavailableError("no licence")

    with pytest.raises(UnavailableError, match="no licence"):
        digits(IMAGES)
    tenon.register("blas.linear", linear, replace=True)
    assert_close(digits(IMAGES), expected(IMAGES))


def test_a_list_is_lent_after_the_outputs(tmp_path):
    (tmp_path / "taps.tns").write_text(
        '@external("test.taps")\n'
        "def taps(x, *, at: ints) -> x.dtype[len(at)]: ...\n"
        "def main(x: float32[n]):\n"
        "    return taps(x, at=[2, 0])\n"
    )

    @tenon.register("test.taps", outputs="y", replace=True)
    def taps(x, y, at):
        assert [x.read_only, y.read_only, at.read_only] == [True, False, True]
        np.take(x.numpy(), at.numpy(), out=y.numpy())

    assert tenon.compile(tmp_path / "taps.tns")(np.float32([5, 6, 7])).tolist() == [7, 5]
