"""`@tenon.script`: what a call takes, when it compiles, and what it captures."""

import doctest
import functools
import math
import pickle
import runpy
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from support import ROOT, make_model, node
from tenon import float32, output_tensor, parallel, te
from tenon._script import script as _script

X = np.arange(6, dtype=np.float32)
OFFSET = 1


@pytest.fixture
def compiles(monkeypatch):
    """The modules that scripts have had compiled."""
    modules, real = [], _script.compile_model

    def counted(module, **flags):
        modules.append(module)
        return real(module, **flags)

    monkeypatch.setattr(_script, "compile_model", counted)
    return modules


def both(function, *arguments, **named):
    """What the call gives, which its emulation must give too."""
    result = function(*arguments, **named)
    np.testing.assert_allclose(
        function.emulate(*arguments, **named), result, rtol=1e-6, strict=True
    )
    return result


@tenon.script
def outer(a, b):
    c = output_tensor((a.shape[0], b.shape[0]), "float32")
    for i in parallel(a.shape[0]):
        for j in range(b.shape[0]):
            c[i, j] = a[i] * float32(b[j])
    return c


def test_compiles_once_for_each_type_and_rank_even_under_threads(compiles):
    function, b = tenon.script(outer), np.int8([1, -2])
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: function(X[:n], b), range(7)))
    for n, result in enumerate(results):
        np.testing.assert_array_equal(result, np.outer(X[:n], b), strict=True)
    np.testing.assert_array_equal(function(X[::2], b), np.outer(X[::2], b))
    assert len(compiles) == 1
    np.testing.assert_array_equal(function(b=X, a=X[:2]), np.outer(X[:2], X))
    assert len(compiles) == 2
    assert pickle.loads(pickle.dumps(outer)) is outer


def test_numbers_vary_at_run_time_unless_the_text_needs_constants(compiles):
    @tenon.script
    def window(x, width, scale, start=0):
        y = output_tensor((width,), x.dtype)
        for i in range(width):
            y[i] = x[start + i] * scale
        return y

    x = X.astype(np.float64)
    np.testing.assert_array_equal(both(window, x, 2, 0.1, 1), x[1:3] * 0.1)
    np.testing.assert_array_equal(both(window, x, 2, 0.3, 4), x[4:] * 0.3)
    assert len(compiles) == 1
    np.testing.assert_array_equal(both(window, x, 3, 0.3, 0), x[:3] * 0.3)
    assert len(compiles) == 2


def test_a_numpy_integer_is_blamed_only_where_an_int_would_do():
    @tenon.script
    def head(x, count):
        return tenon.compute((count,), lambda i: x[i, 0])

    with pytest.raises(tenon.ArgumentError, match=r"rank 0; pass int\(count\)"):
        head(X[:, None], np.int64(2))
    with pytest.raises(tenon.InvalidError) as caught:
        head(X, np.int64(2))
    assert "int(count)" not in str(caught.value)


def test_a_float_keeps_its_precision_beside_operators():
    @tenon.script
    def fade(x, a):
        return Relu(x) * (1 - a)  # noqa: F821

    np.testing.assert_array_equal(fade(X.astype("f8"), 0.1), X.astype("f8") * 0.9)


def test_an_inner_function_hides_what_is_outside():
    @tenon.script
    def f(x):
        def outer(OFFSET):
            return OFFSET * 2

        return outer(x) + OFFSET

    np.testing.assert_array_equal(both(f, X), X * 2 + OFFSET)


def test_specialises_on_request(compiles):
    function = tenon.script(outer, specialize="b", opt_level=0)
    for a, b in [(X, X), (X[:2], X), (X, X[:3]), (X, X)]:
        np.testing.assert_array_equal(function(a, b), np.outer(a, b))
    assert len(compiles) == 2
    assert "float32[a_0, 6]" in function.source(X, X, stage="ir")
    with pytest.raises(tenon.ArgumentError, match="`outer` takes a, b"):
        tenon.script(outer, specialize=["c"])


