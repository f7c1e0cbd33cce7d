// Spells an operation with one of C's operators or libm's functions where that has the IR's
// meaning for every operand, and as a call of a helper otherwise.
#include <math.h>

#include "emit/c_dialect.h"
#include "emit/conversions.h"

static const Code no_code = {0};

static const char *const libm_names[] = {
    [EXPR_REM] = "fmod",    [EXPR_ABS] = "fabs",  [EXPR_POWER] = "pow",       [EXPR_SQRT] = "sqrt",
    [EXPR_FLOOR] = "floor", [EXPR_CEIL] = "ceil", [EXPR_ROUND] = "nearbyint", [EXPR_EXP] = "exp",
    [EXPR_EXPM1] = "expm1", [EXPR_LOG] = "log",   [EXPR_LOG1P] = "log1p",     [EXPR_TANH] = "tanh",
    [EXPR_ERF] = "erf",     [EXPR_SIN] = "sin",   [EXPR_COS] = "cos",         [EXPR_ATAN] = "atan",
};

static const char *const kind_names[] = {
#define X(kind, spelling, arity, flags) #kind,
    EXPR_KINDS(X)
#undef X
};

Code c_convert(Printer *p, Form form, Code value) {
  if (form.lanes == 1) return code_convert(p, form, value);
  return code_make(p, form, GRIP_ATOM, "__builtin_convertvector(%s, %s)", value.text,
                   c_type(p, form));
}

static Code prefix(Printer *p, const char *symbol, Grip grip, Code value) {
  return code_make(p, value.form, grip, "%s%s", symbol, code_operand(p, value, GRIP_ATOM));
}

static Code spell_cast(Printer *p, Form form, Code value) {
  Form from = value.form;
  if (from.type == form.type) return value;
  if (form.type == DTYPE_BOOL)
    return OPERATE(p, EXPR_NE, form, value,
                   c_splat_literal(p, expr_integer(p->c, from.type, 0), from.lanes));
  if (dtype_is_float(from.type) && !dtype_is_float(form.type)) return no_code;
  if (from.type == DTYPE_BOOL && from.lanes > 1) value = prefix(p, "-", GRIP_PREFIX, value);
  // GCC widens a vector lane by lane, unless each step at most doubles its elements.
  bool steps = dtype_is_integer(from.type) && from.lanes >= 8;
  if (steps && dtype_bits(from.type) == 8 && dtype_bits(form.type) > 16)
    value = c_convert(p, (Form){DTYPE_INT16, from.lanes}, value);
  if (steps && dtype_bits(from.type) < 32 &&
      (dtype_is_float(form.type) || dtype_bits(form.type) > 32))
    value = c_convert(p, (Form){DTYPE_INT32, from.lanes}, value);
  return c_convert(p, form, value);
}

static Code spell_comparison(Printer *p, ExprKind kind, Form form, Code left, Code right) {
  const char *symbol = expr_info(kind)->spelling;
  if (form.lanes == 1) return code_infix(p, form, GRIP_COMPARISON, left, symbol, right);
  bool of_masks = left.form.type == DTYPE_BOOL; // in which true is less than false
  Code mask = of_masks ? code_infix(p, form, GRIP_COMPARISON, right, symbol, left)
                       : code_infix(p, form, GRIP_COMPARISON, left, symbol, right);
  return of_masks || dtype_bits(left.form.type) == 32 ? code_convert(p, form, mask)
                                                      : c_convert(p, form, mask);
}

// An operation that involves bools, done on bytes.
static Code spell_on_bytes(Printer *p, ExprKind kind, Form form, CodeList operands) {
  Form bytes = {DTYPE_UINT8, form.lanes};
  CodeList widened = {0};
  FOR_EACH (operand, operands) {
    bool is_bool = operand.form.type == DTYPE_BOOL;
    PUSH(p->c, widened, is_bool ? spell_cast(p, bytes, operand) : operand);
  }
  return spell_cast(p, form, c_operate(p, kind, form.type == DTYPE_BOOL ? bytes : form, widened));
}

static Code spell_logic(Printer *p, ExprKind kind, Form form, CodeList operands) {
  Code left = operands.items[0], right = LAST(operands);
  bool vector = form.lanes > 1;
  if (kind == EXPR_NOT) return prefix(p, vector ? "~" : "!", GRIP_COMPARISON, left);
  if (kind == EXPR_AND || kind == EXPR_BIT_AND || kind == EXPR_MIN)
    return code_infix(p, form, vector ? GRIP_LOOSE : GRIP_AND, left, vector ? "&" : "&&", right);
  if (kind == EXPR_OR || kind == EXPR_BIT_OR || kind == EXPR_MAX)
    return code_infix(p, form, GRIP_LOOSE, left, vector ? "|" : "||", right);
  return spell_on_bytes(p, kind, form, operands);
}

// A constant divisor needs no guard.
static Code spell_division(Printer *p, ExprKind kind, Form form, Code left, Code right) {
  bool is_unsigned = dtype_class(form.type) == CLASS_UNSIGNED;
  bool truncates = kind == EXPR_DIV || kind == EXPR_REM || is_unsigned;
  const char *symbol = kind == EXPR_DIV || kind == EXPR_FLOOR_DIV ? "/" : "%";
  int64_t divisor = right.constant ? right.constant->constant.integer : 0;
  if (!truncates || divisor == 0 || (divisor == -1 && !is_unsigned)) return no_code;
  return code_infix(p, form, GRIP_PRODUCT, left, symbol, right);
}

