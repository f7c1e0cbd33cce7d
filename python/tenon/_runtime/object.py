"""What tensors, functions and modules have in common."""

from typing import NoReturn, Self

from .. import _native
from ..errors import ArgumentError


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
