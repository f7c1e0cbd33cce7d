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
_NAME = re.compile(
    rf"(?:(?P<kind>{'|'.join(_CODES)})|code(?P<code>\d{{1,3}})_)"
    r"(?P<bits>\d{1,3})(?:x(?P<lanes>\d{1,5}))?"
)


@functools.lru_cache(maxsize=256)
def _parse(name: str) -> tuple[int, int, int] | None:
    found = _NAME.fullmatch("bool8" if name == "bool" else name)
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
        return cls("bool" if name == "bool8" else name)

    def to_dlpack(self) -> tuple[int, int, int]:
        """DLPack's code, bits and lanes."""
        fields = _parse(self)
        assert fields
        return fields


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        try:
            importlib.import_module("ml_dtypes")  # which teaches NumPy the name
        except ImportError:
            raise UnsupportedError(
                "NumPy has no bfloat16; `pip install ml_dtypes` adds it"
            ) from None
    try:
        return np.dtype(name)
    except TypeError:
        raise UnsupportedError(f"NumPy has no {name}") from None
