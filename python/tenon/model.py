"""Loads a compiled model, and runs it on arrays.

model = tenon.load("model.so", threads=2)
y = model(x)
[y] = model.run(None, {"x": x})
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

from . import _native
from ._checks import StrPath, as_path
from ._runtime.device import Device
from ._runtime.entry import Entry, listed
from ._runtime.files import Files
from ._runtime.ports import Port
from .errors import ArgumentError, InvalidError, NotFoundError
from .runtime import Module, SourceFormat, _load

__all__ = ["CallProfile", "Model", "Port", "load"]


@dataclass(frozen=True)
class CallProfile:
    """One kernel call of a profiled run."""

    kernel: str
    nodes: str  # those of the source model that it computes
    runs: int  # a loop repeats a call, and an `if` may skip it
    seconds: float  # of all those runs, as are the next two
    operations: float
    bytes: float
    start: float  # of the first, in seconds after the run began
    tasks: int  # the most that one of its parallel loops offered


class _Loaded:
    """A module and its entries, among which None finds a lone one."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.entries: dict[str | None, Entry] = {n: Entry(module, n) for n in module.entries}
        self.first = self.entries[module.entries[0]]
        if len(self.entries) == 1:
            self.entries[None] = self.first

    def entry(self, name: str | None) -> Entry:
        if name not in self.entries:
            names = self.module.entries
            raise InvalidError(
                f"the model has the entries {listed(names)}; pick one, as in model[{names[0]!r}]"
            )
        return self.entries[name]


class _Artifact:
    """What a model shares with its entries. A call holds a reference to the entry that it runs,
    so closing only drops references, and the last call to end unloads the library.

    A `lazy` one is loaded at its first use, and opens its device at its first run.
    """

    def __init__(
        self, files: Files, threads: int | None, device: Device | str | None, lazy: bool
    ) -> None:
        self.threads, self.device, self.lazy = threads, device, lazy
        self.entries: dict[str | None, Entry] = {}  # those that can run
        self._files: Files | None = files
        self._running: _Loaded | None = None
        self._outline: _Loaded | None = None
        if not lazy:
            self.running()

    def files(self) -> Files:
        files = self._files
        if files is None:
            self.close()  # another thread may have been loading it
            raise InvalidError("the model is closed")
        return files

    def _load(self, without_device: bool) -> _Loaded:
        files = self.files()
        settings = self.threads, files.weights, self.device
        loaded = _Loaded(_load(files.library, *settings, without_device=without_device))
        if without_device and loaded.first.device.kind != "cpu":
            self._outline = loaded
        else:
            self._running, self._outline = loaded, None
            self.entries.update(loaded.entries)
        self.files()
        return loaded

    def running(self) -> _Loaded:
        return self._running or self._load(without_device=False)

    def outline(self) -> _Loaded:
        """Enough to describe the model, which needs no device."""
        return self._running or self._outline or self._load(without_device=True)

    def state(self) -> str:
        if self._files is None:
            return "closed"
        return "loaded" if self._running or self._outline else "not yet loaded"

    def close(self) -> None:
        self._files = self._running = self._outline = None
        self.entries.clear()


