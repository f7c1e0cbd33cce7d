"""Tenon, a deep-learning compiler.

model = tenon.load("model.so")
y = model(x)
"""

from . import ir, passes
from ._compile import compile, inspect
from .errors import (
    ArgumentError,
    Error,
    InternalError,
    InvalidError,
    NotFoundError,
    UnsupportedError,
)
from .model import Model, Port, load
from .passes import PassContext

__all__ = [
    "ArgumentError",
    "Error",
    "InternalError",
    "InvalidError",
    "Model",
    "NotFoundError",
    "PassContext",
    "Port",
    "UnsupportedError",
    "compile",
    "inspect",
    "ir",
    "load",
    "passes",
]
