// The whole compiler, top to bottom.
#include "driver/pipeline.h"

#include "driver/schedule_file.h"
#include "emit/passes.h"
#include "graph/passes.h"
#include "loop/passes.h"
#include "lower/passes.h"
#include "schedule/passes.h"

// Each stage is a sequence. A pass itself says from which level it runs, and what it needs.
// clang-format off
static const Pass stages[] = {
  {"simplify-graph", .summary = "Simplifies a graph of operators",
   .steps = (const Pass *const[]){
    &pass_inline_functions,
    &pass_flatten_tuples,
    &pass_fold_regions,
    &pass_apply_rewrites,
    &pass_fold_shapes,
    &pass_isolate_weights,
    &pass_fold_constants,
    &pass_simplify_algebra,
    &pass_recognise_functions,
    &pass_widen_products,
    &pass_sink_views,
    &pass_fold_batch_norm,
    &pass_recognise_attention,
    &pass_eliminate_common,
    &pass_fold_reads,
    &pass_eliminate_dead,
    &pass_merge_products,
    &pass_choose_algorithms,
    NULL}},

  {"form-kernels", .summary = "Expands the operators into blocks, lays them out and fuses them",
   .steps = (const Pass *const[]){
    &pass_expand_operators,
    &pass_separate_blocks,
    &pass_fold_constants,
    &pass_choose_layouts,
    &pass_eliminate_dead,
    &pass_fuse,
    &pass_demote_float64,
    &pass_set_precision,
    &pass_plan_devices,
    &pass_place_values,
    &pass_separate_outputs,
    &pass_merge_axes,
    NULL}},

  {"schedule-kernels", .summary = "Schedules each kernel's blocks",
   .steps = (const Pass *const[]){
    &pass_choose_schedules,
    &pass_choose_launches,
    &pass_attach_schedules,
    &pass_apply_schedules,
    &pass_hoist_constants,
    NULL}},

  {"lower-kernels", .summary = "Turns scheduled blocks into loops over vectors",
   .steps = (const Pass *const[]){
    &pass_pad_tails,
    &pass_lift_threads,
    &pass_lower_blocks,
    &pass_peel_tails,
    &pass_narrow_loops,
    &pass_simplify_statements,
    &pass_lower_threads,
    &pass_plan_shared,
    &pass_prune_barriers,
    &pass_pipeline_loops,
    &pass_form_fmas,
    &pass_plan_scratch,
    &pass_flatten_buffers,
    &pass_form_mmas,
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
    &pass_narrow_indices,
    NULL}},

  {"lower-host", .summary = "Makes the host function",
   .steps = (const Pass *const[]){
    &pass_check_limits,
    &pass_count_objects,
    &pass_plan_memory,
    &pass_lower_graphs,
    NULL}},
};
// clang-format on

Pipeline pipeline_standard(Context *c) {
  Pipeline pipeline = {0};
  FOR_RANGE (i, COUNT_OF(stages)) pipeline_add_stage(c, &pipeline, &stages[i]);
  return pipeline;
}
