// Reads a call's arguments and attributes by name.
#include <inttypes.h>

#include "ir/arithmetic.h"
#include "ir/builder.h"
#include "ops/definition.h"
#include "ops/widening.h"

const Attribute *call_attribute(Definition *d, const char *name) {
  return attribute_find(d->attributes, name);
}

// The position of an argument that is given, or -1.
static int find_argument(Definition *d, const char *name) {
  FormalList formals = d->signature->arguments;
  for (int i = 0; i < formals.count && i < d->arguments.count; i++)
    if (d->arguments.items[i] && string_equal(formals.items[i].name, name)) return i;
  return -1;
}

bool call_has(Definition *d, const char *name) {
  return call_attribute(d, name) || find_argument(d, name) >= 0;
}

static Tensor argument_tensor(Definition *d, int position) {
  const Type *type = d->arguments.items[position]->type;
  Tensor t = tensor_load(d, d->inputs.items[position]);
  t.shape = simplify_all(d->c, d->facts, t.shape);
  if (type->known && type->elements.count == 1) t.value = type->elements.items[0];
  if (widening_applies(d->c, d->op, d->arguments, position)) t.value = expr_widen(d->c, t.value);
  return t;
}

DType call_type(Definition *d, const char *name) {
  int position = find_argument(d, name);
  EXPECT(d->c, position >= 0);
  return d->arguments.items[position]->type->element;
}

Tensor call_tensor(Definition *d, const char *name) {
  int position = find_argument(d, name);
  return position < 0 ? (Tensor){0} : argument_tensor(d, position);
}

TensorList call_tensors(Definition *d) {
  TensorList tensors = {0};
  FOR_RANGE (i, d->arguments.count) PUSH(d->c, tensors, argument_tensor(d, i));
  return tensors;
}

const Expr *tensor_only(Definition *d, const char *what, Tensor t) {
  Context *c = d->c;
  const Expr *count = shape_count(d, t.shape);
  require(d, expr_eq(c, count, expr_index(c, 1)),
          format(c, "'%s' has {} elements; it must have one", what), count);
  return tensor_at(d, t, exprs_repeat(c, expr_index(c, 0), rank(t)));
}

const Expr *call_scalar(Definition *d, const char *name, DType type) {
  Context *c = d->c;
  const Attribute *attribute = call_attribute(d, name);
  if (attribute) return expr_number(c, type, attribute->real);
  Tensor t = call_tensor(d, name);
  if (!t.value) return expr_integer(c, type, 0);
  return expr_cast(c, type, tensor_only(d, name, t));
}

bool call_string_is(Definition *d, const char *name, const char *value) {
  const Attribute *attribute = call_attribute(d, name);
  return attribute && string_equal(attribute->string, value);
}

DType call_dtype(Definition *d, const char *name) {
  int64_t code = call_integer(d, name);
  if (code < 1) invalid(d, "'%s' is %" PRId64 "; it must be ONNX's number for a type", name, code);
  DType type;
  if (!ops_numbered_type(code, &type))
    unsupported(d, "'%s' is ONNX's type number %" PRId64 " (%s), which is not supported", name,
                code, ops_type_name(code) ? ops_type_name(code) : "unknown");
  signature_check_type(d->c, name, type);
  return type;
}

static ExprList attribute_elements(Context *c, const Attribute *attribute) {
  ExprList elements = {0};
  switch (attribute->kind) {
  case ATTRIBUTE_INTEGER:
    PUSH(c, elements, expr_integer(c, DTYPE_INT64, attribute->integer));
    break;
  case ATTRIBUTE_REAL: PUSH(c, elements, expr_number(c, DTYPE_FLOAT64, attribute->real)); break;
  case ATTRIBUTE_STRINGS:
  case ATTRIBUTE_STRING: fail(c, ERROR_INTERNAL, "'%s' has no elements", attribute->name);
  case ATTRIBUTE_INTEGERS:
    FOR_EACH (item, attribute->integers) PUSH(c, elements, expr_integer(c, DTYPE_INT64, item));
    break;
  case ATTRIBUTE_REALS:
    FOR_EACH (item, attribute->reals) PUSH(c, elements, expr_number(c, DTYPE_FLOAT64, item));
    break;
  case ATTRIBUTE_EXPRESSIONS: return attribute->expressions;
  }
  return elements;
}

// A list that is too long for its type to carry, such as the sizes of a Split into many parts.
static ExprList data_elements(Context *c, const Value *value, int64_t count) {
  Scalar *row = NEW_ARRAY(c, Scalar, count);
  arithmetic_load(value->type->element, value->definition->data.bytes, 1, row, count);
  ExprList elements = {0};
  FOR_RANGE (i, count) PUSH(c, elements, expr_constant(c, value->type->element, row[i]));
  return elements;
}

void call_take_symbols(Definition *d) {
  Context *c = d->c;
  const Builder *b = d->builder;
  d->symbols = b->graph.symbols;
  FOR_EACH (symbol, d->symbols) namer_reserve(c, &d->names, symbol.variable->name);
  d->facts = b->facts;
  FOR_EACH (requirement, d->requirements)
    d->facts = facts_assume(c, d->facts, requirement.condition);
}

