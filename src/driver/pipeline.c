// The whole compiler, top to bottom.
#include "driver/pipeline.h"

#include "graph/passes.h"
#include "loop/passes.h"
#include "lower/passes.h"
#include "schedule/passes.h"

// Each pass carries the lowest level at which it runs.
static const Pass *const passes[] = {
    // A graph of operators.
    &pass_fold_shapes,
    &pass_fold_constants,
    &pass_simplify_algebra,
    &pass_recognise_functions,
    &pass_sink_views,
    &pass_fold_batch_norm,
    &pass_recognise_attention,
    &pass_eliminate_common,
    &pass_eliminate_dead,
    &pass_choose_algorithms,
    &pass_expand_operators,

    // A graph of blocks.
    &pass_separate_blocks,
    &pass_fold_constants,
    &pass_choose_layouts,
    &pass_eliminate_dead,
    &pass_fuse,
    &pass_place_values,
    &pass_separate_outputs,
    &pass_merge_axes,

    // Kernels of scheduled blocks.
    &pass_choose_schedules,
    &pass_apply_schedules,
    &pass_hoist_constants,

    // Kernels of loops.
    &pass_pad_tails,
    &pass_lower_blocks,
    &pass_peel_tails,
    &pass_narrow_loops,
    &pass_simplify_statements,
    &pass_form_fmas,
    &pass_plan_scratch,
    &pass_flatten_buffers,
    &pass_form_dots,
    &pass_vectorize_loops,
    &pass_unroll_loops,
    &pass_simplify_statements,
    &pass_shuffle_lanes,
    &pass_promote_locals,
    &pass_approximate_math,
    &pass_hoist_invariants,
    &pass_share_expressions,
    &pass_lower_divisions,

    // The host function.
    &pass_plan_memory,
    &pass_lower_graphs,
};

const Pass *pipeline_find(const char *name) {
  FOR_RANGE (i, COUNT_OF(passes))
    if (string_equal(passes[i]->name, name)) return passes[i];
  return NULL;
}

StringList pipeline_names(Context *c) {
  StringList names = {0};
  FOR_RANGE (i, COUNT_OF(passes)) PUSH_UNIQUE(c, names, passes[i]->name);
  return names;
}

// The first row of that name that is met when stepping from `row`.
static int find_row(Context *c, const char *name, int row, int step) {
  if (!name) return row;
  for (; 0 <= row && row < COUNT_OF(passes); row += step)
    if (string_equal(passes[row]->name, name)) return row;
  fail(c, ERROR_INVALID, "there is no pass '%s'; the passes are %s", name,
       join(c, pipeline_names(c), ", "));
}

static const char *row_name(Context *c, int row) {
  int runs = 0;
  FOR_RANGE (i, row + 1) runs += passes[i] == passes[row];
  return runs > 1 ? format(c, "%s.%d", passes[row]->name, runs) : passes[row]->name;
}

static int row_after(Context *c, const char *name) {
  FOR_RANGE (row, COUNT_OF(passes))
    if (string_equal(row_name(c, row), name)) return row + 1;
  fail(c, ERROR_INVALID, "the module comes after '%s', but the passes are %s", name,
       join(c, pipeline_names(c), ", "));
}

const Module *pipeline_run(const PassContext *context, const Module *module, const char *first,
                           const char *last) {
  Context *c = context->c;
  int begin = !first && module->after ? row_after(c, module->after) : find_row(c, first, 0, 1);
  int end = find_row(c, last, COUNT_OF(passes) - 1, -1);
  PassContext at = *context;
  for (int row = begin; row <= end; row++) {
    at.row = row_name(c, row);
    module = pass_run(&at, passes[row], module);
  }
  return module;
}
