"""The Attention operator at sizes that fill tiles, with symbolic lengths."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from support import assert_outputs_close
from support.models import make_model, node

SHAPES = {
    "q": ["batch", "seq", 6 * 24],
    "k": ["batch", "seq", 2 * 24],
    "v": ["batch", "seq", 2 * 40],
    "mask": ["batch", 1, "seq", "total"],
    "past_k": ["batch", 2, "past", 24],
    "past_v": ["batch", 2, "past", 40],
}
OUTPUTS = ["y", "present_k", "present_v"]


def decoder_attention(**attributes):
    step = node("Attention", list(SHAPES), OUTPUTS, is_causal=1, **attributes)
    inputs = {name: (np.dtype(np.float32), shape) for name, shape in SHAPES.items()}
    return make_model([step], inputs, OUTPUTS, opset=23)


def test_grouped_heads_with_a_cache_and_masks(tenon):
    model = decoder_attention(q_num_heads=6, kv_num_heads=2)
    artifact = tenon.compile(model)
    numbers = np.random.default_rng(0)
    for batch, seq, past in [(2, 37, 5), (1, 1, 70)]:
        sizes = {"batch": batch, "seq": seq, "past": past, "total": past + seq}
        inputs = {
            name: numbers.standard_normal([sizes.get(n, n) for n in shape], np.float32)
            for name, shape in SHAPES.items()
        }
        inputs["mask"][1:] = -np.inf  # rows that are masked whole
        expected = ReferenceEvaluator(model).run(None, inputs)
        assert_outputs_close(tenon.run(artifact, inputs), dict(zip(OUTPUTS, expected, strict=True)))


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"kv_num_heads": 2}, "'q_num_heads' must be given"),
        ({"q_num_heads": 5, "kv_num_heads": 2}, "multiple of its 5 heads"),
        ({"q_num_heads": 6, "kv_num_heads": 2, "qk_matmul_output_mode": 4}, "from 0 to 3"),
    ],
)
def test_bad_attributes_are_named(tenon, attributes, message):
    model = tenon.save(decoder_attention(**attributes))
    assert message in tenon.error("compile", model, "-o", "out.so")
