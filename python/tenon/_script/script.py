"""`@tenon.script`: a function that is compiled for its arguments' types when it is first called."""

import contextlib
import dataclasses
import functools
import io
import threading
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any, Literal, Unpack, get_args, overload

import numpy as np

from .. import ir
from .._checks import name_of
from .._compile import compile as compile_model
from .._compiler.context import PassContext, _entered
from .._compiler.flags import CompileFlags, check_keywords, files_read
from .._emulate.emulator import Emulator, frozen
from .._emulate.numbers import Index
from .._runtime.files import Scratch
from ..errors import ArgumentError, Error, InvalidError, UnsupportedError
from ..model import Model
from .definition import Definition, define_function, define_text
from .link import Linker, Program, fingerprint
from .schedule import Schedule, trace_of
from .text import add_excerpt, explained, graph_among
from .wrapper import Call, Entry, describe, detail

MAX_CACHED = 256  # for each script; the oldest go first
_READING_FLAGS = ("include", "target", "opt_level")
Stage = Literal["c", "trace", "graph", "loop", "ir", "script"]
Specialize = bool | str | Iterable[str]


class _Variant:
    """The compiled form for one kind of call, and what must stay as it is for that to be right."""

    __slots__ = ("fingerprints", "fixed", "guards", "run")

    def __init__(self, entry: Entry, model: Model, files: list[tuple[Any, Any]]) -> None:
        self.guards, self.fingerprints = entry.linker.guards, entry.linker.fingerprints + files
        self.fixed, feeds = tuple(sorted(entry.fixed)), entry.feeds
        self.run = model if entry.is_plain else lambda *given: model(*[f(given) for f in feeds])

    def is_current(self) -> bool:
        for getter, value in self.guards:
            if getter() is not value:
                return False
        for value, before in self.fingerprints:  # noqa: SIM110, as a generator is slower
            if fingerprint(value) != before:
                return False
        return True


def _remember(cache: dict[Any, Any], key: Any, value: Any) -> None:
    cache[key] = value
    if len(cache) > MAX_CACHED:
        del cache[next(iter(cache))]


