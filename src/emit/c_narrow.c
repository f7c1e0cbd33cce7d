// The types that C lacks. It holds their bits in an unsigned integer. An operation widens its
// operands and narrows its result, which for + - * / and sqrt is as if it had rounded only once.
#include "base/integer.h"
#include "emit/c_dialect.h"
#include "emit/conversions.h"

// A device may lack float64, and any target may have an instruction for the step from float32.
static const Expr *conversion(Printer *p, DType type, const Expr *value) {
  Context *c = p->c;
  if (!dtype_is_encoded(type)) return conversion_widen(c, value);
  if (value->type == dtype_widened(type)) return conversion_narrow(c, type, value);
  return expr_cast(c, type, conversion_prepare(c, type, value, !p->language));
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

// From an encoded type to its widened one, or from a plain type to an encoded one.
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
  if (!dtype_is_encoded(value.form.type)) return value;
  DType wide = dtype_widened(value.form.type);
  if (!value.constant) return convert(p, wide, value);
  return c_splat_literal(p, expr_cast(p->c, wide, value.constant), value.form.lanes);
}

Code c_operate_widened(Printer *p, ExprKind kind, Form form, CodeList operands) {
  CodeList wide = LIST_COPY(p->c, operands);
  FOR_RANGE (i, wide.count) wide.items[i] = widen(p, wide.items[i]);
  if (!dtype_is_encoded(form.type)) return c_operate(p, kind, form, wide);
  Form result = {dtype_widened(form.type), form.lanes};
  return convert(p, form.type,
                 kind == EXPR_CAST ? wide.items[0] : c_operate(p, kind, result, wide));
}

Code c_low_bits(Printer *p, Form form, Code value) {
  Form byte = {DTYPE_UINT8, form.lanes};
  int bits = (int)integer_min(dtype_bits(form.type), dtype_bits(value.form.type));
  const Expr *mask = expr_integer(p->c, DTYPE_UINT8, (1 << bits) - 1);
  Code low = OPERATE(p, EXPR_BIT_AND, byte, code_convert(p, byte, value),
                     c_splat_literal(p, mask, form.lanes));
  return code_convert(p, form, low);
}
