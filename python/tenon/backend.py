"""Tenon as an `onnx.backend`. This module, unlike the rest of the package, needs `onnx`.

outputs = tenon.backend.prepare(model_proto, "CPU").run(inputs)
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from . import ir
from ._compile import compile
from ._compiler.flags import ModelFlags
from ._runtime.device import Device
from .errors import ArgumentError, InvalidError, UnsupportedError
from .model import Model

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]


class BackendRep(base.BackendRep):
    """A compiled model, which runs any number of times."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._outputs = base.namedtupledict("Outputs", [port.name for port in model.outputs])

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """Takes a list, a dict by name, or a lone array. Outputs go by position or by name."""
        if not isinstance(inputs, Mapping):
            inputs = _named([port.name for port in self.model.inputs], inputs)
        return self._outputs(*self.model.run(None, inputs))


def _named(names: Sequence[str], inputs: Any) -> dict[str, Any]:
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise ArgumentError(f"expected the {len(names)} inputs {names}, but got {len(values)}")
    return dict(zip(names, values, strict=True))


def _declaration(name: str, value: Any) -> onnx.ValueInfoProto:
    array = np.asarray(value)
    element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_value_info(name, element, array.shape)


class Backend(base.Backend):
    """Keyword arguments are those of `tenon.compile`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether this machine has "CPU", "OPENCL" or "CUDA", with an optional ":N"."""
        try:
            return Device(device.lower()).exists
        except InvalidError:
            return False

    @classmethod
    def is_compatible(cls, model: Any, device: str = "CPU", **flags: Any) -> bool:
        """Whether all that the model uses is supported. One that is invalid raises an error."""
        reading = {key: flags[key] for key in flags.keys() & ModelFlags.__annotations__.keys()}
        try:
            ir.load(model, **reading)
        except UnsupportedError:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **flags: Any) -> BackendRep:
        """Compiles the model, once for all inputs."""
        if not cls.supports_device(device):
            raise UnsupportedError(
                f"there is no device '{device}' here; use 'CPU', 'OPENCL' or 'CUDA'"
            )
        return BackendRep(compile(model, device=device.lower(), **flags))

    @classmethod
    def run_model(
        cls, model: Any, inputs: Any, device: str = "CPU", **flags: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **flags).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **flags: Any,
    ) -> tuple[Any, ...]:
        """Runs one operator, as the opset `opset_version` defines it, or else the newest. The types
        of its outputs are inferred, so `outputs_info` is not needed."""
        opset = flags.pop("opset_version", onnx.defs.onnx_opset_version())
        if not isinstance(inputs, Mapping):
            inputs = _named([name for name in node.input if name], inputs)
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [_declaration(name, value) for name, value in inputs.items()],
            [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opsets = [onnx.helper.make_opsetid(node.domain, opset)]
        model = onnx.helper.make_model(graph, opset_imports=opsets)
        return cls.run_model(model, inputs, device, **flags)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
