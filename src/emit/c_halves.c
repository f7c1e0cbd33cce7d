// float16 and bfloat16. C holds their bits in a `uint16_t`. An operation widens its operands to
// float32 and rounds its result, which for + - * / and sqrt is as if it had been rounded only once.
#include "emit/c_dialect.h"
#include "text/text.h"

static const Expr *as_bits(Context *c, const Expr *real) {
  return expr_bitcast(c, DTYPE_UINT32, real);
}

static const Expr *as_real(Context *c, const Expr *bits) {
  return expr_bitcast(c, DTYPE_FLOAT32, bits);
}

static const Expr *widened(Context *c, const Expr *half) {
  const Expr *bits = expr_cast(c, DTYPE_UINT32, expr_bitcast(c, DTYPE_UINT16, half));
  if (half->type == DTYPE_BFLOAT16) return as_real(c, quote(c, "_1 << 16", bits));
  // With the exponent of 2**-14, a denormal's fraction gives its value plus just that.
  const Expr *fields = quote(c, "(_1 & 0x7fff) << 13", bits);
  const Expr *denormal =
      quote(c, "_1 - 0.00006103515625", as_real(c, quote(c, "_1 + 0x38800000", fields)));
  const Expr *normal =
      quote(c, "select(_1 < 0x0f800000, _1 + 0x38000000, _1 | 0x7f800000)", fields);
  return as_real(c, quote(c, "select(_1 < 0x00800000, _2, _3) | (_4 & 0x8000) << 16", fields,
                          as_bits(c, denormal), normal, bits));
}

// Adding just under half of the last place, and one more if that place is odd, rounds ties to even.
static const Expr *narrowed(Context *c, DType type, const Expr *real) {
  const Expr *bits = as_bits(c, real), *size = quote(c, "_1 & 0x7fffffff", bits), *half;
  if (type == DTYPE_BFLOAT16) {
    half = quote(c, "select(_1 > 0x7f800000, 0x7fc0, _1 + 0x7fff + (_1 >> 16 & 1) >> 16)", size);
  } else {
    // The last place of 0.5 is that of a denormal, so the addition does the rounding.
    const Expr *denormal = as_bits(c, quote(c, "_1 + 0.5", as_real(c, size)));
    const Expr *normal = quote(c, "min(_1 - 0x37fff001 + (_1 >> 13 & 1) >> 13, 0x7c00)", size);
    half = quote(c, "select(_1 > 0x7f800000, 0x7e00, select(_1 < 0x38800000, _2 & 0x7ff, _3))",
                 size, denormal, normal);
  }
  half = quote(c, "_1 | _2 >> 16 & 0x8000", half, bits);
  return expr_bitcast(c, type, expr_cast(c, DTYPE_UINT16, half));
}

// A float32 that rounds to a half as `value` does: wherever bits are lost, the last one kept is
// set.
static const Expr *rounded_to_odd(Context *c, const Expr *value) {
  if (dtype_bits(value->type) < 32 || value->type == DTYPE_FLOAT32)
    return expr_cast(c, DTYPE_FLOAT32, value);
  if (!dtype_is_float(value->type) && dtype_bits(value->type) == 64) {
    const Expr *sticky = quote(c, "(_1 | (_1 & 0x7ff) + 0x7ff) >> 11 << 11", value);
    value = quote(c, "select(abs(_1) >> 53 == 0, _1, _2)", value, sticky);
  }
  value = expr_cast(c, DTYPE_FLOAT64, value);
  const Expr *nearest = expr_cast(c, DTYPE_FLOAT32, value);
  return as_real(c, quote(c, "select(_1 == _2, _3, select(abs(_1) < abs(_2), _3 - 1, _3) | 1)",
                          value, expr_cast(c, DTYPE_FLOAT64, nearest), as_bits(c, nearest)));
}

