"""Sequences, optionals and values that grow, against Python's own lists."""

import random
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import tenon
import tenon.backend
from support import node, random_array
from support.leaks import assert_no_growth


def compile_text(tmp_path, text, **flags):
    (tmp_path / "program.tns").write_text(text)
    return tenon.compile(tmp_path / "program.tns", **flags)


def assert_same(got, expected):
    assert isinstance(got, list | tuple) == isinstance(expected, list | tuple)
    if isinstance(expected, list | tuple):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
    elif expected is None:
        assert got is None
    else:
        assert np.shape(got) == np.shape(expected)
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5)


def insert(xs, x, position=None):
    if position is None:
        return [*xs, x]
    if not -len(xs) <= position <= len(xs):
        raise IndexError
    return [*xs[:position], x, *xs[position:]]


def erase(xs, position=-1):
    rest = list(xs)
    del rest[position]
    return rest


def concatenate(xs, axis):
    if not xs:
        raise IndexError
    return np.concatenate(xs, axis)


# The programs are Python as well, given these.
MEANINGS = {
    "SequenceEmpty": list,
    "SequenceConstruct": lambda *tensors: list(tensors),
    "SequenceInsert": insert,
    "SequenceErase": erase,
    "SequenceAt": lambda xs, position: xs[position],
    "SequenceLength": len,
    "SplitToSequence": lambda x, size: [x[i : i + size] for i in range(0, len(x), size)],
    "ConcatFromSequence": concatenate,
    "Concat": lambda *tensors, axis: np.concatenate(tensors, axis),
    "Optional": lambda x=None: x,
    "OptionalHasElement": lambda x: x is not None,
    "OptionalGetElement": lambda x: x,
}

STEPS = [
    "{s} = SequenceInsert({z}, {t} + 1)",
    "{s} = SequenceInsert({s}, {t})",
    "{s} = SequenceInsert({z}, x, {p})",
    "{s} = SequenceConstruct({t}, x * 2)",
    "{s} = SplitToSequence({t}, 2)",
    "{s} = SplitToSequence({t}, k + 1)",
    "{s}, {z} = {z}, {s}",
    "{t} = Concat({t}, x, axis=0)",
    "{t} = x - 1",
    "g, h = h, g",
    "o = Optional({t})",
    "o = Optional()",
    "if OptionalHasElement(o):\n    {t} = OptionalGetElement(o)",
    "if SequenceLength({z}) > 0:\n    {s} = SequenceErase({z})",
    "if SequenceLength({z}) > 0:\n    {s} = SequenceErase({z}, {p})",
    "if SequenceLength({z}) > 0:\n    {t} = SequenceAt({z}, {p})",
    "if SequenceLength({z}) > 0:\n    {t} = ConcatFromSequence({z}, axis=0)",
]
SIGNATURE = "x: float32[n, 2], a: sequence[float32[None, 2]], k: int64[()], p: int64[()]"


def indented(text):
    return re.sub("(?m)^", "    ", text)


def draw_suite(draw, depth):
    lines = []
    for _ in range(draw.randint(2, 4)):
        kind = draw.random() if depth else 1
        if kind < 0.3:
            lines += [f"for i{depth} in range(k):", indented(draw_suite(draw, depth - 1))]
        elif kind < 0.5:
            lines += [f"if k > {draw.randint(0, 1)}:", indented(draw_suite(draw, depth - 1))]
            lines += ["else:", indented(draw_suite(draw, 0))]
        else:
            choices = {"s": "ab", "z": "ab", "t": "gh", "p": ["0", "-1", "p"]}
            lines.append(
                draw.choice(STEPS).format(**{k: draw.choice(v) for k, v in choices.items()})
            )
    return "\n".join(lines)


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(s, marks=pytest.mark.slow) for s in range(quick, slow))]


@pytest.mark.parametrize("seed", seeds(2, 20))
def test_random_programs(tmp_path, seed):
    start = "b = SequenceEmpty()\no = Optional()\ng = x\nh = x * 3"
    body = indented(f"{start}\n{draw_suite(random.Random(seed), 2)}\nreturn a, b, o, g, h")
    model = compile_text(tmp_path, f"def main({SIGNATURE}):\n{body}\n", opt_level=seed % 2 * 3)
    scope = dict(MEANINGS)
    exec(f"def main(x, a, k, p):\n{body}", scope)
    for n, held, k, p in [(3, 2, 2, 1), (1, 0, 1, 0), (0, 3, 2, -2), (2, 1, 0, 5)]:
        inputs = random_array(n, 2), [random_array(i, 2, seed=i) for i in range(held)], k, p
        try:
            expected = scope["main"](*inputs)
        except IndexError:  # nothing may need the step that fails, and then it does not run
            continue
        assert_same(model(*inputs), expected)


