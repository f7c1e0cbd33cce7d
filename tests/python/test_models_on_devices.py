"""Models, scripts and tensors on a device, which here is OpenCL's first."""

import concurrent.futures
import ctypes
import pickle
import sys

import numpy as np
import pytest

import tenon
import tenon.backend
from gpu import shim
from support import assert_close, make_model, node, random_array, run_program
from tenon import output_tensor

DEVICE = tenon.Device("opencl")
TABLE = random_array(10, 64)
LOOKUP = make_model(
    [node("Gather", "table rows", "picked", name="pick"), node("Add", "picked x", "y")],
    {"rows": ("int64", ["n"]), "x": ("float32", ["n", 64])},
    ["y"],
    {"table": TABLE},
)
ROWS, X = np.array([3, 0, 9]), random_array(3, 64)
Y = TABLE[ROWS] + X


def upload(array):
    return tenon.from_dlpack(array).copy(DEVICE)


def download(tensor):
    assert tensor.device == DEVICE
    return tensor.copy("cpu").numpy()


class Foreign:
    """Another library's tensor."""

    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


@pytest.fixture(scope="module")
def model():
    return tenon.compile(LOOKUP, target="opencl")


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model.so")
    return tmp_path / "model.so"


def test_a_device_has_attributes():
    assert DEVICE.exists and not tenon.Device("opencl:60").exists
    assert DEVICE.name and DEVICE.max_threads_per_block >= 256 and DEVICE.memory_bytes > 2**20


@pytest.mark.parametrize(
    "array", [X, X.T, X[:0], np.array(True)], ids=["dense", "strided", "empty", "scalar"]
)
def test_tensors_go_there_and_back(array):
    tensor = upload(array)
    assert (tensor.shape, tensor.dtype) == (array.shape, array.dtype.name)
    assert np.array_equal(download(tensor.copy()), array)
    assert np.array_equal(np.from_dlpack(tensor, device="cpu"), array)


def test_outputs_lie_where_the_inputs_do(model):
    assert model.device == DEVICE
    assert_close(model(ROWS, X), Y)
    assert_close(download(model(upload(ROWS), Foreign(upload(X)))), Y)
    assert_close(download(model(ROWS, upload(X))), Y)
    assert_close(download(model.module["main"](ROWS, upload(X))), Y)
    assert model(ROWS[:0], upload(X[:0])).shape == (0, 64)


def test_out_may_lie_anywhere(model):
    there, here = tenon.Tensor.empty((3, 64), device=DEVICE), np.empty((3, 64), np.float32)
    assert model(ROWS, X, out=there) is there and model(ROWS, upload(X), out=here) is here
    assert_close(download(there), Y)
    assert_close(here, Y)


def test_on_a_stream(model):
    runtime = ctypes.CDLL(tenon._native.__file__)
    device, stream = ctypes.c_int64(4), ctypes.c_void_p()  # a DLDevice fills one register
    assert runtime.tenon_device_create_stream(device, ctypes.byref(stream)) == 0
    [y] = model.run(None, {"rows": upload(ROWS), "x": upload(X)}, stream=stream.value)
    DEVICE.synchronise(stream.value)
    runtime.tenon_device_destroy_stream(device, stream)
    assert_close(download(y), Y)


def test_concurrent_callers(model):
    def work(number):
        rows, x = np.arange(number % 10 + 1), random_array(number % 10 + 1, 64) + number
        y = download(model(rows, upload(x))) if number % 2 else model(rows, x)
        assert_close(y, TABLE[rows] + x)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(100)))


def test_the_model_outlives_bad_calls(model):
    x = upload(X)
    for call, message in [
        (lambda: model(ROWS + 1, x), "'pick'.*10"),
        (lambda: model(ROWS, upload(X.astype(np.float64))), "'x' is float64.*takes float32"),
        (lambda: model(ROWS, x, out=x), "output 'y' overlaps input 'x'"),
        (lambda: x.numpy(), "is on opencl:0; copy it to the CPU"),
        (lambda: tenon.Tensor.empty((2**45,), device=DEVICE), "out of memory.*opencl:0"),
        (lambda: tenon.compile(LOOKUP)(ROWS, x), "input 'x'.*is on opencl:0"),
    ]:
        with pytest.raises(tenon.Error, match=message):
            call()
        assert_close(download(model(ROWS, x)), Y)


def test_loading_on_a_device(saved):
    twin = pickle.loads(pickle.dumps(tenon.load(saved, device="opencl:0")))
    assert_close(twin(ROWS, X), Y)
    with pytest.raises(tenon.InvalidError, match="compiled for opencl and cannot run on cpu"):
        tenon.load(saved, device="cpu")
    with pytest.raises(tenon.InvalidError, match="no device opencl:60"):
        tenon.load(saved, device="opencl:60")


def test_a_model_needs_its_device_only_to_run(tmp_path):
    model = tenon.compile(LOOKUP, device="opencl:60")
    assert str(model.outputs[0]) == "y: float32[n, 64]" and "blockIdx" in model.source("trace")
    model.save(tmp_path / "model.so")
    with pytest.raises(tenon.InvalidError, match="no device opencl:60"):
        model(ROWS, X)


