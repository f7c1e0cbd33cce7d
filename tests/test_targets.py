"""Every instruction set gives the right results, and no CPU meets an instruction that it lacks.

Other processors are Debian's qemu-user, which has no AVX-512. The `tenon` command runs here; what
it makes runs there, inside a C program that links it.
"""

import json
import platform
import re

import numpy as np
import pytest

from support import (
    Tenon,
    assert_outputs_close,
    make_model,
    node,
    random_array,
    run_onnxruntime,
    run_program,
)
from support.processors import (
    ARM,
    ARM_CC,
    CORE2,
    HASWELL,
    NEHALEM,
    V2,
    V3,
    V4,
    Program,
    compiler_flags,
    levels_of_this_cpu,
    require,
)

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="written for an x86-64 host")


# Each size fills the widest tile of any target, and leaves a tail.
INPUTS = {"image": random_array(1, 19, 15, 17), "tokens": random_array(37, 83)}
MODEL = make_model(
    [
        node("Conv", "image filters bias", "convolved", pads=[1, 1, 1, 1]),
        node("Relu", "convolved", "rectified"),
        node("Conv", "rectified taps", "features", pads=[1, 1, 1, 1], group=70),
        node("MatMul", "tokens matrix", "product"),
        node("Gelu", "product", "activated"),
        node("LayerNormalization", "activated scale", "normal"),
        node("Softmax", "normal", "scores"),
    ],
    INPUTS,
    ["features", "scores"],
    {
        "filters": random_array(70, 19, 3, 3) / 8,
        "bias": random_array(70),
        "taps": random_array(70, 1, 3, 3),
        "matrix": random_array(83, 141) / 8,
        "scale": random_array(141) / 4,
    },
)


@pytest.fixture(scope="module")
def program(tenon_path, tmp_path_factory):
    """Gives the Program for a target, which is built once."""
    built = {}

    def get(target):
        if target not in built:
            tenon = Tenon(tenon_path, tmp_path_factory.mktemp(target))
            built[target] = Program(tenon, target, MODEL, INPUTS, run_onnxruntime(MODEL, INPUTS))
        return built[target]

    return get


class TestResults:
    @pytest.mark.parametrize(
        ("target", "emulator"),
        [(V2, NEHALEM), (V3, HASWELL), ("aarch64", ARM)],
        ids=["sse4", "avx2", "neon"],
    )
    def test_under_emulation(self, program, target, emulator):
        program(target).check(emulator)

    def test_avx512_schedules_on_any_cpu(self, program):
        program(f"{V4}-generic").check(CORE2)

    def test_avx512_itself(self, program):
        require(V4)
        program(V4).check()

    def test_the_generic_target_has_the_same_loops(self, tenon):
        flags = ["compile", tenon.save(MODEL), "-f", "source", "-o", "c", "--dump-code", "loop"]
        real, generic = (tenon(*flags, "--target", each).stdout for each in (V4, f"{V4}-generic"))
        assert "float32x16" in generic
        assert real == generic


