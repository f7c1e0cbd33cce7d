// Names the activations and the norms that exporters spell out. The definition of a named operator
// is cheaper than its spelling, in which each Div must stay a division.
//
//   e = Erf(Div(x, 1.41421356))
//   y = Mul(Mul(x, Add(e, 1)), 0.5)      becomes      y = Gelu(x)
#include <float.h>
#include <math.h>

#include "graph/drafts.h"
#include "graph/passes.h"
#include "pass/rewrite.h"

// A constant of a higher rank than `x` would change the shape.
#define NAMES(pattern, call) ("rewrite(" pattern ", " call ", when=fits(result, x))")

// GELU is half of x times a sum, in any grouping.
#define GELU(sum, call)                                                                            \
  NAMES("Mul(Mul(x, " sum "), 0.5)", call), NAMES("Mul(Mul(x, 0.5), " sum ")", call),              \
      NAMES("Mul(x, Mul(" sum ", 0.5))", call)
#define OVER_ROOT_2(x) "Div(" x ", near(1.4142135623730951)) | Mul(" x ", near(0.7071067811865476))"
#define ERF_SUM "Add(Erf(" OVER_ROOT_2("x") "), 1) | Sub(1, Erf(" OVER_ROOT_2("Neg(x)") "))"
#define BEND "near(0.044715)"
#define SLOPE "near(0.7978845608028654)"
#define BENT_SQUARE "Mul(Mul(x, " BEND "), x) | Mul(Mul(x, x), " BEND ")"
#define BENT_CUBE "Mul(Pow(x, 3) | Mul(Mul(x, x), x), " BEND ") | Mul(" BENT_SQUARE ", x)"
#define TANH_SUM                                                                                   \
  "Add(Tanh(Mul(Add(x, " BENT_CUBE "), " SLOPE ")"                                                 \
  "         | Mul(Mul(x, " SLOPE "), Add(" BENT_SQUARE ", 1))), 1)"

#define RELU6_OF_SHIFTED "Clip(Add(x, 3), 0, 6) | Clip(Add(x, 3), min=0, max=6)"
#define SIXTH "0.16666666666666666"
#define BY_SIX(x, call) NAMES("Div(" x ", 6)", call), NAMES("Mul(" x ", near(" SIXTH "))", call)

// The axes are an argument, `a`, or in older opsets an attribute, `b`.
#define MEAN(x, a, b) "ReduceMean(" x ", " a ", axes=" b ", keepdims=None | 1)"
#define POWER(x) "Add(" MEAN("Mul(" x ", " x ")", "a", "b") ", e)"
#define INVERSE_ROOT(x) "Reciprocal(Sqrt(" x ")) | Div(1, Sqrt(" x ")) | Pow(" x ", -0.5)"
#define SETTINGS "axis=first_axis(x, a, b), epsilon=number(e)"
#define IS_NORM "is_number(e) and fits(result, x) and are_last(x, a, b)"
#define CENTRED "d=Sub(x, m), m=" MEAN("x", "p", "q")
#define IS_LAYER_NORM IS_NORM " and starts_at(x, p, q, first_axis(x, a, b))"
#define RMS_NORM "RMSNormalization(x, one(x), " SETTINGS "), when=" IS_NORM

// clang-format off
static const char *const RULES[] = {
    "rewrite(Div(x, s), Mul(x, inverse(s)), when=is_power_of_two(s) and fits(s, x))",

    GELU(ERF_SUM, "Gelu(x)"),
    GELU(TANH_SUM, "Gelu(x, approximate='tanh')"),
    "rewrite(Mul(x, Sigmoid(x)), Swish(x))",
    ("rewrite(Mul(x, Sigmoid(Mul(x, s))), Swish(x, alpha=number(s)),"
     " when=is_number(s) and fits(s, x))"),
    BY_SIX(RELU6_OF_SHIFTED, "HardSigmoid(x, alpha=" SIXTH ", beta=0.5)"),
    BY_SIX("Mul(x, " RELU6_OF_SHIFTED ")", "HardSwish(x)"),
    ("rewrite(Mul(x, HardSigmoid(x, alpha=near(" SIXTH "), beta=None | 0.5)), HardSwish(x))"),

    // A layer norm is the RMS norm of a centred value; the scale and the bias join one at a time.
    ("rewrite(Div(x, Sqrt(" POWER("x") ")), " RMS_NORM ")"),
    ("rewrite(Mul(x, " INVERSE_ROOT(POWER("x")) "), " RMS_NORM ")"),
    ("rewrite(RMSNormalization(Sub(x, " MEAN("x", "p", "q") "), 1, axis=k, epsilon=e),"
     " LayerNormalization(x, one(x), axis=k, epsilon=e),"
     " when=fits(result, x) and starts_at(x, p, q, k))"),
    ("rewrite(Mul(RMSNormalization(x, 1, axis=k, epsilon=e), g),"
     " RMSNormalization(x, g, axis=k, epsilon=e), when=fits(g, x))"),
    ("rewrite(Mul(LayerNormalization(x, 1, axis=k, epsilon=e), g),"
     " LayerNormalization(x, g, axis=k, epsilon=e), when=fits(g, x))"),
    ("rewrite(Add(LayerNormalization(x, g, axis=k, epsilon=e), h),"
     " LayerNormalization(x, g, h, axis=k, epsilon=e), when=fits(h, x) and is_constant(h))"),
    // With the mean subtracted twice, and as TensorFlow expands it.
    ("rewrite(Div(Sub(x, m), Sqrt(" POWER("d") ")), LayerNormalization(x, one(x), " SETTINGS "),"
     CENTRED ", when=" IS_LAYER_NORM ")"),
    ("rewrite(Add(Mul(x, f), Sub(h, Mul(m, f))), LayerNormalization(x, g, h, " SETTINGS "),"
     " f=Mul(" INVERSE_ROOT(POWER("d")) ", g), " CENTRED ","
     " when=" IS_LAYER_NORM " and fits(g, x) and fits(h, x))"),
    // The sum inside the logarithm loses what is small beside its greatest term; the operator does not.
    ("rewrite(Sub(d, Log(ReduceSum(Exp(d), a, axes=b, keepdims=None | 1))),"
     " LogSoftmax(x, axis=only_axis(x, a, b)), d=Sub(x, ReduceMax(x, p, axes=q, keepdims=None | 1)),"
     " when=share_an_axis(x, a, b, p, q))"),
    // No operator names a norm over other axes than the last, but one division a row still does.
    ("rewrite(Div(x, r), Mul(x, Reciprocal(r)), r=Sqrt(" POWER("x") "), when=is_number(e))"),
    NULL,
};
// clang-format on

