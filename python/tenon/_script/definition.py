"""Finds the text of a Python function, and what its free names stand for."""

import ast
import functools
import hashlib
import linecache
import re
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np

from .._checks import encode
from .._emulate.numbers import TensorType
from ..errors import InvalidError, UnsupportedError
from .text import Place

MISSING: Any = object()
Getter = Callable[[], Any]
Edit = tuple[Any, str]  # a node, and the text that takes its place

_IMPORTED_AT = time.time() - 0.1  # a file system's clock is coarser
_DECORATORS = ("size", "kernel", "host", "operator", "external")  # those that the C compiler reads


@dataclass(eq=False)
class Definition:
    """A function, or a text's constant. `node` has the lines and columns of `file`."""

    text: str
    node: Any
    file: str
    getter: Callable[[str], Getter]  # of a free name's present value, or of MISSING
    decorators: list[str] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)  # as Python evaluated them
    trace: str | None = None

    def place(self, node: Any = None) -> Place:
        node = node or self.node
        return Place(self.file, node.lineno, node.col_offset + 1)

    @property
    def parameters(self) -> list[ast.arg]:
        return _parameters(self.node) if isinstance(self.node, ast.FunctionDef) else []

    @property
    def is_exact(self) -> bool:
        """Whether a decorator gives it a meaning that only the C compiler knows."""
        return any(not decorator.startswith("@size") for decorator in self.decorators)

    def parts(self) -> Iterator[ast.AST]:
        return (part for statement in self.node.body for part in ast.walk(statement))

    def default_nodes(self) -> dict[str, ast.expr]:
        given = self.node.args
        positional = reversed([*given.posonlyargs, *given.args])
        pairs = [*zip(positional, reversed(given.defaults), strict=False)]
        pairs += zip(given.kwonlyargs, given.kw_defaults, strict=True)
        return {parameter.arg: value for parameter, value in pairs if value}

    def sizes(self) -> list[str]:
        """The names in the parameters' extents that are no constants now."""
        found = []
        for parameter in self.parameters:
            for extent in extents_of(parameter.annotation) or []:
                found += _plain_names(extent)
        own = {parameter.arg for parameter in self.parameters}
        constants = int, np.integer, list, tuple, Definition
        names = (name for name in dict.fromkeys(found) if name not in own)
        return [name for name in names if not isinstance(self.getter(name)(), constants)]

    def free_names(self) -> Iterator[list[Any]]:
        """For each use of a free name: its node, and then those around it, from the inside."""
        if not isinstance(self.node, ast.FunctionDef):
            yield from _free(self.node, set(), [])
            return
        heads = [parameter.annotation for parameter in self.parameters] + [self.node.returns]
        heads += [node for name, node in self.default_nodes().items() if name not in self.defaults]
        own = {parameter.arg for parameter in self.parameters}
        for node in filter(None, heads):
            yield from _free(node, own, [])
        own.update(name for statement in self.node.body for name in _bound(statement))
        for statement in self.node.body:
            yield from _free(statement, own, [])

    def edited(self, edits: list[Edit]) -> str:
        return _edit(self.text, self.node.lineno, edits)


def _parameters(node: ast.FunctionDef | ast.Lambda) -> list[ast.arg]:
    given = node.args
    return [*given.posonlyargs, *given.args, *filter(None, [given.vararg]), *given.kwonlyargs]


def is_call(node: ast.AST | None, name: str) -> bool:
    return isinstance(node, ast.Call) and last_word(node.func) == name


def last_word(node: ast.AST | None) -> str:
    """`exp` of `exp` and of `np.exp`."""
    return getattr(node, "id", None) or getattr(node, "attr", "")


def extents_of(annotation: Any) -> list[ast.expr] | None:
    """Those of `float32[m, n]` or `[m, n]`; None if the annotation has no shape."""
    if isinstance(annotation, ast.Call) and annotation.args:
        annotation = annotation.args[0]
    if isinstance(annotation, ast.Subscript) and last_word(annotation.value) not in (
        "list",
        "tuple",
    ):
        return (
            annotation.slice.elts if isinstance(annotation.slice, ast.Tuple) else [annotation.slice]
        )
    return annotation.elts if isinstance(annotation, ast.List) else None


def _plain_names(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Attribute | ast.Subscript):
        return []
    parts = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return [node.id] if isinstance(node, ast.Name) else [n for p in parts for n in _plain_names(p)]


