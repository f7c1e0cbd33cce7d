"""The backend that `torch.compile(module, backend="tenon")` finds by its entry point.

Each graph that Dynamo captures goes through PyTorch's ONNX exporter, at its first call. This
module, unlike the rest of the package, needs `torch` and `onnxscript`.
"""

import contextlib
import copy
import ctypes
import operator
import tempfile
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ._compile import compile
from ._compiler.flags import CompileFlags, check_keywords
from ._runtime.device import Device
from ._torch_fused import spell_out_fused_calls
from .errors import UnsupportedError
from .model import Model

__all__ = ["backend"]

# Dynamo gives all modules of one structure the same graph, and each needs a model of its own.
MOST_MODELS = 64
SAMPLED_BYTES = 64


def _is_weight(value: Any) -> bool:
    marked = getattr(value, "_dynamo_static_input_type", None) is not None
    return marked or isinstance(value, torch.nn.Parameter)


def _identity(weight: Any) -> Hashable:
    """Changes when the weight does. A write through `.data` is counted nowhere, so it shows only if
    it reaches the first elements."""
    version = 0 if weight.is_inference() else weight._version
    size = min(weight.nbytes, SAMPLED_BYTES) if weight.is_contiguous() else weight.itemsize
    return id(weight), weight.data_ptr(), version, ctypes.string_at(weight.data_ptr(), size)


def _lift_attributes(module: Any) -> list[Any]:
    """Under Inductor's freezing, weights are attributes. This makes them the last arguments."""
    graph = module.graph
    held: list[Any] = []
    for node in list(graph.find_nodes(op="get_attr")):
        value = operator.attrgetter(node.target)(module)
        if not isinstance(value, torch.Tensor):
            continue
        with graph.inserting_before(next(n for n in graph.nodes if n.op != "placeholder")):
            argument = graph.placeholder(f"held{len(held)}")
        argument.meta["example_value"] = value
        node.replace_all_uses_with(argument)
        graph.erase_node(node)
        with contextlib.suppress(AttributeError):  # several nodes may read one
            delattr(module, node.target)
        held.append(value)
    module.recompile()
    return held


class _Plan:
    """What becomes of each argument of a graph: an input, a size of one, or a constant."""

    def __init__(self, graph: Any, examples: Sequence[Any], freeze: bool) -> None:
        traced = [node.meta["example_value"] for node in graph.graph.find_nodes(op="placeholder")]
        tensors = [i for i, value in enumerate(examples) if isinstance(value, torch.Tensor)]
        self.weights = [i for i in tensors if freeze and _is_weight(examples[i])]
        self.inputs = [i for i in tensors if i not in self.weights]
        self.open_axes = {
            i: {a: str(n) for a, n in enumerate(traced[i].shape) if isinstance(n, torch.SymInt)}
            for i in self.inputs
        }
        places = {n: (i, axis) for i, axes in self.open_axes.items() for axis, n in axes.items()}
        others = [i for i in range(len(examples)) if i not in tensors]
        self.sizes = {i: places[str(traced[i])] for i in others if str(traced[i]) in places}
        self.numbers = [i for i in others if i not in self.sizes]

    def key(self, arguments: Sequence[Any]) -> Hashable:
        """All that a model is specialised to."""
        numbers = (arguments[i] for i in self.numbers)
        return *numbers, *(_identity(arguments[i]) for i in self.weights)


class _Exportable(torch.nn.Module):  # type: ignore[misc]
    """The graph as a module that takes only the plan's inputs."""

    def __init__(self, graph: Any, plan: _Plan, arguments: Sequence[Any]) -> None:
        super().__init__()
        self.graph, self.plan = graph, plan
        self.numbers = {i: arguments[i] for i in plan.numbers}
        for i in plan.weights:
            self.register_buffer(f"weight{i}", arguments[i].detach())

    def forward(self, inputs: Sequence[Any]) -> Any:
        given = self.numbers | dict(zip(self.plan.inputs, inputs, strict=True))
        given |= {i: getattr(self, f"weight{i}") for i in self.plan.weights}
        given |= {i: given[owner].shape[axis] for i, (owner, axis) in self.plan.sizes.items()}
        return self.graph(*(given[i] for i in sorted(given)))


