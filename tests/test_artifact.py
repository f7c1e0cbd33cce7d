"""What `tenon compile` leaves behind: a library and a header that stand alone, or else nothing."""

import concurrent.futures
import ctypes
import re
import resource
import subprocess
import sys

import numpy as np
import pytest

from support import assert_outputs_close, make_model, node, random_array, run_onnxruntime

W = random_array(8, 24)
X = random_array(5, 8, seed=1)
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


def dense_model(w=W, x="x", y="y", batch="batch"):
    nodes = [node("MatMul", [x, "w"], "product", name="project"), node("Relu", "product", [y])]
    return make_model(nodes, {x: ("float32", [batch, 8])}, [y], {"w": w})


def chain_model(length, shape, constants=None):
    """Softmax fuses with nothing after it, so each link keeps its own tensor."""
    nodes = [node("Softmax", f"v{i}", f"v{i + 1}", axis=i % 2) for i in range(length)]
    return make_model(nodes, {"v0": ("float32", shape)}, [f"v{length}"], constants)


@pytest.fixture
def dense(tenon):
    return tenon.save(dense_model())


def shell(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def run_program(folder, source, *libraries):
    (folder / "main.c").write_text(source)
    shell("cc", "-std=c99", *STRICT, "main.c", *libraries, "-o", "main", cwd=folder)
    return shell("./main", cwd=folder)


def write_compiler(folder, script):
    """A C compiler that runs `script` first."""
    path = folder / "my cc"
    path.write_text(f'#!/bin/sh\n{script}\nexec cc "$@"\n')
    path.chmod(0o755)
    return str(path)


def fact(tenon, name, *arguments):
    """A number of bytes that `tenon inspect` reports."""
    number, prefix = re.search(
        rf"{name} +([\d.]+) (.?)B", tenon("inspect", *arguments).stdout
    ).groups()
    return float(number) * {"": 1, "k": 1e3, "M": 1e6}[prefix]


class Library:
    """An artifact called `model` with one size, one input and one output, through its header."""

    def __init__(self, path):
        self.functions = ctypes.CDLL(str(path))
        self.functions.model_open.restype = ctypes.c_void_p
        self.functions.model_error.restype = ctypes.c_char_p
        self.instance = ctypes.c_void_p(self.functions.model_open(2))

    def shape(self, size):
        shape = (ctypes.c_int64 * 2)()
        if self.functions.model_output_shapes(self.instance, ctypes.c_int64(size), shape):
            raise ValueError(self.functions.model_error().decode())
        return tuple(shape)

    def run(self, x):
        y = np.empty(self.shape(len(x)), np.float32)
        assert not self.functions.model_run(
            self.instance, ctypes.c_int64(len(x)), x.ctypes, y.ctypes
        )
        return y

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.functions.model_close(self.instance)


def test_the_locale_of_the_host_program_does_not_matter(tenon):
    """Builds a locale with a decimal comma, and calls the compiler's library under it."""
    characters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
    (tenon.folder / "ascii").write_text(f"CHARMAP\n{characters}END CHARMAP\n")
    numbers = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    (tenon.folder / "numbers").write_text(numbers)
    # It warns of the other categories, and says so in its status.
    define = ["localedef", "-c", "-f", "./ascii", "-i", "./numbers", "./comma"]
    subprocess.run(define, cwd=tenon.folder, capture_output=True)
    (tenon.folder / "m.tns").write_text(
        "def main(x: float32[2]):\n    y = LeakyRelu(x, alpha=0.25)\n    return y\n"
    )
    host = f"""if True:
        import ctypes, locale, os
        os.environ["LOCPATH"] = os.getcwd()
        locale.setlocale(locale.LC_NUMERIC, "comma")
        library = ctypes.CDLL({str(tenon.path.with_name("libtenon.so"))!r})
        library.tenon_compiler_new.restype = ctypes.c_void_p
        compiler = ctypes.c_void_p(library.tenon_compiler_new())
        print(library.tenon_compiler_compile(compiler, b"m.tns", b"m.so"), locale.str(0.5))
        ir = ctypes.c_void_p()
        library.tenon_ir_load(compiler, b"m.tns", ctypes.byref(ir))
        library.tenon_ir_root.restype = ctypes.c_void_p
        library.tenon_node_text.restype = ctypes.c_char_p
        print(library.tenon_node_text(ctypes.c_void_p(library.tenon_ir_root(ir))))"""
    printed = shell(sys.executable, "-c", host, cwd=tenon.folder)
    assert printed.startswith("0 0,5\n")
    assert "alpha=0.25" in printed
    assert tenon.run("m.so", {"x": np.float32([-2, 2])})["output0"].tolist() == [-0.5, 2]


class TestHeader:
    def test_its_example_is_a_program(self, tenon, dense):
        tenon("compile", dense, "-o", "model.so")
        comment = (tenon.folder / "model.h").read_text().split("#ifndef")[0]
        example = comment.split("//\n")[2].replace("//", "")
        source = f"""#include <stdio.h>
            #include <stdlib.h>
            #include "model.h"
            static void die(const char *message) {{ puts(message), exit(1); }}
            int main(void) {{
              const float x[8] = {{0, 0, 1}};
              {example}
              for (int j = 0; j < y_shape[1]; j++) printf("%.9g ", y[j]);
            }}"""
        printed = run_program(tenon.folder, source, "./model.so")
        np.testing.assert_allclose(np.float32(printed.split()), np.maximum(W[2], 0))

    def test_it_gives_the_size_of_the_workspace(self, tenon):
        with Library(tenon.compile(chain_model(3, ["n", 100]))) as library:
            measure = library.functions.model_workspace_bytes
            measure.restype = ctypes.c_int64
            sizes = [measure(library.instance, ctypes.c_int64(n)) for n in (1, 1000, -1)]
            assert 0 < sizes[0] < 1000 * 100 * 4 <= sizes[1]
            assert sizes[2] == -1
            assert b"-1" in library.functions.model_error()

    def test_two_artifacts_share_a_program(self, tenon):
        for name, value in [("one", 1), ("two", 2)]:
            model = tenon.save(dense_model(np.full((8, 24), value, np.float32)))
            tenon("compile", model, "-o", f"lib{name}.so", "--name", name)
        source = """#include <stdio.h>
            #include "libone.h"
            #include "libtwo.h"
            int main(void) {
              float x[8] = {3}, y[24], z[24];
              one_instance *a = one_open(1);
              two_instance *b = two_open(2);
              if (one_run(a, 1, x, y) || two_run(b, 1, x, z) || !two_run(b, -1, x, z)) return 1;
              printf("%g %g [%s] [%s]", y[23], z[23], one_error(), two_error());
              one_close(a), two_close(b);
            }"""
        printed = run_program(tenon.folder, source, "-L.", "-lone", "-ltwo", "-Wl,-rpath,$ORIGIN")
        assert re.fullmatch(r"3 6 \[\] \[.*batch.*-1.*\]", printed)

    @pytest.mark.parametrize(
        ("x", "y", "batch"),
        [
            ("input:0", "input/0", "input 0"),
            ("int", "class", "errno"),
            ("NULL", "int64_t", "instance"),
            ("1st", "model_run", "workers"),
            ("naïve", "日本", "{n}%s"),
            ('a"\\', "*/\n#error ??/", "$@\n\\"),
            ("y_shape", "y", "weights"),
        ],
    )
    def test_awkward_names(self, tenon, x, y, batch):
        artifact = tenon.compile(dense_model(x=x, y=y, batch=batch))
        header = artifact.with_suffix(".h")
        shell("cc", "-fsyntax-only", *STRICT, "-include", "errno.h", "-xc", header)
        outputs = tenon.run(artifact, {x: X})
        assert_outputs_close(outputs, {y: np.maximum(X @ W, 0)})


class TestLibrary:
    def test_dependencies_and_exports(self, tenon, dense):
        artifact = tenon.compile(dense, "--name", "net")
        needed = re.findall(r"NEEDED.*\[(.*?)\.so", shell("readelf", "-d", artifact))
        assert {name for name in needed if not name.startswith("ld-")} <= {
            "libc",
            "libm",
            "libpthread",
        }
        exported = shell("nm", "-D", "--defined-only", "--format=just-symbols", artifact).split()
        functions = ["close", "error", "free", "open", "open_with_weights", "output_shapes"]
        functions += ["run", "run_with", "workspace_bytes"]
        assert exported == [f"net_{name}" for name in functions] + ["tenon_artifact"]

    def test_concurrent_callers(self, tenon):
        model = chain_model(4, ["n", 40])
        inputs = [random_array(1 + 7 * i, 40) for i in range(40)]
        with Library(tenon.compile(model)) as library:
            alone = [library.run(x) for x in inputs]
            with concurrent.futures.ThreadPoolExecutor(4) as pool:
                together = list(pool.map(library.run, inputs * 5))
        for actual, expected in zip(together, alone * 5, strict=True):
            np.testing.assert_array_equal(actual, expected)
        assert_outputs_close({"v4": alone[-1]}, run_onnxruntime(model, {"v0": inputs[-1]}))

    def test_sizes_that_overflow_are_refused(self, tenon):
        nodes = [node("Transpose", "x", "t"), node("MatMul", "x t", "y")]
        with Library(
            tenon.compile(make_model(nodes, {"x": ("float32", ["n", 4])}, ["y"]))
        ) as library:
            assert library.shape(0) == (0, 0)
            assert library.shape(1 << 20) == (1 << 20, 1 << 20)
            with pytest.raises(ValueError, match=f"n = {1 << 32}.*too large"):
                library.shape(1 << 32)

    def test_checks_come_before_the_shapes(self, tenon):
        nodes = [node("Reshape", "x shape", "y", name="fold")]
        model = make_model(nodes, {"x": ("float32", ["n"])}, ["y"], {"shape": np.array([-1, 4])})
        with Library(tenon.compile(model)) as library:
            assert library.shape(12) == (3, 4)
            with pytest.raises(ValueError, match="fold"):
                library.shape(13)

    @pytest.mark.parametrize("level", ["-O0", "-O3"])
    def test_outputs_that_own_no_memory(self, tenon, level):
        nodes = [
            node("Relu", "x", "y"),
            node("Identity", "y", "again"),
            node("Transpose", "y", "turned"),
            node("Flatten", "y", "flat", axis=0),
            node("Identity", "x", "same"),
            node("Identity", "w", "constant"),
        ]
        outputs = ["y", "again", "turned", "flat", "same", "constant"]
        tenon.check(make_model(nodes, {"x": X}, outputs, {"w": W}), {"x": X}, level)

    @pytest.mark.parametrize("rows", [100, "n"])
    def test_the_workspace_is_reused(self, tenon, rows):
        artifact = tenon.compile(chain_model(30, [rows, 250]), "-O0")
        tensor_bytes = 100 * 250 * 4
        size = fact(tenon, "workspace", artifact, "--input-shapes", "v0:[100,250]")
        assert 2 * tensor_bytes <= size < 4 * tensor_bytes

    def test_many_calls(self, tenon):
        nodes = [node("Add", f"v{i} x", f"v{i + 1}", name=f"n{i}") for i in range(1, 450)]
        model = make_model([node("Neg", "x", "v1"), *nodes], {"x": X}, ["v450"])
        artifact = tenon.compile(model, "-O0")
        assert_outputs_close(tenon.run(artifact, {"x": X}), {"v450": 448 * X})
        profile = tenon("run", artifact, "--profile", "--repeat", 1).stdout
        assert re.search(r"^ *449 .* n449$", profile, re.MULTILINE)

    @pytest.mark.parametrize("level", ["-O0", "-O3"])
    def test_equal_weights_are_stored_once(self, tenon, level):
        nodes = [node("MatMul", "x a", "h"), node("MatMul", "h b", "i"), node("MatMul", "i c", "y")]
        a, x = random_array(64, 64), random_array(9, 64)
        c = a.copy()
        c[-1, -1] += 1
        model = make_model(nodes, {"x": x}, ["y"], {"a": a, "b": a, "c": c})
        tenon.check(model, {"x": x}, level)
        assert fact(tenon, "weights", tenon.compile(model, level)) == pytest.approx(
            2 * a.nbytes, 0.3
        )

    def test_separate_weights(self, tenon, dense):
        artifact = tenon.compile(dense, "--weights", "separate")
        weights = artifact.with_suffix(".weights")
        assert weights.read_bytes() not in artifact.read_bytes()
        assert_outputs_close(tenon.run(artifact, {"x": X}), run_onnxruntime(dense, {"x": X}))
        weights.write_bytes(weights.read_bytes()[:-1])
        assert "truncated" in tenon.error("run", artifact)
        weights.unlink()
        assert "keep it beside the library" in tenon.error("run", artifact)


SCRIPT = """
def outer(a: float32[n], b: int8[m]):
    c = output_tensor((n, m), "float32")
    for i in range(n):
        for j in range(m):
            c[i, j] = a[i] * float32(b[j])
    return c
"""


class TestText:
    INPUTS = {"a": random_array(7), "b": random_array(19, dtype=np.int8)}  # noqa: RUF012

    @pytest.mark.parametrize(
        "before",
        [
            "",
            "def first(x: float32[3]):\n    y = Relu(x)\n    return y\n",
            SCRIPT.replace("outer", "same") + SCRIPT.replace("outer", "other").replace("*", "+"),
        ],
    )
    def test_the_last_function_is_the_entry(self, tenon, before):
        (tenon.folder / "m.tns").write_bytes(
            ("\ufeff" + before + SCRIPT).replace("\n", "\r\n").encode()
        )
        outputs = tenon.run(tenon.compile("m.tns"), self.INPUTS)
        assert_outputs_close(outputs, {"output0": np.outer(*self.INPUTS.values())})

    def test_sizes_are_narrowed(self, tenon):
        (tenon.folder / "m.tns").write_text(SCRIPT)
        artifact = tenon.compile("m.tns", "--dim", "n=1..6", "--input-shapes", "b:[19]")
        assert "1 to 6" in tenon.error("run", artifact, "-i", tenon.save_inputs(self.INPUTS))
        assert "are: n, m" in tenon.error("compile", "m.tns", "-o", "m.so", "--dim", "k=1")

    def test_a_labelled_size_goes_by_its_name_too(self, tenon):
        (tenon.folder / "m.tns").write_text('@size(n, label="row count")\n' + SCRIPT.lstrip())
        process = tenon("run", "m.tns", "--dim", "n=3", "--dim", "m=2")
        assert "float32[3, 2]" in process.stdout
        assert not process.stderr

    def test_a_script_by_another_name(self, tenon):
        (tenon.folder / "m.py").write_text(SCRIPT)
        assert "end its name in .tns" in tenon.error("compile", "m.py", "-o", "m.so")

    def test_a_dumped_graph_compiles(self, tenon, dense):
        dump = tenon("compile", dense, "-o", "m.so", "--dump-code", "graph").stdout
        (tenon.folder / "m.tns").write_text(dump)
        assert_outputs_close(tenon.run("m.tns", {"x": X}), run_onnxruntime(dense, {"x": X}))

    def test_an_empty_file(self, tenon):
        (tenon.folder / "m.tns").write_text("# nothing\n")
        assert "defines no function" in tenon.error("compile", "m.tns", "-o", "m.so")


class TestCompiling:
    def test_the_same_bytes_each_time(self, tenon, dense):
        for name, cache in [("a", "first"), ("b", "first"), ("c", "second")]:
            tenon("compile", dense, "-o", f"{name}.so", env={"TENON_CACHE_DIR": cache})
        for suffix in [".so", ".h"]:
            assert (
                len({(tenon.folder / name).with_suffix(suffix).read_bytes() for name in "abc"}) == 1
            )

    def test_the_cache(self, tenon, dense):
        log = tenon.folder / "log"
        compiler = write_compiler(tenon.folder, f'echo "$@" >> "{log}"')

        def compiled_files(model, options=""):
            log.write_text("")
            settings = {"CC": f'"{compiler}" {options}', "TENON_CACHE_DIR": "cache"}
            tenon("compile", model, "-o", "m.so", env=settings)
            return set(re.findall(r"(\w+)\.c -o", log.read_text()))

        everything = compiled_files(dense)
        assert everything == {"host", "kernels0", "wrapper", "weights"}
        assert compiled_files(dense) == {"weights"}
        assert "kernels0" not in compiled_files(tenon.save(dense_model(-W)))
        assert_outputs_close(tenon.run("m.so", {"x": X}), {"y": np.maximum(X @ -W, 0)})
        assert compiled_files(dense, "-DOTHER") == everything
        for entry in (tenon.folder / "cache/objects").iterdir():
            entry.write_bytes(entry.read_bytes()[:-100] + bytes(100))
        assert compiled_files(dense) == everything

    def test_a_cache_that_cannot_be_written(self, tenon, dense):
        assert not tenon("compile", dense, "-o", "m.so", env={"TENON_CACHE_DIR": str(dense)}).stderr

    def test_concurrent_compiles(self, tenon, dense):
        def build(_):
            tenon("compile", dense, "-o", "m.so", env={"TENON_CACHE_DIR": "cache"})

        with concurrent.futures.ThreadPoolExecutor(3) as pool:
            list(pool.map(build, range(3)))
        assert_outputs_close(tenon.run("m.so", {"x": X}), run_onnxruntime(dense, {"x": X}))
        assert not list(tenon.folder.rglob(".*"))

    def test_awkward_paths(self, tenon, dense):
        folder = tenon.folder / 'l\'été "à" $HOME, \\n'
        folder.mkdir()
        model = dense.rename(folder / "mo dèle.onnx")
        settings = {"TMPDIR": str(folder), "TENON_CACHE_DIR": str(folder / "cache")}
        tenon("compile", model, "-o", folder / "-a b.so", env=settings)
        assert listing(folder) == ["-a b.h", "-a b.so", "cache", model.name]
        outputs = tenon.run(folder / "-a b.so", {"x": X})
        assert_outputs_close(outputs, run_onnxruntime(model, {"x": X}))

    def test_source_needs_no_compiler(self, tenon, dense):
        tenon("compile", dense, "-o", "out/c", "--output-format", "source", env={"CC": "absent"})
        folder = tenon.folder / "out/c"
        assert listing(folder) == ["host.c", "kernels.c", "model.h", "wrapper.c"]
        shell("cc", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", folder / "wrapper.c")

    @pytest.mark.parametrize(
        ("flags", "words"),
        [
            (["--dump-code", "loop"], "def main_run("),
            (["--dump-code", "trace"], "with schedule("),
            (["--print-ir-after", "plan-memory"], "storage=workspace"),
            (["--print-pass-times"], "lower-graphs"),
        ],
    )
    def test_watching(self, tenon, flags, words):
        model = tenon.save(chain_model(3, [40, 40]))
        assert words in tenon("compile", model, "-o", "m.so", *flags).stdout


class TestFailures:
    def refusal(self, tenon, *arguments, env=None):
        """The message of a compilation that must leave the folder as it found it."""
        for name in ["m.so", "m.h"]:
            (tenon.folder / name).write_text("earlier")
        before = sorted(tenon.folder.rglob("*"))
        message = tenon.error(
            "compile", *arguments, env={"TMPDIR": str(tenon.folder)} | (env or {})
        )
        assert sorted(tenon.folder.rglob("*")) == before
        assert {(tenon.folder / name).read_text() for name in ["m.so", "m.h"]} == {"earlier"}
        return message

    @pytest.mark.parametrize("settings", [{"CC": "absent-cc -O1"}, {"CC": "", "PATH": "/absent"}])
    def test_no_c_compiler(self, tenon, dense, settings):
        message = self.refusal(tenon, dense, "-o", "m.so", env=settings)
        assert "cannot run the C compiler" in message
        assert "set CC" in message

    @pytest.mark.parametrize("step", ["-c", "-shared"])
    def test_the_c_compiler_fails(self, tenon, dense, step):
        script = f'case " $* " in *" {step} "*) echo "no such luck"; exit 3;; esac'
        settings = {"CC": write_compiler(tenon.folder, script)}
        message = self.refusal(tenon, dense, "-o", "m.so", env=settings)
        assert "status 3" in message
        assert "no such luck" in message
        assert "bug" not in message

    def test_generated_code_that_does_not_compile_is_our_bug(self, tenon, dense):
        script = 'case "$*" in *kernels0.c*) echo "no such luck"; exit 3;; esac'
        settings = {"CC": write_compiler(tenon.folder, script)}
        message = self.refusal(tenon, dense, "-o", "m.so", env=settings)
        assert "a bug in Tenon" in message
        assert "no such luck" in message

    @pytest.mark.parametrize(
        ("output", "words"),
        [
            ("absent/m.so", "does not exist"),
            ("m.so/m.so", "Not a directory"),
            (".", "it is a folder"),
            ("m.h", "use 'm.so'"),
            ("model0.onnx", "the model itself"),
        ],
    )
    def test_an_unwritable_output_is_found_first(self, tenon, dense, output, words):
        assert words in self.refusal(tenon, dense, "-o", output, env={"CC": "absent-cc"})

    def test_a_full_disk(self, tenon):
        model = tenon.save(dense_model(random_array(8, 20000)))
        process = subprocess.run(
            [tenon.path, "compile", model, "-o", "m.so", "--weights", "separate"],
            cwd=tenon.folder,
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400000, 400000)),
        )
        assert process.returncode == 1
        assert b"m.weights" in process.stderr
        assert list(tenon.folder.iterdir()) == [model]

    def test_inspect_shows_what_it_can(self, tenon):
        nodes = [node("Relu", "x", "h"), node("Nonsense", "h", "i"), node("Twaddle", "i", "y")]
        process = tenon("inspect", tenon.save(make_model(nodes, {"x": X}, ["y"])), status=1)
        assert "float32[5, 8]" in process.stdout
        assert "Nonsense" in process.stderr
        assert "Twaddle" in process.stderr