TWO_DEVICES = """
import os, sys, numpy as np, tenon
model = tenon.load(sys.argv[1], device="opencl:1")
rows, x = np.zeros(1, np.int64), tenon.from_dlpack(np.ones((1, 64), np.float32)).copy("opencl:0")

def attempt(call):
    try:
        print(call(), flush=True)
    except tenon.Error as error:
        print(error, flush=True)

attempt(lambda: model(rows, x))
attempt(lambda: model(rows, x.copy("opencl:1")))
if not os.fork():
    attempt(lambda: model(rows, np.ones((1, 64), np.float32)))
    attempt(lambda: tenon.load(sys.argv[1]))
    attempt(lambda: x.copy("cpu"))
    del model, x
    os._exit(0)
print(os.wait()[1], np.array_equal(x.copy("opencl:1").copy("cpu"), np.ones((1, 64))))
"""


def test_two_devices_and_a_fork(saved):
    env = {"POCL_DEVICES": "pthread pthread", "OCL_ICD_VENDORS": "pocl.icd"}
    lines = run_program(sys.executable, "-c", TWO_DEVICES, saved, env=env).stdout.splitlines()
    assert lines[:2] == [
        "input 'x' is on opencl:0, and the model on opencl:1; copy it there or to the CPU",
        "<tenon.Tensor float32[1, 64] on opencl:1>",
    ]
    assert ["forked after its parent had used opencl" in line for line in lines[2:5]] == [True] * 3
    assert lines[5:] == ["0 True"]


ON_CUDA = """
import sys, numpy as np, tenon, tvm_ffi
model = tenon.compile(sys.argv[1], target="cuda", abi="tvm-ffi", output="model.so")
open(sys.argv[2], "x").close()  # the driver's log, had it been called

class Producer:
    "Has work under way on a stream of its own, until it is told whom to hand over to."
    def __init__(self, array):
        self.done, self.stale = (tenon.from_dlpack(a).copy("cuda") for a in (array, 0 * array))
    def __dlpack_device__(self):
        return 2, 0
    def __dlpack__(self, *, stream=-1, max_version=None):
        return (self.done if stream == 1 else self.stale).__dlpack__()

def waits(call, *arguments, **named):
    before = open(sys.argv[2]).read().count("cuStreamSynchronize")
    call(*arguments, **named)
    return open(sys.argv[2]).read().count("cuStreamSynchronize") - before

x = np.arange(6, dtype=np.float32).reshape(2, 3)
y = model(Producer(x))
assert y.device == tenon.Device("cuda") and np.array_equal(y.copy("cpu"), -x)
assert [waits(y.__dlpack__, stream=s) for s in (None, -1, 1, 2, 4096)] == [0, 0, 0, 1, 1]
try:
    y.__dlpack__(stream=0)
except BufferError as error:
    print(error)

z = tenon.Tensor.empty((2, 3), device="cuda")
assert waits(model.run, None, {"x": y}, out=z, stream=0) == 0
assert np.array_equal(z.copy("cpu"), x)

w = tenon.Tensor.empty((2, 3), device="cuda")
with tvm_ffi.use_raw_stream(tvm_ffi.device("cuda:0"), 1):
    assert waits(tvm_ffi.load_module("./model.so").main, *map(tvm_ffi.from_dlpack, (z, w))) == 0
assert np.array_equal(w.copy("cpu"), -x)
"""


def test_dlpack_streams_on_cuda(command, tmp_path):
    negate = command.save(make_model([node("Neg", "x", "y")], {"x": ("float32", [2, 3])}, ["y"]))
    env = shim.cuda_environment() | {"SHIM_LOG": str(tmp_path / "calls")}
    process = run_program(sys.executable, "-c", ON_CUDA, negate, "calls", env=env, cwd=tmp_path)
    assert process.stdout == "stream must be None, -1, or a CUDA stream from 1 up, not 0\n"


def test_a_script():
    @tenon.script(target="opencl")
    def scale(x, by):
        y = output_tensor(x.shape, "float32")
        for i in range(x.shape[0]):
            y[i] = x[i] * by
        return y

    assert_close(download(scale(upload(X[0]), 2.0)), 2 * X[0])
    assert_close(scale(X[1], 3.0), 3 * X[1])


def test_the_onnx_backend():
    assert tenon.backend.supports_device("OPENCL") and not tenon.backend.supports_device(
        "OPENCL:60"
    )
    prepared = tenon.backend.prepare(LOOKUP, "OPENCL")
    assert prepared.model.device == DEVICE
    assert_close(prepared.run([ROWS, X])[0], Y)


def test_a_pin_keeps_a_node_on_the_host_and_is_noted(capsys):
    pinned = tenon.compile(LOOKUP, target="opencl", pin={"pi*": "cpu"})
    assert "(pick) runs on the host, because it is pinned" in capsys.readouterr().err
    assert_close(pinned(ROWS, X), Y)
    assert_close(download(pinned(upload(ROWS), upload(X))), Y)
    with pytest.raises(tenon.ArgumentError, match="pin takes a dict"):
        tenon.compile(LOOKUP, target="opencl", pin="pick=cpu")
