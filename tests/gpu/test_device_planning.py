"""What stays on the host, what is copied, and what Tenon says about both."""

import random
import re

import numpy as np
import pytest

from support import ROOT, assert_outputs_close, make_model, node, random_array, run_onnxruntime
from support.gpu import BACK_ENDS
from support.random_graphs import random_graph, random_network

DIGITS = ROOT / "examples/digits/digits.onnx"
OPENCL = ("--target", "opencl")
VERIFY = {"TENON_VERIFY": "1"}

# Exp is pinned to the host, and gets a small strided part, a dense part, and a view of the whole.
BORDERS = """
def main(x: float32[n, 8], unused: float32[2]):
    a = Tanh(x)
    column, row, whole = Exp(a[:, 1:3]), Exp(Abs(x)[0:1]), Exp(a.T)
    joined = Concat(Relu(a), column, Neg(a), axis=1)
    return joined, row, whole, a, a, x, Exp(a[:, 8:8]) * 2, float32([1, 2])
"""

REGIONS = """
def main(x: float32[n, 4], limit: int64[()], flag: bool[()]):
    scale = Tanh(ReduceSum(x, [0], keepdims=0))
    total: float32[4] = 1
    for i in range(n):
        total = Exp(scale) * 0.25 * total + x[i] * scale
    steps = 0
    while ReduceMax(abs(total), keepdims=0) > 0.1:
        if steps >= limit:
            break
        total, steps = total / 2, steps + 1
    if flag:
        picked = Exp(x[:, 1])
    else:
        picked = -x[:, 0]
    return total, steps, picked
"""

CHASE = """
def main(links: int64[n], weights: float32[n]):
    at: int64[()] = 0
    while weights[at] > 0:
        at = links[at]
    return at
"""

SERIAL = """
def smooth(x):
    y = output_tensor(x.shape, "float32")
    for i in range(x.shape[0]):
        level = float32(0)
        for j in range(x.shape[1]):
            level = level * 0.5 + x[i, j]
            y[i, j] = level
    return y

def main(long: float32[1, 20000], wide: float32[4096, 64], short: float32[1, 16]):
    a = smooth(Tanh(long), origins=["first"])
    b = smooth(Relu(a, origins=["between"]), origins=["second"])
    return Tanh(b), smooth(wide), smooth(short)
"""


# Copies are the host's code, which is the same everywhere, so the shims need not run it each time.
on_each_back_end = pytest.mark.parametrize(
    "gpu",
    [
        pytest.param(name, marks=pytest.mark.slow if name in ("cuda", "metal") else ())
        for name in BACK_ENDS
    ],
    indirect=True,
)


def script(tenon, text, name="model.tns"):
    (tenon.folder / name).write_text(text)
    return tenon.folder / name


def elsewhere(report):
    """The rows of a report about the host and the copies, each as its columns."""
    rows = [re.split(r" {2,}", line) for line in report.splitlines()]
    return [row for row in rows if row[0] in ("on the host", "to the host", "to the device")]


def plan(tenon, model, *flags):
    return elsewhere(tenon("inspect", model, *OPENCL, *flags, env=VERIFY).stdout)


def test_a_plain_network_needs_no_host_and_no_note(tenon):
    assert plan(tenon, DIGITS, "--dim", "batch=2") == []
    assert tenon("compile", DIGITS, *OPENCL, "-f", "source", "-o", "source").stderr == ""


@pytest.mark.sanitize
@on_each_back_end
def test_views_placed_values_and_aliased_outputs_cross_the_border(gpu):
    tenon = gpu.tenon
    model = script(tenon, BORDERS)
    artifact, plain = gpu.compile(model, "--pin", "Exp=cpu"), tenon.compile(model, "-O0")
    inputs = {"x": random_array(5, 8), "unused": random_array(2)}
    assert_outputs_close(gpu.run(artifact, inputs), tenon.run(plain, inputs))


def test_an_output_that_only_views_an_input_is_made_on_the_device(tenon):
    model = script(tenon, "def main(x: float32[n, 80]):\n    return Transpose(x)\n")
    assert "on_device=True" in tenon("opt", model, *OPENCL, "--passes", "form-kernels").stdout
    assert [row[2] for row in plan(tenon, model, "--pin", "Transpose=cpu")] == [
        "because it is pinned"
    ]


def test_a_value_is_copied_once_and_a_small_part_alone(tenon):
    text = """
def main(x: float32[16, 8]):
    a, b = Tanh(x), Sin(x)
    return Exp(a), Exp(a.T), Exp(Reshape(a, [-1])), Exp(b[:, 0])
"""
    rows = plan(tenon, script(tenon, text), "--pin", "Exp=cpu")
    assert sorted(row[2] for row in rows if row[0] != "on the host") == ["512 B", "64 B"]


