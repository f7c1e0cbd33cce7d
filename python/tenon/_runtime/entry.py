"""One entry of a loaded model: its signature, and the matching of arguments to its ports."""

from collections.abc import Iterable, Mapping
from typing import Any

from .. import _native
from ..errors import ArgumentError, NotFoundError
from ..runtime import Module
from .device import Device
from .dtypes import DataType
from .maps import Maps
from .objects import ObjectInput
from .ports import Input, Output, Port


def listed(names: Iterable[object]) -> str:
    return ", ".join(map(repr, names)) or "none"


def _port(
    name: str, dtype: str, shape: tuple[int | str, ...], held: tuple[Any, ...] | None
) -> Port:
    if held is None:
        return Port(name, DataType(dtype), [None if extent == "?" else extent for extent in shape])
    sequence, optional, dtype, extents = held
    open_shape = [None if extent < 0 else extent for extent in extents or ()]
    return Port(name, DataType(dtype), open_shape, bool(sequence), bool(optional), extents is None)


def _input(port: Port) -> Input:
    return ObjectInput(port) if port.sequence or port.optional else Input(port)


class Entry:
    def __init__(self, module: Module, name: str) -> None:
        self.handle = _native.model_open(module._handle, name)
        self.signature = _native.model_signature(self.handle)
        self.device = Device.from_dlpack(*self.signature["device"])
        inputs = [_port(*port) for port in self.signature["inputs"]]
        outputs = [_port(*port) for port in self.signature["outputs"]]
        self.input_maps, self.output_maps = Maps(inputs), Maps(outputs)
        self.inputs, self.outputs = self.input_maps.ports, self.output_maps.ports
        self.input_names = tuple(port.name for port in self.inputs)
        self.output_names = tuple(port.name for port in self.outputs)
        self.adapters = (*map(_input, inputs), *map(Output, outputs))
        self.optional = [port.name for port in self.inputs if port.optional]

    def bind(self, positional: tuple[object, ...], named: Mapping[str, Any]) -> tuple[object, ...]:
        """The inputs in the signature's order. An optional one may be left out."""
        values = self._in_order(positional, named)
        return self.input_maps.split(values) if self.input_maps.exist else values

    def _in_order(
        self, positional: tuple[object, ...], named: Mapping[str, Any]
    ) -> tuple[object, ...]:
        count = len(positional)
        if self.optional and isinstance(named, Mapping):
            later = self.input_names[count:]
            named = {**{name: None for name in self.optional if name in later}, **named}
        try:
            if count + len(named) == len(self.input_names):
                return (*positional, *[named[name] for name in self.input_names[count:]])
        except (KeyError, IndexError, TypeError):
            pass
        raise ArgumentError(
            f"{self._mismatch(count, named)}; the model takes ({', '.join(map(str, self.inputs))})"
        )

    def _mismatch(self, count: int, named: object) -> str:
        names = self.input_names
        if not isinstance(named, Mapping):
            return f"the inputs must be in a dict by name, not in a {type(named).__name__}"
        if count > len(names):
            return f"there are too many inputs: {count}"
        if unknown := [name for name in named if name not in names]:
            return f"there is no input {listed(unknown)}"
        if twice := [name for name in named if name in names[:count]]:
            return f"input {listed(twice)} is given twice"
        return f"input {listed(name for name in names[count:] if name not in named)} is missing"

    def output_indices(self, names: Iterable[str]) -> list[int]:
        if isinstance(names, str) or not hasattr(names, "__iter__"):
            raise ArgumentError(f"the outputs' names must be in a list, or be None; got {names!r}")
        try:
            return [self.output_names.index(name) for name in names]
        except ValueError:
            unknown = listed(name for name in names if name not in self.output_names)
            raise NotFoundError(
                f"there is no output {unknown}; the model has {listed(self.output_names)}"
            ) from None

    def bind_out(self, out: object) -> tuple[object, ...]:
        """An array for each output, or None where one is to be allocated."""
        if isinstance(out, dict):
            self.output_indices(out)
            out = tuple(map(out.get, self.output_names))
        arrays = tuple(out) if isinstance(out, (tuple, list)) else (out,)
        if len(arrays) != len(self.outputs):
            raise ArgumentError(
                f"`out` needs an array or None for each of {listed(self.output_names)}, or a dict "
                f"by name; it has {len(arrays)}"
            )
        return self.output_maps.spread(arrays) if self.output_maps.exist else arrays
