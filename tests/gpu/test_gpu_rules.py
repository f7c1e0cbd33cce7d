"""The default rules for GPUs: what they compute, and with how many launches."""

import re

import pytest

from support import run_onnxruntime
from support.gpu_cases import CASES, SMALL_DEVICE, side_by_side
from support.launches import launches_of, traces_of

TARGET = ["--target", f"cuda {SMALL_DEVICE}"]


@pytest.mark.parametrize("name", CASES)
def test_each_case_has_its_rule(tenon, name):
    model = tenon.save(CASES[name].build()[0])
    assert re.search(CASES[name].sign, traces_of(tenon, model, *TARGET))
    launches = launches_of(tenon, model, *TARGET)
    assert len(launches) == CASES[name].launches
    assert not any(launch.is_one_work_item for launch in launches)


def check(gpu, names, *flags):
    model, inputs = side_by_side(names)
    gpu.check(model, inputs, *flags, options=SMALL_DEVICE, expected=run_onnxruntime(model, inputs))


def test_every_case_on_cuda(cuda):
    check(cuda, CASES)


@pytest.mark.slow
@pytest.mark.parametrize("level", ["-O0", "-O1", "-O3"])
def test_every_case(gpu, level):
    check(gpu, CASES, level)
