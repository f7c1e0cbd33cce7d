"""A TenonCompiler. Each job gets a new one, so no option of one job reaches another."""

import ctypes
import sys
import weakref
from collections.abc import Callable
from typing import Any

from .._checks import encode
from ..errors import from_status
from .library import NoteCallback, TextCallback, library
from .nodes import Scope
from .worker import Worker


def _free(compiler: int, ir: ctypes.c_void_p) -> None:
    library().tenon_ir_free(ir)
    library().tenon_compiler_free(compiler)


class Compiler:
    """Owns the C compiler, the module that it has loaded if any, and all that those point to."""

    def __init__(self, hear: Callable[[str], object]) -> None:
        self.handle: int = library().tenon_compiler_new()
        if not self.handle:
            raise MemoryError
        self.ir = ctypes.c_void_p()
        weakref.finalize(self, _free, self.handle, self.ir).atexit = False
        handle, scope = self.handle, Scope(self)

        def interrupt() -> None:
            scope.close()
            library().tenon_compiler_interrupt(handle)

        # No callback refers to `self`, so it is freed as soon as it is dropped.
        self.scope, self.worker = scope, (worker := Worker(interrupt))
        self.passes: list[Any] = []  # those written in Python
        self.paths: set[str] = set()  # of its files in memory

        def on_text(_user: int, start: int, length: int) -> None:
            text = ctypes.string_at(start, length).decode(errors="backslashreplace")
            worker.ask(lambda: hear(text), None)

        def on_note(_user: int, note: bytes) -> None:
            text = note.decode(errors="backslashreplace")
            worker.ask(lambda: print(f"tenon: note: {text}", file=sys.stderr), None)

        self.kept: list[object] = [TextCallback(on_text), NoteCallback(on_note)]
        library().tenon_compiler_on_text(self.handle, self.kept[0], None)
        library().tenon_compiler_on_note(self.handle, self.kept[1], None)

    def check(self, status: int) -> None:
        if status:
            message = library().tenon_compiler_error(self.handle)
            raise from_status(status, message.decode(errors="backslashreplace"))

    def call(self, function: str, *arguments: object) -> None:
        """A function that returns at once, and takes the compiler first."""
        self.check(getattr(library(), function)(self.handle, *arguments))

    def run(self, function: str, *arguments: object) -> None:
        """A function that takes the compiler first, and may take long or call back."""
        # Should a second Ctrl-C end the wait, the worker still holds `self`.
        self.check(self.worker.run(lambda: getattr(library(), function)(self.handle, *arguments)))

    def run_on_module(self, function: str, argument: str) -> None:
        text = encode(argument)
        self.check(self.worker.run(lambda: getattr(library(), function)(self.ir, text)))

    def set(self, option: str, value: str) -> None:
        self.call("tenon_compiler_set", encode(option), encode(value))

    def add_file(self, path: str, contents: bytes) -> None:
        self.kept.append(contents)
        self.paths.add(path)
        self.call("tenon_compiler_add_file", encode(path), contents, len(contents))

    def fresh_path(self, wish: str) -> str:
        """Tells apart the entries of an artifact that have the same name in messages."""
        path, count = wish, 1
        while path in self.paths:
            count += 1
            path = f"{wish} ({count})"
        self.paths.add(path)
        return path
