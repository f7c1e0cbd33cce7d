"""The nodes of tensor expressions, and the script that they are written out as."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from .._emulate.numbers import DType, TensorType
from ..errors import ArgumentError
from .link import Program
from .text import Names, Place, Symbolic, caller, spell

_Node = TypeVar("_Node")

# A part that is used twice gets a name from this length on, so that text grows as the graph does.
# Any part gets one at three times that, which bounds the nesting.
MAX_REPEATED = 120


class Expr(Symbolic):
    """One number. `eager` is how many of the operands are evaluated whenever this is."""

    _instead_of_if = "use `te.if_then_else`, `te.all`, `te.any`, `te.min` or `te.max`"

    def __init__(
        self, template: str, operands: Iterable[Any] = (), eager: int | None = None
    ) -> None:
        self.template, self.operands = template, [expression(operand) for operand in operands]
        self.eager = len(self.operands) if eager is None else eager

    def _apply(self, template: str, *operands: object) -> Any:
        return Expr(template, operands)

    def astype(self, dtype: Any) -> "Expr":
        return Expr(f"{DType.of(dtype)}({{}})", [self])

    def __repr__(self) -> str:
        return self.template.format(*map(repr, self.operands))


class Var(Expr):
    """A size, a number that the caller gives, or an axis, which has `bounds`."""

    def __init__(self, name: str, bounds: Sequence[Any] = (), dtype: str | None = None) -> None:
        super().__init__("")
        self.name, self.bounds, self.dtype = name, [expression(b) for b in bounds], dtype

    def __repr__(self) -> str:
        return self.name


class Load(Expr):
    def __init__(self, tensor: "Tensor", indices: Sequence[Any]) -> None:
        super().__init__(f"{{name}}[{', '.join(['{}'] * len(indices)) or '()'}]", indices)
        self.tensor = tensor

    def __repr__(self) -> str:
        return self.template.format(*map(repr, self.operands), name=self.tensor.name)


class Combiner:
    """`combine(totals, terms)` gives the next totals, and `identity(*dtypes)` the first."""

    def __init__(
        self, combine: Callable[..., Any], identity: Callable[..., Any], word: str = ""
    ) -> None:
        self.combine, self.identity = combine, identity
        self.word = word  # the language's own reduction that does the same


class Reduction(Expr):
    """Of one term, or of several that are carried together; then this is the `position`th."""

    def __init__(
        self, combiner: Combiner, terms: list[Any], axes: list[Var], where: Any, position: int = 0
    ) -> None:
        loops = "".join(" for {} in range({}, {})" for _ in axes)
        parts = [part for axis in axes for part in (axis, *axis.bounds)]
        tests = [] if where is None else [where]
        template = f"{combiner.word or 'max'}({{}}{loops}{' if {}' * len(tests)})"
        super().__init__(template, [terms[position], *parts, *tests], eager=0)
        self.combiner, self.terms, self.axes, self.position = combiner, terms, axes, position
        self.where = self.operands[-1] if tests else None


class Tensor:
    """A placeholder, or what a `compute` gives. `A[i, j]` and `A(i, j)` are an element."""

    def __init__(self, name: str, shape: Sequence[Any], dtype: str, stage: "Stage | None") -> None:
        self.name, self.shape, self.dtype, self.stage = name, tuple(shape), dtype, stage

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __call__(self, *indices: Any) -> Any:
        if len(indices) > self.ndim:
            raise caller().error(
                f"{self!r} has rank {self.ndim}, but here are {len(indices)} indices"
            )
        return Load(self, indices) if len(indices) == self.ndim else _Row(self, indices)

    def __getitem__(self, key: Any) -> Any:
        return self(*key) if isinstance(key, tuple) else self(key)

    __iter__ = None

    def __repr__(self) -> str:
        return f"{self.name}: {TensorType(self.dtype, self.shape)}"


class _Row(Symbolic):
    """`A[i]` of a matrix, on the way to `A[i][j]`."""

    def __init__(self, tensor: Tensor, indices: Sequence[Any]) -> None:
        self.tensor, self.indices = tensor, indices

    def __getitem__(self, key: Any) -> Any:
        return self.tensor(*self.indices, *(key if isinstance(key, tuple) else (key,)))

    __iter__ = None

    def _apply(self, template: str, *operands: object) -> Any:
        return Expr(template, operands)


def expression(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    if isinstance(value, Tensor | _Row):
        tensor = value if isinstance(value, Tensor) else value.tensor
        if not tensor.ndim:
            return Load(tensor, ())
        raise caller().error(
            f"an element of {tensor!r} takes an index for each axis", ArgumentError
        )
    if not isinstance(value, int | float) and getattr(value, "shape", None) != ():
        raise caller().error(
            f"expected a number, but this is a {type(value).__name__}", ArgumentError
        )
    return Expr(spell(value if isinstance(value, int | float) else value[()]))


def ordered(roots: Iterable[_Node], parts: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    """All that is reached, each after its parts. A long chain needs no deep stack."""
    done: dict[int, _Node] = {}
    seen, stack = set(), [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            done[id(node)] = node
        elif id(node) not in seen:
            seen.add(id(node))
            stack += [(node, True), *((part, False) for part in reversed(list(parts(node))))]
    return list(done.values())


def parts_of(node: Expr) -> list[Expr]:
    shape = map(expression, node.tensor.shape if isinstance(node, Load) else ())
    return [*node.operands, *shape, *(node.bounds if isinstance(node, Var) else ())]


class Stage:
    """One `compute`: a nest that gives one tensor for each of `bodies`."""

    def __init__(self, axes: list[Var], bodies: list[Expr], place: Place) -> None:
        self.axes, self.bodies, self.place = axes, bodies, place
        self.tensors: list[Tensor] = []
        first = bodies[0]
        is_whole = (
            isinstance(first, Reduction)
            and len(first.terms) == len(bodies)
            and all(
                isinstance(body, Reduction) and body.terms is first.terms and body.position == i
                for i, body in enumerate(bodies)
            )
        )
        self.reduction = first if is_whole and isinstance(first, Reduction) else None
        self.firsts: list[Expr] = []  # of a reduction: the totals before any term, and after each
        self.nexts: list[Expr] = []
        for node in self.nodes():
            if (
                isinstance(node, Reduction)
                and not node.combiner.word
                and not (is_whole and any(node is b for b in bodies))
            ):
                raise place.error(
                    "the results of a `comm_reducer` are the whole of a `compute`, all of them and "
                    "in order; use them in another"
                )

    def nodes(self) -> list[Expr]:
        return ordered([*self.axes, *self.bodies, *self.firsts, *self.nexts], parts_of)

    def inputs(self) -> list[Tensor]:
        loaded = (node.tensor for node in self.nodes() if isinstance(node, Load))
        return [tensor for tensor in dict.fromkeys(loaded) if tensor.stage is not self]

    def dtypes(self) -> list[str]:
        """The types of the bodies, as the C compiler infers them."""
        nodes = self.nodes()
        writer = Writer(nodes)
        free = [node for node in nodes if isinstance(node, Var) and not node.bounds]
        shapes = [a.bounds[1] for a in self.axes] + [e for t in self.inputs() for e in t.shape]
        sizes = {id(node) for node in ordered(map(expression, shapes), parts_of)}
        parameters = [
            writer.parameter(var)
            if var.dtype and id(var) not in sizes
            else f"{writer.names.fresh('sized')}: bool[{writer.name(var)}]"
            for var in free
        ]
        parameters += [writer.parameter(tensor) for tensor in self.inputs()]
        for axis in self.axes:
            parameters.append(f"{(given := writer.names.fresh('position'))}: int64")
            writer.line(f"{writer.name(axis)} = int({given})")
        writer.line(f"return {', '.join(writer.spell(*self.bodies))}")
        text = [
            self.place.mark(),
            "@script",
            f"def {writer.names.fresh('element')}({', '.join(parameters)}):",
            *writer.lines,
            "",
        ]
        return [
            out.value.type.dtype for out in Program("\n".join(text), {}).parse().graphs[-1].outputs
        ]


class Writer:
    """Writes a script's statements. `nodes` are all that it will meet."""

    def __init__(self, nodes: Iterable[Expr]) -> None:
        called = {word for node in nodes for word in re.findall(r"(\w+)\(", node.template)}
        self.names = Names({*called, "range", "output_tensor", "int", "bool", "script"})
        self.named: dict[Any, str] = {}
        self.lines: list[str] = []
        self.depth = 1

    def name(self, thing: Var | Tensor) -> str:
        if id(thing) not in self.named:
            self.named[id(thing)] = self.names.fresh(thing.name)
        return self.named[id(thing)]

    def line(self, text: str) -> None:
        self.lines.append("    " * self.depth + text)

    def spell(self, *roots: Any) -> list[str]:
        """Text for each. Long parts get lines of their own first, if nothing guards them."""
        tops = [expression(root) for root in roots]
        nodes = ordered(tops, lambda node: node.operands)
        unguarded = {id(node) for node in ordered(tops, lambda node: node.operands[: node.eager])}
        uses = Counter(id(operand) for node in nodes for operand in node.operands)
        texts: dict[int, str] = {}
        for node in nodes:
            name = self.name(node.tensor) if isinstance(node, Load) else None
            parts = (texts[id(operand)] for operand in node.operands)
            text = (
                self.name(node)
                if isinstance(node, Var)
                else node.template.format(*parts, name=name)
            )
            if id(node) in unguarded and len(text) > MAX_REPEATED * (
                1 if uses[id(node)] > 1 else 3
            ):
                self.line(f"{(name := self.names.fresh('part'))} = {text}")
                text = name
            texts[id(node)] = text
        return [texts[id(top)] for top in tops]

    def parameter(self, thing: Var | Tensor) -> str:
        if isinstance(thing, Var):
            return f"{self.name(thing)}: {thing.dtype or 'int'}"
        return f"{self.name(thing)}: {TensorType(thing.dtype, tuple(self.spell(*thing.shape)))}"

    def loops(self, axes: list[Var]) -> None:
        for axis in axes:
            bounds = ", ".join(self.spell(*axis.bounds)).removeprefix("0, ")
            self.line(f"for {self.name(axis)} in range({bounds}):")
            self.depth += 1

    def store(self, stage: Stage, values: list[Expr]) -> None:
        elements = self.spell(*(Load(tensor, stage.axes) for tensor in stage.tensors))
        self.line(f"{', '.join(elements)} = {', '.join(self.spell(*values))}")

    def stage(self, stage: Stage) -> None:
        self.lines.append(stage.place.mark())
        for tensor in stage.tensors:
            shape = "".join(f"{extent}, " for extent in self.spell(*tensor.shape))
            self.line(f'{self.name(tensor)} = output_tensor(({shape.rstrip()}), "{tensor.dtype}")')
        named, taken = dict(self.named), set(self.names.taken)
        self.loops(stage.axes)
        self.store(stage, stage.firsts or stage.bodies)
        if stage.reduction is not None:
            self.loops(stage.reduction.axes)
            if stage.reduction.where is not None:
                self.line(f"if {self.spell(stage.reduction.where)[0]}:")
                self.depth += 1
            self.store(stage, stage.nexts)
        # The next nest may use the same names for its loops.
        self.named, self.names, self.depth = named, Names(taken), 1