@pytest.mark.sanitize
@on_each_back_end
def test_regions_keep_their_decisions_on_the_host(gpu):
    tenon = gpu.tenon
    model = script(tenon, REGIONS)
    artifact, plain = gpu.compile(model, "--pin", "Exp=cpu"), tenon.compile(model, "-O0")
    for rows, limit, flag in [(3, 100, True), (4, 1, False), (0, 2, True)]:
        inputs = {"x": random_array(rows, 4), "limit": np.int64(limit), "flag": np.bool_(flag)}
        assert_outputs_close(gpu.run(artifact, inputs), tenon.run(plain, inputs))
    reasons = {row[2] for row in elsewhere(tenon("inspect", artifact).stdout)}
    assert {"because it decides control flow", "because it is pinned"} <= reasons


def test_what_a_loop_needs_is_copied_before_it(tenon):
    text = """
def main(x: float32[n, 4]):
    scale = Exp(ReduceSum(x, [0], keepdims=0))
    total: float32[4] = 1
    for i in range(n):
        total = Tanh(total * scale)
    return total
"""
    flags = ["--pin", "Exp=cpu", "--passes", "plan-devices"]
    printed = tenon("opt", script(tenon, text), *OPENCL, *flags).stdout
    before, body = re.split(r"\n    (?:for|with|def) ", printed[printed.index("def main") :])
    assert "= to_device(" in before
    assert "to_device(" not in body


def test_a_failed_check_on_the_device_ends_a_loop(opencl):
    """With the safe index 0 in place of 7, the loop would never end."""
    tenon = opencl.tenon
    model = script(tenon, CHASE)
    inputs = tenon.save_inputs({"links": np.int64([1, 7, 0]), "weights": np.float32([1, 1, 0])})
    messages = [
        tenon.error("run", artifact, "--inputs", inputs)
        for artifact in (opencl.compile(model), tenon.compile(model, "-O0"))
    ]
    assert "7" in messages[0]
    assert messages[0] == messages[1]


@pytest.mark.sanitize
def test_long_serial_work_stays_on_the_host_and_is_reported(tenon):
    model = script(tenon, SERIAL)
    rows = plan(tenon, model)
    assert [row[0] for row in rows] == ["to the host", *["on the host"] * 3, "to the device"]
    assert [row[2] for row in rows] == [
        "80 kB",
        "because it is too serial for the device",
        "because it lies between two calls on the host",
        "because it is too serial for the device",
        "80 kB",
    ]
    note = tenon("compile", model, *OPENCL, "-o", "model.so").stderr
    assert "tenon: note: smooth (first) runs on the host, because it is too serial" in note
    assert elsewhere(tenon("inspect", "model.so").stdout) == rows
    assert plan(tenon, model, "--pin", "smooth=device") == []


def test_demoting_leaves_only_the_conversions_on_the_host(tenon):
    model = script(tenon, "def main(x: float64[n]):\n    return Tanh(x)\n")
    rows = elsewhere(tenon("inspect", model, "--target", "metal", "--demote-float64").stdout)
    assert [row[0] for row in rows] == [
        "on the host",
        "to the device",
        "to the host",
        "on the host",
    ]
    assert rows[0][2] == rows[3][2] == "because the device has no float64"


def test_an_external_function_stays_on_the_host(tenon):
    blas = ("--include", ROOT / "examples/external/blas.tns")
    kinds = [(row[0], row[2]) for row in plan(tenon, DIGITS, *blas, "--dim", "batch=1")]
    assert kinds == [
        ("to the host", "512 B"),
        ("on the host", "because it is an external function"),
        ("to the device", "40 B"),
    ]
    message = tenon.error("inspect", DIGITS, *OPENCL, *blas, "--pin", "node_linear=device")
    assert "cannot run on the device, because it is an external function" in message


@pytest.mark.parametrize(
    ("pins", "on_host"),
    [
        (["Relu=cpu"], ["node_relu", "node_relu_1"]),
        (["node_*_1=cpu"], ["node_relu_1", "node_max_pool2d_1"]),
        (["*=cpu", "Conv=opencl", "*pool*=device", "node_Re*=device", "Relu=device"],
         ["node_linear", "node_softmax"]),
    ],
)  # fmt: skip
def test_a_pin_takes_its_nodes_out_of_a_fused_kernel(tenon, pins, on_host):
    rows = plan(tenon, DIGITS, *(word for pin in pins for word in ("--pin", pin)))
    nodes = [re.search(r"\((.*)\)", row[1])[1] for row in rows if row[0] == "on the host"]
    assert ", ".join(nodes) == ", ".join(on_host)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ([*OPENCL, "--pin", "Relu"], 2, "--pin takes NAME=cpu or NAME=device"),
        ([*OPENCL, "--pin", "Relu=tpu"], 2, "--pin takes NAME=cpu or NAME=device"),
        ([*OPENCL, "--pin", "Rel=cpu"], 1, "no operator, node, script or function is called 'Rel'"),
        ([*OPENCL, "--pin", "ma*=cpu"], 1, "is called 'ma*'"),
        ([*OPENCL, "--pin", "Relu=cuda"], 1, "the target's device is opencl"),
        (["--pin", "Relu=device"], 1, "has no device"),
    ],
)
def test_a_bad_pin_is_refused(tenon, flags, status, message):
    assert message in tenon("compile", DIGITS, "-o", "model.so", *flags, status=status).stderr
    assert not list(tenon.folder.glob("model.*"))


