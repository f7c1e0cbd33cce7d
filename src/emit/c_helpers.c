// The bodies of the helpers that stand for operations. A body is the target's builtin, or a
// portable pattern, or is made of simpler operations, or else goes lane by lane.
#include <math.h>
#include <string.h>

#include "emit/c_dialect.h"
#include "ir/dot.h"

enum { SIGNED = 1, UNSIGNED = 2, INTEGERS = SIGNED | UNSIGNED, FLOATS = 4, BOOLS = 8 };

// $T is the type, $U an unsigned one in which its arithmetic wraps, and $B the bits of an element.
#define ALIKE(pattern) pattern, pattern

static const struct {
  ExprKind kind;
  int classes;
  const char *scalar, *vector;
} patterns[] = {
    {EXPR_ADD, INTEGERS, ALIKE("return ($T)(($U)a + ($U)b);")},
    {EXPR_SUB, INTEGERS, ALIKE("return ($T)(($U)a - ($U)b);")},
    {EXPR_MUL, INTEGERS, ALIKE("return ($T)(($U)a * ($U)b);")},
    {EXPR_NEG, INTEGERS, ALIKE("return ($T)(0 - ($U)a);")},
    {EXPR_ABS, UNSIGNED, ALIKE("return a;")},
    {EXPR_ABS, SIGNED, "return a < 0 ? ($T)(0 - ($U)a) : a;",
     "const $U sign = ($U)(a >> ($B - 1));\nreturn ($T)((($U)a ^ sign) - sign);"},
    {EXPR_ABS, FLOATS, NULL, "return ($T)(($U)a & (~($U){0} >> 1));"},
    {EXPR_DIV, SIGNED, "return b == 0 || b == -1 ? ($T)(($U)a * ($U)b) : a / b;", NULL},
    {EXPR_REM, SIGNED, "return b == 0 || b == -1 ? 0 : a % b;", NULL},
    {EXPR_FLOOR_DIV, SIGNED,
     "if (b == 0 || b == -1) return ($T)(($U)a * ($U)b);\n"
     "return a / b - (a % b != 0 && (a < 0) != (b < 0));",
     NULL},
    {EXPR_FLOOR_MOD, SIGNED,
     "const $T rest = b == 0 || b == -1 ? 0 : a % b;\n"
     "return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;",
     NULL},
    {EXPR_DIV, UNSIGNED, "return b ? a / b : 0;", NULL},
    {EXPR_REM, UNSIGNED, "return b ? a % b : 0;", NULL},
    {EXPR_FLOOR_DIV, UNSIGNED, "return b ? a / b : 0;", NULL},
    {EXPR_FLOOR_MOD, UNSIGNED, "return b ? a % b : 0;", NULL},
    {EXPR_BROADCAST, INTEGERS, "return a == 1 ? b : a;", NULL},
    {EXPR_SHIFT_LEFT, INTEGERS, "return ($U)b < $B ? ($T)(($U)a << b) : 0;",
     "return ($T)(($U)a << (($U)b & ($B - 1))) & ($T)(($U)b < $B);"},
    {EXPR_SHIFT_RIGHT, SIGNED, "return a >> (($U)b < $B ? b : $B - 1);",
     "return a >> ((b | ($T)(($U)b >= $B)) & ($B - 1));"},
    {EXPR_SHIFT_RIGHT, UNSIGNED, "return b < $B ? a >> b : 0;",
     "return (a >> (b & ($B - 1))) & ($T)(b < $B);"},
    // Sums of 2, 4 and 8 bits side by side; compilers know this idiom, and use their instruction.
    {EXPR_POPCOUNT, INTEGERS,
     "uint64_t n = (uint64_t)a & UINT64_MAX >> (64 - $B);\n"
     "n -= n >> 1 & UINT64_MAX / 3;\n"
     "n = (n & UINT64_MAX / 5) + (n >> 2 & UINT64_MAX / 5);\n"
     "return ($T)(((n + (n >> 4)) & UINT64_MAX / 17) * (UINT64_MAX / 255) >> 56);",
     NULL},
    {EXPR_FMA, FLOATS, ALIKE("return a * b + c;")},
    {EXPR_DOT_INT16, SIGNED,
     ALIKE("const $T low = (($T)(($U)a << 16) >> 16) * (($T)(($U)b << 16) >> 16);\n"
           "return ($T)(($U)c + ($U)low + ($U)((a >> 16) * (b >> 16)));")},
    {EXPR_SELECT, INTEGERS | FLOATS | BOOLS, "return a ? b : c;", NULL},
    {EXPR_SPLAT, INTEGERS | FLOATS, NULL, "return a - ($T){0};"}, // unlike a sum, this keeps -0.0
    {EXPR_SPLAT, BOOLS, NULL, "return ($T){0} - a;"},
};

