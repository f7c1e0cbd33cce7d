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

    def __init__(self, model: Model, listed: Sequence[str] = ()) -> None:
        """An artifact has each output once, and a graph may have `listed` one several times."""
        self.model = model
        names = [port.name for port in model.outputs]
        self._names = list(listed) if set(listed) == set(names) else names
        self._outputs = base.namedtupledict("Outputs", self._names)

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """Takes a list, a dict by name, or a lone array. Outputs go by position or by name."""
        if not isinstance(inputs, Mapping):
            inputs = _named([port.name for port in self.model.inputs], inputs)
        return self._outputs(*self.model.run(self._names, inputs))


def _compiled(model: Any, flags: Mapping[str, Any]) -> BackendRep:
    is_whole = isinstance(model, onnx.ModelProto) and not flags.get("output_names")
    listed = [output.name for output in model.graph.output] if is_whole else []
    return BackendRep(compile(model, **flags), listed)


class _RepForRanks(base.BackendRep):
    """A model that takes tensors out of an input that declares no rank for them. It is compiled
    when it is run, once for each choice of those ranks."""

    def __init__(self, model: onnx.ModelProto, flags: dict[str, Any]) -> None:
        self._model, self._flags = model, flags
        self._compiled: dict[tuple[tuple[str, int], ...], BackendRep] = {}

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        graph = self._model.graph
        if not isinstance(inputs, Mapping):
            weights = {tensor.name for tensor in graph.initializer}
            inputs = _named([each.name for each in graph.input if each.name not in weights], inputs)
        ranks = tuple((name, _rank(inputs.get(name))) for name in _without_ranks(self._model))
        if ranks not in self._compiled:
            flags = _with_ranks(self._flags, dict(ranks))
            self._compiled[ranks] = _compiled(self._model, flags)
        return self._compiled[ranks].run(inputs)


def _without_ranks(model: Any) -> list[str]:
    """The inputs that are sequences or optionals, and declare no shape for what they hold."""
    names = []
    for declared in model.graph.input if isinstance(model, onnx.ModelProto) else ():
        held = declared.type
        while (kind := held.WhichOneof("value")) in ("sequence_type", "optional_type"):
            held = getattr(held, kind).elem_type
        is_held = kind == "tensor_type" and not declared.type.HasField("tensor_type")
        if is_held and not held.tensor_type.HasField("shape"):
            names.append(declared.name)
    return names


def _with_ranks(flags: dict[str, Any], ranks: Mapping[str, int]) -> dict[str, Any]:
    shapes = {name: [None] * rank for name, rank in ranks.items()}
    return {**flags, "input_shapes": {**shapes, **(flags.get("input_shapes") or {})}}


def _is_supported(model: Any, flags: dict[str, Any]) -> bool:
    reading = {key: flags[key] for key in flags.keys() & ModelFlags.__annotations__.keys()}
    try:
        ir.load(model, **reading)
    except UnsupportedError:
        return False
    return True


def _needs_ranks(model: Any, flags: dict[str, Any]) -> bool:
    """Whether the model is refused as it is declared, but not once its inputs have ranks."""
    names = _without_ranks(model)
    if not names or _is_supported(model, flags):
        return False
    try:
        return _is_supported(model, _with_ranks(flags, dict.fromkeys(names, 1)))
    except InvalidError:  # it takes other ranks
        return True


def _rank(value: Any) -> int:
    """Where there is no tensor, any rank will do."""
    if isinstance(value, list):
        value = value[0] if value else None
    return 1 if value is None else np.ndim(value)


def _named(names: Sequence[str], inputs: Any) -> dict[str, Any]:
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise ArgumentError(f"expected the {len(names)} inputs {names}, but got {len(values)}")
    return dict(zip(names, values, strict=True))


def _declaration(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, list) and value and all(isinstance(x, np.ndarray) for x in value):
        element = onnx.helper.np_dtype_to_tensor_dtype(value[0].dtype)
        return onnx.helper.make_tensor_sequence_value_info(name, element, None)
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
        supported = _is_supported(model, flags) or _needs_ranks(model, flags)
        return supported and cls.supports_device(device)

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **flags: Any) -> base.BackendRep:
        """Compiles the model, once for all inputs."""
        if not cls.supports_device(device):
            raise UnsupportedError(
                f"there is no device '{device}' here; use 'CPU', 'OPENCL' or 'CUDA'"
            )
        flags["device"] = device.lower()
        if _needs_ranks(model, flags):
            return _RepForRanks(model, flags)
        return _compiled(model, flags)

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
