"""Corners of the default rules that random graphs seldom reach."""

import pytest

from support import make_model, node, random_array


@pytest.mark.parametrize(
    ("equation", "declared", "shape", "columns"),
    [
        ("bji,jk->bk", [24, 4096, "n"], (24, 4096, 3), 512),
        ("bij,jk->bk", [24, "n", 4096], (24, 3, 4096), 16),
    ],
)
def test_a_long_sum_with_a_symbolic_axis_in_one_operand(tenon, equation, declared, shape, columns):
    model = make_model(
        [node("Einsum", "x w", "y", equation=equation)],
        {"x": ("float32", declared)},
        ["y"],
        {"w": random_array(4096, columns)},
    )
    tenon.check(model, {"x": random_array(*shape)})


def test_an_output_in_another_layout_is_transposed_afterwards(tenon):
    inputs = {"x": random_array(1, 48, 27, 29)}
    nodes = [node("Conv", "x w", "h", pads=[1, 1, 1, 1]), node("Relu", "h", "y")]
    model = make_model(nodes, inputs, ["y"], {"w": random_array(40, 48, 3, 3)})
    tenon.check(model, inputs)
    trace = tenon("compile", tenon.save(model), "-o", "m.so", "--dump-code", "trace").stdout
    assert "relu: output(float32[40, 27, 29], strides=(1, 1160, 40))" in trace
