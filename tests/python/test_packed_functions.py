"""Packed functions between Python, C (tests/data/python_peer.c) and generated code."""

import contextlib
import ctypes
import sys
import threading
import traceback
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import tenon
from support import ROOT, run_program
from support.leaks import assert_no_growth

X = np.arange(4, dtype=np.float32)
echo = tenon.Function(lambda value: value)


@pytest.fixture(scope="module")
def peer_path(tenon_path, tmp_path_factory):
    path = tmp_path_factory.mktemp("peer") / "peer.so"
    flags = ["-shared", "-fPIC", "-pthread", f"-I{ROOT}/include", f"-L{tenon_path.parent}"]
    run_program("cc", *flags, ROOT / "tests/data/python_peer.c", "-ltenon_runtime", "-o", path)
    return path


@pytest.fixture(scope="module")
def peer(peer_path):
    ctypes.CDLL(peer_path)
    return lambda name, *arguments: tenon.get_function(f"peer.{name}")(*arguments)


@pytest.fixture(scope="module")
def path(compile_entries):
    """Computes -test_outside(2 * x)."""
    return compile_entries(
        main='@external("test_outside")\ndef outside(x: float32[n]) -> float32[n]: ...\n'
        "def main(x: float32[n]):\n    return Neg(outside(Add(x, x)))\n"
    )


@pytest.fixture
def model(path):
    yield tenon.load(path)
    with contextlib.suppress(tenon.NotFoundError):
        tenon.unregister("test_outside")


def raiser(exception):
    def raise_it(*_):
        raise exception

    return raise_it


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats()
    | st.binary()
    | st.lists(st.sampled_from("a%\né\U0001f600")).map("".join)
    | st.sampled_from(["bool", "bfloat16", "int4", "float32x8", "code9_8"]).map(tenon.DataType)
    | st.sampled_from(["cpu", "cuda:3", "device17"]).map(tenon.Device),
    lambda items: st.lists(items, max_size=3).map(tuple),
    max_leaves=6,
)


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(VALUES)
def test_values_come_back(value):
    assert repr(echo(value)) == repr(value)
    assert type(echo(value)) is type(value)


@pytest.mark.parametrize(
    ("value", "code", "bits"),
    [
        (None, 0, 0),
        (-(2**63), 1, -(2**63)),
        (True, 2, 1),
        (1.0, 3, 0x3FF << 52),
        (ctypes.c_void_p(2**40), 4, 2**40),
        (tenon.DataType("float16x2"), 5, 0x2_10_02),
        (tenon.Device("cuda:1"), 6, 0x1_0000_0002),
    ],
)
def test_what_c_sees(peer, value, code, bits):
    assert peer("look", value) == (code, bits)
    assert repr(peer("forge", code, bits)) == repr(value)


def test_other_spellings():
    given = [np.int8(3), np.float16(2), np.True_, np.str_("a"), bytearray(b"b"), [[1]], "\udcff"]
    assert repr(echo(given)) == repr((3, 2.0, True, "a", b"b", ((1,),), "\udcff"))
    for dtype in (np.int16, np.dtype("int16")):
        assert type(echo(dtype)) is tenon.DataType and echo(dtype) == "int16"


def test_objects_keep_their_identity(model):
    tensor = tenon.from_dlpack(X)
    assert echo([tensor, echo, model.module]) == (tensor, echo, model.module)
    assert echo(tensor) != tensor.copy()
    assert np.shares_memory(echo(X).numpy(), X)
    assert echo(lambda a, b: a - b)(5, 3) == 2


def test_bad_values(peer):
    circular = []
    circular.append(circular)
    for value, words in [
        (2**63, "too large"),
        (np.uint64(2**63), "too large"),
        ([1, -(2**63) - 1], "too small"),
        ("a\0b", "NUL"),
        ("\ud800", "surrogate"),
        ({}, "cannot take or return a dict"),
        (np.timedelta64(1, "ns"), "timedelta64"),
        (circular, "nested at most 64"),
    ]:
        for call in (echo, tenon.Function(lambda _, value=value: value)):
            with pytest.raises(tenon.InvalidError, match=words):
                call(value if call is echo else 0)
    for code, bits, words in [(20, 1, "type code 20"), (7, 0, "NULL")]:
        with pytest.raises(tenon.Error, match=words):
            peer("forge", code, bits)
    with pytest.raises(tenon.ArgumentError, match="no keywords"):
        echo(value=1)
    with pytest.raises(tenon.ArgumentError, match="needs a callable"):
        tenon.Function(3)


