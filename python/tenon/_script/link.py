"""Gathers functions, and all that they capture, into one text.

Python's scopes are many and a text has one, so each captured thing is given a name of its own. It
keeps the one that it had unless that is taken. Until all are known, text holds tokens for names.
"""

import ast
import math
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from .. import ir, language
from .._checks import refuse_masked
from .._emulate.numbers import DType, TensorType
from ..errors import ArgumentError
from .definition import MISSING, Definition, Edit, Getter, define_function, is_call, last_word
from .imported import Imported
from .text import Names, Place, explained, package_of, quoted, refuse, spell

MAX_SPELLED = 64  # the most elements of a constant that stand in the text
_LIBRARIES = {"numpy": "numpy", "math": "math", "tenon": "tenon", "tenon.language": "tenon"}
# What a function cannot be called, since its call would read as something else.
_CALL_WORDS = "branch check loop prefetch storage store view tensor script tenon data rewrite"


def library_of(value: object) -> str | None:
    """The module that the language takes this one for, if it may be imported."""
    return _LIBRARIES.get(value.__name__) if isinstance(value, ModuleType) else None


def builtin_name(value: object, written: str) -> str | None:
    """The language's word for what was imported from tenon, numpy or math."""
    for name in (written, *language.__all__) if callable(value) else ():
        if name in language._NAMES and any(
            vars(m).get(name) is value for m in (language, np, math)
        ):
            return name
    return None


def definition_of(value: object) -> Definition | None:
    """Of a script, or of a plain function of the user's."""
    if isinstance(value, FunctionType):
        package = package_of(value.__module__)
        is_foreign = package in sys.stdlib_module_names or package in ("numpy", "tenon")
        return None if is_foreign else define_function(value)
    found = value if isinstance(value, Definition) else getattr(value, "_definition", None)
    return found if isinstance(found, Definition) else None


def _is_constant(value: object) -> bool:
    kinds = int, float, str, list, tuple, range, np.generic, np.ndarray, TensorType, Definition
    return value is None or isinstance(value, kinds) or DType.names_one(value)


def _is_graph(value: object) -> bool:
    return hasattr(type(value), "_define")  # graph.py imports this module


def _version(file: Path) -> tuple[int, ...] | None:
    try:
        status = file.stat()
    except (OSError, ValueError):  # whoever reads it says why
        return None
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size


