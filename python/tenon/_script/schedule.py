"""Writes a trace from Python calls. It knows no step: the C compiler has the one table of them."""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from ..errors import ArgumentError
from .text import Place, Symbolic, caller, refuse, spell, spell_call

INDENT = "    "


class Term(Symbolic):
    """A name in a trace, such as `s.i.o`; a formula, such as `s.target.lanes * 2`; or a step."""

    _instead_of_if = "write `with s.specialize(condition):`"

    def __init__(self, schedule: "Schedule", text: str) -> None:
        self._schedule, self._text = schedule, text

    def _apply(self, template: str, *operands: object) -> "Term":
        return Term(self._schedule, template.format(*map(self._schedule._spell, operands)))

    def __getattr__(self, name: str) -> "Term":
        if name.startswith("_"):
            raise AttributeError(name)
        return Term(self._schedule, f"{self._text}.{name}")

    def __getitem__(self, index: Any) -> "Term":
        return self._apply("{}[{}]", self, index)

    def __iter__(self) -> NoReturn:  # or Python would unpack it by indexing for ever
        raise caller().error(
            "a step returns no loops; after `s.split(s.i, 8)` they are `s.i.o` and `s.i.i`"
        )

    def __call__(self, *arguments: Any, **named: Any) -> "Term":
        call = self._apply(*spell_call(self._text, arguments, named))
        self._schedule._record(call)
        return call

    def __enter__(self) -> None:
        self._schedule._open(self)

    def __exit__(self, *failure: object) -> None:
        self._schedule._depth -= 1

    def __repr__(self) -> str:
        return self._text


@dataclass
class _Step:
    call: Term
    place: Place
    depth: int
    opens: bool = False


class Schedule:
    """A trace in the making. Any method is a step, and any attribute a name in the kernel.

    s.split(s.i, 8); s.vectorize("i.i")
    """

    def __init__(self) -> None:
        self._steps: list[_Step] = []
        self._depth = 0

    def __getattr__(self, name: str) -> Term:
        if name.startswith("_"):
            raise AttributeError(name)
        return Term(self, name)

    def _record(self, call: Term) -> None:
        self._steps.append(_Step(call, caller(), self._depth))

    def _open(self, call: Term) -> None:
        if not self._steps or self._steps[-1].call is not call:
            raise caller().error("`with` takes a step, as in `with s.specialize(s.m == 1):`")
        self._steps[-1].opens = True
        self._depth += 1

    def _spell(self, value: Any) -> str:
        return spell(value, self._spell_object)

    def _spell_object(self, value: Any) -> str:
        if isinstance(value, Term):
            # A call that is an argument, as `choose(...)` may be, is no step of its own.
            self._steps = [step for step in self._steps if step.call is not value]
            return value._text
        if not callable(value):
            return refuse(value)
        names = list(inspect.signature(value).parameters)
        return f"lambda {', '.join(names)}: {self._spell(value(*(Term(self, n) for n in names)))}"

    def _lines(self, marked: bool) -> list[str]:
        lines = []
        for step, following in zip(self._steps, [*self._steps[1:], None], strict=False):
            indent, text = INDENT * (step.depth + marked), step.call._text
            lines += [step.place.mark()] * marked
            lines.append(f"{indent}with {text}:" if step.opens else indent + text)
            if step.opens and (not following or following.depth <= step.depth):
                lines.append(f"{indent}{INDENT}pass")
        return lines

    def __str__(self) -> str:
        return "".join(f"{line}\n" for line in self._lines(marked=False))


def trace_of(steps: str | Schedule | Callable[[Schedule], object]) -> str:
    """The suite of a `with schedule(...):`."""
    if isinstance(steps, str):
        text = textwrap.indent(textwrap.dedent(steps), INDENT)
        return f"{Place('<schedule>', 1).mark()}\n{text}\n{INDENT}pass\n"
    if not isinstance(steps, Schedule):
        if not callable(steps):
            raise ArgumentError(
                "a schedule is a trace as text, a Schedule, or a function that takes one; not "
                f"{type(steps).__name__}"
            )
        write, steps = steps, Schedule()
        write(steps)
    return "\n".join([*steps._lines(marked=True), f"{INDENT}pass\n"])
