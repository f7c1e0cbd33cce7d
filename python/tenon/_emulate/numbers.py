"""The language's numbers as Python objects, and their arithmetic, for emulation.

Data is NumPy's scalars and arrays. Of Python's own numbers, an `int` is a literal, which takes the
type of the data beside it; an `Index` is a size, a counter, or arithmetic on those.
"""

import math
import operator
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .._runtime.dtypes import numpy_dtype
from ..errors import ArgumentError, InvalidError

INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
FLOATS = ("float16", "bfloat16", "float32", "float64")
INT64_MAX = 2**63 - 1

# Set while an expression is evaluated only to learn its type. No check fails then.
probing = ContextVar("probing", default=False)


class Index(int):
    """An integer of Python's own that is not known at compile time."""


@dataclass(frozen=True)
class TensorType:
    """`float32[n, 64]`. An extent is a number, or a size's name."""

    dtype: str
    shape: tuple[Any, ...]

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape)) or '()'}]"


class DType:
    """An element type: `float32(v)` casts, and `float32[n, 64]` is a tensor's type."""

    def __init__(self, name: str) -> None:
        self.name = name

    @staticmethod
    def names_one(value: object) -> bool:
        is_class = isinstance(value, type) and (issubclass(value, np.generic) or value is bool)
        return is_class or isinstance(value, DType | np.dtype)

    @staticmethod
    def of(value: Any) -> "DType":
        """Of a name, or of NumPy's type."""
        if isinstance(value, DType):
            return value
        name = np.dtype(value).name if DType.names_one(value) else value
        if name not in (known := ("bool", *INTEGERS, *FLOATS)):
            raise ArgumentError(f"{name!r} is no element type; these are {', '.join(known)}")
        return DType(name)

    @property
    def dtype(self) -> np.dtype[Any]:  # by which NumPy takes this for one of its own
        return numpy_dtype(self.name)

    def __call__(self, value: Any) -> Any:
        return value.astype(self) if hasattr(value, "_apply") else cast(value, self.dtype)

    def __getitem__(self, shape: Any) -> TensorType:
        return TensorType(self.name, tuple(shape) if isinstance(shape, tuple | list) else (shape,))

    def __eq__(self, other: object) -> bool:
        is_type = isinstance(other, str) or DType.names_one(other)
        return is_type and self.name == DType.of(other).name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name


BOOL, FLOAT32, FLOAT64 = np.dtype(bool), np.dtype("float32"), np.dtype("float64")
INT32, INT64, UINT64 = np.dtype("int32"), np.dtype("int64"), np.dtype("uint64")
Kind = Any  # a number's type: NumPy's dtype for data, or else `int`, `Index` or `float`


def check(holds: Any, message: str, *values: Any) -> None:
    if holds is not True and not np.all(holds) and not probing.get():
        raise InvalidError(message.format(*values))


def is_number(value: Any) -> bool:
    """Also of a tensor, as the arithmetic is the same."""
    return isinstance(value, int | float | np.generic | np.ndarray)


def kind_of(value: Any) -> Kind:
    if isinstance(value, np.generic | np.ndarray):
        return value.dtype
    if isinstance(value, int) and not isinstance(value, Index | bool):
        return UINT64 if value > INT64_MAX else int
    if not is_number(value):
        raise InvalidError(f"expected a number, but this is a {type(value).__name__}")
    return BOOL if isinstance(value, bool) else Index if isinstance(value, Index) else float


def is_real(kind: Kind) -> bool:
    return kind is float or (isinstance(kind, np.dtype) and kind.kind not in "iub")


def is_exact(kind: Kind) -> bool:
    return kind is int or kind is Index


@cache
def limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _promote_real(real: Kind, other: Kind) -> Kind:
    if not isinstance(other, np.dtype):
        return real
    if real is float:
        return other if is_real(other) else FLOAT64
    if is_real(other):
        return FLOAT32 if real.itemsize == other.itemsize else max(real, other, key=_size)
    return max(real, {1: real, 2: FLOAT32}.get(other.itemsize, FLOAT64), key=_size)


_size = operator.attrgetter("itemsize")


def promote(a: Kind, b: Kind) -> Kind:
    if a is b:
        return a
    if a is BOOL or b is BOOL:
        other = b if a is BOOL else a
        return Index if other is int else other
    if is_real(a) or is_real(b):
        return _promote_real(a, b) if is_real(a) else _promote_real(b, a)
    if is_exact(a) and is_exact(b):
        return Index
    if is_exact(a) or is_exact(b):
        own, data = (a, b) if is_exact(a) else (b, a)
        return data if own is int or data.itemsize >= 4 else INT32
    if (both := np.promote_types(a, b)).kind == "f":
        raise InvalidError(f"no type holds both {a} and {b}; cast one side, as in `int64(...)`")
    return both


