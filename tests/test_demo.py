"""`make demo`'s program shows what the model really predicts."""

import numpy as np
import pytest

from support import ROOT, run_onnxruntime, run_program

DIGITS = ROOT / "examples/digits"


@pytest.mark.sanitize
def test_demo_prints_the_predictions(tenon, tmp_path):
    tenon("compile", DIGITS / "digits.onnx", "-o", "digits.so", "--name", "digits")
    program = tenon.link(DIGITS / "main.c", tmp_path / "digits.so")
    lines = run_program(program, DIGITS / "samples.txt").stdout.replace("%", "").splitlines()
    labels, answers, confidences = (np.array(line.split()[1:], float) for line in lines[-3:])

    samples = np.array((DIGITS / "samples.txt").read_text().split(), np.float32).reshape(-1, 65)
    inputs = {"images": samples[:, 1:].reshape(-1, 1, 8, 8)}
    probabilities = run_onnxruntime(DIGITS / "digits.onnx", inputs)["probabilities"]
    assert list(labels) == list(samples[:, 0])
    assert list(answers) == list(probabilities.argmax(axis=1))
    np.testing.assert_allclose(confidences, 100 * probabilities.max(axis=1), atol=0.06)