// The same of an integer, without a float64: each step rounds ten more bits to odd.
static const Expr *integer_rounded_to_odd(Context *c, const Expr *value) {
  const Expr *kept = value;
  for (int lost = 10; lost + 14 < dtype_bits(value->type); lost += 10) {
    const Expr *count = expr_integer(c, value->type, lost);
    const Expr *mask = expr_integer(c, value->type, (INT64_C(1) << lost) - 1);
    const Expr *sticky = quote(c, "(_1 | (_1 & _2) + _2) >> _3 << _3", value, mask, count);
    kept = quote(c, "select(abs(_1) >> _2 + 14 == 0, _3, _4)", value, count, kept, sticky);
  }
  return expr_cast(c, DTYPE_FLOAT32, kept);
}

// A device may lack float64, and may have an instruction for the step from float32.
static const Expr *conversion(Printer *p, DType type, const Expr *value) {
  Context *c = p->c;
  if (!dtype_is_half(type)) return widened(c, value);
  if (!p->language || value->type == DTYPE_FLOAT32)
    return narrowed(c, type, rounded_to_odd(c, value));
  bool is_float = dtype_is_float(value->type);
  return expr_cast(c, type, (is_float ? rounded_to_odd : integer_rounded_to_odd)(c, value));
}

// Prints a formula in the helper's parameter, with a name for each of its operations.
static Code print_steps(Printer *p, const Expr *e, Map *done, Text *lines, int *count) {
  const Code *known = map_get(done, e);
  if (known) return *known;
  if (!e->variables) return printer_expr(p, e);
  CodeList operands = {0};
  FOR_EACH (operand, expr_operands(e))
    PUSH(p->c, operands, print_steps(p, operand, done, lines, count));
  Code value = c_operate(p, e->kind, form_of(e), operands);
  Code name = code_make(p, form_of(e), GRIP_ATOM, "t%d", (*count)++);
  text_format(p->c, lines, "const %s %s = %s;\n", c_type(p, name.form), name.text, value.text);
  map_put(p->c, done, e, CLONE(p->c, &name));
  return name;
}

const char *c_formula_body(Printer *p, const Expr *formula, const Expr *variable, Code parameter) {
  Map done = {0};
  Text lines = {0};
  map_put(p->c, &done, variable, &parameter);
  Code result = print_steps(p, formula, &done, &lines, &(int){0});
  return format(p->c, "%sreturn %s;", text_string(&lines), result.text);
}

// From a half to float32, or from any other type to a half.
static Code convert(Printer *p, DType type, Code value) {
  Context *c = p->c;
  Form from = value.form, form = {type, from.lanes};
  const char *operation = format(c, "cast_%s_to", dtype_name(from.type));
  Helper helper = helper_begin(p, operation, form, c_type(p, form));
  if (printer_lacks(p, helper.name)) {
    Code parameter = helper_parameter(p, &helper, c_type(p, from), "a", from);
    const Expr *a = expr_variable(c, "a", from.type, from.lanes);
    const char *body = helper_builtin(p, operation, form, "return ", LIST_OF(c, StringList, "a"));
    helper_define(p, &helper,
                  body ? body : c_formula_body(p, conversion(p, type, a), a, parameter));
  }
  return code_call(p, form, helper.name, LIST_OF(c, CodeList, value));
}

static Code widen(Printer *p, Code value) {
  if (!dtype_is_half(value.form.type)) return value;
  if (!value.constant) return convert(p, DTYPE_FLOAT32, value);
  return c_splat_literal(p, expr_cast(p->c, DTYPE_FLOAT32, value.constant), value.form.lanes);
}

Code c_operate_on_halves(Printer *p, ExprKind kind, Form form, CodeList operands) {
  CodeList wide = LIST_COPY(p->c, operands);
  FOR_RANGE (i, wide.count) wide.items[i] = widen(p, wide.items[i]);
  if (!dtype_is_half(form.type)) return c_operate(p, kind, form, wide);
  Form single = {DTYPE_FLOAT32, form.lanes};
  return convert(p, form.type,
                 kind == EXPR_CAST ? wide.items[0] : c_operate(p, kind, single, wide));
}
