// The last sweep of fusion: groups that feed one another become stages of one kernel, which passes
// a band of each value to the next stage while it is in the cache. That pays for
//
// - the values next to a transform, which are larger than what goes in and what comes out;
// - the scores between two products that have no weights, as in attention;
// - any value too large for the cache, between stages whose weights are small, as in the expand,
//   depthwise and project convolutions of a mobile network.
#include "base/integer.h"
#include "graph/sweeps.h"

// A stage before a sliding window computes the edges of each band twice, so its sums must be short.
enum { MOST_REPEATED_DEPTH = 64 };

// A symbolic first axis counts images, and images are done one at a time.
static int64_t bytes_of(Context *c, const Value *value) {
  ExprList shape = value->type->shape;
  int64_t count = 1;
  FOR_RANGE (i, shape.count)
    if (i || expr_is_constant(shape.items[i]))
      count =
          integer_min(count * integer_min(expr_estimate(c, shape.items[i]), INT32_MAX), INT32_MAX);
  return count * dtype_bytes(value->type->element);
}

typedef struct Stage {
  const Node *anchor; // or NULL
  BlockShape shape;
  int64_t weight_bytes, input_bytes; // all constants, and the largest other operand
  bool transforms;
} Stage;

static Stage describe(Finder *f, const Group *group) {
  Stage stage = {0};
  FOR_EACH (call, group->calls) {
    const Node *node = map_get(&f->nodes, call);
    if (node->kind == BLOCK_CONTRACTION || node->kind == BLOCK_WINDOW) {
      stage.anchor = node;
      stage.shape = block_shape(f->c, call->kernel, node->block);
    }
    stage.transforms = stage.transforms || node->transforms;
    FOR_EACH (argument, call->arguments) {
      const Node *source = map_get(&f->nodes, argument->definition);
      if (value_is_constant(argument))
        stage.weight_bytes += bytes_of(f->c, argument);
      else if (!source || source->group != group)
        stage.input_bytes = integer_max(stage.input_bytes, bytes_of(f->c, argument));
    }
  }
  return stage;
}

static bool has_no_weights(const Stage *stage) {
  return stage->anchor && stage->shape.kind == BLOCK_CONTRACTION &&
         !value_is_constant(call_value(stage->anchor->call, stage->shape.panel->buffer));
}

Group *group_feeding(Finder *f, const Value *value, const Group *reader) {
  const Node *source = map_get(&f->nodes, value->definition);
  if (!source || source->group->joined || source != source->group->root ||
      uses_is_output(f->uses, value))
    return NULL;
  FOR_EACH (call, uses_readers(f->uses, value)) {
    const Node *node = map_get(&f->nodes, call);
    if (!node || node->group != reader) return NULL;
  }
  return source->group;
}

// The group that makes what the stage works through: its anchor's operand, or else its largest.
static Group *feeder_of(Finder *f, const Group *group, const Stage *stage) {
  const Value *fed = NULL;
  if (stage->anchor) {
    const Binding *call = stage->anchor->call;
    const Expr *load = stage->shape.scalar;
    if (!load) load = block_main_operand(f->c, call->kernel, stage->anchor->block);
    fed = call_value(call, load->buffer);
    if (!uses_only_reader(f->uses, fed)) return NULL;
  }
  FOR_EACH (call, group->calls)
    FOR_EACH (argument, call->arguments)
      if (!fed && bytes_of(f->c, argument) == stage->input_bytes &&
          group_feeding(f, argument, group))
        fed = argument;
  return fed ? group_feeding(f, fed, group) : NULL;
}

typedef struct Chain {
  Finder *f;
  Group *head; // holds the calls of all stages
  Group *first;
  Stage stage; // of the first
  int64_t weight_bytes;
  bool banded_with_edges;
} Chain;

static void prepend(Chain *chain, Group *group) {
  chain->stage = describe(chain->f, group);
  chain->weight_bytes += chain->stage.weight_bytes;
  chain->first = group;
  BindingList calls = group->calls;
  APPEND(chain->f->c, calls, chain->head->calls);
  chain->head->calls = calls;
  group->joined = chain->head;
}

static bool outgrows_cache(const Chain *chain, const Group *feeder, const Stage *stage) {
  Context *c = chain->f->c;
  int64_t bytes = bytes_of(c, result_of(feeder->root)), cache = chain->f->target->level2_bytes;
  bool narrowest = bytes < stage->input_bytes && bytes < bytes_of(c, result_of(chain->first->root));
  return bytes > cache / 2 && !narrowest && chain->weight_bytes + stage->weight_bytes <= cache / 4;
}

static bool is_cheap_to_repeat(Context *c, const Stage *stage) {
  if (!stage->anchor || stage->shape.kind != BLOCK_CONTRACTION) return false;
  const Expr *depth = expr_index(c, 1);
  FOR_EACH (axis, stage->anchor->block->axes)
    if (axis.reduces) depth = expr_mul(c, depth, axis.extent);
  return expr_estimate(c, depth) <= MOST_REPEATED_DEPTH;
}

// A border comes along only with the stage that it surrounds; alone, it is better placed in memory.
static bool extend_through_border(Chain *chain, Group *border) {
  const Binding *call = border->root->call;
  if (call->arguments.count != 1 || chain->banded_with_edges || !chain->stage.anchor ||
      chain->stage.shape.kind != BLOCK_WINDOW)
    return false;
  Group *inside = group_feeding(chain->f, call->arguments.items[0], border);
  if (!inside) return false;
  Stage stage = describe(chain->f, inside);
  if (!is_cheap_to_repeat(chain->f->c, &stage) || !outgrows_cache(chain, inside, &stage))
    return false;
  chain->banded_with_edges = true;
  prepend(chain, border);
  prepend(chain, inside);
  return true;
}

static bool extend(Chain *chain) {
  Finder *f = chain->f;
  Group *feeder = feeder_of(f, chain->first, &chain->stage);
  if (!feeder || chain->head->calls.count + feeder->size > 2 * MOST_BLOCKS) return false;
  if (feeder->root->assembles) return extend_through_border(chain, feeder);
  Stage stage = describe(f, feeder), *next = &chain->stage;
  bool product = stage.anchor && stage.shape.kind == BLOCK_CONTRACTION;
  bool into_product = next->anchor && next->shape.kind == BLOCK_CONTRACTION;
  if ((product && next->transforms) || (feeder->root->transforms && into_product)) {
    prepend(chain, feeder);
    return product;
  }
  if (has_no_weights(next) && !stage.anchor && feeder->reduces) {
    Group *scores = feeder_of(f, feeder, &stage);
    Stage before = scores ? describe(f, scores) : stage;
    if (!has_no_weights(&before)) return false;
    prepend(chain, feeder);
    prepend(chain, scores);
    return false;
  }
  // An operand that is read in overlapping pieces would be computed in overlapping bands.
  if (!into_product || stage.transforms || block_slides(f->c, next->anchor->block) ||
      !outgrows_cache(chain, feeder, &stage))
    return false;
  prepend(chain, feeder);
  return true;
}

void chain_groups(Finder *f, Group *last) {
  if (last->joined && last->joined != last) return;
  if (last->root->assembles) return;
  Chain chain = {f, last, last, describe(f, last), .banded_with_edges = false};
  chain.weight_bytes = chain.stage.weight_bytes;
  while (extend(&chain)) continue;
}
