"""Dictionaries at a model's boundary.

An artifact has only tensors. Where it has a port `keys(NAME)` beside `NAME`, that holds the keys
of the last axis of `NAME`, and Python shows the two as one dictionary, or a list of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..errors import ArgumentError
from .ports import Port


class Maps:
    """The inputs or the outputs of an entry. `ports` are those that Python shows."""

    def __init__(self, tensors: Sequence[Port]) -> None:
        positions = {port.name: i for i, port in enumerate(tensors)}
        pairs = {
            i: positions[name]
            for i, port in enumerate(tensors)
            if (name := f"keys({port.name})") in positions
            and len(port.shape) in (1, 2)
            and len(tensors[positions[name]].shape) == 1
        }
        self.exist = bool(pairs)
        self._count = len(tensors)
        # For each port, the position of its tensor, and of its keys if it has any.
        self._places = [(i, pairs.get(i)) for i in range(len(tensors)) if i not in pairs.values()]
        self.ports = tuple(
            tensors[i] if keys is None else replace(tensors[i], keys=tensors[keys].dtype)
            for i, keys in self._places
        )

    def split(self, values: Sequence[object]) -> tuple[object, ...]:
        """From a value for each port to one for each tensor."""
        tensors: list[object] = [None] * self._count
        for port, (place, keys), value in zip(self.ports, self._places, values, strict=True):
            if keys is None:
                tensors[place] = value
            elif isinstance(value, Mapping):
                tensors[place], tensors[keys] = list(value.values()), list(value)
            else:
                raise ArgumentError(f"input '{port.name}' is a dict, not a {type(value).__name__}")
        return tuple(tensors)

    def spread(self, arrays: Sequence[object]) -> tuple[object, ...]:
        """The same for the arrays to write to."""
        tensors: list[object] = [None] * self._count
        for port, (place, keys), array in zip(self.ports, self._places, arrays, strict=True):
            if keys is not None and array is not None:
                raise ArgumentError(f"'{port.name}' holds dictionaries, so `out` cannot hold it")
            tensors[place] = array
        return tuple(tensors)

    def join(self, tensors: Sequence[Any]) -> list[Any]:
        """From an array for each tensor to a value for each port."""
        return [
            tensors[place] if keys is None else _dictionaries(tensors[keys], tensors[place])
            for place, keys in self._places
        ]


def _dictionaries(keys: Any, values: Any) -> Any:
    names, rows = _listed(keys), _listed(values)
    if len(values.shape) == 1:
        return dict(zip(names, rows, strict=False))
    return [dict(zip(names, row, strict=False)) for row in rows]


def _listed(tensor: Any) -> Any:
    """A model on a device may give a Tensor."""
    return (tensor if hasattr(tensor, "tolist") else tensor.numpy()).tolist()
