"""The C extension, whose sources are in python/native."""

from collections.abc import Callable
from typing import Any, TypedDict, final

from ._runtime.ports import Adapter
from .runtime import Function, Module

VERSION: str

@final
class Handle:
    """A capsule that holds a reference to a tensor, function or module."""

@final
class ModelHandle:
    """A capsule that closes its TenonModel when it goes."""

_DataType = tuple[int, int, int]  # code, bits, lanes
_Device = tuple[int, int]  # type, index
_Extents = tuple[int, ...]
# Whether it is a sequence, whether it is optional, the element type, and the shape of its tensors.
_Contents = tuple[int, int, str, tuple[int, ...] | None]
_Port = tuple[str, str, tuple[int | str, ...], _Contents | None]  # name, element type, shape
_Call = tuple[str, str, int, float, float, float, float, int]  # a TenonCallProfile

class Signature(TypedDict):
    name: str
    entry: str
    target: str
    cpu_features: str
    weight_bytes: int
    weights_are_separate: bool
    threads: int
    inputs: tuple[_Port, ...]
    outputs: tuple[_Port, ...]
    symbols: tuple[tuple[str, int, int], ...]
    device: _Device

# values.c
def connect_classes(
    pack: Callable[[Any], tuple[int, object]], unpack: Callable[[int, Any], object], /
) -> None: ...
def handle_address(handle: Handle, /) -> int: ...

# devices.c
def device_attribute(device: _Device, attribute: int, /) -> Any: ...
def device_synchronise(device: _Device, stream: int, /) -> None: ...

# tensors.c
def tensor_create(int64_shape: object, dtype: _DataType, device: _Device, /) -> Handle: ...
def tensor_share(aligned_array: object, dtype: _DataType, /) -> Handle: ...
def tensor_import(dlpack_capsule: object, /) -> Handle: ...
def tensor_export(tensor: Handle, versioned: bool, /) -> Any: ...
def tensor_describe(
    tensor: Handle, /
) -> tuple[int, _Extents, _Extents | None, _DataType, _Device, bool]:
    """The address, shape, strides, type and device, and whether it is read-only."""

def tensor_copy(source: Handle, destination: Handle, /) -> None: ...

# functions.c
def function_create(
    callback: Callable[..., object], writable: bytes | None, copy: bool, /
) -> Handle: ...
def function_call(function: Handle, arguments: tuple[object, ...], /) -> Any: ...
def release_callables() -> None: ...
def registry_add(name: str, function: Handle, replace: bool, /) -> None: ...
def registry_get(name: str, /) -> Function: ...
def registry_remove(name: str, /) -> None: ...
def registry_list() -> tuple[str, ...]: ...

# modules.c
def module_load(
    path: bytes, weights: bytes | None, threads: int, device: _Device, without_device: bool, /
) -> Module: ...
def module_entries(module: Handle, /) -> tuple[str, ...]: ...
def module_externals(module: Handle, /) -> tuple[str, ...]: ...
def module_function(module: Handle, name: str, /) -> Function: ...
def module_import(module: Handle, imported: Handle, /) -> None: ...
def module_source(module: Handle, format: str, /) -> str: ...

# models.c
def strings_pack(items: list[Any], /) -> bytearray: ...
def model_open(module: Handle, entry: str, /) -> ModelHandle: ...
def model_seed(model: ModelHandle, seed: int, /) -> None: ...
def model_signature(model: ModelHandle, /) -> Signature: ...
def model_run(
    model: ModelHandle,
    adapters: tuple[Adapter, ...],
    inputs: tuple[object, ...],
    out: tuple[object, ...] | None,
    stream: int = 0,
    /,
) -> list[Any]: ...
def model_profile(
    model: ModelHandle, adapters: tuple[Adapter, ...], inputs: tuple[object, ...], /
) -> tuple[_Call, ...]: ...
