"""The flags of the `tenon` command as keyword arguments, and how Python's values spell them.

Only types are checked here. The compiler judges the values, as it does for the command.
"""

import difflib
import json
import operator
import os
import reprlib
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol, TypedDict

from .._checks import StrPath
from .._runtime.device import Device
from ..errors import ArgumentError
from .user_passes import Step, step_names

Steps = Step | Sequence[Step]
Stage = Literal["graph", "trace", "loop", "c"]


class Log(Protocol):
    def write(self, text: str, /) -> object: ...


class ModelFlags(TypedDict, total=False):
    """How to read a model. None stands for a flag that is not given."""

    input_shapes: Mapping[str, Sequence[int | None]] | None
    dim: Mapping[str, int | tuple[int, int] | range] | None
    input_names: str | Sequence[str] | None
    output_names: str | Sequence[str] | None
    include: StrPath | Sequence[StrPath] | None
    target: str | Mapping[str, Any] | None
    pin: Mapping[str, str] | None  # {"Softmax": "cpu"}; of two that match, the later wins
    opt_level: int | None
    precision: Literal["float16", "bfloat16", "float32"] | None
    demote_float64: bool | None
    base_dir: StrPath | None  # where the external data of a ModelProto or of bytes lies


class PassFlags(ModelFlags, total=False):
    """Which passes to run, and how to watch them."""

    schedule: StrPath | Mapping[str, StrPath] | None
    disabled_pass: Steps | None
    required_pass: Steps | None
    pass_config: Mapping[str, bool | int | float | str] | None
    print_ir_before: Steps | None
    print_ir_after: Steps | None
    print_ir_changed: bool | None
    print_pass_times: bool | None
    verify_each: bool | None
    log: Log | None  # gets what the command would print; by default sys.stdout


class CompileFlags(PassFlags, total=False):
    """What to make."""

    output: StrPath | None
    output_format: Literal["so", "source"] | None
    name: str | None
    weights: Literal["separate"] | None
    abi: Literal["tvm-ffi"] | None
    cross_compiler: StrPath | None
    cross_compiler_options: str | Sequence[str] | None
    dump_code: Stage | Sequence[Stage] | None
    threads: int | None  # of the model that is returned
    device: "Device | str | None"  # of that too; its kind is the default target


class ArtifactFlags(TypedDict, total=False):
    """The sizes at which to describe a compiled model."""

    input_shapes: Mapping[str, Sequence[int | None]] | None
    dim: Mapping[str, int] | None


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _integer(value: Any) -> str:
    if isinstance(value, bool):
        raise TypeError
    return str(operator.index(value))


def _switch(value: Any) -> str:
    if value not in (True, False):
        raise TypeError
    return "true" if value else "false"


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | os.PathLike | Step) else list(value)


def _quoted(name: Any) -> str:
    return '"' + _string(name).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _names(names: Any) -> list[str]:
    quoted = [_quoted(name) for name in _listed(names)]
    if not quoted:
        raise ValueError
    return quoted


def _shapes(shapes: Any) -> Iterator[str]:
    for name, shape in shapes.items():
        extents = ",".join("?" if extent is None else _integer(extent) for extent in shape)
        yield f"{_quoted(name)}:[{extents}]"


def _dimensions(sizes: Any) -> Iterator[str]:
    for name, size in sizes.items():
        if isinstance(size, range) and size.step == 1:
            size = size.start, size.stop - 1
        low, high = size if isinstance(size, tuple | list) else (size, size)
        yield f"{_quoted(name)}={_integer(low)}..{_integer(high)}"


def _settings(config: Any) -> Iterator[str]:
    for key, value in config.items():
        if "," in (pair := f"{_string(key)}={value}"):
            raise ValueError
        yield pair


def _pins(places: Any) -> Iterator[str]:
    for pattern, place in places.items():
        yield f"{_string(pattern)}={_string(place)}"


