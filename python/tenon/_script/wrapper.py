"""Writes the entry that calls a script with arguments like the ones that it is given.

scale(x, 0.5, "mean")      def main(x: float32[x_0, x_1], a: float64[()]):
                               return scale(x, float(a), "mean")
"""

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._emulate.emulator import Emulator
from .._emulate.numbers import INT64_MAX, DType, TensorType, is_real
from .._runtime.ports import as_array
from .._runtime.tensor import from_dlpack
from ..errors import ArgumentError, UnsupportedError
from .definition import Definition, Edit, extents_of, is_call, last_word
from .link import Linker
from .text import Names, spell

Feed = Callable[[Sequence[Any]], Any]  # makes an input of the entry from the call's arguments


def type_of(value: Any) -> TensorType | None:
    """Of a tensor, or of the type that stands for one."""
    if isinstance(value, TensorType):
        return value
    if isinstance(value, np.ndarray | np.generic):
        array, dtype = as_array(value)
        return TensorType(DType.of(dtype).name, array.shape)
    if hasattr(value, "__dlpack__"):
        tensor = from_dlpack(value)
        return TensorType(DType.of(tensor.dtype).name, tensor.shape)
    return None


def _exactly(value: Any) -> Any:
    return (type(value), repr(value)) if isinstance(value, int | float) else describe(value)


def describe(value: Any) -> Any:
    """All that the entry's text depends on, but for what is specialised."""
    kind = type(value)
    if kind is float or (kind is int and -INT64_MAX <= value <= INT64_MAX):
        return kind
    if isinstance(value, np.generic):
        return value.dtype, 0
    if isinstance(value, list | tuple):
        return kind, *map(_exactly, value)
    if isinstance(value, int | float):
        return _exactly(value)
    if tensor := type_of(value):
        return tensor.dtype, len(tensor.shape)
    try:
        return hash(value), value
    except TypeError:
        return kind  # which the entry refuses


def detail(value: Any) -> Any:
    """What specialising on an argument fixes."""
    if isinstance(value, list | tuple):
        return tuple(map(detail, value))
    tensor = type_of(value)
    return tensor.shape if tensor else repr(value) if isinstance(value, int | float) else None


@dataclass
class Call:
    """The arguments of a call; the last ones were given by the names in `keywords`."""

    definition: Definition
    arguments: Sequence[Any]
    keywords: Sequence[str]

    def parameters(self) -> list[ast.arg]:
        """The one that each argument goes to."""
        node = self.definition.node
        given, count = node.args, len(self.arguments) - len(self.keywords)
        found = [*given.posonlyargs, *given.args, *[given.vararg] * (count if given.vararg else 0)]
        if count > len(found):
            takes = f"{len(found)} argument{'s' * (len(found) != 1)} by position, not {count}"
            raise ArgumentError(f"`{node.name}` takes {takes}; it returns its outputs")
        found = found[:count]
        named = {parameter.arg: parameter for parameter in [*given.args, *given.kwonlyargs]}
        for keyword in self.keywords:
            if keyword not in named:
                takes = ", ".join(named) or "none by name"
                raise ArgumentError(f"`{node.name}` has no parameter `{keyword}`; it takes {takes}")
            if named[keyword] in found:
                raise ArgumentError(f"`{node.name}` is given `{keyword}` twice")
            found.append(named[keyword])
        self._check_given(found)
        return found

    def _check_given(self, given: list[ast.arg]) -> None:
        node, optional = self.definition.node, self.definition.default_nodes()
        for parameter in self.definition.parameters:
            name, is_output = parameter.arg, is_call(parameter.annotation, "output")
            if is_output and parameter in given:
                raise ArgumentError(f"`{name}` is an output of `{node.name}`, which returns it")
            if not (is_output or parameter in [*given, node.args.vararg] or name in optional):
                raise ArgumentError(f"`{node.name}` needs an argument for `{name}`")


def _held(name: str, dtype: np.dtype[Any], value: float) -> Any:
    try:
        if is_real(dtype) or (isinstance(value, int) and (dtype.kind != "b" or value in (0, 1))):
            return np.array(value, dtype)
    except OverflowError:
        pass
    raise ArgumentError(f"`{name}` is {dtype}, which cannot hold {value}")


def _scalar(position: int, name: str, dtype: np.dtype[Any], arguments: Sequence[Any]) -> Any:
    return _held(name, dtype, arguments[position])


def _item(feed: Feed, position: int, arguments: Sequence[Any]) -> Any:
    return feed(arguments)[position]


