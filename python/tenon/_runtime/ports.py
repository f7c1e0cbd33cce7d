"""A model's inputs and outputs, and how other values become the arrays that they need.

The extension takes a dense, aligned array or tensor of the right type as it is, and hands anything
else to the port's adapter.
"""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._checks import refuse_masked
from ..errors import ArgumentError, Error, InvalidError, UnsupportedError
from .dtypes import DataType, holder_dtype, limits_of, numpy_dtype, numpy_name
from .tensor import MAX_RANK, from_dlpack

_ONNX_NAMES = {
    "float32": "float",
    "float64": "double",
    "float8_e8m0fnu": "float8e8m0",
    "float6_e2m3fn": "float6e2m3",
    "float6_e3m2fn": "float6e3m2",
    "float4_e2m1fn": "float4e2m1",
}


@dataclass(frozen=True)
class Port:
    """An input or output. An extent is a number, an expression of symbols such as "batch", or
    None if it depends on data.

    Of a sequence or an optional, `dtype` and `shape` are those of the tensors that it holds. There
    an extent is None if they may differ in it, and the shape is empty if `any_rank` is set.
    """

    name: str
    dtype: DataType
    shape: list[int | str | None]
    sequence: bool = False
    optional: bool = False
    any_rank: bool = False
    keys: DataType | None = None  # their type, if the last axis is a dictionary

    @property
    def type(self) -> str:
        """As ONNX Runtime spells it: "tensor(float)"."""
        text = f"tensor({_ONNX_NAMES.get(self.dtype, self.dtype.replace('_', ''))})"
        text = f"map({self.keys},{text})" if self.keys else text
        text = f"seq({text})" if self.sequence or (self.keys and len(self.shape) > 1) else text
        return f"optional({text})" if self.optional else text

    def __str__(self) -> str:
        extents = ("?" if extent is None else str(extent) for extent in self.shape)
        text = f"{self.dtype}" if self.any_rank else f"{self.dtype}[{', '.join(extents)}]"
        text = f"{text} by {self.keys} keys" if self.keys else text
        text = f"sequence[{text}]" if self.sequence else text
        return f"{self.name}: optional[{text}]" if self.optional else f"{self.name}: {text}"


def as_array(value: Any) -> tuple[NDArray[Any], str]:
    """A view of an array or a DLPack tensor, and the name of its element type.

    Only the name can be relied on: a tensor of bfloat16, which NumPy may lack, is seen as uint16.
    """
    refuse_masked(value)
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        tensor = from_dlpack(value)
        name = tensor.dtype
        return tensor._view(holder_dtype(name)), name
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InvalidError(f"the {type(value).__name__} makes no array: {error}") from None
    if array.dtype.kind in "OSU" and not isinstance(value, np.ndarray):
        raise ArgumentError(f"a {type(value).__name__} is not an array or a DLPack tensor")
    return array, numpy_name(array.dtype)


class Adapter:
    role: str

    def __init__(self, port: Port) -> None:
        self.port = port
        self.dtype: np.dtype[Any] | None = None
        with contextlib.suppress(UnsupportedError):  # DLPack tensors can still serve
            self.dtype = numpy_dtype(port.dtype)

    def share(self, value: object) -> "_native.Handle | None":
        """The tensor that a value exports, if it does."""
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
            return None
        if self.port.dtype == "string":  # nothing vouches for a tensor's pointers
            return None
        try:
            return from_dlpack(value)._handle
        except Error:
            return None  # `adapt` reports it

    def adapt(self, value: object) -> NDArray[Any]:
        """A dense, aligned array whose bytes are of the port's type."""
        try:
            return self.convert(value)
        except Error as error:
            error.args = (f"{self.role} '{self.port.name}': {error}",)
            raise

    def convert(self, value: Any) -> NDArray[Any]:
        raise NotImplementedError