def _bound(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif isinstance(node, ast.FunctionDef):
        yield node.name
    elif not isinstance(node, ast.GeneratorExp | ast.ListComp):
        for part in ast.iter_child_nodes(node):
            yield from _bound(part)


def _free(node: ast.AST, own: set[str], around: list[Any]) -> Iterator[list[Any]]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id not in own:
        yield [node, *around]
    if isinstance(node, ast.Lambda | ast.FunctionDef):
        own = own | {parameter.arg for parameter in _parameters(node)}
    if isinstance(node, ast.FunctionDef):
        own |= {name for statement in node.body for name in _bound(statement)}
    if isinstance(node, ast.GeneratorExp | ast.ListComp):
        own = own | {name for clause in node.generators for name in _bound(clause.target)}
    for part in ast.iter_child_nodes(node):
        is_base = isinstance(node, ast.Attribute | ast.Subscript) and part is node.value
        yield from _free(part, own, [node, *around] if is_base else [])


def _edit(text: str, first_line: int, edits: list[Edit]) -> str:
    """Every line keeps its number."""
    data = text.encode()
    starts = np.cumsum([0, *map(len, data.splitlines(keepends=True))]).tolist()
    for node, new in sorted(edits, key=lambda e: (e[0].lineno, e[0].col_offset), reverse=True):
        begin = starts[node.lineno - first_line] + node.col_offset
        end = starts[node.end_lineno - first_line] + node.end_col_offset
        lost = node.end_lineno - node.lineno
        data = data[:begin] + (new + "\n" * lost).encode() + data[end:]
    return data.decode()


def _unquoted(annotation: Any, value: object) -> list[Edit]:
    """Turns `"float32[n]"`, `float32["n"]` and a name for such a type into `float32[n]`."""
    if isinstance(value, TensorType) and not isinstance(annotation, ast.Subscript | ast.Call):
        return [(annotation, str(value))]
    parts = [annotation, *(extents_of(annotation) or [])]
    strings = (p for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str))
    return [(string, f" {string.value!s} ") for string in strings]


def _decorator(node: ast.expr) -> str | None:
    """As the C compiler reads it: without `tenon.`, and with a size's name out of its quotes."""
    word = last_word(getattr(node, "func", node))
    text = f"@{word}{ast.unparse(node).partition(word)[2]}"
    return re.sub(r"^@size\('(\w+)'", r"@size(\1", text) if word in _DECORATORS else None


def _define(
    node: Any,
    lines: list[str],
    file: str,
    getter: Callable[[str], Getter],
    types: Mapping[str, Any],
) -> Definition:
    text = "".join(lines[node.lineno - 1 : node.end_lineno])
    decorators = []
    if isinstance(node, ast.FunctionDef):
        edits = _unquoted(node.returns, types.get("return"))
        for parameter in _parameters(node):
            edits += _unquoted(parameter.annotation, types.get(parameter.arg))
        if ast.get_docstring(node):  # which may be a raw string, as nothing else may
            edits.append((node.body[0], "pass"))
        # Only the `def` must leave its indentation; all else keeps its column.
        indent, _, rest = _edit(text, node.lineno, edits).partition("def")
        text = f"def{indent}{rest}"
        decorators = [text for text in map(_decorator, node.decorator_list) if text]
    else:
        text = ast.get_source_segment("".join(lines), node) or ""
    parsed = _parse(text, file, node.lineno).body[0]
    return Definition(text.rstrip() + "\n", parsed, file, getter, decorators)


def _parse(text: str, file: str, first_line: int = 1) -> ast.Module:
    try:
        return ast.increment_lineno(ast.parse(text, file), first_line - 1)
    except SyntaxError as error:
        place = Place(file, (error.lineno or 1) + first_line - 1, error.offset or 1)
        raise place.error(error.msg) from None


@functools.lru_cache(maxsize=8)
def _functions_of(source: str, file: str) -> list[Any]:
    nodes = ast.walk(_parse(source, file))
    return [node for node in nodes if isinstance(node, ast.FunctionDef | ast.Lambda)]


def _is_source_of(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        return node.name == code.co_name and first == code.co_firstlineno
    if code.co_name != "<lambda>" or node.lineno != code.co_firstlineno:
        return False
    body = node.body  # one line may hold several lambdas
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if c or d]
    begin, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return bool(spans) and all(begin <= first and last <= end for first, last in spans)


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _is_outdated(code: CodeType, source: str) -> bool:
    """Whether the file was edited after Python read it, and now says something else there."""
    try:
        if Path(code.co_filename).stat().st_mtime < _IMPORTED_AT:
            return False
    except OSError:  # a notebook's cell never changes
        return False
    return code not in _codes_in(compile(source, code.co_filename, "exec", dont_inherit=True))


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the outer function has not set it yet
        return MISSING


