"""The onnx package's own node test cases, for every operator that Tenon defines."""

import re
import warnings
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from support import ROOT, run_onnxruntime
from support.batches import Case, check_cases

# The arguments that must be known at compile time, by their names in ONNX's schemas.
STRUCTURAL = re.compile(
    "shape|axes|axis|starts|ends|steps|split|repeats|pads|scales|sizes|depth|start|limit|delta"
    "|training_mode|ratio"
)

# Cases that Tenon does not handle, and what its message must name.
REFUSED = {
    r"test_batchnorm_.*training_mode": "training mode",
    r"test_training_dropout(_default)?(_mask)?$": "training_mode",
    r"test_resize_tf_crop_and_resize": "tf_crop_and_resize",
    r"test_resize_downsample_.*antialias": "antialias",
}

# Here onnx divides by the taps that `ceil_mode` lets hang past the input, as it does in no other
# case. ONNX Runtime does not, and is the reference instead.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"

# Cases in which a size decides the result's rank, or another size by way of a comparison; and
# Attention, whose numbers of heads are fixed.
NEEDS_STATIC_SHAPES = re.compile(r"test_attention|test_gathernd|test_resize_.*not_(larger|smaller)")

# bool, float32, float64, and the integers of 8 to 64 bits.
TYPES = {np.dtype(code) for code in "?fdbhilBHIL"}


def defined_operators():
    """The names in the tables of src/ops."""
    source = "".join(path.read_text() for path in (ROOT / "src/ops").glob("*.c"))
    return set(re.findall(r'^  (?:\{|REDUCTION\()"([A-Z]\w+)",\s+\d', source, re.MULTILINE))


def structural_inputs(graph, opset):
    """The graph's inputs that such arguments are computed from."""
    wanted = set()
    for step in reversed(graph.node):
        if wanted.intersection(step.output) and step.op_type not in ("Shape", "Size"):
            wanted.update(step.input)
        formals = onnx.defs.get_schema(step.op_type, opset).inputs
        for formal, name in zip(formals, step.input, strict=False):
            if STRUCTURAL.fullmatch(formal.name) or step.op_type == "ConstantOfShape":
                wanted.add(name)
    return [value.name for value in graph.input if value.name in wanted]


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.ndarray | np.generic) else None


def convert(test, operators):
    """The test as a Case, or None if it has an operator or a type that Tenon lacks."""
    graph = test.model.graph
    inputs, outputs = ([as_array(value) for value in values] for values in test.data_sets[0])
    tensors = all(v.type.HasField("tensor_type") for v in (*graph.input, *graph.output))
    if not tensors or any(value.dtype not in TYPES for value in inputs + outputs):
        return None
    if any(step.domain or step.op_type not in operators for step in graph.node):
        return None
    case = Case(
        test.name,
        test.model,
        {value.name: array for value, array in zip(graph.input, inputs, strict=True)},
        {value.name: array for value, array in zip(graph.output, outputs, strict=True)},
    )
    if case.name == DISPUTED:
        case = replace(case, expected=run_onnxruntime(case.model, case.inputs))
    return case.with_constants(structural_inputs(graph, case.opset))


def refusal(case):
    return next((text for pattern, text in REFUSED.items() if re.match(pattern, case.name)), None)


@pytest.fixture(scope="module")
def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow and divide by zero on purpose
        tests = collect_testcases()
    operators = defined_operators() | {"Constant"}
    return [case for test in tests if (case := convert(test, operators))]


@pytest.fixture(scope="module")
def cases(all_cases):
    return [c for c in all_cases if not refusal(c) and "_expanded" not in c.name]


def test_every_operator_has_a_case(cases):
    covered = {step.op_type for case in cases for step in case.model.graph.node}
    assert len(covered) > 130
    assert defined_operators() <= covered


def test_the_docs_list_every_operator():
    text = (ROOT / "docs/operators.md").read_text()
    listed = ", ".join(re.findall(r"\.c` \| (.*) \|", text))
    assert set(listed.split(", ")) == defined_operators()


def test_node_cases(tenon, cases):
    check_cases(tenon, cases, "-O0", rtol=1e-3)


def test_node_cases_on_constants(tenon, cases):
    """Small results are worked out at compile time, by another route than generated code."""
    small = [c for c in cases if all(v.size <= 64 for v in (c.inputs | c.expected).values())]
    check_cases(tenon, [c.with_constants(list(c.inputs)) for c in small[::3]], "-O0", rtol=1e-3)


def test_what_is_not_handled_is_refused_by_name(tenon, all_cases):
    for pattern, text in REFUSED.items():
        refused = [case for case in all_cases if re.match(pattern, case.name)]
        assert refused, pattern
        for case in refused:
            assert text in tenon.error("compile", tenon.save(case.model), "-o", "out.so"), case.name


@pytest.mark.slow
@pytest.mark.parametrize("level", ["-O0", "-O3"])
@pytest.mark.parametrize("form", ["static", "symbolic", "constant", "expanded"])
def test_all_node_cases(tenon, all_cases, cases, form, level):
    if form == "symbolic":
        cases = [c.with_symbols() for c in cases if not NEEDS_STATIC_SHAPES.match(c.name)]
    elif form == "constant":
        cases = [c.with_constants(list(c.inputs)) for c in cases]
    elif form == "expanded":  # ONNX's own definitions of operators in terms of simpler ones
        cases = [c for c in all_cases if not refusal(c) and "_expanded" in c.name]
    check_cases(tenon, cases, level, size=25, rtol=1e-3)
