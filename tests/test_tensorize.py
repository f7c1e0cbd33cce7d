"""Dot-product instructions give exact sums on every target, and are really used."""

import platform
import re

import numpy as np
import pytest

from support import assert_outputs_close, run_program
from support.processors import ARM, ARM_DOTPROD, V2, V3, V4, VNNI, Program, require

INSTRUCTIONS = {
    "dot_uint8_int8": ("uint8", "int8", 4),
    "dot_int8": ("int8", "int8", 4),
    "dot_uint8": ("uint8", "uint8", 4),
    "dot_int16": ("int16", "int16", 2),
}
LANES = {V2: 4, V3: 8, V4: 16, VNNI: 16, "aarch64": 4, "aarch64-dotprod": 4}

# One nest is enough for a user; two outputs are what tests/data/run_files.c takes.
PRODUCT = """
def product(x: {left}[{m}, {k}], w: {right}[{k}, {n}]):
    y = output_tensor(({m}, {n}), "int32")
    corner = output_tensor((1,), "int32")
    for i in range({m}):
        for j in range({n}):
            for k in range({k}):
                y[i, j] += int32(x[i, k]) * int32(w[k, j])
    corner[0] = int32(x[0, 0])
    return y, corner

with schedule(product):
    split(i, 3, tail="pad")
    split(j, {lanes}, tail="pad")
    split(k, {group}, tail="peel")
    reorder(j.o, i.o, k.o, i.i, j.i, k.i)
    cache_write(y, "local", at=i.o)
    cache_read(y, w, at=j.o)
    unroll(i.i)
    tensorize(j.i, "{instruction}")
"""


def product(instruction, lanes, m=7, k=70, n=37):
    left, right, group = INSTRUCTIONS[instruction]
    return PRODUCT.format(**locals())


def operands(instruction, m=7, k=70, n=37):
    """Full-range values, with the extremes side by side, where a saturating sum would fail."""
    random, arrays = np.random.default_rng(0), {}
    for name, dtype, shape in zip("xw", INSTRUCTIONS[instruction], [(m, k), (n, k)], strict=False):
        limits = np.iinfo(dtype)
        arrays[name] = random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        arrays[name][0], arrays[name][-1] = limits.min, limits.max
    x, w = arrays["x"], arrays["w"].T.copy()
    y = (x.astype(np.int64) @ w).astype(np.int32)
    return {"x": x, "w": w}, {"output0": y, "output1": x[0, :1].astype(np.int32)}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="written for an x86-64 host")
@pytest.mark.parametrize(
    ("target", "instruction", "mnemonic"),
    [
        (V2, "dot_int8", "pmaddwd"),
        (V3, "dot_uint8_int8", "vpmaddwd"),
        (V3, "dot_uint8", "vpmaddwd"),
        (V4, "dot_int16", "vpmaddwd"),
        (VNNI, "dot_uint8_int8", "vpdpbusd"),
        (VNNI, "dot_int16", "vpdpwssd"),
        ("aarch64", "dot_uint8_int8", "mul"),
        ("aarch64-dotprod", "dot_int8", "sdot"),
        ("aarch64-dotprod", "dot_uint8", "udot"),
    ],
)
def test_instruction(tenon, tmp_path, target, instruction, mnemonic):
    (tmp_path / "product.tns").write_text(product(instruction, LANES[target]))
    program = Program(tenon, target, "product.tns", *operands(instruction))
    objdump = "aarch64-linux-gnu-objdump" if "aarch64" in target else "objdump"
    assert re.search(rf"\t{mnemonic}\s", run_program(objdump, "-d", program.artifact).stdout)
    require(target)
    program.check({"aarch64": ARM, "aarch64-dotprod": ARM_DOTPROD}.get(target, ()))


@pytest.mark.parametrize("target", ["native", "c"])
def test_symbolic_sizes(tenon, tmp_path, target):
    (tmp_path / "product.tns").write_text(product("dot_uint8_int8", 16, "m", "depth", "n"))
    artifact = tenon.compile("product.tns", "--target", target)
    for sizes in [(7, 70, 37), (2, 3, 2), (6, 64, 32)]:
        inputs, expected = operands("dot_uint8_int8", *sizes)
        assert_outputs_close(tenon.run(artifact, inputs), expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"dot_int8"', '"dot_int7"', "did you mean dot_int8?"),
        ('"dot_int8"', '"dot_uint8"', "for a of uint8 and b of uint8; block `y` does not"),
        ("split(k, 4", "split(k, 8", "`k.i` must be a reduction loop of 4"),
        ("cache_read(y, w, at=j.o)", "pass", "cache_read would pack it"),
        ("tensorize(j.i", "tensorize(k.o", "must hold one unmarked loop around one block"),
    ],
)
def test_refusal(tenon, tmp_path, old, new, message):
    (tmp_path / "product.tns").write_text(product("dot_int8", 8).replace(old, new))
    assert message in tenon.error("compile", "product.tns", "-o", "product.so")
