"""A two-layer bidirectional LSTM with seeded weights, at any length and batch."""

from pathlib import Path

import numpy as np

from .inputs import Arrays

STEPS, FEATURES, HIDDEN = 100, 128, 256


def frames(batch: int) -> Arrays:
    generator = np.random.default_rng(batch)
    return {"frames": generator.standard_normal((STEPS, batch, FEATURES), np.float32)}


def export_lstm(path: Path, inputs: Arrays) -> None:
    import torch

    torch.manual_seed(0)
    torch.onnx.export(
        torch.nn.LSTM(FEATURES, HIDDEN, num_layers=2, bidirectional=True).eval(),
        (torch.from_numpy(inputs["frames"]),),
        str(path),
        input_names=["frames"],
        output_names=["output", "hidden", "cell"],
        dynamic_axes={
            "frames": {0: "steps", 1: "batch"},
            "output": {0: "steps", 1: "batch"},
            "hidden": {1: "batch"},
            "cell": {1: "batch"},
        },
        dynamo=False,
    )
