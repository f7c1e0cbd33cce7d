"""What everything that makes text shares: names, literals, operators, and places in Python files.

A `#line` mark before a piece of text makes the C compiler's messages name the Python that it came
from. `explained` then puts that line of Python under the message.
"""

import itertools
import keyword
import linecache
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any, NamedTuple, Self

import numpy as np

from .._checks import encode, name_of
from .._emulate.numbers import DType
from ..errors import ArgumentError, Error, InvalidError


class Place(NamedTuple):
    file: str
    line: int
    column: int = 0  # from 1; with 0, the lines after the mark count on from `line`

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column or 1}"

    def mark(self) -> str:
        file = " ".join(self.file.splitlines()).encode(errors="replace").decode()
        return f'#line {self.line}{f":{self.column}" if self.column else ""} "{file}"'

    def excerpt(self) -> str:
        """The line with a caret under it, as the C compiler shows one; or "" without the file."""
        line = linecache.getline(self.file, self.line).rstrip()
        blank = re.sub(r"[^\t]", " ", line[: max(self.column - 1, 0)])
        return f"\n  {line}\n  {blank}^" if line else ""

    def error(self, message: str, kind: type[Error] = InvalidError) -> Error:
        return kind(f"{self}: {message}{self.excerpt()}")


def place_in(code: CodeType, offset: int) -> Place:
    """Where the instruction at this offset was written."""
    line, _, start, _ = next(itertools.islice(code.co_positions(), offset // 2, None))
    before = linecache.getline(code.co_filename, line or 1).encode()[:start]
    column = len(before.decode(errors="ignore")) if before and start else start or 0
    return Place(code.co_filename, line or code.co_firstlineno, column + 1)


def package_of(module: object) -> str:
    """The outermost one in a module's name."""
    return str(module).partition(".")[0]


def caller() -> Place:
    """The innermost expression outside this package that is being evaluated."""
    frame = sys._getframe(1)
    while frame.f_back and package_of(frame.f_globals.get("__name__")) == "tenon":
        frame = frame.f_back
    return place_in(frame.f_code, frame.f_lasti)


def add_excerpt(error: Error) -> None:
    """Shows the line of the first place that the message names, instead of any text made of it."""
    message = str(error)
    found = re.search(r"(?:^|(?<=: ))((?:(?!: ).)+):(\d+):(\d+): .*", message, re.MULTILINE)
    if found and (excerpt := Place(found[1], int(found[2]), int(found[3])).excerpt()):
        rest = re.sub(r"\A\n  .*\n  [ \t]*\^", "", message[found.end() :])
        error.args = (message[: found.end()] + excerpt + rest,)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except Error as error:
        add_excerpt(error)
        raise


class Names:
    """Hands out identifiers that differ from each other, and from those that are `taken`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._counts: dict[str, int] = {}

    def fresh(self, wish: str) -> str:
        stem = re.sub(r"\W", "_", name_of(wish), flags=re.ASCII)
        if not stem or stem[0].isdigit():
            stem = f"v{stem}"
        if keyword.iskeyword(stem) or stem in ("inf", "nan", "workers"):
            stem += "_"
        name = stem
        while name in self.taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}_{self._counts[stem]}"
        self.taken.add(name)
        return name


def quoted(string: str) -> str:
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\x%02x" % found[0][0], encode(string))
    return f'"{escaped.decode()}"'


def refuse(value: object) -> str:
    raise ArgumentError(
        f"the language has no equal of a {type(value).__name__}; it takes arrays, numbers, "
        "strings, element types, None, functions, and lists of those"
    )


def spell(value: object, other: Callable[[Any], str] = refuse) -> str:
    """A constant as the language writes it. `other` spells what is none."""
    if value is None or isinstance(value, bool):
        return repr(value)
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, np.generic):
        return f"{value.dtype.name}({spell(value.item())})"
    if isinstance(value, int | float):
        text = repr(int(value) if isinstance(value, int) else float(value))
        return f"({text})" if text.startswith("-") else text
    if isinstance(value, list | range):
        return f"[{', '.join(spell(item, other) for item in value)}]"
    if isinstance(value, tuple):
        return f"({''.join(spell(item, other) + ', ' for item in value).removesuffix(' ')})"
    return DType.of(value).name if DType.names_one(value) else other(value)


def spell_call(callee: str, positional: Iterable[Any], named: dict[str, Any]) -> tuple[Any, ...]:
    """A call as a template with a `{}` for each argument, followed by the arguments."""
    positional = tuple(positional)
    for name in (callee, *named):
        if not all(part.isidentifier() for part in name.split(".")):
            raise caller().error(f"{name!r} is no identifier, so it cannot be in a call")
    slots = ["{}"] * len(positional) + [f"{name}={{}}" for name in named]
    return f"{callee}({', '.join(slots)})", *positional, *named.values()


def _infix(sign: str) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    template = f"({{}} {sign} {{}})"
    return (
        lambda self, other: self._apply(template, self, other),
        lambda self, other: self._apply(template, other, self),
    )


def graph_among(arguments: Iterable[Any]) -> Any:
    """The Graph that one of the arguments is a value of; or None."""
    for argument in arguments:
        if isinstance(argument, list | tuple) and (graph := graph_among(argument)):
            return graph
        if isinstance(argument, Symbolic) and hasattr(type(argument), "graph"):
            return argument.graph  # type: ignore[attr-defined]
    return None


class Symbolic:
    """Something whose operators write text instead of computing."""

    __array_priority__ = 1000  # so that `array + this` comes here
    _instead_of_if = ""

    def _apply(self, template: str, *operands: object) -> Self:
        raise NotImplementedError

    __add__, __radd__ = _infix("+")
    __sub__, __rsub__ = _infix("-")
    __mul__, __rmul__ = _infix("*")
    __truediv__, __rtruediv__ = _infix("/")
    __floordiv__, __rfloordiv__ = _infix("//")
    __mod__, __rmod__ = _infix("%")
    __pow__, __rpow__ = _infix("**")
    __matmul__, __rmatmul__ = _infix("@")
    __lshift__, __rlshift__ = _infix("<<")
    __rshift__, __rrshift__ = _infix(">>")
    __and__, __rand__ = _infix("&")
    __or__, __ror__ = _infix("|")
    __xor__, __rxor__ = _infix("^")
    __lt__, __gt__ = _infix("<")[0], _infix(">")[0]
    __le__, __ge__ = _infix("<=")[0], _infix(">=")[0]
    __eq__, __ne__ = _infix("==")[0], _infix("!=")[0]
    __hash__ = object.__hash__

    def __neg__(self) -> Self:
        return self._apply("(-{})", self)

    def __invert__(self) -> Self:
        return self._apply("(~{})", self)

    def __abs__(self) -> Self:
        return self._apply("abs({})", self)

    def __float__(self) -> float:
        raise caller().error(
            "this has no value yet, so `float` and `math` cannot take it; use Tenon's functions",
            ArgumentError,
        )

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        raise caller().error(
            "this has no value yet, so NumPy cannot take it; use Tenon's functions, such as "
            "`te.exp` or a graph's `g.exp`",
            ArgumentError,
        )

    def __bool__(self) -> bool:
        raise caller().error(
            "this has no value yet, so Python's `if`, `and`, `or`, `not`, `min`, `max` and "
            f"`a < b < c` cannot test it; {self._instead_of_if}",
            ArgumentError,
        )
