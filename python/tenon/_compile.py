"""`tenon compile`, `tenon inspect` and `tenon repack` as functions."""

import io
import os
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Unpack

from ._checks import StrPath, as_path, encode, path_of
from ._compiler.compiler import Compiler
from ._compiler.context import compiler_for
from ._compiler.flags import ArtifactFlags, CompileFlags, ModelFlags, check_keywords
from ._compiler.library import EntrySource
from ._runtime.device import Device
from ._runtime.files import Files, Scratch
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
    if (device := flags.get("device")) is not None:
        flags["device"] = device = Device(device)
        if device.kind != "cpu" and flags.get("target") is None:
            flags["target"] = device.kind
    compiler, entries = _prepare_entries(model, flags)
    threads, scratch = thread_count(flags.get("threads")), None
    if flags.get("output") is not None:
        output = path_of("output", flags["output"])
    elif flags.get("output_format") == "source":
        raise ArgumentError("output_format='source' needs a folder, as in output='model_c'")
    else:
        scratch = Scratch()
        output = str(scratch.path / "model.so")
    try:
        compiler.run("tenon_compiler_compile_entries", entries, len(entries), encode(output))
    except BaseException:
        del scratch  # or the traceback would keep the folder
        raise
    return _loaded(output, threads, scratch, flags)


def thread_count(threads: object) -> int | None:
    if threads is None or (isinstance(threads, Integral) and 1 <= int(threads) < 2**31):
        return None if threads is None else int(threads)
    raise ArgumentError(f"threads takes a whole number from 1, not {threads!r}")


def _loaded(path: str, threads: int | None, scratch: Scratch | None, flags: CompileFlags) -> Model:
    """What is meant for another machine, or to be linked, fails only if it is run."""
    model = Model._lazy(Files(as_path(path), None, scratch), threads, flags.get("device"))
    try:
        model._artifact.outline()
    except Error:
        foreign = any(map(flags.get, ("target", "cross_compiler", "cross_compiler_options")))
        if not (foreign or path.endswith(".a") or flags.get("output_format") == "source"):
            raise
    return model


def _artifact_path(given: object) -> str | None:
    if isinstance(given, Model):
        return os.fspath(given._artifact.files().library)
    path = os.fsdecode(given) if isinstance(given, str | os.PathLike) else ""
    return path if path.endswith((".so", ".a")) else None


def inspect(
    model: Source | Model,
    *,
    values: bool = False,
    threads: int | None = None,
    **flags: Unpack[ModelFlags],
) -> str:
    """The report of `tenon inspect`, for a model or for what was compiled of it.

    If the model is unsupported, what can be said of it is a note on the error.
    """
    artifact, log = _artifact_path(model), io.StringIO()
    if artifact:
        check_keywords("inspect of a compiled model", flags, ArtifactFlags)
        arguments = encode(artifact), thread_count(threads) or 1, bool(values)
        compiler_for({**flags, "log": log}).run("tenon_compiler_inspect_artifact", *arguments)
        return log.getvalue()
    check_keywords("inspect", flags, ModelFlags)
    if threads is not None:
        raise ArgumentError("threads is for a compiled model; compile this one first")
    compiler, (path,) = prepare([model], {**flags, "log": log})
    try:
        compiler.run("tenon_compiler_inspect", encode(path), bool(values))
    except Error as error:
        if log.getvalue():
            error.add_note(log.getvalue())
        raise
    return log.getvalue()


def repack(
    artifact: StrPath | Model, model: Entries, output: StrPath, *, base_dir: StrPath | None = None
) -> None:
    """Writes the weights of a retrained model, or of a dict of entries, for an artifact that was
    compiled with weights="separate". That needs no C compiler.

    The options are those that the artifact records. Python passes must be in the current
    PassContext as they were then.
    """
    library = _artifact_path(artifact) or path_of("artifact", artifact)
    compiler, entries = _prepare_entries(model, {"base_dir": base_dir})
    target = encode(path_of("output", output))
    compiler.run("tenon_compiler_repack", encode(library), entries, len(entries), target)
