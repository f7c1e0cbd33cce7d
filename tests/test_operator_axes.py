"""Axes, shapes, pads and scales that arrive at run time. Each model is compiled once, and then fed
many values: good ones, for which ONNX Runtime is the reference, and bad ones.
"""

import itertools

import numpy as np
import pytest

from support import (
    assert_close,
    assert_outputs_close,
    make_model,
    node,
    random_array,
    run_onnxruntime,
)

INT64 = np.iinfo(np.int64)
X = random_array(3, 4, 5)


@pytest.fixture(
    params=[
        ("-O3", False),
        pytest.param(("-O0", True), marks=pytest.mark.slow),
        pytest.param(("-O3", True), marks=pytest.mark.slow),
    ],
    ids=["static", "plain", "symbolic"],
)
def feed(request, tenon):
    """Runs the nodes on `x` with each of `feeds`, and then each of `bad`, a message's words by the
    inputs that it changes in the first feed."""
    level, symbolic = request.param

    def run(nodes, feeds, bad=(), x=X, reference=run_onnxruntime, opset=20):
        feeds = [{"x": x} | {k: np.asarray(v) for k, v in given.items()} for given in feeds]
        shape = [f"n{axis}" for axis in range(x.ndim)] if symbolic else x.shape
        outputs = [name for step in nodes for name in step.output]
        for step in nodes:
            step.name = "culprit" + step.output[0]
        model = make_model(nodes, feeds[0] | {"x": (x.dtype, shape)}, outputs, opset=opset)
        artifact = tenon.compile(model, level)
        for inputs in feeds:
            assert_outputs_close(tenon.run(artifact, inputs), reference(model, inputs))
        for changes, words in bad:
            inputs = feeds[0] | {k: np.asarray(v, feeds[0][k].dtype) for k, v in changes.items()}
            error = tenon.error("run", artifact, "--inputs", tenon.save_inputs(inputs))
            assert words in error
            assert "culprit" in error

    return run


def test_reductions_and_scans(feed):
    nodes = [
        node("ReduceMean", "x pair", "mean", keepdims=0),
        node("ReduceMax", "x one", "greatest", keepdims=0),
        node("ReduceLogSumExp", "x one", "log_sum"),
        node("CumSum", "x axis", "running", reverse=1, exclusive=1),
    ]
    pairs = [(0, 1), (2, 0), (-1, -2), (-3, 2)]
    bad = [
        ({"pair": [1, 3]}, "'axes' names axis 3; it must be from -3 to 2"),
        ({"pair": [1, -2]}, "'axes' names axis 1 twice"),
        ({"axis": -4}, "'axis' names axis -4"),
    ]
    feed(nodes, [{"pair": p, "one": p[:1], "axis": p[1]} for p in pairs], bad)


def test_squeezing(feed):
    nodes = [
        node("Unsqueeze", "x axes", "wide"),
        node("Squeeze", "wide back", "narrow"),
        node("Squeeze", "wide first", "between"),
    ]
    pairs = [(a - 5, b) for a, b in itertools.combinations(range(5), 2)]
    feeds = [{"axes": p, "back": p[::-1], "first": p[:1]} for p in pairs]
    feed(nodes, feeds, [({"back": [0, 3]}, "axis 3 of 'x' has size 4; it must be 1")])


def test_reshaping(feed):
    shapes = [[5, 4, 3], [0, 0, 0], [-1, 0, 1], [0, -1, 2], [1, 2, -1]]
    bad = [
        ({"shape": [5, 4, 4]}, "the input has 60 elements; 'shape' holds 80"),
        ({"shape": [7, -1, 1]}, "a multiple of the 7"),
        ({"shape": [-1, -1, 1]}, "holds -1 2 times"),
        ({"shape": [-2, 6, -5]}, "holds -2"),
        ({"shape": [1 << 32, 1 << 32, -1]}, "too large"),
        ({"shape": [INT64.min, 1, 1]}, "too large"),
    ]
    feed([node("Reshape", "x shape", "y")], [{"shape": shape} for shape in shapes], bad)


