"""Choosing, ordering, configuring and watching passes from the command line."""

import os
import random
import re

import numpy as np
import pytest

from support import (
    ROOT,
    Tenon,
    assert_outputs_close,
    make_model,
    node,
    random_array,
    run_onnxruntime,
)
from support.network import small_network

MODEL, INPUTS = small_network()
UNVERIFIED = {"TENON_VERIFY": "0"}
SOURCE = ("--output-format", "source", "-o", "source")
PAGE = ROOT / "docs/passes.md"
EDITED = """\
tenon(version=1, after="{after}")
@kernel
def copy(x: float32[n], y: output(float32[n])):
    t = allocate(float32[n])
    for i in range(n):
        t[i] = x[i]
    for i in range(n):
        y[i] = t[n - 1 - i]
def graph(x: float32[n]):
    return x
def main(x: float32[n]):
    y = {call}(x)
    return y
"""


def documented_passes(always):
    """The names in the manual's table, which `test_the_tables_in_the_manual` keeps true."""
    rows = re.findall(r"^\| \| `([\w-]+)` \| (\w+) \|", PAGE.read_text(), re.M)
    return list(dict.fromkeys(name for name, level in rows if (level == "always") == always))


@pytest.fixture(scope="module")
def model(tenon_path, tmp_path_factory):
    return Tenon(tenon_path, tmp_path_factory.mktemp("network")).save(MODEL)


@pytest.fixture(scope="module")
def expected():
    return run_onnxruntime(MODEL, INPUTS)


def passes_run(tenon, *arguments):
    printed = tenon(*arguments, "--print-pass-times", env=UNVERIFIED).stdout
    *names, total = re.findall(r"^# (\S+) +[\d.]+ ms", printed, re.M)
    assert total == "total"
    return names


def emitted(tenon, model, *flags):
    tenon("compile", model, *SOURCE, *flags, env=UNVERIFIED)
    return (tenon.folder / "source/kernels.c").read_text()


def markdown(table, marked):
    """A table of --list-passes, whose columns start where their titles do."""
    head, *lines = table.splitlines()
    starts = [title.start() for title in re.finditer(r"\S+( \S+)*", head)]
    rows = []
    for line in [head, *lines]:
        cells = [line[a:b].strip() for a, b in zip(starts, [*starts[1:], None], strict=True)]
        if line is not head:
            cells = [f"`{cell}`" if cell and i in marked else cell for i, cell in enumerate(cells)]
        if head.startswith("Pass"):
            stage = "Stage" if line is head else "" if line.startswith(" ") else cells[0]
            cells = [stage, "" if stage == cells[0] else cells[0], *cells[1:]]
        rows.append(re.sub(" +", " ", f"| {' | '.join(cells)} |"))
    return "\n".join([rows[0], "|---" * rows[0].count(" |") + "|", *rows[1:]]) + "\n"


def test_the_tables_in_the_manual(tenon):
    passes, keys = tenon("opt", "--list-passes").stdout.split("\n\n")
    page = wanted = PAGE.read_text()
    for table in markdown(passes, (0, 2, 3)), markdown(keys, (0, 2)):
        start = re.escape(" | ".join(table.split(" | ")[:2]))
        wanted, count = re.subn(rf"(?m)^{start} .*\n(\|.*\n)*", table, wanted)
        assert count == 1
    if os.environ.get("TENON_UPDATE_TESTS"):
        PAGE.write_text(wanted)
    else:
        assert page == wanted, "TENON_UPDATE_TESTS=1 rewrites the tables"