// The known tensor takes the argument's place, and its symbols come into scope.
static void read_argument(Definition *d, int position, Exactness exactness) {
  Builder *b = d->builder;
  const Value *value = d->arguments.items[position];
  Site site = {.origins = d->origins};
  d->arguments.items[position] = dtype_is_float(value->type->element)
                                     ? reals_known(b, value, site)
                                     : builder_known(b, value, exactness, site);
  call_take_symbols(d);
}

// Only where it `reads` may an argument be one that only the run knows.
static ExprList elements_of(Definition *d, const char *name, bool reads, Exactness exactness) {
  const Attribute *attribute = call_attribute(d, name);
  if (attribute) return attribute_elements(d->c, attribute);
  int position = find_argument(d, name);
  if (position < 0) return (ExprList){0};
  const Value *value = d->arguments.items[position];
  require_rank(d, name, tensor_of(value->type->shape, NULL), 0, 1);
  int64_t count = type_count(d->c, value->type);
  if (value->type->known || count == 0) return simplify_all(d->c, d->facts, value->type->elements);
  if (value->definition && value->definition->kind == BINDING_DATA && count <= UINT16_MAX)
    return data_elements(d->c, value, count);
  if (count < 0)
    unsupported(d, "'%s' has %s values; their number must be known at compile time", name,
                spell_exprs(d->c, value->type->shape));
  if (!reads || !d->builder ||
      !(type_is_readable(d->c, value->type) || reals_are_readable(d->c, value->type)))
    unsupported(d, "'%s' is known only at run time; it must be a constant, or follow from shapes",
                name);
  read_argument(d, position, exactness);
  return elements_of(d, name, false, exactness);
}

ExprList call_elements(Definition *d, const char *name) {
  return elements_of(d, name, true, KNOWN_EXACTLY);
}

ExprList call_bounds(Definition *d, const char *name) {
  return elements_of(d, name, true, KNOWN_CLAMPED);
}

ExprList call_sizes(Definition *d, const char *name) {
  ExprList sizes = {0};
  FOR_EACH (element, call_elements(d, name)) {
    Scalar value = element->constant;
    if (expr_is_constant(element) &&
        (value.integer > LARGEST_SIZE || value.integer < -LARGEST_SIZE))
      invalid(d, "'%s' holds %" PRId64 "; a size is at most %" PRId64, name, value.integer,
              LARGEST_SIZE);
    PUSH(d->c, sizes, known_size(d, element));
  }
  return sizes;
}

ExprList call_shape(Definition *d, const char *name) {
  Context *c = d->c;
  ExprList shape = call_sizes(d, name);
  FOR_EACH (size, shape)
    require(d, expr_le(c, expr_index(c, 0), size),
            format(c, "'%s' holds {}; it must not be negative", name), size);
  return shape;
}

static ExprList call_constants(Definition *d, const char *name) {
  ExprList elements = elements_of(d, name, false, KNOWN_EXACTLY);
  FOR_EACH (element, elements)
    if (!expr_is_constant(element))
      unsupported(d, "'%s' holds %s; it must be a constant", name, spell_expr(d->c, element));
  return elements;
}

IntegerList call_integers(Definition *d, const char *name) {
  IntegerList integers = {0};
  FOR_EACH (element, call_constants(d, name))
    PUSH(d->c, integers, expr_cast(d->c, DTYPE_INT64, element)->constant.integer);
  return integers;
}

int64_t call_integer(Definition *d, const char *name) {
  if (!call_has(d, name)) return 0;
  IntegerList integers = call_integers(d, name);
  require_length(d, name, integers.count, 1);
  EXPECT(d->c, integers.count);
  return integers.items[0];
}

RealList call_reals(Definition *d, const char *name) {
  RealList reals = {0};
  FOR_EACH (element, call_constants(d, name)) PUSH(d->c, reals, element->constant.real);
  return reals;
}

IntegerList axes_normalise(Definition *d, const char *name, IntegerList axes, int axis_count) {
  IntegerList normal = {0};
  FOR_EACH (axis, axes) {
    if (!axis_count) invalid(d, "'%s' names axis %" PRId64 ", but a scalar has none", name, axis);
    if (axis < -axis_count || axis >= axis_count)
      invalid(d, "'%s' names axis %" PRId64 "; it must be from %d to %d", name, axis, -axis_count,
              axis_count - 1);
    if (axis < 0) axis += axis_count;
    if (CONTAINS(normal, axis)) invalid(d, "'%s' names axis %" PRId64 " twice", name, axis);
    PUSH(d->c, normal, axis);
  }
  return normal;
}

IntegerList call_axes(Definition *d, const char *name, int axis_count) {
  return axes_normalise(d, name, call_integers(d, name), axis_count);
}

int call_axis(Definition *d, const char *name, int axis_count) {
  IntegerList axes = LIST_OF(d->c, IntegerList, call_integer(d, name));
  return (int)axes_normalise(d, name, axes, axis_count).items[0];
}