def fingerprint(value: Any) -> Any:
    """What an object that can change in place holds now. Equal numbers of two types differ."""
    if isinstance(value, list | tuple):
        return [fingerprint(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, Path):
        return _version(value)
    if isinstance(value, Imported) and value.contents is None:
        return _version(value.path)
    if _is_graph(value):
        return value._growth()
    return repr(value) if isinstance(value, int | float | str | np.generic) else id(value)


def _can_change(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(_can_change, value))
    return isinstance(value, list | np.ndarray | Imported) or _is_graph(value)


@dataclass
class Program:
    """A text, and the contents of the files that it names."""

    text: str
    files: dict[str, bytes]

    def parse(self, **flags: Any) -> ir.Module:
        with explained():
            return ir.parse(self.text, "<python>", files=self.files, **flags)


class Linker:
    def __init__(self) -> None:
        # The text stays right while each getter gives the same object, and each object the same
        # fingerprint.
        self.guards: list[tuple[Getter, Any]] = []
        self.fingerprints: list[tuple[Any, Any]] = []
        self.reserved = set(_CALL_WORDS.split())
        self.files: dict[str, bytes] = {}
        self._wishes: list[str] = []
        self._tokens: dict[Any, str] = {}
        self._kept: list[Any] = []  # so that no id in `_tokens` is used again
        self._imports: list[str] = []
        self._pieces: list[str] = []  # each after those that it uses
        self._graphs: set[str] = set()  # the tokens of what only a graph function calls as it is

    def token(self, wish: str) -> str:
        self._wishes.append(wish)
        return f"\0{len(self._wishes) - 1}\0"

    def program(self, ending: str = "") -> Program:
        names = Names(self.reserved)
        chosen = [names.fresh(wish) for wish in self._wishes]
        text = "\n".join([*self._imports, *self._pieces, ending])
        return Program(re.sub(r"\0(\d+)\0", lambda found: chosen[int(found[1])], text), self.files)

    def spell(self, value: Any, wish: str = "captured") -> str:
        """An expression for the value. What it needs is added to the text."""
        return spell(value, partial(self._object, wish=wish))

    def _object(self, value: Any, wish: str) -> str:
        if id(value) in self._tokens:
            return self._tokens[id(value)]
        self._kept.append(value)
        if isinstance(value, TensorType):
            return str(value)
        if isinstance(value, ir.Module):
            return self._tokens.setdefault(
                id(value), self._object(language.import_model(value), wish)
            )
        definition = definition_of(value)
        if definition and id(definition) in self._tokens:
            return self._tokens[id(definition)]
        self._kept.append(definition)
        if not (definition or isinstance(value, np.ndarray | Imported) or _is_graph(value)):
            return refuse(value)
        token = self._tokens[id(value)] = self.token(wish)
        if isinstance(value, FunctionType):  # a notebook's reloader replaces these in place
            for part in ("__code__", "__defaults__", "__kwdefaults__"):
                self._watch(partial(getattr, value, part))
        if definition:
            self.function(definition, token)
        elif isinstance(value, np.ndarray):
            self._pieces.append(f"{token}: {self._tensor(value)}\n")
        else:
            self._graphs.add(token)
            self._pieces.append(
                self._model(value, token)
                if isinstance(value, Imported)
                else value._define(self, token)
            )
        return token

    def _file(self, suffix: str, contents: bytes) -> str:
        name = f"python{len(self.files)}{suffix}"
        self.files[name] = contents
        return name

    def _tensor(self, array: np.ndarray) -> str:
        refuse_masked(array)
        dtype = DType.of(array.dtype)
        is_ready = isinstance(array.base, bytes) and array.nbytes == len(array.base)
        is_ready &= array.flags.c_contiguous and array.dtype.isnative
        data: Any = array.base if is_ready else array.astype(dtype.dtype, copy=False).tobytes()
        if array.size <= MAX_SPELLED:
            return f'{dtype[array.shape]} = constant(hex="{data.hex()}")'
        return f'{dtype[array.shape]} = constant(file="{self._file(".bin", data)}")'

    def _model(self, model: Imported, token: str) -> str:
        path = (
            str(model.path)
            if model.contents is None
            else self._file(model.path.suffix, model.contents)
        )
        version = "" if model.contents else f"  # {fingerprint(model)}"  # a new file is a new text
        return f"{token} = import_model({quoted(path)}){version}\n"

    def _watch(self, getter: Getter) -> Any:
        value = getter()
        self.guards.append((getter, value))
        return value

    def watch_contents(self, value: Any) -> None:
        if _can_change(value) and all(value is not other for other, _ in self.fingerprints):
            self.fingerprints.append((value, fingerprint(value)))

    def _follow(self, value: Any, around: list[Any]) -> tuple[Any, list[Any]]:
        """Goes along `config.tile` or `settings["tile"]`. Gives the value, and the nodes passed."""
        for count, node in enumerate(around):
            is_item = isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant)
            if _is_constant(value):
                return value, around[:count]
            if isinstance(node, ast.Attribute):
                getter: Getter = partial(getattr, value, node.attr, MISSING)
            elif is_item and isinstance(value, Mapping):
                getter = partial(value.get, node.slice.value, MISSING)
            else:
                return value, around[:count]
            if library_of(value) and not library_of(getter()):
                return value, around[:count]
            value = self._watch(getter)
        return value, around

    def _capture(self, value: Any, wish: str) -> str:
        """The name by which the text knows what a function found under `wish`."""
        if word := builtin_name(value, wish):
            self.reserved.add(word)
            return word
        self.watch_contents(value)
        if isinstance(value, Definition) and not isinstance(value.node, ast.FunctionDef):
            return self._statement(value, wish)
        library = library_of(value)
        text = library or self.spell(value, wish)
        if re.fullmatch(r"\0\d+\0", text) or isinstance(value, TensorType):
            return text
        if (wish, text) not in self._tokens:
            token = self._tokens[wish, text] = self.token(wish)
            if library:
                self._imports.append(f"import {library} as {token}")
            else:
                self._pieces.append(f"{token} = {text}\n")
        return self._tokens[wish, text]

    def _captures(self, definition: Definition) -> list[Edit]:
        sizes, edits = definition.sizes(), []
        values: dict[str, Any] = {}
        for name, *around in definition.free_names():
            if name.id not in values:
                values[name.id] = self._watch(definition.getter(name.id))
            if values[name.id] is MISSING or name.id in sizes:
                self.reserved.add(name.id)
                continue
            value, passed = self._follow(values[name.id], around)
            node = passed[-1] if passed else name
            written = ast.unparse(node)
            if value is MISSING:
                raise definition.place(node).error(f"there is no `{written}`")
            try:
                edits.append((node, self._capture(value, "_".join(re.findall(r"\w+", written)))))
            except ArgumentError as error:
                raise definition.place(node).error(f"cannot use `{written}`: {error}") from None
        return edits

    def _statement(self, definition: Definition, name: str) -> str:
        """A constant of a text, which stays as it was written."""
        if (id(definition), name) not in self._tokens:
            edits = []
            for node in ast.walk(definition.node):
                if isinstance(node, ast.Name) and definition.getter(node.id)() is definition:
                    key = id(definition), node.id
                    edits.append(
                        (
                            node,
                            self._tokens.get(key)
                            or self._tokens.setdefault(key, self.token(node.id)),
                        )
                    )
            text = definition.edited(edits + self._captures(definition))
            self._pieces.append(f"{Place(definition.file, definition.node.lineno).mark()}\n{text}")
            if is_call(definition.node.value, "import_model"):
                self._graphs.add(self._tokens[id(definition), name])
        return self._tokens[id(definition), name]

    def function(
        self,
        definition: Definition,
        token: str,
        numbers: Iterable[Edit] = (),
        flipped: bool = False,
    ) -> bool:
        """Adds it, and tells whether it is marked as a script. `numbers` annotate parameters.
        With `flipped` it is read as the less likely kind."""
        node = definition.node
        self._tokens[id(definition)] = token
        edits = [*self._captures(definition), *numbers]
        for name, default in definition.default_nodes().items():
            if name in definition.defaults:
                self.watch_contents(definition.defaults[name])
                edits.append((default, self.spell(definition.defaults[name], name)))
        self.reserved.update(p.name for p in definition.parts() if isinstance(p, ast.FunctionDef))
        self.reserved.update(p.arg for p in ast.walk(node) if isinstance(p, ast.arg))
        stored = (p for p in definition.parts() if isinstance(p, ast.Name))
        self.reserved.update(p.id for p in stored if isinstance(p.ctx, ast.Store))

        is_graph = self._binds_calls(definition, edits)
        if is_graph or definition.trace is not None:
            self._graphs.add(token)
        loops = any(
            isinstance(p, ast.For | ast.While | ast.comprehension) for p in definition.parts()
        )
        is_script = (not is_graph and (loops or bool(numbers))) != flipped
        marked = (is_script or definition.trace is not None) and not definition.is_exact
        text = re.sub(
            r"(?<=def)(\s+)\w+", lambda found: found[1] + token, definition.edited(edits), count=1
        )
        mark = Place(definition.file, node.lineno).mark()
        head = [definition.place().mark(), *["@script"] * marked, *definition.decorators, mark]
        trace = "" if definition.trace is None else f"\nwith schedule({token}):\n{definition.trace}"
        self._pieces.append("\n".join([*head, text]) + trace)
        return marked

    def _binds_calls(self, definition: Definition, edits: list[Edit]) -> bool:
        """Whether it calls an operator, or anything else that a graph function calls best."""
        captured = {id(node): text for node, text in edits}
        for call in (part for part in definition.parts() if isinstance(part, ast.Call)):
            if id(call.func) in captured and captured[id(call.func)] != "output":
                if captured[id(call.func)] in self._graphs:
                    return True
            elif last_word(call.func)[:1].isupper() or is_call(call, "output"):
                return True
        return definition.is_exact
