"""Runs the text of a script in the Python package's emulator, for tests of the command."""

import importlib
import os
import sys
from pathlib import Path

import numpy as np

from . import ROOT

PACKAGES = Path(os.environ.get("TENON") or ROOT / "build/tenon").resolve().with_name("python")


def emulate(text, inputs):
    """Calls the last function with arrays by name, and gives a list of its outputs."""
    if str(PACKAGES) not in sys.path:  # not at import: a build with sanitizers has no package
        sys.path.insert(0, str(PACKAGES))
    outputs = importlib.import_module("tenon").script(text).emulate(**inputs)
    return [outputs] if isinstance(outputs, np.ndarray) else list(outputs)
