"""Operators at the corners that ONNX's node cases leave out: old opsets, odd attributes, extreme
values, empty and symbolic axes. The reference is ONNX Runtime, or NumPy where that errs.
"""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper

from support import assert_outputs_close, make_model, node, random_array, run_onnxruntime
from support.batches import Constant, call, check_cases

INT64 = np.iinfo(np.int64)
MAGNITUDES = np.float32([0, 1e-6, 0.5, 1, 2.5, 20, 89, 200, 1e10, 3e38, np.inf, np.nan])
EXTREMES = np.concatenate([-MAGNITUDES, MAGNITUDES])


@pytest.fixture(params=["-O0", pytest.param("-O3", marks=pytest.mark.slow)])
def check(request, tenon):
    """Checks cases with static shapes, and every `symbolic`-th again with symbolic ones."""

    def run(cases, symbolic=3, **tolerances):
        again = [case.with_symbols() for case in cases[::symbolic]] if symbolic else []
        check_cases(tenon, cases + again, request.param, **tolerances)

    return run


def test_extreme_values(check):
    references = {
        "Relu": lambda x: np.maximum(x, 0),
        "Sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
        "Softplus": lambda x: np.logaddexp(0, x),
        "Mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
        "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
        "HardSigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
        "Sign": np.sign,
        "Round": np.rint,
        "Tanh": np.tanh,
        "Sinh": np.sinh,
        "Cosh": np.cosh,
        "Asin": np.arcsin,
        "Acos": np.arccos,
        "Atan": np.arctan,
        "Asinh": np.arcsinh,
        "Acosh": np.arccosh,
        "Atanh": np.arctanh,
    }
    with np.errstate(all="ignore"):
        wide = EXTREMES.astype(np.float64)
        cases = [call(op, EXTREMES, expect=np.float32(f(wide))) for op, f in references.items()]
        cases += [
            call(
                "Pow",
                EXTREMES,
                Constant(p, "f4"),
                expect=np.float32(np.power(wide, [p] * len(wide))),
            )
            for p in (0, 0.5, 1, 2, 3, 4, -1, 2.5)
        ]
    check(cases, symbolic=0, rtol=1e-5, atol=1e-30)


def test_scans(check):
    cases = [
        call("CumSum", x, Constant(axis), exclusive=exclusive, reverse=reverse)
        for x, axis in [(random_array(2, 3, 9, 1, 4), 2), (random_array(3, 11, dtype="i8"), -1)]
        for exclusive, reverse in itertools.product([0, 1], repeat=2)
    ]
    empty = np.zeros((2, 0, 3), "f4")
    check(cases + [call("CumSum", empty, Constant(axis), expect=empty) for axis in range(3)])


def test_a_long_scan_whose_sizes_have_the_names_of_its_loops(tenon):
    nodes = [node("Abs", "x", "a"), node("CumSum", "a axis", "b"), node("Neg", "b", "y")]
    model = make_model(nodes, {"x": ("int64", ["j", "o", "i"])}, ["y"], {"axis": np.int64(1)})
    tenon.check(model, {"x": random_array(2, 200_000, 3, dtype="i8")})


def test_a_cumulative_log_sum_keeps_small_terms_and_special_values(check):
    inf, nan = np.inf, np.nan
    rows = np.float32(
        [[-inf, -inf, 3, -200], [1, inf, -inf, 2], [0, nan, inf, 1], [-1e30, 9, 1e30, 9]]
    )
    long = np.zeros(300_000, "f4")
    with np.errstate(all="ignore"):
        expected = np.logaddexp.accumulate(rows, axis=1)
    logs = np.float32(np.log(np.arange(len(long)) + 1))
    cases = [call("LogCumSumExp", rows, axis=1, opset=29, expect=expected)]
    check([*cases, call("LogCumSumExp", long, opset=29, expect=logs)], rtol=1e-5)


def test_log_softmax_keeps_small_probabilities(check):
    x = np.float32([[0, -18, -18], [5, 5, -np.inf], [np.nan, 0, 1]])
    expected = np.float32([x[0] - 2 * np.exp(-18.0), x[1] - 5 - np.log(2), [np.nan] * 3])
    check([call("LogSoftmax", x, expect=expected)], atol=0)


