"""Holds each row's signature to every version of ONNX's schema that it covers."""

import ast
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx.defs import OpSchema

from support import ROOT

OLDEST_OPSET = 7
OPTIONAL, VARIADIC = (
    OpSchema.FormalParameterOption.Optional,
    OpSchema.FormalParameterOption.Variadic,
)

# The annotations that can hold each kind of attribute.
KINDS = {
    "INT": ["int"],
    "FLOAT": ["float"],
    "STRING": ["str"],
    "INTS": ["ints"],
    "FLOATS": ["floats"],
    "STRINGS": ["strs"],
    "TENSOR": ["exprs"],
}
# The importer reads the first, and the definition fills in the second's default.
SETTLED_ELSEWHERE = {("Optional", "type"), ("RNN", "activations")}
FAMILIES = {
    "any": "",
    "number": r"tensor\((u?int|b?float|double)",
    "real": r"tensor\((b?float|double)",
    "integer": r"tensor\(u?int",
    "bool": r"tensor\(bool",
}


def parse_signature(text):
    """A required argument may follow an optional one, so each gets `...` as its default."""
    parts = [part.strip() for part in re.split(r",(?![^[]*\])", text) if part]
    listed = ", ".join(part if "=" in part or "*" in part else f"{part}=..." for part in parts)
    return ast.parse(f"def row({listed}): pass").body[0].args


def read_rows():
    """Each operator's signatures, by the first opset that they cover."""
    paths = [*(ROOT / "src/ops").glob("*.h"), *(ROOT / "src/ops").glob("*.c")]
    source = re.sub(r"#include.*", "", "".join(path.read_text() for path in paths))
    command = ["cc", "-E", "-P", "-w", "-"]
    plain = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    rows = {}
    for name, since, parts in re.findall(r'\{"([\w.]+)",\s*(\d+),((?:\s*"[^"]*")+)', plain):
        text = "".join(re.findall(r'"([^"]*)"', parts))
        rows.setdefault(name, {})[int(since)] = parse_signature(text)
    return rows


def schemas_by_name():
    versions = {}
    for schema in onnx.defs.get_all_schemas_with_history():
        name = f"{schema.domain}.{schema.name}" if schema.domain else schema.name
        versions.setdefault(name, {})[schema.since_version] = schema
    return versions


def in_force(versions, opset):
    return versions.get(max((since for since in versions if since <= opset), default=None))


def argument_faults(row, schema):
    ours = [*row.args, *([row.vararg] if row.vararg else [])]
    if len(ours) != len(schema.inputs):
        yield f"has {len(ours)} arguments, not {len(schema.inputs)}"
    allowed = {rule.type_param_str: rule.allowed_type_strs for rule in schema.type_constraints}
    names = [argument.arg for argument in ours]
    for position, (argument, formal) in enumerate(zip(ours, schema.inputs, strict=False)):
        if formal.option == OPTIONAL and (
            argument is row.vararg or row.defaults[position].value is ...
        ):
            yield f"needs '{argument.arg}'"
        if (formal.option == VARIADIC) != (argument is row.vararg):
            yield f"differs on whether '{argument.arg}' repeats"
        family = argument.annotation.id if argument.annotation else names[0] if position else "any"
        types = allowed.get(formal.type_str, [formal.type_str])
        if family in names:
            model = schema.inputs[names.index(family)].type_str
            if len({*types, *allowed.get(model, [model])}) > 1 and model != formal.type_str:
                yield f"ties the type of '{argument.arg}' to that of '{family}'"
        elif barred := [name for name in types if not re.match(FAMILIES.get(family, ""), name)]:
            yield f"bars {barred} from '{argument.arg}'"


def default_of(node):
    """The value in a signature, or None; the first of several choices is the default."""
    while isinstance(node, ast.BinOp):
        node = node.left
    return None if node is None else ast.literal_eval(node)


def kind_of(parameter, default):
    if isinstance(parameter.annotation, ast.Name):
        return parameter.annotation.id
    return (
        "ints"
        if isinstance(default, list)
        else type(default_of(parameter.annotation) or default).__name__
    )


def attribute_faults(row, schema):
    ours = {p.arg: (p, node) for p, node in zip(row.kwonlyargs, row.kw_defaults, strict=True)}
    for name, formal in schema.attributes.items():
        if (schema.name, name) in SETTLED_ELSEWHERE:
            continue
        if name not in ours:
            yield f"lacks the attribute '{name}'"
            continue
        parameter, node = ours[name]
        default = default_of(node)
        if kind_of(parameter, default) not in KINDS.get(formal.type.name, []):
            yield f"takes '{name}', a {formal.type.name}, as {kind_of(parameter, default)}"
        if default is ... and not formal.required:
            yield f"needs the attribute '{name}'"
        if formal.default_value.name and default is not ...:
            theirs = onnx.helper.get_attribute_value(formal.default_value)
            theirs = theirs.decode() if isinstance(theirs, bytes) else theirs
            if (np.float32(default) if isinstance(default, float) else default) != theirs:
                yield f"has {default} for '{name}', not {theirs}"


@pytest.fixture(scope="module")
def rows():
    return read_rows()


def test_rows_agree_with_every_version_of_their_schemas(rows):
    """A row may accept more than its schema does, but not less."""
    faults, compared = [], 0
    for name, versions in schemas_by_name().items():
        oldest = 1 if "." in name else OLDEST_OPSET
        for opset in sorted({oldest, *(v for v in (*versions, *rows.get(name, ())) if v > oldest)}):
            schema, row = in_force(versions, opset), in_force(rows.get(name, {}), opset)
            if name not in rows or not schema:
                continue
            found = (
                [*argument_faults(row, schema), *attribute_faults(row, schema)]
                if row
                else ["has no row"]
            )
            faults += [f"{name} at {opset} {fault}" for fault in found]
            compared += 1
    assert compared > 400
    assert not faults, "\n".join(faults)
