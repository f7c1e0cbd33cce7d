// Picks the rule for each stage of a kernel that runs on a GPU. Each stage is a launch, or two.
#include "schedule/gpu/rules.h"

static bool has_reduction(BlockList blocks) {
  FOR_EACH (block, blocks)
    if (block_reduces(block)) return true;
  return false;
}

static bool is_internal_map(Schedule *s, const Block *block) {
  return block_value(s->c, block) && expr_is(block->predicate, true) &&
         !kernel_parameter(s->kernel, block_target(block)->buffer);
}

// Arithmetic is cheaper here than a trip through memory, let alone a launch.
static void launch_maps(Schedule *s, BlockList blocks) {
  BlockList stored = {0};
  FOR_EACH (block, blocks)
    if (is_internal_map(s, block))
      schedule_step(s, "compute_inline(%s)", block->name);
    else
      PUSH(s->c, stored, block);
  FOR_EACH (block, stored) gpu_rule_map(s, block->name);
}

static void launch_stage(Schedule *s, const Stage *stage) {
  if (!stage->anchor && has_reduction(stage->blocks))
    gpu_rule_rows(s, stage);
  else if (!stage->anchor)
    launch_maps(s, stage->blocks);
  else if (!(stage->shape.kind == BLOCK_CONTRACTION && gpu_rule_contraction(s, stage)) &&
           !gpu_rule_columns(s, stage))
    gpu_rule_window(s, stage);
}

// Whether the nest packs constants, which `hoist-constants` does fastest in plain loops.
static bool packs_constants(Schedule *s, const Stmt *nest) {
  Context *c = s->c;
  StmtList only = stmt_list(c, nest);
  FOR_EACH (size, s->kernel->sizes)
    if (stmts_use(c, only, size.variable)) return false;
  FOR_EACH (buffer, buffers_written(c, only))
    if (kernel_parameter(s->kernel, buffer)) return false;
  FOR_EACH (buffer, buffers_read(c, only))
    if (!is_constant(s, buffer)) return false;
  return !stmts_find_exprs(c, only, EXPR_CHECKED).count;
}

// The last stage goes first. So a stage of maps before an anchor, such as a pad, is inlined into
// whatever reads the anchor's operand by then: the copy to shared memory, if there is one.
void gpu_rules(Schedule *s) {
  StageList stages = stages_with_epilogues(s);
  if (!gpu_rule_attention(s, stages))
    FOR_EACH (stage, stages) launch_stage(s, &stage);
  StmtList rest = {0};
  FOR_EACH (nest, s->kernel->body)
    if (!packs_constants(s, nest)) PUSH(s->c, rest, nest);
  gpu_launch_nests(s, rest);
}
