"""--schedule FILE."""

import re

import pytest

from support import assert_outputs_close, random_array, run_onnxruntime
from support.network import small_network

MODEL, INPUTS = small_network()
DENSE = """\
def dense(x: float32[m, 24], w: float32[24, 20]):
    y = output_tensor((m, 20), "float32")
    for i in range(m):
        for j in range(20):
            for k in range(24):
                y[i, j] += x[i, k] * w[k, j]
    return y
"""
STEPS = 'split(j, 8, tail="pad")\nreorder(i, j.o, k, j.i)\nvectorize(j.i)\n'


def under(kernel, steps):
    return f"with schedule({kernel}):\n" + re.sub(r"(?m)^(?=.)", "    ", steps)


def compiled(tenon, model, schedule=None, status=0):
    """The traces that were applied and the C, or the error."""
    flags = ["--output-format", "source", "-o", "source", "--dump-code", "trace"]
    if schedule is not None:
        (tenon.folder / "steps.tns").write_bytes(schedule.encode())
        flags += ["--schedule", "steps.tns"]
    done = tenon("compile", model, *flags, status=status, env={"TENON_VERIFY": "0"})
    return done.stderr if status else (done.stdout, (tenon.folder / "source/kernels.c").read_text())


@pytest.fixture
def dense(tenon):
    (tenon.folder / "dense.tns").write_text(DENSE)
    return "dense.tns"


@pytest.fixture
def network(tenon):
    return tenon.save(MODEL)


@pytest.mark.parametrize(
    "schedule",
    [STEPS, under("dense", STEPS), "\ufeff# é\r\n" + under("dense", STEPS).replace("\n", "\r\n")],
    ids=["bare", "named", "as saved on Windows"],
)
def test_a_file_is_as_good_as_a_trace_beside_the_script(tenon, dense, schedule):
    (tenon.folder / "both.tns").write_text(DENSE + under("dense", STEPS))
    assert compiled(tenon, dense, schedule) == compiled(tenon, "both.tns") != compiled(tenon, dense)


def test_run_takes_it(tenon, dense):
    (tenon.folder / "steps.tns").write_text(STEPS)
    x, w = random_array(5, 24), random_array(24, 20)
    outputs = tenon.run(dense, {"x": x, "w": w}, "--schedule", "steps.tns")
    assert_outputs_close(outputs, {"output0": x @ w})


@pytest.mark.parametrize("which", ["dense", "network"])
def test_a_dump_changes_nothing(tenon, request, which):
    model = request.getfixturevalue(which)
    dump, source = compiled(tenon, model)
    traces = "".join(re.findall(r"(?m)^with schedule.*\n(?:    .*\n)*", dump))
    assert traces
    assert compiled(tenon, model, dump) == compiled(tenon, model, traces) == (dump, source)


def test_an_edited_dump(tenon, network):
    dump, source = compiled(tenon, network)
    edited = re.sub(r"(?m)^    unroll\(.*\n", "", dump)
    applied, changed = compiled(tenon, network, edited)
    assert applied == edited
    assert changed != source
    outputs = tenon.run(network, INPUTS, "--schedule", "steps.tns")
    assert_outputs_close(outputs, run_onnxruntime(MODEL, INPUTS))


def test_errors_about_a_model(tenon, network):
    dump, _ = compiled(tenon, network)
    name = max(re.findall(r"with schedule\((\w+)\)", dump), key=len)
    for schedule, pattern in [
        (under(name + "x", "pass"), rf"steps\.tns:1:15: .*did you mean {name}\?"),
        (under(name, "\nsplit(absent, 2)"), r"steps\.tns:3:\d+: .*absent"),
        ("split(i, 2)", rf"steps\.tns:1:1: bare steps are for a lone kernel.*{name}"),
        (dump.replace("float32(0)", "float32(1)"), r"steps\.tns:\d+:\d+: .*restore or delete"),
    ]:
        assert re.search(pattern, compiled(tenon, network, schedule, status=1))


@pytest.mark.parametrize(
    ("schedule", "pattern"),
    [
        ("split(i, 2)\nparallel(k)\n", r"steps\.tns:2:\d+: "),
        (under("dense", "split(i, 2)\nspilt(j, 2)"), r"steps\.tns:3:5: "),
        (under("dense", STEPS) * 2, r"steps\.tns:5:15: `dense` has a schedule already"),
        (under("dense", STEPS) + STEPS, r"steps\.tns:5:1: expected `with schedule"),
        ("split(i, 2", r"steps\.tns:1:\d+: "),
    ],
)
@pytest.mark.sanitize
def test_errors_about_a_script(tenon, dense, schedule, pattern):
    assert re.search(pattern, compiled(tenon, dense, schedule, status=1))


def test_a_trace_is_never_dropped(tenon, network):
    (tenon.folder / "steps.tns").write_text(compiled(tenon, network)[0])
    assert "is not applied" in tenon.error("opt", network, "--schedule", "steps.tns")
    tenon("opt", network, "--passes=lower-blocks", "-o", "late.tns")
    assert "is not applied" in tenon.error("run", "late.tns", "--schedule", "steps.tns")