def test_statistics_of_awkward_rows(check):
    inf, nan = np.inf, np.nan
    rows = np.float32([[1000, 1000, 999], [-inf, -inf, -inf], [inf, 0, 1], [1, nan, nan]])
    with np.errstate(all="ignore"):
        log_sum = np.logaddexp.reduce(rows, axis=1, keepdims=True)
    ones, axis = np.ones(64, "f4"), Constant([1])
    squares = random_array(3, 5)
    check(
        [
            call("ReduceLogSumExp", rows, axis, expect=log_sum),
            call("ReduceMax", rows, axis, expect=rows.max(axis=1, keepdims=True)),
            call("ArgMax", rows, axis=1, keepdims=0, expect=rows.argmax(axis=1)),
            call("ArgMin", rows, axis=1, keepdims=0, expect=rows.argmin(axis=1)),
            call("Softmax", np.float32([[1000, 999, -inf]])),
            call("Softmax", random_array(2, 3, 4), opset=11),
            call("LogSoftmax", random_array(2, 3, 4), axis=-2, opset=11),
            call("Hardmax", random_array(2, 3, 4), opset=11),
            call(
                "LayerNormalization",
                np.full((2, 64), 4096, "f4"),
                ones,
                expect=np.zeros((2, 64), "f4"),
            ),
            call("ReduceSumSquare", squares, noop_with_empty_axes=1, expect=squares * squares),
            call("ReduceMean", random_array(2, 3, 4), axes=[0, -1], keepdims=0, opset=11),
            call("ReduceMean", random_array(4, 5, dtype="i4"), axis),
            call("GlobalLpPool", random_array(2, 3, 4, 5), p=3),
            call(
                "InstanceNormalization",
                random_array(2, 3, 7),
                random_array(3),
                random_array(3, seed=1),
            ),
        ]
    )


def test_an_rms_norm_has_the_type_of_its_scale(check):
    x, scale = random_array(3, 8).astype("f2"), random_array(8)
    wide = np.float32(x)
    expected = wide / np.sqrt(np.mean(wide * wide, 1, keepdims=True) + 1e-5) * scale
    check([call("RMSNormalization", x, scale, opset=23, expect=expected)], symbolic=0, rtol=2e-3)


def test_integer_arithmetic(check):
    a, b = np.int32([7, -7, 7, -7, 0]), np.int32([2, 2, -2, -2, 5])
    cases = [call("Div", a, b), call("Mod", a, b), call("Mod", a, b, fmod=1)]
    cases += [case.with_constants(list(case.inputs)) for case in cases]
    bases, exponents = np.int64([3, -2, -1, 0, 7]), np.int64([39, 63, 101, 0, 1])
    least, minus_one = np.full(19, INT64.min), np.full(19, -1)
    cases += [
        call("Pow", bases, exponents, expect=bases**exponents),
        call("Div", a, Constant(-3, "i4")),
        call("Div", least, minus_one, expect=least),
        call("Mod", least, minus_one, expect=least * 0),
        call("Mod", least, minus_one, fmod=1, expect=least * 0),
        call("Clip", a, None, np.array(3, "i4")),
        call("BitwiseNot", np.uint8([0, 1, 255])),
        call("Cast", np.float32([0.5, -0.0, np.nan, -2]), to=9),
        call("ArgMax", np.uint8([0, 0, 0])),
    ]
    check(cases)


def test_quantising_takes_ties_to_even_and_uses_the_whole_range(check):
    x = np.float32([1, 3, 5, -1, -3, -5, -255, -257, -1000, 253, 255])
    expected = np.int8([0, 2, 2, 0, -2, -2, -128, -128, -128, 126, 127])
    check([call("QuantizeLinear", x, Constant(2, "f4"), Constant(0, "i1"), expect=expected)])


def test_a_chain_of_casts_keeps_each_step(tenon):
    nodes = [node("Cast", "x", "whole", to=6), node("Cast", "whole", "y", to=9)]
    inputs = {"x": np.float32([0.5, -0.9, 1.5, 0])}
    assert tenon.check(make_model(nodes, inputs, ["y"]), inputs)["y"].tolist() == [0, 0, 1, 0]