def test_pins_on_nodes_that_become_one_must_agree(tenon):
    model = script(tenon, "def main(x: float32[n]):\n    return x * Sigmoid(x)\n")
    pins = ["--pin", "Mul=device", "--pin", "Sigmoid=cpu"]
    assert "cannot both hold" in tenon.error("inspect", model, *OPENCL, *pins)
    assert [row[0] for row in plan(tenon, model, *pins, "-O0")].count("on the host") == 1


@pytest.mark.parametrize("others", [[], ["--pin", "*=device"]])
def test_attention_keeps_apart_what_is_pinned_apart(tenon, others):
    nodes = [
        node("MatMul", "x wq", "q"),
        node("MatMul", "x wk", "k"),
        node("MatMul", "q k", "s"),
        node("Softmax", "s", "p"),
        node("MatMul", "p x", "y"),
    ]
    weights = {"wq": random_array(8, 8, seed=1), "wk": random_array(8, 8, seed=2)}
    model = tenon.save(make_model(nodes, {"x": random_array(8, 8)}, ["y"], weights))
    rows = plan(tenon, model, *others, "--pin", "MatMul:q=cpu", "--pin", "Softmax=cpu")
    on_host = [re.search(r"\((.*)\)", row[1])[1] for row in rows if row[0] == "on the host"]
    assert on_host == ["MatMul:q", "Softmax:p"]


TWICE = """
@kernel({mark})
def {name}(x: float32[4], y: output(float32[4])):
    for i in range(4):
        y[i] = x[i] * 2.0
"""


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (
            "def main(x: float32[4]):\n    a = there(x)\n    return here(a)\n",
            "`here` wants `a` on the host, but it lies on the device",
        ),
        (
            "@host\ndef run(x: float32[4], y: output(float32[4], 'device')):\n    there(x, y)\n",
            "`x` is on the host, but `x` of `there` is not",
        ),
        (
            "@host\ndef run(x: input(float32[4], 'device')):\n    assert x[0] > 0.0, 'no'\n",
            "it can only be passed on by a host function",
        ),
        (
            "@kernel\ndef move(x: float32[4], y: output(int8[4], 'device')):\n    pass\n",
            "it copies a flat input to an output of the same type",
        ),
    ],
)
def test_memory_on_the_wrong_side_is_refused(tenon, rest, message):
    there = TWICE.format(mark="on_device=True", name="there")
    here = TWICE.format(mark="on_host='it is told to'", name="here")
    entry = "def last(x: float32[4]):\n    return x\n"
    assert message in tenon.error("opt", script(tenon, f"{there}{here}\n{rest}\n{entry}"), *OPENCL)


def test_a_dump_after_planning_compiles_onward(tenon):
    def compiled(model, *flags):
        printed = tenon("compile", model, *OPENCL, "-f", "source", "-o", "source", *flags).stdout
        return printed, (tenon.folder / "source/kernels.cl").read_text()

    watch = ["--pin", "Exp=cpu", "--print-ir-after", "plan-devices,plan-memory,lower-graphs"]
    printed, expected = compiled(script(tenon, REGIONS), *watch)
    dumps = printed.split("# after ")[1:]
    assert len(dumps) == 3
    for dump in dumps:
        path = script(tenon, dump.partition("\n")[2], "dump.tns")
        assert compiled(path)[1] == expected
    assert "comes too late" in tenon.error("inspect", path, *OPENCL, "--pin", "*=cpu")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_random_pins_change_no_result(opencl, seed):
    model, runs = (random_network if seed % 3 == 0 else random_graph)(seed).prefix()
    tenon, chance = opencl.tenon, random.Random(seed)
    path = tenon.save(model)
    operators = sorted(set(re.findall(r"= ([A-Z]\w+)\(.*origins=", tenon("opt", path).stdout)))
    pins = [f"--pin={name}=cpu" for name in operators if chance.random() < 0.5]
    artifact = opencl.compile(path, chance.choice(["-O1", "-O3"]), *pins)
    for inputs in runs:
        assert_outputs_close(opencl.run(artifact, inputs), run_onnxruntime(model, inputs))