class Model:
    """A compiled model, from `tenon.load` or `tenon.compile`. Threads may share one."""

    def __init__(
        self,
        path: StrPath,
        threads: int | None = None,
        *,
        weights: StrPath | None = None,
        device: Device | str | None = None,
    ) -> None:
        """As `tenon.load`."""
        files = Files(as_path(path), None if weights is None else as_path(weights), None)
        self._artifact = _Artifact(files, threads, device, lazy=False)
        self._name: str | None = None

    @classmethod
    def _lazy(cls, files: Files, threads: int | None, device: Device | str | None) -> Self:
        """It is loaded at its first use, so one that cannot run here can be saved."""
        model = cls.__new__(cls)
        model._artifact, model._name = _Artifact(files, threads, device, lazy=True), None
        return model

    def _entry(self) -> Entry:
        return self._artifact.entries.get(self._name) or self._artifact.running().entry(self._name)

    def _described(self) -> Entry:
        return self._artifact.outline().entry(self._name)

    def _any_entry(self) -> Entry:
        return self._artifact.outline().first

    def __call__(self, /, *inputs: object, out: object = None, **named: object) -> Any:
        """Runs on inputs given in order or by name. Returns one array, or a tuple of several.

        `out` gives arrays to write to: one, a sequence with one or None for each output, or a dict.
        """
        entry = self._entry()
        if named or len(inputs) != len(entry.inputs) or entry.input_maps.exist:
            inputs = entry.bind(inputs, named)
        arrays = None if out is None else entry.bind_out(out)
        outputs = _native.model_run(entry.handle, entry.adapters, inputs, arrays)
        if entry.output_maps.exist:
            outputs = entry.output_maps.join(outputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: None = None,
        *,
        out: object = None,
        stream: int | None = None,
    ) -> list[Any]:
        """As ONNX Runtime's `InferenceSession.run`: a list of the named outputs, or of them all.

        With a `stream` of the model's device, the call may return before the work on it is done.
        """
        if run_options is not None:
            raise ArgumentError("Tenon has no run options; pass None")
        entry = self._entry()
        picked = None if output_names is None else entry.output_indices(output_names)
        arrays = None if out is None else entry.bind_out(out)
        outputs = _native.model_run(
            entry.handle,
            entry.adapters,
            entry.bind((), input_feed),
            arrays,
            entry.device._stream(stream),
        )
        if entry.output_maps.exist:
            outputs = entry.output_maps.join(outputs)
        return [outputs[index] for index in picked] if picked else outputs

    def seed(self, seed: int) -> None:
        """Starts the random draws of all entries anew. Nodes that have a seed keep their own."""
        if not isinstance(seed, Integral) or not 0 <= seed < 2**64:
            raise ArgumentError(f"the seed must be an integer from 0 to 2**64 - 1, not {seed!r}")
        _native.model_seed(self._artifact.running().first.handle, int(seed))

    def profile(self, /, *inputs: object, **named: object) -> list[CallProfile]:
        """Runs once, and returns the time and work of each kernel call, in the model's order."""
        entry = self._entry()
        calls = _native.model_profile(entry.handle, entry.adapters, entry.bind(inputs, named))
        return [CallProfile(*call) for call in calls]

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._described().inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._described().outputs

    def get_inputs(self) -> list[Port]:
        return list(self.inputs)

    def get_outputs(self) -> list[Port]:
        return list(self.outputs)

    @property
    def symbols(self) -> dict[str, tuple[int, int | None]]:
        """The least and the greatest value of each size that the inputs choose."""
        symbols = self._described().signature["symbols"]
        return {name: (low, None if high == 2**63 - 1 else high) for name, low, high in symbols}

    @property
    def name(self) -> str:
        return self._any_entry().signature["name"]

    @property
    def target(self) -> str:
        """The instruction set that runs on this CPU."""
        return self._any_entry().signature["target"]

    @property
    def device(self) -> Device:
        return self._any_entry().device

    @property
    def threads(self) -> int:
        return self._any_entry().signature["threads"]

    @property
    def weight_bytes(self) -> int:
        return self._any_entry().signature["weight_bytes"]

    @property
    def entries(self) -> tuple[str, ...]:
        return self._artifact.outline().module.entries

    def __getitem__(self, name: str) -> Self:
        """One entry. It shares this model's weights and threads, and closes with it."""
        if name not in self.entries:
            raise NotFoundError(f"there is no entry {name!r}; the model has {listed(self.entries)}")
        entry = copy.copy(self)
        entry._name = name
        return entry

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    __iter__ = None  # or Python would iterate by calling __getitem__ with numbers

    @property
    def module(self) -> Module:
        """The same artifact, as packed functions."""
        return self._artifact.running().module

    def source(self, format: SourceFormat = "c") -> str:
        """Every kernel's C, definition or schedule trace."""
        return self._artifact.outline().module.source(format)

    def save(self, path: StrPath) -> None:
        """Writes the library, and beside it the header and any separate weights."""
        files = self._artifact.files()
        if files.weights and not self._any_entry().signature["weights_are_separate"]:
            raise InvalidError(
                f"a copy of '{files.library}' would use the weights inside it, not those in "
                f"'{files.weights}'; compile the model with weights='separate'"
            )
        files.save(as_path(path))

    def close(self) -> None:
        """Unloads the model, once the calls that are under way have ended."""
        self._artifact.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> tuple[Any, ...]:
        artifact, files = self._artifact, self._artifact.files()
        settings = artifact.threads, artifact.device, artifact.lazy
        return files.read(), bool(files.weights), settings, self._name

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        contents, names_weights, settings, self._name = state
        self._artifact = _Artifact(Files.write(contents, names_weights), *settings)

    def __repr__(self) -> str:
        if self._artifact.state() != "loaded":
            return f"<tenon.Model, {self._artifact.state()}>"
        if self._name not in self._artifact.outline().entries:
            return f"<tenon.Model with the entries {listed(self.entries)}>"
        inputs, outputs = (", ".join(map(str, ports)) for ports in (self.inputs, self.outputs))
        return f"<tenon.Model ({inputs}) -> ({outputs})>"


def load(
    path: StrPath,
    threads: int | None = None,
    *,
    weights: StrPath | None = None,
    device: Device | str | None = None,
) -> Model:
    """Loads what `tenon compile` or `Model.save` wrote. That runs the file's code.

    By default the model uses TENON_NUM_THREADS threads, or else every CPU that the process may.
    `weights` names a file of separate weights, if it is not the one beside the library. `device`
    is of the kind that the model was compiled for, and by default the first of those.
    """
    return Model(path, threads, weights=weights, device=device)
