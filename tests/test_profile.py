"""The profile as a page and as a trace."""

import html
import json
import re
from html.parser import HTMLParser

import pytest

from support import Tenon, make_model, node, random_array, run_program

HOSTILE = '</script><img src=x onerror="document.title=1"><!-- $ \\ \u2028 &amp; é'
MODEL = make_model(
    [
        node("MatMul", [HOSTILE, "w"], "product", name=HOSTILE),
        node("Softmax", "product", "scores", name="normalise"),
        node("MatMul", "scores v", "y", name="mix"),
    ],
    {HOSTILE: random_array(200, 96)},
    ["y"],
    {"w": random_array(96, 160), "v": random_array(160, 24)},
)


class Page(HTMLParser):
    """The tags of a page, and the object that it is drawn from."""

    def __init__(self, text):
        super().__init__()
        self.text, self.tags, self.data = text, [], None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        if self.data is None and self.tags and self.tags[-1][1].get("id") == "data":
            self.data = json.loads(text)

    def count(self, tag):
        return sum(name == tag for name, _ in self.tags)


@pytest.fixture(scope="module")
def profiled(tenon_path, tmp_path_factory):
    """The command, in a folder with m.so, its page and its trace; and what the run printed."""
    tenon = Tenon(tenon_path, tmp_path_factory.mktemp("profile"))
    tenon("compile", tenon.save(MODEL), "-o", "m.so")
    files = ["--profile-html", "page.html", "--profile-trace", "trace.json"]
    return tenon, json.loads(tenon("run", "m.so", "--json", "--repeat", 5, *files).stdout)


def test_the_page_holds_the_profile_and_each_kernel(profiled):
    tenon, result = profiled
    data = Page((tenon.folder / "page.html").read_text()).data
    assert data["run"] == result
    assert min(data["roofs"]["gflops"], data["roofs"]["gigabytes"]) > 0
    kernels = {kernel["name"]: kernel for kernel in data["kernels"]}
    assert set(kernels) == {call["kernel"] for call in result["profile"]}
    call = next(call for call in result["profile"] if HOSTILE in call["nodes"])
    kernel = kernels[call["kernel"]]
    assert call["tasks"] > 1
    assert "parallel(" in kernel["trace"]
    assert "with block(" in kernel["definition"]
    assert "tenon_launch(" in kernel["source"]


def test_the_page_stands_alone_and_names_stay_text(profiled):
    page = Page((profiled[0].folder / "page.html").read_text())
    assert (page.count("script"), page.count("svg"), page.count("img")) == (2, 1, 0)
    assert not any({"src", "href"} & set(attributes) for _, attributes in page.tags)
    assert not re.search(r"https?:|url\(|@import|<!--", page.text)
    assert page.data["run"]["inputs"][0]["name"] == HOSTILE


def test_the_trace_is_one_run_in_order(profiled):
    tenon, result = profiled
    events = json.loads((tenon.folder / "trace.json").read_text())["traceEvents"]
    calls = [event for event in events if event["ph"] == "X"]
    assert [(e["name"], e["args"]["nodes"], e["args"]["tasks"]) for e in calls] == [
        (call["kernel"], call["nodes"], call["tasks"]) for call in result["profile"]
    ]
    end = 0
    for call in calls:
        assert call["ts"] >= end - 0.002  # each is rounded to a nanosecond
        assert call["dur"] > 0
        end = call["ts"] + call["dur"]


def test_without_a_c_compiler_only_the_roofs_are_missing(profiled):
    tenon, _ = profiled
    flags = ["--repeat", 1, "--profile-html", "bare.html"]
    assert "no roofs" in tenon("run", "m.so", *flags, env={"CC": "absent-cc"}).stderr
    data = Page((tenon.folder / "bare.html").read_text()).data
    assert data["roofs"] is None
    assert data["kernels"]


@pytest.mark.parametrize(("path", "words"), [("m.so", "the model itself"), ("no/t", "'no/t'")])
def test_a_bad_place_for_a_report(profiled, path, words):
    assert words in profiled[0].error("run", "m.so", "--repeat", 1, "--profile-trace", path)


def test_nothing_is_written_unless_all_can_be(profiled):
    tenon, _ = profiled
    tenon.error("run", "m.so", "-o", "kept.npz", "--profile-trace", "no/t")
    assert "named twice" in tenon.error(
        "run", "m.so", "-o", "kept.npz", "--profile-html", "kept.npz"
    )
    assert not (tenon.folder / "kept.npz").exists()


def render(folder, clicks):
    """The page as Chromium has drawn it, after a click on each of the selected elements."""
    script = "".join(f"document.querySelector({json.dumps(each)}).click();" for each in clicks)
    path = folder / "clicked.html"
    path.write_text(f"{(folder / 'page.html').read_text()}<script>{script}</script>")
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    flags += [f"--user-data-dir={folder / 'browser'}", "--host-resolver-rules=MAP * ~NOTFOUND"]
    return run_program("chromium", *flags, path.as_uri()).stdout


def column(text, name):
    return [html.unescape(cell) for cell in re.findall(f'<td class="{name}">(.*?)</td>', text)]


@pytest.mark.slow
def test_in_a_browser(profiled):
    tenon, result = profiled
    calls = result["profile"]
    text = render(tenon.folder, [])
    times = [float(cell) for cell in column(text, "ms")]
    assert times == sorted(times, reverse=True)
    assert sorted(column(text, "nodes")) == sorted(call["nodes"] for call in calls)
    assert Page(text).count("circle") == sum(call["operations"] > 0 for call in calls)
    assert Page(text).count("img") == 0
    assert "<title>m.so: Tenon profile</title>" in text

    clicks = ["th.number button", "th.number button", "tbody tr", "#tabs [value=source]"]
    text = render(tenon.folder, clicks)
    assert column(text, "number") == [str(number) for number in reversed(range(len(calls)))]
    shown = html.unescape(re.search('<pre id="code".*?>(.*?)</pre>', text, re.DOTALL)[1])
    kernels = {kernel["name"]: kernel for kernel in Page(text).data["kernels"]}
    assert shown == kernels[calls[-1]["kernel"]]["source"]
