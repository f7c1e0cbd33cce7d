"""A script's plain loops become the blocks that an operator has, and keep their meaning."""

import numpy as np
import pytest

from support import random_nests


@pytest.mark.parametrize("seed", range(16))
def test_random_nests_equal_python(tenon, seed):
    text, inputs, expected = random_nests.draw(seed)
    path = tenon.folder / "nests.tns"
    path.write_text(text)
    outputs = tenon.run(tenon.compile(path), inputs, "--threads", 2)
    for i, array in enumerate(expected):
        np.testing.assert_array_equal(outputs[f"output{i}"], array, err_msg=text)