def test_a_zero_from_another_shape_copies_a_size(tenon):
    nodes = [node("Shape", "like", "shape"), node("Reshape", "x shape", "y")]
    declared = {"x": ("float32", ["a", "b"]), "like": ("float32", ["c", "d"])}
    inputs = {"x": random_array(3, 4), "like": random_array(0, 4)}
    assert tenon.check(make_model(nodes, declared, ["y"]), inputs)["y"].shape == (3, 4)


def test_slicing(feed):
    draw = np.random.default_rng(0)
    starts, ends = [-3, -1, 0, 1, 2, 9, INT64.max], [INT64.min, -9, -2, 0, 3, INT64.max]
    feeds = [
        {
            "starts": draw.choice(starts, 2),
            "ends": draw.choice(ends, 2),
            "axes": draw.permutation(3)[:2] - draw.choice([0, 3], 2),
            "steps": draw.choice([INT64.min, -2, -1, 1, 2, INT64.max], 2),
        }
        for _ in range(200)
    ]

    def sliced(_, inputs):
        at = [slice(None)] * 3
        for axis, *bounds in zip(
            *(inputs[k] for k in ("axes", "starts", "ends", "steps")), strict=True
        ):
            at[axis] = slice(*map(int, bounds))
        return {"y": X[tuple(at)]}

    feeds = [given for given in feeds if sliced(None, given)["y"].size][:16] + feeds[:4]
    bad = [({"steps": [1, 0]}, "'steps' holds 0"), ({"axes": [0, -3]}, "twice")]
    feed([node("Slice", "x starts ends axes steps", "y")], feeds, bad, reference=sliced)


@pytest.mark.slow
def test_padding(feed):
    nodes = [
        node("Pad", ["x", "pads", "", "axes"], m, mode=m) for m in ("constant", "edge", "reflect")
    ]
    feeds = [
        {"pads": [1, 2, 0, 1], "axes": [0, 2]},
        {"pads": [-1, 0, 2, -2], "axes": [-1, 1]},
        {"pads": [0, 0, 0, 0], "axes": [1, 0]},
    ]
    bad = [({"pads": [-2, 0, -2, 0]}, "at least 0"), ({"pads": [1 << 40] * 4}, "too large")]
    feed(nodes, feeds, bad)


def test_growing_and_splitting(feed):
    nodes = [
        node("Tile", "x repeats", "tiled"),
        node("Expand", "x shape", "expanded"),
        node("ConstantOfShape", "sizes", "zeros"),
        node("Split", "x parts", "left right", axis=1),
    ]
    feeds = [
        {"repeats": [2, 1, 3], "shape": [2, 1, 4, 1], "sizes": [2, 3], "parts": [1, 3]},
        {"repeats": [1, 0, 1], "shape": [0, 3, 1, 5], "sizes": [0, 3], "parts": [4, 0]},
    ]
    bad = [
        ({"repeats": [1, -1, 1]}, "'repeats' holds -1"),
        ({"repeats": [1 << 30] * 3}, "too large"),
        ({"shape": [1, 2, 4, 5]}, "do not broadcast"),
        ({"sizes": [1 << 32] * 2}, "too large"),
        ({"parts": [5, -1]}, "'split' holds -1"),
        ({"parts": [2, 3]}, "adds up to 5"),
    ]
    feed(nodes, feeds, bad)


@pytest.mark.parametrize(
    "dtype", ["int64", "float32", pytest.param("float64", marks=pytest.mark.slow)]
)
def test_ranges(tenon, dtype):
    def inputs(*values):
        return {
            k: np.asarray(v).astype(dtype)
            for k, v in zip(["start", "limit", "delta"], values, strict=True)
        }

    model = make_model([node("Range", "start limit delta", "y")], inputs(0, 1, 1), ["y"])
    artifact = tenon.compile(model)
    for given in (inputs(1.5, 40, 2.25), inputs(7, -8, -3), inputs(3, 2, 1)):
        assert_outputs_close(tenon.run(artifact, given), run_onnxruntime(model, given))
    bad = [inputs(2, 1, 0)] + (
        [inputs(0, np.inf, 1), inputs(np.nan, 1, 1)] if dtype != "int64" else []
    )
    for given in bad:
        assert "'delta'" in tenon.error("run", artifact, "--inputs", tenon.save_inputs(given))


