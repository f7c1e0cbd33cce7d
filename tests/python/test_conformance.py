"""The onnx package's tests, each compiled through `tenon.backend` and fed its inputs at run time.

A test either passes or is listed in support/onnx_suite.py, and is then refused with a
message that names the cause.
"""

import zlib

import numpy as np
import pytest
from onnx.backend.test.runner import Runner

import tenon.backend
from support import ROOT
from support.onnx_suite import ABSOLUTE_TOLERANCES, DRAWN, refusal, suite_case, suite_names

NODE_TESTS = suite_names("node")

# Two of its 192 results are two steps of float16 off, which is 1.2e-3; the test allows 1e-3.
ROUNDED_OTHERWISE_ON_OPENCL = {"test_attention_4d_causal_fp16_expanded": 2e-3}


def with_a_quarter_quick(names):
    slow = [pytest.mark.slow]
    return [pytest.param(n, marks=slow if zlib.crc32(n.encode()) % 4 else []) for n in names]


def outline(value):
    if isinstance(value, list):
        return [outline(item) for item in value]
    return None if value is None else (np.asarray(value).dtype, np.shape(value))


def tensors(values):
    for value in values:
        if value is not None:
            yield from tensors(value) if isinstance(value, list) else [np.asarray(value)]


def check(name, device, rtol=None):
    case = suite_case(name)
    if cause := refusal(name):
        with pytest.raises(tenon.UnsupportedError, match=cause):
            tenon.backend.prepare(case.model, device)
        return
    prepared = tenon.backend.prepare(case.model, device)
    atol = ABSOLUTE_TOLERANCES.get(name, case.atol)
    for inputs, expected in case.data_sets:
        outputs = list(prepared.run(inputs))
        assert outline(outputs) == outline(expected)
        if not DRAWN.match(name):
            Runner.assert_similar_outputs(
                list(tensors(expected)), list(tensors(outputs)), rtol or case.rtol, atol
            )


@pytest.mark.parametrize("name", with_a_quarter_quick(NODE_TESTS + suite_names("simple")))
def test_cpu(name):
    check(name, "CPU")


@pytest.mark.slow
@pytest.mark.parametrize("name", NODE_TESTS)
def test_opencl(name):
    check(name, "OPENCL", ROUNDED_OTHERWISE_ON_OPENCL.get(name))


def test_the_manual_counts_what_passes():
    """Another tolerance, or shapes alone, is no pass."""
    lenient = [n for n in NODE_TESTS if DRAWN.match(n) or n in ABSOLUTE_TOLERANCES]
    passed = len(NODE_TESTS) - len(lenient) - sum(bool(refusal(n)) for n in NODE_TESTS)
    page = (ROOT / "docs/onnx.md").read_text()
    assert f"{passed:,} of the {len(NODE_TESTS):,} node tests" in page
