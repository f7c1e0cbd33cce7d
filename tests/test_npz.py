"""The files of arrays that `tenon run` reads and writes, checked against NumPy."""

import io
import json
import zipfile

import ml_dtypes
import numpy as np
import pytest

from support import make_model, node
from support.handmade import build_handmade

TYPES = ["bool", "float16", "float32", "float64"]
TYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
SCALAR = '/odd "né".npy:0'


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    return build_handmade("echo_artifact.c", "echo", tmp_path_factory.mktemp("echo") / "echo.so")


def arrays(shape=(2, 3, 5)):
    values = np.random.default_rng(0).integers(-(2**40), 2**40, shape)
    made = {t: (values / 2**30 if "float" in t else values).astype(t) for t in TYPES}
    return made | {"bool": values > 0, SCALAR: np.float32(2.5)}


def npy(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asarray(array), **options)
    return file.getvalue()


def write_zip(path, members, method=zipfile.ZIP_STORED, comment=b""):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.comment = comment
        for name, contents in members.items():
            archive.writestr(f"{name}.npy", contents)


def read_back(tenon, echo, *flags):
    tenon("run", echo, "--outputs", "out.npz", *flags)
    with np.load(tenon.folder / "out.npz") as outputs:
        return dict(outputs)


def assert_echoes(tenon, echo, expected, path="in.npz"):
    outputs = read_back(tenon, echo, "--inputs", path, "--fill-mode", "zeros")
    for name, array in expected.items():
        np.testing.assert_array_equal(outputs[name], array, strict=True)


def refusal(tenon, echo):
    return tenon.error("run", echo, "--inputs", "in.npz", "--fill-mode", "zeros")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("shape", [(2, 3, 5), (1, 1, 1), (2, 0, 3), (40, 50, 7)])
def test_every_type_survives(tenon, echo, save, shape):
    save(tenon.folder / "in.npz", **arrays(shape))
    assert_echoes(tenon, echo, arrays(shape))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("byte_order", ["<", ">"])
def test_any_order_reads_alike(tenon, echo, order, byte_order):
    given = {n: a.astype(a.dtype.newbyteorder(byte_order), order) for n, a in arrays().items()}
    np.savez(tenon.folder / "in.npz", **given)
    assert_echoes(tenon, echo, arrays())


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_of_the_header(tenon, echo, version):
    members = {name: npy(array, version=version) for name, array in arrays().items()}
    write_zip(tenon.folder / "in.npz", members, comment=b"made by hand")
    assert_echoes(tenon, echo, arrays())


def test_zip64_records(tenon, echo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 100)
        np.savez_compressed(tenon.folder / "in.npz", **arrays())
    assert b"PK\x06\x06" in (tenon.folder / "in.npz").read_bytes()
    assert_echoes(tenon, echo, arrays())


def test_outputs_serve_as_inputs(tenon, echo):
    first = read_back(tenon, echo, "--dim", "a=2", "--dim", "b=3", "--dim", "c=4")
    assert_echoes(tenon, echo, first, path="out.npz")


def test_fill_modes(tenon, echo):
    def filled(mode):
        outputs = read_back(tenon, echo, "--fill-mode", mode, "--dim", "a=1000")
        widened = outputs["bfloat16"].view(np.uint16).astype(np.uint32) << 16
        return outputs | {"bfloat16": widened.view(np.float32)}

    assert all((array == 0).all() for array in filled("zeros").values())
    assert all((array == 1).all() for array in filled("ones").values())
    random = filled("random")
    for name in [*TYPES, "bfloat16"]:
        values = random[name].astype(np.float64)
        if "float" in name:
            assert -1 <= values.min() < -0.9 < 0.9 < values.max() <= 1
            assert abs(values.mean()) < 0.1
        else:
            assert set(values.flat) == {0, 1}


def test_every_type_is_ranked_by_value(tenon, echo):
    given = arrays((2, 3, 5))
    given["float16"][1, 0, :3] = [-np.inf, 6e-8, 65504]
    path = tenon.save_inputs(given)
    flags = ["--inputs", path, "--fill-mode", "ones", "--print-top", 99, "--json"]
    tops = {o["name"]: o["top"] for o in json.loads(tenon("run", echo, *flags).stdout)["outputs"]}
    assert tops[SCALAR] == [[{"index": 0, "value": 2.5}]]
    for name in TYPES:
        for row, top in zip(given[name].reshape(2, -1).astype(float), tops[name], strict=True):
            order = np.argsort(-row, kind="stable")
            assert [entry["index"] for entry in top] == order.tolist()
            values = [-np.inf if entry["value"] is None else entry["value"] for entry in top]
            np.testing.assert_allclose(values, row[order], rtol=1e-8)