def test_dropout_draws_only_in_training(tenon):
    x = np.full(20_000, 3, "f4")
    inputs = {"x": x, "ratio": np.array(0.25, "f4"), "training": np.array(True)}
    artifact = tenon.compile(
        make_model([node("Dropout", "x ratio training", "y mask")], inputs, ["y", "mask"])
    )
    drawn = tenon.run(artifact, inputs, "--seed", "1")
    assert abs(drawn["mask"].mean() - 0.75) < 0.02
    np.testing.assert_allclose(drawn["y"], drawn["mask"] * 4)
    kept = tenon.run(artifact, inputs | {"training": np.array(False)})
    assert_outputs_close(kept, {"y": x, "mask": x > 0})
    bad = tenon.save_inputs(inputs | {"ratio": np.array(1, "f4")})
    assert "'ratio' must be" in tenon.error("run", artifact, "--inputs", bad)


@pytest.mark.slow
def test_scales_of_the_run_give_what_constants_do(tenon):
    """0.7 and 0.6 are not floats, and put positions on ties and sizes on whole numbers."""
    styles = [{}, {"nearest_mode": "floor"}, {"mode": "linear", "antialias": 1}]
    nodes = [node("Resize", ["x", "", "scales"], f"y{i}", **s) for i, s in enumerate(styles)]
    x, scales = random_array(2, 10, 15), np.float32([1, 0.7, 0.6])
    x[0, 5, 5] = np.nan  # must stay in its own plane
    outputs = [f"y{i}" for i in range(len(styles))]
    fixed = tenon.compile(make_model(nodes, {"x": x}, outputs, {"scales": scales}))
    inputs = {"x": x, "scales": scales}
    artifact = tenon.compile(make_model(nodes, inputs, outputs))
    results = tenon.run(artifact, inputs)
    assert results["y2"].shape == (2, 7, 9)
    assert np.isfinite(results["y2"][1]).all()
    for name, expected in tenon.run(fixed, {"x": x}).items():
        assert_close(results[name][1], expected[1], name=name)
    for scale in (0, -1, np.nan, np.inf):
        given = tenon.save_inputs(inputs | {"scales": np.float32([1, scale, 1])})
        assert "a scale must be" in tenon.error("run", artifact, "--inputs", given)


def test_scales_that_are_quotients_of_sizes_are_exact(tenon):
    nodes = [
        *(node("Shape", name, f"{name}_shape") for name in ("x", "like")),
        *(node("Cast", f"{name}_shape", f"{name}_real", to=1) for name in ("x", "like")),
        node("Div", "like_real x_real", "scales"),
        node("Resize", ["x", "", "scales"], "resized", mode="linear"),
        node("Add", "resized like", "y"),
    ]
    declared = {"x": ("float32", ["h", "w"]), "like": ("float32", ["m", "n"])}
    model = make_model(nodes, declared, ["y"])
    assert "y: tensor(float32[m, n]" in tenon("opt", tenon.save(model)).stdout
    tenon.check(model, {"x": random_array(4, 8), "like": random_array(7, 6)})


def test_a_declared_rank_stands_in_for_one_that_the_run_decides(tenon):
    nodes = [node("Squeeze", "x", "narrow"), node("Reshape", "x shape", "y")]
    declared = {"x": ("float32", ["a", 1, "b", "c"]), "shape": ("int64", ["rank"])}
    ranks = {"narrow": ("float32", [None] * 2), "y": ("float32", [None] * 3)}
    model = make_model(nodes, declared, ranks)
    artifact = tenon.compile(model)
    for shape in [(1, 1, 2, 3), (2, 1, 1, 3), (2, 1, 3, 1)]:
        inputs = {"x": random_array(*shape), "shape": np.int64([3, 1, -1])}
        assert_outputs_close(tenon.run(artifact, inputs), run_onnxruntime(model, inputs))
    for changes, words in [
        ({"x": random_array(2, 1, 3, 4)}, "'x' has 1 axes of size 1"),
        ({"shape": np.int64([6])}, "'shape' has 1 values"),
    ]:
        assert words in tenon.error(
            "run", artifact, "--inputs", tenon.save_inputs(inputs | changes)
        )
    undeclared = tenon.save(make_model(nodes[1:], declared, ["y"]))
    assert "their number must be known at compile time" in tenon.error("opt", undeclared)