static int class_of(DType type) {
  if (type == DTYPE_BOOL) return BOOLS;
  return dtype_is_float(type) ? FLOATS : dtype_class(type) == CLASS_UNSIGNED ? UNSIGNED : SIGNED;
}

static const char *pattern_body(Printer *p, ExprKind kind, Form form) {
  FOR_RANGE (i, COUNT_OF(patterns)) {
    const char *pattern = form.lanes > 1 ? patterns[i].vector : patterns[i].scalar;
    if (patterns[i].kind != kind || !(patterns[i].classes & class_of(form.type)) || !pattern)
      continue;
    // A scalar narrower than `int` would be promoted to it, and could overflow there.
    bool promoted = form.lanes == 1 && dtype_bits(form.type) < 32;
    Form wrapping = promoted ? (Form){DTYPE_UINT32, 1} : c_integer_form(form, CLASS_UNSIGNED);
    StringList texts = {0};
    PUSH(p->c, texts, c_type(p, form));
    PUSH(p->c, texts, strstr(pattern, "$U") ? c_type(p, wrapping) : "");
    PUSH(p->c, texts, format(p->c, "%d", dtype_bits(form.type)));
    return string_expand(p->c, pattern, "TUB", texts);
  }
  return NULL;
}

static const char *builtin_body(Printer *p, const char *operation, Form form) {
  return helper_builtin(p, operation, form, "return ", LIST_OF(p->c, StringList, "a", "b", "c"));
}

static const char *returning(Printer *p, Code value) {
  return format(p->c, "return %s;", value.text);
}

static Code compare(Printer *p, ExprKind kind, Code left, Code right) {
  return OPERATE(p, kind, ((Form){DTYPE_BOOL, left.form.lanes}), left, right);
}

static Code choose(Printer *p, Code condition, Code then, Code otherwise) {
  return OPERATE(p, EXPR_SELECT, then.form, condition, then, otherwise);
}

static const char *pick_body(Printer *p, ExprKind kind, Code a, Code b) {
  Code wins = kind == EXPR_MAX ? compare(p, EXPR_LT, b, a) : compare(p, EXPR_LT, a, b);
  if (a.form.lanes == 1) return format(p->c, "return %s ? a : b;", wins.text);
  return returning(p, choose(p, wins, a, b));
}

Code c_pick(Printer *p, ExprKind kind, Code a, Code b) {
  const char *name = kind == EXPR_MAX ? "larger" : "smaller", *type = c_type(p, a.form);
  Helper helper = helper_begin(p, name, a.form, type);
  if (printer_lacks(p, helper.name)) {
    Code first = helper_parameter(p, &helper, type, "a", a.form);
    Code second = helper_parameter(p, &helper, type, "b", a.form);
    const char *body = builtin_body(p, name, a.form);
    if (!body) body = builtin_body(p, expr_info(kind)->spelling, a.form);
    helper_define(p, &helper, body ? body : pick_body(p, kind, first, second));
  }
  return code_call(p, a.form, helper.name, LIST_OF(p->c, CodeList, a, b));
}

static const char *extreme_body(Printer *p, ExprKind kind, Code a, Code b) {
  if (!dtype_is_float(a.form.type)) return pick_body(p, kind, a, b);
  Code is_nan = compare(p, EXPR_NE, a, a);
  return returning(p, choose(p, is_nan, a, c_pick(p, kind, a, b)));
}

// With `|` for the `^`, GCC misses AVX-512's blend.
static const char *select_body(Printer *p, Form form, Code mask) {
  Form bits = c_integer_form(form, CLASS_SIGNED);
  if (dtype_bits(bits.type) != 32) mask = c_convert(p, bits, mask);
  const char *type = c_type(p, form), *integers = c_type(p, bits);
  return string_expand(p->c, "const $I mask = $M;\nreturn ($T)((($I)b & mask) ^ (($I)c & ~mask));",
                       "TIM", LIST_OF(p->c, StringList, type, integers, mask.text));
}

