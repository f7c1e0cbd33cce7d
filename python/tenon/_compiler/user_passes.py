"""Passes, sequences and configuration keys that are written in Python."""

import inspect
import itertools
import sys
from collections.abc import Callable, Iterable, Sequence
from ctypes import byref
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, Protocol, overload

from .._checks import encode, name_of
from ..errors import ArgumentError, InvalidError
from .compiler import Compiler
from .library import KeyRecord, PassCallback, PassRecord, decode, library
from .nodes import Node, Scope, value_of

if TYPE_CHECKING:
    from ..ir import Module

Kind = Literal["module", "graph", "kernel"]
_KINDS = ("module", "graph", "kernel")  # as in TenonPassKind
_KEY_TYPES = (bool, int, float, str)  # as in TenonKeyType
_LARGEST_INTEGER = 2**53  # that a key's bounds, which are doubles, hold exactly


class PassInfo:
    """The pass that runs, or that an instrument watches."""

    def __init__(self, pointer: int, scope: Scope) -> None:
        self._pointer: int | None = pointer
        self._scope = scope
        self.name = decode(library().tenon_pass_name(pointer))
        self.opt_level: int = library().tenon_pass_level(pointer)
        self.module: Node = value_of(library().tenon_pass_module(pointer), scope)

    def config(self, key: str) -> Any:
        """A key's value, or else its default."""
        with self._scope:
            node = self._call("tenon_pass_config", encode(key))
            self._check(not node)
            value = value_of(node, self._scope)
        return bool(value) if key in _keys and _keys[key].type == 0 else value

    def replace(self, node: Node, text: "str | Node") -> None:
        """Replaces a node by text, which is read in its place; "" deletes it. A pass's changes are
        made together once all its calls have returned, and are then verified."""
        if not isinstance(node, Node) or not isinstance(text, str | Node):
            raise ArgumentError(f"replace takes a node and its new text, not {node!r} and {text!r}")
        if node._scope is not self._scope:
            raise InvalidError("the node is not of the module that this pass was given")
        self._change("tenon_pass_replace", node._pointer, encode(str(text)))

    def rewrite(self, rules: str) -> None:
        """Applies lines of `rewrite(pattern, replacement)` to every graph, after any `replace`."""
        if not isinstance(rules, str):
            raise ArgumentError(f"rewrite takes the text of rules, not {rules!r}")
        self._change("tenon_pass_rewrite", encode(inspect.cleandoc(rules) + "\n"))

    def _call(self, function: str, *arguments: object) -> Any:
        if self._pointer is None:
            raise InvalidError(
                f"the call of '{self.name}' is over; use the info of the present one"
            )
        return getattr(library(), function)(self._pointer, *arguments)

    def _change(self, function: str, *arguments: object) -> None:
        with self._scope:
            self._check(self._call(function, *arguments))

    def _check(self, failed: object) -> None:
        if failed:
            raise InvalidError(decode(self._call("tenon_pass_error")))

    def __repr__(self) -> str:
        return f"<tenon.passes.PassInfo {self.name}>"


def serve(scope: Scope, pointer: int, action: Callable[[PassInfo], Any]) -> Any:
    """Does the work of a callback, whose TenonPassContext lies on the stack of the waiting C."""
    with scope.opened():
        info = PassInfo(pointer, scope)
        try:
            return action(info)
        finally:
            with scope.lock:
                info._pointer = None


PassFunction = Callable[[Node, PassInfo], "str | Node | None"]


@dataclass(frozen=True, eq=False)
class Pass:
    """What `module_pass`, `graph_pass` and `kernel_pass` make of a function."""

    function: PassFunction = field(repr=False)
    kind: Kind
    name: str
    opt_level: int
    needs: tuple["Step", ...]
    after: "Step | None"

    def __call__(self, module: "Module") -> "Module":
        return module.run(self)

    def _visit(self, info: PassInfo, pointer: int) -> int:
        node = value_of(pointer, info._scope)
        result = self.function(node, info)
        if result is not None and result != node:
            info.replace(node, result)
        return 0

    def _define(self, compiler: Compiler) -> None:
        worker, scope = compiler.worker, compiler.scope

        def run(_user: int, context: int, node: int) -> int:
            return worker.ask(lambda: serve(scope, context, lambda i: self._visit(i, node)), 1)

        record = PassRecord(
            name=encode(self.name),
            summary=encode((inspect.getdoc(self.function) or "").partition("\n")[0]),
            kind=_KINDS.index(self.kind),
            level=self.opt_level,
            needs=encode(",".join(step_names(self.needs))),
            after=None if self.after is None else encode(*step_names([self.after])),
            run=PassCallback(run),
        )
        compiler.kept.append(record)
        compiler.call("tenon_compiler_add_pass", byref(record))


class Sequential:
    """A list of passes. Running it runs those that the level and the PassContext enable."""

    _numbers = itertools.count(1)

    def __init__(self, passes: Iterable["Step"], name: str | None = None) -> None:
        self.passes = steps_of("Sequential", passes)
        self.name = name or f"sequential-{next(self._numbers)}"

    def __call__(self, module: "Module") -> "Module":
        return module.run(self)

    def _define(self, compiler: Compiler) -> None:
        names = ",".join(step_names(self.passes))
        compiler.call("tenon_compiler_add_sequence", encode(self.name), encode(names))

    def __repr__(self) -> str:
        return f"Sequential({step_names(self.passes)}, name={self.name!r})"


