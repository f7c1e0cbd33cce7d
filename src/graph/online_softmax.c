// Gives attention the definition with an online softmax, which lets a GPU keep the scores out of
// memory. The second form is how PyTorch exports it.
//
//   y = MatMul(Softmax(s), v)              ->   y = online_softmax_product(s, v)
//   p = Softmax(s)
//   y = MatMul(Where(IsNaN(p), 0, p), v)   ->   y = online_softmax_product(s, v, nan_as_zero=1)
//   y = Attention(q, k, v)                 ->   y = online_attention(q, k, v)
#include "graph/online_softmax.h"

#include "graph/drafts.h"
#include "ops/ops.h"
#include "pass/pins.h"

// A block of threads takes some queries, and holds their whole results in its registers.
enum { FEWEST_QUERIES = 4, NARROWEST_HEAD = 8, WIDEST_HEAD = 128 };

typedef struct Chooser {
  const PassContext *context;
  Uses uses;
} Chooser;

static bool wants_online(const PassContext *context, const Binding *call, const Expr *width) {
  Context *c = context->c;
  const Type *queries = call->arguments.items[0]->type;
  ExprList shape = queries->shape;
  if (queries->element != DTYPE_FLOAT32 || shape.count < 2 || !expr_is_constant(width) ||
      width->constant.integer < NARROWEST_HEAD || width->constant.integer > WIDEST_HEAD)
    return false;
  const char *structure = format(c, "%s %s %s", call->call.op->name, type_spell(c, queries),
                                 type_spell(c, call->results.items[0]->type));
  Decider decider = decider_start(c, context->choices, context->target, structure);
  bool preferred = expr_estimate(c, shape.items[shape.count - 2]) >= FEWEST_QUERIES;
  bool online = decider_pick(&decider, "online softmax", LIST_OF(c, IntegerList, 0, 1), preferred);
  decider_finish(&decider);
  return online;
}

// The `p` of `Where(IsNaN(p), 0, p)`, if nothing else reads it; or NULL.
static const Value *without_nans(const Uses *uses, const Binding *where) {
  if (!binding_calls(where, "Where")) return NULL;
  const Value *is_nan = where->arguments.items[0], *zero = where->arguments.items[1],
              *p = where->arguments.items[2];
  bool matches = binding_calls(is_nan->definition, "IsNaN") &&
                 is_nan->definition->arguments.items[0] == p &&
                 operand_real((Operand){.value = zero}) == 0 &&
                 zero->type->shape.count <= p->type->shape.count;
  bool is_private = uses_only_reader(uses, is_nan) == where && !uses_is_output(uses, p) &&
                    uses_readers(uses, p).count == 2;
  return matches && is_private ? p : NULL;
}

static bool is_softmax_of_rows(const Binding *call) {
  if (!binding_calls(call, "Softmax")) return false;
  const Attribute *given = attribute_find(call->call.attributes, "axis");
  int64_t axis = given ? given->integer : call->call.op->since < 13 ? 1 : -1;
  return axis == -1 || axis == call->results.items[0]->type->shape.count - 1;
}

static bool replace_product(Builder *b, const Chooser *chooser, const Binding *old) {
  Context *c = b->c;
  const Value *shares = old->arguments.items[0], *values = old->arguments.items[1];
  if (uses_only_reader(&chooser->uses, shares) != old || values == shares ||
      value_is_constant(values) || values->type->shape.count < 2)
    return false;
  const Value *cleaned = without_nans(&chooser->uses, shares->definition);
  const Binding *softmax = (cleaned ? cleaned : shares)->definition;
  const Pins *pins = chooser->context->pins;
  if (!is_softmax_of_rows(softmax) || !pins_agree(c, pins, softmax, old) ||
      !pins_agree(c, pins, shares->definition, old) ||
      !wants_online(chooser->context, old, LAST(values->type->shape)))
    return false;
  Binding draft = builder_redraft(b, old);
  draft.call.op = c->operators->find("online_softmax_product", OPS_NEWEST_OPSET);
  draft.arguments.items[0] = builder_current(b, softmax->arguments.items[0]);
  if (cleaned)
    draft.call.attributes =
        LIST_OF(c, AttributeList, {name_of(c, "nan_as_zero"), ATTRIBUTE_INTEGER, .integer = 1});
  draft.site.origins = softmax->site.origins;
  APPEND(c, draft.site.origins, old->site.origins);
  builder_add_for(b, old, draft);
  return true;
}

// The fourth result would show the scores.
static bool replace_attention(Builder *b, const Chooser *chooser, const Binding *old) {
  Context *c = b->c;
  const Attribute *heads = attribute_find(old->call.attributes, "kv_num_heads");
  ExprList shape = old->arguments.items[2]->type->shape;
  const Expr *width = LAST(shape);
  if (shape.count == 3 && heads) width = expr_floor_div(c, width, expr_index(c, heads->integer));
  if (old->results.count > 3 || !wants_online(chooser->context, old, width)) return false;
  Binding draft = builder_redraft(b, old);
  draft.call.op = c->operators->find("online_attention", old->call.op->since);
  builder_add_for(b, old, draft);
  return true;
}

static void visit(Builder *b, const Binding *old, void *chooser) {
  if (binding_calls(old, "MatMul") && replace_product(b, chooser, old)) return;
  if (binding_calls(old, "Attention") && replace_attention(b, chooser, old)) return;
  builder_keep(b, old);
}

static void enter(Builder *b, const Graph *graph, void *data) {
  ((Chooser *)data)->uses = graph_uses(b->c, graph);
}

Rewriter online_softmax_rewriter(const PassContext *context) {
  return (Rewriter){enter, visit, .data = CLONE(context->c, &(Chooser){.context = context})};
}
