// The passes that turn a scheduled kernel into what the emitter prints, one a file, in the order in
// which they run. Each is a kernel pass that carries its own lowest level. Only
// `pass_simplify_statements` runs twice: here, and again straight after `pass_unroll_loops`.
#ifndef TENON_LOOP_PASSES_H
#define TENON_LOOP_PASSES_H

#include "pass/pass.h"

// Blocks and tails go.
extern const Pass pass_pad_tails;
extern const Pass pass_lift_threads;
extern const Pass pass_lower_blocks;
extern const Pass pass_peel_tails;
extern const Pass pass_narrow_loops;
extern const Pass pass_simplify_statements;
extern const Pass pass_lower_threads;
extern const Pass pass_plan_shared;
extern const Pass pass_prune_barriers;
extern const Pass pass_pipeline_loops;
extern const Pass pass_form_fmas;

// Memory becomes flat.
extern const Pass pass_plan_scratch;
extern const Pass pass_flatten_buffers;

// Tiles become straight code over vector variables.
extern const Pass pass_form_mmas;
extern const Pass pass_form_dots;
extern const Pass pass_vectorize_loops;
extern const Pass pass_unroll_loops; // then pass_simplify_statements again
extern const Pass pass_shuffle_lanes;
extern const Pass pass_promote_locals;

// Expressions take their final form.
extern const Pass pass_approximate_math;
extern const Pass pass_hoist_invariants;
extern const Pass pass_share_expressions;
extern const Pass pass_lower_divisions;
extern const Pass pass_narrow_indices;

#endif
