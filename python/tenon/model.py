"""Loads a compiled model, and runs it on arrays."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._files import Scratch
from ._ports import Adapter, Port

__all__ = ["Model", "Port", "load"]


class Model:
    """A compiled model."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        threads: int | None = None,
        *,
        scratch: Scratch | None = None,
    ) -> None:
        self._scratch = scratch
        self._handle = _native.model_open(os.fsencode(path), threads or 0)
        signature = _native.model_signature(self._handle)
        self.inputs = tuple(Port(n, dtype, list(s)) for n, dtype, s in signature["inputs"])
        self.outputs = tuple(Port(n, dtype, list(s)) for n, dtype, s in signature["outputs"])
        self._adapters = tuple(map(Adapter, self.inputs + self.outputs))

    def __call__(self, *inputs: object) -> Any:
        outputs = _native.model_run(self._handle, self._adapters, inputs, None)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Any]:
        inputs = tuple(input_feed[port.name] for port in self.inputs)
        outputs = _native.model_run(self._handle, self._adapters, inputs, None)
        named = dict(zip((port.name for port in self.outputs), outputs, strict=True))
        return [named[name] for name in output_names] if output_names else outputs


def load(path: str | os.PathLike[str], threads: int | None = None) -> Model:
    """Loads what `tenon compile` or `Model.save` wrote."""
    return Model(path, threads)
