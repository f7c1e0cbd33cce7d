"""What the Python tests share: building small ONNX models, running Tenon, comparing results.

def test_relu(tenon):
    inputs = {"x": random_array(3, 67)}
    model = make_model([node("Relu", "x", "y")], inputs, ["y"])
    tenon.check(model, inputs)             # compiles, runs, and compares with ONNX Runtime
"""

from pathlib import Path

from .command import Tenon, run_program
from .models import make_model, node, random_array
from .reference import assert_close, assert_outputs_close, run_onnxruntime

ROOT = Path(__file__).resolve().parents[2]

__all__ = [
    "ROOT",
    "Tenon",
    "assert_close",
    "assert_outputs_close",
    "make_model",
    "node",
    "random_array",
    "run_onnxruntime",
    "run_program",
]