def test_the_registry():
    @tenon.register("test.name")
    def first():
        return 1

    held = tenon.get_function("test.name")
    assert first() == held() == 1 and "test.name" in tenon.list_functions()
    with pytest.raises(tenon.InvalidError, match=r"test\.name"):
        tenon.register("test.name", print)
    tenon.register("test.name", lambda: 2, replace=True)
    assert (held(), tenon.get_function("test.name")()) == (1, 2)
    tenon.unregister("test.name")
    assert "test.name" not in tenon.list_functions()
    for use in (tenon.get_function, tenon.unregister):
        with pytest.raises(tenon.NotFoundError, match=r"test\.name"):
            use("test.name")
    for name in (first, "a\0b"):
        with pytest.raises(tenon.InvalidError, match="name"):
            tenon.register(name)


@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt, SystemExit])
def test_an_exception_comes_out_as_it_went_in(peer, model, kind):
    exception = kind("é" * 2000)
    tenon.register("test_outside", raiser(exception))
    nested = tenon.Function(lambda: peer("call", lambda: model(X)))
    for call in (tenon.Function(raiser(exception)), lambda: model(X), nested):
        exception.__traceback__ = None
        with pytest.raises(kind) as caught:
            call()
        assert caught.value is exception
        assert traceback.extract_tb(caught.tb)[-1].name == "raise_it"


class Unprintable(Exception):
    def __str__(self):
        raise ValueError