@pytest.mark.parametrize(
    "text",
    [
        "def f(x, k): return x + k, x + (k - 1), x + int(k)",
        "def f(x, k: int): return x + k, x + (k - 1), x + int(k)",
        "def f(x, k: int16): return x + k, x + (k - 1), x + int(k)",
        "def f(x, k: float): return x + k, x + round(k), x + int(k)",
        "def f(x, k): return Relu(x) + k, x + (k - 1), x + x.shape[0]",
        "def f(x, k): return x + k, compute((k,), lambda i: x[0] + k)",
    ],
)
def test_specialising_changes_no_result(text):
    x = np.int8([100, 127])
    wanted = tenon.script(text, opt_level=0).emulate(x, 100)
    special = tenon.script(text, specialize=True, opt_level=0)
    model = special.compile(x, 100)
    assert [port.name for port in model.inputs] == ["x"]
    for results in (model(x), special.emulate(x, 100)):
        for result, expected in zip(results, wanted, strict=True):
            np.testing.assert_array_equal(result, expected, strict=True)


def test_a_specialised_integer_does_not_wrap_as_its_neighbour_would():
    add = tenon.script("def add(x, k): return x + k", specialize="k", opt_level=0)
    assert [both(add, np.int8([100]), k).item() for k in (100, 1000)] == [200, 1100]


def test_sees_edits_to_the_files_of_its_flags(tmp_path, compiles):
    include, schedule = tmp_path / "operators.tns", tmp_path / "steps.tns"
    include.write_text("@operator\ndef Scale(x): return x * 2\n")
    schedule.write_text("split(i, 2)\n")
    function = tenon.script("def f(x): return Scale(x)", include=include)
    assert function(X)[1] == function(X)[1] == 2
    assert len(compiles) == 1
    include.write_text("@operator\ndef Scale(x): return x * 3\n")
    assert function(X)[1] == 3
    function = tenon.script(outer, schedule=schedule)
    np.testing.assert_array_equal(function(X, X), np.outer(X, X))
    schedule.write_text("this is no schedule")
    with pytest.raises(tenon.Error, match=r"steps\.tns"):
        function(X, X)


def test_takes_constants_functions_and_lists_of_tensors():
    def twice(v):
        return 2 * v

    @tenon.script
    def mix(parts, mode, activation, dtype, gain: float32, bias=None, *, flip=False):
        y = output_tensor(parts[0].shape, dtype)
        for i in range(len(y)):
            v = sum(p[i] for p in parts) if mode == "sum" else max(p[i] for p in parts)
            y[-1 - i if flip else i] = activation(v * gain) + (0 if bias is None else bias)
        return y

    result = both(mix, [X, -X / 2], "sum", twice, np.int16, 3, flip=True)
    np.testing.assert_array_equal(result, np.int16(X[::-1] * 3), strict=True)
    first, second = lambda v: v + 1, lambda v, k=5: v - k
    for function, text in [(first, "v + 1"), (second, "v - k")]:
        assert text in mix.source([X], "max", function, "int8", 1.0, stage="script")


def test_a_changed_constant_never_gives_a_stale_answer(compiles, monkeypatch):
    taps, table, scale = [1, 2], np.arange(100, dtype=np.float32), 1
    config = types.SimpleNamespace(options={"bias": 0})

    def shift(v):
        return v + OFFSET

    @tenon.script(opt_level=0)
    def f(x):
        return shift(x) * scale + taps[1] + table[3] + config.options["bias"]

    def check():
        wanted = (X + OFFSET) * scale + taps[1] + table[3] + config.options["bias"]
        np.testing.assert_array_equal(both(f, X), wanted)

    check()
    scale = 2
    check()
    taps[1] = 7
    check()
    table[3] = -1
    check()
    config.options["bias"] = 0.5
    check()
    monkeypatch.setitem(globals(), "OFFSET", 4)
    check()
    assert len(compiles) == 6
    monkeypatch.undo()
    check()
    assert len(compiles) == 6


def test_functions_of_one_name_keep_their_own_captures():
    def adder(n):
        def add(v):
            return v + n

        return add

    one, ten = adder(1), adder(10)

    @tenon.script
    def f(x: "float32[n]"):  # noqa: F821
        y = tenon.output_tensor(x.shape, np.float32)
        for add in range(len(x)):
            y[add] = one(x[add]) * ten(x[add]) + math.floor(np.pi)
        return y

    np.testing.assert_array_equal(both(f, X), (X + 1) * (X + 10) + 3)


