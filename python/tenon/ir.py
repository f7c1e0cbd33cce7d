"""Modules of IR: read them, look at their nodes, run passes on them, and save them.

module = tenon.ir.load("model.onnx").run("simplify-graph")
print([call.name for call in module.walk("operator")])
model = tenon.compile(module)
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from ctypes import byref
from typing import Any, Protocol, TypeAlias, Unpack

from ._checks import StrPath, encode, path_of
from ._compiler.compiler import Compiler
from ._compiler.context import PassContext, compiler_for
from ._compiler.flags import ModelFlags, PassFlags, Steps, check_keywords
from ._compiler.library import library
from ._compiler.nodes import Node, value_of
from ._compiler.protobuf import is_model_proto, serialize
from ._compiler.user_passes import Pass, Step, in_order, step_names, steps_of
from .errors import ArgumentError

__all__ = ["Module", "Node", "Source", "SupportsIr", "load", "parse"]


class SupportsIr(Protocol):
    """Whatever can give its IR can be compiled: a script, a schedule, a graph."""

    def __tenon_ir__(self) -> "Module": ...


class _Message(Protocol):
    """An onnx.ModelProto, without importing onnx."""

    def SerializeToString(self) -> bytes: ...


Source: TypeAlias = StrPath | bytes | bytearray | memoryview | _Message | SupportsIr


class Module:
    """Graphs, kernels and constants, at some point of the pipeline. A module never changes.

    The fields of its root node, such as `graphs` and `kernels`, are its attributes too.
    """

    def __init__(self, compiler: Compiler, name: str, written: "_Text | None" = None) -> None:
        self._compiler, self._name, self._written = compiler, name, written
        compiler.scope.readable = True
        with compiler.scope:
            self.root: Node = value_of(library().tenon_ir_root(compiler.ir), compiler.scope)
        # Whoever takes it onward must know the Python pass that its heading names.
        heading = [self.root.after] if self.root.after else []
        self._passed = [p for p in in_order(heading, compiler.passes) if isinstance(p, Pass)]

    @property
    def text(self) -> str:
        """What `tenon opt` prints, and `parse` reads."""
        return self.root.text

    def walk(self, *kinds: str) -> Iterator[Node]:
        """Every node, parents first; or only those of the given kinds."""
        return self.root.walk(*kinds)

    def run(self, *passes: Steps, **flags: Unpack[PassFlags]) -> "Module":
        """The module after these passes or stages, each preceded by those that it needs."""
        check_keywords("Module.run", flags, PassFlags)
        steps = [step for given in passes for step in steps_of("Module.run", given)]
        compiler, name = _open(self, flags, steps)
        compiler.run_on_module("tenon_ir_run", ",".join(step_names(steps)))
        return Module(compiler, name)

    def save(self, path: StrPath) -> None:
        """Writes a .tns file. Large constants go in a file beside it, named after its contents."""
        with PassContext():
            compiler, _ = _open(Module(self._compiler, self._name), {})
        compiler.run_on_module("tenon_ir_save", path_of("save", path))

    def __tenon_ir__(self) -> "Module":
        return self

    def _alias(self) -> str:
        """A name for its text, which must not hide the file that its constants lie in."""
        return f"<module {self._name.rpartition('/')[2]}>"

    def _give_to(self, compiler: Compiler) -> str:
        if self._written:
            return self._written.give_to(compiler)
        path = compiler.fresh_path(self._alias())
        compiler.kept.append(self._compiler)
        with self._compiler.scope:
            compiler.call("tenon_compiler_add_ir", encode(path), self._compiler.ir)
        return path

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "root":
            raise AttributeError(name)
        return getattr(self.root, name)

    def __deepcopy__(self, memo: object) -> "Module":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return parse, (self.text, self._alias())

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        place = f" after {self.root.after}" if self.root.after else ""
        return f"<tenon.ir.Module of {self._name}{place}>"


class _Text:
    """Text as it was written. A script's meaning can depend on the target, the level and the sizes,
    and its messages name its lines, so each job reads it anew."""

    def __init__(self, name: str, text: str, files: Mapping[str, Any]) -> None:
        self.name, self.text = name, encode(text)
        self.files = {path: _bytes_of(contents) for path, contents in files.items()}

    def give_to(self, compiler: Compiler) -> str:
        folder, slash, base = self.name.rpartition("/")
        beside = folder + slash
        while any(beside + name in compiler.paths for name in self.files):
            beside += "./"  # the same place, but not the files of another entry
        for name, contents in self.files.items():
            compiler.add_file(beside + name, contents)
        path = compiler.fresh_path(beside + base)
        compiler.call("tenon_compiler_add_text", encode(path), self.text)
        return path


def _bytes_of(contents: Any) -> bytes:
    """Copies whatever could change while the compiler still points into it."""
    try:
        return contents if isinstance(contents, bytes) else memoryview(contents).tobytes()
    except TypeError:
        raise ArgumentError(f"expected bytes or a buffer, not {type(contents).__name__}") from None


def _give(compiler: Compiler, model: object, flags: Mapping[str, Any]) -> str:
    """The path by which the compiler will find the model."""
    if isinstance(model, str | os.PathLike):
        return os.fsdecode(model)
    if isinstance(model, Module):
        return model._give_to(compiler)
    if isinstance(model, _Text):
        return model.give_to(compiler)
    if isinstance(model, bytes | bytearray | memoryview):
        name, contents = "<bytes>", _bytes_of(model)
    elif is_model_proto(model):
        name, contents = "<ModelProto>", serialize(model)
    else:
        raise ArgumentError(
            "a model is a path, an onnx.ModelProto or its bytes, an IR module, a script or a "
            f"graph, not {type(model).__name__}"
        )
    folder = flags.get("base_dir")
    path = compiler.fresh_path(f"{path_of('base_dir', folder)}/{name}" if folder else name)
    compiler.add_file(path, contents)
    return path


def prepare(
    models: Iterable[object], flags: Mapping[str, Any], steps: Iterable[Step] = ()
) -> tuple[Compiler, list[str]]:
    """A compiler for these models, and the paths by which it knows them."""
    given = [m.__tenon_ir__() if hasattr(type(m), "__tenon_ir__") else m for m in models]  # type: ignore[attr-defined]
    passed = [each for model in given if isinstance(model, Module) for each in model._passed]
    compiler = compiler_for(flags, steps, passed)
    return compiler, [_give(compiler, model, flags) for model in given]


def _open(
    model: object, flags: Mapping[str, Any], steps: Iterable[Step] = ()
) -> tuple[Compiler, str]:
    compiler, (path,) = prepare([model], flags, steps)
    compiler.run("tenon_ir_load", encode(path), byref(compiler.ir))
    return compiler, model._name if isinstance(model, Module) else path


def load(model: Source, **flags: Unpack[ModelFlags]) -> Module:
    """Reads anything that `tenon.compile` takes as one model, and runs no pass."""
    check_keywords("load", flags, ModelFlags)
    return Module(*_open(model, flags))


def parse(
    text: str,
    name: str = "<text>",
    *,
    files: Mapping[str, Any] | None = None,
    **flags: Unpack[ModelFlags],
) -> Module:
    """Reads a script or IR text, as if from the file `name`. `files` are the contents, as bytes or
    buffers, of files that the text names by relative paths, and that need not exist."""
    check_keywords("parse", flags, ModelFlags)
    if not isinstance(text, str):
        raise ArgumentError(f"parse takes text, not {type(text).__name__}; `load` reads a file")
    if not isinstance(files, Mapping | None):
        raise ArgumentError(f"files takes a dict from paths to bytes, not {type(files).__name__}")
    written = _Text(path_of("name", name), text, files or {})
    adjusted = any(flags.get(keyword) for keyword in ("input_shapes", "dim", "include"))
    return Module(*_open(written, flags), None if adjusted else written)
