"""What tensors, functions and modules have in common, and checks of what is handed to C."""

import operator
from typing import Any, NoReturn, Self

from . import _native
from .errors import ArgumentError, InvalidError


class Object:
    """A reference to one of the runtime's objects. Two are equal if they refer to the same one."""

    __slots__ = ("__weakref__", "_handle")
    _handle: "_native.Handle"

    @classmethod
    def _wrap(cls, handle: "_native.Handle") -> Self:
        wrapped = cls.__new__(cls)
        wrapped._handle = handle
        return wrapped

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Object):
            return NotImplemented
        return _native.handle_address(self._handle) == _native.handle_address(other._handle)

    def __hash__(self) -> int:
        return _native.handle_address(self._handle)

    def __reduce__(self) -> NoReturn:
        raise ArgumentError(f"a {type(self).__name__} cannot be pickled; a Model or an array can")


def c_name(name: object) -> str:
    """Checks that a name can be a C string."""
    if not isinstance(name, str):
        raise ArgumentError(f"a name must be a str, not {type(name).__name__}")
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in name):
        raise InvalidError(f"the name {name!r} has a NUL or a lone surrogate in it")
    return name


def c_count(what: str, number: Any) -> int:
    """Checks that a count can be an int32_t."""
    if not hasattr(number, "__index__"):
        raise ArgumentError(f"{what} must be an int, not {type(number).__name__}")
    if not 0 <= number < 2**31:
        raise InvalidError(f"{what} must be from 0 to 2**31 - 1, not {number}")
    return operator.index(number)
