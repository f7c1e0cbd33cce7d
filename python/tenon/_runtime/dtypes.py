"""Element types, as DLPack codes them and as NumPy holds them."""

import contextlib
import functools
import importlib
import re
from typing import Any, Self

import numpy as np

from ..errors import ArgumentError, UnsupportedError

_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_CODES = {kind: code for code, kind in _KINDS.items()}
# The types whose name says more than a kind and a width, with their code and bits.
_NAMED = {
    "bool": (6, 8),
    "string": (3, 64),
    "float8_e4m3fn": (10, 8),
    "float8_e4m3fnuz": (11, 8),
    "float8_e5m2": (12, 8),
    "float8_e5m2fnuz": (13, 8),
    "float8_e8m0fnu": (14, 8),
    "float6_e2m3fn": (15, 6),
    "float6_e3m2fn": (16, 6),
    "float4_e2m1fn": (17, 4),
}
_NAMES = {(*fields, 1): name for name, fields in _NAMED.items()}
_FROM_ML_DTYPES = {"bfloat16", "int2", "int4", "uint2", "uint4", *_NAMED} - {"bool", "string"}
_NAME = re.compile(
    rf"(?:(?P<kind>{'|'.join(_CODES)})|code(?P<code>\d{{1,3}})_)"
    r"(?P<bits>\d{1,3})(?:x(?P<lanes>\d{1,5}))?"
)


@functools.lru_cache(maxsize=256)
def _parse(name: str) -> tuple[int, int, int] | None:
    if name in _NAMED:
        return (*_NAMED[name], 1)
    found = _NAME.fullmatch(name)
    if not found:
        return None
    code = _CODES[found["kind"]] if found["kind"] else int(found["code"])
    bits, lanes = int(found["bits"]), int(found["lanes"] or 1)
    return (code, bits, lanes) if code < 256 and bits < 256 and lanes < 65536 else None


@functools.lru_cache(maxsize=256)
def numpy_name(dtype: np.dtype[Any]) -> str:
    """NumPy takes microseconds to work it out."""
    return dtype.name


class DataType(str):
    """An element type: a name such as "float32", "bool" or "int8x4", or anything that is a dtype to
    NumPy. It is a string, which a packed function receives as a DLDataType."""

    __slots__ = ()

    def __new__(cls, dtype: object) -> Self:
        name: Any = dtype
        if isinstance(dtype, np.dtype | type):
            with contextlib.suppress(TypeError):  # a family, such as np.floating, is refused below
                name = numpy_name(np.dtype(name))
        if not isinstance(name, str) or not _parse(name):
            raise ArgumentError(
                f"{name!r} is not an element type, such as 'float32', 'int8' or 'bool'"
            )
        return super().__new__(cls, name)

    @classmethod
    def from_dlpack(cls, code: int, bits: int, lanes: int) -> Self:
        name = f"{_KINDS.get(code, f'code{code}_')}{bits}{f'x{lanes}' if lanes != 1 else ''}"
        return cls(_NAMES.get((code, bits, lanes), name))

    def to_dlpack(self) -> tuple[int, int, int]:
        """DLPack's code, bits and lanes."""
        fields = _parse(self)
        assert fields
        return fields


def holder_dtype(name: str) -> np.dtype[Any]:
    """A type of NumPy's own with the same bytes, for which ml_dtypes need not be installed."""
    if name in _FROM_ML_DTYPES:
        return np.dtype("uint16" if name == "bfloat16" else "uint8")
    return numpy_dtype(name)


def limits_of(name: str) -> Any:
    """NumPy's `iinfo` or `finfo` for a type."""
    source = importlib.import_module("ml_dtypes") if name in _FROM_ML_DTYPES else np
    return (source.finfo if "float" in name else source.iinfo)(numpy_dtype(name))


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name in _FROM_ML_DTYPES:
        try:
            importlib.import_module("ml_dtypes")  # which teaches NumPy the name
        except ImportError:
            raise UnsupportedError(
                f"NumPy has no {name}; `pip install ml_dtypes` adds it"
            ) from None
    try:
        return np.dtype(name)
    except TypeError:
        raise UnsupportedError(f"NumPy has no {name}") from None