class TestRefusal:
    @pytest.mark.parametrize(
        ("target", "emulator", "feature"),
        [(V3, NEHALEM, "avx2"), (V4, HASWELL, "avx512f"), ("portable", CORE2, "sse4.2")],
        ids=["v3", "v4", "portable"],
    )
    def test_a_lesser_cpu_gets_a_message(self, program, target, emulator, feature):
        message = program(target).start(emulator, status=1).stderr
        assert re.search(f"this CPU lacks .*{feature}", message)

    def test_the_check_survives_a_compiler_set_for_a_better_cpu(self, tenon):
        (tenon.folder / "open.c").write_text(
            '#include <stdio.h>\n#include "m.h"\n'
            "int main(void) { return model_open(1) ? 0 : puts(model_error()) > 0; }\n"
        )
        model = tenon.save(make_model([node("Relu", "x", "y")], {"x": random_array(99)}, ["y"]))
        options = "-march=haswell -save-temps=cwd"
        tenon("compile", model, "-om.so", "--target", V3, "--cross-compiler-options", options)
        assert not re.search(r"^\tv[a-z]", (tenon.folder / "host.s").read_text(), re.MULTILINE)
        opener = tenon.link(tenon.folder / "open.c", tenon.folder / "m.so")
        assert "this CPU lacks" in run_program(*NEHALEM, opener, status=1).stdout

    def test_the_loader_refuses_another_architecture(self, tenon, program):
        assert "another kind of processor" in tenon.error("run", program("aarch64").artifact)

    @pytest.mark.parametrize(
        ("flags", "words"),
        [
            (["--target", "aarch64"], f"use --cross-compiler {ARM_CC}"),
            (["--cross-compiler", ARM_CC], "builds for aarch64"),
            (["--cross-compiler", "absent-gcc"], "set --cross-compiler"),
            (["--cross-compiler-options", "--no-such-option"], "no-such-option"),
            (["--cross-compiler-options", "-O1 -labsent"], "-labsent"),
        ],
    )
    def test_the_wrong_compiler(self, tenon, flags, words):
        model = tenon.save(make_model([node("Relu", "x", "y")], {"x": random_array(3)}, ["y"]))
        assert words in tenon.error("compile", model, "-o", "m.so", *flags)
        assert not (tenon.folder / "m.so").exists()


class TestPortable:
    # Only AVX2 fuses its multiplies and adds, so the bits of a result tell the two apart.
    def test_each_cpu_gets_its_own_code(self, program):
        old, new = (program("portable").check(cpu) for cpu in (NEHALEM, HASWELL))
        assert old == program(V2).check(NEHALEM)
        assert new == program(V3).check(HASWELL)
        assert old != new

    def test_the_cap_binds_a_linked_artifact(self, program):
        capped = program("portable").check(HASWELL, env={"TENON_MAX_TARGET": V2})
        assert capped == program(V2).check(NEHALEM)

    def test_this_cpu_gets_the_best(self, tenon, program):
        program("portable").check()
        text = tenon("inspect", program("portable").artifact).stdout
        assert f"portable: {V4}, {V3}, {V2}" in text
        assert re.search(f"runs here as +{levels_of_this_cpu()[-1]}", text)
        assert "avx" not in text

    @pytest.mark.parametrize("level", [V2, V3, V4])
    def test_the_cap_binds_the_loader(self, tenon, program, level, monkeypatch):
        require(level)
        monkeypatch.setenv("TENON_MAX_TARGET", level)
        portable = program("portable")
        assert_outputs_close(tenon.run(portable.artifact, INPUTS), portable.expected)
        result = tenon("run", portable.artifact, "--json", "--profile", "--repeat", 1)
        assert json.loads(result.stdout)["target"] == level

    def test_a_bad_cap(self, tenon, program):
        message = tenon.error("run", program("portable").artifact, env={"TENON_MAX_TARGET": "v3"})
        assert f"one of {V4}, {V3}, {V2}" in message

    def test_equal_constants_are_stored_once(self, tenon, monkeypatch):
        table = random_array(1000, 64)
        nodes = [node("Gather", "table rows", "x"), node("MatMul", "x matrix", "y")]
        constants = {"table": table, "matrix": random_array(64, 70)}
        model = make_model(nodes, {"rows": ("int64", ["n"])}, ["y"], constants)
        artifact = tenon.compile(model, "--target", "portable", "--weights", "separate")
        assert artifact.with_suffix(".weights").read_bytes().count(table[500].tobytes()) == 1
        inputs = {"rows": np.arange(0, 1000, 37)}
        for level in levels_of_this_cpu():
            monkeypatch.setenv("TENON_MAX_TARGET", level)
            assert_outputs_close(tenon.run(artifact, inputs), run_onnxruntime(model, inputs))


MULTIPLY_ADD = re.compile(r"\t(vfmadd\d+ps|fmla)\t")
# A vector register beside an address in the stack frame, on x86-64 and on AArch64.
SPILL = re.compile(r"\(%rsp.*%[xyz]mm|%[xyz]mm.*\(%rsp|\t(ld|st)\w+\t\{?[qvds]\d.*\[sp")
VECTOR_STORE = re.compile(r"\tvmov\w+\t%[xyz]mm\d+, .*\(|\tst\w+\t\{?[qv]\d")