def test_convolutions(check):
    x, bias = random_array(2, 4, 9, 8), random_array(6)
    windows = [
        {"pads": [0, 2, 1, 0], "strides": [2, 3]},
        {"dilations": [2, 1], "pads": [3, 3, 3, 3]},
        {"auto_pad": "SAME_UPPER", "strides": [2, 2]},
        {"auto_pad": "SAME_LOWER", "strides": [3, 2]},
        {"auto_pad": "VALID", "strides": [2, 2]},
    ]
    cases = []
    for window, group in itertools.product(windows, (1, 2)):
        weights = random_array(6, 4 // group, 3, 2)
        cases.append(call("Conv", x, weights, bias, group=group, **window))
        weights = random_array(4, 6 // group, 3, 2)
        cases.append(call("ConvTranspose", x, weights, bias, group=group, **window))
    cases += [
        call("Conv", x, random_array(8, 1, 3, 3), group=4),
        call("Conv", x, random_array(4, 1, 1, 1), group=4),
        call("Conv", random_array(1, 2, 11), random_array(3, 2, 4), strides=[2]),
        call("Conv", random_array(1, 2, 4, 5, 6), random_array(3, 2, 2, 1, 3), pads=[1] * 6),
        call("Conv", x[:, :1], Constant([[[[2.0]]]], "f4")),
        call("ConvTranspose", x, random_array(4, 1, 2, 2), strides=[3, 3], output_padding=[2, 1]),
        call("ConvTranspose", x, random_array(4, 1, 3, 3), strides=[2, 2], output_shape=[18, 16]),
    ]
    check(cases, atol=1e-4)


def test_pools(check):
    x = random_array(1, 2, 7, 6) - 3  # negative, so that a border of zeros would show
    cases = []
    for ceil_mode, (size, stride, pad) in itertools.product(
        (0, 1), [(3, 2, 1), (2, 3, 1), (4, 3, 0)]
    ):
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
        window["ceil_mode"] = ceil_mode
        cases += [call("AveragePool", x, count_include_pad=flag, **window) for flag in (0, 1)]
        cases += [call("MaxPool", x, **window), call("MaxPool", x, outputs=2, **window)]
    cases += [
        call("AveragePool", x, kernel_shape=[2, 3], dilations=[2, 2], pads=[1, 2, 1, 1]),
        call("LpPool", x, kernel_shape=[2, 2], p=1, auto_pad="SAME_LOWER"),
        call("LRN", random_array(1, 7, 2, 3), size=5, alpha=0.5),
    ]
    check(cases)


def test_a_pool_on_whose_divisor_onnx_disagrees_is_refused(tenon):
    window = {"kernel_shape": [2], "dilations": [2], "strides": [2], "count_include_pad": 1}
    pool = call("AveragePool", random_array(1, 1, 6), ceil_mode=1, **window)
    assert "implementations differ" in tenon.error("opt", tenon.save(pool.model))


@pytest.mark.parametrize("level", [pytest.param("-O0", marks=pytest.mark.slow), "-O3"])
def test_neighbours_that_must_not_be_folded(tenon, level):
    """A border of zeros is not a pool's padding, and a sum that broadcasts is not a bias."""
    nodes = [
        node("Pad", "x border", "padded"),
        node("MaxPool", "padded", "pooled", kernel_shape=[3, 3]),
        node("Conv", "x filters", "h"),
        node("Add", "h by_column", "shifted"),
        node("Conv", "x other_filters", "g"),
        node("Mul", "g by_row", "scaled"),
        node("MatMul", "row matrix", "product"),
        node("Add", "product stack", "widened"),
    ]
    # Channels, rows and columns are equally many, so that a wrong axis would fit too.
    inputs = {"x": random_array(1, 4, 4, 4) - 5, "row": random_array(1, 6)}
    constants = {
        "border": np.int64([0, 0, 1, 1] * 2),
        "filters": random_array(4, 4, 1, 1),
        "other_filters": random_array(4, 4, 1, 1, seed=1),
        "by_column": random_array(4),
        "by_row": random_array(4, 1),
        "matrix": random_array(6, 5),
        "stack": random_array(2, 3, 5),
    }
    model = make_model(nodes, inputs, ["pooled", "shifted", "scaled", "widened"], constants)
    tenon.check(model, inputs, level)


def test_slices(check):
    x = random_array(5)
    bounds = [INT64.min, -7, -5, -2, 0, 3, 5, INT64.max]
    cases = []
    for start, end, step in itertools.product(bounds, bounds, (1, 2, -1, -3, INT64.max)):
        # The spec clamps a backward slice's start to the first element; Python's may lie before it.
        first = max(start, -len(x))
        arguments = (Constant([value], "i8") for value in (start, end, 0, step))
        cases.append(call("Slice", x, *arguments, expect=x[first:end:step]))
    cases = cases[::3]
    cases.append(call("Slice", random_array(4, 5), starts=[1], ends=[-1], axes=[1], opset=9))
    check(cases, symbolic=2)


def test_padding(check):
    x = random_array(3, 4)
    cases = [
        call("Pad", x, Constant([7, 0, 2, 9]), mode=mode, expect=np.pad(x, [(7, 2), (0, 9)], mode))
        for mode in ("constant", "edge", "reflect", "wrap")
    ]
    cases += [call("Pad", x, Constant([-1, 2, 1, -1]), mode=mode) for mode in ("constant", "edge")]
    cases.append(call("Pad", x, pads=[1, 0, 0, 2], value=1.5, opset=10))
    cases.append(call("Pad", random_array(0, 2), Constant([1, 1, 1, 1])))
    check(cases, symbolic=1)


def test_resizing(check):
    x = random_array(1, 2, 5, 7)
    scales, sizes = Constant([1, 1, 2, 0.75], "f4"), Constant([1, 2, 3, 16])
    cases = []
    for transform in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"):
        styles = [{"mode": "linear"}, {"mode": "cubic"}, {"nearest_mode": "floor"}]
        for style in [*styles, {"nearest_mode": "ceil"}]:
            style["coordinate_transformation_mode"] = transform
            cases += [call("Resize", x, None, scales, **style)]
            cases += [call("Resize", x, None, None, sizes, **style)]
    cases += [
        call("Resize", x, scales, opset=10),
        call("Resize", x, scales, mode="linear", opset=10),
        call("Upsample", x, scales=[1.0, 1.0, 2.0, 3.0], mode="linear", opset=7),
    ]
    check(cases)


def test_attention_with_symbolic_heads_and_a_narrow_softmax(check):
    q, k, v = random_array(2, 6, 3, 4), random_array(2, 2, 5, 4), random_array(2, 2, 5, 7)
    check([call("Attention", q, k, v, is_causal=1, opset=23)], symbolic=1)
    # With these values the result is the shares themselves, which bfloat16 must hold.
    identity = np.eye(5, dtype="f4")[None, None]
    q, k = np.ones((1, 1, 1, 1), "f4"), np.float32([0, 1, 2, 3, 4]).reshape(1, 1, 5, 1)
    shares = np.exp(k.reshape(1, 1, 1, 5)) / np.exp(k).sum()
    rounded = np.float32(shares.astype(helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)))
    narrow = {"softmax_precision": TensorProto.BFLOAT16, "opset": 23}
    check([call("Attention", q, k, identity, expect=rounded, **narrow)], symbolic=0)


def test_products(check):
    shapes = [((4,), (3, 4, 2)), ((3, 2, 4), (4,)), ((4,), (4,)), ((2, 1, 3, 4), (5, 4, 2))]
    cases = [call("MatMul", random_array(*a), random_array(*b, seed=1)) for a, b in shapes]
    a, b, c = random_array(2, 3), random_array(3, 4), random_array(4, 5)
    cases += [
        call("MatMul", random_array(2, 0), random_array(0, 3), expect=np.zeros((2, 3), "f4")),
        call("Gemm", a, b, random_array(2, 1), alpha=0.5, beta=2.0),
        call("Einsum", a, b, c, equation="ij,jk,kl->li"),
        call("Einsum", a, b, equation="bA, Ac"),
        call(
            "Einsum",
            random_array(5, 1, 2, 3),
            random_array(6, 3),
            equation="...ij,...j->...i",
            expect=np.einsum("...ij,...j->...i", random_array(5, 1, 2, 3), random_array(6, 3)),
        ),
    ]
    check(cases, symbolic=1)


def test_rearranging(check):
    x = random_array(2, 3, 4, 5)
    shapes = [[6, 20], [3, 2, 5, 4], [0, -1, 5], [1, 2, 1, 60, 1], [4, 30], [120]]
    many = [random_array(2, i % 3, seed=i) for i in range(100)]
    cases = [call("Reshape", x, Constant(shape)) for shape in shapes]
    cases += [
        call("Concat", *many[:5], axis=1),
        call("Squeeze", random_array(1, 3, 1), axes=[-1], opset=11),
        call("Split", x, axis=2, split=[1, 0, 3], outputs=3, opset=11),
        call("Tile", x, Constant([1, 0, 2, 3])),
        call("Gather", x, np.int32([[-4, 3], [0, -1]]), axis=2),
        call("Gather", random_array(0, 3), np.zeros(0, "i8")),
    ]
    check(cases, symbolic=1)
    ones = Constant([1] * 100)
    check(
        [call("Concat", *many, axis=1), call("Split", random_array(100), ones, outputs=100)],
        symbolic=0,
    )


def test_symbolic_sizes_broadcast_when_they_are_one(tenon):
    declared = {"a": ("float32", ["n", 3]), "b": ("float32", ["x", "i0"])}
    model = make_model([node("Sub", "a b", "y")], declared, ["y"])
    artifact = tenon.compile(model)
    for a, b in [((4, 3), (4, 3)), ((1, 3), (4, 1)), ((4, 3), (1, 3)), ((0, 3), (1, 1))]:
        inputs = {"a": random_array(*a), "b": random_array(*b, seed=1)}
        assert_outputs_close(tenon.run(artifact, inputs), run_onnxruntime(model, inputs))
    inputs = tenon.save_inputs({"a": random_array(4, 3), "b": random_array(2, 3)})
    assert "[4, 3] and [2, 3] do not broadcast" in tenon.error("run", artifact, "--inputs", inputs)


@pytest.mark.parametrize("columns", [4, 12, 16, 17])
def test_narrow_products_of_symbolic_depth(tenon, columns):
    declared = {"a": ("float32", ["heads", "n", "n"]), "b": ("float32", ["heads", "n", columns])}
    inputs = {"a": random_array(3, 37, 37), "b": random_array(3, 37, columns)}
    tenon.check(make_model([node("MatMul", "a b", "y")], declared, ["y"]), inputs)


@pytest.mark.parametrize(
    ("operator", "left", "right", "message"),
    [
        (
            "Gather",
            np.ones((5, 2), "f4"),
            [0, 5],
            "index 5 is outside axis 0; it must be from -5 to 4",
        ),
        ("Gather", np.ones((1, 2), "f4"), [INT64.min], f"index {INT64.min} is outside"),
        ("Gather", np.ones((0, 2), "f4"), [0], "axis 0, which is empty"),
        ("GatherND", np.ones((5, 2), "f4"), [[1, -3]], "index -3 is outside axis 1"),
        ("GatherElements", np.ones((5, 2), "f4"), [[0, -6]], "index -6 is outside axis 0"),
        ("MatMul", np.ones((3,), "i8"), [[1], [2]], "3 columns and the right one 2 rows"),
        ("Div", np.int64([1, 2]), [1, 0], "divided by 0"),
        ("Mod", np.int64([1, 2]), [0, 1], "divided by 0"),
    ],
)
def test_bad_data_is_an_error(tenon, operator, left, right, message):
    inputs = {"a": left, "b": np.int64(right)}
    declared = inputs | {"a": (left.dtype, ["rows", *left.shape[1:]])}
    model = make_model([node(operator, "a b", "y", name="culprit")], declared, ["y"])
    error = tenon.error("run", tenon.compile(model), "--inputs", tenon.save_inputs(inputs))
    assert message in error
    assert "culprit" in error
