"""Rewrites a script's syntax tree so that Python runs it with the language's meaning.

    y[i] += x[i] * 2      Element(y, i, "y").update("+", binary("*", Subscripted(x, "x")[i], 2))

Every node keeps its line, and every name its value, so tracebacks and debuggers show the user's
own text. The names that are added start with a dot, so that no text can clash with them.
"""

import ast
import copy
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from . import flow, numbers

_SIGNS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.LShift: "<<", ast.RShift: ">>", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip
_UNARY = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}

# What translated code finds under a dotted name. Its runner adds `.callee`.
HELPERS: dict[str, Any] = {
    f".{name}": value
    for module in (operator, numbers, flow)
    for name, value in vars(module).items()
} | {".key": np.s_}


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _call(helper: str, *arguments: ast.expr | str | int) -> ast.Call:
    nodes = [a if isinstance(a, ast.expr) else ast.Constant(a) for a in arguments]
    return ast.Call(_name(f".{helper}"), nodes, [])


def _lambda(body: ast.expr, *parameters: str) -> ast.Lambda:
    return ast.Lambda(
        ast.arguments([], [ast.arg(p) for p in parameters], None, [], [], None, []), body
    )


def _assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _stored(nodes: Iterable[ast.AST]) -> list[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    names = (p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store))
    return list(dict.fromkeys(names))


