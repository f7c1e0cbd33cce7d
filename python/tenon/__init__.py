"""Tenon, a deep-learning compiler.

model = tenon.load("model.so")
y = model(x)
"""

from . import _native, ir, language, passes, te
from ._compile import compile, inspect, repack
from ._script.schedule import Schedule
from ._script.script import Script, script
from ._verify import Layer, Verdict, verify
from .errors import (
    ArgumentError,
    Error,
    ExportError,
    InternalError,
    InvalidError,
    NotFoundError,
    UnsupportedError,
)
from .graph import Graph
from .language import *  # noqa: F403, so that a script can say `from tenon import parallel`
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
    "Graph",
    "InternalError",
    "InvalidError",
    "Layer",
    "Model",
    "Module",
    "NotFoundError",
    "PassContext",
    "Port",
    "Schedule",
    "Script",
    "Tensor",
    "UnsupportedError",
    "Verdict",
    "compile",
    "from_dlpack",
    "get_function",
    "inspect",
    "ir",
    "language",
    "list_functions",
    "load",
    "load_module",
    "passes",
    "register",
    "repack",
    "script",
    "te",
    "unregister",
    "verify",
]
__all__ += language.__all__
