"""Chooses and watches the compiler's passes, and adds passes that are written in Python.

@tenon.passes.graph_pass(after="apply-rewrites")
def fast_gelu(graph, info):
    info.rewrite('rewrite(Gelu(x), Gelu(x, approximate="tanh"))')

with tenon.PassContext(disabled_pass=["fuse"], passes=[fast_gelu]):
    model = tenon.compile("model.onnx")
"""

import io

from ._compiler.context import PassContext, compiler_for
from ._compiler.instruments import Instrument, PassTime, PassTiming, PrintIR
from ._compiler.user_passes import (
    Pass,
    PassInfo,
    Sequential,
    define_key,
    graph_pass,
    kernel_pass,
    module_pass,
)

__all__ = [
    "Instrument",
    "Pass",
    "PassContext",
    "PassInfo",
    "PassTime",
    "PassTiming",
    "PrintIR",
    "Sequential",
    "define_key",
    "describe",
    "graph_pass",
    "kernel_pass",
    "module_pass",
]


def describe() -> str:
    """The tables of `tenon opt --list-passes`, with the current context's passes and all keys."""
    log = io.StringIO()
    compiler_for({"log": log}).run("tenon_compiler_list_passes")
    return log.getvalue()
