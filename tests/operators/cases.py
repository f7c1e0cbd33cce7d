"""How a case is written:

def cases():
    x = random_array(37, 131)
    yield case("TopK", x, Constant([5]), outputs=2, axis=-1)
    yield case("com.microsoft.Gelu", x)
    yield model_case(a_model_proto, {"x": x})
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

from support import make_model, node, run_onnxruntime
from support.batches import Case, Constant

__all__ = ["Constant", "case", "model_case", "run_reference"]


def run_reference(model, inputs):
    """The outputs by name, from the onnx package: for what ONNX Runtime lacks or gets wrong."""
    outputs = ReferenceEvaluator(model).run(None, inputs)
    return {v.name: np.asarray(array) for v, array in zip(model.graph.output, outputs, strict=True)}


@dataclass(frozen=True)
class OperatorCase:
    model: onnx.ModelProto
    inputs: dict
    reference: Callable | None

    def unsolved(self):
        return Case(self.model.graph.node[-1].op_type, self.model, self.inputs, {})

    def solved(self):
        expected = self.reference(self.model, self.inputs) if self.reference else {}
        return replace(self.unsolved(), expected=expected)


def model_case(model, inputs, reference=run_onnxruntime):
    """Its inputs and outputs are tensors. `reference` takes the model and the inputs, and gives
    the outputs by name; with None, only the interpreter is compared."""
    return OperatorCase(model, inputs, reference)


def case(operator, *arguments, opset=23, version=1, outputs=1, reference=run_onnxruntime, **given):
    """One node, whose outputs are y0, y1 and so on. An argument is an array, which is fed at run
    time, a Constant, or None. `version` is that of the operator's domain, if its name has one."""
    domain, _, name = operator.rpartition(".")
    named = {f"x{i}": value for i, value in enumerate(arguments)}
    inputs = {k: np.asarray(v) for k, v in named.items() if isinstance(v, np.ndarray | np.generic)}
    constants = {k: v.value for k, v in named.items() if isinstance(v, Constant)}
    results = [f"y{i}" for i in range(outputs)]
    model = make_model([], inputs, results, constants, opset)
    operands = ["" if value is None else key for key, value in named.items()]
    model.graph.node.append(node(name, operands, results, domain=domain, **given))
    if domain:
        model.opset_import.append(helper.make_opsetid(domain, version))
    return model_case(model, inputs, reference)
