"""Tensor expressions, as TVM's `te`. They are written out as a script, and are one from then on.

n = te.var("n")
A = te.placeholder((n, 64), name="A")
k = te.reduce_axis((0, 64), "k")
B = te.compute((n,), lambda i: te.sum(A[i, k] ** 2, axis=k), name="B")
squares = te.create_function([A, B])
"""

import inspect
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from . import language
from ._checks import function_of, several
from ._emulate.numbers import DType
from ._script.script import Script, script
from ._script.stages import (
    Combiner,
    Expr,
    Load,
    Reduction,
    Stage,
    Tensor,
    Var,
    Writer,
    expression,
    ordered,
    parts_of,
)
from ._script.text import caller
from .errors import ArgumentError

__all__ = [
    "Expr", "Tensor", "Var", "all", "any", "cast", "comm_reducer", "compute", "const",
    "create_function", "if_then_else", "max", "max_value", "min", "min_value", "placeholder",
    "prod", "reduce_axis", "sum", "var",
]  # fmt: skip

# The language's functions of numbers, and TVM's names for some.
_FUNCTIONS = {*language.__all__, "abs", "round", "pow"}
_TVM_NAMES = {"truncdiv": "div", "truncmod": "rem", "Select": "select"}
_TVM_SIGNS = {"floordiv": "//", "floormod": "%", "indexdiv": "//", "indexmod": "%"}


def __getattr__(name: str) -> Any:
    """`te.exp(x)` and each other function of numbers."""
    if name in _TVM_SIGNS:
        return lambda a, b: Expr(f"({{}} {_TVM_SIGNS[name]} {{}})", [a, b])
    if DType.names_one(found := vars(language).get(name)) or isinstance(found, float):
        return found
    if (word := _TVM_NAMES.get(name, name)) not in _FUNCTIONS:
        raise AttributeError(f"module 'tenon.te' has no attribute '{name}'")
    return lambda *operands: Expr(f"{word}({', '.join(['{}'] * len(operands))})", operands)


def _extents(shape: Any) -> list[Any]:
    extents = [int(e) if isinstance(e, np.integer) else e for e in several(shape)]
    for extent in extents:
        if not isinstance(extent, Expr) and not (type(extent) is int and extent >= 0):
            raise caller().error(f"an extent is a count or a formula of `te.var`s, not {extent!r}")
    return extents


def var(name: str = "n", dtype: Any = None) -> Var:
    """A size. One that `create_function` lists is a number of `dtype` that the caller gives."""
    return Var(name, dtype=None if dtype is None else DType.of(dtype).name)


def placeholder(shape: Any, dtype: Any = "float32", name: str = "placeholder") -> Tensor:
    """An input."""
    return Tensor(name, _extents(shape), DType.of(dtype).name, None)


def reduce_axis(bounds: Any, name: str = "k") -> Var:
    """An axis to reduce over: `(start, stop)`, or an extent."""
    given = [int(e) if isinstance(e, np.integer) else e for e in several(bounds)]
    if len(given) not in (1, 2):
        raise caller().error(f"the bounds of an axis are (start, stop), not {bounds!r}")
    return Var(name, [0, *given][-2:])


