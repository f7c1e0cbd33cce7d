"""The files of an artifact: a library, its header, and its weights if they are separate."""

import contextlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, Self

from ..errors import InvalidError


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child leaves it to its parent
        shutil.rmtree(folder, ignore_errors=True)


class Scratch:
    """A temporary folder that goes with this object, or at exit."""

    def __init__(self) -> None:
        try:
            self.path = Path(tempfile.mkdtemp(prefix="tenon-"))
        except OSError as error:
            raise InvalidError(f"cannot make a temporary folder: {error}") from error
        weakref.finalize(self, _remove, self.path, os.getpid())


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class Files:
    """Remembers which files a model was loaded from, so that a copy is never of another model."""

    def __init__(self, library: Path, weights: Path | None, scratch: Scratch | None) -> None:
        library, weights = library.absolute(), weights and weights.absolute()
        self.library, self.weights, self.scratch = library, weights, scratch
        self.suffix = ".a" if library.suffix == ".a" else ".so"
        paths = {
            ".h": library.parent / f"{library.stem}.h",
            ".weights": weights or library.parent / f"{library.stem}.weights",
            self.suffix: library,
        }
        self.found: dict[str, tuple[Path, tuple[int, ...]]] = {}  # by suffix, the library last
        for suffix, path in paths.items():
            with contextlib.suppress(OSError):  # if it is needed, the loader says so
                self.found[suffix] = path, _identity(path.stat())

    @classmethod
    def write(cls, contents: Mapping[str, bytes], names_weights: bool) -> Self:
        """Puts what `read` gave in a temporary folder."""
        scratch = Scratch()
        paths = {scratch.path / f"model{suffix}": data for suffix, data in contents.items()}
        try:
            for path, data in paths.items():
                path.write_bytes(data)
        except OSError as error:
            raise InvalidError(f"cannot write to '{scratch.path}': {error.strerror}") from error
        library = [*paths][-1]
        return cls(library, library.with_suffix(".weights") if names_weights else None, scratch)

    @contextlib.contextmanager
    def _open(self, suffix: str) -> Iterator[BinaryIO]:
        path, identity = self.found[suffix]
        with contextlib.ExitStack() as stack:
            try:
                file = stack.enter_context(path.open("rb"))
            except OSError as error:
                raise InvalidError(f"cannot read '{path}' again: {error.strerror}") from error
            if _identity(os.fstat(file.fileno())) != identity:
                raise InvalidError(f"'{path}' has been replaced since the model was loaded from it")
            yield file

    def read(self) -> dict[str, bytes]:
        """Each file's contents, by suffix."""
        contents = {}
        for suffix in self.found:
            with self._open(suffix) as file:
                contents[suffix] = file.read()
        return contents

    def save(self, library: Path) -> None:
        if library.suffix != self.suffix:
            raise InvalidError(f"cannot save to '{library}': the name must end in {self.suffix}")
        targets = {suffix: library.with_suffix(suffix) for suffix in self.found}
        for target in targets.values():
            if target.is_dir():
                raise InvalidError(f"cannot save to '{target}': it is a folder")
        try:
            self._replace(targets)
        except OSError as error:
            raise InvalidError(f"cannot save to '{library}': {error.strerror}") from error

    def _replace(self, targets: Mapping[str, Path]) -> None:
        """Nothing is renamed until everything is written. Whoever has the old files keeps them."""
        parent = targets[self.suffix].parent
        with tempfile.TemporaryDirectory(prefix=".tenon-", dir=parent) as folder:
            for suffix, target in targets.items():
                mode = 0o777 if suffix == ".so" else 0o666
                created = os.open(Path(folder, target.name), os.O_WRONLY | os.O_CREAT, mode)
                with os.fdopen(created, "wb") as copy, self._open(suffix) as original:
                    shutil.copyfileobj(original, copy)
            for suffix, target in targets.items():
                source = self.found[suffix][0]
                if source.parent.resolve() / source.name != parent.resolve() / target.name:
                    Path(folder, target.name).replace(target)
