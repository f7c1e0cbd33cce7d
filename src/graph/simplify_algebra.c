// Removes and merges calls by identities that hold bit for bit. So `x * 0` stays, for NaN's sake,
// and `x + 0` stays for floats, since it changes the sign of -0.0.
//
//   a = Transpose(x, perm=[1, 0])
//   b = Mul(a, one)                    becomes      y = Relu(x)
//   d = Transpose(b, perm=[1, 0])
//   y = Relu(d)
#include "graph/drafts.h"
#include "graph/passes.h"
#include "pass/rewrite.h"

// Pad accepts wider borders than Conv does.
enum { MAX_BORDER = 1 << 16 };

#define RESHAPE "(Reshape | Flatten | Squeeze | Unsqueeze)"
#define CONSTANT_MODE "mode=None | 'constant'"
#define ZEROS_AROUND "Pad(x, p, None | 0, " CONSTANT_MODE ")"
#define OLD_ZEROS_AROUND "Pad(x, pads=p, value=None | 0, " CONSTANT_MODE ")"
#define INTO_CONV(pad)                                                                             \
  ("rewrite(Conv(" pad ", w, b, pads=q, auto_pad=None | 'NOTSET'),"                                \
   " Conv(x, w, b, pads=add_pads(p, q), like=result), when=pads_only_space(p))")
// A converter from a channels-last framework pads before it transposes.
#define TURNED_INTO_CONV(pad)                                                                      \
  ("rewrite(Conv(Transpose(" pad ", perm=r), w, b, pads=q, auto_pad=None | 'NOTSET'),"             \
   " Conv(Transpose(x, perm=r), w, b, pads=add_pads(turn_pads(x, p, r), q), like=result),"         \
   " when=pads_only_space(turn_pads(x, p, r)))")

// The engine sees to it that `x` has the type and the shape of what it replaces.
static const char *const RULES[] = {
    "rewrite((Identity | Cast | Concat | Sum | Mean | Min | Max)(x), x)",
    "rewrite((CastLike | Expand | Tile | Split)(x, _), x)",
    "rewrite(Dropout(x, _, None | 0), x)",
    "rewrite(Slice(x, _, _, _, None | 1), x)",
    "rewrite(Pad(x, 0, _, _), x)",
    "rewrite(Pad(x, pads=0), x)",

    "rewrite((Mul | Div | Pow | And)(x, 1), x)",
    "rewrite((Sub | Or | Xor)(x, 0), x)",
    "rewrite(Add(x, -0.0), x)",
    "rewrite(Pow(x, 2), Mul(x, x))",
    "rewrite(Where(1, x, _), x)",
    "rewrite(Where(0, _, x), x)",
    "rewrite(Neg(Neg(x)), x)",
    "rewrite(Not(Not(x)), x)",
    "rewrite(Relu(Relu(x)), Relu(x))",

    ("rewrite(" RESHAPE "(x, _), x)"),
    ("rewrite(" RESHAPE "(" RESHAPE "(x, _), _), Reshape(x, shape_of(result), allowzero=1))"),
    "rewrite(Transpose(x, perm=p), x, when=keeps_order(x, p))",
    "rewrite(Transpose(Transpose(x, perm=p), perm=q), Transpose(x, perm=compose(x, p, q)))",

    INTO_CONV(ZEROS_AROUND),
    INTO_CONV(OLD_ZEROS_AROUND),
    TURNED_INTO_CONV(ZEROS_AROUND),
    TURNED_INTO_CONV(OLD_ZEROS_AROUND),
    NULL,
};

static Operand integers_operand(Context *c, IntegerList integers) {
  return operand_of(c, (Attribute){.kind = ATTRIBUTE_INTEGERS, .integers = integers});
}

// Without a permutation, Transpose reverses the axes.
static IntegerList permutation(Context *c, const Value *x, Operand given) {
  int rank = x->type->shape.count;
  IntegerList axes = operand_integers(c, given), order = {0};
  FOR_RANGE (i, rank) PUSH(c, order, axes.count ? (axes.items[i] + rank) % rank : rank - 1 - i);
  return order;
}

static bool keeps_order(Builder *b, const Operand *operands) {
  IntegerList order = permutation(b->c, operands[0].value, operands[1]);
  FOR_RANGE (i, order.count)
    if (order.items[i] != i) return false;
  return true;
}

static Operand compose(Builder *b, const Operand *operands) {
  IntegerList first = permutation(b->c, operands[0].value, operands[1]), both = {0};
  FOR_EACH (axis, permutation(b->c, operands[0].value, operands[2]))
    PUSH(b->c, both, first.items[axis]);
  return integers_operand(b->c, both);
}

static Operand shape_of(Builder *b, const Operand *operands) {
  const Value *x = operands[0].value;
  return (Operand){.value = add_shape(b, x->name, x->type->shape)};
}

// Pads list each axis's beginning and then each one's end. The batch and the channels come first.
static bool pads_only_space(Builder *b, const Operand *operands) {
  IntegerList pads = operand_integers(b->c, operands[0]);
  FOR_RANGE (i, pads.count) {
    int64_t most = i % (pads.count / 2) < 2 ? 0 : MAX_BORDER;
    if (pads.items[i] < 0 || pads.items[i] > most) return false;
  }
  return pads.count > 0;
}

// The pads of a transposed value; or none, if they are not known.
static Operand turn_pads(Builder *b, const Operand *operands) {
  IntegerList pads = operand_integers(b->c, operands[1]), turned = {0};
  IntegerList order = permutation(b->c, operands[0].value, operands[2]);
  FOR_RANGE (side, pads.count == 2 * order.count ? 2 : 0)
    FOR_EACH (axis, order) PUSH(b->c, turned, pads.items[side * (int64_t)order.count + axis]);
  return integers_operand(b->c, turned);
}

static Operand add_pads(Builder *b, const Operand *operands) {
  IntegerList outer = operand_integers(b->c, operands[0]),
              own = operand_integers(b->c, operands[1]);
  IntegerList sum = {0};
  FOR_RANGE (i, outer.count)
    if (i % (outer.count / 2) >= 2)
      PUSH(b->c, sum, outer.items[i] + (own.count ? own.items[sum.count] : 0));
  return integers_operand(b->c, sum);
}

static const RuleFunction FUNCTIONS[] = {
    {"keeps_order", 2, .holds = keeps_order},
    {"pads_only_space", 1, .holds = pads_only_space},
    {"compose", 3, .compute = compose},
    {"shape_of", 1, .compute = shape_of},
    {"add_pads", 2, .compute = add_pads},
    {"turn_pads", 3, .compute = turn_pads},
    {0},
};

// Dead calls would count as readers, here and in the passes that follow.
static const Module *simplify_algebra(const PassContext *context, const Module *module) {
  module = pass_eliminate_dead.on_module(context, module);
  module = rewrite_module(context->c, module, (RuleSet){RULES, FUNCTIONS});
  return pass_eliminate_dead.on_module(context, module);
}

const Pass pass_simplify_algebra = {
    .name = "simplify-algebra",
    .summary = "Removes and merges calls by identities that hold bit for bit",
    .level = 1,
    .until = "expand-operators",
    .on_module = simplify_algebra,
};
