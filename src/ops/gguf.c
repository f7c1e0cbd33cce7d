// GGUF's blocks of quantised weights. Each format is the formula for element `j` of one block.

#include "ops/definition.h"

typedef struct Packed {
  Definition *d;
  Context *c;
  Tensor bytes;
  const Expr *start; // of the block
  const Expr *j;
} Packed;

// Bytes and fields are int32.
static const Expr *byte_at(const Packed *p, int offset, const Expr *index) {
  const Expr *at = expr_add(p->c, p->start, expr_offset(p->c, index, offset));
  return expr_cast(p->c, DTYPE_INT32, tensor_at(p->d, p->bytes, LIST_OF(p->c, ExprList, at)));
}

static const Expr *signed_byte(const Packed *p, int offset, const Expr *index) {
  return quote(p->c, "float32(int8(_1))", byte_at(p, offset, index));
}

static const Expr *pair_at(const Packed *p, int offset) {
  const Expr *zero = expr_index(p->c, 0);
  return quote(p->c, "_1 | _2 << 8", byte_at(p, offset, zero), byte_at(p, offset + 1, zero));
}

static const Expr *half_at(const Packed *p, int offset) {
  const Expr *bits = expr_cast(p->c, DTYPE_UINT16, pair_at(p, offset));
  return expr_cast(p->c, DTYPE_FLOAT32, expr_bitcast(p->c, DTYPE_FLOAT16, bits));
}

// Field `i` of those that lie in runs of `run` bytes. A run holds its first fields in the lowest
// bits of each of its bytes, the next ones above those, and so on.
static const Expr *field(const Packed *p, int offset, int bits, int run, const Expr *i) {
  Context *c = p->c;
  const Expr *length = expr_index(c, run), *planes = expr_index(c, 8 / bits);
  const Expr *byte =
      byte_at(p, offset, quote(c, "_1 // (_2 * _3) * _2 + _1 % _2", i, length, planes));
  const Expr *shift = expr_scale(c, quote(c, "_1 // _2 % _3", i, length, planes), bits);
  return quote(c, "_1 >> int32(_2) & _3", byte, shift,
               expr_integer(c, DTYPE_INT32, (1 << bits) - 1));
}

// The number of the element's group, among groups of this size.
static const Expr *group(const Packed *p, int size) {
  return expr_floor_div(p->c, p->j, expr_index(p->c, size));
}

static const Expr *nibble(const Packed *p, int offset) { return field(p, offset, 4, 16, p->j); }

static const Expr *five_bits(const Packed *p, int offset) {
  return quote(p->c, "_1 << 4 | _2", field(p, offset, 1, 1, p->j), nibble(p, offset + 4));
}

// The sixteen uneven steps of the IQ4 formats.
static const Expr *uneven_step(const Packed *p, const Expr *code) {
  static const int steps[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                              1,    13,   25,  38,  53,  69,  89,  113};
  const Expr *value = expr_number(p->c, DTYPE_FLOAT32, steps[0]);
  for (int i = 1; i < COUNT_OF(steps); i++)
    value = quote(p->c, "select(_1 == _2, _3, _4)", code, expr_integer(p->c, DTYPE_INT32, i),
                  expr_number(p->c, DTYPE_FLOAT32, steps[i]), value);
  return value;
}

static const Expr *as_float(const Packed *p, DType type, const Expr *code) {
  const Expr *bits = expr_cast(p->c, DTYPE_UINT8, code);
  return expr_cast(p->c, DTYPE_FLOAT32, expr_bitcast(p->c, type, bits));
}

#define VALUE(formula, ...) quote(p->c, formula, __VA_ARGS__)

static const Expr *q1_0(const Packed *p) {
  return VALUE("select(_2 == 1, _1, -_1)", half_at(p, 0), field(p, 2, 1, 1, p->j));
}

static const Expr *q2_0(const Packed *p) {
  return VALUE("_1 * float32(_2 - 1)", half_at(p, 0), field(p, 2, 2, 1, p->j));
}

static const Expr *q4_0(const Packed *p) {
  return VALUE("_1 * float32(_2 - 8)", half_at(p, 0), nibble(p, 2));
}

static const Expr *q4_1(const Packed *p) {
  return VALUE("_1 * float32(_2) + _3", half_at(p, 0), nibble(p, 4), half_at(p, 2));
}

static const Expr *q5_0(const Packed *p) {
  return VALUE("_1 * float32(_2 - 16)", half_at(p, 0), five_bits(p, 2));
}