// C's own conversion is undefined for what does not fit, so it is given only what does.
static const char *saturation_body(Printer *p, Form form, Code value) {
  Context *c = p->c;
  DType real = value.form.type;
  const Expr *least = expr_number(c, form.type, -INFINITY);
  const Expr *greatest = expr_number(c, form.type, INFINITY);
  Code low = c_splat_literal(p, expr_cast(c, real, least), form.lanes);
  Code high = c_splat_literal(p, expr_cast(c, real, greatest), form.lanes);
  Code zero = c_splat_literal(p, expr_number(c, real, 0), form.lanes);

  // A narrow type's bounds are exact, and GCC converts to it lane by lane unless through int32.
  if (dtype_bits(form.type) < 32 && form.lanes > 1) {
    Code bounded = code_make(p, value.form, GRIP_ATOM, "bounded");
    Code number = choose(p, compare(p, EXPR_EQ, value, value), value, zero);
    Code raised = choose(p, compare(p, EXPR_LT, low, bounded), bounded, low);
    Code lowered = choose(p, compare(p, EXPR_LT, bounded, high), bounded, high);
    Code result = c_convert(p, form, c_convert(p, (Form){DTYPE_INT32, form.lanes}, lowered));
    return format(c, "%s bounded = %s;\nbounded = %s;\nreturn %s;", c_type(p, value.form),
                  number.text, raised.text, result.text);
  }
  Code above = compare(p, EXPR_LT, low, value), below = compare(p, EXPR_LT, value, high);
  Code fits = OPERATE(p, EXPR_AND, above.form, above, below);
  Code inside = c_convert(p, form, choose(p, fits, value, zero));
  Code result = code_make(p, form, GRIP_ATOM, "result");
  Code under = compare(p, EXPR_LE, value, low), over = compare(p, EXPR_LE, high, value);
  Code raised = choose(p, under, c_splat_literal(p, least, form.lanes), result);
  Code lowered = choose(p, over, c_splat_literal(p, greatest, form.lanes), result);
  return format(c, "%s result = %s;\nresult = %s;\nreturn %s;", c_type(p, form), inside.text,
                raised.text, lowered.text);
}

static const char *ramp_body(Printer *p, Form form) {
  Context *c = p->c;
  Form wrapping = c_integer_form(form, CLASS_UNSIGNED);
  StringList numbers = {0};
  FOR_RANGE (i, form.lanes) PUSH(c, numbers, format(c, "%d", i));
  const char *type = c_type(p, form), *vector = c_type(p, wrapping);
  return string_expand(c, "const $U lanes = {$N};\nreturn ($T)(($E)a + ($E)b * lanes);", "TUEN",
                       LIST_OF(c, StringList, type, vector, c_element_type(c, wrapping.type),
                               join(c, numbers, ", ")));
}

const char *c_shuffle_body(Printer *p, Form form, IntegerList lanes) {
  Context *c = p->c;
  StringList sources = {0};
  FOR_EACH (lane, lanes) PUSH(c, sources, format(c, "%d", (int)lane));
  const char *integers = c_type(p, c_integer_form(form, CLASS_SIGNED));
  return string_expand(c,
                       "#ifdef __clang__\nreturn __builtin_shufflevector(a, b, $N);\n"
                       "#else\nreturn __builtin_shuffle(a, b, ($I){$N});\n#endif",
                       "IN", LIST_OF(c, StringList, integers, join(c, sources, ", ")));
}

static const char *shuffle_body(Printer *p, ExprKind kind, Form form) {
  IntegerList lanes = {0};
  FOR_RANGE (i, form.lanes) PUSH(p->c, lanes, shuffle_source(kind, form.lanes, i));
  return c_shuffle_body(p, form, lanes);
}

static Code lane_of(Printer *p, Code vector, const char *lane) {
  Form form = {vector.form.type, 1};
  return form.type == DTYPE_BOOL ? code_make(p, form, GRIP_PREFIX, "-%s[%s]", vector.text, lane)
                                 : code_make(p, form, GRIP_ATOM, "%s[%s]", vector.text, lane);
}

ExprKind c_lane_combiner(ExprKind kind) {
  return kind == EXPR_LANE_SUM ? EXPR_ADD : kind == EXPR_LANE_MIN ? EXPR_MIN : EXPR_MAX;
}

static const char *halves_body(Printer *p, ExprKind kind, Form form, Code vector) {
  ExprKind combiner = c_lane_combiner(kind);
  Form half = {form.type, vector.form.lanes / 2};
  if (half.lanes == 1)
    return returning(p,
                     OPERATE(p, combiner, form, lane_of(p, vector, "0"), lane_of(p, vector, "1")));
  Code combined = OPERATE(p, combiner, half, code_make(p, half, GRIP_ATOM, "u.halves[0]"),
                          code_make(p, half, GRIP_ATOM, "u.halves[1]"));
  Code result = OPERATE(p, kind, form, combined);
  return format(p->c, "const union { %s whole; %s halves[2]; } u = {a};\nreturn %s;",
                c_type(p, vector.form), c_type(p, half), result.text);
}

