"""Operators whose data says where to read or write, on data that is wrong, wild or empty."""

import numpy as np
import pytest

from operators.cases import case, run_reference
from support import make_model, node, random_array
from support.batches import Constant, call, check_cases

HUGE = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 1e10, -1e10, 2**31, 0.3])

CHECKED = """
def main(x: float32[3, 4], column: float32[1, 4], along: int64[1, 4], lone: int32[1, 4],
         rows: int64[1, 1], start: int64[3], lengths: int64[4], pooled: int64[1, 3, 4],
         labels: int64[3], only: int64[3], image: int64[1], box: float32[1, 5], group: int64[3, 1]):
    picture = x[None, None]
    return (ScatterElements(x, along, column), ScatterElements(column, lone, column),
            ScatterND(x, rows, column, reduction="mean"),
            TensorScatter(x, x[:, :3], start, axis=1), ReverseSequence(x, lengths),
            MaxUnpool(x[None], pooled, kernel_shape=[2], strides=[2]),
            SoftmaxCrossEntropyLoss(x, labels, ignore_index=9),
            NegativeLogLikelihoodLoss(x[:, :1], only),
            RoiAlign(picture, column, image), MaxRoiPool(picture, box, pooled_shape=[1, 1]),
            GroupedMatMul(x, x.T[None], group))
"""
SHAPES = {"along": (1, 4), "rows": (1, 1), "start": 3, "lengths": 4, "pooled": (1, 3, 4)}
SHAPES |= {"labels": 3, "only": 3, "image": 1, "group": (3, 1)}
FAULTS = [
    ("along", 3, "the index 3 is outside axis 0; it must be from -3 to 2"),
    ("along", -(2**63), "the index -9223372036854775808 is outside axis 0"),
    ("lone", 1, "the index 1 is outside axis 0; it must be from -1 to 0"),
    ("rows", -4, "the index -4 is outside axis 0"),
    ("start", 2, "'write_indices' holds 2; it must be from 0 to 1"),
    ("lengths", 4, "'lengths' holds 4; it must be from 0 to 3"),
    ("pooled", 24, "'indices' holds 24; it must be from 0 to 23"),
    ("labels", -1, "'labels' holds -1; it must be from 0 to 3"),
    ("only", 1, "'labels' holds 1; it must be from 0 to 0"),
    ("image", 2**40, "the image 1099511627776 is not one of the batch's 1"),
    ("box", -1, "the image -1 is not one of the batch's 1"),
    ("box", np.nan, "is not one of the batch's 1"),
    ("group", 1, "the group 1 is not one of the 1 given"),
]


@pytest.fixture(params=["-O3", pytest.param("-O0", marks=pytest.mark.slow)])
def level(request):
    return request.param


def test_an_index_out_of_range_is_an_error(tenon, level):
    (tenon.folder / "checked.tns").write_text(CHECKED)
    artifact = tenon.compile("checked.tns", level)
    inputs = {name: np.zeros(shape, np.int64) for name, shape in SHAPES.items()}
    inputs |= {"x": random_array(3, 4), "column": random_array(1, 4)}
    inputs |= {"lone": np.zeros((1, 4), np.int32), "box": np.zeros((1, 5), np.float32)}
    tenon.run(artifact, inputs)
    for name, value, message in FAULTS:
        bad = tenon.save_inputs(inputs | {name: np.full_like(inputs[name], value)})
        error = tenon.error("run", artifact, "--inputs", bad)
        assert message in error and "checked.tns:" in error


def test_microsoft_positions_do_not_count_from_the_end(tenon):
    table, ids = Constant(random_array(3, 2)), np.int64([[0, -1]])
    rotary = case("com.microsoft.RotaryEmbedding", random_array(1, 2, 4), ids, table, table)
    model, inputs = tenon.save(rotary.model), tenon.save_inputs(rotary.inputs)
    assert "an id is -1" in tenon.error("run", model, "--inputs", inputs)


