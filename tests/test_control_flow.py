"""ONNX's If, Loop and Scan, compared with ONNX Runtime."""

import json

import numpy as np
import pytest

from support import assert_close, assert_outputs_close, node, random_array, run_onnxruntime
from support.subgraphs import branch, graph
from support.subgraphs import unchecked_model as model_of

LEVELS = pytest.mark.parametrize("level", [pytest.param("-O0", marks=pytest.mark.slow), "-O3"])
FLAG, COUNT = ("bool", []), ("int64", [])
YES, NO = np.array(True), np.array(False)


def floats(*shape):
    return ("float32", list(shape))


def compare(tenon, model, runs, *flags, reference=None):
    artifact = tenon.compile(model, *flags)
    for inputs in runs:
        expected = run_onnxruntime(reference or model, inputs)
        assert_outputs_close(tenon.run(artifact, inputs), expected, 1e-4)
    return artifact


def failure(tenon, artifact, **inputs):
    return tenon.error("run", artifact, "--inputs", tenon.save_inputs(inputs))


def loop(count, condition, carried, outputs, nodes, inputs, results, constants=None):
    """A Loop whose body takes `i`, `going` and `inputs`."""
    body = graph(nodes, {"i": COUNT, "going": FLAG} | inputs, results, constants)
    return node("Loop", [count, condition, *carried.split()], outputs, body=body)


def nested(order):
    """The innermost branch reads from every graph around it. An order of -1 is the wrong one."""
    deepest = branch(
        "other", "picked", [node("Mul", "scaled late", "product")], [node("Sub", "x own", "rest")]
    )
    nodes = [node("Add", "x own", "scaled"), deepest][::order]
    then = graph(nodes, outputs="picked", constants={"own": random_array(19)})
    otherwise = graph([node("Add", "x own", "sum")], "", "sum", {"own": random_array(19, seed=1)})
    nodes = [node("Relu", "x", "late"), branch("flag", "y", then, otherwise)][::order]
    return model_of(nodes, {"x": floats("n", 19), "flag": FLAG, "other": ("bool", [1])}, "y")


@LEVELS
def test_branches_capture_at_any_depth(tenon, level):
    x = random_array(5, 19)
    runs = [{"x": x, "flag": a, "other": b[None]} for a in (YES, NO) for b in (YES, NO)]
    compare(tenon, nested(-1), runs, level, reference=nested(1))


def test_a_cut_sees_captures(tenon):
    path = tenon.save(nested(1))
    text = tenon("inspect", path, "--input-names", "late").stdout
    assert "Mul" in text and "Relu" not in text
    assert all(name in text for name in ("late", "flag", "other"))


def test_a_subgraph_hides_outer_names(tenon):
    then = graph([node("Add", "x w", "sum")], "", "sum", {"w": np.float32(10)})
    nodes = [branch("flag", "picked", then, graph([], "", "x")), node("Mul", "picked w", "y")]
    model = model_of(nodes, {"x": floats(3), "flag": FLAG}, "y", {"w": np.float32(2)})
    artifact, x = tenon.compile(model), random_array(3)
    assert_close(tenon.run(artifact, {"x": x, "flag": YES})["y"], (x + 10) * 2)
    assert_close(tenon.run(artifact, {"x": x, "flag": NO})["y"], x * 2)


def test_refusals_look_inside(tenon):
    inner = branch("flag", "z", [node("Second", "u", "a")], [node("Third", "x", "b")])
    nodes = [node("First", "x", "flag"), node("Relu", "x", "u"), inner]
    message = tenon.error("opt", tenon.save(model_of(nodes, {"x": floats(3)}, "z")))
    assert all(f"the operator {name}" in message for name in ("First", "Second", "Third"))


