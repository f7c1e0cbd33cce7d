"""Runs scripts in Python itself, so that `print` and debuggers work in them.

Operators and models are not written twice: a call of one is compiled, and runs on the arrays.
"""

import ast
import functools
import inspect
import traceback
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from .. import ir, language
from .._compile import compile as compile_model
from .._runtime.ports import as_array
from .._script.definition import MISSING, Definition, extents_of, is_call, last_word
from .._script.imported import Imported
from .._script.link import builtin_name, definition_of, library_of
from .._script.text import place_in
from ..errors import Error, InvalidError
from ..graph import Graph
from ..model import Model
from . import flow, numbers
from .numbers import DType, Index, TensorType, is_real, kind_of, probing
from .translate import HELPERS, translate_expression, translate_function, translate_statement

_PURE = {
    id(value) for name, value in language._NAMES.items() if name not in ("atomic_add", "compute")
}
# What a wrong script makes Python raise. A debugger's way out is none of them.
_FAILURES = (
    *(Error, ArithmeticError, AttributeError, LookupError),
    *(NameError, RecursionError, TypeError, ValueError),
)
MAX_KNOWN = 8  # the most elements of a tensor that an operator may need at compile time


def frozen(value: Any) -> Any:
    """An argument or a constant as a script sees it: tensors are arrays that cannot be written."""
    if isinstance(value, list | tuple):
        return [frozen(item) for item in value]
    if not hasattr(value, "__dlpack__"):
        return DType.of(value) if DType.names_one(value) else value
    array, dtype = as_array(value)
    view = array.view(DType.of(dtype).dtype) if array.dtype.isnative else array.astype(dtype)
    view.flags.writeable = False
    return view


class _Library:
    """NumPy or math, with the language's meaning for the names that they share."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        is_shared = name in language.__all__ or name in ("abs", "round", "bool")
        return language._NAMES[name] if is_shared else getattr(self._module, name)


@functools.lru_cache(maxsize=64)
def _model_of(text: str, files: tuple[tuple[str, bytes], ...]) -> Model:
    return compile_model(ir.parse(text, "<python>", files=dict(files)))


class _Results(tuple[Any, ...]):
    """The outputs of a model, by position or by name."""

    names: list[str]

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self.names.index(key) if isinstance(key, str) else key)


def _run_compiled(callee: Any, results: int, /, *arguments: Any, **named: Any) -> Any:
    graph, arrays = Graph(), list[Any]()

    def pass_on(value: Any) -> Any:
        if not isinstance(value, np.ndarray | np.generic):
            return value
        if arrays and value.dtype == np.int64 and value.ndim < 2 and value.size <= MAX_KNOWN:
            return np.asarray(value)  # it may be a shape, or axes
        arrays.append(np.asarray(value))
        return graph.input(f"x{len(arrays)}", value.dtype, value.shape)

    passed = [pass_on(value) for value in arguments]
    count = results if isinstance(callee, str) and results else None
    graph.output(
        graph.call(callee, *passed, results=count, **{k: pass_on(v) for k, v in named.items()})
    )
    program = graph._program()
    model = _model_of(program.text, tuple(program.files.items()))
    if len(model.outputs) == 1:
        return (model(*arrays),) if results else model(*arrays)
    outputs = _Results(model(*arrays))
    outputs.names = [port.name for port in model.outputs]
    return outputs


class _Operator(str):
    """A name that can only be an operator's."""


