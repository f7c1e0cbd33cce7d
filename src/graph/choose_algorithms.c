// Picks between an operator's definitions, by an estimate of their times on the target. The choice
// stands in the graph as an attribute.
//
//   y = Conv(x, w, pads=[1, 1, 1, 1])   ->   y = winograd(x, w, pads=[1, 1, 1, 1], tile=4)
//
// Winograd's method saves arithmetic and costs transforms and larger weights. It can also spread a
// NaN over a tile, and it rounds differently; a key turns it off. A GPU does without it, but takes
// an online softmax; see online_softmax.c.
#include <limits.h>

#include "base/integer.h"
#include "graph/drafts.h"
#include "graph/online_softmax.h"
#include "graph/passes.h"
#include "pass/precedents.h"

enum { FEWEST_CHANNELS = 16 };

static const ConfigKey winograd = {
    "choose-algorithms.winograd", CONFIG_BOOL, "true",
    .summary = "Allows Winograd's convolution, which can spread a NaN over a tile"};
static const ConfigKey winograd_tile = {
    "choose-algorithms.largest-tile", CONFIG_CHOICE, "4",
    "Winograd's largest tile; 2 rounds less and has smaller weights", .choices = "2,4"};

// What a transform spends on each point of a vector.
static const double cycles_per_point = 6;

static bool all_ones(const Binding *call, const char *name) {
  const Attribute *attribute = attribute_find(call->call.attributes, name);
  if (attribute && attribute->kind == ATTRIBUTE_INTEGER) return attribute->integer == 1;
  if (attribute)
    FOR_EACH (value, attribute->integers)
      if (value != 1) return false;
  return true;
}

static bool is_plain_3x3(const Binding *call) {
  if (!binding_calls(call, "Conv")) return false;
  const Value *weight = call->arguments.items[1];
  ExprList shape = weight->type->shape;
  return value_is_constant(weight) && weight->type->element == DTYPE_FLOAT32 && shape.count == 4 &&
         expr_is(shape.items[2], 3) && expr_is(shape.items[3], 3) && all_ones(call, "group") &&
         all_ones(call, "strides") && all_ones(call, "dilations") &&
         shape.items[0]->constant.integer >= FEWEST_CHANNELS &&
         shape.items[1]->constant.integer >= FEWEST_CHANNELS;
}

// An image is larger than the typical size of a symbol, which would leave the late layers of a
// network with a few pixels.
static int64_t typical_side(Context *c, const Expr *extent) {
  enum { LARGER = 6 };
  return expr_estimate(c, extent) * (expr_is_constant(extent) ? 1 : LARGER);
}

// For one image, with a tile of 1 standing for the direct method. Weights stream in while the
// arithmetic runs, so the slower of the two counts.
static double cycles_with(const PassContext *context, const Binding *call, int64_t tile) {
  ExprList weight = call->arguments.items[1]->type->shape,
           result = call->results.items[0]->type->shape;
  double outputs = (double)weight.items[0]->constant.integer;
  double inputs = (double)weight.items[1]->constant.integer;
  double tiles = 1, points = (double)((tile + 2) * (tile + 2));
  FOR_EACH (extent, SLICE(result, 2, 4))
    tiles *= (double)integer_ceil_div(typical_side(context->c, extent), tile);
  if (expr_is_constant(result.items[0])) tiles *= (double)result.items[0]->constant.integer;
  double lanes = target_lanes(context->target, dtype_bytes(DTYPE_FLOAT32));
  double arithmetic =
      tiles * points * inputs * outputs / (lanes * (context->target->has_fma ? 2 : 1));
  double memory = points * inputs * outputs * dtype_bytes(DTYPE_FLOAT32) /
                  (double)context->target->memory_bytes_per_cycle;
  double transforms =
      tile == 1 ? 0 : tiles * points * (inputs + outputs) / lanes * cycles_per_point;
  return (arithmetic > memory ? arithmetic : memory) + transforms;
}

static int64_t largest_tile(const PassContext *context) {
  if (precision_of(context) != DTYPE_FLOAT32) return 1; // the transforms magnify a half's rounding
  if (!config_get(context->c, context->config, &winograd).boolean) return 1;
  return string_equal(config_get(context->c, context->config, &winograd_tile).choice, "2") ? 2 : 4;
}

static int64_t choose_tile(const PassContext *context, const Binding *call) {
  Context *c = context->c;
  IntegerList tiles = LIST_OF(c, IntegerList, 1);
  int64_t best = 1;
  for (int64_t tile = 2; tile <= largest_tile(context); tile += 2) {
    PUSH(c, tiles, tile);
    if (cycles_with(context, call, tile) < cycles_with(context, call, best)) best = tile;
  }
  ValueList weight = SLICE(call->arguments, 1, 2);
  int64_t earlier = precedent_find(c, context->precedents, "tile", weight);
  const char *structure = format(c, "Conv %s %s", type_spell(c, LAST(weight)->type),
                                 type_spell(c, LAST(call->results)->type));
  Decider decider = decider_start(c, context->choices, context->target, structure);
  best = decider_pick(&decider, "winograd tile", tiles, earlier ? earlier : best);
  decider_finish(&decider);
  precedent_set(c, context->precedents, "tile", weight, best);
  return best;
}

static void visit(Builder *b, const Binding *old, void *context) {
  int64_t best = is_plain_3x3(old) ? choose_tile(context, old) : 1;
  if (best == 1) {
    builder_keep(b, old);
    return;
  }
  Binding draft = builder_redraft(b, old);
  draft.call.op = b->c->operators->find("winograd", INT_MAX);
  Attribute tile = {name_of(b->c, "tile"), ATTRIBUTE_INTEGER, .integer = best};
  draft.call.attributes = LIST_OF(b->c, AttributeList, tile);
  FOR_EACH (attribute, old->call.attributes)
    if (string_equal(attribute.name, "pads") || string_equal(attribute.name, "auto_pad"))
      PUSH(b->c, draft.call.attributes, attribute);
  builder_add_for(b, old, draft);
}

static Rewriter rewriter(const PassContext *context) {
  if (context->target->device) return online_softmax_rewriter(context);
  return (Rewriter){.visit = visit, .data = (void *)context};
}

const Pass pass_choose_algorithms = {
    .name = "choose-algorithms",
    .summary = "Picks Winograd's convolution, or an online softmax, where that should be faster",
    .level = 3,
    .keys = {&winograd, &winograd_tile},
    .on_graphs = rewriter,
};