class Input(Adapter):
    role = "input"

    def convert(self, value: Any) -> NDArray[Any]:
        if self.port.dtype == "string":
            return self.from_strings(value)
        if isinstance(value, int | float | list | tuple) and not isinstance(value, np.generic):
            return self.from_numbers(value)
        array, given = as_array(value)
        self.check_type(given, value)
        if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
            return array
        native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
        try:
            return array.astype(native, order="C")
        except MemoryError:
            raise UnsupportedError(f"no memory for a dense copy of {array.shape}") from None

    def from_strings(self, value: object) -> NDArray[Any]:
        """Pointers, into a copy of the text that the array keeps."""
        refuse_masked(value)
        array = value if isinstance(value, np.ndarray) else np.array(value, object)
        return np.ndarray(array.shape, np.uintp, _native.strings_pack(array.ravel().tolist()))

    def check_type(self, given: str, value: object) -> None:
        wanted = self.port.dtype
        if given != wanted:
            is_torch = type(value).__module__.startswith("torch")
            fix = f".to(torch.{wanted})" if is_torch else f'.astype("{wanted}")'
            raise ArgumentError(f"the model takes {wanted}, not {given}; convert it with {fix}")

    def from_numbers(self, value: object) -> NDArray[Any]:
        """Python's numbers have no width, so they take the port's type if they are of its kind."""
        self.check_numbers(value, 0)
        dtype = numpy_dtype(self.port.dtype)
        try:
            wide = np.array(value, np.float64)
            if "int" in self.port.dtype:
                exact, limits = np.array(value, object), limits_of(self.port.dtype)
                if not exact.size or limits.min <= exact.min() <= exact.max() <= limits.max:
                    return exact.astype(dtype)
            else:
                with np.errstate(over="ignore"):
                    narrow = wide.astype(dtype)
                if np.array_equal(np.isfinite(narrow), np.isfinite(wide)):
                    return narrow
        except OverflowError:
            pass
        except ValueError:
            raise InvalidError("the lists are of unequal lengths or depths") from None
        raise InvalidError(f"a number is out of the range of {self.port.dtype}")

    def check_numbers(self, value: object, depth: int) -> None:
        wanted = self.port.dtype
        if isinstance(value, list | tuple):
            if depth == MAX_RANK:
                raise InvalidError(f"the lists are nested more than {MAX_RANK} deep")
            for item in value:
                self.check_numbers(item, depth + 1)
        elif isinstance(value, np.generic | np.ndarray):
            refuse_masked(value)
            self.check_type(value.dtype.name, value)
        elif not (
            isinstance(value, int | float if "float" in wanted else int)
            and isinstance(value, bool) == (wanted == "bool")
        ):
            raise ArgumentError(f"the model takes {wanted}, not Python's {type(value).__name__}")


class Output(Adapter):
    role = "output"

    def convert(self, value: Any) -> NDArray[Any]:
        if not hasattr(value, "__dlpack__"):
            raise ArgumentError(f"`out` must be an array or a tensor, not {type(value).__name__}")
        if not isinstance(value, np.ndarray) and from_dlpack(value).read_only:
            raise InvalidError("`out` is read-only")
        array, given = as_array(value)
        if given != self.port.dtype:
            raise ArgumentError(f"`out` must be {self.port.dtype}, not {given}")
        if not array.flags.writeable:
            raise InvalidError("`out` is read-only")
        if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
            raise InvalidError("`out` must be C-contiguous, aligned and in native byte order")
        return array

    def hold(self, strings: list[str], shape: tuple[int, ...]) -> NDArray[Any]:
        return np.array(strings, object).reshape(shape)

    def allocate(self, shape: tuple[int, ...]) -> NDArray[Any]:
        try:
            return np.empty(
                shape, numpy_dtype(self.port.dtype) if self.dtype is None else self.dtype
            )
        except (MemoryError, ValueError, UnsupportedError) as error:
            raise UnsupportedError(f"output '{self.port.name}': {error}") from None