@pytest.mark.parametrize(
    ("exception", "seen"),
    [
        (ValueError("100%s"), (1, "ValueError: 100%s")),
        (ValueError("a\0\ud800"), (1, "ValueError: a\\0\\ud800")),
        (KeyboardInterrupt(), (1, "KeyboardInterrupt")),
        (NotImplementedError("later"), (2, "NotImplementedError: later")),
        (tenon.InternalError("bug"), (3, "bug")),
        (Unprintable(), (1, "a Python callback raised an exception that has no text")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_c_sees_a_kind_and_a_message(peer, exception, seen):
    assert peer("catch", raiser(exception)) == seen


def test_an_error_from_c_passes_through_a_callback(peer):
    kinds = [tenon.InvalidError, tenon.UnsupportedError, tenon.InternalError]
    for status, kind in enumerate(kinds, 1):
        with pytest.raises(kind, match=r"^no$"):
            peer("fail", status, "no")
        assert peer("catch", lambda status=status: peer("fail", status, "no")) == (status, "no")


def test_an_exception_that_c_dealt_with_stays_dealt_with(peer):
    exception = OSError("plan A")
    with pytest.raises(tenon.UnsupportedError, match="plan B") as caught:
        peer("replace_error", raiser(exception))
    assert caught.value.__context__ is exception
    peer("catch", raiser(exception))
    with pytest.raises(tenon.InvalidError):
        peer("fail", 1, "OSError: plan A")


def test_endless_recursion():
    function = tenon.Function(lambda: function())
    with pytest.raises(RecursionError):
        function()


def test_callbacks_from_other_threads(peer):
    together = threading.Barrier(4, timeout=60)
    assert peer("on_threads", together.wait) == 0
    assert peer("on_threads", raiser(ValueError())) == 4


def test_lent_tensors(peer):
    kept = []
    peer("lend_constant", kept.append)  # writing it back would be a segmentation fault
    assert peer("lend_strided", kept.append) == (2, 3)
    assert [tensor.numpy().tolist() for tensor in kept] == [[1, 2], [1, 3]]
    for copy in (True, False):
        fill = tenon.Function(lambda tensor: tensor.numpy().fill(9), copy=copy)
        assert peer("lend_strided", fill) == (2, 9)
    with pytest.raises(ValueError, match="read-only"):
        peer("lend_strided", tenon.Function(lambda tensor: tensor.numpy().fill(9), outputs=[]))


def test_generated_code_calls_python(model):
    with pytest.raises(tenon.InvalidError, match="test_outside"):
        model(X)
    kept = []

    @tenon.register("test_outside")
    def square(x, y):
        kept.append(x.numpy())
        np.square(x, out=y.numpy())

    assert_array_equal(model(X), -4 * X**2)
    model(X + 1)
    model.close()
    assert_array_equal(kept[0], 2 * X)
    assert not kept[0].flags.writeable


def test_several_outputs_and_attributes(compile_entries):
    path = compile_entries(
        main='@external("test.divide")\n'
        "def divide(x: float32[n], *, by=1.0) -> (float32[n], float32[n]): ...\n"
        "def main(x: float32[n]):\n    q, r = divide(x, by=3.0)\n    return q, r\n"
    )

    @tenon.register("test.divide", outputs=["quotient", 2], replace=True)
    def divide(x, quotient, remainder, by):
        assert x.read_only
        np.divmod(x, by, out=(quotient.numpy(), remainder.numpy()))

    assert_array_equal(tenon.load(path)(X), np.divmod(X, 3))


@pytest.mark.parametrize(
    ("outputs", "message"), [(2, "such as"), ("z", r"are \(x, y\)"), ([1.0], "must be an int")]
)
def test_outputs_are_parameters(outputs, message):
    with pytest.raises(tenon.ArgumentError, match=message):
        tenon.Function(lambda x, y: None, outputs=outputs)


def test_a_result_is_no_output(model):
    tenon.register("test_outside", lambda x, y: x.numpy() + 1)
    with pytest.raises(tenon.InvalidError, match="returned a value"):
        model(X)


def test_modules(path, compile_entries):
    module = tenon.load_module(path, threads=1)
    library = compile_entries(test_outside="def main(x: float32[n]):\n    return Mul(x, x)\n")
    module.import_module(tenon.load_module(library))
    assert (module.entries, module.externals) == (("main",), ("test_outside",))
    assert "def neg(" in module.source("definition")
    assert_array_equal(module["test_outside"](X), X**2)
    with pytest.raises(tenon.NotFoundError, match="missing"):
        module["missing"]
    with pytest.raises(tenon.ArgumentError, match="only a Module"):
        module.import_module(library)

    main, y = module["main"], np.empty_like(X)
    del module
    assert main(X, y) is None
    assert_array_equal(y, -4 * X**2)
    assert_array_equal(main(X), y)
    with pytest.raises(tenon.InvalidError, match="'output0' overlaps input 'x'"):
        main(y, y)
    y.flags.writeable = False
    with pytest.raises(tenon.InvalidError, match="read-only"):
        main(X, y)


def test_a_callable_lives_as_long_as_its_function():
    def callback():
        return 7

    alive = weakref.ref(callback)
    tenon.register("test.lives", callback)
    del callback
    function = tenon.get_function("test.lives")
    tenon.unregister("test.lives")
    assert function() == 7
    del function
    assert alive() is None


def test_references(peer, model):
    def fail(*_):
        raise ValueError(object())

    def fill(x, y):
        y.numpy()[:] = x

    array, text = X.copy(), "text" * 9
    tenon.register("test_outside", fill)
    watched = (array, text, fail, fill, None, ValueError)

    def work():
        echo([array, text, b"bytes", fail, 2**40, 0.5, np.int8, tenon.Device(), model.module])
        model(array)
        peer("catch", fail)
        for arguments in [("call", fail, array), ("replace_error", fail), ("look", [array, {}])]:
            with contextlib.suppress(ValueError, tenon.Error):
                peer(*arguments)

    assert_no_growth(work, *watched)


def test_exit(peer_path, tmp_path):
    """Python's globals are finalised, and C may still call and release what it holds."""
    script = f"""if True:
        import ctypes, numpy, tenon
        ctypes.CDLL({str(peer_path)!r})
        file = open("unflushed", "w")
        file.write("flushed")
        tenon.register("left", lambda: file)
        function = tenon.Function(lambda: function)
        tenon.get_function("peer.keep")(function, numpy.ones(3))"""
    process = run_program(sys.executable, "-c", script, cwd=tmp_path)
    assert process.stdout == "a Python function was called after Python's exit\n"
    assert process.stderr == ""
    assert (tmp_path / "unflushed").read_text() == "flushed"
