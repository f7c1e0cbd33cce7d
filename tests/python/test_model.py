"""Loading, calling, saving and closing models."""

import concurrent.futures
import copy
import multiprocessing
import pickle
import shutil
import sys
import threading
from inspect import signature
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal

import tenon
from support import Tenon, assert_close, make_model, node, random_array, run_program
from support.handmade import build_handmade
from support.leaks import assert_no_growth
from tenon._runtime.files import Files

X, Z, W = random_array(3, 64), random_array(3, 64, seed=1), random_array(64, 256)
ONNX = make_model(
    [node("MatMul", "x w", "y"), node("Sub", "x z", "d"), node("Less", "x z", "less")],
    dict.fromkeys("xz", ("float32", ["batch", 64])),
    ["y", "d", "less"],
    {"w": W},
)


@pytest.fixture(scope="module")
def path(tenon_path, tmp_path_factory):
    command = Tenon(tenon_path, tmp_path_factory.mktemp("model"))
    return command.compile(ONNX, "--weights", "separate", "--dim", "batch=0..4096")


@pytest.fixture
def model(path):
    with tenon.load(path, threads=2) as loaded:
        yield loaded


@pytest.fixture(scope="module")
def entries_path(compile_entries):
    return compile_entries(
        twice="def main(x: float32[n]):\n    return Add(x, x)\n",
        waits='@external("test.wait")\ndef wait(x: float32[n]) -> float32[n]: ...\n'
        "def main(x: float32[n]):\n    return Neg(wait(x))\n",
    )


def check(outputs):
    y, d, less = outputs
    assert_close(y, X @ W)
    assert_array_equal(d, X - Z)
    assert_array_equal(less, X < Z, strict=True)


def test_every_way_to_call(model):
    check(model(X, Z))
    check(model(X, z=Z))
    check(model(z=Z, x=X))
    check(model.run(None, {"z": Z, "x": X}))
    check(model.run([], {"z": Z, "x": X}, None))
    check(model["main"](X, Z))
    check(model.run(["less", "d", "y"], {"x": X, "z": Z})[::-1])
    assert type(model(X, Z)) is tuple


def test_the_signature_is_onnxruntimes(model):
    session = onnxruntime.InferenceSession(ONNX.SerializeToString())

    def rows(ports):
        return [(port.name, port.type, port.shape) for port in ports]

    assert rows(model.get_inputs()) == rows(session.get_inputs())
    assert rows(model.get_outputs()) == rows(session.get_outputs())
    assert model.symbols == {"batch": (0, 4096)}
    assert (model.name, model.threads, model.entries) == ("model", 2, ("main",))
    assert model.weight_bytes >= W.nbytes


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda m: m(X), TypeError, r"input 'z' is missing; .*\(x: float32\[batch, 64\], z"),
        (lambda m: m(X, Z, Z), TypeError, "too many inputs: 3"),
        (lambda m: m(X, Z, Z, z=Z), TypeError, "too many inputs: 3"),
        (lambda m: m(X, x=X), TypeError, "'x' is given twice"),
        (lambda m: m(X, y=Z), TypeError, "no input 'y'"),
        (lambda m: m.run(None, {"x": X, "z": Z, "t": Z}), TypeError, "no input 't'"),
        (lambda m: m.run(None, [X, Z]), TypeError, "in a dict by name, not in a list"),
        (lambda m: m.run(None, None), TypeError, "in a dict by name"),
        (lambda m: m.run("y", {"x": X, "z": Z}), TypeError, "must be in a list"),
        (lambda m: m.run(["q"], {"x": X, "z": Z}), KeyError, "no output 'q'; .* 'y', 'd'"),
        (lambda m: m.run(None, {"x": X, "z": Z}, 1), TypeError, "no run options"),
        (lambda m: m(X[:, :5], Z), ValueError, r"'x'.*\[3, 5\].*\[batch, 64\]"),
        (lambda m: m(X[0], Z), ValueError, "'x'"),
        (lambda m: m(X, Z[:2]), ValueError, "batch"),
        (lambda m: m(*[np.zeros((4097, 64), "f")] * 2), ValueError, "4096"),
        (lambda m: m["other"], KeyError, "no entry 'other'; the model has 'main'"),
        (lambda m: m.source("rust"), ValueError, "rust"),
    ],
)
def test_bad_calls(model, call, kind, words):
    with pytest.raises(tenon.Error, match=words) as caught:
        call(model)
    assert isinstance(caught.value, kind)