static const Expr *q5_1(const Packed *p) {
  return VALUE("_1 * float32(_2) + _3", half_at(p, 0), five_bits(p, 4), half_at(p, 2));
}

static const Expr *q8_0(const Packed *p) {
  return VALUE("_1 * _2", half_at(p, 0), signed_byte(p, 2, p->j));
}
static const Expr *q8_1(const Packed *p) {
  return VALUE("_1 * _2", half_at(p, 0), signed_byte(p, 4, p->j));
}

static const Expr *q2_k(const Packed *p) {
  return VALUE("_1 * float32(_3 & 15) * float32(_4) - _2 * float32(_3 >> 4)", half_at(p, 80),
               half_at(p, 82), byte_at(p, 0, group(p, 16)), field(p, 16, 2, 32, p->j));
}

static const Expr *q3_k(const Packed *p) {
  return VALUE("_1 * float32((_2 | _3 << 4) - 32) * float32((_4 | _5 << 2) - 4)", half_at(p, 108),
               field(p, 96, 4, 8, group(p, 16)), field(p, 104, 2, 4, group(p, 16)),
               field(p, 32, 2, 32, p->j), field(p, 0, 1, 32, p->j));
}

// Eight scales (`which` is 0) or minima (1) of six bits. The first four have a byte each, whose
// spare bits are the high ones of the other four.
static const Expr *six_bits(const Packed *p, int which) {
  const Expr *slot = VALUE("_1 % 4", group(p, 32));
  return VALUE("float32(select(_1 < 4, _2 & 63, _3 >> _4 & 15 | _2 >> 6 << 4))", group(p, 32),
               byte_at(p, 4 + 4 * which, slot), byte_at(p, 12, slot),
               expr_integer(p->c, DTYPE_INT32, which ? 4 : 0));
}

static const Expr *with_minima(const Packed *p, const Expr *code) {
  return VALUE("_1 * _2 * float32(_3) - _4 * _5", half_at(p, 0), six_bits(p, 0), code,
               half_at(p, 2), six_bits(p, 1));
}

static const Expr *q4_k(const Packed *p) { return with_minima(p, field(p, 16, 4, 32, p->j)); }

static const Expr *q5_k(const Packed *p) {
  return with_minima(p,
                     VALUE("_1 | _2 << 4", field(p, 48, 4, 32, p->j), field(p, 16, 1, 32, p->j)));
}

static const Expr *q6_k(const Packed *p) {
  return VALUE("_1 * _2 * float32((_3 | _4 << 4) - 32)", half_at(p, 208),
               signed_byte(p, 192, group(p, 16)), field(p, 0, 4, 64, p->j),
               field(p, 128, 2, 32, p->j));
}

static const Expr *q8_k(const Packed *p) {
  const Expr *bits = VALUE("_1 | _2 << 16", pair_at(p, 0), pair_at(p, 2));
  return VALUE("_1 * _2", expr_bitcast(p->c, DTYPE_FLOAT32, bits), signed_byte(p, 4, p->j));
}

static const Expr *iq4_nl(const Packed *p) {
  return VALUE("_1 * _2", half_at(p, 0), uneven_step(p, nibble(p, 2)));
}

static const Expr *iq4_xs(const Packed *p) {
  return VALUE("_1 * float32((_2 | _3 << 4) - 32) * _4", half_at(p, 0),
               field(p, 4, 4, 1, group(p, 32)), field(p, 2, 2, 1, group(p, 32)),
               uneven_step(p, nibble(p, 8)));
}

// A byte is a fraction of five ternary digits, in runs of 32, 16 and 4 bytes.
static const Expr *tq1_0(const Packed *p) {
  const Expr *at =
      VALUE("select(_1 < 160, _1 % 32, select(_1 < 240, 32 + _1 % 16, 48 + _1 % 4))", p->j);
  const Expr *digit = VALUE(
      "int32(select(_1 < 160, _1 // 32, select(_1 < 240, _1 // 16 - 10, _1 // 4 - 60)))", p->j);
  const Expr *power = VALUE("select(_1 == 4, 81, ((_1 & 1) * 2 + 1) * ((_1 & 2) * 4 + 1))", digit);
  return VALUE("_1 * float32(((_2 * _3 & 255) * 3 >> 8) - 1)", half_at(p, 52), byte_at(p, 0, at),
               power);
}

