"""Reference results from ONNX Runtime, and the measure by which results agree."""

import numpy as np
import onnx
import onnxruntime


def run_onnxruntime(model, inputs):
    """The outputs, by name, of a ModelProto or a file, with ONNX Runtime's rewrites turned off."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def assert_close(actual, expected, tolerance=1e-4, name="result"):
    """Floats agree to `tolerance` times the largest expected value, and all else exactly."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, err_msg=name)
        return
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest, err_msg=name)


def assert_outputs_close(actual, expected, tolerance=1e-4):
    assert sorted(actual) == sorted(expected)
    for name in expected:
        assert_close(actual[name], expected[name], tolerance, name)