class TestChoosing:
    @pytest.mark.parametrize("name", documented_passes(always=False))
    def test_each_pass_disabled(self, tenon, model, expected, name):
        run = [
            "run",
            model,
            "-i",
            tenon.save_inputs(INPUTS),
            "-o",
            "out.npz",
            "--disabled-pass",
            name,
        ]
        if name == "separate-blocks":
            assert f"'choose-schedules' needs '{name}', which is disabled" in tenon.error(*run)
            run += ["--disabled-pass", "choose-schedules"]
        tenon(*run, env=UNVERIFIED)
        assert_outputs_close(dict(np.load(tenon.folder / "out.npz")), expected)

    def test_the_default_rules_take_axes_of_one_element(self, tenon):
        inputs = {"x": random_array(1, 3, 15, 1056)}
        model = make_model([node("Softmax", "x", "y", axis=2)], inputs, ["y"])
        tenon.check(model, inputs, "--disabled-pass=merge-axes,choose-layouts")

    def test_essential_passes_cannot_be_disabled(self, tenon, model):
        essential = documented_passes(always=True)
        assert "lower-blocks" in essential
        for name in essential:
            message = tenon("opt", model, "--disabled-pass", name, status=2).stderr
            assert f"'{name}' cannot be disabled" in message

    def test_lists_and_repeats(self, tenon, model):
        flags = ["--disabled-pass=fuse,eliminate-dead", "--disabled-pass", "form-fmas"]
        without = passes_run(tenon, "compile", model, *SOURCE, *flags)
        plain = passes_run(tenon, "compile", model, *SOURCE)
        assert set(plain) - set(without) == {"fuse", "eliminate-dead", "form-fmas"}

    def test_a_required_pass_runs_at_any_level(self, tenon, model, expected):
        flags = ["-O0", "--required-pass", "fuse"]
        assert "fuse" not in passes_run(tenon, "compile", model, *SOURCE, "-O0")
        assert "fuse" in passes_run(tenon, "compile", model, *SOURCE, *flags)
        assert_outputs_close(tenon.run(model, INPUTS, *flags), expected)

    @pytest.mark.parametrize(
        ("flags", "words"),
        [
            (["--passes", "fuze"], "there is no pass 'fuze'; did you mean fuse?"),
            (["--disabled-pass", "fold-constant"], "did you mean fold-constants?"),
            (["--disabled-pass", ","], "takes names of passes"),
            (["--disabled-pass=fuse", "--required-pass=fuse"], "both required and disabled"),
            (["--disabled-pass=lower-host"], "'check-limits' cannot be disabled"),
            (["--print-ir-after=xyzzy"], "the passes are simplify-graph, "),
            (["--pass-config=fuse.chain=true"], "did you mean fuse.chains?"),
            (["--pass-config=winograd=false"], "did you mean choose-algorithms.winograd?"),
            (["--pass-config=fuse.chains"], "takes KEY=VALUE, not 'fuse.chains'"),
            (["--pass-config=fuse.chains=no"], "takes true or false, not 'no'"),
            (["--pass-config=unroll-loops.max-extent=0"], "an integer from 1 to 65536, not '0'"),
            (["--pass-config=unroll-loops.max-extent=2.5"], "an integer from 1 to 65536"),
            (["--pass-config=fold-constants.max-growth=nan"], "a number from 0 to 1e+06"),
            (["--pass-config=choose-algorithms.largest-tile=3"], "one of 2, 4, not '3'"),
        ],
    )
    def test_bad_usage(self, tenon, model, flags, words):
        assert words in tenon("opt", model, *flags, status=2).stderr


class TestKeys:
    def after(self, tenon, model, passes, setting):
        flags = ["--passes", passes, "--target=x86-64-v2"]
        return tenon("opt", model, *flags, *(["--pass-config", setting] if setting else [])).stdout

    @pytest.mark.parametrize(
        ("passes", "setting", "before", "after"),
        [
            ("simplify-graph", "choose-algorithms.winograd=False", "= winograd(", "= Conv("),
            ("simplify-graph", "choose-algorithms.largest-tile=2", "tile=4", "tile=2"),
            (
                "fold-constants",
                "fold-constants.free-bytes=0,fold-constants.max-growth=0.5",
                "\nturned:",
                "\n    turned:",
            ),
        ],
    )
    def test_on_the_graph(self, tenon, model, passes, setting, before, after):
        plain, changed = (self.after(tenon, model, passes, each) for each in ("", setting))
        assert (before in plain, after in plain) == (True, False)
        assert (before in changed, after in changed) == (False, True)

    def test_chains(self, tenon, model):
        passes = "simplify-graph,form-kernels"
        plain, apart = (self.after(tenon, model, passes, each) for each in ("", "fuse.chains=0"))
        assert apart.count("@kernel") > plain.count("@kernel")

    def test_exact_math_and_unrolling(self, tenon, model, expected):
        exact, rolled = "approximate-math.exact=true", "unroll-loops.max-extent=2"
        plain = emitted(tenon, model)
        assert "expf" not in plain
        assert "expf" in emitted(tenon, model, "--pass-config", exact)
        assert len(emitted(tenon, model, "--pass-config", rolled)) < len(plain)
        outputs = tenon.run(model, INPUTS, "--pass-config", exact, "--pass-config", rolled)
        assert_outputs_close(outputs, expected)


