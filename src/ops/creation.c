// Operators that make a tensor from sizes and constants, without reading any elements.
#include "base/integer.h"
#include "ops/naming.h"

static int clamp_axis(int64_t axis, int axis_count) {
  return (int)(axis < 0 ? integer_max(axis + axis_count, 0) : integer_min(axis, axis_count));
}

static void shape(Definition *d) {
  Tensor x = call_tensor(d, "x");
  int start = clamp_axis(call_integer(d, "start"), rank(x));
  int end = call_has(d, "end") ? clamp_axis(call_integer(d, "end"), rank(x)) : rank(x);
  call_yield(d, tensor_list(d, DTYPE_INT64, SLICE(x.shape, start, end < start ? start : end)));
}

static void size(Definition *d) {
  const Expr *count = shape_count(d, call_tensor(d, "x").shape);
  call_yield(d, tensor_of((ExprList){0}, expr_cast(d->c, DTYPE_INT64, count)));
}

static const Expr *only_element(Definition *d, const char *name) {
  ExprList elements = call_elements(d, name);
  require_length(d, name, elements.count, 1);
  signature_check_type(d->c, name, elements.items[0]->type);
  return elements.items[0];
}

static void constant_of_shape(Definition *d) {
  const Expr *value =
      call_has(d, "value") ? only_element(d, "value") : expr_number(d->c, DTYPE_FLOAT32, 0);
  ExprList sizes = call_shape(d, "shape");
  require_countable(d, sizes);
  call_yield(d, tensor_of(sizes, value));
}

static const Expr *whole_element(Definition *d, const char *name) {
  const Expr *element = only_element(d, name);
  return dtype_is_float(element->type) ? known_size(d, element) : call_sizes(d, name).items[0];
}

static Tensor whole_range(Definition *d, const Expr *start, const Expr *limit, const Expr *delta) {
  Context *c = d->c;
  const Expr *count =
      quote(c, "max(select(_3 > 0, (_2 - _1 + _3 - 1) // _3, (_1 - _2 - _3 - 1) // -_3), 0)", start,
            limit, delta);
  return tensor_of(LIST_OF(c, ExprList, count),
                   quote(c, "_1 + _2 * _3", start, place(d, 0), delta));
}

static Tensor real_range(Definition *d) {
  Context *c = d->c;
  const Expr *start = expr_cast(c, DTYPE_FLOAT64, only_element(d, "start"));
  const Expr *limit = expr_cast(c, DTYPE_FLOAT64, only_element(d, "limit"));
  const Expr *delta = expr_cast(c, DTYPE_FLOAT64, only_element(d, "delta"));
  const Expr *count = quote(c, "ceil((_2 - _1) / _3)", start, limit, delta);
  const Expr *most = expr_number(c, DTYPE_FLOAT64, (double)LARGEST_SIZE);
  require_that(d, quote(c, "_1 <= _2 and _3 != 0", count, most, delta),
               (Message){.text = "the range is endless; its ends must be finite, and 'delta' "
                                 "positive or negative"});
  return tensor_of(LIST_OF(c, ExprList, quote(c, "max(index(_1), 0)", count)),
                   quote(c, "_1 + float64(_2) * _3", start, place(d, 0), delta));
}

static void range(Definition *d) {
  const Expr *start = whole_element(d, "start");
  const Expr *limit = whole_element(d, "limit");
  const Expr *delta = whole_element(d, "delta");
  if (delta)
    require(d, quote(d->c, "_1 != 0", delta), "'delta' is {}; it must be positive or negative",
            delta);
  Tensor y = start && limit && delta ? whole_range(d, start, limit, delta) : real_range(d);
  if (!delta || !expr_is_constant(delta)) y.shape = call_name_shape(d, y.shape);
  call_yield(d, tensor_cast(d, y, only_element(d, "start")->type));
}

static void eye_like(Definition *d) {
  Tensor x = call_tensor(d, "x");
  require_rank(d, "x", x, 2, 2);
  DType type = call_has(d, "dtype") ? call_dtype(d, "dtype") : x.value->type;
  const Expr *on_diagonal =
      quote(d->c, "_1 - _2 == _3", place(d, 1), place(d, 0), call_sizes(d, "k").items[0]);
  call_yield(d, tensor_cast(d, tensor_of(x.shape, on_diagonal), type));
}

static void tensor(Definition *d) {
  Context *c = d->c;
  const char *spelling = call_attribute(d, "dtype")->string;
  DType type;
  if (!dtype_parse(spelling, &type))
    invalid(d, "'dtype' is %s; it must name a type, such as \"int64\"", spell_string(c, spelling));
  signature_check_type(c, "dtype", type);
  ExprList sizes = call_shape(d, "shape"), elements = call_elements(d, "elements");
  const Expr *given = expr_index(c, elements.count), *count = shape_count(d, sizes);
  require(d, expr_eq(c, given, count), "there are {} elements; 'shape' holds {}", given, count);
  call_yield(d, tensor_reshape(d, tensor_list(d, type, elements), sizes));
}

// clang-format off
const Operator creation_operators[] = {
  {"Shape",           1,  "x",                                            .build = shape},
  {"Shape",           15, "x, *, start=0, end: int=None",                 .build = shape},
  {"Size",            1,  "x",                                            .build = size},
  {"ConstantOfShape", 9,  "shape: integer, *, value: exprs=None",
   .build = constant_of_shape},
  {"Range",           11, "start: number, limit, delta, *, " NAMED,      .build = range},
  {"Range",           27, "start: number, limit, delta, *, stash_type=1, " NAMED, .build = range},
  {"EyeLike",         9,  "x, *, dtype: int=None, k=0",                   .build = eye_like},
  {"tensor",          1,  "*, dtype: str, shape: ints, elements: exprs",  .build = tensor},
  {0},
};
// clang-format on
