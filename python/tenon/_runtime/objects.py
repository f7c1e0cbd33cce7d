"""Inputs that are sequences or optionals: a list of arrays, an array, or None.

The model takes a pointer to the plain structs of tenon/runtime.h, which point into the arrays.
"""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError, Error
from .ports import Input, Port


class _Item(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("rank", ctypes.c_int32), ("shape", ctypes.c_void_p))


class _Sequence(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int64), ("tensors", ctypes.c_void_p))


class _Pointer(np.ndarray[Any, Any]):
    """An address, which keeps all that it leads to alive."""

    kept: object


class ObjectInput(Input):
    def __init__(self, port: Port) -> None:
        super().__init__(port)
        self.dtype = None  # no array of the caller's goes in as it is

    def share(self, value: object) -> None:
        return None

    def convert(self, value: Any) -> NDArray[Any]:
        pointer = np.zeros((), np.uint64).view(_Pointer)
        if value is None:
            if not self.port.optional:
                raise ArgumentError("it is not optional; pass a list of arrays")
            return pointer
        arrays = self._arrays(value) if self.port.sequence else [super().convert(value)]
        shapes = [(ctypes.c_int64 * array.ndim)(*array.shape) for array in arrays]
        items = (_Item * len(arrays))()
        for item, array, shape in zip(items, arrays, shapes, strict=True):
            item.data, item.rank, item.shape = (
                array.ctypes.data,
                array.ndim,
                ctypes.addressof(shape),
            )
        sequence = _Sequence(len(arrays), ctypes.addressof(items))
        pointer[()] = ctypes.addressof(sequence if self.port.sequence else items)
        pointer.kept = arrays, shapes, items, sequence
        return pointer

    def _arrays(self, values: object) -> list[NDArray[Any]]:
        if not isinstance(values, list | tuple):
            raise ArgumentError(f"a sequence is a list of arrays, not a {type(values).__name__}")
        arrays: list[NDArray[Any]] = []
        try:
            for value in values:
                arrays.append(super().convert(value))
        except Error as error:
            error.args = (f"tensor {len(arrays)}: {error}",)
            raise
        return arrays
