"""What the tests of random graphs share, whatever they compile for."""

import os
import re
import shutil

import numpy as np
import onnx
import pytest

from ..reference import run_onnxruntime


def seeds(default):
    """TENON_TEST_SEEDS is how many seeds to try, or a range such as 500..600."""
    first, _, end = (os.environ.get("TENON_TEST_SEEDS") or f"{default}").rpartition("..")
    return range(int(first or 0), int(end))


def shrink(graph, find):
    """The shortest prefix in which `find` finds a fault, its inputs, and the fault."""
    for length in range(1, len(graph.nodes) + 1):
        model, runs = graph.prefix(length)
        if fault := find(model, runs):
            return model, runs, fault
    return None


def keep(folder, model, runs):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    for number, inputs in enumerate(runs):
        np.savez(folder / f"inputs{number}.npz", **inputs)
        np.savez(folder / f"expected{number}.npz", **run_onnxruntime(model, inputs))


def require_no_fault(graph, find, folder):
    """Fails if `find(model, runs)` names a fault, and keeps the shortest such model in `folder`."""
    model, runs = graph.prefix()
    if fault := find(model, runs):
        # A fault that comes and goes, such as a race, may not show a second time.
        model, runs, fault = shrink(graph, find) or (model, runs, fault)
        keep(folder, model, runs)
        nodes = "\n".join(onnx.printer.to_text(each) for each in model.graph.node)
        pytest.fail(f"{fault}\n\nThe model is in {folder}:\n{nodes}", pytrace=False)


def choices_in(sources):
    """Each number by its name, and each yes or no with both answers, as the sources have them."""
    text = "".join(path.read_text() for path in sources)
    numbers = re.findall(r'CHOOSE\(\s*s,\s*"([^"]+)"', text)
    questions = re.findall(r'choose_whether\(\s*s,\s*"([^"]+)",\s*(\w*)', text)
    assert numbers
    assert questions
    return {name: rf'choose\("{name}"' for name in numbers} | {
        f"{name}: {word}": rf'(?m)^ *choose\("{name}", \[0, 1\], {answer}\)'
        for name, default in questions
        for answer, word in enumerate(["no", "yes"])
        if default != ["true", "false"][answer]  # a fixed default never gives the other answer
    }
