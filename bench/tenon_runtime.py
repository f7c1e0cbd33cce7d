"""Runs an artifact through libtenon_runtime.so. The structures mirror tenon/runtime.h."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .inputs import Arrays

MAX_RANK = 32
CPU = 1
KINDS = "iuf"  # NumPy's kinds, in the order of DLPack's type codes


class DataType(ctypes.Structure):
    _fields_ = (("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16))


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("dtype", DataType),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class TensorInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", DataType),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("dimension_names", c_char_p * MAX_RANK),
    )


class Signature(ctypes.Structure):
    """The leading fields only, since it is read through a pointer."""

    _fields_ = (
        *((name, c_char_p) for name in ("name", "entry", "target", "cpu_features")),
        *((name, c_int32) for name in ("input_count", "output_count", "symbols", "calls")),
        ("inputs", POINTER(TensorInfo)),
        ("outputs", POINTER(TensorInfo)),
    )


def view(array: NDArray[Any]) -> Tensor:
    dtype = DataType(KINDS.index(array.dtype.kind), 8 * array.itemsize, 1)
    shape = (c_int64 * array.ndim)(*array.shape)
    return Tensor(array.ctypes.data, CPU, 0, array.ndim, dtype, shape)


class Call:
    """An artifact bound to its inputs. Calling it runs the model and returns the outputs."""

    def __init__(self, library: Path, artifact: Path, inputs: Arrays, threads: int) -> None:
        self.runtime = ctypes.CDLL(str(library))
        self.runtime.tenon_last_error.restype = c_char_p
        self.runtime.tenon_model_signature.restype = POINTER(Signature)
        model = c_void_p()
        self.check(self.runtime.tenon_model_load(bytes(artifact), threads, byref(model)))
        signature = self.runtime.tenon_model_signature(model).contents

        input_names = [each.name.decode() for each in signature.inputs[: signature.input_count]]
        self.inputs = [np.ascontiguousarray(inputs[name]) for name in input_names]
        sources = (Tensor * len(self.inputs))(*map(view, self.inputs))
        results = (Tensor * signature.output_count)()
        for result in results:
            result.shape = (c_int64 * MAX_RANK)()
        self.arguments = (model, sources, len(sources), results, len(results))
        self.check(self.runtime.tenon_model_describe_outputs(*self.arguments))

        self.outputs: Arrays = {}
        for info, result in zip(signature.outputs[: len(results)], results, strict=True):
            dtype = f"{KINDS[result.dtype.code]}{result.dtype.bits // 8}"
            array = self.outputs[info.name.decode()] = np.empty(result.shape[: result.ndim], dtype)
            result.data = array.ctypes.data

    def __call__(self) -> Arrays:
        self.check(self.runtime.tenon_model_run(*self.arguments))
        return self.outputs

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(self.runtime.tenon_last_error().decode())