def test_loops_stack_rows_whose_number_or_shape_is_open(tmp_path):
    text = """
def main(x: float32[n], limit: float32[()], sizes: int64[3]):
    sums = []
    while ReduceSum(x, keepdims=0) < limit:
        x = Concat(x, x, axis=0)
        sums.append(ReduceSum(x))
    heads = []
    for size in sizes:
        heads.append(x[: int(known(size))])
    return sums, heads
"""
    model = compile_text(tmp_path, text)
    x = np.float32([1, 2])
    assert_same(
        model(x, 20.0, [3, 3, 3]), [np.float32([[6], [12], [24]]), np.tile(x[[0, 1, 0]], (3, 1))]
    )
    assert_same(model(x, 0.0, [0, 0, 0]), [np.zeros((0, 1)), np.zeros((3, 0))])
    with pytest.raises(tenon.InvalidError, match=r"program\.tns:8.*tensor 2 has the extent 1"):
        model(x, 0.0, [2, 2, 1])


def test_sequences_pass_through_calls_and_tuples(tmp_path):
    text = """
def push(xs: sequence[float32[None]], x: float32[m]):
    return SequenceInsert(xs, x)

def main(x: float32[n], k: int64[()]):
    none: sequence[float32[None]] = SequenceEmpty()
    state = (none, k)
    for i in range(k):
        state = (push(state[0], x), SequenceLength(state[0]))
    return state
"""
    x = random_array(3)
    assert_same(compile_text(tmp_path, text)(x, 3), [[x, x, x], 2])


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    text = """
def main(xs: sequence[int16], maybe: optional[sequence[bool[2]]], x: optional[float32[None]]):
    return SequenceErase(xs), maybe, x
"""
    return compile_text(tmp_path_factory.mktemp("echo"), text)


ITEMS = [np.int16(7), np.arange(6, dtype=np.int16).reshape(2, 3).T, np.zeros((0, 4), np.int16)]
FLAGS = [np.array([True, False])]


def test_ports(echo):
    assert [port.type for port in echo.inputs] == [
        "seq(tensor(int16))",
        "optional(seq(tensor(bool)))",
        "optional(tensor(float))",
    ]
    assert str(echo.outputs[2]) == "output2: optional[float32[?]]"
    assert_same(echo([*ITEMS, [1]], FLAGS, [0.5]), [ITEMS, FLAGS, np.float32([0.5])])
    assert_same(echo.run(None, {"xs": ITEMS[:1], "maybe": []}), [[], [], None])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([None], "input 'xs': it is not optional"),
        ([np.array(1, np.uint64)], "a sequence is a list of arrays"),
        ([[ITEMS[0], np.float32(1)]], "tensor 1: the model takes int16, not float32"),
        ([ITEMS, [np.ones(3, bool)]], "'maybe': tensor 0 has the extent 3"),
        ([[]], "the sequence is empty"),
    ],
)
def test_wrong_inputs(echo, arguments, words):
    def fail():
        with pytest.raises(tenon.Error, match=words):
            echo(*arguments)

    assert_no_growth(fail, ITEMS[1])


def test_calls_leak_nothing(echo):
    assert_no_growth(lambda: echo(ITEMS, FLAGS), ITEMS[1], FLAGS[0])
    with pytest.raises(tenon.InvalidError, match="`out` cannot hold it"):
        echo(ITEMS, out=[np.zeros((), np.uint64), None, None])


def test_the_packed_function_takes_arrays_and_none(echo):
    main = echo.module["main"]
    items = [np.array(item, order="C") for item in ITEMS]
    xs, maybe, x = main(items, None, np.float32([1, 2]))
    assert_same([np.from_dlpack(item) for item in xs], ITEMS[:2])
    assert maybe is None and np.from_dlpack(x).tolist() == [1, 2]
    with pytest.raises(tenon.InvalidError, match="tensor 0 of input 'xs' is float32"):
        main([np.float32([1])], None, None)
    with pytest.raises(tenon.InvalidError, match="'xs' must be an array of tensors"):
        main(np.array(1, np.uint64), None, None)


def test_the_backend_compiles_for_the_ranks_that_it_is_given():
    graph = helper.make_graph(
        [node("ConcatFromSequence", "xs", "y", axis=-1)],
        "joins",
        [helper.make_tensor_sequence_value_info("xs", TensorProto.FLOAT, None)],
        [helper.make_empty_tensor_value_info("y")],
    )
    model = onnx.helper.make_model(graph)
    with pytest.raises(tenon.UnsupportedError, match="--input-shapes"):
        tenon.compile(model)
    prepared = tenon.backend.prepare(model)
    for shape in [(), (3,)]:
        xs = [random_array(*shape, 2), random_array(*shape, 5)]
        assert_same(prepared.run([xs])[0], np.concatenate(xs, -1))
