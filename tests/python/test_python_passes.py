"""Passes and instruments written in Python, and the PassContext."""

import asyncio
import gc
import threading
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from tenon import PassContext
from tenon.passes import (
    Instrument,
    PassTiming,
    PrintIR,
    Sequential,
    define_key,
    graph_pass,
    kernel_pass,
    module_pass,
)

SCRIPT = """
def scale(x: float32[n]):
    y = output_tensor((n,), "float32")
    for i in range(n):
        y[i] = x[i] * 2.0
    return y

def main(x: float32[n]):
    return Relu(scale(x))
"""
X = np.float32([-1, 2])


@pytest.fixture(scope="module")
def module():
    return tenon.ir.parse(SCRIPT)


def operators(module):
    return [call.name for call in module.walk("operator")]


@graph_pass(after="apply-rewrites", opt_level=2)
def to_abs(graph, info):
    """Makes each Relu an Abs."""
    info.rewrite("rewrite(Relu(x), Abs(x))")


@kernel_pass(after="")
def triple(kernel, info):
    for product in kernel.walk("mul"):
        info.replace(product.right, "float32(3)")


class Recorder(Instrument):
    def __init__(self, events, label="", veto=None):
        self.events, self.label, self.veto = events, label, veto

    def enter(self):
        self.events.append(f"enter{self.label}")

    def exit(self):
        self.events.append(f"exit{self.label}")

    def should_run(self, module, info):
        return info.name != self.veto

    def before(self, module, info):
        self.events.append(f"before{self.label} {info.name}")

    def after(self, module, info):
        self.events.append(f"after{self.label} {info.name}")


def passes_run(action, **options):
    events = []
    with PassContext(**options, instruments=[Recorder(events)]):
        action()
    return [event.split()[1] for event in events if event.startswith("after")]


def test_python_passes_change_what_is_compiled(module):
    with PassContext(passes=[triple, to_abs]):
        assert "Makes each Relu an Abs" in tenon.passes.describe()
        assert tenon.compile(module)(X).tolist() == [3, 6]


def test_a_module_goes_on_from_a_python_pass(module):
    changed = to_abs(module)
    assert (changed.after, operators(changed), operators(module)) == ("to_abs", ["Abs"], ["Relu"])
    assert tenon.compile(changed)(X).tolist() == [2, 4]


def test_a_pass_may_return_new_text(module):
    assert operators(module_pass(lambda m, _: m.text.replace("Relu", "Neg"))(module)) == ["Neg"]
    assert operators(module_pass(lambda m, _: m)(module)) == ["Relu"]
    with pytest.raises(tenon.ArgumentError, match="new text"):
        module_pass(lambda m, _: 3)(module)


def test_levels_and_lists_choose_among_a_sequence(module):
    def run(**options):
        steps = Sequential(["apply-rewrites", to_abs, Sequential(["eliminate-common"])])
        ran = passes_run(lambda: steps(module), **options)
        return ran[ran.index("apply-rewrites") + 1 :]

    assert run() == ["to_abs", "eliminate-common"]
    assert run(opt_level=1) == ["eliminate-common"]
    assert run(opt_level=0, required_pass=[to_abs]) == ["to_abs"]
    assert run(disabled_pass="eliminate-common") == ["to_abs"]


def test_needs_run_first(module):
    first = module_pass(name="first")(lambda m, _: None)
    second = module_pass(name="second", needs=[first, "inline-functions"])(lambda m, _: None)
    assert passes_run(lambda: second(module)) == ["inline-functions", "first", "second"]


def test_keys(module):
    define_key("test.factor", 1.5, low=0, high=9)
    define_key("test.on", False)
    define_key("test.mode", "a", choices=["a", "b"])
    seen = []

    @module_pass
    def read(module, info):
        keys = "test.factor", "test.on", "test.mode", "unroll-loops.max-extent"
        seen.append(repr([info.config(key) for key in keys]))

    read(module)
    with PassContext(config={"test.on": True, "test.factor": 2, "test.mode": "b"}):
        module.run(read, pass_config={"test.factor": 0.25})
    assert seen == ["[1.5, False, 'a', 1024]", "[0.25, True, 'b', 1024]"]
    with (
        pytest.raises(tenon.InvalidError, match="from 0 to 9"),
        PassContext(config={"test.factor": 10}),
    ):
        pass
    with pytest.raises(tenon.InvalidError, match="from 0 to 9"):
        define_key("test.bad", 10, low=0, high=9)


def test_instruments_nest_and_veto(module):
    events, nothing = [], module_pass(name="nothing")(lambda m, _: None)
    vetoed = module_pass(name="vetoed")(lambda m, _: 1 / 0)
    with PassContext(instruments=[Recorder(events, "1", "vetoed"), Recorder(events, "2")]):
        module.run(vetoed, nothing)
    around = [f"{event} nothing" for event in ("before1", "before2", "after2", "after1")]
    assert events == ["enter1", "enter2", *around, "exit2", "exit1"]


