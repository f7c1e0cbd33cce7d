"""Indexing, loops and choices as an emulated script does them. translate.py writes the calls."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import numpy as np

from ..errors import InvalidError
from . import numbers
from .numbers import DType, Index, TensorType, binary, cast, check, is_known, probing


def as_integer(value: Any) -> int:
    if numbers.is_real(numbers.kind_of(value)) or (isinstance(value, np.ndarray) and value.ndim):
        raise InvalidError(f"expected an integer, but this is {value}; use `//` or `int(...)`")
    return int(numbers.bounded(value))


def zeros(shape: Any, dtype: Any) -> Any:
    extents = [as_integer(e) for e in (shape if isinstance(shape, list | tuple) else [shape])]
    check(min(extents, default=0) >= 0, "an extent cannot be negative, as in {}", extents)
    return np.zeros([max(extent, 0) for extent in extents], DType.of(dtype).dtype)


class Range:
    """What a loop runs over at run time. A loop over a list is unrolled instead."""

    def __init__(self, *bounds: Any) -> None:
        check(len(bounds) < 3 or bounds[2] != 0, "the step of a range cannot be 0")
        self.items: Any = range(*map(as_integer, bounds))

    @classmethod
    def over(cls, items: list[Any]) -> Self:
        made = cls(0)
        made.items = items
        return made

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        yield from map(Index, self.items) if isinstance(self.items, range) else self.items


class Region:
    """A `for` over `value`, or an `if` on it. It `runs` unless the compiler would resolve it."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.runs = isinstance(value, Range) or not is_known(value)

    def __iter__(self) -> Any:
        return iter(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)


ALWAYS = Region(np.True_)  # a `while`


def vary(value: Any, region: Region) -> Any:
    """What a loop or a branch may change is no literal."""
    return numbers.either(value, value) if region.runs else value


def settle(value: Any, before: Any = None, *regions: Region) -> Any:
    """A name's new value. If it varies at run time, its type holds the earlier values too."""
    if any(region.runs for region in regions) and type(value) is not type(before):
        return numbers.either(value, before)
    return numbers.bounded(value)


def declare(value: Any, annotation: Any) -> Any:
    """`name: annotation = value`."""
    if isinstance(annotation, TensorType):
        made = zeros(annotation.shape, annotation.dtype)
        if isinstance(value, bytes):
            value = np.frombuffer(value, made.dtype)
        value = numbers.convert(value, made.dtype)
        made[...] = value.reshape(made.shape) if value.size == made.size else value
        return made
    is_type = DType.names_one(annotation)
    return numbers.convert(value, DType.of(annotation).dtype) if is_type else annotation(value)


class Generator:
    """A generator expression. `make` gives it, and passes what each `for` runs over to `seen`."""

    def __init__(self, make: Callable[[Callable[[Any], Any]], Iterable[Any]]) -> None:
        self.make = make
        self.runs = False

    def __iter__(self) -> Iterator[Any]:
        return iter(self.make(self._seen))

    def _seen(self, items: Any) -> Any:
        self.runs |= Region(items).runs
        if probing.get() and isinstance(items, Range) and isinstance(items.items, range):
            return [Index(0)]
        return (
            np.zeros((1, *items.shape[1:]), items.dtype)
            if probing.get() and isinstance(items, np.ndarray)
            else items
        )

    def typical(self) -> Any:
        """A number of the terms' type, although there may be no term."""
        return self.probe(lambda: next(iter(self)), 0)

    @staticmethod
    def probe(evaluate: Callable[[], Any], otherwise: Any = None) -> Any:
        """Evaluates what does not run, for its type; unless that needs a call that has effects."""
        token = probing.set(True)
        try:
            return evaluate()
        except Exception:  # what does not run cannot fail
            return otherwise
        finally:
            probing.reset(token)


def kept(condition: Any) -> bool:
    """The `if` of a generator."""
    return bool(condition) or (probing.get() and not is_known(condition))


def unrolled(items: Any) -> Any:
    """What a list comprehension runs over."""
    return items.items if isinstance(items, Range) else items