def _export(graph: Any, plan: _Plan, arguments: Sequence[Any], path: Path) -> None:
    # Copies, since the exporter would take one tensor that is passed twice for one input.
    inputs = [arguments[i].detach().clone() for i in plan.inputs]
    shapes = [dict.fromkeys(plan.open_axes[i], torch.export.Dim.AUTO) for i in plan.inputs]
    try:
        program = torch.onnx.export(
            _Exportable(graph, plan, arguments).eval(),
            (inputs,),
            dynamic_shapes=(shapes,),
            input_names=[f"input{i}" for i in plan.inputs],
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        raise UnsupportedError(f"PyTorch cannot export this graph to ONNX: {error}") from error
    signature = program.exported_program.graph_signature
    if signature.buffers_to_mutate or signature.user_inputs_to_mutate:
        raise UnsupportedError(
            "the function writes to an argument or a buffer, as batch norm does in training; "
            "Tenon compiles inference, so call eval() and return new tensors"
        )
    program.save(path, external_data=True)


class _Lent:
    """A tensor's memory. Its own `__dlpack__` would first dispatch operators to ask about it."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor.resolve_neg() if tensor.is_neg() else tensor

    def __dlpack__(self, **_: object) -> Any:
        return torch.to_dlpack(self.tensor)

    def __dlpack_device__(self) -> tuple[int, int]:
        return Device("cpu").to_dlpack()


def _as_tensor(array: Any) -> Any:
    with contextlib.suppress(BufferError):  # NumPy lends only the types that it knows itself
        return torch.from_dlpack(array)
    return torch.from_dlpack(array.view(f"i{array.itemsize}")).view(
        getattr(torch, array.dtype.name)
    )


class _Inference(torch.autograd.Function):  # type: ignore[misc]
    """Makes a gradient through the model an error, where it would silently be left out."""

    @staticmethod
    def forward(_context: Any, run: Callable[..., Any], *arguments: Any) -> Any:
        return run(arguments)

    @staticmethod
    def backward(_context: Any, *_gradients: Any) -> Any:
        raise UnsupportedError("Tenon compiles inference; it has no backward pass")


class _Compiled:
    def __init__(self, graph: Any, examples: Sequence[Any], options: Mapping[str, Any]) -> None:
        self.graph, self.flags = graph, {"threads": torch.get_num_threads(), **options}
        self.held = _lift_attributes(graph)
        self.plan = _Plan(graph, [*examples, *self.held], self.flags.pop("freeze", True))
        check_keywords("the backend", self.flags, CompileFlags)
        (results,) = graph.graph.output_node().args
        self.gives_tensor = [torch.is_tensor(node.meta["example_value"]) for node in results]
        self.models: OrderedDict[Hashable, tuple[Model, object]] = OrderedDict()

    def _model(self, arguments: Sequence[Any]) -> Model:
        key = self.plan.key(arguments)
        if key not in self.models:
            with tempfile.TemporaryDirectory(prefix="tenon-") as folder:
                _export(self.graph, self.plan, arguments, path := Path(folder, "graph.onnx"))
                model = compile(path, **self.flags)
            # A model goes with its weights, since others may then come to have their addresses.
            watches = [
                weakref.ref(arguments[i], lambda _: self.models.pop(key, None))
                for i in self.plan.weights
            ]
            self.models[key] = model, watches
            if len(self.models) > MOST_MODELS:
                self.models.popitem(last=False)
        return self.models[key][0]

    def _run(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        model = self._model(arguments)
        inputs = {f"input{i}": _Lent(arguments[i]) for i in self.plan.inputs}
        outputs = model.run(None, {port.name: inputs[port.name] for port in model.inputs})
        return tuple(
            _as_tensor(output) if is_tensor else output.item()
            for output, is_tensor in zip(outputs, self.gives_tensor, strict=True)
        )

    def __call__(self, *arguments: Any) -> Any:
        arguments = *arguments, *self.held
        if torch.is_grad_enabled():
            return _Inference.apply(self._run, *arguments)
        return self._run(arguments)


def backend(
    graph: Any, examples: Sequence[Any], *, options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """`options` are the keywords of `tenon.compile`, and `freeze`: whether parameters and buffers
    are constants of the model, which is then compiled again when one changes."""
    for example in examples:
        if isinstance(example, torch.Tensor) and example.device.type != "cpu":
            raise UnsupportedError(f"the backend takes tensors on the CPU, not on {example.device}")
    graph = torch.fx.GraphModule(graph, copy.deepcopy(graph.graph))  # Dynamo still reads its own
    spell_out_fused_calls(graph)
    return _Compiled(graph, examples, options or {})
