"""Builds a graph function from Python calls. The result is text, which the C compiler reads.

g = tenon.Graph()
x = g.input("x", "float32", ["batch", 64])
g.output(g.Softmax(x @ weights + 1, axis=1), "probabilities")
model = tenon.compile(g)
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from . import ir, language
from ._checks import count_of, function_of, several
from ._emulate.numbers import DType, TensorType
from ._runtime.ports import as_array
from ._script.link import Linker, Program
from ._script.text import Names, Place, Symbolic, caller, quoted, spell, spell_call
from .errors import ArgumentError, InvalidError

__all__ = ["Graph", "Value"]


@dataclass
class _Line:
    place: Place
    template: str
    operands: Sequence[Any] = ()
    depth: int = 1


@dataclass(eq=False)
class _Block:
    """The function's body, or that of a branch or a loop."""

    lines: list[_Line] = field(default_factory=list)
    counter: str | None = None


class Value(Symbolic):
    """A tensor of a graph; or a size, or a call's several results. Arithmetic on it is NumPy's."""

    _instead_of_if = "use the graph's `if_else`, or `where`"

    def __init__(self, graph: "Graph", name: str, block: _Block) -> None:
        self._graph, self._name, self._block = graph, name, block
        self._formula = name
        self._type: Any = None

    @property
    def graph(self) -> "Graph":
        return self._graph

    def _apply(self, template: str, *operands: object) -> "Value":
        return self._graph._bind("value", template, operands)[0]

    @property
    def type(self) -> Any:
        """As the C compiler infers it: a TensorType, or for several results a tuple of them."""
        self._type = self._type or self._graph._type_of(self)
        return self._type

    @property
    def _tensor_type(self) -> TensorType:
        if not isinstance(self.type, TensorType):
            raise caller().error(f"this is {len(self.type)} results; unpack them", ArgumentError)
        return self.type

    @property
    def dtype(self) -> str:
        return self._tensor_type.dtype

    @property
    def ndim(self) -> int:
        return len(self._tensor_type.shape)

    @property
    def shape(self) -> tuple[Any, ...]:
        """Each extent is an int, or else a Value that prints as its formula."""
        shape = list(self._tensor_type.shape)
        for axis, extent in enumerate(shape):
            if isinstance(extent, str):
                shape[axis] = Value(self._graph, f"{self._name}.shape[{axis}]", self._block)
                shape[axis]._formula = extent
        return tuple(shape)

    @property
    def T(self) -> "Value":
        return self._apply("{}.T", self)

    def astype(self, dtype: Any) -> "Value":
        return self._apply(f"{DType.of(dtype)}({{}})", self)

    def __getitem__(self, key: Any) -> "Value":
        slots, operands = [], list[Any]()
        for index in key if isinstance(key, tuple) else (key,):
            parts = [index.start, index.stop, index.step] if isinstance(index, slice) else [index]
            slot = ":".join("" if part is None else "{}" for part in parts) or "None"
            slots.append("..." if index is ... else slot)
            operands += [part for part in parts if part is not None and part is not ...]
        return self._apply(f"{{}}[{', '.join(slots) or '()'}]", self, *operands)

    def __iter__(self) -> Iterator["Value"]:
        if isinstance(self.type, TensorType):
            advice = "index it, or ask an operator for more with `results=`"
            raise caller().error(f"this is one tensor, {self.type}; {advice}", ArgumentError)
        return iter([self[position] for position in range(len(self.type))])

    def __repr__(self) -> str:
        return self._formula


