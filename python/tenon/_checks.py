"""Checks of what users pass, so that a wrong argument raises a tenon.Error that names it."""

import operator
import os
import reprlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .errors import ArgumentError, InvalidError

StrPath = str | os.PathLike[str]


def encode(text: str) -> bytes:
    """A C string. Bytes that are not UTF-8, in a path or a model's name, survive both ways."""
    try:
        if "\0" not in text:
            return text.encode(errors="surrogateescape")
    except UnicodeError:
        pass
    raise InvalidError(
        f"{reprlib.repr(text)} holds a NUL or a lone surrogate, which Tenon cannot take"
    )


def name_of(name: object) -> str:
    """A string that C can take as UTF-8."""
    if not isinstance(name, str):
        raise ArgumentError(f"a name must be a str, not {type(name).__name__}")
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in name):
        raise InvalidError(f"the name {name!r} has a NUL or a lone surrogate in it")
    return name


def path_of(what: str, path: Any) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise ArgumentError(f"{what} must be a str or a Path, not {type(path).__name__}")
    encode(text := os.fsdecode(path))
    return text


def as_path(path: StrPath) -> Path:
    return Path(path_of("a path", path))


def count_of(what: str, number: Any, bits: int = 31) -> int:
    if not hasattr(number, "__index__"):
        raise ArgumentError(f"{what} must be an int, not {type(number).__name__}")
    if not 0 <= number < 2**bits:
        raise InvalidError(f"{what} must be from 0 to 2**{bits} - 1, not {number}")
    return operator.index(number)


def function_of(what: str, function: object) -> Callable[..., Any]:
    if not callable(function):
        raise ArgumentError(f"{what} must be a function, not {type(function).__name__}")
    return function


def refuse_masked(value: object) -> None:
    is_subclass = isinstance(value, np.ndarray) and type(value) is not np.ndarray
    if is_subclass and isinstance(value, np.ma.MaskedArray):  # naming `np.ma` imports it
        raise ArgumentError("a masked array would lose its mask; pass its filled(value)")


def several(given: Any) -> list[Any]:
    """Where one thing may stand for a list of one."""
    return list(given) if isinstance(given, list | tuple) else [given]