// Every other byte of each word, extended to 16 bits.
static Code byte_pairs(Printer *p, Code words, DType type, int shift) {
  const char *low = format(p->c, "(%s >> %d & 0xff00ff)", words.text, shift);
  if (type == DTYPE_UINT8) return code_make(p, words.form, GRIP_ATOM, "%s", low);
  return code_make(p, words.form, GRIP_ATOM,
                   "(%s)(((%s)(%s ^ 0x800080) + 0x7f807f80u) ^ 0x80008000u)", c_type(p, words.form),
                   c_type(p, c_integer_form(words.form, CLASS_UNSIGNED)), low);
}

// Two dot products of 16-bit integers, which nearly every CPU has, and which cannot saturate.
static const char *byte_dot_body(Printer *p, const Dot *dot, CodeList parameters) {
  Code sum = parameters.items[2];
  FOR_RANGE (odd, 2) {
    Code left = byte_pairs(p, parameters.items[0], dot->left, 8 * odd);
    Code right = byte_pairs(p, parameters.items[1], dot->right, 8 * odd);
    sum = OPERATE(p, EXPR_DOT_INT16, sum.form, left, right, sum);
  }
  return returning(p, sum);
}

static const char *lanes_body(Printer *p, ExprKind kind, Form form, CodeList parameters) {
  CodeList lanes = {0};
  FOR_EACH (parameter, parameters) PUSH(p->c, lanes, lane_of(p, parameter, "i"));
  Code lane = c_operate(p, kind, (Form){form.type, 1}, lanes);
  return format(p->c,
                "%s result = {0};\nfor (int i = 0; i < %d; i++) result[i] = %s;\nreturn result;",
                c_type(p, form), form.lanes, lane.text);
}

static const char *checked_body(Printer *p, Code value) {
  Code offender = OPERATE(p, EXPR_CAST, ((Form){DTYPE_INT64, 1}), value);
  return format(p->c, "if (a) return b;\ntenon_check_failed(context, (int32_t)d, %s);\nreturn c;",
                offender.text);
}

static const char *reinterpreting_body(Printer *p, Form form, Code value) {
  const char *from = c_type(p, value.form);
  return format(p->c, "const union { %s from; %s to; } u = {a};\nreturn u.to;", from,
                c_type(p, form));
}

// Python's // and % of floats; see ir/arithmetic.c.
static const char *floored_body(Printer *p, ExprKind kind, Form form, CodeList parameters) {
  const char *rest = c_operate(p, EXPR_REM, form, parameters).text;
  if (kind == EXPR_FLOOR_MOD)
    return format(p->c,
                  "const %s rest = %s;\nif (rest == 0) return b < 0 ? -0.0f : 0.0f;\n"
                  "return (rest < 0) != (b < 0) ? rest + b : rest;",
                  c_type(p, form), rest);
  return format(p->c,
                "if (b == 0) return a / b;\nconst double rest = %s;\n"
                "const double whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));\n"
                "return whole == 0 ? a / b * 0 : (%s)%s(whole);",
                rest, c_type(p, form), c_math_function(p, "nearbyint", DTYPE_FLOAT64));
}

const char *c_helper_body(Printer *p, ExprKind kind, Form form, CodeList parameters) {
  const char *body = builtin_body(p, expr_info(kind)->spelling, form);
  if (!body) body = pattern_body(p, kind, form);
  if (body) return body;

  Code a = parameters.items[0];
  if (kind == EXPR_CAST) return saturation_body(p, form, a);
  if (kind == EXPR_MIN || kind == EXPR_MAX) return extreme_body(p, kind, a, parameters.items[1]);
  if (kind == EXPR_SELECT) return select_body(p, form, a);
  if (kind == EXPR_RAMP) return ramp_body(p, form);
  if (expr_info(kind)->flags & IS_SHUFFLE) return shuffle_body(p, kind, form);
  if (dot_of_kind(kind)) return byte_dot_body(p, dot_of_kind(kind), parameters);
  if (kind == EXPR_WORDS) return reinterpreting_body(p, form, a);
  if (a.form.lanes > form.lanes) return halves_body(p, kind, form, a);
  if (form.lanes > 1) return lanes_body(p, kind, form, parameters);
  if (kind == EXPR_CHECKED) return checked_body(p, parameters.items[1]);
  if (kind == EXPR_GELU) // Below -40 it is -0 in every type.
    return format(p->c, "if (a < -40) a = -40;\nreturn a / 2 * %s(a * (%s)-0.70710678118654752);",
                  c_math_function(p, "erfc", form.type), c_type(p, form));
  if (kind == EXPR_BITCAST) return reinterpreting_body(p, form, a);
  EXPECT(p->c, kind == EXPR_FLOOR_DIV || kind == EXPR_FLOOR_MOD);
  return floored_body(p, kind, form, parameters);
}
