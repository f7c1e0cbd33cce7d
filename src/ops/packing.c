// Fields of any width that lie end to end along an axis of words, from the lowest bit. A field is a
// group of digits in some radix, the least first; with `bits` it is one digit.
#include <inttypes.h>

#include "ops/definition.h"

typedef struct Code {
  int64_t radix, digits;
  int width;     // of a field, in bits
  DType type;    // holds a field, and a word
  Tensor powers; // of the radix, for each digit
} Code;

static Code read_code(Definition *d) {
  Context *c = d->c;
  bool by_bits = call_has(d, "bits");
  if (by_bits == call_has(d, "radix") || by_bits == call_has(d, "group_size"))
    invalid(d, "it takes either 'bits', or both 'radix' and 'group_size'");
  int64_t bits = call_integer(d, "bits");
  if (by_bits && (bits < 1 || bits > 8))
    invalid(d, "'bits' is %" PRId64 "; it must be from 1 to 8", bits);
  Code code = {.radix = by_bits ? 1 << bits : call_integer(d, "radix"),
               .digits = by_bits ? 1 : call_integer(d, "group_size")};
  ExprList powers = {0};
  int64_t power = 1;
  bool fits = code.radix >= 2 && code.radix <= 256 && code.digits > 0;
  while (fits && powers.count < code.digits) {
    PUSH(c, powers, expr_integer(c, DTYPE_INT64, power));
    fits = !__builtin_mul_overflow(power, code.radix, &power);
  }
  if (!fits)
    invalid(d,
            "'radix' is %" PRId64 " and 'group_size' is %" PRId64 "; they must be from 2 to 256 "
            "and positive, and their power must fit int64",
            code.radix, code.digits);
  while ((power - 1) >> code.width) code.width++;
  code.type = code.width <= 32 ? DTYPE_UINT32 : DTYPE_UINT64;
  code.powers = tensor_store(d, "powers", tensor_list(d, code.type, powers));
  return code;
}

static int word_bits(Definition *d, const char *what, DType type) {
  if (type != DTYPE_UINT8 && type != DTYPE_UINT32)
    invalid(d, "'%s' is %s; it must be uint8 or uint32", what, dtype_name(type));
  return dtype_bits(type);
}

static const Expr *field_count(Context *c, Code code, const Expr *count) {
  return expr_ceil_div(c, count, expr_index(c, code.digits));
}

static const Expr *word_count(Context *c, Code code, const Expr *count, int bits) {
  return expr_ceil_div(c, expr_scale(c, field_count(c, code, count), code.width),
                       expr_index(c, bits));
}

// `t` at a position along `axis`, or 0 past its end.
static const Expr *or_zero(Definition *d, Tensor t, int axis, const Expr *index) {
  Context *c = d->c;
  const Expr *inside = quote(c, "min(_1, _2 - 1)", index, extent(t, axis));
  return quote(c, "select(_1 < _2, _3, 0)", index, extent(t, axis),
               expr_replace(c, t.value, place(d, axis), inside));
}

// Fields of `from` bits lie along `axis` of `t`, whose type holds them. This gives field
// number `position` of the same stream, cut into fields of `to` bits. The stream ends in zeros.
static const Expr *recut(Definition *d, Tensor t, int axis, int from, int to,
                         const Expr *position) {
  Context *c = d->c;
  DType type = t.value->type;
  const Expr *start = expr_scale(c, position, to), *size = expr_index(c, from);
  const Expr *first = expr_floor_div(c, start, size);
  const Expr *skipped = expr_cast(c, type, expr_floor_mod(c, start, size));
  int parts = from % to == 0 ? 1 : to % from == 0 ? to / from : (to + from - 2) / from + 1;
  const Expr *bits =
      expr_binary(c, EXPR_SHIFT_RIGHT, expr_replace(c, t.value, place(d, axis), first), skipped);
  for (int part = 1; part < parts; part++) {
    const Expr *next = or_zero(d, t, axis, expr_offset(c, first, part));
    bits = quote(c, "_1 | _2 << _3 - _4", bits, next, expr_integer(c, type, (int64_t)part * from),
                 skipped);
  }
  return quote(c, "_1 & _2", bits, expr_integer(c, type, (int64_t)(UINT64_MAX >> (64 - to))));
}

