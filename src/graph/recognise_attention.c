// Leaves attention with one multiplication of its scores, and plain views as its queries and keys.
// The scales that come here are those that `fold-batch-norm` found no weights for.
//
//   s = MatMul(Mul(q, 0.5), Mul(k, 0.5))                 s = Mul(MatMul(q, k), 0.25)
//   p = Softmax(Add(Div(t, 8.5), mask))      becomes     p = Softmax(Add(Mul(t, 0.1176), mask))
#include <math.h>

#include "graph/drafts.h"
#include "graph/passes.h"
#include "pass/rewrite.h"

// A more extreme factor may be there to keep the product within range.
enum { LARGEST_SCALE = 1 << 12 };

// The ways from the scores to the softmax.
#define BARE(x) x
#define ADDED(x) "Add(" x ", m)"
#define KEPT(x) "Where(c, " x ", f)"
#define FILLED(x) "Where(c, f, " x ")"
#define KEPT_AND_ADDED(x) ADDED(KEPT(x))
#define ADDED_TWICE(x) "Add(" ADDED(x) ", n)"

// The ways from a scale to the product, besides BARE.
#define TURNED(x) "Transpose(" x ", perm=p)"
#define SPLIT(x) TURNED("Reshape(" x ", shape, allowzero=z)")

// clang-format off
#define MULTIPLY(way)                                                                              \
  ("rewrite(Softmax(" way("Div(x, s)") "), Softmax(" way("Mul(x, inverse(s))") ", like=result),"   \
   " when=is_scale(s, x))")
#define MOVE(from, to, factor)                                                                     \
  ("rewrite(MatMul(" from "), Mul(MatMul(" to "), " factor "),"                                    \
   " when=is_scale(s, x) and not is_constant(y))")
#define MOVE_TO_SCORES(way)                                                                        \
  MOVE(way("Mul(x, s)") ", y", way("x") ", y", "scalar(s)"),                                       \
  MOVE(way("Div(x, s)") ", y", way("x") ", y", "inverse(s)"),                                      \
  MOVE("y, " way("Mul(x, s)"), "y, " way("x"), "scalar(s)")

static const char *const RULES[] = {
    MULTIPLY(BARE), MULTIPLY(ADDED), MULTIPLY(KEPT), MULTIPLY(FILLED),
    MULTIPLY(KEPT_AND_ADDED), MULTIPLY(ADDED_TWICE),

    MOVE_TO_SCORES(BARE), MOVE_TO_SCORES(TURNED), MOVE_TO_SCORES(SPLIT),
    ("rewrite(Mul(Mul(x, s), t), Mul(x, product(s, t)), x=MatMul(_, _),"
     " when=is_scale(s, x) and is_scale(t, x))"),

    // Keys that are transposed with their batches merged, which would take a copy.
    ("rewrite(Reshape(Transpose(r, perm=p), _), Transpose(x, perm=last_two_swapped(x)),"
     " r=Reshape(x, _), when=turns_matrices(x, r, p, result))"),
    NULL,
};
// clang-format on

// Whether the first is a moderate number that leaves the second's shape as it is.
static bool is_scale(Builder *b, const Operand *operands) {
  (void)b;
  double size = fabs(operand_real(operands[0]));
  // In a half type, the scale is what keeps the product finite.
  return dtype_bits(operands[0].value->type->element) >= 32 && size <= LARGEST_SCALE &&
         size * LARGEST_SCALE >= 1 &&
         operands[0].value->type->shape.count <= operands[1].value->type->shape.count;
}

static Operand scalar_like(Builder *b, Operand model, double number) {
  return (Operand){.value = add_scalar(b, model.value->type->element, number)};
}

static Operand scalar(Builder *b, const Operand *operands) {
  return scalar_like(b, operands[0], operand_real(operands[0]));
}

static Operand product(Builder *b, const Operand *operands) {
  return scalar_like(b, operands[0], operand_real(operands[0]) * operand_real(operands[1]));
}

static IntegerList swapping_last_two(Context *c, int rank) {
  IntegerList order = {0};
  FOR_RANGE (i, rank) PUSH(c, order, i < rank - 2 ? i : 2 * rank - 3 - i);
  return order;
}

static Operand last_two_swapped(Builder *b, const Operand *operands) {
  IntegerList order = swapping_last_two(b->c, operands[0].value->type->shape.count);
  return operand_of(b->c, (Attribute){.kind = ATTRIBUTE_INTEGERS, .integers = order});
}

// Whether a stack of matrices is regrouped, has each one transposed, and is grouped as before.
static bool turns_matrices(Builder *b, const Operand *operands) {
  ExprList before = operands[0].value->type->shape, merged = operands[1].value->type->shape;
  ExprList after = operands[3].value->type->shape;
  if (before.count < 2 || merged.count < 2 || after.count != before.count) return false;
  IntegerList order = swapping_last_two(b->c, before.count);
  FOR_RANGE (i, order.count)
    if (after.items[i] != before.items[order.items[i]]) return false;
  IntegerList given = operand_integers(b->c, operands[2]);
  order = swapping_last_two(b->c, merged.count);
  return LISTS_EQUAL(given, order) && LAST(merged) == LAST(before) &&
         merged.items[merged.count - 2] == before.items[before.count - 2];
}

static const RuleFunction FUNCTIONS[] = {
    {"is_scale", 2, .holds = is_scale},
    {"is_constant", 1, .holds = rule_is_constant},
    {"turns_matrices", 4, .holds = turns_matrices},
    {"scalar", 1, .compute = scalar},
    {"inverse", 1, .compute = rule_inverse},
    {"product", 2, .compute = product},
    {"last_two_swapped", 1, .compute = last_two_swapped},
    {0},
};

static const Module *run(const PassContext *context, const Module *module) {
  module = rewrite_module(context->c, module, (RuleSet){RULES, FUNCTIONS});
  return pass_eliminate_dead.on_module(context, module);
}

const Pass pass_recognise_attention = {
    .name = "recognise-attention",
    .summary = "Leaves attention with one multiplication of its scores",
    .level = 1,
    .until = "expand-operators",
    .on_module = run,
};
