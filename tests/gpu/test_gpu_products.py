"""The rule for contractions on a GPU: its results at odd sizes, and the tiles that it picks."""

import re
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from support import make_model, node, random_array
from support.batches import check_cases
from support.products import essential_products, further_products


def check(gpu, cases, options):
    device = SimpleNamespace(compile=partial(gpu.compile, options=options), run=gpu.run)
    check_cases(device, cases, "-O2", size=12, atol=3e-4)


def test_products_that_overhang_their_tiles(gpu):
    # The back ends share the rule, and so the cases; the slow test gives each one all of them.
    cases = essential_products()[["opencl", "cuda", "metal"].index(gpu.name) :: 3]
    # With one processor to fill, small products get the large tiles.
    check(gpu, cases, "-processors=1 -max-threads=64")


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", ["", "-processors=2", "-processors=3 -max-threads=32 -shared-memory=4K"]
)
def test_every_form_of_product(gpu, options):
    check(gpu, essential_products() + further_products(), options)


def matrix_product(rows, columns, depth):
    weights = {"w": np.zeros((depth, columns), np.float32)}
    return make_model(
        [node("MatMul", "x w", "y")], {"x": ("float32", [rows, depth])}, ["y"], weights
    )


def tile_of(tenon, model, target):
    """The block's rows, columns and depth, a thread's rows and columns, and the parts of a step."""
    passes = "simplify-graph,form-kernels,choose-schedules"
    trace = tenon("opt", tenon.save(model), "--target", target, "--passes", passes).stdout
    taken = {n: int(v) for n, v in re.findall(r'choose\("([\w ]+)", \[.*?\], (\d+)\)', trace)}
    rows, columns = taken["rows"], taken["columns"]
    own = rows // taken["threads down"], columns // taken["threads across"]
    return rows, columns, taken["depth"], *own, taken["parts"]


@pytest.mark.parametrize(
    ("size", "fastest"),
    [
        ((128, 768, 3072), (32, 24, 128, 8, 4, 8)),
        ((49, 2048, 512), (32, 32, 64, 4, 4, 4)),
        ((49, 512, 4608), (16, 16, 128, 4, 4, 16)),
        ((784, 128, 1152), (32, 32, 128, 8, 4, 8)),
        ((4096, 3072, 768), (128, 64, 16, 8, 8, 1)),
    ],
)
def test_tiles_are_those_that_were_fastest_on_an_h200(tenon, size, fastest):
    assert tile_of(tenon, matrix_product(*size), "cuda -arch=sm_90") == fastest


def test_a_convolution_has_no_test_and_no_division_where_it_multiplies(tenon):
    nodes = [node("Conv", "x w", "y", pads=[1] * 4, strides=[2, 2])]
    model = make_model(
        nodes, {"x": ("float32", ["n", 5, 9, 9])}, ["y"], {"w": random_array(7, 5, 3, 3)}
    )
    passes = "simplify-graph,form-kernels,schedule-kernels"
    text = tenon("opt", tenon.save(model), "--target", "opencl", "--passes", passes).stdout
    [header] = re.findall(r"with block\(.*\n *with init.*\n.*\n.* \* \w+\.packed.*", text)
    assert "where=" not in header
    assert " if " not in header


def test_entries_of_different_sizes_share_their_packed_weights(opencl):
    tenon, weights = opencl.tenon, {"w": random_array(512, 256)}

    def size_with(*rows):
        models = [
            make_model([node("MatMul", "x w", "y")], {"x": ("float32", [n, 512])}, ["y"], weights)
            for n in rows
        ]
        entries = [f"rows{n}={tenon.save(model)}" for n, model in zip(rows, models, strict=True)]
        tenon("compile", *entries, "--target", "opencl", "--weights", "separate", "-o", "m.so")
        return (tenon.folder / "m.weights").stat().st_size

    assert size_with(200, 1) < 1.2 * weights["w"].nbytes
    assert size_with(1, 200) < 1.2 * weights["w"].nbytes
