"""The onnx package's own tests: its node tests, which it makes in memory, and its simple models."""

import pickle
import re
import tempfile
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

from . import ROOT

# Making the node tests takes many seconds, and every worker would do it in every run.
STORE = ROOT / f".pytest_cache/onnx-{onnx.__version__}-suite.pickle"

# By a pattern for the tests' names, what the refusal must say.
REFUSED = {
    "test_image_decoder_": "ImageDecoder .Tenon has no image codecs",
    "test_regex_full_match_": "RegexFullMatch .Tenon has no regular expressions",
    "test_adagrad": "Adagrad .Tenon does not train",
    "test_adam": "Adam",
    "test_(nesterov_)?momentum": "Momentum",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "differ",
    "test_affine_grid_3d_align_corners_expanded": "branches differ in rank",
    "test_gradient_of_": "Gradient",
}

# The expected values are the draws of NumPy's generator, so only types and shapes can agree.
DRAWN = re.compile("test_bernoulli|test_training_dropout(_default)?(_mask)?$")

# The expected values hold the noise of NumPy's float32 transform: 1.9e-7 where the exact one is 0.
ABSOLUTE_TOLERANCES = {"test_dft_inverse": 1e-6, "test_dft_inverse_opset19": 1e-6}

CONTAINERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}


@dataclass(frozen=True)
class SuiteCase:
    model: onnx.ModelProto
    data_sets: list  # each is a pair of lists: the inputs, and the expected outputs
    rtol: float
    atol: float


def _plain(value):
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _read_values(folder, stem, declarations):
    values = []
    for number in range(len(list(folder.glob(f"{stem}_*.pb")))):
        proto, convert = CONTAINERS[declarations[number].type.WhichOneof("value")]
        values.append(convert(proto.FromString((folder / f"{stem}_{number}.pb").read_bytes())))
    return values


def _convert(test):
    if test.model_dir is None:
        data_sets = [[_plain(list(values)) for values in pair] for pair in test.data_sets]
        return SuiteCase(test.model, data_sets, test.rtol, test.atol)
    model = onnx.load(Path(test.model_dir) / "model.onnx")
    graph = model.graph
    data_sets = [
        [_read_values(folder, "input", graph.input), _read_values(folder, "output", graph.output)]
        for folder in sorted(Path(test.model_dir).glob("test_data_set*"))
    ]
    return SuiteCase(model, data_sets, test.rtol, test.atol)


@cache
def _pickles():
    if not STORE.exists():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the cases overflow and divide by zero on purpose
            kinds = {kind: load_model_tests(kind=kind) for kind in ("node", "simple")}
        stored = {
            kind: {test.name: pickle.dumps(_convert(test)) for test in tests}
            for kind, tests in kinds.items()
        }
        STORE.parent.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=STORE.parent, delete=False) as file:
            pickle.dump(stored, file)
        Path(file.name).replace(STORE)
    return pickle.loads(STORE.read_bytes())


def refusal(name):
    return next((text for pattern, text in REFUSED.items() if re.match(pattern, name)), None)


def suite_names(kind):
    """Of the kind "node" or "simple"."""
    return sorted(_pickles()[kind])


def suite_case(name):
    return pickle.loads(next(tests[name] for tests in _pickles().values() if name in tests))