def test_annotations_in_each_spelling(tmp_path):
    n, width = te.var("n"), 2
    row = float32["k"]

    @tenon.script
    @tenon.size("n", high=9)
    def f(a: float32[n, width], b: "float32[2 * n]", c: row, y: tenon.output(float32["n"])):
        for i in range(n):
            y[i] = a[i, 1] + b[2 * i] + c[0]

    a = X.reshape(3, 2)
    np.testing.assert_array_equal(both(f, a, X, X + 1), a[:, 1] + X[::2] + 1)
    for call in (f, f.emulate):
        with pytest.raises(tenon.Error, match="axis 0 of `b` has size 5, but `f` takes 6"):
            call(a, X[:5], X)
        with pytest.raises(tenon.Error, match=r"`f` takes `c` as float32\[k\], but .*int8"):
            call(a, X, np.int8([1]))
    f.compile(a, X, X).save(tmp_path / "f.so")
    model = tenon.load(tmp_path / "f.so")
    assert [port.name for port in model.inputs] == ["a", "b", "c"]
    with pytest.raises(tenon.Error, match="9"):
        model(np.zeros((10, 2), np.float32), np.zeros(20, np.float32), X)


def test_graph_functions_call_operators_models_and_scripts():
    net = tenon.import_model(make_model([node("Neg", "x", "y")], {"x": X}, ["y"]))

    @tenon.script
    def f(x):
        a, b = Split(net(x), num_outputs=2)  # noqa: F821
        return outer(Abs(a), b)  # noqa: F821

    np.testing.assert_array_equal(both(f, X), np.outer(X[:3], -X[3:]))


def test_a_loop_over_whole_tensors_is_a_graph_function():
    @tenon.script
    def decay(x):
        total = x[0]
        for i in range(1, len(x)):
            total = total * 0.5 + x[i]
        return total

    np.testing.assert_array_equal(both(decay, X.reshape(3, 2)), [5, 6.75])


def test_a_file_of_python_is_a_tns_file_too(command, tmp_path):
    text = (
        "from __future__ import annotations\nimport tenon\n"
        "from tenon import float32, output_tensor\n"
        "STEP = 2\n@tenon.script\ndef f(x: float32[n]):\n    y = output_tensor((n,), float32)\n"
        "    for i in range(n):\n        y[i] = x[i] * STEP\n    return y\n"
    )
    for suffix in (".py", ".tns"):
        (tmp_path / "f").with_suffix(suffix).write_text(text)
    scope = {}
    exec(compile(text, str(tmp_path / "f.py"), "exec", dont_inherit=True), scope)
    np.testing.assert_array_equal(scope["f"](X), X * 2)
    np.testing.assert_array_equal(tenon.script(text).emulate(X), X * 2)
    np.testing.assert_array_equal(command.run(tmp_path / "f.tns", {"x": X})["output0"], X * 2)


def test_source_comes_from_doctest_or_else_is_asked_for():
    text = (
        ">>> @tenon.script\n... def f(x):\n...     return x + 1\n>>> f.emulate(X[:1]).item()\n1.0"
    )
    test = doctest.DocTestParser().get_doctest(text, {"tenon": tenon, "X": X}, "f", None, 0)
    assert doctest.DocTestRunner().run(test) == (0, 2)
    with pytest.raises(tenon.UnsupportedError, match=r"no source for `f`.*tenon\.script\("):
        exec("@tenon.script\ndef f(x):\n    return x", {"tenon": tenon})


def assert_points_at(caught, word):
    """The message names this file, and shows the named line with a caret under `word`."""
    head, line, caret = str(caught.value).splitlines()[:3]
    number, column = map(int, head.partition(f"{__file__}:")[2].split(":")[:2])
    assert line[2:] == (ROOT / __file__).read_text().splitlines()[number - 1]
    assert line[caret.index("^") :].startswith(word)
    assert column == caret.index("^") - 1


