"""Packed functions, their registry, and modules: tenon/runtime.h for Python.

@tenon.register("demo.add")
def add(a, b):
    return a + b

tenon.get_function("demo.add")(1, 2)    # as C or generated code would call it
"""

import atexit
import ctypes
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, overload

import numpy as np

from . import _native
from ._checks import StrPath, as_path, count_of, name_of
from ._runtime.device import Device
from ._runtime.dtypes import DataType
from ._runtime.object import Object
from ._runtime.tensor import Tensor, from_dlpack
from .errors import ArgumentError

__all__ = [
    "DataType",
    "Device",
    "Function",
    "Module",
    "Tensor",
    "from_dlpack",
    "get_function",
    "list_functions",
    "load_module",
    "register",
    "unregister",
]

_Callable = TypeVar("_Callable", bound=Callable[..., object])
SourceFormat = Literal["c", "definition", "trace"]
Outputs = str | Sequence[str | int] | None


def _position(callback: Callable[..., object], output: object) -> int:
    if not isinstance(output, str):
        return count_of("an output's position", output)
    try:
        parameters = inspect.signature(callback).parameters.values()
    except ValueError:  # a function written in C may have none
        parameters = inspect.Signature().parameters.values()
    names = [
        parameter.name for parameter in parameters if parameter.kind < parameter.VAR_POSITIONAL
    ]
    if output not in names:
        raise ArgumentError(
            f"outputs names {output!r}, but the function's positional parameters are "
            f"({', '.join(names)}); give one of those, or a position as in outputs=[1]"
        )
    return names.index(output)


def _writable(callback: Callable[..., object], outputs: Outputs) -> bytes | None:
    """For each position up to the last output, whether it is one."""
    if outputs is None:
        return None
    if not isinstance(outputs, Sequence):
        raise ArgumentError(
            f'outputs takes the parameters that are written, such as ["y", "z"], not {outputs!r}'
        )
    listed = [outputs] if isinstance(outputs, str) else outputs
    positions = {_position(callback, output) for output in listed}
    return bytes(position in positions for position in range(max(positions, default=-1) + 1))


class Function(Object):
    """A packed function. Made from a Python callable, it can be called from C, on any thread.

    A tensor that C only lends, as generated code does, arrives as a copy that is safe to keep.
    `outputs` are the parameters, by name or position, that may be written and are copied back; by
    default that is the last lent tensor. The rest are read-only. With `copy=False` they point into
    the lender's memory, and neither they nor any view of them may be used after the call.
    """

    __slots__ = ()

    def __init__(
        self, callback: Callable[..., object], *, outputs: Outputs = None, copy: bool = True
    ) -> None:
        if isinstance(callback, Function):
            if outputs is not None or not copy:
                raise ArgumentError("`outputs` and `copy` are fixed when a Function is first made")
            self._handle = callback._handle
        elif callable(callback):
            self._handle = _native.function_create(callback, _writable(callback, outputs), copy)
        else:
            raise ArgumentError(f"a Function needs a callable, not {type(callback).__name__}")

    def __call__(self, *arguments: object, **named: object) -> Any:
        if named:
            raise ArgumentError(f"a packed function takes no keywords, but got {', '.join(named)}")
        return _native.function_call(self._handle, arguments)


class Module(Object):
    """A loaded artifact, whose functions are its entries. Make one with `load_module`."""

    __slots__ = ()

    def __init__(self, *_: object) -> None:
        raise ArgumentError("make a Module with tenon.load_module(path)")

    @property
    def entries(self) -> tuple[str, ...]:
        return _native.module_entries(self._handle)

    @property
    def externals(self) -> tuple[str, ...]:
        """The functions that its generated code calls by name."""
        return _native.module_externals(self._handle)

    def __getitem__(self, name: str) -> Function:
        """An entry of this module, or else of one that it imports."""
        return _native.module_function(self._handle, name_of(name))

    __iter__ = None  # or Python would iterate by calling __getitem__ with numbers

    def import_module(self, other: "Module") -> None:
        """Makes this module's code look for external functions among `other`'s entries."""
        if not isinstance(other, Module):
            raise ArgumentError(
                f"only a Module can be imported, such as model.module, not {type(other).__name__}"
            )
        _native.module_import(self._handle, other._handle)

    def source(self, format: SourceFormat = "c") -> str:
        """Every kernel's C, definition or schedule trace."""
        return _native.module_source(self._handle, name_of(format))

    def __repr__(self) -> str:
        return f"<tenon.Module with {', '.join(self.entries)}>"