class _Translator(ast.NodeTransformer):
    def __init__(self, bound: Iterable[str], is_script: bool) -> None:
        self.bound = set(bound)  # the names that surely have a value here
        self.is_script = is_script
        self.regions: list[tuple[str, list[str]]] = []  # each with the outer names that it sets
        self.annotations: dict[str, ast.expr] = {}

    def visit(self, node: ast.AST) -> Any:
        made = super().visit(node)
        for part in made if isinstance(made, list) else [made]:
            ast.copy_location(part, node)
        return made

    def suite(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        made = map(self.visit, statements)
        return [part for one in made for part in (one if isinstance(one, list) else [one])]

    # Expressions.

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return _call("binary", _SIGNS[type(node.op)], self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return _call("negate", self.condition(node.operand))
        return _call("unary", _name(f".{_UNARY[type(node.op)]}"), self.visit(node.operand))

    def logic(self, node: ast.BoolOp, operand: Callable[[ast.expr], ast.expr]) -> ast.expr:
        *firsts, result = map(operand, node.values)
        helper = "both" if isinstance(node.op, ast.And) else "one_of"
        for first in reversed(firsts):
            result = _call(helper, first, _lambda(result))
        return ast.copy_location(result, node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return self.logic(node, self.visit)

    def condition(self, node: ast.expr) -> ast.expr:
        """Where only truth matters, the operands of `and` and `or` need no common type."""
        if isinstance(node, ast.BoolOp):
            return self.logic(node, self.condition)
        return ast.copy_location(_call("truth", self.visit(node)), node)

    def visit_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) > 1:
            lefts = copy.deepcopy([node.left, *node.comparators[:-1]])
            triples = zip(lefts, node.ops, node.comparators, strict=True)
            tests = [ast.copy_location(ast.Compare(a, [op], [b]), node) for a, op, b in triples]
            return self.visit(ast.copy_location(ast.BoolOp(ast.And(), [*tests]), node))
        op, left, right = node.ops[0], self.visit(node.left), self.visit(node.comparators[0])
        if isinstance(op, ast.In | ast.NotIn):
            found = _call("contains", right, left)
            return found if isinstance(op, ast.In) else _call("negate", found)
        if isinstance(op, ast.Is | ast.IsNot):
            return ast.Compare(left, [op], [right])
        return _call("compare", _SIGNS[type(op)], left, right)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        sides = (_lambda(self.visit(side)) for side in (node.body, node.orelse))
        return _call("choose", self.condition(node.test), *sides)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        return _call("attribute", self.visit(node.value), node.attr)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        name = ast.unparse(node.value)
        value = _call("Subscripted", self.visit(node.value), name)
        return ast.Subscript(value, self.visit(node.slice), node.ctx)

    def element(self, node: ast.Subscript) -> ast.expr:
        name = ast.unparse(node.value)
        key = ast.Subscript(_name(".key"), self.visit(node.slice), ast.Load())
        return ast.copy_location(_call("Element", self.visit(node.value), key, name), node)

    def visit_Call(self, node: ast.Call, results: int = 0) -> ast.expr:
        is_atomic = ast.unparse(node.func).endswith("atomic_add")
        arguments = [
            self.element(a)
            if is_atomic and not i and isinstance(a, ast.Subscript)
            else self.visit(a)
            for i, a in enumerate(node.args)
        ]
        callee = _call("callee", self.visit(node.func), results)
        return ast.Call(callee, arguments, [self.visit(keyword) for keyword in node.keywords])

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        node.elt = self.visit(node.elt)
        for clause in node.generators:
            clause.iter = _call("seen", self.visit(clause.iter))
            clause.ifs = [_call("kept", self.condition(test)) for test in clause.ifs]
        return _call("Generator", _lambda(node, ".seen"))

    def visit_ListComp(self, node: ast.ListComp) -> ast.expr:
        self.generic_visit(node)
        for clause in node.generators:
            clause.iter = _call("unrolled", clause.iter)
        return node

    # Statements.

    def assignment(self, targets: list[ast.expr], value: ast.expr) -> list[ast.stmt]:
        """Assigns, and then gives each name the type that it has in compiled code."""
        before, after = list[ast.stmt](), list[ast.stmt]()
        for name in _stored(targets):
            regions = [_name(region) for region, names in self.regions if name in names]
            if name in self.annotations:
                settled = _call("declare", _name(name), copy.deepcopy(self.annotations[name]))
            elif regions:
                before.append(_assign(".before" + str(len(before)), _name(name)))
                settled = _call("settle", _name(name), _name(f".before{len(before) - 1}"), *regions)
            else:
                settled = _call("bounded", _name(name))
            after.append(_assign(name, settled))
            self.bound.add(name)
        return [*before, ast.Assign([self.visit(target) for target in targets], value), *after]

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        first, value = node.targets[0], node.value
        if isinstance(first, ast.Tuple) and isinstance(value, ast.Call):
            call = ast.copy_location(self.visit_Call(value, len(first.elts)), value)
            return self.assignment(node.targets, call)
        return self.assignment(node.targets, self.visit(value))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        if not node.value or not isinstance(node.target, ast.Name):
            return [ast.Pass()]
        is_tensor = isinstance(node.annotation, ast.Subscript)
        self.annotations[node.target.id] = self.visit(node.annotation)
        made = self.assignment([node.target], self.visit(node.value))
        if is_tensor:  # only a number's type binds later assignments
            del self.annotations[node.target.id]
        return made

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        sign, target = _SIGNS[type(node.op)], node.target
        if isinstance(target, ast.Subscript):
            method = ast.Attribute(self.element(target), "update", ast.Load())
            return ast.Expr(ast.Call(method, [ast.Constant(sign), self.visit(node.value)], []))
        if not isinstance(target, ast.Name):
            return self.generic_visit(node)
        operands = (sign, _name(target.id), self.visit(node.value))
        value = (
            _call("update", *operands, target.id) if self.is_script else _call("binary", *operands)
        )
        return self.assignment([target], value)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        parameters = [part for part in ast.walk(node.args) if isinstance(part, ast.arg)]
        for parameter in parameters:
            parameter.annotation = None
        inner = _Translator([parameter.arg for parameter in parameters], self.is_script)
        node.body, node.returns = inner.suite(node.body), None
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        text = self.visit(node.msg) if node.msg else f"`{ast.unparse(node.test)}` does not hold"
        failure = ast.Raise(_call("InvalidError", text), None)
        return ast.If(self.condition(node.test), [ast.Pass()], [failure])

    def region(
        self, node: ast.For | ast.If | ast.While, head: ast.expr
    ) -> tuple[ast.Name, list[ast.stmt]]:
        """Translates the suites. Gives the region's name, and the statements that open it."""
        name, outer = f".region{len(self.regions)}", self.bound
        changed = [n for n in _stored([*node.body, *node.orelse]) if n in outer]
        self.regions.append((name, changed))
        self.bound = outer | set(_stored([node.target]) if isinstance(node, ast.For) else [])
        node.body = self.suite(node.body)
        after_body, self.bound = self.bound, set(outer)
        node.orelse = self.suite(node.orelse)
        self.bound &= after_body
        self.regions.pop()
        varied = (_assign(n, _call("vary", _name(n), _name(name))) for n in changed)
        return _name(name), [_assign(name, head), *varied]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        node.iter, opening = self.region(node, _call("Region", self.visit(node.iter)))
        return [*opening, node]

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        node.test, opening = self.region(node, _call("Region", self.condition(node.test)))
        return [*opening, node]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        node.test = self.condition(node.test)
        return [*self.region(node, _name(".ALWAYS"))[1], node]


def translate_function(node: ast.FunctionDef, names: list[str], is_script: bool) -> ast.Module:
    """A module that defines the function, with `names` as its plain parameters."""
    made = copy.deepcopy(node)
    made.body = _Translator(names, is_script).suite(made.body)
    made.args, made.decorator_list, made.returns = _lambda(_name(""), *names).args, [], None
    return ast.fix_missing_locations(ast.Module([made], []))


def translate_statement(node: ast.stmt) -> ast.Module:
    body = _Translator([], False).suite([copy.deepcopy(node)])
    return ast.fix_missing_locations(ast.Module(body, []))


def translate_expression(node: ast.expr) -> ast.Expression:
    body = _Translator([], False).visit(copy.deepcopy(node))
    return ast.fix_missing_locations(ast.Expression(body))
