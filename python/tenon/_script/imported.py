"""`import_model`: a model that scripts and graphs call as a function."""

import os
from pathlib import Path
from typing import Any

from .._compiler.protobuf import is_model_proto, serialize
from ..errors import ArgumentError
from .text import caller, graph_among


class Imported:
    """A model in a file; or, if it has `contents`, one in memory that passes for such a file."""

    def __init__(self, path: Path, contents: bytes | None = None) -> None:
        self.path, self.contents = path, contents

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if not (graph := graph_among([*arguments, *named.values()])):
            raise ArgumentError(
                "an imported model is called from a script, or on a graph's values; "
                "`tenon.compile` gives one that runs on arrays"
            )
        return graph.call(self, *arguments, **named)

    def __repr__(self) -> str:
        return f"import_model({str(self.path)!r})"


def import_model(model: Any) -> Imported:
    """Takes a path to an .onnx or .tns file, an onnx.ModelProto, or an IR module."""
    if isinstance(model, str | os.PathLike):
        path = Path(model).absolute()
        if not path.is_file():
            raise caller().error(f"there is no file '{path}'")
        return Imported(path)
    if hasattr(type(model), "__tenon_ir__"):
        return Imported(Path("module.tns"), model.__tenon_ir__().text.encode())
    if is_model_proto(model):
        return Imported(Path("model.onnx"), serialize(model))
    raise ArgumentError(
        f"a model is a path, an onnx.ModelProto or an IR module, not {type(model).__name__}"
    )
