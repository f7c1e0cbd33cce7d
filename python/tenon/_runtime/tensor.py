"""The runtime's tensor, and its exchange with NumPy and with whatever speaks DLPack."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._checks import count_of, refuse_masked
from ..errors import ArgumentError, Error, ExportError, InvalidError, UnsupportedError
from .device import Device
from .dtypes import DataType, numpy_dtype
from .object import Object

MAX_RANK = 64  # NumPy's
_ON_HOST = ("cpu", "cuda_host")
_CUDA, _UNORDERED, _LEGACY_STREAM = 2, -1, 1  # DLPack's device type, and two of its streams


class Tensor(Object):
    """A counted reference to memory on a device. Make one with `empty` or `tenon.from_dlpack`."""

    __slots__ = ()

    def __init__(self, *_: object) -> None:
        raise ArgumentError("make a Tensor with tenon.from_dlpack(array) or Tensor.empty(shape)")

    @classmethod
    def empty(
        cls, shape: Sequence[int], dtype: object = "float32", device: Device | str = "cpu"
    ) -> Self:
        """A dense tensor that is not initialised."""
        try:
            extents = np.array([extent.__index__() for extent in shape], np.int64)
        except (AttributeError, OverflowError, TypeError):
            raise ArgumentError(f"a shape is a sequence of 64-bit ints, not {shape!r}") from None
        fields = DataType(dtype).to_dlpack(), Device(device).to_dlpack()
        if fields[0] == DataType("string").to_dlpack():  # nothing would own their text
            raise UnsupportedError("a Tensor of strings cannot be made or copied; use tenon.load")
        return cls._wrap(_native.tensor_create(extents, *fields))

    @property
    def shape(self) -> tuple[int, ...]:
        return _native.tensor_describe(self._handle)[1]

    @property
    def dtype(self) -> DataType:
        return DataType.from_dlpack(*_native.tensor_describe(self._handle)[3])

    @property
    def device(self) -> Device:
        return Device.from_dlpack(*self.__dlpack_device__())

    @property
    def read_only(self) -> bool:
        return _native.tensor_describe(self._handle)[5]

    def copy(self, device: Device | str | None = None) -> Self:
        """A dense copy, on this device unless another is given."""
        copy = self.empty(self.shape, self.dtype, device or self.device)
        _native.tensor_copy(self._handle, copy._handle)
        return copy

    def numpy(self) -> NDArray[Any]:
        """An array that shares this tensor's memory, and keeps it alive."""
        return self._view(numpy_dtype(self.dtype))

    def _view(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        address, shape, strides, _, device, read_only = _native.tensor_describe(self._handle)
        if Device.from_dlpack(*device).kind not in _ON_HOST:
            raise UnsupportedError(
                f"the tensor is on {self.device}; copy it to the CPU first, with copy('cpu')"
            )
        if len(shape) > MAX_RANK:
            raise UnsupportedError(f"NumPy has at most {MAX_RANK} axes, not {len(shape)}")
        if 0 in shape:  # it may have no address
            return np.empty(shape, dtype)
        interface = {
            "version": 3,
            "data": (address, read_only),
            "shape": shape,
            "strides": strides and tuple(stride * dtype.itemsize for stride in strides),
            "typestr": f"|V{dtype.itemsize}",  # the types of ml_dtypes have no spelling here
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface, owner=self)).view(dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.numpy()
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        device = self.device
        if dl_device is not None:
            device = Device.from_dlpack(*_pair("dl_device", dl_device))
        if device != self.device and copy is False:
            raise ExportError(f"the tensor is on {self.device}, and needs a copy to be on {device}")
        try:
            tensor = self.copy(device) if copy or device != self.device else self
        except Error as error:
            raise ExportError(str(error)) from None
        if device.kind == "cuda":
            _make_ready(device, stream)
        versioned = max_version is not None and _pair("max_version", max_version)[0] >= 1
        if tensor.read_only and not versioned:
            raise ExportError("the tensor is read-only, which needs DLPack 1.0; pass its copy()")
        return _native.tensor_export(tensor._handle, versioned)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _native.tensor_describe(self._handle)[4]

    def __repr__(self) -> str:
        return f"<tenon.Tensor {self.dtype}{list(self.shape)} on {self.device}>"


def _make_ready(device: Device, stream: object) -> None:
    """For DLPack's consumer. All that a tensor may await is on CUDA's legacy default stream."""
    if stream is not None and (type(stream) is not int or stream == 0 or stream < -1):
        raise ExportError(f"stream must be None, -1, or a CUDA stream from 1 up, not {stream!r}")
    if stream not in (None, _UNORDERED, _LEGACY_STREAM):
        device.synchronise()


def _pair(what: str, given: object) -> tuple[int, int]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise ArgumentError(f"{what} must be a pair of ints, such as (1, 0)")
    return count_of(f"{what}[0]", given[0]), count_of(f"{what}[1]", given[1])


def _share(array: NDArray[Any]) -> Tensor:
    """NumPy's own export refuses the types of ml_dtypes, and what needs a copy."""
    refuse_masked(array)
    dtype = DataType(array.dtype)
    steps = all(stride % array.itemsize == 0 for stride in array.strides)
    if not (steps and array.flags.aligned and array.dtype.isnative):
        array = array.astype(array.dtype.newbyteorder("="))
        array.flags.writeable = False  # what was written to this copy would be lost
    return Tensor._wrap(_native.tensor_share(array, dtype.to_dlpack()))


def _export(value: Any) -> object:
    if hasattr(value, "is_neg") and value.is_neg():  # PyTorch would export it without its sign
        raise BufferError("its negation is pending, use tensor.resolve_neg()")
    # Some producers order nothing unless a stream is named.
    on_cuda = hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] == _CUDA
    ordering = {"stream": _LEGACY_STREAM} if on_cuda else {}
    try:
        return value.__dlpack__(max_version=(1, 0), **ordering)
    except TypeError:  # the exporter is older than that argument
        return value.__dlpack__(**ordering)


def from_dlpack(value: Any) -> Tensor:
    """A tensor that shares the memory of a NumPy array, or of anything that has `__dlpack__`."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, np.ndarray):
        return _share(value)
    if not hasattr(value, "__dlpack__"):
        raise ArgumentError(f"a {type(value).__name__} is no tensor: it has no __dlpack__")
    try:
        capsule = _export(value)
    except Exception as error:
        raise InvalidError(f"the {type(value).__name__} cannot be shared: {error}") from error
    return Tensor._wrap(_native.tensor_import(capsule))
