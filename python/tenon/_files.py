"""The files of an artifact: a library, its header, and its weights if they are separate."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child leaves it to its parent
        shutil.rmtree(folder, ignore_errors=True)


class Scratch:
    """A temporary folder that goes with this object, or at exit."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="tenon-"))
        weakref.finalize(self, _remove, self.path, os.getpid())
