"""What a model takes as an input: NumPy's arrays in every form, DLPack tensors, and numbers."""

import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from numpy.testing import assert_array_equal

import tenon
from support import random_array, run_program

OF_ML_DTYPES = ["bfloat16", "float8_e5m2", "float4_e2m1fn", "int4"]
DTYPES = "bool int8 uint8 int16 int32 int64 uint64 float16 float32 float64".split() + OF_ML_DTYPES  # noqa: SIM905


class Foreign:
    """Another library's tensor."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldForeign(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.fixture(scope="module")
def path(compile_entries):
    """Each entry returns its input: a matrix, or for `scalar` a number."""
    scripts = {f"of_{t}": f"def main(x: {t}[m, n]):\n    return x\n" for t in DTYPES}
    scalar = "def main(x: float32[()]):\n    return x\n"
    return compile_entries("-O0", scalar=scalar, **scripts)


@pytest.fixture(scope="module")
def same(path):
    model = tenon.load(path)
    return {name.removeprefix("of_"): model[name] for name in model.entries}


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def forms(array):
    frozen = array.copy()
    frozen.flags.writeable = False
    yield from (array, frozen, array.T, array[::-1, ::2], array[:0], unaligned(array))
    yield np.broadcast_to(array[0], (2, array.shape[1]))
    yield array.view(np.recarray)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_in_every_form(same, dtype):
    numpy_type = getattr(ml_dtypes, dtype, dtype)
    array = (np.arange(12).reshape(3, 4) % 5).astype(numpy_type)
    for form in forms(array):
        for value in (form, tenon.from_dlpack(form)):
            assert_array_equal(same[dtype](value), np.asarray(form), strict=True)
    assert_array_equal(same[dtype](array.tolist()), array, strict=True)
    if dtype not in OF_ML_DTYPES:
        swapped = array.astype(array.dtype.newbyteorder())
        for value in (swapped, Foreign(array), OldForeign(array), Foreign(unaligned(array))):
            assert_array_equal(same[dtype](value), array, strict=True)


@settings(max_examples=50, derandomize=True, database=None, deadline=None)
@given(basic_indices((4, 5, 6), min_dims=2, max_dims=2), st.booleans(), st.booleans())
def test_any_view(same, index, transpose, foreign):
    view = random_array(4, 5, 6)[index]
    view = view.T if transpose else view
    assert_array_equal(same["float32"](Foreign(view) if foreign else view), view, strict=True)


def test_dense_inputs_are_not_copied(same):
    array, out = random_array(512, 512), np.empty((512, 512), "f")
    array.flags.writeable = False

    def peak(value):
        tracemalloc.start()
        try:
            same["float32"](value, out=out)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    for value in (array, Foreign(array), tenon.from_dlpack(array), memoryview(array)):
        assert peak(value) < array.nbytes / 10
    assert peak(array.T) >= array.nbytes


@pytest.mark.parametrize("value", [2, 2.0, np.float32(2), np.array(2, "f"), np.array(2, ">f")])
def test_scalars(same, value):
    assert_array_equal(same["scalar"](value), np.array(2, "f"), strict=True)


def test_the_limits_of_python_numbers(same):
    assert same["uint64"]([[2**64 - 1, 0]]).tolist() == [[2**64 - 1, 0]]
    assert same["int8"](([-128], [np.int8(127)])).tolist() == [[-128], [127]]
    assert same["float16"]([[float("inf"), 65504]]).tolist() == [[float("inf"), 65504]]
    assert same["int64"]([[]]).shape == (1, 0)


CIRCULAR = []
CIRCULAR.append(CIRCULAR)


@pytest.mark.parametrize(
    ("entry", "value", "words"),
    [
        ("float32", np.ones((1, 1)), r'takes float32, not float64; .* \.astype\("float32"\)'),
        ("float32", Foreign(np.ones((1, 1), "i")), "takes float32, not int32"),
        ("bfloat16", np.ones((1, 1), "uint16"), "takes bfloat16, not uint16"),
        ("bool", np.ones((1, 1), "uint8"), "takes bool, not uint8"),
        ("scalar", np.float64(1), "takes float32, not float64"),
        ("float32", [np.ones(1)], "takes float32, not float64"),
        ("float32", np.array([["a"]]), "not str32"),
        ("float32", None, "a NoneType is not an array"),
        ("float32", "x.npy", "a str is not an array"),
        ("float32", [["1"]], "not Python's str"),
        ("float32", [[True]], "not Python's bool"),
        ("int32", [[1.0]], "not Python's float"),
        ("bool", [[1]], "not Python's int"),
        ("int8", [[128]], "out of the range of int8"),
        ("uint64", [[-1]], "out of the range of uint64"),
        ("int4", [[8]], "out of the range of int4"),
        ("float16", [[1e5]], "out of the range of float16"),
        ("bfloat16", [[1e40]], "out of the range of bfloat16"),
        ("float64", [[10**400]], "out of the range of float64"),
        ("int32", [[1], [2, 3]], "unequal lengths"),
        ("float32", [[1], 2], "unequal lengths"),
        ("float32", CIRCULAR, "nested more than"),
        ("float32", Foreign(np.ones((1, 1), ">f")), "cannot be shared: .*byte order"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nothing_is_cast(same, entry, value, words):
    with pytest.raises(tenon.InvalidError, match=f"input 'x': .*{words}"):
        same[entry](value)


def test_bfloat16_without_ml_dtypes(path):
    script = f"""if True:
        import sys
        sys.modules["ml_dtypes"] = None
        import tenon
        model = tenon.load({str(path)!r})["of_bfloat16"]
        x, y = (tenon.Tensor.empty((2, 2), "bfloat16") for _ in range(2))
        assert model(x, out=y) is y
        model(x)"""
    stderr = run_program(sys.executable, "-c", script, status=1).stderr
    assert "UnsupportedError: output 'output0': NumPy has no bfloat16; `pip install" in stderr


@pytest.mark.slow
def test_torch(same):
    import torch

    x = torch.arange(6.0).reshape(2, 3)
    assert_array_equal(same["float32"](x.T), x.T.numpy(), strict=True)
    assert same["bool"](x > 2).tolist() == (x > 2).tolist()
    out = torch.zeros(2, 3, dtype=torch.bfloat16)
    assert same["bfloat16"](x.bfloat16(), out=out) is out
    assert out.tolist() == x.tolist()
    assert torch.from_dlpack(tenon.from_dlpack(x)).data_ptr() == x.data_ptr()
    with pytest.raises(tenon.InvalidError, match="resolve_neg"):
        tenon.from_dlpack(torch.complex(x, x).conj().imag)
    with pytest.raises(tenon.ArgumentError, match=r"\.to\(torch\.float32\)"):
        same["float32"](x.double())
    with pytest.raises(tenon.InvalidError, match=r"input 'x'.*detach"):
        same["float32"](x.requires_grad_())
