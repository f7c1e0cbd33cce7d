"""`.emulate` gives what compiled code gives, in the same types."""

import re
import subprocess
import sys

import numpy as np
import pytest

import tenon
from support import ROOT
from support.random_scripts import random_inputs, random_script
from tenon import language, output_tensor

INPUTS = {
    "a": np.int8([-128, 127, -7, 5, 100, -1]),
    "u": np.uint8([255, 1, 3, 200, 128, 9]),
    "w": np.int32([2**31 - 1, -(2**31), 3, -70000, 12, 1]),
    "f": np.float32([0.5, -2.5, 300.7, -0.25, np.nan, np.inf]),
    "h": np.float16([0.1, 2, -3, 1000, 7, 0.5]),
}
# Each is an element for `i` below `n`.
EXPRESSIONS = """
    a[i] + u[i] ; a[i] + 100 ; a[i] + i ; u[i] * n ; w[i] * f[i] ; h[i] * a[i] ; h[i] * 0.1
    a[i] * 0.5 ; a[i] / u[i] ; i / 4 ; f[i] / 0 ; (a[i] > 0) + (u[i] > 9) ; -u[i] ; abs(a[i])
    a[i] // -1 ; a[i] % 5 ; f[i] // 0.3 ; f[i] % -2 ; a[i] << u[i] ; a[i] >> 9 ; u[i] ** 300
    f[i] ** 3 ; 2 ** -1 * i ; ~a[i] ; a[i] < u[i] ; uint64(w[i]) > a[i] ; a[i] == 300 ; not u[i]
    uint8(f[i]) ; int32(-f[i]) ; int8(w[i]) ; bool(f[i]) ; int(h[i]) ; float(a[i]) * h[i]
    a[i].astype("uint16") ; u.dtype(i - 3) ; a[-1 - i] ; [3, 1, 4][i % 3] * u[i] ; u[i] in (1, 9)
    (w[i] if i > 2 else 0) - u[i] ; (w[i + 1] if i + 1 < n else 1) - u[i] ; i and a[i] ; u[i] or 0.5
    min(a[i], u[i]) ; max(u[i], 300) ; max(a[i], i) ; max(f[i], 0) ; clamp(w[i], -5, 5)
    select(i > 1, a[i], u[i]) ; sign(f[i]) ; sign(a[i]) ; sign(i - 2) ; round(f[i]) ; floor(i / 2)
    trunc(f[i]) ; ceil(a[i]) ; ceil_div(a[i], 3) ; div(a[i], -2) ; rem(a[i], 3) ; rem(f[i], 2)
    divmod(w[i], 7)[0] ; popcount(a[i]) ; bitcast(uint32, w[i]) ; fma(a[i], 2, u[i]) ; likely(a[i])
    isnan(f[i]) ; isinf(f[i]) ; isfinite(f[i]) ; inf("int8") ; ninf(f.dtype) ; pi * h[i]
    sum(u[k] for k in range(i)) ; sum(u[k] for k in const_range(4)) ; sum(u) ; prod(a[2:4])
    max(a[k] for k in range(i)) ; min(f[k] for k in range(4) if k > i) ; any(v > i for v in a)
    all(u[k] for k in range(i)) ; sum(k * v for k, v in enumerate(u)) ; max_num_threads() + i
    (1 if uint64(a[i]) or -1 else 0)
    sum(p - q for p, q in zip(u, reversed(u))) ; exp(a[i] // 32) ; sqrt(w[i]) ; log(i + 1)
"""
OF_FLOATS = """
    exp exp2 expm1 log log2 log10 log1p sqrt rsqrt sigmoid tanh erf gelu sin cos tan asin acos atan
    sinh cosh
"""
WHOLE = """
    a + u ; f * 2 ; u * [1, 2, 3, 4, 5, 6] ; int8(f) ; exp(h) ; where(a > 0, u, 0) ; sum(m, axis=0)
    sum(b, axis=1, keepdims=True) ; mean(m, axis=1) ; amax(b, axis=0) ; min(m, axis=1) ; m.T @ m
    sum(b) ; m[::-1, 1:] ; Softmax(m, axis=0) ; compute((n,), lambda i: i * 0.5) ; (a > 0) + 1
"""


def assert_agree(function, inputs, labels=None):
    compiled, emulated = function(**inputs), function.emulate(**inputs)
    for label, wanted, result in zip(labels or compiled, compiled, emulated, strict=True):
        tolerance = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-12}.get(wanted.dtype.name)
        if tolerance:
            np.testing.assert_allclose(result, wanted, tolerance, 1e-30, err_msg=label, strict=True)
        else:
            np.testing.assert_array_equal(result, wanted, err_msg=str(label), strict=True)