class Graph:
    """A graph function in the making. Any method not listed here is the operator or the function
    of that name: `g.Conv(x, w, strides=[2, 2])`, `g.exp(x)`.

    Nothing is checked until a type is asked for or the graph is built. An error then points at the
    line that added the binding.
    """

    def __init__(self, name: str = "main") -> None:
        self._name, self._place = name, caller()
        self._names = Names([*language._NAMES, "tensor", "list", "tuple", "storage", "view"])
        self._inputs: dict[str, _Line] = {}
        self._sizes: dict[str, tuple[Value, str]] = {}  # each with its decorator
        self._blocks = [_Block()]  # those that are open
        self._outputs: list[_Line] = []

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(self.call, name)

    def size(self, name: str, low: int | None = None, high: int | None = None) -> Value:
        """A size that the caller chooses through the inputs' shapes."""
        value = self._sizes[name][0] if name in self._sizes else self._value(name, self._blocks[0])
        bounds = [
            f"{word}={count_of(word, n, 63)}"
            for word, n in (("low", low), ("high", high))
            if n is not None
        ]
        if bounds or name not in self._sizes:
            label = [f"label={quoted(name)}"] * (name != value._name)
            self._sizes[name] = value, f"@size({', '.join([value._name, *bounds, *label])})"
        return value

    def input(self, name: str, dtype: Any, shape: Sequence[Any] | int = ()) -> Value:
        """An extent is a number, a size or its name, or None for a size of its own."""
        if name in self._inputs:
            raise caller().error(f"there is an input '{name}' already")
        if isinstance(dtype, TensorType):
            dtype, shape = dtype.dtype, dtype.shape
        value = self._value(name, self._blocks[0])
        named = [
            f"{value._name}_{axis}" if e is None else e for axis, e in enumerate(several(shape))
        ]
        extents = [self.size(e) if isinstance(e, str) else e for e in named]
        extents = [int(e) if isinstance(e, np.integer) else self._operand(e) for e in extents]
        kind = DType.of(dtype)[["{}"] * len(extents)]
        self._inputs[name] = _Line(
            caller(), f"{value._name}: tensor({kind}, label={{}})", [*extents, name]
        )
        return value

    def constant(self, array: Any, name: str = "constant") -> Value:
        """A copy of an array. Any array that is given to a call becomes one by itself."""
        data = _Constant(array, name)
        value = self._value(f"{name}_value", self._blocks[0])
        self._blocks[0].lines.append(_Line(caller(), f"{value._name} = {{}}", [data]))
        return value

    def call(
        self, callee: Any, /, *arguments: Any, results: int | None = None, **named: Any
    ) -> Any:
        """Calls an operator or a function by its name, or a script, a graph or an imported model.

        With `results`, it gives a tuple of so many; that also asks for an operator's optional ones.
        """
        template, *operands = spell_call(
            callee if isinstance(callee, str) else "f", arguments, named
        )
        if not isinstance(callee, str):
            template, operands = "{}" + template[1:], [callee, *operands]
        wish = callee.lower() if isinstance(callee, str) else "result"
        values = self._bind(wish, template, operands, results)
        return tuple(values) if results else values[0]

    def output(self, value: Any, name: str | None = None) -> None:
        """Adds an output; without a name, a tuple adds several."""
        if len(self._blocks) > 1:
            raise caller().error("an output is added outside of any branch or loop")
        template = "{}" if name is None else "output({1}, {0})"
        self._outputs.append(_Line(caller(), template, self._operand([value, name])))

    def if_else(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """The value or values of one of two functions. Only that one's bindings run."""
        lines, results = list[_Line](), list[Value]()
        for head, side in (("if {}:", then), ("else:", otherwise)):
            lines.append(_Line(caller(), head, [self._operand(condition)]))
            with self._inside(lines):
                given = function_of("a branch", side)()
                results = results or [
                    self._value("chosen", self._blocks[-2]) for _ in several(given)
                ]
                self._assign(results, given, "both branches give")
        self._blocks[-1].lines += lines
        return tuple(results) if isinstance(given, tuple | list) else results[0]

    def loop(self, count: Any, body: Callable[..., Any], *carried: Any) -> Any:
        """Runs `carried = body(i, *carried)` for each i below `count`, and gives the last ones."""
        function_of("a loop's body", body)
        counter = self._names.fresh("i")
        head = _Line(caller(), f"for {counter} in range({{}}):", [self._operand(count)])
        return self._repeat(
            head, counter, lambda *now: body(Value(self, counter, self._blocks[-1]), *now), carried
        )

    def while_loop(
        self, condition: Callable[..., Any], body: Callable[..., Any], *carried: Any
    ) -> Any:
        """Runs `carried = body(*carried)` while `condition(*carried)`, and gives the last ones."""

        def step(*now: Value) -> Any:
            test = self._operand(function_of("a loop's condition", condition)(*now))
            self._blocks[-1].lines += [_Line(caller(), "if not {}: break", [test])]
            return function_of("a loop's body", body)(*now)

        return self._repeat(_Line(caller(), "while True:"), None, step, carried)

    def build(self) -> ir.Module:
        """Has the C compiler read and check the graph."""
        return self._program().parse()

    __tenon_ir__ = build

    # Bindings.

    def _value(self, wish: str, block: _Block) -> Value:
        return Value(self, self._names.fresh(wish), block)

    def _operand(self, given: Any) -> Any:
        """Checks what a binding is given, and copies what could change later."""
        if isinstance(given, list | tuple):
            return (list if isinstance(given, list) else tuple)(map(self._operand, given))
        if isinstance(given, Value) and given._graph is not self:
            raise caller().error("this value belongs to another graph")
        if isinstance(given, Value) and given._block not in self._blocks:
            raise caller().error("this value ended with its branch or loop; return it from there")
        return _Constant(given, "constant") if hasattr(type(given), "__dlpack__") else given

    def _bind(
        self, wish: str, template: str, operands: Sequence[Any], count: int | None = None
    ) -> list[Value]:
        values = [self._value(wish, self._blocks[-1]) for _ in range(count or 1)]
        targets = ", ".join(value._name for value in values)
        self._blocks[-1].lines.append(
            _Line(caller(), f"{targets} = {template}", self._operand(operands))
        )
        return values

    def _assign(self, targets: list[Value], given: Any, what: str) -> None:
        values = self._operand(several(given))
        if len(values) != len(targets) or not targets:
            raise caller().error(
                f"{what} the same number of values: {len(targets) or 'some'}, not {len(values)}"
            )
        names, slots = ", ".join(t._name for t in targets), ", ".join(["{}"] * len(values))
        self._blocks[-1].lines.append(_Line(caller(), f"{names} = {slots}", values))

    @contextmanager
    def _inside(self, lines: list[_Line], counter: str | None = None) -> Iterator[None]:
        """Bindings go to a block of their own, which is then added to `lines`."""
        self._blocks.append(_Block(counter=counter))
        try:
            yield
        finally:
            block = self._blocks.pop()
        lines += [replace(line, depth=line.depth + 1) for line in block.lines]

    def _repeat(
        self, head: _Line, counter: str | None, step: Callable[..., Any], first: Sequence[Any]
    ) -> Any:
        values, lines = [self._value("carried", self._blocks[-1]) for _ in first], [head]
        self._assign(values, first, "a loop takes and gives")
        with self._inside(lines, counter):
            now = [Value(self, value._name, self._blocks[-1]) for value in values]
            self._assign(values, step(*now), "a loop takes and gives")
        self._blocks[-1].lines += lines
        return values[0] if len(values) == 1 else tuple(values)

    # Text.

    def _text(self, linker: Linker, line: _Line) -> str:
        def other(value: Any) -> str:
            if isinstance(value, Value):
                return value._name
            if isinstance(value, _Constant):
                return linker.spell(value.array, value.name)
            if value is self:
                raise ArgumentError("a graph cannot call itself")
            return linker.spell(value, getattr(value, "__name__", "callee"))

        try:
            return line.template.format(*(spell(operand, other) for operand in line.operands))
        except ArgumentError as error:
            raise line.place.error(str(error), ArgumentError) from None

    def _function(
        self, linker: Linker, name: str, blocks: list[_Block], outputs: list[_Line]
    ) -> str:
        """The open blocks are written as if they had been entered, for the types in them."""
        linker.reserved |= self._names.taken
        counters = [block.counter for block in blocks if block.counter]
        text = [
            self._place.mark(),
            *(decorator for _, decorator in self._sizes.values()),
            f"def {name}(",
        ]
        for line in self._inputs.values():
            text += [line.place.mark(), f"    {self._text(linker, line)},"]
        text += [*(f"    {counter}: int64[()]," for counter in counters), "):"]
        text += [f"    {counter} = int({counter})" for counter in counters]
        for block in blocks:
            for line in block.lines:
                if block is blocks[0] or line.depth > 1 or not line.template.endswith(": break"):
                    text += [line.place.mark(), "    " * line.depth + self._text(linker, line)]
        results = ",\n".join(
            f"{line.place.mark()}\n        {self._text(linker, line)}" for line in outputs
        )
        return "\n".join([*text, outputs[0].place.mark(), "    return (", results, "    )\n"])

    def _define(self, linker: Linker, name: str) -> str:
        if not self._outputs:
            raise InvalidError("this graph has no output yet; add one with `output(value)`")
        return self._function(linker, name, self._blocks[:1], self._outputs)

    def _growth(self) -> tuple[Any, ...]:
        """Differs once anything has been added."""
        sizes = [decorator for _, decorator in self._sizes.values()]
        return len(self._inputs), len(self._blocks[0].lines), len(self._outputs), sizes

    def _program(self) -> Program:
        linker = Linker()
        return linker.program(self._define(linker, linker.token(self._name)))

    def _type_of(self, value: Value) -> Any:
        linker, output = Linker(), _Line(caller(), "{}", [self._operand(value)])
        text = self._function(linker, linker.token(self._name), self._blocks, [output])
        types = [out.value.type for out in linker.program(text).parse().graphs[-1].outputs]
        found = [
            TensorType(t.dtype, tuple(e.value if e.kind == "constant" else e.text for e in t.shape))
            for t in types
        ]
        return found[0] if len(found) == 1 else tuple(found)


class _Constant:
    """A copy of a tensor, in bytes that the C compiler can map."""

    def __init__(self, tensor: Any, name: str) -> None:
        array, dtype = as_array(tensor)
        native = array.astype(array.dtype.newbyteorder("="), copy=False)
        self.array: np.ndarray = np.ndarray(array.shape, DType.of(dtype).dtype, native.tobytes())
        self.name = name