static const Expr *tq2_0(const Packed *p) {
  return VALUE("_1 * float32(_2 - 1)", half_at(p, 64), field(p, 0, 2, 32, p->j));
}

// The scale is a power of two even where float8_e8m0fnu has its NaN. It comes in two factors.
static const Expr *mxfp4(const Packed *p) {
  const Expr *code = byte_at(p, 0, expr_index(p->c, 0));
  return VALUE("_1 * _2 * float32(max(_3 - 253, 1))",
               as_float(p, DTYPE_FLOAT4_E2M1FN, nibble(p, 1)),
               as_float(p, DTYPE_FLOAT8_E8M0FNU, VALUE("min(_1, 254)", code)), code);
}

// The scale has no sign; the code that would be its NaN is 0, or with the spare bit one more step.
static const Expr *nvfp4(const Packed *p) {
  const Expr *code = byte_at(p, 0, group(p, 16));
  return VALUE("select(_1 == 127, 0, select(_1 == 255, 480, abs(_2))) * _3", code,
               as_float(p, DTYPE_FLOAT8_E4M3FN, code),
               as_float(p, DTYPE_FLOAT4_E2M1FN, field(p, 4, 4, 8, p->j)));
}

typedef struct Format {
  const char *name;
  int elements, bytes;
  const Expr *(*element)(const Packed *p);
} Format;

#define FORMAT(name, elements, bytes)                                                              \
  { "gguf:" #name, elements, bytes, name }

// clang-format off
static const Format formats[] = {
  FORMAT(q1_0, 128, 18),  FORMAT(q2_0, 64, 18),     FORMAT(q4_0, 32, 18),   FORMAT(q4_1, 32, 20),
  FORMAT(q5_0, 32, 22),   FORMAT(q5_1, 32, 24),     FORMAT(q8_0, 32, 34),   FORMAT(q8_1, 32, 36),
  FORMAT(q2_k, 256, 84),  FORMAT(q3_k, 256, 110),   FORMAT(q4_k, 256, 144), FORMAT(q5_k, 256, 176),
  FORMAT(q6_k, 256, 210), FORMAT(q8_k, 256, 292),   FORMAT(tq1_0, 256, 54), FORMAT(tq2_0, 256, 66),
  FORMAT(iq4_nl, 32, 18), FORMAT(iq4_xs, 256, 136), FORMAT(mxfp4, 32, 17),  FORMAT(nvfp4, 64, 36),
};
// clang-format on

static Format read_format(Definition *d) {
  StringList names = {0};
  FOR_RANGE (i, COUNT_OF(formats)) {
    if (call_string_is(d, "format", formats[i].name)) return formats[i];
    PUSH(d->c, names, formats[i].name);
  }
  unsupported(d, "'format' is %s; the supported ones are %s",
              spell_string(d->c, call_attribute(d, "format")->string), join(d->c, names, ", "));
}

static void dequantize_packed(Definition *d) {
  Context *c = d->c;
  Format f = read_format(d);
  Tensor x = call_tensor(d, "x");
  DType type = call_dtype(d, "output_dtype");
  if (x.value->type != DTYPE_UINT8 || !dtype_is_float(type))
    invalid(d, "it makes floats from uint8, not %s from %s", dtype_name(type),
            dtype_name(x.value->type));
  ExprList shape = call_shape(d, "shape");
  if (!shape.count) invalid(d, "'shape' is empty; it must have an axis for the blocks");
  const Expr *elements = expr_index(c, f.elements);
  require(d, quote(c, "_1 % _2 == 0", LAST(shape), elements),
          "'shape' ends with {}; it must be a multiple of a block's {} elements", LAST(shape),
          elements);
  const Expr *blocks = expr_floor_div(c, shape_count(d, shape), elements);
  require_rank(d, "x", x, 1, 1);
  require_extent(d, "x", x, 0, expr_scale(c, blocks, f.bytes));
  Packed p = {d, c, x, expr_scale(c, place(d, 0), f.bytes), place(d, 1)};
  Tensor y = tensor_cast(d, tensor_of(LIST_OF(c, ExprList, blocks, elements), f.element(&p)), type);
  call_yield(d, tensor_reshape(d, tensor_store(d, "blocks", y), shape));
}

// clang-format off
const Operator gguf_operators[] = {
  {"DequantizePacked", 29, "x: integer, *, format: str, shape: ints, output_dtype=1",
   .build = dequantize_packed},
  {0},
};
// clang-format on