def test_what_was_entered_is_left():
    class Refusing(Instrument):
        def enter(self):
            raise OSError

    events = []
    with pytest.raises(OSError), PassContext(0, instruments=[Recorder(events), Refusing()]):
        events.append("inside")
    assert (events, PassContext.current().opt_level) == (["enter", "exit"], 3)


def test_timing_and_printing(module, capsys):
    timing = PassTiming()
    with PassContext(instruments=[timing, PrintIR(after=to_abs)]):
        changed = to_abs(module)
    names = [record.name for record in timing.records]
    assert names == ["inline-functions", "flatten-tuples", "apply-rewrites", "to_abs"]
    assert timing.render().splitlines()[-1].startswith("total")
    assert capsys.readouterr().out == "# after to_abs\n" + changed.text


def test_contexts_nest_and_belong_to_a_thread_or_task():
    async def level_inside(level):
        with PassContext(level):
            await asyncio.sleep(0)
            return PassContext.current().opt_level

    async def both():
        return await asyncio.gather(level_inside(0), level_inside(1))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with PassContext(1) as outer:
            with PassContext(2):
                assert PassContext.current() == PassContext(2) != outer
            assert PassContext.current() is outer
            assert pool.submit(PassContext.current).result() == PassContext()
    assert asyncio.run(both()) == [0, 1]


class Mine(Exception):
    pass


def explode(*_):
    raise Mine(threading.current_thread())


@pytest.mark.parametrize("place", ["pass", "should_run", "before", "after", "log"])
def test_an_exception_comes_out_as_itself(module, place, tmp_path):
    options, flags = {}, {}
    if place == "pass":
        options["passes"] = [kernel_pass(after="fuse")(explode)]
    elif place == "log":
        flags = {"log": type("Log", (), {"write": explode})(), "dump_code": "graph"}
    else:
        options["instruments"] = [type("Broken", (Instrument,), {place: explode})()]
    with pytest.raises(Mine) as caught, PassContext(**options):
        tenon.compile(module, output=tmp_path / "model.so", **flags)
    assert caught.value.args == (threading.current_thread(),)
    assert traceback.extract_tb(caught.tb)[-1].name == "explode"
    assert not list(tmp_path.iterdir())


def test_a_refused_change_is_raised_where_it_is_asked_for(module):
    @graph_pass
    def bad(graph, info):
        info.replace(graph.parameters[0], "z")

    with pytest.raises(tenon.InvalidError, match="cannot be replaced alone") as caught:
        bad(module)
    assert "bad" in [frame.name for frame in traceback.extract_tb(caught.tb)]
    with pytest.raises(tenon.InvalidError, match="not of the module"):
        module_pass(lambda m, info: info.replace(module.root, ""))(module)
    with pytest.raises(tenon.InvalidError, match="'wrong' made a change that is refused"):
        module_pass(name="wrong")(lambda m, _: m.text.replace("Relu", "Rulu"))(module)


def test_what_a_pass_keeps_is_refused_later_and_then_freed(module, tmp_path):
    kept = []
    keep = module_pass(name="keep", after="")(lambda *given: kept.extend(given))
    with PassContext(passes=[keep]):
        tenon.compile(module, output=tmp_path, output_format="source")
    node, info = kept
    for use in (lambda: node.text, lambda: node.graphs, lambda: info.rewrite("")):
        with pytest.raises(tenon.InvalidError, match="only by its passes"):
            use()
    assert repr(node) == "<tenon.ir.Node module>"
    memory = weakref.ref(node._owner)
    kept.clear()
    node = info = use = None
    gc.collect()
    assert memory() is None

    result = keep(module)
    assert kept[0].graphs[-1].name == result.graphs[-1].name
    with pytest.raises(tenon.InvalidError, match="is over"):
        kept[1].rewrite("")


def test_names_that_would_match_nothing_are_refused(module):
    with pytest.raises(
        tenon.ArgumentError, match="run_after_pass would never run; name it `after`"
    ):
        type("Ported", (Instrument,), {"run_after_pass": print})
    with pytest.raises(tenon.InvalidError, match="'Relu' is no kind of node"):
        list(module.walk("Relu"))


def test_misuse_is_named():
    with pytest.raises(tenon.InvalidError, match="no place in the pipeline"):
        PassContext(passes=[module_pass(explode)])
    with pytest.raises(tenon.ArgumentError, match="make a pass of a function"):
        Sequential([explode])
    with pytest.raises(tenon.ArgumentError, match="instances of Instrument"):
        PassContext(instruments=[PassTiming])
    with (
        pytest.raises(tenon.InvalidError, match="did you mean fuse"),
        PassContext(disabled_pass="fuze"),
    ):
        pass
