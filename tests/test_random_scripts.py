"""Random scripts give, compiled, exactly what Python gives when it runs their text."""

import os

import numpy as np
import pytest

from support.emulator import emulate
from support.random_scripts import random_inputs, random_script

SEEDS = int(os.environ.get("TENON_SCRIPT_SEEDS", "4"))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_agrees_with_python(tenon, seed):
    text, inputs = random_script(seed, 5), random_inputs(seed)
    script = tenon.folder / "random.tns"
    script.write_text(text)
    outputs = tenon.run(script, inputs)
    for position, expected in enumerate(emulate(text, inputs)):
        np.testing.assert_array_equal(outputs[f"output{position}"], expected, strict=True)