def _axis_names(function: Callable[..., Any], rank: int) -> list[str]:
    parameters = inspect.signature(function_of("a formula", function)).parameters.values()
    names = [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    for rest in (p.name for p in parameters if p.kind is p.VAR_POSITIONAL):
        names += [f"{rest}{axis}" for axis in range(len(names), rank)]
    if len(names) != rank:
        raise caller().error(
            f"the shape has {rank} axes, but the function takes {len(names)}", ArgumentError
        )
    return names


def _holds(wide: str, narrow: str) -> bool:
    if "bfloat16" in (wide, narrow):  # which NumPy may lack
        return wide in (narrow, "float32", "float64")
    return np.can_cast(narrow, wide)


def compute(
    shape: Any, function: Callable[..., Any], name: str = "computed", dtype: Any = None
) -> Any:
    """The tensor of `function(i, j, ...)`; or a tuple of them, if it gives several values.

    The loops have the names of the function's parameters. The type is inferred unless it is given.
    """
    extents = _extents(shape)
    axes = [
        Var(n, (0, e)) for n, e in zip(_axis_names(function, len(extents)), extents, strict=True)
    ]
    given = function(*axes)
    if not several(given):
        raise caller().error("the function gives no value", ArgumentError)
    stage = Stage(axes, [expression(body) for body in several(given)], caller())
    dtypes = stage.dtypes()
    if dtype is not None:
        wanted, reduction = DType.of(dtype).name, stage.reduction
        if reduction is not None and reduction.combiner.word and not _holds(wanted, dtypes[0]):
            stage = Stage(axes, [reduction.astype(wanted)], stage.place)  # not each partial total
        dtypes = [wanted] * len(dtypes)
    names = [name] if len(dtypes) == 1 else [f"{name}_{i}" for i in range(len(dtypes))]
    stage.tensors = [Tensor(n, extents, d, stage) for n, d in zip(names, dtypes, strict=True)]
    if (reduction := stage.reduction) is not None:
        pairs = [Load(tensor, axes) for tensor in stage.tensors], reduction.terms
        nexts = reduction.combiner.combine(*(p[0] if len(p) == 1 else tuple(p) for p in pairs))
        stage.nexts = [expression(value) for value in several(nexts)]
        stage.firsts = [expression(v) for v in several(reduction.combiner.identity(*dtypes))]
        if not len(stage.nexts) == len(stage.firsts) == len(dtypes):
            raise caller().error(f"both functions of this reducer must give {len(dtypes)} values")
    return tuple(stage.tensors) if isinstance(given, list | tuple) else stage.tensors[0]


def _reduce(combiner: Combiner, terms: Any, axis: Any, where: Any) -> Any:
    axes, values = several(axis), [expression(term) for term in several(terms)]
    for each in axes or [axis]:
        if not isinstance(each, Var) or not each.bounds:
            raise caller().error(
                f"an axis comes from `te.reduce_axis`, unlike {each!r}", ArgumentError
            )
    results = [Reduction(combiner, values, axes, where, i) for i in range(len(values))]
    return tuple(results) if isinstance(terms, list | tuple) else results[0]


def comm_reducer(
    combine: Callable[..., Any], identity: Callable[..., Any], name: str = ""
) -> Callable[..., Any]:
    """A reduction of your own, of one value or of a tuple, called as `sum` is.

    `combine(totals, terms)` gives the next totals, and `identity(*dtypes)` the first.
    """
    combiner = Combiner(function_of("combine", combine), function_of("identity", identity))
    return lambda terms, axis, where=None: _reduce(combiner, terms, axis, where)


def const(value: Any, dtype: Any = None) -> Expr:
    return expression(value) if dtype is None else cast(value, dtype)


def cast(value: Any, dtype: Any) -> Expr:
    return expression(value).astype(dtype)


def min_value(dtype: Any) -> Expr:
    """The least value of the type, which for a float is minus infinity."""
    return Expr(f'ninf("{DType.of(dtype)}")')


def max_value(dtype: Any) -> Expr:
    return Expr(f'inf("{DType.of(dtype)}")')


def if_then_else(condition: Any, then: Any, otherwise: Any) -> Expr:
    """Evaluates only the side that it gives, so it guards a load."""
    return Expr("({1} if {0} else {2})", [condition, then, otherwise], eager=1)


def all(*conditions: Any) -> Expr:
    return Expr(f"({' and '.join(['{}'] * len(conditions)) or 'True'})", conditions, eager=1)


def any(*conditions: Any) -> Expr:
    return Expr(f"({' or '.join(['{}'] * len(conditions)) or 'False'})", conditions, eager=1)


def sum(term: Any, axis: Any, where: Any = None) -> Expr:
    """Over one axis or a list of them, of the terms for which `where` holds."""
    return _builtin("sum", "({} + {})", lambda dtype: 0, term, axis, where)


def prod(term: Any, axis: Any, where: Any = None) -> Expr:
    return _builtin("prod", "({} * {})", lambda dtype: 1, term, axis, where)


def max(*terms: Any, axis: Any = None, where: Any = None) -> Expr:
    """Of one term over `axis`; or else of several numbers."""
    return _extreme("max", min_value, terms, axis, where)


def min(*terms: Any, axis: Any = None, where: Any = None) -> Expr:
    """Of one term over `axis`; or else of several numbers."""
    return _extreme("min", max_value, terms, axis, where)


def _builtin(
    word: str, step: str, identity: Callable[[str], Any], term: Any, axis: Any, where: Any
) -> Expr:
    combiner = Combiner(lambda total, new: Expr(step, [total, new]), identity, word)
    return expression(_reduce(combiner, expression(term), axis, where))


def _extreme(
    word: str, identity: Callable[[str], Any], terms: Sequence[Any], axis: Any, where: Any
) -> Expr:
    step = f"{word}({{}}, {{}})"
    if len(terms) == 1 and axis is not None:
        return _builtin(word, step, identity, terms[0], axis, where)
    if len(terms) < 2 or axis is not None or where is not None:
        raise caller().error(
            f"`{word}` takes one term and `axis=`, or several numbers", ArgumentError
        )
    return expression(reduce(lambda a, b: Expr(step, [a, b]), terms))


def create_function(arguments: Sequence[Tensor | Var], name: str = "main") -> Script:
    """A script that takes the listed placeholders and variables, and returns the other tensors."""
    arguments = several(arguments)
    for argument in arguments:
        if not isinstance(argument, Tensor | Var):
            raise caller().error(f"expected tensors and variables, not {argument!r}", ArgumentError)
    outputs = [a for a in arguments if isinstance(a, Tensor) and a.stage]
    inputs = list({id(a): a for a in arguments if not (isinstance(a, Tensor) and a.stage)}.values())
    if not outputs:
        raise caller().error("list at least one tensor from `te.compute`, as the output")
    stages = ordered(
        [tensor.stage for tensor in outputs if tensor.stage],
        lambda stage: [tensor.stage for tensor in stage.inputs() if tensor.stage],
    )
    extents = [expression(e) for a in inputs if isinstance(a, Tensor) for e in a.shape]
    sizes = [node for node in ordered(extents, parts_of) if isinstance(node, Var)]
    _check_given(stages, {id(given) for given in [*inputs, *sizes]})

    writer = Writer(
        [*ordered(extents, parts_of), *(node for stage in stages for node in stage.nodes())]
    )
    for thing in [*inputs, *sizes, *(tensor for stage in stages for tensor in stage.tensors)]:
        writer.name(thing)
    sized = {id(size) for size in sizes}
    parameters = [writer.parameter(given) for given in inputs if id(given) not in sized]
    head = f"def {writer.names.fresh(name)}({', '.join(parameters)}):"
    for stage in stages:
        writer.stage(stage)
    writer.line(f"return {', '.join(map(writer.name, outputs))}")
    return script("\n".join([head, *writer.lines, ""]))


def _check_given(stages: list[Stage], given: set[int]) -> None:
    for stage in stages:
        for tensor in stage.inputs():
            if not tensor.stage and id(tensor) not in given:
                raise caller().error(
                    f"the placeholder `{tensor.name}` is read, so it must be listed"
                )
        for node in stage.nodes():
            if isinstance(node, Var) and not node.bounds and id(node) not in given:
                raise caller().error(
                    f"`{node.name}` is used, so it must be listed, or be in a placeholder's shape"
                )
