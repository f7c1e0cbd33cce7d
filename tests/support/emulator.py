"""Runs the text of a script in Python itself, on NumPy arrays and scalars."""

import ast
import math
from collections.abc import Callable
from typing import Any

import numpy as np

TYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
TYPES += ["float16", "float32", "float64"]


def _cast(name: str) -> Callable[[Any], Any]:
    # NumPy's scalar constructors refuse a Python int that does not fit; `astype` wraps it.
    return lambda value: np.asarray(value).astype(name)[()]


def _zeros(shape: Any, dtype: Any = "float32", scope: str = "global") -> Any:
    return np.zeros(shape, dtype)


def _compute(shape: Any, function: Callable[..., Any]) -> Any:
    return np.array([function(*place) for place in np.ndindex(*shape)]).reshape(shape)


def _popcount(value: Any) -> Any:
    return type(value)((int(value) % 256 ** np.asarray(value).itemsize).bit_count())


NAMES: dict[str, Any] = {
    **{name: _cast(name) for name in TYPES},
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "tanh", "power", "round")},
    **dict.fromkeys(("parallel", "vectorize", "unroll", "const_range"), range),
    "bind": lambda thread, extent: range(extent),
    "output_tensor": _zeros,
    "allocate": _zeros,
    "compute": _compute,
    "popcount": _popcount,
    "erf": math.erf,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "ceil_div": lambda a, b: -(-a // b),
    "likely": bool,
    "inf": math.inf,
}


def emulate(text: str, inputs: dict[str, Any]) -> list[Any]:
    """Calls the last function with arrays by name, and returns its outputs.

    The names in its shapes are bound to the arrays' extents. A division by zero raises.
    """
    module = ast.parse("from __future__ import annotations\n" + text)
    entry = module.body[-1]
    assert isinstance(entry, ast.FunctionDef)
    names = dict(NAMES)
    for parameter in entry.args.args:
        if isinstance(parameter.annotation, ast.Subscript):
            shape = parameter.annotation.slice
            extents = shape.elts if isinstance(shape, ast.Tuple) else [shape]
            for extent, size in zip(extents, inputs[parameter.arg].shape, strict=True):
                if isinstance(extent, ast.Name):
                    names[extent.id] = size
    exec(compile(module, "<script>", "exec"), names)
    with np.errstate(all="ignore", divide="raise"):
        result = names[entry.name](**{name: array[()] for name, array in inputs.items()})
    return [np.asarray(o) for o in (result if isinstance(result, tuple) else [result])]
