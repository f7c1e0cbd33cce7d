"""Tensors, element types and devices, and the exchange through DLPack."""

import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenon
from support.leaks import assert_no_growth


class Capsule:
    """Hands over a capsule that was made earlier."""

    def __init__(self, capsule):
        self.capsule = capsule

    def __dlpack__(self, **_):
        return self.capsule


@pytest.mark.parametrize("dtype", ["bool", "uint16", "float16", "float64", "complex64"])
def test_memory_is_shared_both_ways(dtype):
    array = np.arange(24).reshape(4, 6).astype(dtype)[::-1, 1::2]
    tensor = tenon.from_dlpack(array)
    assert (tensor.shape, tensor.dtype, tensor.device) == ((4, 3), dtype, tenon.Device("cpu"))
    assert tensor.__dlpack_device__() == array.__dlpack_device__()
    for view in (tensor.numpy(), np.asarray(tensor), np.from_dlpack(tensor)):
        assert view.__array_interface__ == array.__array_interface__
    for copy in (tensor.copy().numpy(), np.array(tensor), np.from_dlpack(tensor, copy=True)):
        assert_array_equal(copy, array, strict=True)
        assert not np.shares_memory(copy, array)


@pytest.mark.parametrize("version", [None, (1, 0)])
def test_the_last_user_frees_the_memory(version):
    array = np.arange(3)
    alive = weakref.ref(array)
    tensor = tenon.from_dlpack(array)
    unused, used = (Capsule(tensor.__dlpack__(max_version=version)) for _ in range(2))
    view = tenon.from_dlpack(used).numpy()
    with pytest.raises(tenon.ArgumentError, match="not an unused DLPack capsule"):
        tenon.from_dlpack(used)
    del array, tensor, unused, used
    assert alive() is not None and view.tolist() == [0, 1, 2]
    del view
    assert alive() is None


def test_read_only():
    tensor = tenon.from_dlpack(np.frombuffer(b"abcd", np.uint8))
    assert tensor.read_only and not tensor.copy().read_only
    assert not tensor.numpy().flags.writeable and not np.from_dlpack(tensor).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        tensor.__dlpack__()


def test_what_dlpack_cannot_describe_is_a_read_only_copy():
    records = np.array([(1, 2), (3, 4)], [("a", "i4"), ("b", "i1")])
    for array in (records["a"], np.array([1, 3], ">i4")):
        tensor = tenon.from_dlpack(array)
        assert tensor.read_only and tensor.numpy().tolist() == [1, 3]


def test_empty():
    assert repr(tenon.Tensor.empty([2, np.int8(3)], np.int16)) == (
        "<tenon.Tensor int16[2, 3] on cpu:0>"
    )
    assert tenon.Tensor.empty(()).numpy().shape == ()
    assert tenon.Tensor.empty((0, 2)).numpy().shape == (0, 2)


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda: tenon.Tensor.empty((-1,)), "-1"),
        (lambda: tenon.Tensor.empty((2**62, 2**62)), "large|fit"),
        (lambda: tenon.Tensor.empty((2**63,)), "64-bit ints"),
        (lambda: tenon.Tensor.empty((1.5,)), "64-bit ints"),
        (lambda: tenon.Tensor.empty((1,), "real"), "not an element type"),
        (lambda: tenon.Tensor.empty((1,), device="vulkan:3"), "device|vulkan"),
        (lambda: tenon.Tensor.empty((1,), "float32x4").numpy(), "NumPy has no float32x4"),
        (lambda: tenon.Tensor.empty((1,)).__dlpack__(dl_device=(2, 0), copy=False), "cuda:0"),
        (lambda: tenon.Tensor([1]), "from_dlpack"),
        (lambda: tenon.from_dlpack([1]), "a list is no tensor"),
        (lambda: tenon.from_dlpack(np.array(["a"])), "not an element type"),
        (lambda: tenon.from_dlpack(Capsule(3)), "gave 3"),
        (lambda: tenon.Device("tpu"), "cpu, cuda"),
        (lambda: pickle.dumps(tenon.Tensor.empty((1,))), "cannot be pickled"),
    ],
)
def test_refusals(action, words):
    with pytest.raises(tenon.Error, match=words):
        action()


def test_a_message_does_not_repeat_a_large_argument():
    for mistake in (
        lambda: tenon.load(bytes(10_000)),
        lambda: tenon.compile("model.onnx", input_shapes={"x": np.zeros((30, 30))}),
    ):
        with pytest.raises(tenon.InvalidError, match=r"NUL|input_shapes") as caught:
            mistake()
        assert len(str(caught.value)) < 200


def test_devices():
    cpu, absent = tenon.Device(), tenon.Device("vulkan", 3)
    assert cpu.exists and cpu.processors >= 1 and cpu.memory_bytes > 2**20
    cpu.synchronise()
    assert absent == tenon.Device("vulkan:3") != cpu
    assert (absent.kind, absent.index, absent.exists) == ("vulkan", 3, False)


def test_references():
    array = np.arange(3.0)

    def work():
        tensor = tenon.from_dlpack(array)
        tensor.__dlpack__()
        np.from_dlpack(tenon.from_dlpack(Capsule(tensor.copy().numpy().__dlpack__())))

    assert_no_growth(work, array)
