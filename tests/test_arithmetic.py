"""Runs the whole of unit/emit_operations_test.c with other compilers, sanitizers and processors."""

import platform
from pathlib import Path

import pytest

from support.command import run_program
from support.processors import ARM, ARM_CC, V2, V3, V4, require

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="written for an x86-64 host"),
]

UBSAN = "-fsanitize=undefined,float-cast-overflow -fno-sanitize-recover=all"


@pytest.mark.parametrize(
    ("target", "compiler", "emulator"),
    [
        ("c", f"gcc {UBSAN}", []),
        (V2, "gcc", []),
        (V3, f"gcc {UBSAN}", []),
        (V3, "clang", []),
        (V4, "gcc", []),
        ("aarch64", ARM_CC, ARM),
    ],
    ids=["c-ubsan", "sse4", "avx2-ubsan", "avx2-clang", "avx512", "neon"],
)
def test_every_operation_agrees_with_the_interpreter(tenon_path, target, compiler, emulator):
    require(target)
    settings = {
        "TENON_TEST_TARGET": target,
        "TENON_TEST_EMULATOR": " ".join(emulator),
        "CC": compiler,
    }
    run_program(Path(tenon_path).parent / "tests/emit_operations_test", env=settings)
