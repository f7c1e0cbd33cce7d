"""`tenon verify` as a function."""

import ctypes
import io
import json
import math
import os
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
    """Sequences and optionals, as an .npz file has them."""
    for name, value in arrays.items():
        if _is_sequence(value):
            items = [(f"{name}[{i}]", item) for i, item in enumerate(value)]
            yield from items or [(f"{name}[]", ())]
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


def _onnxruntime_values(model: Any, inputs: Arrays, base_dir: StrPath | None) -> Arrays:
    """Every tensor that a node of the main graph gives."""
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
        given = {name: value for name, value in inputs.items() if value is not None}
        values = session.run(
            None, {name: x if _is_sequence(x) else np.asarray(x) for name, x in given.items()}
        )
    except Exception as error:  # its own have no common base
        raise UnsupportedError(f"ONNX Runtime cannot run this model: {error}") from error
    return {
        output.name: value
        for output, value in zip(session.get_outputs(), values, strict=True)
        if isinstance(value, np.ndarray)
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
