// Gives each kernel the trace of its default schedule. Maps that cost nothing to repeat are
// inlined, and the costliest block that remains picks the rule. What no rule covers keeps its plain
// loops.
#include "schedule/rules.h"

#include "schedule/passes.h"

// A map of at most this cost is computed again by each reader, rather than stored.
enum { CHEAP_MAP = 3 };

Choice choose(Schedule *s, const char *name, IntegerList candidates, int64_t preferred) {
  StringList spelled = {0};
  PUSH_UNIQUE(s->c, candidates, preferred);
  FOR_EACH (candidate, candidates) PUSH(s->c, spelled, format(s->c, "%lld", (long long)candidate));
  return (Choice){preferred, format(s->c, "choose(\"%s\", [%s], %lld)", name,
                                    join(s->c, spelled, ", "), (long long)preferred)};
}

bool choose_whether(Schedule *s, const char *name, bool preferred) {
  Choice choice = CHOOSE(s, name, preferred, false, true);
  schedule_step(s, "%s", choice.text);
  return choice.value;
}

static bool reads_each_element_once(const Block *reader, const Expr *load) {
  FOR_EACH (axis, reader->axes)
    if (!expr_is(axis.extent, 1) && !CONTAINS(load->indices, axis.variable)) return false;
  return true;
}

static bool worth_inlining(Schedule *s, const Block *block) {
  Context *c = s->c;
  if (!block_value(c, block) || !expr_is(block->predicate, true)) return false;
  int reads = 0;
  FOR_EACH (nest, nests_below(s, NULL))
    FOR_EACH (load, nest_reads(c, &nest, block_target(block)->buffer)) {
      if (!reads_each_element_once(nest.block, load)) return false;
      reads++;
    }
  return reads == 1 || (reads > 1 && block_cost(c, block) <= CHEAP_MAP);
}

// Consumers first, so that the two halves of a diamond are one reader by the time its top is seen.
static void inline_maps(Schedule *s) {
  BlockList blocks = kernel_plain_blocks(s->c, s->kernel);
  for (int i = blocks.count - 2; i >= 0; i--)
    if (worth_inlining(s, blocks.items[i]))
      schedule_step(s, "compute_inline(%s)", blocks.items[i]->name);
}

static bool is_tiled(BlockShape shape) {
  return shape.kind == BLOCK_CONTRACTION || shape.kind == BLOCK_WINDOW;
}

static bool is_schedulable(BlockList blocks) {
  FOR_EACH (block, blocks)
    FOR_EACH (axis, block->axes)
      if (expr_is(axis.extent, 0)) return false;
  return blocks.count;
}

// A tile is summed in registers and stored by a map, so an anchor that is an output gets one.
static void stage_anchor(Schedule *s) {
  FOR_EACH (block, kernel_plain_blocks(s->c, s->kernel))
    if (is_tiled(block_shape(s->c, s->kernel, block)) &&
        stmts_writes(s->c, block->body).count == 1 &&
        kernel_parameter(s->kernel, block_target(block)->buffer))
      schedule_step(s, "cache_write(%s)", block->name);
}

static bool is_epilogue(Schedule *s, const Block *anchor, const Block *result) {
  Nest nest = schedule_nest(s, result->name);
  ExprList reads = nest_reads(s->c, &nest, block_target(anchor)->buffer);
  return !block_reduces(result) && reads.count == 1 && access_is_aligned(result, reads.items[0]) &&
         !kernel_parameter(s->kernel, block_target(anchor)->buffer);
}

static const Kernel *run(const PassContext *context, const Kernel *definition) {
  Context *c = context->c;
  if (definition->trace || !is_schedulable(kernel_plain_blocks(c, definition))) return definition;
  Schedule s = schedule_start(c, context->target, definition);
  if (context->level >= 2) stage_anchor(&s);
  inline_maps(&s);
  if (context->level >= 2) {
    BlockList blocks = kernel_plain_blocks(c, s.kernel);
    BlockShape shape = block_shape(c, s.kernel, blocks.items[0]);
    if (blocks.count != 2 || !is_tiled(shape) || !is_epilogue(&s, blocks.items[0], LAST(blocks)))
      rule_rows(&s, blocks);
    else if (shape.kind == BLOCK_CONTRACTION)
      rule_contraction(&s, blocks.items[0], LAST(blocks), shape);
    else
      rule_window(&s, blocks.items[0], LAST(blocks), shape);
  }
  Kernel *traced = CLONE(c, definition);
  traced->trace = s.trace.size ? text_string(&s.trace) : NULL;
  return traced;
}

const Pass pass_choose_schedules = {"choose-schedules", 1, .on_kernel = run};
