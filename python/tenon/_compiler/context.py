"""PassContext, and the compiler that it and a call's own flags describe."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from contextvars import ContextVar
from types import MappingProxyType, TracebackType
from typing import Any, Self

from ..errors import ArgumentError, InvalidError
from .compiler import Compiler
from .flags import PassFlags, Steps, python_steps, settings
from .instruments import Instrument, add_instrument
from .user_passes import Pass, Step, define_all, in_order, steps_of


class PassContext:
    """Options for whatever is compiled, or has passes run on it, inside a `with` block.

    An inner context takes the place of an outer one. Each thread and each asyncio task has its
    own. `passes` are Python passes that take their places in the pipeline. Contexts with the same
    contents are equal.
    """

    def __init__(
        self,
        opt_level: int = 3,
        *,
        required_pass: Steps = (),
        disabled_pass: Steps = (),
        config: Mapping[str, bool | int | float | str] | None = None,
        instruments: Iterable[Instrument] = (),
        passes: Iterable[Pass] = (),
    ) -> None:
        settings({"opt_level": opt_level, "pass_config": config})
        self.opt_level = opt_level
        self.required_pass = steps_of("required_pass", required_pass)
        self.disabled_pass = steps_of("disabled_pass", disabled_pass)
        self.config = MappingProxyType(dict(config or {}))
        self.instruments = _instruments_of(instruments)
        self.passes = steps_of("passes", passes)
        for each in self.passes:
            if not isinstance(each, Pass) or each.after is None:
                raise InvalidError(
                    f"{each!r} has no place in the pipeline; give a Python pass one as in "
                    '@graph_pass(after="simplify-graph")'
                )

    @staticmethod
    def current() -> "PassContext":
        """The innermost one; outside of any, the defaults."""
        entered = _entered.get()
        return entered[-1][0] if entered else _DEFAULT

    def __enter__(self) -> Self:
        compiler_for({}, context=self)  # a wrong name or value is reported at this `with`
        with ExitStack() as stack:
            for instrument in self.instruments:
                instrument.enter()
                stack.callback(instrument.exit)
            _entered.set((*_entered.get(), (self, stack.pop_all())))
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        entered = _entered.get()
        if not entered or entered[-1][0] is not self:
            raise InvalidError("only the innermost PassContext of this thread or task can be left")
        _entered.set(entered[:-1])
        entered[-1][1].__exit__(kind, exception, traceback)

    def _flags(self) -> PassFlags:
        return PassFlags(
            opt_level=self.opt_level,
            required_pass=self.required_pass,
            disabled_pass=self.disabled_pass,
            pass_config=self.config,
        )

    def _contents(self) -> tuple[object, ...]:
        lists = self.required_pass, self.disabled_pass, self.passes
        return *lists, *settings(self._flags()), *map(id, self.instruments)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PassContext) and self._contents() == other._contents()

    def __hash__(self) -> int:
        return hash(self._contents())

    def __repr__(self) -> str:
        given = {**vars(self), "config": dict(self.config)}
        shown = (f"{key}={value!r}" for key, value in given.items() if value not in ((), {}))
        return f"PassContext({', '.join(shown)})"


def _instruments_of(given: object) -> tuple[Instrument, ...]:
    instruments = tuple(given) if isinstance(given, Iterable) else (given,)
    for instrument in instruments:
        if not isinstance(instrument, Instrument):
            raise ArgumentError(f"instruments are instances of Instrument, not {instrument!r}")
    return instruments


_DEFAULT = PassContext()
_entered: ContextVar[tuple[tuple[PassContext, ExitStack], ...]] = ContextVar("tenon", default=())


def compiler_for(
    flags: Mapping[str, Any],
    steps: Iterable[Step] = (),
    inherited: Iterable[Pass] = (),
    context: PassContext | None = None,
) -> Compiler:
    """A compiler with the context's options and then `flags`, which knows the passes in `steps`,
    and those of `inherited` whose names no other has."""
    context = context or PassContext.current()
    instruments, log = context.instruments, flags.get("log")
    if log is not None and not hasattr(log, "write"):
        raise ArgumentError(f"log takes a text file, such as io.StringIO(), not {log!r}")

    def hear(text: str) -> None:
        heard = [instrument._hear(text) for instrument in instruments]
        if flags.get("print_pass_times") or not any(heard):
            print(text, end="", file=sys.stdout if log is None else log)

    layers = [context._flags(), *(instrument._flags() for instrument in instruments), flags]
    pairs = [pair for layer in layers for pair in settings(layer)]
    mentioned = [step for layer in layers for step in python_steps(layer)]
    own = in_order([*context.passes, *steps, *mentioned])
    names = {each.name for each in own}
    compiler = Compiler(hear)
    compiler.passes = in_order([*(each for each in inherited if each.name not in names), *own])
    define_all(compiler, compiler.passes)
    for option, value in pairs:
        compiler.set(option, value)
    for instrument in instruments:
        add_instrument(compiler, instrument)
    return compiler