def test_a_known_condition_folds_before_its_branches_are_read(tenon):
    nodes = [
        node("Size", "x", "size"),
        node("Equal", "size three", "flag"),
        branch("flag", "y", [node("Neg", "x", "a")], [node("Unheard", "x", "b")]),
    ]
    model = model_of(nodes, {"x": floats(3)}, "y", {"three": np.int64(3)})
    text = tenon("opt", tenon.save(model)).stdout
    assert "Neg(x" in text and "branch" not in text


def test_a_branch_that_cannot_run_is_a_check(tenon):
    choice = branch("flag", "y", [node("MatMul", "x x", "a")], [node("Neg", "x", "b")], name="pick")
    model = model_of([choice], {"x": floats(2, 3), "flag": FLAG}, "y")
    artifact, x = tenon.compile(model), random_array(2, 3)
    assert_close(tenon.run(artifact, {"x": x, "flag": NO})["y"], -x)
    message = failure(tenon, artifact, x=x, flag=YES)
    assert "node 'pick' (If): the condition picks 'then_branch', which cannot run" in message
    assert "node 'MatMul:a'" in message
    choice = branch("flag", "y", [node("MatMul", "x x", "a")], [node("MatMul", "x x", "b")])
    model = model_of([choice], {"x": floats(2, 3), "flag": FLAG}, "y")
    assert "node 'MatMul:a'" in tenon.error("opt", tenon.save(model))


def squeezing(x, y):
    """What PyTorch writes for `y = x.squeeze(1)`."""
    return [
        node("Shape", [x], f"{y}_size", start=1, end=2),
        node("Equal", f"{y}_size one", f"{y}_flag"),
        branch(
            f"{y}_flag",
            y,
            [node("Squeeze", f"{x} one", f"{y}_less")],
            [node("Identity", [x], f"{y}_same")],
        ),
    ]


def squeezes(nodes, outputs, shape=("n", "m", "k", 4)):
    return model_of(nodes, {"x": floats(*shape)}, outputs, {"one": np.array([1])})


def test_later_nodes_choose_between_ranks(tenon):
    nodes = [*squeezing("x", "a"), *squeezing("a", "b"), node("Gemm", "b b", "y", transB=1)]
    artifact = compare(tenon, squeezes(nodes, "y"), [{"x": random_array(3, 1, 1, 4)}])
    message = failure(tenon, artifact, x=random_array(3, 1, 2, 4))
    assert "node 'If:b' (If): the condition picks 'else_branch', whose results have" in message


@pytest.mark.parametrize(("rank", "size"), [(3, 1), (4, 2)])
def test_declarations_choose_between_ranks(tenon, rank, size):
    model = squeezes([*squeezing("x", "a"), node("Neg", "a", "y")], {"y": floats(*[None] * rank)})
    compare(tenon, model, [{"x": random_array(3, size, 2, 4)}])


def test_open_ranks_are_refused(tenon):
    path = tenon.save(squeezes(squeezing("x", "y"), "y"))
    assert "an If whose branches differ in rank" in tenon.error("opt", path)
    assert "Squeeze" in tenon("opt", path, "--dim", "m=1").stdout


def decoder():
    """Optimum's merged form: one branch starts a cache, and the other extends it."""

    def step(side, *cache):
        return [
            node("MatMul", "x w", f"key{side}"),
            node("Concat", [*cache, f"key{side}"], f"present{side}", axis=0),
            node("Gemm", f"x present{side}", f"scores{side}", transB=1),
            node("MatMul", f"scores{side} present{side}", f"y{side}"),
        ]

    then = graph(step(0, "past"), "", "y0 present0")
    choice = branch("use_cache", "y present", then, graph(step(1), "", "y1 present1"))
    inputs = {"x": floats("n", 128), "past": floats("p", 128), "use_cache": ("bool", [1])}
    return model_of([choice], inputs, "y present", {"w": random_array(128, 128) / 11})