Step = str | Pass | Sequential


def step_names(steps: Iterable[Step]) -> list[str]:
    return [step if isinstance(step, str) else step.name for step in steps]


def steps_of(taker: str, given: object) -> tuple[Step, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    steps: tuple[Any, ...] = tuple(given) if several else (given,)  # type: ignore[arg-type]
    for step in steps:
        if not isinstance(step, Step):
            raise ArgumentError(
                f"{taker} takes passes and their names, not {step!r}; "
                "@module_pass, @graph_pass and @kernel_pass make a pass of a function"
            )
    return steps


def in_order(wanted: Iterable[Step], known: Iterable[Step] = ()) -> list[Pass | Sequential]:
    """The Python passes among `wanted` and all that they mention, each after those. A name stands
    for the pass that has it, if that is wanted or `known`."""
    wanted = list(wanted)
    named = {step.name: step for step in (*known, *wanted) if not isinstance(step, str)}
    seen: set[Pass | Sequential] = set()
    order: list[Pass | Sequential] = []

    def visit(given: Step | None) -> None:
        step = named.get(given) if isinstance(given, str) else given
        if step is None or step in seen:
            return
        seen.add(step)
        for part in (*step.needs, step.after) if isinstance(step, Pass) else step.passes:
            visit(part)
        order.append(step)

    for step in wanted:
        visit(step)
    return order


class PassDecorator(Protocol):
    @overload
    def __call__(self, function: PassFunction, /) -> Pass: ...
    @overload
    def __call__(
        self,
        *,
        name: str | None = None,
        opt_level: int = 0,
        needs: Step | Sequence[Step] = (),
        after: Step | None = None,
    ) -> Callable[[PassFunction], Pass]: ...


def _decorator(kind: Kind, subjects: str) -> PassDecorator:
    def decorator(
        function: PassFunction | None = None,
        /,
        *,
        name: str | None = None,
        opt_level: int = 0,
        needs: Step | Sequence[Step] = (),
        after: Step | None = None,
    ) -> Any:
        if not isinstance(opt_level, int) or not 0 <= opt_level < 2**31:
            raise ArgumentError(f"a pass's opt_level is an integer from 0, not {opt_level!r}")
        if not isinstance(after, Step | None) or not isinstance(name, str | None):
            raise ArgumentError("a pass's name is a string, and its `after` one pass or name")

        def decorate(function: PassFunction) -> Pass:
            if not callable(function):
                raise ArgumentError(f"@{kind}_pass takes a function, not {function!r}")
            own = getattr(function, "__name__", type(function).__name__).strip("<>")
            return Pass(function, kind, name or own, opt_level, steps_of("needs", needs), after)

        return decorate if function is None else decorate(function)

    decorator.__name__ = decorator.__qualname__ = f"{kind}_pass"
    decorator.__doc__ = f"""Makes a pass of `function(node, info)`, which is called on {subjects}.

    It changes the module through `info`, or returns new text for `node`. `needs` must have run
    before it. With `after`, a pass or stage or else "" for the very start, it has a place in the
    pipeline, where it runs from `opt_level` up.
    """
    return decorator


module_pass = _decorator("module", "the module")
graph_pass = _decorator("graph", "each graph function, and each region in one")
kernel_pass = _decorator("kernel", "each kernel that runs at run time")

_keys: dict[str, KeyRecord] = {}


def define_key(
    name: str,
    default: bool | float | str,
    *,
    low: float | None = None,
    high: float | None = None,
    choices: Sequence[str] = (),
    summary: str = "",
) -> None:
    """Defines or redefines a configuration key, for the whole process. It has its default's type:
    a bool, a number from `low` to `high`, or one of the strings in `choices`."""
    if not isinstance(name, str) or type(default) not in _KEY_TYPES:
        raise ArgumentError("a key has a name, and a default that is a bool, int, float or str")
    if isinstance(default, str) != bool(choices):
        raise ArgumentError(f"the key '{name}' needs choices if, and only if, it takes a string")
    if not all(isinstance(bound, Real | None) for bound in (low, high)):
        raise ArgumentError(f"the bounds of '{name}' are numbers, not {low!r} and {high!r}")
    most = _LARGEST_INTEGER if type(default) is int else sys.float_info.max
    record = KeyRecord(
        name=encode(name),
        summary=encode(summary),
        type=_KEY_TYPES.index(type(default)),
        preset=encode(str(default).lower() if type(default) is bool else str(default)),
        low=-most if low is None else low,
        high=most if high is None else high,
        choices=encode(",".join(map(name_of, choices))),
    )
    # A bad key is refused here, and not by every later job.
    Compiler(print).call("tenon_compiler_add_key", byref(record))
    _keys[name] = record


def define_all(compiler: Compiler, passes: Iterable[Pass | Sequential]) -> None:
    for record in _keys.copy().values():
        compiler.call("tenon_compiler_add_key", byref(record))
    for each in passes:
        each._define(compiler)