def _schedules(files: Any) -> list[str]:
    if isinstance(files, Mapping):
        return [",".join(f"{entry}={os.fsdecode(path)}" for entry, path in files.items())]
    return [os.fsdecode(files)]


def _target(target: Any) -> list[str]:
    return [json.dumps(dict(target)) if isinstance(target, Mapping) else _string(target)]


def _words(words: Any) -> list[str]:
    return [words if isinstance(words, str) else shlex.join(words)]


# What a flag takes, and the values that the option is then set to, one after another.
Spelling = tuple[str, Callable[[Any], Iterable[str]]]

_STRING: Spelling = "a string", lambda value: [_string(value)]
_SWITCH: Spelling = "True or False", lambda value: [_switch(value)]
_NAMES: Spelling = "a list of one or more names", _names
_PASSES: Spelling = "a list of passes or their names", lambda steps: step_names(_listed(steps))

SPELLINGS: dict[str, Spelling] = {
    "input_shapes": ('a dict such as {"x": (1, 3, None)}', _shapes),
    "dim": ('a dict such as {"batch": 1, "seq": (1, 512)}', _dimensions),
    "input_names": _NAMES,
    "output_names": _NAMES,
    "include": ("a list of paths", lambda paths: map(os.fsdecode, _listed(paths))),
    "target": ("a string or a dict", _target),
    "pin": ('a dict such as {"Softmax": "cpu"}', _pins),
    "opt_level": ("0, 1, 2 or 3", lambda level: [_integer(level)]),
    "precision": _STRING,
    "demote_float64": _SWITCH,
    "schedule": ("a path, or a dict of them by entry", _schedules),
    "disabled_pass": _PASSES,
    "required_pass": _PASSES,
    "pass_config": ('a dict such as {"fuse.chains": False}', _settings),
    "print_ir_before": _PASSES,
    "print_ir_after": _PASSES,
    "print_ir_changed": _SWITCH,
    "print_pass_times": _SWITCH,
    "verify_each": _SWITCH,
    "output_format": _STRING,
    "name": _STRING,
    "weights": _STRING,
    "abi": _STRING,
    "cross_compiler": ("a string or a path", lambda path: [os.fsdecode(path)]),
    "cross_compiler_options": ("a string, or a list of arguments", _words),
    "dump_code": ("a list of stages", lambda stages: map(_string, _listed(stages))),
}


def check_keywords(function: str, flags: Mapping[str, object], accepted: type) -> None:
    known = accepted.__annotations__
    for keyword in flags.keys() - known.keys():
        near = difflib.get_close_matches(keyword, known, n=1)
        hint = f"did you mean {near[0]}?" if near else f"it takes {', '.join(known)}"
        raise ArgumentError(f"{function} takes no keyword '{keyword}'; {hint}")


def settings(flags: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The arguments for tenon_compiler_set."""
    pairs = []
    for keyword, value in flags.items():
        if value is None or keyword not in SPELLINGS:
            continue
        wanted, spell = SPELLINGS[keyword]
        try:
            pairs += [(keyword.replace("_", "-"), text) for text in spell(value)]
        except (TypeError, ValueError, AttributeError):
            raise ArgumentError(f"{keyword} takes {wanted}, not {reprlib.repr(value)}") from None
    return pairs


def python_steps(flags: Mapping[str, Any]) -> list[Step]:
    """The passes that valid flags mention."""
    lists = (value for key, value in flags.items() if SPELLINGS.get(key) is _PASSES)
    return [step for value in lists if value is not None for step in _listed(value)]


def files_read(flags: Mapping[str, Any]) -> list[Path]:
    """Those that the flags name as sources."""
    settings(flags)  # which refuses what is no path
    schedule, include = flags.get("schedule"), flags.get("include")
    schedules = schedule.values() if isinstance(schedule, Mapping) else [schedule]
    paths = [*schedules, *_listed(include or ())]
    return [Path(os.fsdecode(path)) for path in paths if path]