def split(text):
    return [part.strip() for part in re.split(r"[;\n]", text) if part.strip()]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 130))
def test_random_scripts(seed):
    """Calls from Python; tests/test_random_scripts.py runs other seeds through the command."""
    assert_agree(tenon.script(random_script(seed, 4), opt_level=0), random_inputs(seed))


def test_each_operation_and_function():
    elements = split(EXPRESSIONS) + [f"{name}(f[i % 4] / 4)" for name in OF_FLOATS.split()]
    elements += ["atan2(h[i], f[i])", "hypot(a[i], u[i])"]
    tensors = [f"compute((n,), lambda i: {element})" for element in elements]
    text = f"@script\ndef f(a: int8[n], u, w, f, h):\n    return [{', '.join(tensors)}]"
    assert_agree(tenon.script(text, opt_level=0), INPUTS, elements)


def test_whole_tensors():
    text = "@script\ndef f(a: int8[n], u, w, f, h, m, b):\n    y = allocate((1,))\n"
    text += f"    return [{', '.join(split(WHOLE))}]"
    more = {"m": np.arange(6, dtype=np.float32).reshape(2, 3), "b": INPUTS["u"].reshape(2, 3)}
    assert_agree(tenon.script(text, opt_level=0), INPUTS | more, split(WHOLE))


def test_names_that_vary_have_one_type():
    text = """
    def f(a, u, w, f, h):
        counts = output_tensor((4,), "uint8")
        total, unrolled, best, last = 0, 0, 0.0, w[0]
        fixed: int8 = 0
        for i in range(len(u)):
            total += u[i]
            fixed += u[i]
            last = a[i]
            if h[i] > best:
                best = h[i]
            old = atomic_add(counts[u[i] % 4], 100)
            counts[0] += old // 7
        for i in const_range(3):
            unrolled += u[i]
        counts += 1
        return counts, total, unrolled, best, last, fixed
    """
    assert_agree(tenon.script(text, opt_level=0), INPUTS)


def test_every_builtin_of_the_language_has_a_meaning():
    page = (ROOT / "docs/language.md").read_text()
    table = page.partition("| Functions | |")[2].partition("\n\n")[0]
    names = set(re.findall(r"`([a-z_0-9]+)[`(]", table)) - {"index", "c"}
    assert len(names) > 50
    assert names - set(language._NAMES) == set()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("y[0] = 1 // (a[0] + 128)", "int8 cannot hold 128"),
        ("y[0] = 1 // (u[1] - 1)", "division by zero"),
        ("y[0] = u[0] << a[2]", "a shift by -7"),
        ("y[0] = a[3] ** a[2]", "negative power -7"),
        ("y[u[2]] = 1", "index 3 is out of range for `y`, of size 3"),
        ("a[0] = 1", "`a`.* cannot be written"),
        ("assert u[0] < 9, message('u holds {}', u[0])", "u holds 255"),
        ("v = int(w[0]) ** 3; y[0] = v // 3", "needs more than 64 bits"),
    ],
)
def test_fails_where_compiled_code_does(statement, message):
    text = "def f(a, u, w, f, h):\n    y = output_tensor((3,), 'int64')\n"
    text += f"    {statement}\n    return y"
    with pytest.raises(tenon.InvalidError, match=f">:3:.*{message}"):
        tenon.script(text).emulate(**INPUTS)


def test_print_works(capsys):
    @tenon.script
    def f(x):
        y = output_tensor(x.shape, x.dtype)
        for i in range(len(x)):
            y[i] = x[i] * 2
            print(f"{i}: {y[i]}")
        return y

    f.emulate(np.int8([1, 100]))
    assert capsys.readouterr().out == "0: 2\n1: -56\n"


def test_pdb_stops_in_the_users_text(tmp_path):
    (path := tmp_path / "debugged.py").write_text(
        "import numpy, tenon\n@tenon.script\ndef f(x):\n    v = x[0] + 1\n    breakpoint()\n"
        "    return v\nf.emulate(numpy.int8([127]))\n"
    )
    done = subprocess.run(
        [sys.executable, path], input="p v\nc\n", capture_output=True, text=True, check=True
    )
    assert f"{path}(" in done.stdout
    assert "np.int8(-128)" in done.stdout