@pytest.mark.slow
@LEVELS
def test_a_merged_decoder(tenon, level):
    first = {"x": random_array(9, 128), "past": random_array(0, 128), "use_cache": NO[None]}
    later = {"x": random_array(1, 128), "past": random_array(9, 128), "use_cache": YES[None]}
    artifact = compare(tenon, decoder(), [first, later], level, "--weights", "separate")
    assert artifact.with_suffix(".weights").stat().st_size < 1.5 * 128 * 128 * 4


def loops():
    steady = [node("Identity", "going", "again")]
    counted = [
        *steady,
        node("Gather", "x i", "row"),
        node("Add", "h row", "sum"),
        node("Tanh", "sum", "next"),
        node("Neg", "next", "out"),
    ]
    halving = [
        node("Mul", "v half", "less"),
        node("ReduceL1", "less", "size", keepdims=0),
        node("Greater", "size half", "again"),
    ]
    growing = [*steady, node("Concat", "g x", "more", axis=0), node("Identity", "i", "number")]
    nodes = [
        loop("count", "flag", "h0", "last rows", counted, {"h": floats(19)}, "again next out"),
        loop("", "flag", "h0", "small sizes", halving, {"v": floats(19)}, "again less size"),
        loop(
            "count", "", "x", "grown numbers", growing, {"g": floats(None, 19)}, "again more number"
        ),
    ]
    inputs = {"x": floats("n", 19), "h0": floats(19), "count": COUNT, "flag": FLAG}
    return model_of(nodes, inputs, "last rows small sizes grown numbers", {"half": np.float32(0.5)})


@LEVELS
def test_loops(tenon, level):
    given = {"x": random_array(6, 19), "h0": random_array(19)}
    runs = [given | {"count": np.array(count), "flag": YES} for count in (1, 2, 5)]
    artifact = compare(tenon, loops(), runs, level)
    for count, flag in [(-3, YES), (4, NO)]:
        outputs = tenon.run(artifact, given | {"count": np.array(count), "flag": flag})
        assert_close(outputs["last"], given["h0"])
        assert outputs["rows"].shape == (0, 19)
    assert "node 'Gather:row'" in failure(tenon, artifact, **given, count=np.array(7), flag=YES)


def test_a_loop_whose_condition_stays_true_stacks_in_place(tenon):
    nodes = [node("Cast", "always", "again", to=9), node("Gather", "x i", "row")]
    nodes = [node("Size", "x", "n"), loop("n", "always", "", "y", nodes, {}, "again row")]
    model = model_of(nodes, {"x": floats("n")}, "y", {"always": YES})
    text = tenon("opt", tenon.save(model)).stdout
    assert "float32[n]" in text.split("def main")[1].split("\n", 1)[1]
    assert "conditional" not in text and "sequence" not in text


def scan(inputs, outputs, opset=20, **attributes):
    nodes = [node("Mul", "a b", "p"), node("Add", "s p", "next"), node("Neg", "next", "q")]
    rows = dict.fromkeys("sab", floats(3, 5))
    body = graph(nodes, rows, dict.fromkeys(["next", "p", "q"], floats(3, 5)))
    names = list(inputs) if opset > 8 or "lengths" in inputs else ["", *inputs]
    scanning = node("Scan", names, outputs, body=body, num_scan_inputs=2, **attributes)
    return model_of([scanning], inputs, outputs, opset=opset)


@LEVELS
def test_scan_axes_and_directions(tenon, level):
    model = scan(
        {"s0": floats(3, 5), "u": floats(3, "n", 5), "v": floats(3, 5, "m")},
        "last ps qs",
        scan_input_axes=[1, -1],
        scan_input_directions=[1, 0],
        scan_output_axes=[-1, 0],
        scan_output_directions=[0, 1],
    )
    given = {"s0": random_array(3, 5), "u": random_array(3, 4, 5), "v": random_array(3, 5, 4)}
    artifact = compare(tenon, model, [given], level)
    message = failure(tenon, artifact, **given | {"v": random_array(3, 5, 6)})
    assert "(Scan): its inputs have the lengths 4 and 6" in message


