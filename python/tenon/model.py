"""Loads a compiled model, and runs it on arrays.

model = tenon.load("model.so", threads=2)
y = model(x)
[y] = model.run(None, {"x": x})
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from . import _native
from ._checks import StrPath, as_path
from ._runtime.entry import Entry, listed
from ._runtime.files import Files
from ._runtime.ports import Port
from .errors import ArgumentError, InvalidError, NotFoundError
from .runtime import Module, SourceFormat, load_module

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


class _Artifact:
    """What a model shares with its entries. A call holds a reference to the entry that it runs,
    so closing only drops references, and the last call to end unloads the library."""

    def __init__(self, files: Files, threads: int | None, lazy: bool) -> None:
        self.threads, self.lazy = threads, lazy
        self.entries: dict[str | None, Entry] = {}  # None finds a lone entry
        self._files: Files | None = files
        self._module: Module | None = None
        if not lazy:
            self.module()

    def files(self) -> Files:
        files = self._files
        if files is None:
            self.close()  # another thread may have been loading it
            raise InvalidError("the model is closed")
        return files

    def module(self) -> Module:
        files, module = self.files(), self._module
        if module is None:
            module = load_module(files.library, self.threads, weights=files.weights)
            entries = [Entry(module, name) for name in module.entries]
            self.entries.update(zip(module.entries, entries, strict=True))
            if len(entries) == 1:
                self.entries[None] = entries[0]
            self._module = module
        return module

    def entry(self, name: str | None) -> Entry:
        names, entry = self.module().entries, self.entries.get(name)
        self.files()
        if entry is None:
            raise InvalidError(
                f"the model has the entries {listed(names)}; pick one, as in model[{names[0]!r}]"
            )
        return entry

    def state(self) -> str:
        return "closed" if self._files is None else "loaded" if self._module else "not yet loaded"

    def close(self) -> None:
        self._files = self._module = None
        self.entries.clear()


class Model:
    """A compiled model, from `tenon.load` or `tenon.compile`. Threads may share one."""

    def __init__(
        self, path: StrPath, threads: int | None = None, *, weights: StrPath | None = None
    ) -> None:
        """As `tenon.load`."""
        files = Files(as_path(path), None if weights is None else as_path(weights), None)
        self._artifact = _Artifact(files, threads, lazy=False)
        self._name: str | None = None

    @classmethod
    def _of(cls, files: Files, threads: int | None, *, lazy: bool) -> Self:
        """A `lazy` model is loaded at its first use, so one that cannot run here can be saved."""
        model = cls.__new__(cls)
        model._artifact, model._name = _Artifact(files, threads, lazy), None
        return model

    def _entry(self) -> Entry:
        return self._artifact.entries.get(self._name) or self._artifact.entry(self._name)

    def _any_entry(self) -> Entry:
        return self._artifact.entry(self.entries[0])

    def __call__(self, /, *inputs: object, out: object = None, **named: object) -> Any:
        """Runs on inputs given in order or by name. Returns one array, or a tuple of several.

        `out` gives arrays to write to: one, a sequence with one or None for each output, or a dict.
        """
        entry = self._entry()
        if named or len(inputs) != len(entry.inputs):
            inputs = entry.bind(inputs, named)
        arrays = None if out is None else entry.bind_out(out)
        outputs = _native.model_run(entry.handle, entry.adapters, inputs, arrays)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: None = None,
        *,
        out: object = None,
    ) -> list[Any]:
        """As ONNX Runtime's `InferenceSession.run`: a list of the named outputs, or of them all."""
        if run_options is not None:
            raise ArgumentError("Tenon has no run options; pass None")
        entry = self._entry()
        picked = None if output_names is None else entry.output_indices(output_names)
        arrays = None if out is None else entry.bind_out(out)
        outputs = _native.model_run(
            entry.handle, entry.adapters, entry.bind((), input_feed), arrays
        )
        return [outputs[index] for index in picked] if picked else outputs

    def profile(self, /, *inputs: object, **named: object) -> list[CallProfile]:
        """Runs once, and returns the time and work of each kernel call, in the model's order."""
        entry = self._entry()
        calls = _native.model_profile(entry.handle, entry.adapters, entry.bind(inputs, named))
        return [CallProfile(*call) for call in calls]

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._entry().inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._entry().outputs

    def get_inputs(self) -> list[Port]:
        return list(self.inputs)

    def get_outputs(self) -> list[Port]:
        return list(self.outputs)

    @property
    def symbols(self) -> dict[str, tuple[int, int | None]]:
        """The least and the greatest value of each size that the inputs choose."""
        symbols = self._entry().signature["symbols"]
        return {name: (low, None if high == 2**63 - 1 else high) for name, low, high in symbols}

    @property
    def name(self) -> str:
        return self._any_entry().signature["name"]

    @property
    def target(self) -> str:
        """The instruction set that runs on this CPU."""
        return self._any_entry().signature["target"]

    @property
    def threads(self) -> int:
        return self._any_entry().signature["threads"]

    @property
    def weight_bytes(self) -> int:
        return self._any_entry().signature["weight_bytes"]

    @property
    def entries(self) -> tuple[str, ...]:
        return self.module.entries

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
        return self._artifact.module()

    def source(self, format: SourceFormat = "c") -> str:
        """Every kernel's C, definition or schedule trace."""
        return self.module.source(format)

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
        return files.read(), bool(files.weights), artifact.threads, artifact.lazy, self._name

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        contents, names_weights, threads, lazy, self._name = state
        self._artifact = _Artifact(Files.write(contents, names_weights), threads, lazy)

    def __repr__(self) -> str:
        if self._artifact.state() != "loaded":
            return f"<tenon.Model, {self._artifact.state()}>"
        if self._name not in self._artifact.entries:
            return f"<tenon.Model with the entries {listed(self.entries)}>"
        inputs, outputs = (", ".join(map(str, ports)) for ports in (self.inputs, self.outputs))
        return f"<tenon.Model ({inputs}) -> ({outputs})>"


def load(path: StrPath, threads: int | None = None, *, weights: StrPath | None = None) -> Model:
    """Loads what `tenon compile` or `Model.save` wrote. That runs the file's code.

    By default the model uses TENON_NUM_THREADS threads, or else every CPU that the process may.
    `weights` names a file of separate weights, if it is not the one beside the library.
    """
    return Model(path, threads, weights=weights)
