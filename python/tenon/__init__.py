"""Tenon, a deep-learning compiler.

model = tenon.load("model.so")
y = model(x)
"""

from . import _native, ir, passes
from ._compile import compile, inspect
from .errors import (
    ArgumentError,
    Error,
    ExportError,
    InternalError,
    InvalidError,
    NotFoundError,
    UnsupportedError,
)
from .model import CallProfile, Model, Port, load
from .passes import PassContext
from .runtime import (
    DataType,
    Device,
    Function,
    Module,
    Tensor,
    from_dlpack,
    get_function,
    list_functions,
    load_module,
    register,
    unregister,
)

__version__ = _native.VERSION

__all__ = [
    "ArgumentError",
    "CallProfile",
    "DataType",
    "Device",
    "Error",
    "ExportError",
    "Function",
    "InternalError",
    "InvalidError",
    "Model",
    "Module",
    "NotFoundError",
    "PassContext",
    "Port",
    "Tensor",
    "UnsupportedError",
    "compile",
    "from_dlpack",
    "get_function",
    "inspect",
    "ir",
    "list_functions",
    "load",
    "load_module",
    "passes",
    "register",
    "unregister",
]
