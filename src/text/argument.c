// Converts compile-time values to attributes and small tensors, and back.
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

static const Expr *number_of(Context *c, const Syntax *at, Argument argument) {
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
    const Expr *number = kind == ATTRIBUTE_STRINGS ? NULL : number_of(c, at, item);
    if (!number)
      PUSH(c, list.strings, item.string);
    else if (kind == ATTRIBUTE_EXPRESSIONS)
      PUSH(c, list.expressions, number);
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
  const Expr *number = number_of(c, at, argument);
  if (!expr_is_constant(number))
    syntax_fail(c, at, "the attribute `%s` is %s; it must be a constant", name,
                spell_expr(c, number));
  if (dtype_is_float(number->type))
    return (Attribute){name, ATTRIBUTE_REAL, .real = number->constant.real};
  return (Attribute){name, ATTRIBUTE_INTEGER, .integer = number->constant.integer};
}

static int type_group(const Formals *formals, int position) {
  if (formals->variadic || position >= formals->arguments.count) return 0;
  return formals->arguments.items[position].same_as;
}

static DType literal_type(Context *c, const Operator *op, TypeList types, int position,
                          Argument argument, ExprList numbers) {
  const Formals *formals = c->operators->signature(c, op);
  const Type *first = NULL;
  FOR_RANGE (i, types.count) {
    const Type *type = types.items[i];
    if (type && type_group(formals, i) == type_group(formals, position)) return type->element;
    if (!first) first = type;
  }
  if (argument.kind == ARGUMENT_SCALAR && argument.scalar->type != DTYPE_INDEX)
    return argument.scalar->type;
  bool has_real = false, beside_real = first && dtype_is_float(first->element);
  FOR_EACH (number, numbers) has_real |= dtype_is_float(number->type);
  if (has_real) return beside_real ? first->element : DTYPE_FLOAT32;
  // Built-in operators take sizes and indices in arguments of a type of their own.
  return op->def && first && argument.kind != ARGUMENT_LIST ? first->element : DTYPE_INT64;
}

const Type *argument_as_tensor(Context *c, const Syntax *at, Argument argument, const Operator *op,
                               TypeList types, int position) {
  bool is_list = argument.kind == ARGUMENT_LIST;
  ExprList numbers = {0}, elements = {0};
  FOR_EACH (item, is_list ? argument.items : LIST_OF(c, ArgumentList, argument))
    PUSH(c, numbers, number_of(c, at, item));
  if (numbers.count > MAX_KNOWN_ELEMENTS)
    syntax_fail(c, at, "a list that stands for a tensor has at most %d items", MAX_KNOWN_ELEMENTS);
  DType type = literal_type(c, op, types, position, argument, numbers);
  FOR_EACH (number, numbers) {
    PUSH(c, elements, expr_cast(c, type, number));
    if (expr_is_constant(number) && !dtype_is_float(type) &&
        expr_cast(c, number->type, LAST(elements)) != number)
      syntax_fail(c, at, "this argument of %s is %s, which cannot hold %s", op->name,
                  dtype_name(type), spell_scalar(c, number->type, number->constant));
  }
  ExprList shape = is_list ? LIST_OF(c, ExprList, expr_index(c, numbers.count)) : (ExprList){0};
  return type_with_elements(c, type_tensor(c, type, shape), elements);
}
