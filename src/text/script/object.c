// Makes and describes objects, and defines how the types of numbers combine.
#include "text/script/object.h"

#include "ir/spell.h"

Object object_integer(Wide integer) { return (Object){OBJECT_INTEGER, .integer = integer}; }
Object object_scalar(const Expr *scalar) { return (Object){OBJECT_SCALAR, .scalar = scalar}; }
Object object_list(ObjectList items) { return (Object){OBJECT_LIST, .items = items}; }
Object object_unset(const char *reason) { return (Object){OBJECT_UNSET, .string = reason}; }

Object object_real(Context *c, double real) {
  return (Object){OBJECT_SCALAR, .weak = true, .scalar = expr_number(c, DTYPE_FLOAT64, real)};
}

Object object_tensor(Context *c, View view) {
  return (Object){OBJECT_TENSOR, .view = CLONE(c, &view)};
}

Object object_shape(Context *c, ExprList shape) {
  ObjectList items = {0};
  FOR_EACH (extent, shape) PUSH(c, items, object_scalar(extent));
  return object_list(items);
}

ExprList view_shape(const View *view) {
  if (view->axes.count) return view->shape;
  return SLICE(view->buffer->shape, view->indices.count, view->buffer->shape.count);
}

bool objects_same(Object a, Object b) {
  if (a.kind != b.kind) return false;
  switch (a.kind) {
  case OBJECT_NONE: return true;
  case OBJECT_INTEGER: return a.integer == b.integer;
  case OBJECT_SCALAR: return a.scalar == b.scalar && a.weak == b.weak;
  case OBJECT_STRING:
  case OBJECT_UNSET: return a.string == b.string;
  case OBJECT_DTYPE: return a.dtype == b.dtype;
  case OBJECT_TENSOR:
    if (a.view->axes.count || b.view->axes.count) return a.view == b.view;
    return a.view->buffer == b.view->buffer && LISTS_EQUAL(a.view->indices, b.view->indices) &&
           LISTS_EQUAL(a.view->checks, b.view->checks);
  case OBJECT_SEQUENCE: return a.sequence == b.sequence;
  case OBJECT_FUNCTION:
    return a.function.syntax == b.function.syntax && a.function.outer == b.function.outer;
  case OBJECT_LIST: break;
  }
  if (a.items.count != b.items.count) return false;
  FOR_RANGE (i, a.items.count)
    if (!objects_same(a.items.items[i], b.items.items[i])) return false;
  return true;
}

const char *wide_spell(Context *c, Wide integer) {
  if (integer < 0) return format(c, "-%s", wide_spell(c, -integer));
  return format(c, "%s%d", integer >= 10 ? wide_spell(c, integer / 10) : "", (int)(integer % 10));
}

const char *object_describe(Context *c, Object o) {
  switch (o.kind) {
  case OBJECT_NONE:
  case OBJECT_UNSET: return "None";
  case OBJECT_INTEGER: return "an integer";
  case OBJECT_STRING: return "a string";
  case OBJECT_DTYPE: return "a type";
  case OBJECT_LIST: return format(c, "a list of %d", o.items.count);
  case OBJECT_TENSOR:
    return format(c, "a tensor of %s", spell_tensor(c, o.view->buffer->type, view_shape(o.view)));
  case OBJECT_SEQUENCE: return "a range";
  case OBJECT_FUNCTION: return "a function";
  case OBJECT_SCALAR: break;
  }
  if (o.weak) return "a float";
  return o.scalar->type == DTYPE_INDEX ? "an integer" : dtype_name(o.scalar->type);
}

NumberType number_type(Object number) {
  if (number.kind == OBJECT_SCALAR) return (NumberType){number.scalar->type, number.weak};
  if (number.integer > INT64_MAX) return (NumberType){DTYPE_UINT64, false};
  return (NumberType){DTYPE_INDEX, true};
}

Object number_of(const Expr *scalar, NumberType type) {
  return (Object){OBJECT_SCALAR, .weak = type.weak && dtype_is_float(type.type), .scalar = scalar};
}

bool number_fits(Object number, DType type) {
  if (number.kind != OBJECT_INTEGER || dtype_is_float(type)) return true;
  Wide count = (Wide)1 << (type == DTYPE_BOOL ? 1 : dtype_bits(type));
  Wide least = type == DTYPE_BOOL || dtype_class(type) == CLASS_UNSIGNED ? 0 : -count / 2;
  return number.integer >= least && number.integer < least + count;
}

static DType wider(DType a, DType b) { return dtype_bits(a) >= dtype_bits(b) ? a : b; }

// `real` is a float, and the types differ.
static NumberType promote_real(NumberType real, NumberType other) {
  if (other.type == DTYPE_INDEX) return real;
  if (dtype_is_float(other.type)) {
    if (real.weak || other.weak) return real.weak ? other : real;
    bool narrow = dtype_is_narrow(real.type) && dtype_is_narrow(other.type);
    return (NumberType){narrow ? DTYPE_FLOAT32 : wider(real.type, other.type), false};
  }
  int bits = dtype_bits(other.type);
  DType exact = bits <= 8 ? real.type : bits == 16 ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
  return (NumberType){wider(real.type, exact), false};
}

// Of two different data integers.
static bool promote_integers(DType a, DType b, DType *result) {
  if (dtype_class(a) == CLASS_UNSIGNED && dtype_class(b) == CLASS_SIGNED)
    return promote_integers(b, a, result);
  *result = wider(a, b);
  if (dtype_class(a) == dtype_class(b) || dtype_bits(a) > dtype_bits(b)) return true;
  *result = DTYPE_INT8;
  while (*result < DTYPE_INT64 && dtype_bits(*result) <= dtype_bits(b)) ++*result;
  return b != DTYPE_UINT64;
}

bool number_promote(NumberType a, NumberType b, NumberType *result) {
  *result = (NumberType){a.type, a.weak && b.weak};
  if (a.type == b.type) return true;
  if (a.type == DTYPE_STRING || b.type == DTYPE_STRING) return false;
  if (a.type == DTYPE_BOOL || b.type == DTYPE_BOOL) {
    *result = a.type == DTYPE_BOOL ? b : a;
    result->weak &= result->type != DTYPE_INDEX;
  } else if (dtype_is_float(a.type) || dtype_is_float(b.type)) {
    *result = dtype_is_float(a.type) ? promote_real(a, b) : promote_real(b, a);
  } else if (a.type == DTYPE_INDEX || b.type == DTYPE_INDEX) {
    // Sizes and positions soon outgrow 8 or 16 bits.
    DType data = a.type == DTYPE_INDEX ? b.type : a.type;
    *result = (NumberType){a.weak || b.weak ? data : wider(data, DTYPE_INT32), false};
  } else {
    return promote_integers(a.type, b.type, &result->type);
  }
  return true;
}

NumberType number_real_type(NumberType type) {
  if (dtype_is_float(type.type)) return type;
  if (!dtype_is_integer(type.type)) return (NumberType){DTYPE_FLOAT64, true};
  return promote_real((NumberType){DTYPE_FLOAT32, false}, type);
}

static bool make_room(Object number, NumberType *type) {
  if (number_fits(number, type->type)) return true;
  DType own = number_fits(number, DTYPE_INT32) ? DTYPE_INT32 : DTYPE_INT64;
  return number_fits(number, own) && number_promote(*type, (NumberType){own, false}, type);
}

bool number_widen(NumberType type, Object number, NumberType *result) {
  return number_promote(type, number_type(number), result) && make_room(number, result);
}

bool number_join(Object a, Object b, NumberType *result) {
  return number_widen(number_type(a), b, result) && make_room(a, result);
}
