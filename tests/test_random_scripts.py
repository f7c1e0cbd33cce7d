"""Random scripts give, compiled, exactly what Python gives when it runs their text."""

import numpy as np
import pytest

from support.emulator import emulate
from support.random_scripts import random_inputs, random_script

SEEDS = [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 30))]


@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_python(tenon, seed):
    text, inputs = random_script(seed, 5), random_inputs(seed)
    script = tenon.folder / "random.tns"
    script.write_text(text)
    outputs = tenon.run(script, inputs)
    for position, expected in enumerate(emulate(text, inputs)):
        np.testing.assert_array_equal(outputs[f"output{position}"], expected, strict=True)
