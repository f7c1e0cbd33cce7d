"""Modules of IR and their nodes, from Python."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import tenon
from support import ROOT, assert_close

DIGITS = ROOT / "examples/digits/digits.onnx"
SCRIPT = """
def double(x: float32[n]):
    y = output_tensor((n,), "float32")
    for i in range(n):
        y[i] = x[i] * 2.5
    return y

def main(x: float32[n]):
    return LeakyRelu(double(x), alpha=0.25)
"""


def test_a_module_prints_as_the_command_does(command):
    module = tenon.ir.load(DIGITS)
    before = module.text
    fused = module.run("simplify-graph", ["form-kernels"])
    assert str(fused) == command("opt", DIGITS, "--passes", "simplify-graph,form-kernels").stdout
    assert module.run("simplify-graph").run("form-kernels").text == fused.text
    assert tenon.ir.parse(fused.text).text == fused.text
    assert module.text == before


def test_a_module_outlives_its_file_and_can_be_saved(tmp_path):
    (path := tmp_path / "digits.onnx").write_bytes(DIGITS.read_bytes())
    module = tenon.ir.load(path)
    path.unlink()
    edit = tenon.passes.graph_pass(lambda graph, _: graph.text)
    module.run(edit, "simplify-graph").save(tmp_path / "saved.tns")
    images = np.random.default_rng(0).random((2, 1, 8, 8), np.float32)
    model = tenon.compile({"saved": tmp_path / "saved.tns", "original": DIGITS}, opt_level=1)
    assert_close(model["saved"](images), model["original"](images))


def test_constants_from_memory_are_printed_in_the_text():
    module = tenon.ir.load(DIGITS.read_bytes()).run("fold-shapes")
    assert "file=" not in module.text
    assert tenon.ir.parse(module.text).text == module.text


def test_each_entry_has_its_own_files():
    text = 'w: float32[99] = constant(file="w.bin")\ndef main(x: float32[99]):\n    return x + w\n'
    arrays = {name: np.full(99, i, np.float32) for i, name in enumerate("ab")}
    modules = {name: tenon.ir.parse(text, files={"w.bin": w}) for name, w in arrays.items()}
    arrays["b"] += 100  # too late
    model = tenon.compile(modules)
    assert [model[name](np.ones(99, np.float32))[98] for name in "ab"] == [1, 2]


def test_fields_are_python_values():
    module = tenon.ir.parse(SCRIPT)
    (call,) = module.walk("operator")
    assert (call.name, call.parent, call.parent.name) == ("LeakyRelu", module.graphs[0], "main")
    assert [(a.name, a.value) for a in call.attributes] == [("alpha", 0.25)]
    assert call.arguments[0].definition.kernel == module.kernels[0]
    (product,) = module.walk("mul")
    assert (product.right.value, product.dtype, product.lanes) == (2.5, "float32", 1)
    assert product.children == (product.left, product.right)
    assert [node.kind for node in product.walk()] == ["mul", "load", "variable", "constant"]
    assert module.after is None
    assert module.root.parent is None
    with pytest.raises(AttributeError, match="`mul` has no field 'lhs'; its fields are: left, "):
        _ = product.lhs


def test_a_node_keeps_its_module_alive_and_no_longer():
    module = tenon.ir.parse(SCRIPT).run("inline-functions")
    (store,) = module.walk("store")
    text, memory = store.text, weakref.ref(module._compiler)
    del module
    gc.collect()
    assert store.text == text
    del store
    assert memory() is None


@pytest.mark.parametrize("source", [DIGITS, DIGITS.read_bytes()], ids=["path", "bytes"])
def test_modules_can_be_copied_and_pickled(source):
    module = tenon.ir.load(source)
    assert pickle.loads(pickle.dumps(module)).text == module.text
    assert copy.deepcopy([module, module.root]) == [module, module.root]


def test_messages_name_the_text():
    with pytest.raises(tenon.InvalidError, match=r"kernels\.py:2"):
        tenon.ir.parse("def main(x: float32[n]):\n    return Rulu(x)\n", "kernels.py")
    with pytest.raises(tenon.InvalidError, match="did you mean fuse"):
        tenon.ir.parse(SCRIPT).run("fuze")
    with pytest.raises(tenon.ArgumentError, match="`load` reads a file"):
        tenon.ir.parse(DIGITS)


def test_sizes_given_to_parse_stay():
    module = tenon.ir.parse(SCRIPT, dim={"n": 4})
    assert module.run("fold-shapes").graphs[-1].parameters[0].type.text == "float32[4]"