// Each group of digits along `axis` as one number.
static Tensor join_digits(Definition *d, Tensor x, int axis, Code code) {
  Context *c = d->c;
  if (code.digits == 1) return x;
  const Expr *digit = place(d, rank(x)), *digits = expr_index(c, code.digits);
  const Expr *index = quote(c, "_1 * _2 + _3", place(d, axis), digits, digit);
  Tensor terms = tensor_of(exprs_with(c, x.shape, axis, field_count(c, code, extent(x, axis))),
                           or_zero(d, x, axis, index));
  terms.value = expr_mul(c, terms.value, tensor_at(d, code.powers, LIST_OF(c, ExprList, digit)));
  PUSH(c, terms.shape, digits);
  return tensor_fold(d, "fields", EXPR_ADD, terms, rank(x));
}

static void pack(Definition *d) {
  Context *c = d->c;
  Code code = read_code(d);
  DType word = call_dtype(d, "output_type");
  int bits = word_bits(d, "output_type", word);
  Tensor x = call_tensor(d, "x");
  if (x.value->type != DTYPE_UINT8)
    invalid(d, "'x' is %s; it must be uint8", dtype_name(x.value->type));
  int axis = call_axis(d, "axis", rank(x));
  ExprList shape = exprs_with(c, x.shape, axis, word_count(c, code, extent(x, axis), bits));
  Tensor fields = join_digits(d, tensor_cast(d, x, code.type), axis, code);
  const Expr *value = recut(d, fields, axis, code.width, bits, place(d, axis));
  call_yield(d, tensor_cast(d, tensor_of(shape, value), word));
}

static void unpack(Definition *d) {
  Context *c = d->c;
  Code code = read_code(d);
  Tensor x = call_tensor(d, "x");
  int bits = word_bits(d, "x", x.value->type), axis = call_axis(d, "axis", rank(x));
  ExprList counts = call_shape(d, "count");
  require_length(d, "count", counts.count, 1);
  require_extent(d, "x", x, axis, word_count(c, code, counts.items[0], bits));
  const Expr *digits = expr_index(c, code.digits);
  const Expr *value = recut(d, tensor_cast(d, x, code.type), axis, bits, code.width,
                            expr_floor_div(c, place(d, axis), digits));
  if (code.digits > 1) {
    ExprList digit = LIST_OF(c, ExprList, expr_floor_mod(c, place(d, axis), digits));
    value = quote(c, "_1 // _2 % _3", value, tensor_at(d, code.powers, digit),
                  expr_integer(c, code.type, code.radix));
  }
  call_yield(d, tensor_cast(d, tensor_of(exprs_with(c, x.shape, axis, counts.items[0]), value),
                            DTYPE_UINT8));
}

// A tensor whose elements have less than a byte each, from the bytes that ONNX packs it in.
static void unpack_elements(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  DType type = call_dtype(d, "dtype");
  if (x.value->type != DTYPE_UINT8 || dtype_bits(type) >= 8)
    invalid(d, "it makes a type of less than a byte from uint8, not %s from %s", dtype_name(type),
            dtype_name(x.value->type));
  ExprList shape = call_shape(d, "shape");
  require_rank(d, "x", x, 1, 1);
  require_extent(
      d, "x", x, 0,
      expr_ceil_div(c, expr_scale(c, shape_count(d, shape), dtype_bits(type)), expr_index(c, 8)));
  const Expr *position = shape_flatten(d, shape, places(d, 0, shape.count));
  const Expr *bits = recut(d, tensor_cast(d, x, DTYPE_UINT32), 0, 8, dtype_bits(type), position);
  call_yield(d, tensor_of(shape, expr_bitcast(c, type, expr_cast(c, DTYPE_UINT8, bits))));
}

#define CODE "*, axis=-1, bits: int=None, radix: int=None, group_size: int=None"

// clang-format off
const Operator packing_operators[] = {
  {"Pack",            29, "x: integer, " CODE ", output_type=2",    .build = pack},
  {"Unpack",          29, "x: integer, count: integer, " CODE,      .build = unpack},
  {"unpack_elements", 1,  "x: integer, *, dtype: int, shape: ints", .build = unpack_elements},
  {0},
};
// clang-format on
