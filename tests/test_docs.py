"""The examples in the README, the manual, the public headers and examples/ do what they say."""

import os
import re
import shutil

import numpy as np
import onnx
import pytest

from support import (
    ROOT,
    assert_close,
    make_model,
    node,
    random_array,
    run_program,
)

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
IMAGE = random_array(1, 3, 224, 224)
TABLE = random_array(11, 384)


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    assert found
    return found


def classifier():
    """Takes what ResNet takes, and scores each channel by its mean."""
    nodes = [node("GlobalAveragePool", "input", "means"), node("Flatten", "means", "output")]
    return make_model(nodes, {"input": ("float32", ["batch", 3, 224, 224])}, ["output"])


def encoder(*inputs):
    """Takes what a text encoder takes, and looks each token up in TABLE."""
    declared = dict.fromkeys(["input_ids", *inputs], ("int64", ["batch", "seq"]))
    nodes = [node("Gather", "table input_ids", "last_hidden_state")]
    return make_model(nodes, declared, ["last_hidden_state"], {"table": TABLE})


def opening_example(header):
    """The code in a header's opening comment."""
    lines = re.findall(r"^//   (.*)", header.split("#ifndef")[0], re.M)
    return "\n".join(line for line in lines if not line.startswith(("input ", "output ")))


def write_program(path, header, body):
    path.write_text(f"""#include <stdio.h>
        #include <stdlib.h>
        #include "{header}"
        #define die(message) (fputs(message, stderr), exit(1))
        int main(void) {{ {body} }}""")


@pytest.fixture
def shell(tenon):
    """Runs shell text beside the files that the pages speak of."""
    folder = tenon.folder
    (folder / "build").symlink_to(tenon.path.parent)
    (folder / "examples").symlink_to(ROOT / "examples")
    onnx.save(classifier(), folder / "resnet50.onnx")
    np.savez(folder / "cat.npz", input=IMAGE)
    (folder / "dense.tns").write_text(blocks("docs/language.md", "python")[0])
    (folder / "distances.tns").write_text(blocks("README.md", "python")[-1])
    path = {"PATH": f"{tenon.path.parent}:{os.environ['PATH']}"}
    return lambda text: run_program("sh", "-ec", text, env=path, cwd=folder).stdout


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("README.md", ["median", "GlobalAveragePool", "GFLOP/s"]),
        ("docs/command-line.md", ["median", "GlobalAveragePool"]),
        ("docs/language.md", ["float32[5, 48]", "@kernel"]),
        ("docs/passes.md", ["# lower-graphs"]),
    ],
)
def test_commands(shell, tmp_path, page, words):
    write_program(tmp_path / "main.c", "resnet50.h", "return !model_open(0);")
    printed = shell("".join(text for text in blocks(page, "sh") if not text.startswith("make")))
    for word in words:
        assert word in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / link).exists()


def test_the_manual_and_the_help_have_the_same_flags(tenon):
    helps = "".join(
        tenon(verb, "--help").stdout
        for verb in ("compile", "run", "inspect", "verify", "opt", "repack")
    )
    page = (ROOT / "docs/command-line.md").read_text()
    flag = re.compile(r"--[a-z][a-z-]+")
    assert set(flag.findall(page)) == set(flag.findall(helps))


def test_the_header_in_the_manual(tenon, shell, tmp_path):
    onnx.save(encoder("attention_mask"), tmp_path / "model.onnx")
    tenon("compile", "model.onnx", "-o", "encoder.so", "--name", "encoder")
    [header] = blocks("docs/artifacts.md", "c")
    assert (tmp_path / "encoder.h").read_text() == header

    before = "int64_t input_ids[8] = {0, 7}, attention_mask[8] = {0};"
    after = 'printf("%.9g", last_hidden_state[384]);'
    write_program(tmp_path / "app.c", "encoder.h", before + opening_example(header) + after)
    assert np.float32(shell(blocks("docs/artifacts.md", "sh")[0] + "./app")) == TABLE[7, 0]


def test_the_public_headers(shell, tmp_path):
    def run(header, library, before="", after=""):
        example = opening_example((ROOT / "include" / header).read_text())
        write_program(tmp_path / "main.c", header, before + example + after)
        flags = f"-I '{ROOT}/include' -L build -l{library} -Wl,-rpath,build"
        return shell(f"cc main.c {flags} -o main; ./main")

    run("tenon/compiler.h", "tenon")
    shutil.move(tmp_path / "resnet50.so", tmp_path / "classifier.so")
    before = "static float pixels[3 * 224 * 224] = {224 * 224 * 5};"
    after = 'printf("%.9g", *(float *)logits.data);'
    assert float(run("tenon/runtime.h", "tenon_runtime", before, after)) == pytest.approx(5)


def test_the_embedding_example(tenon, tmp_path):
    model = tenon.save(encoder("attention_mask", "token_type_ids"))
    tenon("compile", model, "-o", "minilm.so", "--name", "minilm")
    embed = tenon.link(ROOT / "examples/minilm/embed.c", tmp_path / "minilm.so")
    printed = run_program(embed, 3, 1, 2, 3, 9, 4, 0, 0, 0, 0).stdout
    expected = np.stack([TABLE[[1, 2, 3]].mean(0), TABLE[[9, 4]].mean(0), 0 * TABLE[0]])
    assert_close(np.loadtxt(printed.splitlines(), np.float32), expected)
    assert "index 11" in run_program(embed, 1, 11, status=1).stderr
    assert "'hello'" in run_program(embed, 1, "hello", status=2).stderr
