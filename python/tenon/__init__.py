"""Tenon, a deep-learning compiler.

model = tenon.load("model.so")
y = model(x)
"""

from .errors import (
    ArgumentError,
    Error,
    InternalError,
    InvalidError,
    NotFoundError,
    UnsupportedError,
)
from .model import Model, Port, load

__all__ = [
    "ArgumentError",
    "Error",
    "InternalError",
    "InvalidError",
    "Model",
    "NotFoundError",
    "Port",
    "UnsupportedError",
    "load",
]
