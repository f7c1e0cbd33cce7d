"""`tenon compile`, `tenon inspect` and `tenon repack` as functions."""

import io
from collections.abc import Mapping
from typing import Any, Unpack

from ._compiler import Compiler
from ._files import Scratch
from ._flags import CompileFlags, ModelFlags, check_keywords, path_of
from ._library import EntrySource, encode
from .errors import ArgumentError, Error
from .ir import Source, prepare
from .model import Model

Entries = Source | Mapping[str, Source]


def _prepare_entries(models: Entries, flags: Mapping[str, Any]) -> tuple[Compiler, Any]:
    """A compiler, and its array of TenonEntrySource."""
    names: list[bytes | None] = [None]
    if isinstance(models, Mapping):
        if not all(isinstance(name, str) for name in models):
            raise ArgumentError(f"the names of entries are strings, not {list(models)}")
        names = [encode(name) for name in models]
    compiler, paths = prepare(models.values() if isinstance(models, Mapping) else [models], flags)
    entries = [EntrySource(name, encode(path)) for name, path in zip(names, paths, strict=True)]
    return compiler, (EntrySource * len(entries))(*entries)


def compile(model: Entries, **flags: Unpack[CompileFlags]) -> Model:
    """Compiles a model, or a dict of them as the entries of one artifact.

    A model is a path, an onnx.ModelProto or its bytes, an IR module, a script or a graph. The
    keywords are the flags of `tenon compile`; the current PassContext applies too. Without
    `output`, the files lie in a temporary folder for as long as the result lives.
    """
    check_keywords("compile", flags, CompileFlags)
    compiler, entries = _prepare_entries(model, flags)
    scratch = None if flags.get("output") is not None else Scratch()
    output = str(scratch.path / "model.so") if scratch else path_of("output", flags["output"])
    compiler.run("tenon_compiler_compile_entries", entries, len(entries), encode(output))
    return Model(output, flags.get("threads"), scratch=scratch)


def inspect(model: Source, *, values: bool = False, **flags: Unpack[ModelFlags]) -> str:
    """The report of `tenon inspect`. If the model is unsupported, it is a note on the error."""
    check_keywords("inspect", flags, ModelFlags)
    log = io.StringIO()
    compiler, (path,) = prepare([model], {**flags, "log": log})
    try:
        compiler.run("tenon_compiler_inspect", encode(path), bool(values))
    except Error as error:
        if log.getvalue():
            error.add_note(log.getvalue())
        raise
    return log.getvalue()