// Whether the first has the second's type, and surely broadcasts to its shape.
static bool fits(Builder *b, const Operand *operands) {
  (void)b;
  const Type *part = operands[0].value->type, *whole = operands[1].value->type;
  int axis = whole->shape.count - part->shape.count;
  if (axis < 0 || part->element != whole->element || !dtype_is_float(part->element)) return false;
  FOR_EACH (extent, part->shape)
    if (extent != whole->shape.items[axis++] && !expr_is(extent, 1)) return false;
  return true;
}

static bool is_number(Builder *b, const Operand *operands) {
  (void)b;
  return isfinite(operand_real(operands[0]));
}

// And with a reciprocal that is as normal as itself.
static bool is_power_of_two(Builder *b, const Operand *operands) {
  (void)b;
  int exponent = 0;
  double size = fabs(operand_real(operands[0]));
  return dtype_bits(operands[0].value->type->element) >= 32 && FLT_MIN <= size &&
         size <= 1 / FLT_MIN && frexp(size, &exponent) == 0.5;
}

static Operand number(Builder *b, const Operand *operands) {
  return operand_of(b->c, (Attribute){.kind = ATTRIBUTE_REAL, .real = operand_real(operands[0])});
}

static Operand one(Builder *b, const Operand *operands) {
  return (Operand){.value = add_scalar(b, operands[0].value->type->element, 1)};
}

// Given a value and the two places for a reduction's axes: their number if they are its last, or 0.
static int count_last_axes(Context *c, const Operand *operands) {
  int rank = operands[0].value->type->shape.count;
  IntegerList axes = operand_integers(c, operands[operands[1].value ? 1 : 2]);
  FOR_EACH (axis, axes)
    if ((axis < 0 ? axis : axis - rank) < -axes.count) return 0;
  return axes.count;
}

static bool are_last(Builder *b, const Operand *operands) {
  return count_last_axes(b->c, operands) > 0;
}

static Operand first_axis(Builder *b, const Operand *operands) {
  int axis = -count_last_axes(b->c, operands);
  return operand_of(b->c, (Attribute){.kind = ATTRIBUTE_INTEGER, .integer = axis});
}

// Whether the reduction's axes are all those from a norm's `axis` on.
static bool starts_at(Builder *b, const Operand *operands) {
  int64_t axis = operands[3].attribute ? operands[3].attribute->integer : -1;
  if (axis >= 0) axis -= operands[0].value->type->shape.count;
  return axis == -count_last_axes(b->c, operands);
}

// Given a value and the two places for a reduction's axes: the axis if there is just one, or -1.
static int64_t single_axis(Context *c, const Value *x, Operand argument, Operand attribute) {
  IntegerList axes = operand_integers(c, argument.value ? argument : attribute);
  if (axes.count != 1) return -1;
  return axes.items[0] + (axes.items[0] < 0 ? x->type->shape.count : 0);
}

static Operand only_axis(Builder *b, const Operand *operands) {
  int64_t axis = single_axis(b->c, operands[0].value, operands[1], operands[2]);
  return operand_of(b->c, (Attribute){.kind = ATTRIBUTE_INTEGER, .integer = axis});
}

static bool share_an_axis(Builder *b, const Operand *operands) {
  int64_t axis = single_axis(b->c, operands[0].value, operands[1], operands[2]);
  return axis >= 0 && axis == single_axis(b->c, operands[0].value, operands[3], operands[4]);
}

static const RuleFunction FUNCTIONS[] = {
    {"fits", 2, .holds = fits},
    {"is_constant", 1, .holds = rule_is_constant},
    {"is_number", 1, .holds = is_number},
    {"is_power_of_two", 1, .holds = is_power_of_two},
    {"are_last", 3, .holds = are_last},
    {"starts_at", 4, .holds = starts_at},
    {"share_an_axis", 5, .holds = share_an_axis},
    {"only_axis", 3, .compute = only_axis},
    {"number", 1, .compute = number},
    {"inverse", 1, .compute = rule_inverse},
    {"one", 1, .compute = one},
    {"first_axis", 3, .compute = first_axis},
    {0},
};

static const Module *run(const PassContext *context, const Module *module) {
  module = rewrite_module(context->c, module, (RuleSet){RULES, FUNCTIONS});
  return pass_eliminate_dead.on_module(context, module);
}

const Pass pass_recognise_functions = {
    .name = "recognise-functions",
    .summary = "Names the activations and norms that exporters spell out",
    .level = 1,
    .until = "expand-operators",
    .on_module = run,
};
