// Operations in the GPU languages. One on vectors is a helper that goes lane by lane, which is what
// a GPU's thread does anyway. One on scalars is the C dialect's, but for the few that need what
// these languages may lack: a double, a header's macro, or one of libm's rarer functions.
#include "emit/device_dialect.h"
#include "loop/approximate_math.h"

static Form scalar_of(Form form) { return (Form){form.type, 1}; }

static Code cast(Printer *p, DType type, Code value) {
  return OPERATE(p, EXPR_CAST, ((Form){type, 1}), value);
}

static Code number(Printer *p, DType type, int64_t value) {
  return device_literal(p, expr_integer(p->c, type, value));
}

static Code lane_result(Printer *p, ExprKind kind, Form form, CodeList parameters, int lane) {
  Code a = parameters.items[0], b = LAST(parameters);
  Form scalar = scalar_of(form);
  if (kind == EXPR_SPLAT) return a;
  if (kind == EXPR_RAMP) {
    Form index = {DTYPE_INDEX, 1};
    Code step = OPERATE(p, EXPR_MUL, index, number(p, DTYPE_INDEX, lane), b);
    return cast(p, form.type, lane ? OPERATE(p, EXPR_ADD, index, a, step) : a);
  }
  if (expr_info(kind)->flags & IS_SHUFFLE) {
    int source = shuffle_source(kind, form.lanes, lane);
    return device_lane(p, source < form.lanes ? a : b, source % form.lanes);
  }
  CodeList lanes = {0};
  FOR_EACH (parameter, parameters) PUSH(p->c, lanes, device_lane(p, parameter, lane));
  return device_operate(p, kind, scalar, lanes);
}

// The upper half of the lanes is combined with the lower, until one is left.
static Code combine_lanes(Printer *p, ExprKind kind, Code vector) {
  CodeList lanes = {0};
  EXPECT(p->c, vector.form.lanes > 1);
  FOR_RANGE (i, vector.form.lanes) PUSH(p->c, lanes, device_lane(p, vector, i));
  for (int count = lanes.count, half; count > 1; count = half) {
    half = (count + 1) / 2;
    FOR_RANGE (i, count - half)
      lanes.items[i] = OPERATE(p, c_lane_combiner(kind), scalar_of(vector.form), lanes.items[i],
                               lanes.items[half + i]);
  }
  return lanes.items[0];
}

static const char *vector_body(Printer *p, ExprKind kind, Form form, CodeList parameters) {
  if (kind == EXPR_WORDS) return c_helper_body(p, kind, form, parameters);
  if (form.lanes == 1)
    return format(p->c, "return %s;", combine_lanes(p, kind, parameters.items[0]).text);
  CodeList lanes = {0};
  FOR_RANGE (i, form.lanes) PUSH(p->c, lanes, lane_result(p, kind, form, parameters, i));
  return device_vector_body(p, form, lanes);
}

// Python's // without the C dialect's doubles. What the rounded quotient leaves over is exact, and
// tells how far off it is.
static const char floor_division[] =
    "const float rest = $R, whole = $F(a / b);\n"
    "if (b == 0 || (whole - whole != 0 && rest == rest)) return whole;\n"
    "const float excess = whole == 0 ? a : $M;\n"
    "const float error = $N((excess - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));\n"
    "return error == 0 ? whole : whole + error;";

static const char *floor_division_body(Printer *p, Form form, Code a, Code b) {
  StringList parts = {0};
  PUSH(p->c, parts, OPERATE(p, EXPR_REM, form, a, b).text);
  PUSH(p->c, parts,
       OPERATE(p, EXPR_FMA, form, code_make(p, form, GRIP_PREFIX, "-whole"), b, a).text);
  PUSH(p->c, parts, c_math_function(p, "floor", form.type));
  PUSH(p->c, parts, c_math_function(p, "nearbyint", form.type));
  return string_expand(p->c, floor_division, "RMFN", parts);
}

static const char *popcount_body(Printer *p, Code a) {
  Form word = {DTYPE_UINT32, 1};
  Code bits = cast(p, c_integer_form(a.form, CLASS_UNSIGNED).type, a);
  Code low = OPERATE(p, EXPR_POPCOUNT, word, cast(p, word.type, bits));
  if (dtype_bits(a.form.type) < 64) return format(p->c, "return %s;", low.text);
  Code upper = code_make(p, bits.form, GRIP_LOOSE, "%s >> 32", bits.text);
  return format(p->c, "return %s + %s;", low.text,
                OPERATE(p, EXPR_POPCOUNT, word, cast(p, word.type, upper)).text);
}

static const char *approximate_body(Printer *p, ExprKind kind, Code a) {
  const Expr *variable = expr_variable(p->c, a.text, a.form.type, 1);
  const Expr *formula = approximate_function(p->c, expr_unary(p->c, kind, variable), true);
  return c_formula_body(p, formula, variable, a);
}

// Whether the operation gets a helper that is not the C dialect's.
static bool has_own_body(Printer *p, ExprKind kind, Form form) {
  if (kind == EXPR_POPCOUNT) return form.type != DTYPE_UINT32;
  if (kind == EXPR_BITCAST) return true;
  if (form.type != DTYPE_FLOAT32) return false;
  bool is_rare = kind == EXPR_ERF || kind == EXPR_EXPM1 || kind == EXPR_LOG1P;
  return kind == EXPR_FLOOR_DIV || kind == EXPR_GELU ||
         (is_rare && !c_math_function(p, expr_info(kind)->spelling, form.type));
}