class Entry:
    """It holds for the positions in `fixed` only at their present shapes, or numbers' values.

    Of those numbers, the `literals` are typed as such. The others keep the type of an input.
    """

    def __init__(self, call: Call, fixed: set[int], literals: set[int], flipped: bool) -> None:
        self.definition, self.linker = call.definition, Linker()
        self.fixed, self.literals = fixed | literals, set(literals)
        self.feeds: list[Feed] = []
        self._sizes = self.definition.sizes()
        self._names = Names([*self._sizes, "int", "float", "index"])
        self._inputs: list[str] = []
        self._numbers: list[Edit] = []
        self._emulator = Emulator()

        given = [self._argument(p, call.arguments[i], i) for i, p in enumerate(call.parameters())]
        passed = list(given)
        for position, keyword in enumerate(call.keywords, len(passed) - len(call.keywords)):
            passed[position] = f"{keyword}={passed[position]}"
        self.is_plain = len(self.feeds) == len(passed) and all(map(type_of, call.arguments))

        linker, node = self.linker, self.definition.node
        callee = linker.token(node.name)
        is_script = linker.function(self.definition, callee, self._numbers, flipped)
        has_doubles = any(t and t.dtype == "float64" for t in map(type_of, call.arguments))
        if has_doubles and not is_script and any(p.startswith("float(") for p in given):
            raise UnsupportedError("a graph function would work out Python's floats in float32")
        linker.reserved |= self._names.taken
        self.program = linker.program(
            f"{self.definition.place().mark()}\n"
            f"def {linker.token('main')}({', '.join(self._inputs)}):\n"
            f"    return {callee}({', '.join(passed)})\n"
        )

    def _input(self, wish: str, dtype: str, shape: Sequence[Any], feed: Feed) -> str:
        name = self._names.fresh(wish)
        extents = [
            self._names.fresh(f"{name}_{i}") if e is None else e for i, e in enumerate(shape)
        ]
        self._inputs.append(f"{name}: {TensorType(dtype, tuple(extents))}")
        self.feeds.append(feed)
        return name

    def _argument(self, parameter: ast.arg, value: Any, position: int) -> str:
        if describe(value) in (int, float):
            if position not in self.literals and (
                given := self._number(parameter, value, position)
            ):
                return given
            self.fixed.add(position)
            self.literals.add(position)
        return self._passed(parameter, value, operator.itemgetter(position), position in self.fixed)

    def _number(self, parameter: ast.arg, value: Any, position: int) -> str | None:
        """An input for a Python number, or a constant of its type; None if a literal is needed."""
        name, annotation = parameter.arg, parameter.annotation
        if parameter is self.definition.node.args.vararg:
            return None
        word = last_word(annotation) if annotation else type(value).__name__
        own = {"int": DType("int64"), "float": DType("float64")}.get(word)
        dtype = own or self._emulator.element_type(self.definition, annotation)
        if not dtype:
            return None
        if not annotation:  # which makes the input one of Python's own numbers again
            self._numbers.append((parameter, f"{name}: {word}"))
        if position in self.fixed:
            held = _held(name, dtype.dtype, value)[()]
            if not own:
                return spell(held)
            return f"{'index' if word == 'int' else word}({spell(held.item())})"
        given = self._input(name, dtype.name, (), partial(_scalar, position, name, dtype.dtype))
        return f"{word}({given})" if own else given

    def _passed(self, parameter: ast.arg, value: Any, feed: Feed, is_fixed: bool) -> str:
        """Tensors become inputs, and all else is a constant."""
        if tensor := type_of(value):
            exact = is_fixed or value is tensor
            shape = tensor.shape if exact else self._open_shape(parameter, len(tensor.shape))
            self._names.taken.update(e for e in shape if isinstance(e, str))
            return self._input(parameter.arg, tensor.dtype, shape, feed)
        if not isinstance(value, list | tuple):
            self.linker.watch_contents(value)
            return self.linker.spell(value, getattr(value, "__name__", parameter.arg))
        bare = ast.arg(parameter.arg)
        items = [
            self._passed(bare, v, partial(_item, feed, i), is_fixed) for i, v in enumerate(value)
        ]
        return (
            f"({''.join(f'{i}, ' for i in items)})"
            if isinstance(value, tuple)
            else f"[{', '.join(items)}]"
        )

    def _open_shape(self, parameter: ast.arg, rank: int) -> list[Any]:
        """The annotation's sizes and constants, and None for each other extent."""
        extents = extents_of(parameter.annotation)
        if extents is None or len(extents) != rank:
            return [None] * rank
        known = partial(self._emulator.known, self.definition)
        shape = [
            e.id if isinstance(e, ast.Name) and e.id in self._sizes else known(e) for e in extents
        ]
        return [e if isinstance(e, str | int | np.integer) else None for e in shape]
