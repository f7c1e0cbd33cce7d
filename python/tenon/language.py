"""The names that scripts use, so that a Python file can import them. docs/language.md has each.

Compiling a script calls none of this: the C compiler reads its text. These bodies are what
`emulate` runs. All but Python's builtins, such as `max`, can also be imported from `tenon`.
"""

import builtins
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from ._emulate import numbers
from ._emulate.flow import Element, Generator, Range, as_integer, zeros
from ._emulate.numbers import DType, Index, TensorType, binary, cast, compare, extreme, kind_of
from ._script.imported import import_model
from .errors import InvalidError

int8, int16, int32, int64, uint8, uint16, uint32, uint64 = map(DType, numbers.INTEGERS)
float16, bfloat16, float32, float64 = map(DType, numbers.FLOATS)
pi, nan = math.pi, math.nan


def size(name: Any, low: int = 0, high: int | None = None, label: str = "") -> Any:
    """Under `@script`, bounds a size. The compiler reads this from the text."""
    return lambda function: function


def external(name: str) -> Any:
    """Declares a function that the program supplies when it runs; see docs/external.md."""
    return lambda function: function


# Tensors.


def output_tensor(shape: Any, dtype: Any = "float32") -> Any:
    return zeros(shape.shape, shape.dtype) if isinstance(shape, TensorType) else zeros(shape, dtype)


def allocate(shape: Any, dtype: Any = "float32", scope: str = "global") -> Any:
    return output_tensor(shape, dtype)


def compute(shape: Any, function: Callable[..., Any], dtype: Any = None, *, name: str = "") -> Any:
    extents = zeros(shape, "bool").shape
    values = [function(*map(Index, place)) for place in np.ndindex(*extents)]
    if dtype is None:
        typical = values or [Generator.probe(lambda: function(*[Index(0)] * len(extents)), 0.0)]
        dtype = numbers.stored(numbers.join(*typical))
    return cast(values, DType.of(dtype).dtype).reshape(extents)


def output(name: Any, value: Any = None) -> Any:
    """`output(float32[n])` annotates a parameter, and `output("name", value)` names a result."""
    return name if value is None else value


def constant(elements: Any = None, *, hex: str = "") -> Any:
    return bytes.fromhex(hex) if elements is None else elements


def atomic_add(element: Any, value: Any) -> Any:
    place = element if isinstance(element, Element) else Element(element, (), "")
    place.update("+", cast(value, kind_of(place.value)))
    return place.value


def message(text: str, *values: Any) -> str:
    return text.format(*values)


# Loops.


def parallel(*bounds: Any) -> Iterable[Any]:
    return Range(*bounds)


vectorize = unroll = parallel


def bind(thread: str, extent: Any) -> Iterable[Any]:
    return Range(extent)


def const_range(*bounds: Any) -> list[int]:
    return list(range(*map(as_integer, bounds)))


def max_num_threads(allow_none: bool = False) -> int:
    return 256


# Numbers.


def _real(function: Callable[..., Any]) -> Callable[..., Any]:
    """Works in float64, and rounds once to the type that the language gives the result."""

    def apply(*values: Any) -> Any:
        kind = numbers.real_kind(reduce(numbers.promote, map(kind_of, values)))
        result = function(*(cast(value, numbers.FLOAT64) for value in values))
        return cast(result, numbers.stored(kind) if np.ndim(result) else kind)

    return apply


