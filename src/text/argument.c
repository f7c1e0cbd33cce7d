// Converts compile-time values to attributes, and back.
#include "text/argument.h"

#include "ir/spell.h"

static Argument list_of(ArgumentList items) { return (Argument){ARGUMENT_LIST, .items = items}; }

Argument argument_of_attribute(Context *c, Attribute attribute) {
  ArgumentList items = {0};
  switch (attribute.kind) {
  case ATTRIBUTE_INTEGER: return (Argument){ARGUMENT_INTEGER, .integer = attribute.integer};
  case ATTRIBUTE_REAL: return (Argument){ARGUMENT_REAL, .real = attribute.real};
  case ATTRIBUTE_STRING: return (Argument){ARGUMENT_STRING, .string = name_of(c, attribute.string)};
  case ATTRIBUTE_INTEGERS:
    FOR_EACH (item, attribute.integers)
      PUSH(c, items, (Argument){ARGUMENT_INTEGER, .integer = item});
    break;
  case ATTRIBUTE_REALS:
    FOR_EACH (item, attribute.reals) PUSH(c, items, (Argument){ARGUMENT_REAL, .real = item});
    break;
  case ATTRIBUTE_EXPRESSIONS:
    FOR_EACH (item, attribute.expressions)
      PUSH(c, items, (Argument){ARGUMENT_SCALAR, .scalar = item});
    break;
  case ATTRIBUTE_STRINGS:
    FOR_EACH (item, attribute.strings) PUSH(c, items, (Argument){ARGUMENT_STRING, .string = item});
    break;
  }
  return list_of(items);
}

// A constant size or truth value is a plain integer.
static Argument plain(Argument argument) {
  const Expr *e = argument.kind == ARGUMENT_SCALAR ? argument.scalar : NULL;
  if (!e || !expr_is_constant(e) || (e->type != DTYPE_INDEX && e->type != DTYPE_BOOL))
    return argument;
  return (Argument){ARGUMENT_INTEGER, .integer = e->constant.integer};
}

const Expr *argument_number(Context *c, const Syntax *at, Argument argument) {
  if (argument.kind == ARGUMENT_INTEGER) return expr_integer(c, DTYPE_INT64, argument.integer);
  if (argument.kind == ARGUMENT_REAL) return expr_number(c, DTYPE_FLOAT64, argument.real);
  if (argument.kind != ARGUMENT_SCALAR)
    syntax_fail(c, at, "expected a number, or a flat list of numbers");
  return argument.scalar;
}

static Attribute list_attribute(Context *c, const Syntax *at, Name name, ArgumentList items) {
  unsigned kinds = 0;
  FOR_EACH (item, items) kinds |= 1u << plain(item).kind;
  AttributeKind kind = kinds == 1u << ARGUMENT_STRING  ? ATTRIBUTE_STRINGS
                       : kinds & 1u << ARGUMENT_SCALAR ? ATTRIBUTE_EXPRESSIONS
                       : kinds & 1u << ARGUMENT_REAL   ? ATTRIBUTE_REALS
                                                       : ATTRIBUTE_INTEGERS;
  Attribute list = {name, kind, .integers = {0}};
  FOR_EACH (item, items) {
    const Expr *number = kind == ATTRIBUTE_STRINGS ? NULL : argument_number(c, at, item);
    if (!number)
      PUSH(c, list.strings, item.string);
    else if (kind == ATTRIBUTE_EXPRESSIONS)
      PUSH(c, list.expressions,
           item.kind == ARGUMENT_INTEGER ? expr_index(c, item.integer) : number);
    else if (kind == ATTRIBUTE_REALS)
      PUSH(c, list.reals, expr_cast(c, DTYPE_FLOAT64, number)->constant.real);
    else
      PUSH(c, list.integers, number->constant.integer);
  }
  return list;
}

Attribute argument_as_attribute(Context *c, const Syntax *at, Name name, Argument argument) {
  if (argument.kind == ARGUMENT_STRING)
    return (Attribute){name, ATTRIBUTE_STRING, .string = argument.string};
  if (argument.kind == ARGUMENT_LIST) return list_attribute(c, at, name, argument.items);
  if (argument.kind == ARGUMENT_DTYPE)
    return (Attribute){name, ATTRIBUTE_INTEGER,
                       .integer = c->operators->type_number(argument.dtype)};
  if (argument.kind == ARGUMENT_TENSOR)
    syntax_fail(c, at, "the attribute `%s` is a number, a string or a list, not a tensor", name);
  const Expr *number = argument_number(c, at, argument);
  if (!expr_is_constant(number))
    syntax_fail(c, at, "the attribute `%s` is %s; it must be a constant", name,
                spell_expr(c, number));
  if (dtype_is_float(number->type))
    return (Attribute){name, ATTRIBUTE_REAL, .real = number->constant.real};
  return (Attribute){name, ATTRIBUTE_INTEGER, .integer = number->constant.integer};
}