def _fits(value: Any, kind: Kind) -> bool:
    if type(value) is not int or not isinstance(kind, np.dtype) or is_real(kind):
        return True
    return limits(kind)[0] <= value <= limits(kind)[1]


def join(*values: Any) -> Kind:
    """The type that holds each of the numbers."""
    kind = kind_of(values[0])
    for value in values:
        kind = promote(kind, kind_of(value))
    for value in values:
        if not _fits(value, kind):
            kind = promote(kind, INT32 if _fits(value, INT32) else INT64)
    return kind


def _saturate(value: Any, low: int, high: int) -> int:
    real = float(value)
    return 0 if math.isnan(real) else low if real <= low else high if real >= high else int(real)


def cast(value: Any, kind: Kind) -> Any:
    """Wraps integers, and saturates floats that become integers."""
    if isinstance(value, list | tuple):
        return np.array([cast(item, kind) for item in value], kind)
    own = kind_of(value)
    if isinstance(value, np.ndarray) and value.ndim:
        if is_real(own) and not is_real(kind) and kind is not BOOL:
            return np.array([cast(v, kind) for v in value.flat], kind).reshape(value.shape)
        return value.astype(kind)
    if not isinstance(kind, np.dtype):
        return kind(
            _saturate(value, *limits(INT64)) if is_real(own) and kind is not float else value
        )
    if kind.kind not in "iu":
        return np.asarray(float(value) if isinstance(value, int) else value).astype(kind)[()]
    low, high = limits(kind)
    whole = _saturate(value, low, high) if is_real(own) else int(value)
    return kind.type((whole - low) % (high - low + 1) + low)


def convert(value: Any, kind: Kind) -> Any:
    """A cast that nobody wrote, so a literal must fit."""
    if not _fits(value, kind) and kind is not BOOL:
        raise InvalidError(f"{kind} cannot hold {value}; cast to a wider type first")
    return cast(value, kind)


def stored(kind: Kind) -> np.dtype[Any]:
    """The type of a tensor that is made of such numbers."""
    return INT64 if is_exact(kind) else FLOAT32 if kind is float else kind


def bounded(value: Any) -> Any:
    """An index may outgrow 64 bits only on its way into a mask or a cast."""
    if type(value) is Index and not -INT64_MAX - 1 <= value <= INT64_MAX:
        check(False, "this integer needs more than 64 bits; cast it to `uint64` to let it wrap")
    return value


def in_type(function: Callable[..., Any], kind: Kind, *values: Any) -> Any:
    """Applies a function of NumPy's to numbers that are brought to one type."""
    if kind is float:
        return float(function(*(np.float64(bounded(value)) for value in values)))
    result = function(*(convert(value, kind) for value in values))
    return result if isinstance(kind, np.dtype) else kind(result)


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "//": operator.floordiv, "%": operator.mod, "**": operator.pow, "@": operator.matmul,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<<": operator.lshift, ">>": operator.rshift,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip
_NEGATIVE = {
    "**": "an integer is raised to the negative power {}; make it a float",
    "<<": "a shift by {}; the count cannot be negative",
    ">>": "a shift by {}; the count cannot be negative",
}


def _beside(items: Any, tensor: np.ndarray) -> Any:
    """A list's literals take the type of the tensor beside it, if that holds them."""
    return cast(items, join(tensor, *np.array(items, object).flat))


def _operands(a: Any, b: Any) -> tuple[Any, Any]:
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return list(a), list(b)
    if isinstance(a, list | tuple) and isinstance(b, np.ndarray) and b.ndim:
        return _beside(a, b), b
    if isinstance(b, list | tuple) and isinstance(a, np.ndarray) and a.ndim:
        return a, _beside(b, a)
    return a, b


def _exactly(sign: str, a: int, b: int) -> Any:
    """Of two of Python's integers."""
    masks = sign == "%" and b > 0 and not b & (b - 1)
    if sign in ("//", "%", ">>") and not masks:
        bounded(a), bounded(b)
    result = OPERATORS[sign](int(a), int(b))
    if type(a) is int and type(b) is int:
        return result
    if (a if type(a) is int else b if type(b) is int else 0) - masks > INT64_MAX:
        return cast(result, UINT64)
    return Index(result)