class Emulator:
    """Holds what one emulation has translated, so the next sees the constants of its own time."""

    def __init__(self) -> None:
        self._scopes: dict[Definition, dict[str, Any]] = {}
        self._functions: dict[tuple[int, bool], tuple[Any, Callable[..., Any]]] = {}

    def run(self, definition: Definition, arguments: list[Any], named: dict[str, Any]) -> Any:
        try:
            with np.errstate(all="ignore"):
                outputs = list(_outputs(_Function(self, definition, False)(*arguments, **named)))
        except _FAILURES as error:
            # The traceback stays, for `pdb.pm()`.
            raise _placed(error, definition).with_traceback(error.__traceback__) from None
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def scope(self, definition: Definition) -> dict[str, Any]:
        if definition not in self._scopes:
            scope = self._scopes[definition] = {
                **HELPERS,
                ".callee": functools.partial(self.callee, False),
            }
            sizes = definition.sizes()
            for name in {node.id for node, *_ in definition.free_names()} - set(sizes):
                if (value := self._captured(definition.getter(name)(), name)) is not MISSING:
                    scope[name] = value
        return self._scopes[definition]

    def _captured(self, value: Any, name: str) -> Any:
        if value is MISSING:
            return language._NAMES.get(name, _Operator(name) if name[0].isupper() else MISSING)
        if word := builtin_name(value, name):
            return language._NAMES[word]
        if isinstance(value, Definition) and not isinstance(value.node, ast.FunctionDef):
            scope = self.scope(value)
            exec(compile(translate_statement(value.node), value.file, "exec"), scope)
            value = scope[name]
        return _Library(value) if library_of(value) else frozen(value)

    def callee(self, in_script: bool, value: Any, results: int) -> Any:
        """What a call of `value` runs."""
        if id(value) in _PURE or isinstance(value, DType | flow.Cast):
            return value
        if probing.get():
            raise InvalidError("a call may have effects")
        if DType.names_one(value):
            return DType.of(value)
        if isinstance(value, _Operator | Imported | Graph | ir.Module):
            return functools.partial(_run_compiled, value, results)
        is_translated = ".callee" in getattr(value, "__globals__", ())  # a script's own lambda
        if (id(value), in_script) not in self._functions:
            definition = None if is_translated else definition_of(value)
            if not definition:
                return value
            if definition.is_exact:
                return functools.partial(_run_compiled, value, results)
            self._functions[id(value), in_script] = value, _Function(self, definition, in_script)
        return self._functions[id(value), in_script][1]

    def evaluator(self, definition: Definition, node: ast.expr) -> Callable[[dict[str, Any]], Any]:
        """A function from the values of local names to that of an expression in the definition."""
        code = compile(translate_expression(node), definition.file, "eval")
        return functools.partial(eval, code, self.scope(definition))

    def known(self, definition: Definition, node: ast.expr) -> Any:
        """The value of a part of an annotation, or None if that depends on the arguments."""
        try:
            return self.evaluator(definition, node)({})
        except (Error, NameError):
            return None

    def element_type(self, definition: Definition, annotation: Any) -> DType | None:
        """Of an annotation that stands for one number: `float32` or `float32[()]`."""
        found = None if extents_of(annotation) else self.known(definition, annotation)
        if isinstance(found, TensorType):
            return DType.of(found.dtype)
        return DType.of(found) if DType.names_one(found) else None


def _placed(error: Exception, definition: Definition) -> Error:
    place = definition.place()
    step = error.__traceback__
    while step:
        if ".callee" in step.tb_frame.f_globals:
            place = place_in(step.tb_frame.f_code, step.tb_lasti)
        step = step.tb_next
    if isinstance(error, Error):
        return place.error(str(error), type(error))
    return place.error(traceback.format_exception_only(error)[-1].strip())


def _outputs(result: Any) -> Iterator[np.ndarray]:
    if isinstance(result, list | tuple):
        for item in result:
            yield from _outputs(item)
    elif result is None:
        raise InvalidError("a script ends by returning its outputs, but this gives None")
    else:
        yield np.array(numbers.cast(result, numbers.stored(kind_of(result))), order="C")


def _stores(definition: Definition) -> bool:
    return any(
        is_call(part, "output_tensor")
        or is_call(part, "allocate")
        or (isinstance(part, ast.Subscript) and isinstance(part.ctx, ast.Store))
        for part in ast.walk(definition.node)
    ) or any(is_call(parameter.annotation, "output") for parameter in definition.parameters)