@pytest.mark.parametrize("lengths", [{}, {"lengths": np.array([4, 1])}])
def test_the_batched_scan_of_opset_8(tenon, lengths):
    inputs = lengths | {"s0": random_array(2, 3, 5), "u": random_array(2, 4, 3, 5)}
    inputs["v"] = random_array(2, 4, 3, 5, seed=1)
    compare(tenon, scan(inputs, "last ps qs", opset=8, directions=[0, 1]), [inputs])


def test_a_program_calls_a_model_that_branches(tenon):
    name = json.dumps(tenon.save(decoder()).name)
    program = tenon.folder / "program.tns"
    program.write_text(f"""
step = import_model({name})

def main(x: float32[3, 128], again: bool[1]):
    y, cache = step(x, x[:0], [False])
    return step(y[:1], cache, again)
""")
    x, model = random_array(3, 128), decoder()
    first = run_onnxruntime(model, {"x": x, "past": x[:0], "use_cache": NO[None]})
    later = {"x": first["y"][:1], "past": first["present"], "use_cache": YES[None]}
    outputs = tenon.run(tenon.compile(program), {"x": x, "again": YES[None]})
    assert_outputs_close(outputs, run_onnxruntime(model, later), 1e-4)


def deep(levels):
    nodes = [node("Neg", "x", "y0")]
    for i in range(1, levels + 1):
        nodes = [branch("flag", f"y{i}", nodes, [node("Identity", "x", f"same{i}")])]
    return nodes


BODY = graph([node("Concat", "h h", "wide", axis=0)], "i going h", "going wide")
MALFORMED = [
    ([node("If", "flag", "y")], "If needs a graph as its attribute 'then_branch'"),
    ([branch("x", "y", graph([], "", "x"), graph([], "", "x"))], "the condition must be one bool"),
    ([branch("flag", "y", graph([], "", "x"), graph([]))], "'else_branch' gives 0 values"),
    ([branch("flag", "y", graph([], "", "x"), graph([], "", "z"))], "'z', which nothing defines"),
    ([branch("flag", "y", graph([], "", "x"), graph([], "", "y"))], "has a cycle"),
    (
        [branch("flag", "y", graph([], "", "x"), graph([node("IsNaN", "x", "z")], "", "z"))],
        "differ in type",
    ),
    ([node("Loop", "x flag x", "y", body=BODY)], "the count must be one int64"),
    ([node("Loop", ["", "flag"], "y", body=BODY)], "'body' has 3 inputs, and must have 2"),
    ([node("Loop", ["", "flag", "x"], "z y", body=BODY)], "'body' gives 2 values"),
    ([node("Scan", "x x x", "y", body=BODY)], "'num_scan_inputs' must be from 1 to 3"),
    ([node("Scan", "x x flag", "y", body=BODY, num_scan_inputs=1)], "has no axis to scan"),
]


@pytest.mark.sanitize
@pytest.mark.parametrize(("nodes", "message"), MALFORMED)
def test_malformed_nodes(tenon, nodes, message):
    model = model_of(nodes, {"x": floats(3), "flag": FLAG}, "y")
    assert message in tenon.error("opt", tenon.save(model))


def test_nesting_has_a_limit(tenon):
    inputs = {"x": floats(3), "flag": FLAG}
    tenon("opt", tenon.save(model_of(deep(30), inputs, "y30")))
    model = model_of([node("Neg", "x", "y")], inputs, "y")
    inner = model.graph
    for _ in range(40):  # from the outside in, which protobuf's own limit does not stop
        inner = inner.node.add(op_type="If").attribute.add(name="then_branch", type=5).g
    path = tenon.folder / "deep.onnx"
    path.write_bytes(model.SerializeToString())
    assert "nests subgraphs more than 32 deep" in tenon.error("opt", path)