def test_other_widths_convert_with_a_note(tenon, echo):
    given = {
        "float32": np.float64([0.1, -np.inf, np.nan, 1e-60]),
        "bfloat16": np.float16([0.5, 1, -2, 4]),
        "int64": np.int32([-(2**31), 0, 1, 2]),
        "uint8": np.array([0, 255, 1, 2], ">i8"),
    }
    np.savez(tenon.folder / "in.npz", **{name: a.reshape(1, 2, 2) for name, a in given.items()})
    notes = tenon("run", echo, "-i", "in.npz", "-o", "out.npz", "--fill-mode", "zeros").stderr
    with np.load(tenon.folder / "out.npz") as outputs:
        for name, array in given.items():
            assert f"converting input '{name}' from {array.dtype.name} to {name}" in notes
            got = outputs[name].view(name).ravel()
            np.testing.assert_array_equal(got, array.astype(name), strict=True)


@pytest.mark.parametrize(
    ("name", "array", "words"),
    [
        ("float32", np.float64(1e39), "cannot hold its element 1e+39"),
        ("float16", np.float32(65520), "cannot hold its element 65520"),
        ("int32", np.int64(2**31), "cannot hold its element 2147483648"),
        ("uint64", np.int8(-1), "cannot hold its element -1"),
        ("int64", np.uint64(2**63), "cannot hold its element 9223372036854775808"),
        ("int64", np.float64(1), "is float64[1, 1, 1]"),
        ("float32", np.uint8(255), "is uint8[1, 1, 1]"),
        ("int8", ml_dtypes.int4(1), "a type of ml_dtypes that the file does not name"),
    ],
)
def test_what_would_change_meaning_is_refused(tenon, echo, name, array, words):
    np.savez(tenon.folder / "in.npz", **{name: np.reshape(array, (1, 1, 1))})
    message = refusal(tenon, echo)
    assert words in message
    assert f'.astype("{name}")' in message


def test_the_types_of_ml_dtypes(tenon):
    values = np.float32([[1, -2, 0], [3, 4, -1]])
    names = "int4", "float8_e5m2", "float6_e2m3fn"
    given = {name: np.asfortranarray(values.astype(name)) for name in names}
    nodes = [node("Transpose", name, f"{name}.T") for name in names]
    artifact = tenon.compile(
        make_model(nodes, given, [n.output[0] for n in nodes], opset=28), "-O0"
    )
    for arrays in (given, given | {"int4": values.astype(int), "float8_e5m2": values}):
        outputs = tenon.run(artifact, arrays)
        for name in names:
            np.testing.assert_array_equal(outputs[f"{name}.T"].view(name).astype("f"), values.T)
    np.savez(tenon.folder / "in.npz", **given | {"float6_e2m3fn": values * 2})
    assert "cannot hold its element 8" in tenon.error("run", artifact, "-i", "in.npz")


def test_unused_arrays_may_hold_anything(tenon, echo):
    np.savez(
        tenon.folder / "in.npz",
        labels=np.array(["cat"]),
        bfloat16=np.zeros((2, 3, 5), "V2"),
        **arrays(),
    )
    assert "ignoring 'labels'" in tenon("run", echo, "--inputs", "in.npz").stderr


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.array([{}]), "holds Python objects"),
        (np.array([1j]), "holds complex numbers"),
        (np.zeros(1, [("a", "f4")]), "holds records"),
    ],
)
def test_arrays_of_other_things(tenon, echo, array, words):
    np.savez(tenon.folder / "in.npz", float32=array)
    assert f"array 'float32' in 'in.npz' {words}" in refusal(tenon, echo)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"(2, 3, 5)", b"(2, 3, 6)"),
        (b"(2, 3, 5)", b"(2,-3, 5)"),
        (b"(2, 3, 5), }" + b" " * 18, b"(2, 9999999999999999999999, 5)"),
        (b"(2, 3, 5), }" + b" " * 18, b"(9999999999,9999999999,99999)}"),
        (b"'shape'", b"'shapE'"),
        (b"}", b" "),
        (b"NUMPY", b"NUMPI"),
        (b"\x01\x00v\x00", b"\x01\x00\xff\xff"),
    ],
)
def test_damaged_headers(tenon, echo, old, new):
    write_zip(tenon.folder / "in.npz", {"float32": npy(arrays()["float32"]).replace(old, new, 1)})
    assert "truncated or damaged" in refusal(tenon, echo)


def test_other_compression(tenon, echo):
    write_zip(tenon.folder / "in.npz", {"int8": npy(arrays()["int8"])}, zipfile.ZIP_BZIP2)
    assert "numpy.savez_compressed" in refusal(tenon, echo)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damage_anywhere_is_noticed_or_harmless(tenon, echo, save):
    path, expected = tenon.folder / "in.npz", {"int32": arrays((1, 2, 2))["int32"]}
    save(path, **expected)
    whole = path.read_bytes()
    for length in range(2, len(whole), 13):
        path.write_bytes(whole[:length])
        assert "truncated" in refusal(tenon, echo)
    for at in range(2, len(whole), 3):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            message = refusal(tenon, echo)
        except AssertionError:  # The byte was one that nothing reads, such as a date.
            assert_echoes(tenon, echo, expected)
        else:
            assert "in.npz" in message