def _power(a: Any, b: Any, kind: Kind) -> Any:
    if is_exact(kind):
        return Index(int(a) ** int(b))
    if not is_real(kind):  # the exponent need not fit the type
        return cast(np.power(cast(cast(a, kind), UINT64), cast(b, UINT64)), kind)
    if type(b) is int and 2 <= b <= 4:
        return in_type(lambda x: x * x * (1 if b == 2 else x if b == 3 else x * x), kind, a)
    return in_type(np.power, kind, a, b)


def binary(sign: str, a: Any, b: Any) -> Any:
    if sign in "+-*":  # the common cases, in which NumPy's rule is the language's
        if type(a) is type(b) and isinstance(a, np.number):
            return OPERATORS[sign](a, b)
        if isinstance(a, np.floating) and type(b) in (int, float):
            return OPERATORS[sign](a, b)
        if type(a) in (int, Index) and type(b) in (int, Index):
            return _exactly(sign, a, b)
    a, b = _operands(a, b)
    if not (is_number(a) and is_number(b)):
        return OPERATORS[sign](a, b)
    left, right = kind_of(a), kind_of(b)
    if not is_real(left) and not is_real(right):
        if sign == "**" and type(b) is int and b < 0 and isinstance(a, int):
            return in_type(np.power, float, a, b)
        if probing.get() and sign not in "+-*&|^" and not np.ndim(b):
            b = cast(1, right)  # any safe operand gives the type
        if sign in ("/", "//", "%"):
            check(b != 0, "division by zero")
        elif sign in _NEGATIVE:
            check(b >= 0, _NEGATIVE[sign], np.min(b))
        if sign == "/":
            is_data = any(isinstance(k, np.dtype) and k is not BOOL for k in (left, right))
            return in_type(np.divide, FLOAT64 if is_data else float, a, b)
        if isinstance(a, int) and isinstance(b, int) and not (left is right is BOOL):
            return _exactly(sign, a, b)
    kind = promote(left, right)
    if kind is BOOL and sign not in "&|^":
        kind = INT64 if np.ndim(a) or np.ndim(b) else Index
    elif is_exact(kind) and (np.ndim(a) or np.ndim(b)):
        kind = INT64
    elif kind is float and (np.ndim(a) or np.ndim(b)):
        kind = FLOAT32
    return _power(a, b, kind) if sign == "**" else in_type(OPERATORS[sign], kind, a, b)


def unary(function: Callable[[Any], Any], value: Any) -> Any:
    """`-`, `+`, `~` or `abs`."""
    kind = kind_of(value)
    if kind is BOOL and function is not operator.invert:
        kind = INT64 if np.ndim(value) else Index
    return function(value) if type(value) is int else in_type(function, kind, value)


def is_known(value: Any) -> bool:
    """Whether the compiler would know this when it reads the text."""
    return not isinstance(value, Index | np.generic | np.ndarray)


def compare(sign: str, a: Any, b: Any) -> Any:
    """Python's bool if the answer is known at compile time, and otherwise NumPy's."""
    a, b = _operands(a, b)
    function = OPERATORS[sign]
    if not (is_number(a) and is_number(b)) or (is_known(a) and is_known(b)):
        return function(a, b)
    if is_real(kind_of(a)) or is_real(kind_of(b)):
        kind = promote(kind_of(a), kind_of(b))
        a, b = cast(a, kind), cast(b, kind)
    else:  # NumPy compares any two integers exactly
        a, b = (int(bounded(v)) if isinstance(v, int) or not np.ndim(v) else v for v in (a, b))
    result = function(a, b)
    return np.bool_(result) if isinstance(result, bool) else result


def extreme(is_max: bool, a: Any, b: Any) -> Any:
    a, b = _operands(a, b)
    kind = join(a, b)
    has_index = Index in (type(a), type(b))
    if has_index and not is_real(kind) and kind is not UINT64:
        kind = INT64 if np.ndim(a) or np.ndim(b) else Index
    if is_exact(kind):
        return in_type(max if is_max else min, kind, a, b)
    return in_type(np.maximum if is_max else np.minimum, kind, a, b)


def real_kind(kind: Kind) -> Kind:
    """The type of `exp` and its like."""
    if is_real(kind):
        return kind
    return float if is_exact(kind) or kind is BOOL else _promote_real(FLOAT32, kind)


def either(value: Any, other: Any) -> Any:
    """`value` in the type of a choice between the two that is made at run time."""
    if not (is_number(value) and is_number(other)) or np.ndim(value) or np.ndim(other):
        return value
    kind = join(value, other)
    return cast(value, Index if kind is int else kind)
