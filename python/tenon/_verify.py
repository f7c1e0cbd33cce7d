"""`tenon verify` as a function."""

import ctypes
import io
import json
import math
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Literal, Unpack
from zipfile import ZipFile

import numpy as np

from ._checks import StrPath, encode
from ._compile import thread_count
from ._compiler.flags import PassFlags, check_keywords
from ._compiler.library import Verification
from .errors import ArgumentError, UnsupportedError
from .ir import Source, prepare

Arrays = Mapping[str, Any]

# ONNX Runtime gives NumPy no array of these types, or only its bytes.
_NOT_IN_NUMPY = re.compile(r"bfloat16|float[468]e|int[24]\)")


@dataclass(frozen=True)
class Layer:
    """One value that was compared. `error` is relative to its largest expected magnitude."""

    name: str
    type: str
    node: str | None
    error: float
    is_output: bool
    has_nan: bool
    differs: bool


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if every value agrees. It prints as the command's report."""

    layers: tuple[Layer, ...]
    first_mismatch: str | None
    first_nan: str | None
    report: str

    def __bool__(self) -> bool:
        return self.first_mismatch is None

    def __repr__(self) -> str:
        return self.report.rstrip()


def _is_sequence(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, np.ndarray) for item in value)


def _members(arrays: Arrays) -> Iterator[tuple[str, Any]]:
    """Sequences, optionals and maps, as an .npz file has them."""
    for name, value in arrays.items():
        if _is_sequence(value):
            items = [(f"{name}[{i}]", item) for i, item in enumerate(value)]
            yield from items or [(f"{name}[]", ())]
        elif isinstance(value, Mapping):
            yield from [(name, list(value.values())), (f"keys({name})", list(value))]
        elif value is not None:
            yield name, value


def _save(path: Path, arrays: Arrays) -> bytes:
    with ZipFile(path, "w") as archive:  # numpy.savez keeps some names for its own parameters
        for name, value in _members(arrays):
            try:
                array = np.asarray(value)
            except ValueError as error:
                raise ArgumentError(f"'{name}' is no array: {error}") from None
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array.astype(str) if array.dtype == object else array)
    return os.fsencode(path)


def _onnxruntime_input(value: Any, declared: Any) -> Any:
    """Tenon's side converts numbers of another width, so this side does too."""
    import onnx

    if _is_sequence(value) or isinstance(value, Mapping):
        return value
    array = np.asarray(value)
    if element := declared and declared.tensor_type.elem_type:
        return array.astype(onnx.helper.tensor_dtype_to_np_dtype(element), casting="same_kind")
    return array


def _onnxruntime_values(model: Any, inputs: Arrays, base_dir: StrPath | None) -> Arrays:
    """Every tensor that a node of the main graph gives, and the outputs of other kinds."""
    try:
        import onnx
        import onnxruntime
    except ImportError as error:
        raise UnsupportedError(f"against='onnxruntime' needs the package {error.name}") from error

    if isinstance(model, str | os.PathLike) and not os.fspath(model).endswith(".tns"):
        model, base_dir = onnx.load(model, load_external_data=False), Path(model).parent
    if not isinstance(model, bytes | onnx.ModelProto):
        raise ArgumentError("against='onnxruntime' needs an ONNX model")
    exposed = onnx.load_from_string(
        model if isinstance(model, bytes) else model.SerializeToString()
    )
    graph = exposed.graph
    taken = {"", *(output.name for output in graph.output)}
    names = [name for node in graph.node if node.op_type != "Constant" for name in node.output]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in taken)

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if base_dir is not None:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, os.fspath(base_dir))
    try:
        session = onnxruntime.InferenceSession(
            exposed.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        declared = {port.name: port.type for port in graph.input}
        given = {
            name: _onnxruntime_input(value, declared.get(name))
            for name, value in inputs.items()
            if value is not None
        }
        names = [port.name for port in session.get_outputs() if not _NOT_IN_NUMPY.search(port.type)]
        values = dict(zip(names, session.run(names, given), strict=True))
    except Exception as error:  # its own have no common base
        raise UnsupportedError(f"ONNX Runtime cannot run this model: {error}") from error
    for node in graph.node:  # its dictionaries are sorted, but its input has Tenon's columns
        if node.op_type == "ZipMap" and node.output[0] in taken and node.input[0] in values:
            scores = values[node.input[0]] if node.input[0] in taken else values.pop(node.input[0])
            values[node.output[0]] = np.atleast_2d(scores)
    return {
        name: value
        for name, value in values.items()
        if isinstance(value, np.ndarray) or (name in taken and _is_sequence(value))
    }


def _check(inputs: object, against: object, rtol: object) -> None:
    if inputs is not None and not isinstance(inputs, Mapping):
        raise ArgumentError(f"inputs takes a dict of arrays by name, not {type(inputs).__name__}")
    named = isinstance(against, str) and against in ("interpreter", "onnxruntime")
    if not named and not isinstance(against, Mapping):
        raise ArgumentError("against takes 'interpreter', 'onnxruntime' or a dict of arrays")
    if against != "interpreter" and inputs is None:
        raise ArgumentError("only the interpreter can be compared on random inputs; give inputs")
    if rtol is not None and not (isinstance(rtol, Real) and 0 < float(rtol) < math.inf):
        raise ArgumentError(f"rtol takes a positive number, not {rtol!r}")


def verify(
    model: Source,
    inputs: Arrays | None = None,
    *,
    against: Literal["interpreter", "onnxruntime"] | Arrays = "interpreter",
    rtol: float | None = None,
    threads: int | None = None,
    **flags: Unpack[PassFlags],
) -> Verdict:
    """Compiles a model, and compares its layers and outputs with a reference.

    That is Tenon's interpreter, ONNX Runtime, or a dict of arrays by the names of any values.
    """
    check_keywords("verify", flags, PassFlags)
    _check(inputs, against, rtol)
    log = io.StringIO()
    compiler, (path,) = prepare([model], {**flags, "log": log})
    how = Verification(tolerance=rtol or 0, threads=thread_count(threads) or 0, as_json=True)
    with tempfile.TemporaryDirectory(prefix="tenon-") as folder:
        if inputs is not None:
            how.inputs = _save(Path(folder, "inputs.npz"), inputs)
            if against == "onnxruntime":
                against = _onnxruntime_values(model, inputs, flags.get("base_dir"))
        if isinstance(against, Mapping):
            how.expected = _save(Path(folder, "expected.npz"), against)
        compiler.run("tenon_compiler_verify", encode(path), ctypes.byref(how), None)

    dumps, _, last = log.getvalue().rstrip("\n").rpartition("\n")
    if dumps:
        print(dumps, file=flags.get("log"))
    found = json.loads(last)
    layers = [
        Layer(**row | {"error": math.inf} if row["error"] is None else row)
        for row in found.pop("layers")
    ]
    return Verdict(tuple(layers), **found)
