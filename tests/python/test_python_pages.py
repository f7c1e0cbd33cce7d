"""The manual's Python examples run: each page's in order, in a process and a folder of its own.

On most pages a block marked as Python is IR text, so there only those that import tenon count.
"""

import re
import shutil
import sys

import pytest

from support import ROOT, run_program

BLOCK = re.compile(r"^```python\n(.*?)^```", re.S | re.M)
IMPORT = re.compile(r"^(import|from) tenon\b", re.M)


def program(page):
    """The page with all but its examples blanked, so that a traceback has the page's lines."""
    text, lines = page.read_text(), []
    for block in BLOCK.finditer(text):
        if page.name.startswith("python") or IMPORT.search(block[1]):
            lines += [""] * (text.count("\n", 0, block.start(1)) - len(lines))
            lines += block[1].splitlines()
    return "".join(f"{line}\n" for line in lines)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if program(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    shutil.copy(ROOT / "examples/digits/digits.onnx", tmp_path / "model.onnx")
    script = tmp_path / f"{page.name}.py"
    script.write_text(program(page))
    run_program(sys.executable, "-W", "error", script, cwd=tmp_path)
