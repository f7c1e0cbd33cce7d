"""Each stage of docs/tutorial.md computes the product, and the page's commands work."""

import os

import pytest

from bench.kernels import tutorial_stages
from support import assert_close, random_array, run_program
from test_docs import blocks

STAGES = dict(tutorial_stages())
FINAL = STAGES["packed"]


@pytest.mark.parametrize("stage", STAGES)
def test_stage(tenon, tmp_path, stage):
    (tmp_path / "matmul.tns").write_text(STAGES[stage])
    a, b = random_array(1024, 1024), random_array(1024, 1024, seed=1)
    assert_close(tenon.run("matmul.tns", {"a": a, "b": b})["output0"], a @ b)


def test_commands(tenon, tmp_path):
    (tmp_path / "matmul.tns").write_text(FINAL)
    path = {"PATH": f"{tenon.path.parent}:{os.environ['PATH']}"}
    commands = "".join(blocks("docs/tutorial.md", "sh"))
    printed = run_program("sh", "-ec", commands, env=path, cwd=tmp_path).stdout
    for word in ("GFLOP/s", "for j.o in parallel(16)", "tenon_launch"):
        assert word in printed


def test_the_refusal(tenon, tmp_path):
    (tmp_path / "matmul.tns").write_text(FINAL.replace("parallel(j.o)", "parallel(k.o)"))
    assert tenon.error("run", "matmul.tns").endswith(blocks("docs/tutorial.md", "text")[0])
