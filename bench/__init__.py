"""Measures Tenon beside its peers. `python -m bench --help` lists the options."""

import os
import sys

# Nothing that the benchmark imports may report its use. OpenVINO's converter does so on being
# imported; the package does without it, and its runtime reads ONNX itself.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

# Of an output's error, relative to its largest value.
TOLERANCE = 1e-4


class BenchError(Exception):
    """A measurement could not be made, or would have been of a wrong result."""