def test_bad_loads(path, tmp_path):
    (tmp_path / "text.so").write_text("hello")
    shutil.copy(path, tmp_path / "alone.so")
    for arguments, words in [
        ([tmp_path / "missing.so"], "No such file"),
        ([tmp_path / "text.so"], "not a compiled model"),
        ([tmp_path / "alone.so"], "alone.weights"),
        ([""], "cannot load"),
        (["a\0b"], "NUL"),
        ([3], "must be a str or a Path"),
        ([path, -1], "threads must be from 0"),
        ([path, 2**40], "threads must be from 0"),
        ([path, "2"], "threads must be an int"),
    ]:
        with pytest.raises(tenon.InvalidError, match=words):
            tenon.load(*arguments)


def test_out(model):
    y, d = np.empty((3, 256), "f"), np.empty_like(X)
    for out in [(y, d, None), {"d": d, "y": y}]:
        y[:] = d[:] = 0
        outputs = model(X, Z, out=out)
        assert outputs[0] is y and outputs[1] is d
        check(outputs)
    tensor = tenon.Tensor.empty(X.shape)
    assert model.run(["d"], {"x": X, "z": Z}, out={"d": tensor})[0] is tensor
    assert_array_equal(tensor.numpy(), X - Z)


def test_bad_out(model):
    y, frozen = np.empty((3, 256), "f"), np.empty_like(X)
    frozen.flags.writeable = False
    for out, words in [
        (y, "for each of 'y', 'd', 'less'"),
        ({"e": y}, "no output 'e'"),
        ({"d": y}, r"'d'.*\[3, 256\]"),
        ({"d": np.empty(X.shape)}, "'d': `out` must be float32, not float64"),
        ({"d": frozen}, "read-only"),
        ({"d": y[:, :64]}, "C-contiguous"),
        ({"d": tenon.from_dlpack(frozen)}, "read-only"),
        ({"d": tenon.from_dlpack(y[:, :64])}, "C-contiguous"),
        ({"d": tenon.from_dlpack(Z)}, "'d' overlaps input 'z'"),
        ({"d": X.tolist()}, "not list"),
        ({"d": Z}, "'d' overlaps input 'z'"),
        ({"y": y, "d": y.reshape(-1, 64)[-3:]}, "'d' overlaps output 'y'"),
    ]:
        with pytest.raises(tenon.InvalidError, match=words):
            model(X, Z, out=out)


def test_empty_inputs_and_outputs(model):
    assert [each.shape for each in model(X[:0], Z[:0])] == [(0, 256), (0, 64), (0, 64)]


def test_an_output_sized_by_data(tmp_path):
    path = build_handmade("handmade_artifact.c", "scores", tmp_path / "scores.so")
    with tenon.load(path) as model:
        assert str(model.outputs[1]) == "positive: float32[?]"
        assert model.outputs[1].shape == [None]
        some, none = (model([[x] * 4], [0])[1] for x in (-1, -9))
        with pytest.raises(tenon.InvalidError, match="'positive' depends on data"):
            model([[0] * 4], [0], out={"positive": some})
        with pytest.raises(tenon.InvalidError, match="node 'pick': index 3"):
            model([[0] * 4], [3])
    assert (some.tolist(), none.tolist()) == ([2, 4], [])


def test_source_and_profile(model):
    calls = model.profile(X, z=Z)
    [product] = [call for call in calls if "MatMul" in call.nodes]
    assert (product.runs, product.operations) == (1, 2 * 3 * 64 * 256)
    assert product.seconds > 0
    assert product.kernel in model.source()
    assert f"def {product.kernel}(" in model.source("definition")
    assert "split(" in model.source("trace")


def test_save(model, path, tmp_path):
    model.save(tmp_path / "copy.so")
    model.save(path)
    model.save(str(tmp_path / "copy.so"))
    assert sorted(each.name for each in tmp_path.iterdir()) == ["copy.h", "copy.so", "copy.weights"]
    for saved in tmp_path.iterdir():
        assert saved.read_bytes() == path.with_suffix(saved.suffix).read_bytes()
    check(tenon.load(tmp_path / "copy.so")(X, Z))


def test_weights_from_elsewhere(path, tmp_path):
    library = shutil.copy(path, tmp_path / "alone.so")
    model = tenon.load(library, weights=path.with_suffix(".weights"))
    model.save(tmp_path / "both.so")
    for each in (model, tenon.load(tmp_path / "both.so"), pickle.loads(pickle.dumps(model))):
        check(each(X, Z))


def test_weights_in_place_of_those_inside(command, tmp_path):
    def product(weights):
        return make_model([node("MatMul", "x w", "y")], {"x": X}, ["y"], {"w": weights})

    library = command.compile(product(W))
    command("repack", library, command.save(product(-W)), "-o", "new.weights")
    model = tenon.load(library, weights=tmp_path / "new.weights")
    assert_close(copy.deepcopy(model)(X), X @ -W)
    with pytest.raises(tenon.InvalidError, match="would use the weights inside it"):
        model.save(tmp_path / "copy.so")