class Script:
    """A function in Tenon's language. `tenon.script` and `tenon.te.create_function` make these.

    The methods that take `examples` work on the function as it is compiled for such arguments. An
    example may be a type, `float32["n", 64]`. Without any, the annotations give the types.
    """

    def __init__(self, definition: Definition, specialize: Specialize, flags: CompileFlags) -> None:
        self._definition, self._flags = definition, flags
        self.__name__: str = definition.node.name
        self._specialize = _checked(specialize, definition)
        self._variants: dict[Any, _Variant] = {}
        self._models: dict[Any, Model] = {}
        self._lock = threading.RLock()

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        if named:
            arguments += tuple(named.values())
        key = [(a.dtype, a.ndim) if type(a) is np.ndarray else describe(a) for a in arguments]
        kind = (_entered.get() and PassContext.current(), *key, *named)
        variant = self._variants.get(kind)
        if variant and variant.fixed:
            variant = self._variants.get(_specialized(kind, variant.fixed, arguments))
        if not variant or not variant.is_current():
            if graph := graph_among(arguments):
                return graph.call(self, *arguments[: len(arguments) - len(named)], **named)
            variant = self._compile_for(kind, Call(self._definition, arguments, list(named)))
        try:
            return variant.run(*arguments)
        except Error as error:
            add_excerpt(error)
            raise

    def _compile_for(self, kind: Any, call: Call) -> _Variant:
        with self._lock:  # whoever waited here finds the model made
            # Before they are read, so that an edit during the compile counts as a later one.
            files = [(path, fingerprint(path)) for path in files_read(self._flags)]
            try:
                entry, module = self._read_call(call, self._flags)
            except InvalidError:
                self._blame_numpy_integers(call)
                raise
            key = (kind[0], entry.program.text, *entry.program.files.values(), *files)
            if not (model := self._models.get(key)):
                with explained():
                    model = compile_model(module, **self._flags)
                _remember(self._models, key, model)
            variant = _Variant(entry, model, files)
            _remember(self._variants, kind, variant)
            if variant.fixed:
                key = _specialized(kind, variant.fixed, call.arguments)
                _remember(self._variants, key, variant)
            return variant

    def _blame_numpy_integers(self, call: Call) -> None:
        """Raises if Python's integers in their place would do. Converting them unasked would change
        the types of the arithmetic."""
        plain = [int(a) if isinstance(a, np.integer) else a for a in call.arguments]
        given = zip(call.parameters(), call.arguments, strict=True)
        if not (names := [f"int({p.arg})" for p, a in given if isinstance(a, np.integer)]):
            return
        try:
            self._read_call(dataclasses.replace(call, arguments=plain), self._flags)
        except Error:
            return
        raise ArgumentError(
            f"`{self.__name__}` needs Python's own integer, but a NumPy scalar is a tensor of rank "
            f"0; pass {', '.join(names)}"
        )

    def _asked_for(self, call: Call) -> set[int]:
        """The positions of the arguments that the user wants specialised."""
        if isinstance(self._specialize, set):
            return {i for i, p in enumerate(call.parameters()) if p.arg in self._specialize}
        return {
            i for i, a in enumerate(call.arguments) if self._specialize and type(a) is not float
        }

    def _read_call(self, call: Call, flags: CompileFlags) -> tuple[Entry, ir.Module]:
        """Reads the call, with the fewest of its numbers made literals that the reader accepts.
        Those are found before any number is specialised, so that specialising changes no type."""

        def read(fixed: set[int], literals: set[int]) -> tuple[Entry, ir.Module]:
            return _either_kind(functools.partial(Entry, call, fixed, literals), flags)

        asked = self._asked_for(call)
        numbers = {i for i, a in enumerate(call.arguments) if type(a) in (int, float)}
        shapes = asked - numbers
        try:
            found = read(shapes, set())
        except (InvalidError, UnsupportedError):
            if not numbers:
                raise
            found = None
        if not found:
            found = read(shapes, numbers)
            for position in sorted(numbers) if len(numbers) > 1 else ():
                with contextlib.suppress(InvalidError, UnsupportedError):
                    found = read(shapes, found[0].literals - {position})
        return found if asked <= found[0].fixed else read(asked, found[0].literals)

    def _read(self, examples: Sequence[Any], flags: CompileFlags) -> tuple[Program, ir.Module]:
        if examples:
            entry, module = self._read_call(Call(self._definition, examples, ()), flags)
            return entry.program, module
        whole, module = _either_kind(functools.partial(_Whole, self._definition), flags)
        return whole.program, module

    def __tenon_ir__(self) -> ir.Module:
        return self.module()

    def module(self, *examples: Any) -> ir.Module:
        """The function as a module of IR, before any pass."""
        return self._read(examples, self._flags)[1]

    def compile(self, *examples: Any, **flags: Unpack[CompileFlags]) -> Model:
        """A model that can be saved. Its inputs are the tensors and the numbers that may vary."""
        check_keywords("compile", flags, CompileFlags)
        flags = self._flags | flags
        with explained():
            return compile_model(self._read(examples, flags)[1], **flags)

    def source(self, *examples: Any, stage: Stage = "c", **flags: Unpack[CompileFlags]) -> str:
        """The emitted C; or the text that is read, its exact IR, or a stage of `dump_code`."""
        check_keywords("source", flags, CompileFlags)
        if stage not in get_args(Stage):
            raise InvalidError(f"there is no stage {stage!r}; use {', '.join(get_args(Stage))}")
        flags = self._flags | flags
        program, module = self._read(examples, flags)
        if stage in ("script", "ir"):
            return program.text if stage == "script" else module.text
        scratch, log = Scratch(), io.StringIO()
        flags["output"] = scratch.path / "source"
        flags |= {"output_format": "source", "dump_code": stage, "log": log}
        with explained():
            compile_model(module, **flags)
        return log.getvalue()

    def schedule(self, steps: str | Schedule | Callable[[Schedule], object]) -> "Script":
        """A copy that has these steps, after any that this has, in place of the default rules."""
        trace = (self._definition.trace or "") + trace_of(steps)
        copy = Script(
            dataclasses.replace(self._definition, trace=trace), self._specialize, self._flags
        )
        copy.__doc__ = self.__doc__
        return copy

    def emulate(self, /, *arguments: Any, **named: Any) -> Any:
        """Runs the function in Python, with the meaning that it has compiled."""
        call = Call(self._definition, (*arguments, *named.values()), list(named))
        call.parameters()  # which refuses what no call takes
        literals = set[int]()
        if any(type(value) is int for value in call.arguments):
            with contextlib.suppress(Error):  # the compiler refuses `print`, for one
                literals = self._read_call(call, self._flags)[0].literals
        values = [
            Index(v) if describe(v) is int and i not in literals else frozen(v)
            for i, v in enumerate(call.arguments)
        ]
        count = len(arguments)
        return Emulator().run(
            self._definition, values[:count], dict(zip(named, values[count:], strict=True))
        )

    def __reduce__(self) -> str:
        return getattr(self, "__qualname__", self.__name__)  # by name, as a function is pickled

    def __repr__(self) -> str:
        return f"<tenon.script {self.__name__} at {self._definition.place()}>"