def load_module(
    path: StrPath,
    threads: int | None = None,
    *,
    weights: StrPath | None = None,
    device: Device | str | None = None,
) -> Module:
    """Loads an artifact as packed functions. `tenon.load` is the easier way to run one."""
    return _load(path, threads, weights, device, without_device=False)


def _load(
    path: StrPath,
    threads: int | None,
    weights: StrPath | None,
    device: Device | str | None,
    *,
    without_device: bool,
) -> Module:
    count = 0 if threads is None else count_of("threads", threads)
    weights_path = None if weights is None else bytes(as_path(weights))
    place = (0, 0) if device is None else Device(device).to_dlpack()
    return _native.module_load(bytes(as_path(path)), weights_path, count, place, without_device)


@overload
def register(
    name: str, *, replace: bool = ..., outputs: Outputs = ..., copy: bool = ...
) -> Callable[[_Callable], _Callable]: ...
@overload
def register(
    name: str, function: _Callable, *, replace: bool = ..., outputs: Outputs = ..., copy: bool = ...
) -> _Callable: ...
def register(
    name: str,
    function: Callable[..., object] | None = None,
    *,
    replace: bool = False,
    outputs: Outputs = None,
    copy: bool = True,
) -> Any:
    """Gives a function a name for the whole process, and returns the function as it was.

    Without `function` this is a decorator. `outputs` and `copy` are as for `Function`.
    """
    name_of(name)
    if function is None:
        return functools.partial(register, name, replace=replace, outputs=outputs, copy=copy)
    _native.registry_add(name, Function(function, outputs=outputs, copy=copy)._handle, replace)
    return function


def unregister(name: str) -> None:
    """Removes a name. Calls that are under way keep their function."""
    _native.registry_remove(name_of(name))


def get_function(name: str) -> Function:
    """A function that was registered, from Python or from C."""
    return _native.registry_get(name_of(name))


def list_functions() -> list[str]:
    """The registered names, sorted."""
    return list(_native.registry_list())


# TenonType's codes. With _PLAIN, the payload is one of Python's own values.
_PLAIN, _POINTER, _DTYPE, _DEVICE, _TENSOR, _FUNCTION, _MODULE = 0, 4, 5, 6, 34, 36, 37


def _pack(value: Any) -> tuple[int, object]:
    match value:
        case _ if hasattr(type(value), "__dlpack__"):
            return _TENSOR, from_dlpack(value)._handle
        case Module():
            return _MODULE, value._handle
        case Device():
            return _DEVICE, value.to_dlpack()
        case DataType() | np.dtype():
            return _DTYPE, DataType(value).to_dlpack()
        case type() if issubclass(value, np.generic):
            return _DTYPE, DataType(value).to_dlpack()
        case ctypes.c_void_p():
            return _POINTER, value.value or 0
        case str():
            return _PLAIN, str.__str__(value)
        case bytearray() | memoryview():
            return _PLAIN, bytes(value)
        case np.generic() if value.dtype.name.startswith(("bool", "int", "uint")):
            return _PLAIN, value.item()
        case np.generic() if "float" in value.dtype.name:
            return _PLAIN, float(value)
        case _ if callable(value):
            return _FUNCTION, Function(value)._handle
    raise ArgumentError(
        f"a packed function cannot take or return a {type(value).__name__}; it handles None, "
        "numbers, str, bytes, lists, tuples, tensors, callables, c_void_p, DataType, Device and "
        "Module"
    )


_UNPACKERS: dict[int, Callable[[Any], object]] = {
    _POINTER: ctypes.c_void_p,
    _DTYPE: lambda fields: DataType.from_dlpack(*fields),
    _DEVICE: lambda fields: Device.from_dlpack(*fields),
    _TENSOR: Tensor._wrap,
    _FUNCTION: Function._wrap,
    _MODULE: Module._wrap,
}

_native.connect_classes(_pack, lambda code, payload: _UNPACKERS[code](payload))
# A callable that C still held would keep its module's globals from being finalised.
atexit.register(_native.release_callables)