class TestOpt:
    def test_by_default_no_pass_runs(self, tenon, model):
        text = tenon("opt", model).stdout
        assert text.startswith("tenon(version=1)\n")
        assert text.count("= Relu(") == 2
        (tenon.folder / "model.tns").write_text(text)
        assert tenon("opt", "model.tns").stdout == text

    def test_prerequisites_run_once(self, tenon, model):
        first = passes_run(tenon, "opt", model, "--passes=fuse", "-o", "fused.tns")
        assert first[-3:] == ["expand-operators", "separate-blocks", "fuse"]
        both = passes_run(tenon, "opt", model, "--passes=fuse", "--passes=lower-blocks")
        assert len(both) == len(set(both))
        assert first + passes_run(tenon, "opt", "fused.tns", "--passes=lower-blocks") == both

    def test_a_free_pass_skips_nothing(self, tenon, model):
        tenon(
            "opt", model, "--passes=eliminate-common,fold-constants,eliminate-common", "-o", "a.tns"
        )
        assert "fold-batch-norm" in passes_run(tenon, "compile", "a.tns", *SOURCE)

    def test_the_stages_are_the_pipeline(self, tenon, model):
        stages = re.findall(r"^\| `([\w-]+)` \| \|", PAGE.read_text(), re.M)
        whole = passes_run(tenon, "compile", model, *SOURCE)
        assert passes_run(tenon, "opt", model, "--passes", ",".join(stages), "-o", "a.tns") == whole
        assert emitted(tenon, "a.tns") == emitted(tenon, model)

    @pytest.mark.parametrize(
        ("flags", "words"),
        [
            (["--passes=fuse,choose-layouts"], "'choose-layouts' cannot run now"),
            (["--passes=fuse,fuse"], "'fuse' cannot run again"),
            (["--passes=fuse,sink-views"], "its place is before 'expand-operators'"),
            (["--passes=fuse,simplify-graph"], "the module comes after 'fuse'"),
            (["--passes=fuse", "--disabled-pass=fuse"], "both asked for and disabled"),
            (["-o", "out.txt"], "name the output 'out.tns'"),
            (["-o", "absent/out.tns"], "absent"),
        ],
    )
    def test_refusals_leave_no_file(self, tenon, model, flags, words):
        assert words in tenon.error("opt", model, "-o", "out.tns", *flags)
        assert not list(tenon.folder.iterdir())

    @pytest.mark.parametrize(
        "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 60))]
    )
    def test_any_passes_compile_onward(self, tenon, model, expected, seed):
        """Some of the pipeline's first passes in order, with free ones thrown in between."""
        chance = random.Random(seed)
        rows = re.findall(r"^\| \| `([\w-]+)` \|[^|]*\|[^|]*\| `?([\w-]*)", PAGE.read_text(), re.M)
        names, chosen = [name for name, _ in rows], []
        for i, (name, until) in enumerate(rows[: chance.randint(1, len(rows))]):
            if until or chance.random() < 0.6:
                free = [each for each, end in rows[: i + 1] if end and end not in names[:i]]
                chosen += [chance.choice(free)] if until else [name]
        tenon("opt", model, "--passes", ",".join(chosen), "-o", "part.tns")
        assert_outputs_close(tenon.run("part.tns", INPUTS), expected)

    def test_a_dump_compiles_onward_at_another_level_and_target(self, tenon):
        x, w = random_array(1, 8, 9, 9), random_array(8, 20, 3, 3)
        nodes = [node("ConvTranspose", "x w", "y", strides=[2, 2])]
        model = make_model(nodes, {"x": x}, ["y"], {"w": w})
        expected = run_onnxruntime(model, {"x": x})
        for flags in (
            ["-O0", "--passes=merge-axes"],
            ["--target=aarch64", "--passes=unroll-loops"],
        ):
            tenon("opt", tenon.save(model), *flags, "-o", "part.tns")
            assert_outputs_close(tenon.run("part.tns", {"x": x}), expected)

    def test_constants_lie_beside_the_output(self, tenon, expected):
        model = tenon.save(MODEL)
        (tenon.folder / "a").mkdir()
        tenon("opt", model, "--passes=simplify-graph", "-o", "a/model.tns")
        model.unlink()
        moved = (tenon.folder / "a").rename(tenon.folder / "b")
        assert len(list(moved.iterdir())) == 2
        assert_outputs_close(tenon.run("b/model.tns", INPUTS), expected)

    @pytest.mark.parametrize(
        ("after", "call", "words"),
        [
            ("fuze", "Relu", "did you mean fuse?"),
            ("fuse", "Relu", "holds a call of Relu"),
            ("fuse", "graph", "holds a call of a graph function"),
            ("fuse", "x\n    pair: tuple[float32[n]] = (x,)\n    y = copy", "no tensor"),
            ("plan-scratch", "copy", "is not as the pass 'plan-scratch' leaves a module"),
            ("lower-graphs", "copy", "not one call of a host function"),
        ],
    )
    def test_an_edit_that_comes_too_late(self, tenon, after, call, words):
        (tenon.folder / "late.tns").write_text(EDITED.format(after=after, call=call))
        message = tenon.error("compile", "late.tns", *SOURCE)
        assert message.startswith("tenon: error: late.tns")
        assert words in message


class TestPrinting:
    def titles(self, tenon, model, *flags):
        passes = "--passes=eliminate-common,eliminate-common,fold-constants"
        printed = tenon("opt", model, passes, "-o", "out.tns", *flags).stdout
        return re.findall(r"^# (\w+ [\w-]+)\ntenon\(", printed, re.M)

    def test_chosen_passes(self, tenon, model):
        flags = ["--print-ir-before=fold-constants", "--print-ir-after=eliminate-common"]
        wanted = ["after eliminate-common", "after eliminate-common", "before fold-constants"]
        assert self.titles(tenon, model, *flags) == wanted

    def test_only_changes(self, tenon, model):
        changed = ["eliminate-common", "fold-constants"]
        assert self.titles(tenon, model, "--print-ir-changed") == [f"after {x}" for x in changed]
        titles = self.titles(tenon, model, "--print-ir-changed", "--print-ir-before=all")
        assert titles == [f"before {name}" for name in changed]

    def test_the_total_is_printed_on_failure_too(self, tenon, model):
        failed = tenon("opt", model, "--passes=fuse,fuse", "--print-pass-times", status=1)
        assert failed.stdout.splitlines()[-1].startswith("# total")