static const char *scalar_body(Printer *p, ExprKind kind, Form form, CodeList parameters) {
  Code a = parameters.items[0];
  const char *builtin =
      helper_builtin(p, expr_info(kind)->spelling, form, "return ", LIST_OF(p->c, StringList, "a"));
  if (builtin) return builtin;
  if (kind == EXPR_POPCOUNT) return popcount_body(p, a);
  if (kind == EXPR_FLOOR_DIV) return floor_division_body(p, form, a, parameters.items[1]);
  const char *erfc = c_math_function(p, "erfc", form.type);
  if (!erfc) return approximate_body(p, kind, a);
  return format(p->c, "if (a < -40) a = -40;\nreturn a / 2 * %s(a * -0.70710677f);", erfc);
}

typedef const char *Body(Printer *p, ExprKind kind, Form form, CodeList parameters);

static Code call_helper(Printer *p, ExprKind kind, Form form, CodeList operands, Body *body) {
  Helper helper = c_operation_helper(p, kind, form, operands);
  if (printer_lacks(p, helper.name))
    helper_define(p, &helper, body(p, kind, form, helper.parameters));
  return code_call(p, form, helper.name, operands);
}

static bool is_full_float(DType type) { return dtype_is_float(type) && !dtype_is_narrow(type); }

// Whatever is not a full float is held as an integer, whose bits a conversion keeps.
static Code spell_bitcast(Printer *p, Form form, Code value) {
  Form bits = c_integer_form(form, CLASS_UNSIGNED);
  if (value.form.type == form.type) return value;
  if (dtype_bits(form.type) < 8 || dtype_bits(value.form.type) < 8)
    return c_low_bits(p, form, value);
  if (is_full_float(value.form.type))
    value = call_helper(p, EXPR_BITCAST, bits, LIST_OF(p->c, CodeList, value), scalar_body);
  if (!is_full_float(form.type))
    return value.form.type == form.type ? value : code_convert(p, form, value);
  CodeList operands = LIST_OF(p->c, CodeList, cast(p, bits.type, value));
  return call_helper(p, EXPR_BITCAST, form, operands, scalar_body);
}

// The operands are the condition, the value, the safe value and the check's number.
static Code spell_check(Printer *p, Form form, CodeList operands) {
  Context *c = p->c;
  Form wide = {DTYPE_INT64, 1};
  operands = LIST_COPY(c, operands);
  LAST(operands).form.type = DTYPE_INT32;
  Helper helper = c_operation_helper(p, EXPR_CHECKED, form, operands);
  if (printer_lacks(p, helper.name)) {
    const char *record = printer_pointer_type(p, wide.type, SCOPE_GLOBAL, false);
    Code offender = cast(p, wide.type, helper.parameters.items[1]);
    helper_parameter(p, &helper, record, "fault", wide);
    helper_parameter(p, &helper, device_type(p, wide), "call", wide);
    helper_define(p, &helper,
                  format(c, "if (a) return b;\ntenon_check_failed(fault, call, d, %s);\nreturn c;",
                         offender.text));
  }
  PUSH(c, operands, code_make(p, wide, GRIP_ATOM, "tenon_fault, tenon_call"));
  return code_call(p, form, helper.name, operands);
}

static Code spell(Printer *p, ExprKind kind, Form form, CodeList operands) {
  Code first = operands.items[0];
  if (kind == EXPR_CAST && first.form.type == form.type) return first;
  if (form.lanes > 1 || first.form.lanes > 1) {
    Code clamped = c_clamp(p, kind, first, LAST(operands));
    return clamped.text ? clamped : call_helper(p, kind, form, operands, vector_body);
  }
  if (kind == EXPR_CHECKED) return spell_check(p, form, operands);
  if (form.type == DTYPE_BOOL || first.form.type == DTYPE_BOOL)
    return c_spell(p, kind, form, operands);
  if (kind == EXPR_BITCAST) return spell_bitcast(p, form, first);
  if (has_own_body(p, kind, form)) return call_helper(p, kind, form, operands, scalar_body);
  return c_spell(p, kind, form, operands);
}

static Form concrete(Printer *p, Form form) {
  return (Form){form.type == DTYPE_INDEX ? p->index : form.type, form.lanes};
}

// But for its sums and products, which never wrap, an index is the integer that holds it.
Code device_operate(Printer *p, ExprKind kind, Form form, CodeList operands) {
  if (form.type == DTYPE_INDEX && form.lanes == 1 && c_is_ring(kind))
    return c_spell(p, kind, form, operands);
  operands = LIST_COPY(p->c, operands);
  FOR_RANGE (i, operands.count) {
    Code *operand = &operands.items[i];
    // One helper makes the ramps of a type, whatever the width of the indices.
    operand->form = kind == EXPR_RAMP ? (Form){DTYPE_INT64, 1} : concrete(p, operand->form);
  }
  Code code = spell(p, kind, concrete(p, form), operands);
  code.form = form;
  return code;
}