static Code spell_ring(Printer *p, ExprKind kind, Form form, Code left, Code right) {
  if (kind == EXPR_NEG) return prefix(p, "-", GRIP_PREFIX, left);
  Grip grip = kind == EXPR_ADD || kind == EXPR_SUB ? GRIP_SUM : GRIP_PRODUCT;
  return code_infix(p, form, grip, left, kind == EXPR_DIV ? "/" : expr_info(kind)->spelling, right);
}

bool c_is_ring(ExprKind kind) {
  return kind == EXPR_ADD || kind == EXPR_SUB || kind == EXPR_MUL || kind == EXPR_NEG;
}

static Code spell_integers(Printer *p, ExprKind kind, Form form, Code left, Code right) {
  if (c_is_ring(kind) && form.type == DTYPE_INDEX) return spell_ring(p, kind, form, left, right);
  if (kind == EXPR_BIT_AND || kind == EXPR_BIT_OR || kind == EXPR_BIT_XOR)
    return code_infix(p, form, GRIP_LOOSE, left, expr_info(kind)->spelling, right);
  if (kind == EXPR_DIV || kind == EXPR_REM || kind == EXPR_FLOOR_DIV || kind == EXPR_FLOOR_MOD)
    return spell_division(p, kind, form, left, right);
  return no_code;
}

static bool is_number(Code code) { return code.constant && !isnan(code.constant->constant.real); }

// `c_pick` gives its second operand when either is NaN, which is right if the first cannot be.
Code c_clamp(Printer *p, ExprKind kind, Code left, Code right) {
  if ((kind != EXPR_MIN && kind != EXPR_MAX) || !dtype_is_float(left.form.type)) return no_code;
  if (is_number(left)) return c_pick(p, kind, left, right);
  return is_number(right) ? c_pick(p, kind, right, left) : no_code;
}

static Code spell_floats(Printer *p, ExprKind kind, Form form, CodeList operands) {
  Code left = operands.items[0], right = LAST(operands);
  if (c_is_ring(kind) || kind == EXPR_DIV) return spell_ring(p, kind, form, left, right);
  Code clamped = c_clamp(p, kind, left, right);
  if (clamped.text) return clamped;
  if (form.lanes == 1 && (int)kind < COUNT_OF(libm_names) && libm_names[kind])
    return code_call(p, form, c_math_function(p, libm_names[kind], form.type), operands);
  return no_code;
}

static bool needs_widening(ExprKind kind, Form result, Form operand) {
  bool keeps_bits = kind == EXPR_BITCAST || (kind == EXPR_CAST && result.type == operand.type);
  return !keeps_bits && (dtype_is_encoded(result.type) || dtype_is_encoded(operand.type));
}

static Code spell_inline(Printer *p, ExprKind kind, Form form, CodeList operands) {
  Code left = operands.items[0], right = LAST(operands);
  int flags = expr_info(kind)->flags;
  if (!(flags & IS_ARITHMETIC) || kind == EXPR_SELECT) return no_code;
  if (needs_widening(kind, form, left.form)) return c_operate_widened(p, kind, form, operands);
  if (kind == EXPR_CAST) return spell_cast(p, form, left);
  if (flags & IS_COMPARISON) return spell_comparison(p, kind, form, left, right);
  if (form.type == DTYPE_BOOL || left.form.type == DTYPE_BOOL)
    return spell_logic(p, kind, form, operands);
  if (kind == EXPR_BITCAST && (dtype_bits(form.type) < 8 || dtype_bits(left.form.type) < 8))
    return c_low_bits(p, form, left);
  if (kind == EXPR_BITCAST) return form.lanes > 1 ? code_convert(p, form, left) : no_code;
  return dtype_is_float(form.type) ? spell_floats(p, kind, form, operands)
                                   : spell_integers(p, kind, form, left, right);
}

Helper c_operation_helper(Printer *p, ExprKind kind, Form form, CodeList operands) {
  char *name = (char *)format(p->c, "%s", kind_names[kind]);
  for (char *at = name; *at; at++)
    if (*at >= 'A' && *at <= 'Z') *at += 'a' - 'A';
  Form first = operands.items[0].form;
  bool converts = kind == EXPR_CAST || kind == EXPR_BITCAST;
  bool is_named_for_operand = first.lanes > form.lanes || expr_info(kind)->flags & IS_COMPARISON;
  Helper helper =
      helper_begin(p, converts ? format(p->c, "%s_%s_to", name, dtype_name(first.type)) : name,
                   is_named_for_operand ? first : form, c_type(p, form));
  FOR_RANGE (i, operands.count) {
    Form operand = operands.items[i].form;
    if (operand.type == DTYPE_ADDRESS)
      helper_parameter(p, &helper, "TenonContext *", "context", operand);
    else
      helper_parameter(p, &helper, c_type(p, operand), format(p->c, "%c", 'a' + i), operand);
  }
  return helper;
}

Code c_spell(Printer *p, ExprKind kind, Form form, CodeList operands) {
  Code code = spell_inline(p, kind, form, operands);
  if (code.text) return code;
  if (kind == EXPR_CHECKED) PUSH(p->c, operands, c_context(p));
  Helper helper = c_operation_helper(p, kind, form, operands);
  if (printer_lacks(p, helper.name))
    helper_define(p, &helper, c_helper_body(p, kind, form, helper.parameters));
  return code_call(p, form, helper.name, operands);
}
