// The passes over graph functions, one a file, in the order in which they first run.
#ifndef TENON_GRAPH_PASSES_H
#define TENON_GRAPH_PASSES_H

#include "pass/pass.h"

// Over functions, tuples and regions.
extern const Pass pass_inline_functions;
extern const Pass pass_flatten_tuples;
extern const Pass pass_fold_regions;
// The work of flatten-tuples, which decides the entry's signature.
const Module *module_flatten_tuples(Context *c, const Module *module);

// Over operators.
extern const Pass pass_apply_rewrites;
extern const Pass pass_fold_reads;
extern const Pass pass_fold_shapes;
extern const Pass pass_isolate_weights;
extern const Pass pass_fold_constants;
extern const Pass pass_simplify_algebra;
extern const Pass pass_recognise_functions;
extern const Pass pass_widen_products;
extern const Pass pass_sink_views;
extern const Pass pass_fold_batch_norm;
extern const Pass pass_recognise_attention;
extern const Pass pass_eliminate_common;
extern const Pass pass_eliminate_dead;
extern const Pass pass_merge_products;
extern const Pass pass_choose_algorithms;
extern const Pass pass_expand_operators;

// Over blocks: these know no operator.
extern const Pass pass_separate_blocks;
extern const Pass pass_choose_layouts;
extern const Pass pass_fuse;
extern const Pass pass_demote_float64;
extern const Pass pass_set_precision;
extern const Pass pass_place_values;
extern const Pass pass_merge_axes;

// What --demote-float64 and --precision set.
extern const ConfigKey demote_float64, precision_type;
DType precision_of(const PassContext *context);

#endif
