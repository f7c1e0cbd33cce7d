"""Devices, named as the command line names them."""

import re
from typing import Any, Self

from .. import _native
from .._checks import count_of
from ..errors import InvalidError

# DLPack's numbers. Any other is spelled "deviceN".
_KINDS = {1: "cpu", 2: "cuda", 3: "cuda_host", 4: "opencl", 7: "vulkan", 8: "metal", 10: "rocm"}
_TYPES = {kind: number for number, kind in _KINDS.items()}
_NAME = re.compile(rf"({'|'.join(_TYPES)}|device-?\d{{1,9}})(?::(\d{{1,9}}))?")


def _attribute(number: int, doc: str) -> Any:
    """`number` is a TenonDeviceAttribute."""
    return property(lambda self: _native.device_attribute(self.to_dlpack(), number), doc=doc)


class Device:
    """`Device("cpu")`, `Device("cuda:1")` or `Device("cuda", 1)`.

    An attribute that does not apply to a device is None.
    """

    __slots__ = ("_index", "_type")

    def __init__(self, name: "str | Device" = "cpu", index: int | None = None) -> None:
        found = _NAME.fullmatch(str(name))
        if not found:
            raise InvalidError(
                f"{name!r} is not a device; give one of {', '.join(_TYPES)}, with an optional :N"
            )
        self._type = _TYPES.get(found[1]) or int(found[1].removeprefix("device"))
        self._index = int(found[2] or 0) if index is None else count_of("a device's index", index)

    @classmethod
    def from_dlpack(cls, device_type: int, index: int) -> Self:
        device = cls.__new__(cls)
        device._type, device._index = device_type, index
        return device

    def to_dlpack(self) -> tuple[int, int]:
        return self._type, self._index

    @property
    def kind(self) -> str:
        return _KINDS.get(self._type, f"device{self._type}")

    @property
    def index(self) -> int:
        return self._index

    exists: bool = _attribute(0, "Whether this machine has it, and Tenon can use it.")
    name: str | None = _attribute(1, "Its maker's name for it.")
    memory_bytes: int | None = _attribute(2, "The size of its memory.")
    processors: int | None = _attribute(3, "Its cores or multiprocessors.")
    max_threads_per_block: int | None = _attribute(4, "The most threads in a block.")
    warp_size: int | None = _attribute(5, "The threads that run in step.")
    shared_memory_bytes: int | None = _attribute(6, "The memory that a block may share.")

    def synchronise(self, stream: int | None = None) -> None:
        """Waits for all that a stream has been given, by default the device's default one."""
        _native.device_synchronise(self.to_dlpack(), self._stream(stream))

    def _stream(self, stream: int | None) -> int:
        """As C takes it, where 0 is no stream. CUDA's default one has another handle, 1."""
        if stream is None:
            return 0
        return count_of("a stream", stream, 64) or int(self.kind == "cuda")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and self.to_dlpack() == other.to_dlpack()

    def __hash__(self) -> int:
        return hash(self.to_dlpack())

    def __str__(self) -> str:
        return f"{self.kind}:{self._index}"

    def __repr__(self) -> str:
        return f"Device('{self}')"