def innermost_loops(assembly):
    """The lines of each stretch that ends by jumping back to its start, and holds no other."""
    lines, labels, previous_end = assembly.splitlines(), {}, -1
    for number, line in enumerate(lines):
        if match := re.match(r"(\.L\w+):", line):
            labels[match[1]] = number
        elif (match := re.match(r"\t(?:j|b|cb|tb)[\w.]*\t.*?(\.L\w+)", line)) and match[
            1
        ] in labels:
            if labels[match[1]] > previous_end:
                yield lines[labels[match[1]] : number]
            previous_end = number


def is_sum(loop):
    """It multiplies and adds, and unlike a map, such as Winograd's transforms, stores no result."""
    stores = any(VECTOR_STORE.match(line) and not SPILL.search(line) for line in loop)
    return sum(bool(MULTIPLY_ADD.match(line)) for line in loop) >= 8 and not stores


# A matrix product, and convolutions as they are inside a network.
LAYERS = make_model(
    [
        node("Conv", "image pointwise", "wide"),
        node("Conv", "wide filters", "y", pads=[1] * 4),
        node("MatMul", "tokens matrix", "z"),
    ],
    {"image": random_array(1, 64, 28, 28), "tokens": random_array(77, 384)},
    ["y", "z"],
    {
        "pointwise": random_array(128, 64, 1, 1),
        "filters": random_array(128, 128, 3, 3),
        "matrix": random_array(384, 250),
    },
)
# A network's first layer reads channels-first, so neighbours in a tile load the same elements.
FIRST_LAYER = make_model(
    [node("Conv", "image filters", "y", pads=[1] * 4, strides=[2, 2])],
    {"image": random_array(1, 3, 56, 56)},
    ["y"],
    {"filters": random_array(32, 3, 3, 3)},
)


def spills_of_contractions(tenon, model, target, options=""):
    """Builds the model, and lists the spills in each innermost loop over a sum."""
    # Without a frame pointer to tell apart, and with the assembly left in the test's folder.
    options += " -fomit-frame-pointer -save-temps=cwd"
    tenon.compile(model, *compiler_flags(target), "--cross-compiler-options", options)
    assembly = "".join(path.read_text() for path in sorted(tenon.folder.glob("kernels*.s")))
    loops = list(filter(is_sum, innermost_loops(assembly)))
    assert len(loops) >= len(model.graph.node)
    return [line for loop in loops for line in loop if SPILL.search(line)]


class TestRegisters:
    @pytest.mark.parametrize("target", [V3, V4, "aarch64"])
    def test_a_contraction_does_not_spill(self, tenon, target):
        assert spills_of_contractions(tenon, LAYERS, target) == []

    @pytest.mark.parametrize("target", [V3, V4, "aarch64"])
    def test_nor_does_a_first_layer(self, tenon, target):
        assert spills_of_contractions(tenon, FIRST_LAYER, target) == []

    @pytest.mark.parametrize(("target", "register"), [(V3, "xmm"), ("aarch64", "v")])
    def test_spills_are_seen_when_registers_are_withheld(self, tenon, target, register):
        withheld = " ".join(f"-ffixed-{register}{number}" for number in range(8, 32))
        assert spills_of_contractions(tenon, FIRST_LAYER, target, withheld)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-O2 -Ofast", "-Ofast would make"),
        ("-ffast-math", "leave it out"),
        ("-I'a b", "not closed"),
    ],
)
def test_options_that_are_refused(tenon, options, words):
    model = tenon.save(make_model([node("Exp", "x", "y")], {"x": random_array(3)}, ["y"]))
    flags = ["compile", model, "-o", "m.so", "--cross-compiler-options"]
    assert words in tenon.error(*flags, options)
    assert not (tenon.folder / "m.so").exists()
    tenon(*flags, "")