def test_a_save_that_fails_writes_nothing(model, tmp_path):
    model.save(tmp_path / "source.so")
    loaded = tenon.load(tmp_path / "source.so")
    model.save(tmp_path / "source.so")
    (tmp_path / "out/folder.h").mkdir(parents=True)
    for saver, name, words in [
        (loaded, "a.so", "replaced since"),
        (model, "a.h", "must end in .so"),
        (model, "no/a.so", "No such file"),
        (model, "folder.so", "is a folder"),
    ]:
        with pytest.raises(tenon.InvalidError, match=words):
            saver.save(tmp_path / "out" / name)
    assert [each.name for each in (tmp_path / "out").iterdir()] == ["folder.h"]
    check(loaded(X, Z))


def test_pickles_and_copies(model, path, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    twins = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    model.close()
    assert len([*tmp_path.iterdir()]) == 2
    for twin in twins:
        check(twin(X, Z))
        assert twin.threads == 2
    del twins, twin
    assert not [*tmp_path.iterdir()]


def test_a_lazy_model_loads_at_first_use(path, tmp_path):
    (tmp_path / "foreign.a").write_text("not for the loader")
    foreign = tenon.Model._lazy(Files(tmp_path / "foreign.a", None, None), None, None)
    foreign.save(tmp_path / "saved.a")
    assert (tmp_path / "saved.a").read_text() == "not for the loader"
    with pytest.raises(tenon.InvalidError, match="cannot load"):
        foreign(X)
    check(tenon.Model._lazy(Files(path, None, None), None, None)(X, Z))


def test_a_model_takes_only_what_load_takes():
    assert signature(tenon.Model).parameters == signature(tenon.load).parameters


def test_entries(entries_path):
    with tenon.load(entries_path) as model:
        assert model.entries == ("twice", "waits") and "twice" in model
        twice = model["twice"]
        assert_array_equal(twice(X[0]), 2 * X[0])
        assert_array_equal(pickle.loads(pickle.dumps(twice))(X[0]), 2 * X[0])
        assert repr(twice) == "<tenon.Model (x: float32[n]) -> (output0: float32[n])>"
        with pytest.raises(tenon.InvalidError, match=r"pick one, as in model\['twice'\]"):
            model(X[0])
    for use in (lambda: twice(X[0]), lambda: model.save("x.so"), model.source):
        with pytest.raises(tenon.InvalidError, match="closed"):
            use()


def is_mapped(path):
    return str(path) in Path("/proc/self/maps").read_text()


def test_closing_during_a_call(entries_path, tmp_path):
    path = shutil.copy(entries_path, tmp_path / "closing.so")
    model, inside = tenon.load(path), threading.Barrier(2, timeout=60)

    @tenon.register("test.wait", replace=True)
    def wait(x, y):
        inside.wait()
        inside.wait()
        y.numpy()[:] = x

    with concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(model["waits"], X[0])
        inside.wait()
        model.close()
        assert is_mapped(path)
        inside.wait()
        assert_array_equal(running.result(), -X[0])
    assert not is_mapped(path)


def test_threads_share_a_model(model):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for outputs in pool.map(lambda _: model(X, Z), range(100)):
            check(outputs)


def test_the_gil_is_released(model):
    """With switching all but off, another thread can only run if the call lets it."""
    large, go, ran = random_array(4096, 64), threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    out = {"y": np.empty((4096, 256), "f"), "d": np.empty_like(large)}
    zeros, interval = np.zeros_like(large), sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        for _ in range(1000):
            if not ran:
                model(large, zeros, out=out)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_runs_and_leaves_the_files_alone(model, tmp_path):
    twin, large = copy.deepcopy(model), random_array(1024, 64)
    expected = twin(large, large)[0]

    def work():
        assert_array_equal(twin(large, large)[0], expected)
        twin.close()

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    twin.save(tmp_path / "still-there.so")


def test_a_fresh_process_takes_a_pickle(model, tmp_path):
    (tmp_path / "job").write_bytes(pickle.dumps((model, X, Z)))
    script = "import pickle; f, x, z = pickle.load(open('job', 'rb')); print(f(x, z)[1][0, 0])"
    printed = run_program(sys.executable, "-c", script, cwd=tmp_path).stdout
    assert np.float32(printed) == (X - Z)[0, 0]


def test_references(model):
    x, y = X.copy(), np.empty((3, 256), "f")

    def calls():
        model(x, Z[::-1], out={"y": y})
        model.profile(tenon.from_dlpack(x), Z)
        for z, out in [(None, None), (Z[:1], None), (Z, {"y": y, "d": x})]:
            try:
                model(x, z, out=out)
            except tenon.Error:
                continue
            pytest.fail("no error")

    assert_no_growth(calls, x, y, x.dtype, None)