def _rounding(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(x: Any) -> Any:
        if not numbers.is_real(kind_of(x)):
            return x
        return cast(function(x), Index) if kind_of(x) is float else function(x)

    return apply


_erf = np.vectorize(math.erf, otypes=[float])
exp, exp2, expm1, sqrt = map(_real, (np.exp, np.exp2, np.expm1, np.sqrt))
log, log2, log10, log1p = map(_real, (np.log, np.log2, np.log10, np.log1p))
sin, cos, tan, sinh, cosh, tanh = map(_real, (np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh))
asin, acos, atan, atan2 = map(_real, (np.arcsin, np.arccos, np.arctan, np.arctan2))
hypot, erf = _real(np.hypot), _real(_erf)
rsqrt = _real(lambda x: 1 / np.sqrt(x))
sigmoid = _real(lambda x: 1 / (1 + np.exp(-x)))
gelu = _real(lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2)
floor, ceil, trunc, _round = map(_rounding, (np.floor, np.ceil, np.trunc, np.rint))


def minimum(x: Any, y: Any) -> Any:
    return extreme(False, x, y)


def maximum(x: Any, y: Any) -> Any:
    return extreme(True, x, y)


def clamp(x: Any, low: Any, high: Any) -> Any:
    return minimum(maximum(x, low), high)


def power(x: Any, y: Any) -> Any:
    return binary("**", x, y)


def fma(x: Any, y: Any, z: Any) -> Any:
    return binary("+", binary("*", x, y), z)


def select(condition: Any, x: Any, y: Any) -> Any:
    if any(map(np.ndim, (condition, x, y))):
        dtype = numbers.stored(numbers.join(x, y))
        return np.where(condition, cast(x, dtype), cast(y, dtype))
    chosen, other = (x, y) if condition else (y, x)
    return chosen if numbers.is_known(condition) else numbers.either(chosen, other)


clip, where = clamp, select


def sign(x: Any) -> Any:
    if isinstance(x, np.generic | np.ndarray):
        return np.sign(x)
    return minimum(1, select(compare("<", x, 0), -1, ceil(x)))


def _quotient(x: Any, y: Any, rounds_up: Any) -> Any:
    more = compare("!=", binary("%", x, y), 0) & rounds_up
    return binary("+", binary("//", x, y), int(more) if isinstance(more, bool) else more)


def ceil_div(x: Any, y: Any) -> Any:
    return _quotient(x, y, True)


def div(x: Any, y: Any) -> Any:
    if numbers.is_real(kind_of(x)) or numbers.is_real(kind_of(y)):
        return binary("/", x, y)
    return _quotient(x, y, compare("<", x, 0) != compare("<", y, 0))


def rem(x: Any, y: Any) -> Any:
    if numbers.is_real(kind := numbers.promote(kind_of(x), kind_of(y))):
        return numbers.in_type(np.fmod, kind, x, y)
    return binary("-", x, binary("*", div(x, y), y))


def popcount(x: Any) -> Any:
    if np.ndim(x):
        return np.vectorize(popcount, otypes=[x.dtype])(x)
    count = (int(x) % 256 ** numbers.stored(kind_of(x)).itemsize).bit_count()
    return cast(count, Index if isinstance(x, int) else x.dtype)


def bitcast(dtype: Any, x: Any) -> Any:
    return cast(x, numbers.stored(kind_of(x))).view(DType.of(dtype).dtype)


def isnan(x: Any) -> Any:
    return compare("!=", x, x)


def isinf(x: Any) -> Any:
    return compare("==", numbers.unary(abs, x), math.inf)


def isfinite(x: Any) -> Any:
    return compare("<", numbers.unary(abs, x), math.inf)


def likely(condition: Any) -> Any:
    return compare("!=", condition, 0)


class _Infinity(float):
    """A number; and of a type, `inf("int8")`, its greatest or least value."""

    def __call__(self, dtype: Any = None) -> Any:
        return cast(float(self), float if dtype is None else DType.of(dtype).dtype)


inf, ninf = _Infinity("inf"), _Infinity("-inf")

# Reductions.


def _along(function: Any, x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    axes = tuple(axis) if isinstance(axis, list | tuple) else axis
    if function in (np.sum, np.prod) and not numbers.is_real(x.dtype):
        x = cast(x, numbers.stored(numbers.promote(Index, x.dtype)))
    result = function(x, axis=axes, keepdims=bool(keepdims))
    return result if function is np.mean and not numbers.is_real(x.dtype) else cast(result, x.dtype)


def _terms(items: Any) -> tuple[Iterator[Any], Any]:
    """The terms; and, if they are gathered by a loop at run time, a number of their type."""
    terms = list(items)
    if isinstance(items, list | tuple) or (isinstance(items, Generator) and not items.runs):
        return iter(terms), None
    if isinstance(items, np.ndarray):
        return iter(terms), cast(0, items.dtype)
    return iter(terms), terms[0] if terms else items.typical() if isinstance(
        items, Generator
    ) else 0


def _accumulate(sign: str, along: Any, items: Any, *axes: Any, **named: Any) -> Any:
    if axes or named or (isinstance(items, np.ndarray) and items.ndim > 1):
        return _along(along, items, *axes, **named)
    terms, typical = _terms(items)
    first = int(sign == "*")
    if typical is not None:
        first = cast(first, numbers.promote(Index, kind_of(typical)))
    return reduce(partial(binary, sign), terms, first)


def _extreme(is_max: bool, *values: Any, **named: Any) -> Any:
    if named or (len(values) == 1 and isinstance(values[0], np.ndarray) and values[0].ndim > 1):
        return _along(np.max if is_max else np.min, *values, **named)
    terms, typical = _terms(values[0] if len(values) == 1 else values)
    if typical is not None:
        kind = numbers.INT64 if isinstance(typical, int) else kind_of(typical)
        least = False if is_max and kind is numbers.BOOL else -math.inf if is_max else math.inf
        return reduce(partial(extreme, is_max), terms, cast(least, kind))
    if (first := next(terms, None)) is None:
        raise InvalidError(f"`{'max' if is_max else 'min'}` is given nothing")
    return reduce(partial(extreme, is_max), terms, first)


prod = partial(_accumulate, "*", np.prod)
mean, amax, amin = (partial(_along, function) for function in (np.mean, np.max, np.min))


def _logical(function: Callable[[Any], bool], items: Any) -> Any:
    terms = list(items.flat if isinstance(items, np.ndarray) else items)
    return (
        function(terms) if builtins.all(map(numbers.is_known, terms)) else np.bool_(function(terms))
    )


def _integer(x: Any) -> Any:
    return x if type(x) is int else cast(x, Index)


def _sequence(function: Callable[..., Any], *sequences: Any) -> Any:
    """`zip` or `reversed`: of lists it is a list, and otherwise a loop at run time."""
    items = list(function(*map(list, sequences)))
    is_list = builtins.any(isinstance(sequence, list | tuple) for sequence in sequences)
    return items if is_list else Range.over(items)


def _enumerate(items: Any, start: Any = 0) -> Any:
    kind = type(start) if isinstance(items, list | tuple) else Index
    return _sequence(lambda all_: ((kind(i), v) for i, v in enumerate(all_, start)), items)


# What Python's own builtins mean in a script.
_BUILTINS: dict[str, Any] = {
    "range": Range,
    "enumerate": _enumerate,
    "zip": partial(_sequence, zip),
    "reversed": partial(_sequence, reversed),
    "len": lambda x: Index(len(x)) if isinstance(x, np.ndarray | Range) else len(x),
    "int": _integer,
    "float": lambda x: float(x),
    "bool": DType("bool"),
    "abs": partial(numbers.unary, operator.abs),
    "round": _round,
    "pow": power,
    "divmod": lambda x, y: [binary("//", x, y), binary("%", x, y)],
    "sum": partial(_accumulate, "+", np.sum),
    "min": partial(_extreme, False),
    "max": partial(_extreme, True),
    "all": partial(_logical, all),
    "any": partial(_logical, any),
}

__all__ = [
    "acos", "allocate", "amax", "amin", "asin", "atan", "atan2", "atomic_add", "bfloat16", "bind",
    "bitcast", "ceil", "ceil_div", "clamp", "clip", "compute", "const_range", "constant", "cos",
    "cosh", "div", "erf", "exp", "exp2", "expm1", "external", "float16", "float32", "float64",
    "floor", "fma", "gelu", "hypot", "import_model", "inf", "int8", "int16", "int32", "int64",
    "isfinite", "isinf", "isnan", "likely", "log", "log1p", "log2", "log10", "max_num_threads",
    "maximum", "mean", "message", "minimum", "nan", "ninf", "output", "output_tensor", "parallel",
    "pi", "popcount", "power", "prod", "rem", "rsqrt", "select", "sigmoid", "sign", "sin", "sinh",
    "size", "sqrt", "tan", "tanh", "trunc", "uint8", "uint16", "uint32", "uint64", "unroll",
    "vectorize", "where",
]  # fmt: skip

_NAMES: dict[str, Any] = {**{name: globals()[name] for name in __all__}, **_BUILTINS}
