"""Narrow and quantised types on each GPU back end."""

import pytest

from operators import quantization
from support.batches import check_cases
from support.element_types import conversions, network_of_halves

pytestmark = pytest.mark.slow


def test_every_value_converts(gpu):
    cases = [c for c in conversions() if gpu.name != "metal" or c.inputs["x0"].dtype != "float64"]
    check_cases(gpu, cases, rtol=0, atol=0)


def test_a_network_of_halves(gpu):
    check_cases(gpu, [network_of_halves()], rtol=2e-3, atol=1e-3)


def test_quantised_products(opencl):
    check_cases(opencl, [case.solved() for case in quantization.product_cases()])
