"""What the cases of tests/operators leave out of the recurrent layers: open sizes, and bad data."""

import numpy as np
import pytest

from support import assert_close, assert_outputs_close, node, random_array, run_onnxruntime
from support.subgraphs import unchecked_model

WIDTH, HIDDEN = 8, 128
SIZES = {"x": ("float32", ["steps", "batch", WIDTH]), "lengths": ("int32", ["batch"])}


def lstm(**attributes):
    weights = {
        "w": random_array(1, 4 * HIDDEN, WIDTH),
        "r": random_array(1, 4 * HIDDEN, HIDDEN) / 9,
    }
    attributes = {"hidden_size": HIDDEN, "direction": "reverse"} | attributes
    layer = node("LSTM", ["x", "w", "r", "", "lengths"], "y h c", name="layer", **attributes)
    return unchecked_model([layer], SIZES, "y h c", weights)


def test_any_length_and_batch(tenon):
    model = lstm()
    artifact = tenon.compile(model, "--weights", "separate")
    # The step has a variant for one row, which reads the same packing.
    assert artifact.with_suffix(".weights").stat().st_size < 1.2 * 4 * HIDDEN * HIDDEN * 4
    for steps, lengths in [(4, [4]), (3, [3, 1, 2, 3, 0, 3, 2, 1, 3])]:
        inputs = {"x": random_array(steps, len(lengths), WIDTH), "lengths": np.int32(lengths)}
        one, two = (tenon.run(artifact, inputs, "--threads", n) for n in (1, 2))
        assert_outputs_close(one, run_onnxruntime(model, inputs), 1e-4)
        np.testing.assert_array_equal(one["y"], two["y"])
    outputs = tenon.run(artifact, {"x": random_array(0, 2, WIDTH), "lengths": np.int32([0, 0])})
    assert outputs["y"].shape == (0, 1, 2, HIDDEN)
    assert_close(outputs["h"], np.zeros((1, 2, HIDDEN), np.float32))
    inputs = tenon.save_inputs({"x": random_array(2, 1, WIDTH), "lengths": np.int32([3])})
    message = tenon.error("run", artifact, "--inputs", inputs)
    assert "node 'layer' (LSTM): 'sequence_lens' holds 3" in message


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"hidden_size": 5}, "'W' has size 512 on axis 1; it must be 20"),
        ({"activations": ["Tanh"]}, "'activations' has 1 names; it needs 3"),
        ({"activations": ["Tanh", "Swish", "Tanh"]}, "the activation Swish"),
    ],
)
def test_what_is_refused(tenon, attributes, message):
    assert message in tenon.error("opt", tenon.save(lstm(**attributes)))
