"""The folders depend on each other in one direction, and the back half knows no operator."""

import re

import onnx.defs
import pytest

from support import ROOT

# A folder includes only itself, the public headers and the folders before it.
FOLDERS = [
    "runtime",
    "base",
    "target",
    "ir",
    "text",
    "pass",
    "ops",
    "import",
    "graph",
    "schedule",
    "loop",
    "lower",
    "emit",
    "driver",
    "tools",
    "tune",
    "cli",
]
OPERATORS = {schema.name for schema in onnx.defs.get_all_schemas_with_history()}

LITERAL_OR_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|//[^\n]*|/\*.*?\*/""", re.DOTALL
)
# Every way to an operator: its folder, its record, the context's table, and a call of one.
OPERATOR_TABLE = re.compile(
    r"""\bops/[\w.]+|\bir/operator\.h|\bops_\w+|\bOperator(?:Table)?\b|\bBINDING_OPERATOR\b"""
    r"""|\bbuilder_instantiate\b|(?:->|\.)(?:operators|call\.op|call\.instance)\b"""
)


def without_comments(text):
    return LITERAL_OR_COMMENT.sub(lambda match: match[1] or " ", text)


def sources(folder):
    """The code of each C file under a folder, by its path."""
    paths = sorted(path for path in (ROOT / folder).rglob("*") if path.suffix in (".c", ".h"))
    return {str(path.relative_to(ROOT)): without_comments(path.read_text()) for path in paths}


def forbidden_includes(code, allowed):
    """Includes are spelled from src/. A bare name is a file beside the includer."""
    found = []
    for quote, path in re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', code, re.MULTILINE):
        *folders, _ = path.removeprefix("embedded/").split("/")
        is_ours = folders and (quote == '"' or folders[0] in FOLDERS)
        if is_ours and (folders[0] not in ["tenon", *allowed] or ".." in folders):
            found.append(path)
    return found


def named_operators(code):
    """An operator is a row in a table, with a string for a name; a C identifier cannot name it."""
    strings = LITERAL_OR_COMMENT.findall(code)
    words = re.findall(r"\w+", re.sub(r"\\[nt]", " ", " ".join(strings)))
    return sorted(OPERATORS.intersection(words)) + OPERATOR_TABLE.findall(code)


def offenders(folder, find):
    return {path: found for path, code in sources(folder).items() if (found := find(code))}


def test_every_folder_has_its_place():
    assert {path.name for path in (ROOT / "src").iterdir()} <= set(FOLDERS)


def test_public_headers_include_nothing_private():
    assert offenders("include", lambda code: forbidden_includes(code, [])) == {}


def test_folders_include_only_earlier_folders():
    found = {}
    for position, folder in enumerate(FOLDERS):
        allowed = FOLDERS[: position + 1]
        found |= offenders(f"src/{folder}", lambda code, a=allowed: forbidden_includes(code, a))
    assert found == {}


@pytest.mark.parametrize("folder", ["src/schedule", "src/loop", "src/emit"])
def test_folder_names_no_operator(folder):
    assert sources(folder)
    assert offenders(folder, named_operators) == {}


def test_the_checks_find_what_they_look_for():
    code = without_comments(
        """
        #include "base/arena.h"
        #include "emit/c.h"
        #include "base/../loop/unroll.h"
        #include "embedded/ops/sort.tns.inc"
        #include <sys/mman.h>
        // #include "cli/options.h" and Relu
        /* Softmax */ char quote = '"'; // Gemm
        #include "ops/ops.h"
        if (is(name, "//Conv") || is(name, "a\\nMatMul")) convolve((Loop){0}, "Convolution");
        if (binding->call.op == c->operators->find(name, 1)) ops_rows(c);
        """
    )
    includes = ["emit/c.h", "base/../loop/unroll.h", "embedded/ops/sort.tns.inc", "ops/ops.h"]
    assert forbidden_includes(code, ["base"]) == includes
    table = ["ops/sort.tns.inc", "ops/ops.h", "->call.op", "->operators", "ops_rows"]
    assert named_operators(code) == ["Conv", "MatMul", *table]
