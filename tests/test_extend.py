"""Operators and rewrite rules that users write as text, through the command."""

import ast
import math
import shutil

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support import ROOT, run_program

EXAMPLE = ROOT / "examples/extend/ops.tns"
RANDOM = np.random.default_rng(5)


def floats(*shape):
    return RANDOM.uniform(-2, 2, shape).astype(np.float32)


def model_of(nodes, inputs, outputs, constants=None, version=1):
    """`inputs` are arrays by name; the first axis of each is symbolic."""
    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), ["batch", *array.shape[1:]]
        )
        for name, array in inputs.items()
    ]
    graph = helper.make_graph(
        nodes,
        "graph",
        declared,
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.example", version)]
    return helper.make_model(graph, opset_imports=opsets)


def custom(op, inputs, outputs, **attributes):
    return helper.make_node(
        op, inputs, outputs, name=op.lower(), domain="com.example", **attributes
    )


def write(tenon, name, text):
    (tenon.folder / name).write_bytes(text.encode())
    return name


def example_model(x):
    nodes = [
        custom("GeGlu", ["x"], ["gated"]),
        helper.make_node("Div", ["gated", "cap"], ["small"]),
        helper.make_node("Tanh", ["small"], ["bent"]),
        helper.make_node("Mul", ["cap", "bent"], ["capped"]),
        custom("Ema", ["capped"], ["first", "last"], decay=0.75),
        custom("Ema", ["capped", "last"], ["second"]),
    ]
    return model_of(nodes, {"x": x}, ["first", "second"], {"cap": np.array(1.5, np.float32)})


def example_reference(x):
    def average(values, state, decay):
        states = [state := decay * state + (1 - decay) * column for column in values.T]
        return np.stack(states, axis=1)

    value, gate = np.split(x.astype(np.float64), 2, axis=-1)
    gated = value * gate * (1 + np.vectorize(math.erf)(gate / math.sqrt(2))) / 2
    capped = 1.5 * np.tanh(gated / 1.5)
    first = average(capped, 0, 0.75)
    return {"first": first, "second": average(capped, first[:, -1], 0.9)}


def assert_close(actual, expected):
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_allclose(actual[name], array, rtol=1e-4, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("level", ["0", "3"])
def test_the_example(tenon, level):
    x = floats(5, 38)
    model = tenon.save(example_model(x))
    outputs = tenon.run(model, {"x": x}, "--include", EXAMPLE, "-O", level)
    assert_close(outputs, example_reference(x))


def test_a_dump_carries_what_it_needs_and_compiles_alone(tenon):
    x = floats(3, 8)
    model = tenon.save(example_model(x))
    shutil.copy(EXAMPLE, tenon.folder / "ops.tns")
    before = tenon("opt", model, "--include", "ops.tns").stdout
    after = tenon("opt", model, "--include", "ops.tns", "--passes", "apply-rewrites").stdout
    lowered = tenon("opt", model, "--include", "ops.tns", "--passes", "expand-operators").stdout
    (tenon.folder / "ops.tns").unlink()
    assert "rewrite(" in before and "= Tanh(" in before
    assert "rewrite(" not in after and "= Tanh(" not in after and "limit=1.5" in after
    assert "@operator" not in lowered
    for text in (before, after):
        ast.parse(text)
        assert tenon("opt", write(tenon, "dump.tns", text)).stdout == text
    assert_close(tenon.run(write(tenon, "dump.tns", before), {"x": x}), example_reference(x))


def test_a_model_is_imported_below_its_operators(tenon):
    x = floats(2, 6)
    onnx.save(example_model(x), tenon.folder / "net.onnx")
    main = (
        '\nnet = import_model("net.onnx")\n'
        "def main(x: float32[n, 6]):\n"
        "    first, second = net(x)\n"
        '    return output("first", first), output("second", second)\n'
    )
    program = write(tenon, "main.tns", EXAMPLE.read_text() + main)
    assert_close(tenon.run(program, {"x": x}), example_reference(x))


ATTRIBUTES = """
@operator(domain="com.example")
def All(x, skipped=None, added=None, *, count, scale: float, mode, order, weights, tags, table):
    y = output_tensor(x.shape, x.dtype)
    for i in range(x.shape[0]):
        for j in const_range(len(order)):
            y[i, j] = x[i, order[j]] * weights[j] * scale + count + table[j] + added[i, j]
            if mode == "negate" and tags[1] == "b" and skipped is None:
                y[i, j] = -y[i, j]
    return y
"""


@pytest.mark.sanitize
def test_attributes_of_every_kind_are_constants(tenon):
    x, table = floats(4, 3), floats(3)
    node = custom(
        "All",
        ["x", "", "x"],
        ["y"],
        count=7,
        scale=0.5,
        mode="negate",
        order=[2, 0, 1],
        weights=[1.0, -2.0, 4.0],
        tags=["a", "b"],
        table=numpy_helper.from_array(table),
    )
    model = tenon.save(model_of([node], {"x": x}, ["y"]))
    outputs = tenon.run(model, {"x": x}, "--include", write(tenon, "ops.tns", ATTRIBUTES))
    assert_close(outputs, {"y": -(x[:, [2, 0, 1]] * [1, -2, 4] * 0.5 + 7 + table + x)})


def test_a_failed_check_names_the_node_and_the_line_even_from_a_dump(tenon):
    ops = """# Looks rows up.


@operator(domain="com.example")
def Pick(table, ids):
    y = output_tensor(ids.shape, table.dtype)
    for i in range(ids.shape[0]):
        y[i] = table[ids[i]]
    return y
"""
    inputs = {"ids": np.array([1, 9], np.int64)}
    nodes = [custom("Pick", ["table", "ids"], ["y"])]
    model = tenon.save(model_of(nodes, inputs, ["y"], {"table": floats(4)}))
    flags = ["--include", write(tenon, "ops.tns", ops)]
    message = tenon.error("run", model, *flags, "--inputs", tenon.save_inputs(inputs))
    assert "node 'pick'" in message and "ops.tns:8" in message and "9" in message
    tenon("opt", model, *flags, "-o", "dump.tns")
    assert tenon.error("run", "dump.tns", "--inputs", tenon.save_inputs(inputs)) == message


def test_versions_and_several_files(tenon):
    old = '@operator(domain="com.example", since=2)\ndef Shift(x):\n    return x + 1\n'
    new = '@operator(domain="com.example", since=5)\ndef Shift(x): return Shift(x, opset=2) * 2\n'
    flags = ["--include", write(tenon, "a.tns", old), "--include", write(tenon, "b.tns", new)]
    x = floats(3)

    def model(version):
        return tenon.save(model_of([custom("Shift", ["x"], ["y"])], {"x": x}, ["y"], None, version))

    assert_close(tenon.run(model(4), {"x": x}, *flags), {"y": x + 1})
    assert_close(tenon.run(model(5), {"x": x}, *flags), {"y": (x + 1) * 2})
    assert "a.tns:2:1 defines it since 2" in tenon.error("inspect", model(1), *flags)


def test_the_refusal_of_an_operator_shows_the_way_out(tenon):
    x = floats(3)
    model = tenon.save(model_of([custom("Gelu", ["x"], ["y"], bias=1.0)], {"x": x}, ["y"]))
    message = tenon.error("compile", model, "-o", "a.so")
    assert "--include" in message
    advised = "\n".join(line.strip() for line in message.splitlines()[-2:])
    ops = write(tenon, "ops.tns", advised.replace("...", "return x0 + bias"))
    assert_close(tenon.run(model, {"x": x}, "--include", ops), {"y": x + 1})


@pytest.mark.sanitize
def test_bad_included_files(tenon):
    model = tenon.save(example_model(floats(2, 4)))
    for text, expected in [
        ("def Foo(x):\n    return x\n", "has nothing to include"),
        ("rewrit(Abs(x), x)\n", "did you mean rewrite?"),
    ]:
        assert expected in tenon.error("opt", model, "--include", write(tenon, "ops.tns", text))
    assert "cannot read 'none.tns'" in tenon.error("opt", model, "--include", "none.tns")
    odd = tenon.save(example_model(floats(2, 2, 4)))
    message = tenon.error("opt", odd, "--include", EXAMPLE)
    assert "node 'ema'" in message and "ops.tns:12:" in message and "^" in message


def test_large_constants_lie_beside_the_text(tenon):
    x, w = floats(2, 40), floats(40, 40)
    nodes = [
        helper.make_node("MatMul", ["x", "a"], ["h"]),
        helper.make_node("MatMul", ["h", "b"], ["y"]),
    ]
    model = tenon.save(model_of(nodes, {"x": x}, ["y"], {"a": w, "b": w.copy()}))
    (tenon.folder / "first").mkdir()
    tenon("opt", model, "-o", "first/a.tns")
    model.unlink()
    moved = (tenon.folder / "first").rename(tenon.folder / "second")
    assert [path.stat().st_size for path in moved.glob("*.data")] == [w.nbytes]
    tenon("opt", "second/a.tns", "-o", "b.tns")
    assert (tenon.folder / "b.tns").read_text() == (moved / "a.tns").read_text()
    assert_close(tenon.run("second/a.tns", {"x": x}), {"y": x.astype(np.float64) @ w @ w})


def test_the_manual_shows_the_example():
    example = EXAMPLE.read_text()
    shown = example[example.index("@operator") :].replace("\n\n\n", "\n\n")
    assert shown in (ROOT / "docs/passes.md").read_text()


def test_random_modules_print_as_python(tenon):
    program = tenon.path.parent / "tests/round_trip_test"
    run_program(program, tenon.folder, env={"TENON_TEST_SEEDS": "1500"})
    texts = list(tenon.folder.glob("*.tns"))
    assert len(texts) == 1500
    for path in texts:
        ast.parse(path.read_bytes(), path.name)


def saved_as(text):
    """The text as other editors save it."""
    commented = text.replace("\n\n\n", "  # größer → 大\n\n \t\n")
    return [
        "\ufeff" + commented.replace("\n", "\r\n").rstrip(),
        commented.replace("    ", "\t").replace("\n", "\r"),
    ]


@pytest.mark.sanitize
def test_included_files_and_dumps_read_however_they_are_saved(tenon):
    def lowered(*arguments):
        return tenon("opt", *arguments, "--passes", "expand-operators").stdout

    model = tenon.save(example_model(floats(2, 4)))
    flags = ["--include", write(tenon, "ops.tns", EXAMPLE.read_text())]
    expected, dump = lowered(model, *flags), tenon("opt", model, *flags).stdout
    for text in saved_as(EXAMPLE.read_text()):
        write(tenon, "ops.tns", text)
        assert lowered(model, *flags) == expected
        assert lowered(write(tenon, "dump.tns", tenon("opt", model, *flags).stdout)) == expected
    for text in saved_as(dump):
        assert lowered(write(tenon, "dump.tns", text)) == expected


def test_an_upper_case_extension_and_an_empty_schedule(tenon):
    program = write(tenon, "MY MODEL.TNS", "def main(x: float32[2]): return Neg(x)")
    assert "Neg(x" in tenon("opt", program).stdout
    empty = write(tenon, "empty.tns", "")
    assert "holds no schedule" in tenon.error("opt", program, "--schedule", empty)


SCHEDULED = """
@operator
def Gram(a, b):
    y = output_tensor((a.shape[0], b.shape[0]), a.dtype)
    for i in range(a.shape[0]):
        for j in range(b.shape[0]):
            for k in range(a.shape[1]):
                y[i, j] += a[i, k] * b[j, k]
    return y

with schedule(Gram):
    split(j, 3)
    parallel(i)

rewrite(MatMul(a, Transpose(b, perm=[1, 0])), Gram(a, b))
"""


def test_a_matched_subgraph_goes_to_a_script_with_its_schedule(tenon):
    inputs = {"x": floats(7, 5), "z": floats(7, 5)}
    nodes = [
        helper.make_node("Transpose", ["x"], ["t"], perm=[1, 0]),
        helper.make_node("MatMul", ["z", "t"], ["y"]),
    ]
    model = tenon.save(model_of(nodes, inputs, ["y"]))
    tenon("opt", model, "--include", write(tenon, "ops.tns", SCHEDULED), "-o", "dump.tns")
    assert "for j.i in range(3)" in tenon("opt", "dump.tns", "--passes", "apply-schedules").stdout
    assert_close(tenon.run("dump.tns", inputs), {"y": inputs["z"] @ inputs["x"].T})
