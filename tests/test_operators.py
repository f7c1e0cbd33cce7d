"""Runs the cases of tests/operators, and the onnx package's in forms that its own suite lacks."""

import importlib
import pkgutil
import re

import numpy as np
import onnx
import pytest

import operators
from support import ROOT
from support.batches import Case, check_cases, verify_cases
from support.onnx_suite import DRAWN, refusal, suite_case, suite_names

SUBJECTS = [module.name for module in pkgutil.iter_modules(operators.__path__)]
SUBJECTS.remove("cases")

# The arguments that give shapes, by their names in ONNX's schemas.
STRUCTURAL = re.compile(
    "shape|axes|axis|starts|ends|steps|split|repeats|pads|scales|sizes|depth|start|limit|delta"
    "|training_mode|ratio|image_shape|block_shape"
)

# Cases in which a size decides the result's rank, or another size by way of a comparison; and
# operators whose layers have fixed widths.
NEEDS_STATIC_SHAPES = re.compile(r"test_attention|test_gathernd|test_resize_.*not_(larger|smaller)")

# Those that a .npz file holds plainly, and that are compared as closely as float32.
TYPES = {np.dtype(code) for code in "?fdbhilBHIL"}


def cases_of(subject):
    return list(importlib.import_module(f"operators.{subject}").cases())


@pytest.mark.parametrize("subject", SUBJECTS)
def test_against_a_reference(tenon, subject):
    check_cases(tenon, [case.solved() for case in cases_of(subject)], rtol=1e-3, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("subject", SUBJECTS)
def test_against_the_interpreter(tenon, subject):
    verify_cases(tenon, [case.unsolved() for case in cases_of(subject)])


def table_rows():
    """The first opset of each row, by operator. A unit test holds the page to the table."""
    page = (ROOT / "docs/operators.md").read_text().partition("<!--")[2]
    lines = re.findall(r"^\| ([\w.]+) \| ([\d, ]+) \|", page, re.MULTILINE)
    return {name: [int(opset) for opset in opsets.split(",")] for name, opsets in lines}


def nodes_in(graph):
    for step in graph.node:
        yield step
        for attribute in step.attribute:
            yield from nodes_in(attribute.g)


def rows_reached(models, rows):
    for model in models:
        versions = {entry.domain: entry.version for entry in model.opset_import}
        for step in nodes_in(model.graph):
            name = f"{step.domain}.{step.op_type}".lstrip(".")
            covering = [since for since in rows.get(name, ()) if since <= versions[step.domain]]
            yield name, max(covering, default=None)


def test_every_operator_has_a_case_and_every_row_is_run():
    rows = table_rows()
    assert len(rows) > 200
    ours = set(rows_reached((case.model for s in SUBJECTS for case in cases_of(s)), rows))
    assert not rows.keys() - {name for name, _ in ours}
    names = suite_names("node") + suite_names("simple")
    reached = ours.union(rows_reached((suite_case(name).model for name in names), rows))
    assert [
        (n, since) for n, opsets in rows.items() for since in opsets if (n, since) not in reached
    ] == []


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


def convert(name):
    """The node test as a Case, if it is one plain node over plain tensors."""
    test = suite_case(name)
    graph, (inputs, outputs) = test.model.graph, test.data_sets[0]
    if len(graph.node) > 1 or len(list(nodes_in(graph))) > 1 or graph.node[0].domain:
        return None
    if not all(v.type.HasField("tensor_type") for v in (*graph.input, *graph.output)):
        return None
    if refusal(name) or DRAWN.match(name) or any(v.dtype not in TYPES for v in inputs + outputs):
        return None
    case = Case(
        name,
        test.model,
        {value.name: np.asarray(array) for value, array in zip(graph.input, inputs, strict=True)},
        {value.name: np.asarray(array) for value, array in zip(graph.output, outputs, strict=True)},
    )
    return case.with_constants(structural_inputs(graph, case.opset))


@pytest.fixture(scope="module")
def node_cases():
    return [case for name in suite_names("node") if (case := convert(name))]


def test_node_cases_on_constants(tenon, node_cases):
    """Small results are worked out at compile time, by another route than generated code."""
    small = [c for c in node_cases if all(v.size <= 64 for v in (c.inputs | c.expected).values())]
    check_cases(tenon, [c.with_constants(list(c.inputs)) for c in small[::4]], "-O0", rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("level", ["-O0", "-O3"])
@pytest.mark.parametrize("form", ["static", "symbolic", "constant"])
def test_node_cases(tenon, node_cases, form, level):
    cases = node_cases
    if form == "symbolic":
        cases = [c.with_symbols() for c in cases if not NEEDS_STATIC_SHAPES.match(c.name)]
    elif form == "constant":
        cases = [c.with_constants(list(c.inputs)) for c in cases]
    check_cases(tenon, cases, level, size=25, rtol=1e-3)
