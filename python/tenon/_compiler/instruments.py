"""Instruments, which watch the passes run and can veto them."""

import re
from collections.abc import Callable
from ctypes import byref
from typing import Any, NamedTuple

from ..errors import ArgumentError
from .compiler import Compiler
from .flags import PassFlags, Steps
from .library import InstrumentRecord, Question, Watch
from .nodes import Node
from .user_passes import PassInfo, serve

_TVM_METHODS = {
    "enter_pass_ctx": "enter",
    "exit_pass_ctx": "exit",
    "run_before_pass": "before",
    "run_after_pass": "after",
}


class Instrument:
    """Override any of these. `after` and `exit` go from the last instrument to the first."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for theirs, ours in _TVM_METHODS.items():
            if hasattr(cls, theirs) and getattr(cls, ours) is getattr(Instrument, ours):
                raise ArgumentError(f"{cls.__name__}.{theirs} would never run; name it `{ours}`")

    def enter(self) -> None:
        """Its PassContext is entered."""

    def exit(self) -> None:
        """Its PassContext is left, even by an exception."""

    def should_run(self, module: Node, info: PassInfo) -> bool:
        """Not asked about a pass that is essential, required, or needed by another."""
        return True

    def before(self, module: Node, info: PassInfo) -> None:
        """A pass is about to run on `module`."""

    def after(self, module: Node, info: PassInfo) -> None:
        """A pass has made `module`."""

    def _flags(self) -> PassFlags:
        """For one that the compiler has built in."""
        return {}

    def _hear(self, text: str) -> bool:
        """Whether this piece of the compiler's text is the answer to those flags."""
        return False


class PrintIR(Instrument):
    """Prints the module around the given passes, or "all". With `changed`, it keeps only those that
    change it, and that alone prints after each of them."""

    def __init__(
        self, *, before: Steps | None = None, after: Steps | None = None, changed: bool = False
    ) -> None:
        if not (before or after or changed):
            after = "all"
        self._given = PassFlags(
            print_ir_before=before, print_ir_after=after, print_ir_changed=changed or None
        )

    def _flags(self) -> PassFlags:
        return self._given


class PassTime(NamedTuple):
    name: str
    milliseconds: float
    peak_megabytes: int  # of the whole process, so far


class PassTiming(Instrument):
    """Collects the time of each pass that runs, in `records`."""

    _LINE = re.compile(r"# (\S+) +([\d.]+) ms +(\d+) MB( +\d+ kernels)?\n")

    def __init__(self) -> None:
        self.records: list[PassTime] = []

    def render(self) -> str:
        """A table, in the order in which the passes ran."""
        rows = [(record.name, record.milliseconds) for record in self.records]
        rows.append(("total", sum(milliseconds for _, milliseconds in rows)))
        return "\n".join(f"{name:<22} {milliseconds:9.1f} ms" for name, milliseconds in rows)

    def _flags(self) -> PassFlags:
        return {"print_pass_times": True}

    def _hear(self, text: str) -> bool:
        line = self._LINE.fullmatch(text)
        if line and line[4]:  # not the total
            self.records.append(PassTime(line[1], float(line[2]), int(line[3])))
        return line is not None


def _verdict(instrument: Instrument, info: PassInfo) -> bool:
    answer = instrument.should_run(info.module, info)
    if answer not in (True, False):
        name = type(instrument).__name__
        raise ArgumentError(f"{name}.should_run must return True or False, not {answer!r}")
    return bool(answer)


def add_instrument(compiler: Compiler, instrument: Instrument) -> None:
    worker, scope = compiler.worker, compiler.scope

    def callback(action: Callable[[PassInfo], Any], refusal: int) -> Callable[[int, int], int]:
        return lambda _user, context: worker.ask(lambda: serve(scope, context, action), refusal)

    def watch(method: Callable[[Node, PassInfo], object]) -> Any:
        def notify(info: PassInfo) -> int:
            method(info.module, info)
            return 0

        return Watch(callback(notify, 1))

    record = InstrumentRecord(
        should_run=Question(callback(lambda info: _verdict(instrument, info), False)),
        before=watch(instrument.before),
        after=watch(instrument.after),
    )
    compiler.kept.append(record)
    compiler.call("tenon_compiler_add_instrument", byref(record))