def test_errors_point_at_the_python():
    handle = object()

    @tenon.script
    def misspelt(x):
        return x + xx  # noqa: F821

    @tenon.script
    def foreign(x):
        return x + handle

    @tenon.script
    def gather(x, at):
        y = output_tensor(at.shape, x.dtype)
        for i in range(len(at)):
            y[i] = x[at[i]]
        return y

    for call, arguments, message, word in [
        (misspelt, [X], "no value `xx`", "xx"),
        (misspelt.emulate, [X], "'xx' is not defined", "xx"),
        (foreign, [X], "cannot use `handle`", "handle"),
        (gather, [X, np.int32([6])], "index 6 is out of range for `x`, of size 6", "at[i]"),
        (gather.emulate, [X, np.int32([-7])], "index -7 is out of range for `x`, of size 6", "x["),
    ]:
        with pytest.raises(tenon.Error, match=message) as caught:
            call(*arguments)
        assert_points_at(caught, word)
    with pytest.raises(tenon.Error, match="splat") as caught:
        outer.schedule(lambda s: s.splat("i", 4))(X, X)
    assert_points_at(caught, "s.splat")
    with pytest.raises(tenon.Error, match="returns no loops") as caught:
        outer.schedule(lambda s: s.reorder(*s.split(s.i, 4)))
    assert_points_at(caught, "s.reorder(*")
    with pytest.raises(tenon.InvalidError, match=r"no stage 'cuda'; use c, .*script"):
        outer.source(X, X, stage="cuda")


@pytest.mark.parametrize(
    ("arguments", "named", "message"),
    [
        ([X], {}, "needs an argument for `b`"),
        ([X, X, X], {}, "takes 2 arguments by position, not 3"),
        ([X], {"a": X}, "is given `a` twice"),
        ([X, X], {"out": X}, "no parameter `out`; it takes a, b"),
        ([X, {}], {}, "no equal of a dict"),
        ([X, X.astype(np.complex64)], {}, "'complex64' is no element type"),
    ],
)
def test_refuses_wrong_arguments(arguments, named, message):
    with pytest.raises(tenon.ArgumentError, match=message):
        outer(*arguments, **named)


def test_schedules_as_text_and_as_calls():
    def steps(s):
        s.transform_layout(s.b, lambda j: (j // 4, j % 4))
        s.split(s.j, s.choose("columns", [4, 8], 4))
        with s.specialize(s.a.shape[0] == 1):
            s.unroll("j.i")
        s.vectorize(s.j.i)

    steps(written := tenon.Schedule())
    text = """\
transform_layout(b, lambda j: ((j // 4), (j % 4),))
split(j, choose("columns", [4, 8], 4))
with specialize((a.shape[0] == 1)):
    unroll("j.i")
vectorize(j.i)
"""
    assert str(written) == text
    sources = {outer.schedule(s).source(X, X, stage="trace") for s in (text, steps, written)}
    assert len(sources) == 1
    assert "vectorize(j.i)" in sources.pop()
    assert "columns" not in outer.source(X, X, stage="ir")
    scheduled = outer.schedule(steps).schedule("parallel(i)")
    for a in (X, X[1:2]):
        np.testing.assert_array_equal(scheduled(a, X), np.outer(a, X))
    assert "#include" in scheduled.source(float32["n"], float32[8])


def test_a_script_that_wraps_another_is_itself():
    @tenon.script
    @functools.wraps(outer)
    def doubled(a, b):
        return outer(a, b) * 2

    np.testing.assert_array_equal(doubled(X, X), 2 * np.outer(X, X))


def test_a_function_whose_file_was_edited_is_refused(tmp_path):
    path = tmp_path / "helpers.py"
    path.write_text("def step(x):\n    return x + 1\n")
    step = runpy.run_path(str(path))["step"]
    path.write_text("def step(x):\n    return x + 1\nOTHER = 0\n")
    assert tenon.script(step).emulate(X)[0] == 1
    path.write_text("def step(x):\n    return x + 100\n")
    with pytest.raises(tenon.InvalidError, match="`step` has been edited"):
        tenon.script(step)


def test_a_graph_can_be_imported_as_a_model():
    g = tenon.Graph()
    g.output(g.input("x", "float32", [6]) + 1)
    model = tenon.import_model(g)
    np.testing.assert_array_equal(tenon.script(lambda x: model(x))(X), X + 1)


def test_new_defaults_of_a_helper_are_seen():
    def times(v, k=3):
        return v * k

    function = tenon.script(lambda x: times(x))
    assert function(X)[1] == 3
    times.__defaults__ = (5,)
    assert function(X)[1] == 5


def test_a_model_finds_its_file_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = outer.compile(X, X, output="outer.so")
    monkeypatch.chdir(ROOT)
    assert "output0" in tenon.inspect(model)