class _Function:
    """Binds a call's arguments, sizes and outputs as the annotations say, and runs the body."""

    def __init__(self, emulator: Emulator, definition: Definition, in_script: bool) -> None:
        self.definition, self.sizes = definition, definition.sizes()
        self.name, parameters = definition.node.name, definition.parameters
        self.evaluator = functools.cache(functools.partial(emulator.evaluator, definition))
        self.outputs = [p.arg for p in parameters if is_call(p.annotation, "output")]
        self.annotated = [(p.arg, p.annotation) for p in parameters if p.annotation]

        is_script = in_script or _stores(definition)
        scope = {
            **emulator.scope(definition),
            ".callee": functools.partial(emulator.callee, is_script),
        }
        names = [parameter.arg for parameter in parameters] + self.sizes
        made: dict[str, Any] = {}
        exec(
            compile(translate_function(definition.node, names, is_script), definition.file, "exec"),
            scope,
            made,
        )
        self.body = made[self.name]
        self.signature = inspect.Signature(
            [self._parameter(p) for p in parameters], __validate_parameters__=False
        )

    def _parameter(self, parameter: ast.arg) -> inspect.Parameter:
        name, given, kinds = parameter.arg, self.definition.node.args, inspect.Parameter
        if parameter is given.vararg:
            return kinds(name, kinds.VAR_POSITIONAL)
        default: Any = None if name in self.outputs else kinds.empty
        if name in self.definition.defaults:
            default = frozen(self.definition.defaults[name])
        elif node := self.definition.default_nodes().get(name):
            default = self.evaluator(node)({})
        kind = kinds.KEYWORD_ONLY if parameter in given.kwonlyargs else kinds.POSITIONAL_OR_KEYWORD
        return kinds(name, kind, default=default)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        bound = self.signature.bind(*arguments, **named)
        bound.apply_defaults()
        values = dict(bound.arguments)
        for name, annotation in self.annotated:
            if values[name] is not None:
                values[name] = self._fit(name, annotation, values)
        for name, annotation in self.annotated:
            if values[name] is not None:
                self._check_extents(name, annotation, values)
            elif name in self.outputs:
                wanted = self.evaluator(annotation)(values)
                values[name] = language.output_tensor(
                    wanted[()] if isinstance(wanted, DType) else wanted
                )
        result = self.body(**values)
        if result is None and self.outputs:
            return (
                values[self.outputs[0]]
                if len(self.outputs) == 1
                else [values[n] for n in self.outputs]
            )
        returns = self.definition.node.returns
        if isinstance(returns, ast.Name | ast.Attribute) and last_word(returns) not in (
            "int",
            "float",
        ):
            wanted = self.evaluator(returns)(values)
            if isinstance(wanted, DType) and numbers.is_number(result):
                return numbers.convert(result, wanted.dtype)
        return result

    def _misfit(self, name: str, annotation: ast.expr, value: Any) -> Error:
        is_tensor = isinstance(value, np.ndarray | np.generic)
        given = (
            TensorType(value.dtype.name, value.shape) if is_tensor else f"a {type(value).__name__}"
        )
        return InvalidError(
            f"`{self.name}` takes `{name}` as {ast.unparse(annotation)}, but this is {given}"
        )

    def _fit(self, name: str, annotation: Any, values: dict[str, Any]) -> Any:
        """Checks the type and rank, and binds the sizes that are whole extents."""
        value, extents = values[name], extents_of(annotation)
        inner = annotation.args[0] if isinstance(annotation, ast.Call) else annotation
        element = inner.value if isinstance(inner, ast.Subscript) else inner
        word = last_word(element)
        if word in ("str", "list", "tuple"):
            return value
        if not numbers.is_number(value) or np.ndim(value) != len(extents or []):
            raise self._misfit(name, annotation, value)
        for extent, size in zip(extents or [], np.shape(value), strict=True):
            if isinstance(extent, ast.Name) and extent.id in self.sizes:
                values.setdefault(extent.id, Index(size))
        if isinstance(inner, ast.List):
            return value
        if word == "float" or (word == "int" and not is_real(kind_of(value))):
            return language._NAMES[word](value)
        dtype = DType.of("int64" if word == "int" else self.evaluator(element)(values)).dtype
        if (isinstance(value, np.ndarray) and value.dtype != dtype) or (
            is_real(kind_of(value)) and not is_real(dtype)
        ):
            raise self._misfit(name, annotation, value)
        return value if isinstance(value, np.ndarray | bool) else numbers.convert(value, dtype)

    def _check_extents(self, name: str, annotation: Any, values: dict[str, Any]) -> None:
        for axis, extent in enumerate(extents_of(annotation) or []):
            evaluate, given = self.evaluator(extent), values[name].shape[axis]
            for size in {last_word(part) for part in ast.walk(extent)} & set(self.sizes) - set(
                values
            ):
                rest = evaluate({**values, size: 0})  # as `n` in `2 * n + 1`
                values[size] = Index((given - rest) // (evaluate({**values, size: 1}) - rest))
            if given != (wanted := evaluate(values)):
                raise InvalidError(
                    f"axis {axis} of `{name}` has size {given}, but `{self.name}` takes {wanted}"
                )