def test_wild_coordinates_read_only_the_image(tenon, level):
    """Every pixel is 1, so any other result than a mix of ones and zeros comes from elsewhere."""
    pairs = np.stack(np.meshgrid(HUGE, HUGE), -1)
    boxes = np.stack(np.meshgrid(HUGE, HUGE, HUGE, HUGE), -1).reshape(-1, 4)
    inputs = {"x": np.ones((1, 1, 9, 9), np.float32), "grid": pairs[None], "boxes": boxes}
    inputs |= {"offset": pairs.transpose(2, 0, 1)[None], "images": np.zeros(len(boxes), np.int64)}
    inputs["rois"] = np.pad(boxes, [(0, 0), (1, 0)])
    nodes = [
        node("GridSample", "x grid", "zeros"),
        node("GridSample", "x grid", "border", padding_mode="border", mode="cubic"),
        node("GridSample", "x grid", "mirror", padding_mode="reflection", mode="nearest"),
        node("DeformConv", "x one offset", "deformed"),
        node("RoiAlign", "x boxes images", "aligned", output_height=2),
        node("MaxRoiPool", "x rois", "pooled", pooled_shape=[2, 1]),
    ]
    one = {"one": np.ones((1, 1, 1, 1), np.float32)}
    model = make_model(nodes, inputs, [each.output[0] for each in nodes], one)
    outputs = tenon.run(tenon.compile(model, level), inputs)
    for name, y in outputs.items():
        assert np.all((y >= 0) & (y < 1.001) | np.isnan(y)), name
    assert np.all(outputs["mirror"] == 1)
    np.testing.assert_allclose(outputs["border"][0, 0, 1:, 1:], 1, rtol=1e-5)
    assert np.count_nonzero(outputs["zeros"]) == 1


def test_a_pixel_outside_does_not_stand_for_the_one_at_the_edge(tenon):
    x = np.float32([[[[np.inf, 1, 2]]]])
    grid = np.float32([[[[-3, 0], [1, 0]]]])
    check_cases(tenon, [call("GridSample", x, grid, expect=np.float32([[[[0, 1]]]]))])


def test_a_scatter_of_known_sizes_is_known(tenon):
    nodes = [
        node("Shape", "x", "sizes"),
        node("ScatterND", "sizes where factors", "wider", reduction="mul"),
        node("Expand", "x wider", "y"),
    ]
    constants = {"where": [[-1], [1]], "factors": [3, 5]}
    model = make_model(nodes, {"x": ("float32", ["n", 1])}, ["y"], constants)
    assert "float32[n, 15]" in tenon("inspect", tenon.save(model)).stdout


@pytest.mark.slow
def test_a_product_of_sizes_from_data_compiles_for_a_gpu(tenon):
    model = case("DFT", random_array(2, 3, 4, 1), np.int64(5), np.int64(1)).model
    tenon("compile", tenon.save(model), "-o", "out", "-f", "source", "--target", "opencl")
    assert list((tenon.folder / "out").glob("*.cl"))


@pytest.mark.slow
def test_empty_tensors(tenon, level):
    def empty(*shape, dtype=np.float32):
        return np.zeros(shape, dtype)

    x, image, none = random_array(3, 4), random_array(1, 2, 3, 4), empty(0, dtype=np.int64)
    weight, past = random_array(4, 1, 3), random_array(1, 4, 2)
    cases = [
        call("ScatterElements", x, empty(0, 4, dtype=np.int64), empty(0, 4), expect=x),
        call("ScatterND", x, empty(0, 1, dtype=np.int64), empty(0, 4), expect=x),
        call("TensorScatter", x, empty(3, 0), np.full(3, 4), axis=1, opset=24, expect=x),
        call("GridSample", image, empty(1, 0, 5, 2), expect=empty(1, 2, 0, 5)),
        call("RoiAlign", image, empty(0, 4), none, expect=empty(0, 2, 1, 1)),
        call("MaxRoiPool", image, empty(0, 5), pooled_shape=[2, 2], expect=empty(0, 2, 2, 2)),
        call("Det", empty(0, 3, 3), expect=empty(0)),
        call("Det", empty(2, 0, 0), expect=np.ones(2, np.float32)),
        call("DFT", empty(0, 100, 1), expect=empty(0, 100, 2)),
        call("DFT", empty(2, 0, 1), Constant(3), expect=empty(2, 3, 2)),
        call("RandomNormalLike", empty(2, 0), expect=empty(2, 0)),
        call("NegativeLogLikelihoodLoss", empty(0, 3), none, reduction="sum", expect=empty()),
        call(
            "GroupedMatMul", x, empty(2, 4, 5), none.reshape(3, 0), opset=29, expect=empty(3, 0, 5)
        ),
        case(
            "CausalConvWithState",
            empty(1, 4, 0),
            weight,
            None,
            past,
            opset=27,
            outputs=2,
            reference=run_reference,
        ).solved(),
    ]
    check_cases(tenon, cases + [each.with_symbols() for each in cases], level)