def _checked(specialize: Specialize, definition: Definition) -> bool | set[str]:
    if isinstance(specialize, bool):
        return specialize
    is_list = isinstance(specialize, Iterable) and not isinstance(specialize, str)
    wanted = set(map(name_of, specialize if is_list else [specialize]))
    names = [parameter.arg for parameter in definition.parameters]
    if unknown := sorted(wanted - set(names)):
        takes = f"`{definition.node.name}` takes {', '.join(names)}"
        raise ArgumentError(f"cannot specialize on `{unknown[0]}`; {takes}")
    return wanted


def _specialized(kind: Any, fixed: tuple[int, ...], arguments: Sequence[Any]) -> Any:
    return kind, fixed, *[detail(arguments[position]) for position in fixed]


class _Whole:
    """A function that is the entry itself, as in a .tns file."""

    def __init__(self, definition: Definition, flipped: bool) -> None:
        linker = Linker()
        linker.function(definition, linker.token(definition.node.name), flipped=flipped)
        self.program = linker.program()


def _either_kind(write: Callable[[bool], Any], flags: CompileFlags) -> tuple[Any, ir.Module]:
    """A function that stores no element may be a script or a graph function. Reads it as the
    likelier, or else as the other."""
    reading = {name: value for name, value in flags.items() if name in _READING_FLAGS}

    def read(flipped: bool) -> tuple[Any, ir.Module]:
        written = write(flipped)
        return written, written.program.parse(**reading)

    try:
        return read(False)
    except (InvalidError, UnsupportedError):
        with contextlib.suppress(InvalidError, UnsupportedError):
            return read(True)
        raise


@overload
def script(
    function: Callable[..., Any] | str,
    /,
    *,
    specialize: Specialize = False,
    **flags: Unpack[CompileFlags],
) -> Script: ...
@overload
def script(
    *, specialize: Specialize = False, **flags: Unpack[CompileFlags]
) -> Callable[[Callable[..., Any]], Script]: ...
def script(
    function: Any = None, /, *, specialize: Specialize = False, **flags: Unpack[CompileFlags]
) -> Any:
    """Makes a Script of a function, of the last function in a text, or of another Script.

    One compiled form serves all sizes. `specialize` names the parameters that get one for each
    shape or value instead; True names all but floats. The flags are those of `tenon.compile`.
    """
    check_keywords("script", flags, CompileFlags)
    if function is None:
        return functools.partial(script, specialize=specialize, **flags)
    if isinstance(function, str):
        return Script(define_text(function), specialize, flags)
    if isinstance(function, Script):
        return Script(
            function._definition, specialize or function._specialize, function._flags | flags
        )
    if not isinstance(function, FunctionType):
        raise ArgumentError(f"script takes a function or its text, not {type(function).__name__}")
    made = Script(define_function(function), specialize, flags)
    functools.update_wrapper(made, function, updated=())  # it may wrap another script
    return made