def _scope_of(
    function: FunctionType, node: ast.FunctionDef | ast.Lambda
) -> Callable[[str], Getter]:
    code = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    # A name that only an annotation uses is in no cell, so it is taken from the defining frame.
    frame: Any = sys._getframe()
    while frame and not any(constant is code for constant in frame.f_code.co_consts):
        frame = frame.f_back
    outer = dict(frame.f_locals) if frame and frame.f_locals is not frame.f_globals else {}
    heads = [parameter.annotation for parameter in _parameters(node)] + [
        getattr(node, "returns", None)
    ]
    words = re.findall(r"\w+", " ".join(map(ast.unparse, filter(None, heads))))
    outer = {word: outer[word] for word in words if word in outer}

    def getter(name: str) -> Getter:
        if name in cells:
            return functools.partial(_contents, cells[name])
        names = outer if name in outer else function.__globals__
        return functools.partial(names.get, name, MISSING)

    return getter


def define_function(function: FunctionType) -> Definition:
    code = function.__code__
    file = code.co_filename
    linecache.checkcache(file)
    lines = linecache.getlines(file, function.__globals__)
    found = [node for node in _functions_of("".join(lines), file) if _is_source_of(node, code)]
    if not found:
        raise UnsupportedError(
            f"Python has no source for `{function.__name__}`, which is in {file}. Define it with "
            '`def` in a file or a notebook, or give its text: tenon.script("""def ...""")'
        )
    if _is_outdated(code, "".join(lines)):
        raise InvalidError(
            f"`{function.__name__}` has been edited in {file} since its import; reload the module"
        )
    node, getter = found[-1], _scope_of(function, found[-1])
    if isinstance(node, ast.Lambda):
        text = f"def function({ast.unparse(node.args)}): return {ast.unparse(node.body)}\n"
        made = Definition(text, _parse(text, file, node.lineno).body[0], file, getter)
    else:
        made = _define(node, lines, file, getter, function.__annotations__)
    positional = reversed(code.co_varnames[: code.co_argcount])
    made.defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
    made.defaults |= function.__kwdefaults__ or {}
    return made


def define_text(text: str) -> Definition:
    """The last function of a text, which sees the text's other functions and constants."""
    text = textwrap.dedent(encode(text).decode(errors="replace")).lstrip("\n")
    file = f"<script {hashlib.sha256(text.encode()).hexdigest()[:8]}>"
    lines = [line.decode() for line in text.encode().splitlines(keepends=True)]
    linecache.cache[file] = (len(text), None, lines, file)
    scope: dict[str, Any] = {}

    def getter(name: str) -> Getter:
        return functools.partial(scope.get, name, MISSING)

    last = None
    for node in _parse(text, file).body:
        if isinstance(node, ast.FunctionDef):
            last = scope[node.name] = _define(node, lines, file, getter, {})
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            scope |= dict.fromkeys(_bound(node), _define(node, lines, file, getter, {}))
        elif isinstance(node, ast.Import):
            scope |= {a.asname or a.name: _module(a, file) for a in node.names}
        elif kernel := _scheduled(node, scope):
            kernel.trace = _trace(node, lines, file)
        elif not isinstance(node, ast.ImportFrom) and not isinstance(
            getattr(node, "value", 0), ast.Constant
        ):
            raise Place(file, node.lineno, 1).error(
                "a script's text holds functions, constants and schedules; `tenon.ir.parse` "
                "reads any other"
            )
    if not last:
        raise InvalidError("this text defines no function; the last one is the entry")
    return last


def _module(alias: ast.alias, file: str) -> object:
    if alias.name not in ("tenon", "numpy", "math"):
        place = Place(file, alias.lineno, alias.col_offset + 1)
        raise place.error("only tenon, numpy and math can be imported")
    return sys.modules[alias.name]


def _scheduled(node: ast.stmt, scope: dict[str, Any]) -> Definition | None:
    """The function of `with schedule(function):`."""
    call: Any = node.items[0].context_expr if isinstance(node, ast.With) else None
    found = scope.get(last_word(call.args[0])) if is_call(call, "schedule") and call.args else None
    return found if isinstance(found, Definition) else None


def _trace(node: Any, lines: list[str], file: str) -> str:
    first = node.body[0]
    steps = lines[first.lineno - 1 : node.end_lineno]
    if first.lineno == node.lineno:
        steps[0] = " " * first.col_offset + steps[0][first.col_offset :]
    return f"{Place(file, first.lineno).mark()}\n{''.join(steps).rstrip()}\n"
