"""Many small cases in one model, since starting the C compiler costs more than any one of them."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from .models import make_model, node
from .reference import run_onnxruntime


@dataclass(frozen=True)
class Case:
    name: str
    model: onnx.ModelProto
    inputs: dict
    expected: dict

    @property
    def opset(self):
        return dict(self.opsets)[""]

    @property
    def opsets(self):
        return sorted((entry.domain, entry.version) for entry in self.model.opset_import)

    def with_constants(self, names):
        """The case with these inputs as initializers."""
        model = _copy(self.model)
        kept = [value for value in self.model.graph.input if value.name not in names]
        del model.graph.input[:]
        model.graph.input.extend(kept)
        model.graph.initializer.extend(numpy_helper.from_array(self.inputs[n], n) for n in names)
        inputs = {name: value for name, value in self.inputs.items() if name not in names}
        return replace(self, model=model, inputs=inputs)

    def with_symbols(self):
        """The case with its own symbol for every dimension, but for a convolution's weights."""
        model = _copy(self.model)
        convolves = model.graph.node[0].op_type.startswith("Conv")
        for number, value in enumerate(model.graph.input[: 1 if convolves else None]):
            for axis, dimension in enumerate(value.type.tensor_type.shape.dim):
                dimension.dim_param = f"d{number}_{axis}"
        return replace(self, model=model)


class Constant:
    """Marks an argument of `call` as an initializer."""

    def __init__(self, value, dtype=None):
        self.value = np.asarray(value, dtype)


def call(operator, *arguments, opset=20, outputs=1, expect=None, **attributes):
    """A case of one node. What it must give is `expect`, or else what ONNX Runtime gives."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(arguments)]
    given = dict(zip(names, arguments, strict=True))
    inputs = {name: value for name, value in given.items() if isinstance(value, np.ndarray)}
    constants = {name: value.value for name, value in given.items() if isinstance(value, Constant)}
    results = [f"y{i}" for i in range(outputs)]
    nodes = [node(operator, names, results, **attributes)]
    model = make_model(nodes, inputs, results, constants, opset)
    expected = run_onnxruntime(model, inputs) if expect is None else {"y0": expect}
    return Case(operator, model, inputs, expected)


def _copy(model):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy


def _merge(cases):
    merged = helper.make_graph([], "batch", [], [])
    inputs, expected = {}, {}
    for number, case in enumerate(cases):
        prefix = f"{number}:{case.name}:"
        graph = _copy(case.model).graph
        for position, step in enumerate(graph.node):
            step.name = str(position)
        for dimension in (d for value in graph.input for d in value.type.tensor_type.shape.dim):
            if dimension.dim_param:
                dimension.dim_param += f"_{number}"
        graph = compose.add_prefix_graph(graph, prefix)
        merged.node.extend(graph.node)
        merged.input.extend(graph.input)
        merged.initializer.extend(graph.initializer)
        merged.output.extend(helper.make_empty_tensor_value_info(v.name) for v in graph.output)
        inputs |= {prefix + name: value for name, value in case.inputs.items()}
        expected |= {prefix + name: value for name, value in case.expected.items()}
    model = helper.make_model(merged, opset_imports=cases[0].model.opset_import)
    return Case("batch", model, inputs, expected)


def _difference(actual, expected, rtol, atol):
    """The first thing that is wrong, or None."""
    if actual.dtype.type is np.void and actual.itemsize == expected.itemsize:
        actual = actual.view(expected.dtype)  # a file does not name the types of ml_dtypes
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    if "float" in expected.dtype.name:
        with np.errstate(invalid="ignore"):  # of a NaN that signals
            actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        agrees = np.isclose(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
    else:
        agrees = actual == expected
    if agrees.all():
        return None
    at = tuple(np.argwhere(~agrees)[0].tolist())
    return f"has {actual[at]} at {at}, not {expected[at]}"


def _batches(cases, size):
    for _, group in itertools.groupby(sorted(cases, key=lambda c: c.opsets), lambda c: c.opsets):
        while part := list(itertools.islice(group, size)):
            yield part, _merge(part)


def verify_cases(tenon, cases, *flags, size=100):
    """Compares the cases, compiled `size` at a time, with the interpreter."""
    for _, batch in _batches(cases, size):
        inputs = tenon.save_inputs(batch.inputs)
        tenon("verify", tenon.save(batch.model), "--inputs", inputs, "--threads", "2", *flags)


def check_cases(tenon, cases, *flags, size=100, rtol=1e-4, atol=1e-5):
    """Compiles the cases `size` at a time, runs them, and reports all that differ."""
    assert cases
    wrong = []
    for part, batch in _batches(cases, size):
        outputs = tenon.run(tenon.compile(batch.model, *flags), batch.inputs, "--threads", "2")
        for name, expected in batch.expected.items():
            if difference := _difference(outputs[name], expected, rtol, atol):
                step = part[int(name.split(":")[0])].model.graph.node[-1]
                wrong.append(f"{name} {difference}: {helper.printable_node(step)}")
    assert not wrong, "\n".join(wrong)
