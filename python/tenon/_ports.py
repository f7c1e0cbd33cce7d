"""A model's inputs and outputs, and how values become the dense arrays that they need."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import ArgumentError


@dataclass(frozen=True)
class Port:
    """An input or output."""

    name: str
    dtype: str
    shape: list[int | str | None]


class Adapter:
    def __init__(self, port: Port) -> None:
        self.port = port
        self.dtype = np.dtype(port.dtype)

    def adapt(self, value: object) -> NDArray[Any]:
        array = np.require(value, requirements="CA")  # type: ignore[call-overload]
        if array.dtype != self.dtype:
            raise ArgumentError(f"'{self.port.name}' must be {self.dtype}, not {array.dtype}")
        return array  # type: ignore[no-any-return]

    def allocate(self, shape: tuple[int, ...]) -> NDArray[Any]:
        return np.empty(shape, self.dtype)