def choose(condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    taken, other = (then, otherwise) if condition else (otherwise, then)
    return taken() if is_known(condition) else numbers.either(taken(), Generator.probe(other))


def both(a: Any, b: Callable[[], Any]) -> Any:
    return choose(a, b, lambda: a)


def one_of(a: Any, b: Callable[[], Any]) -> Any:
    return choose(a, lambda: a, b)


def truth(value: Any) -> Any:
    return bool(value) if is_known(value) else np.bool_(bool(value))


def negate(value: Any) -> Any:
    return not value if is_known(value) else np.logical_not(value)


def contains(items: Any, value: Any) -> Any:
    tests = [numbers.compare("==", value, item) for item in items]
    return any(tests) if is_known(value) else np.bool_(any(tests))


def _position(index: Any, extent: int, name: str) -> Any:
    if isinstance(index, list) or (isinstance(index, np.ndarray) and index.ndim):
        for each in np.ravel(index):
            _position(each, extent, name)
        return index
    position = int(index) if isinstance(index, int) else as_integer(index)
    if not -extent <= position < extent:
        raise InvalidError(f"index {position} is out of range for `{name}`, of size {extent}")
    return position


def _key(tensor: np.ndarray, key: Any, name: str) -> tuple[Any, ...]:
    indices = key if type(key) is tuple else (key,)
    if len(indices) == tensor.ndim:
        for index, extent in zip(indices, tensor.shape, strict=True):
            if type(index) not in (Index, int) or not -extent <= index < extent:
                break
        else:
            return indices  # the common case
    spent = len([index for index in indices if index is not None and index is not ...])
    if spent > tensor.ndim:
        raise InvalidError(f"`{name}` has rank {tensor.ndim}, but here are {spent} indices")
    checked, axis = [], 0
    for index in indices:
        is_plain = index is None or index is ... or type(index) is slice
        checked.append(index if is_plain else _position(index, tensor.shape[axis], name))
        axis += tensor.ndim - spent if index is ... else index is not None
    return tuple(checked)


def store(tensor: Any, key: Any, value: Any, name: str) -> None:
    if not isinstance(tensor, np.ndarray) or not tensor.flags.writeable:
        raise InvalidError(f"`{name}` is an input, a constant or a list, so it cannot be written")
    is_ready = type(value) is tensor.dtype.type
    tensor[key] = value if is_ready else numbers.convert(value, tensor.dtype)


class Subscripted:
    """Stands for `value`, which the text calls `name`, before square brackets."""

    __slots__ = ("name", "value")

    def __init__(self, value: Any, name: str) -> None:
        self.value, self.name = value, name

    def __getitem__(self, key: Any) -> Any:
        value = self.value
        if isinstance(value, np.ndarray):
            if probing.get():  # any element will do
                value = np.broadcast_to(cast(0, value.dtype), [e or 1 for e in value.shape])
                indices = key if type(key) is tuple else (key,)
                key = tuple(0 if numbers.is_number(i) and not np.ndim(i) else i for i in indices)
            return value[_key(value, key, self.name)]
        if DType.names_one(value):
            return DType.of(value)[key]
        if not isinstance(value, list | tuple) or not numbers.is_number(key):
            return value[key]
        item = value[
            0 if probing.get() and not is_known(key) else _position(key, len(value), self.name)
        ]
        if is_known(key) or not numbers.is_number(item) or np.ndim(item):
            return item
        kind = numbers.join(*value)
        return cast(item, Index if kind is int else kind)

    def __setitem__(self, key: Any, value: Any) -> None:
        tensor = self.value
        key = _key(tensor, key, self.name) if isinstance(tensor, np.ndarray) else key
        store(tensor, key, value, self.name)


class Element:
    """The left of `y[i] += v`, or what `atomic_add` changes."""

    __slots__ = ("key", "name", "tensor", "value")

    def __init__(self, tensor: Any, key: Any, name: str) -> None:
        self.tensor, self.name = tensor, name
        self.key = _key(tensor, key, name) if isinstance(tensor, np.ndarray) else key
        self.value = tensor[self.key]

    def update(self, sign: str, operand: Any) -> None:
        store(self.tensor, self.key, binary(sign, self.value, operand), self.name)


def update(sign: str, value: Any, operand: Any, name: str) -> Any:
    """`name += operand` in a script, where it stores to a tensor's elements."""
    if not isinstance(value, np.ndarray) or not (value.ndim or value.flags.writeable):
        return binary(sign, value, operand)
    store(value, ..., binary(sign, value, operand), name)
    return value


def attribute(value: Any, name: str) -> Any:
    if not numbers.is_number(value):
        return getattr(value, name)
    if name == "dtype":
        return DType.of(numbers.stored(numbers.kind_of(value)))
    if name == "astype":
        return Cast(value)
    found = getattr(np.asarray(value), name)
    return (
        tuple(map(Index, found)) if name == "shape" else Index(found) if name == "size" else found
    )


class Cast:
    """`value.astype`."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self, dtype: Any) -> Any:
        return DType.of(dtype)(self.value)
