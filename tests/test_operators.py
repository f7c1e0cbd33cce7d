"""Runs the cases of tests/operators, and the onnx package's in forms that its own suite lacks."""

import importlib
import pkgutil

import pytest

import operators
from support.batches import check_cases

SUBJECTS = [module.name for module in pkgutil.iter_modules(operators.__path__)]
SUBJECTS.remove("cases")


def cases_of(subject):
    return list(importlib.import_module(f"operators.{subject}").cases())


@pytest.mark.parametrize("subject", SUBJECTS)
def test_at_sizes_that_fill_tiles(tenon, subject):
    check_cases(tenon, [case.solved() for case in cases_of(subject)], "-O3", rtol=1e-3, atol=1e-4)
