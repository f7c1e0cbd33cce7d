"""The C extension, whose sources are in python/native."""

from typing import Any, TypedDict, final

from ._ports import Adapter

VERSION: str

@final
class ModelHandle:
    """A capsule that closes its TenonModel when it goes."""

_Port = tuple[str, str, tuple[int | str, ...]]  # name, element type, shape
_Call = tuple[str, str, int, float, float, float, float, int]  # a TenonCallProfile

class Signature(TypedDict):
    name: str
    entry: str
    target: str
    cpu_features: str
    weight_bytes: int
    threads: int
    inputs: tuple[_Port, ...]
    outputs: tuple[_Port, ...]
    symbols: tuple[tuple[str, int, int], ...]

def model_open(path: bytes, threads: int, /) -> ModelHandle: ...
def model_signature(model: ModelHandle, /) -> Signature: ...
def model_run(
    model: ModelHandle,
    adapters: tuple[Adapter, ...],
    inputs: tuple[object, ...],
    out: tuple[object, ...] | None,
    /,
) -> list[Any]: ...
def model_profile(
    model: ModelHandle, adapters: tuple[Adapter, ...], inputs: tuple[object, ...], /
) -> tuple[_Call, ...]: ...
