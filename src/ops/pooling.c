// Pools: a reduction over a sliding window, or over all spatial axes.
#include <inttypes.h>

#include "ops/window.h"

typedef struct Pool {
  Tensor x;
  Window window;
  Tensor terms; // the elements of every window
} Pool;

// The border holds what leaves `combiner` unmoved.
static Pool pool_read(Definition *d, ExprKind combiner) {
  Pool pool = {.x = call_tensor(d, "x")};
  Tensor x = pool.x;
  require_rank(d, "x", x, 3, MAX_RANK);
  require_length(d, "kernel_shape", call_integers(d, "kernel_shape").count, rank(x) - 2);
  pool.window = window_slide(d, x, window_attribute(d, "kernel_shape", rank(x) - 2, 1));
  Tensor padded = window_pad(d, pool.window, x, combiner_identity(d->c, combiner, x.value->type));
  pool.terms = window_terms(d, pool.window, extent(x, 0), extent(x, 1), NULL);
  pool.terms.value = tensor_at(d, padded, window_indices(d, pool.window, pool.terms, place(d, 1)));
  return pool;
}

// Where in the flattened input each term is, or -1 in the border.
static const Expr *flat_position(Definition *d, Pool pool) {
  Context *c = d->c;
  ExprList padded = window_indices(d, pool.window, pool.terms, place(d, 1));
  ExprList shape = SLICE(pool.x.shape, 0, 2), at = SLICE(padded, 0, 2), inside = {0};
  bool reversed = call_integer(d, "storage_order");
  FOR_RANGE (step, pool.window.count) {
    int i = reversed ? pool.window.count - 1 - step : step;
    PUSH(c, shape, pool.window.items[i].input);
    PUSH(c, at, expr_sub(c, padded.items[2 + i], pool.window.items[i].before));
    PUSH(c, inside, expr_within(c, LAST(at), LAST(shape)));
  }
  return quote(c, "select(_1, _2, -1)", expr_all(c, inside), shape_flatten(d, shape, at));
}

static void max_pool(Definition *d) {
  Pool pool = pool_read(d, EXPR_MAX);
  if (d->result_count == 1) {
    call_yield(d, tensor_fold(d, "maxpool", EXPR_MAX, pool.terms, rank(pool.x)));
    return;
  }
  Best best =
      tensor_fold_best(d, EXPR_MAX, pool.terms, rank(pool.x), flat_position(d, pool), false);
  call_yield(d, best.value);
  call_yield(d, best.position);
}

// How many taps of the window at `position` an average counts: never those in the overhang.
static const Expr *counted_taps(Definition *d, Slide s, const Expr *position) {
  Context *c = d->c;
  const Expr *skipped_before = s.before, *skipped_after = expr_add(c, s.after, s.overhang);
  const Expr *low = s.before, *high = expr_add(c, s.before, s.input);
  if (call_integer(d, "count_include_pad")) {
    skipped_before = low = expr_index(c, 0);
    skipped_after = s.overhang;
    high = expr_add(c, high, s.after);
  }
  if (expr_is(skipped_before, 0) && expr_is(skipped_after, 0)) return s.taps;
  const Expr *start = expr_mul(c, position, s.stride);
  const Expr *first = expr_ceil_div(c, expr_sub(c, low, start), s.dilation);
  const Expr *end = expr_ceil_div(c, expr_sub(c, high, start), s.dilation);
  return quote(c, "max(min(_1, _2) - max(_3, 0), 1)", end, s.taps, first);
}

// ONNX's tests count the overhang where there are dilations, against its text and its runtimes.
static void refuse_disputed_count(Definition *d, Slide s) {
  if (!call_integer(d, "count_include_pad") || expr_is(s.dilation, 1) || expr_is(s.overhang, 0))
    return;
  const char *text = "with 'ceil_mode', 'count_include_pad' and 'dilations', the last window hangs "
                     "past the padding, and ONNX's implementations differ on what it divides by";
  if (expr_is_constant(s.overhang)) unsupported(d, "%s", text);
  require_that(d, quote(d->c, "_1 == 0", s.overhang), (Message){.text = text});
}

static void average_pool(Definition *d) {
  Context *c = d->c;
  Pool pool = pool_read(d, EXPR_ADD);
  Tensor y = tensor_fold(d, "total", EXPR_ADD, pool.terms, rank(pool.x));
  FOR_EACH (slide, pool.window) refuse_disputed_count(d, slide);
  ExprList counts = {0};
  FOR_EACH (slide, pool.window) PUSH(c, counts, counted_taps(d, slide, place(d, 2 + counts.count)));
  const Expr *count = expr_cast(c, y.value->type, expr_product(c, counts));
  if (!expr_is_constant(count)) { // it is worked out once for all images and channels
    ExprList plane =
        exprs_with(c, exprs_with(c, y.shape, 0, expr_index(c, 1)), 1, expr_index(c, 1));
    count = tensor_stretch(d, tensor_store(d, "count", tensor_of(plane, count)), y.shape).value;
  }
  y.value = expr_binary(c, EXPR_DIV, y.value, count);
  call_yield(d, y);
}

static Tensor powers(Definition *d, Tensor t) {
  int64_t p = call_integer(d, "p");
  if (p < 1) invalid(d, "'p' is %" PRId64 "; it must be positive", p);
  t.value = compute(d, "abs(_1) if p == 1 else _1 * _1 if p == 2 else power(abs(_1), p)", t).value;
  return t;
}

static Tensor root(Definition *d, Tensor t) {
  return compute(d, "_1 if p == 1 else sqrt(_1) if p == 2 else power(_1, 1 / p)", t);
}

static void lp_pool(Definition *d) {
  Pool pool = pool_read(d, EXPR_ADD);
  call_yield(d, root(d, tensor_fold(d, "total", EXPR_ADD, powers(d, pool.terms), rank(pool.x))));
}

static IntegerList spatial_axes(Definition *d) {
  Tensor x = call_tensor(d, "x");
  require_rank(d, "x", x, 2, MAX_RANK);
  return axes_between(d->c, 2, rank(x));
}

static void global_pool(Definition *d) { call_yield(d, formula_reduce(d, spatial_axes(d), true)); }

static void global_lp_pool(Definition *d) {
  Tensor terms = powers(d, call_tensor(d, "x"));
  call_yield(d, root(d, tensor_reduce(d, EXPR_ADD, terms, spatial_axes(d), true)));
}

#define POOL ", *, kernel_shape: ints, " WINDOW
#define CEIL ", ceil_mode=0"
#define DILATIONS ", dilations: ints=None"

// clang-format off
const Operator pooling_operators[] = {
  {"MaxPool",     1,  "x: real" POOL,                                        .build = max_pool},
  {"MaxPool",     8,  "x: real" POOL ", storage_order=0",                    .build = max_pool},
  {"MaxPool",     10, "x: number" POOL ", storage_order=0" CEIL DILATIONS,   .build = max_pool},
  {"AveragePool", 1,  "x: real" POOL,                                        .build = average_pool},
  {"AveragePool", 7,  "x: real" POOL ", count_include_pad=0",                .build = average_pool},
  {"AveragePool", 10, "x: real" POOL ", count_include_pad=0" CEIL,           .build = average_pool},
  {"AveragePool", 19, "x: real" POOL ", count_include_pad=0" CEIL DILATIONS, .build = average_pool},
  {"LpPool",      2,  "x: real" POOL ", p=2",                                .build = lp_pool},
  {"LpPool",      18, "x: real" POOL ", p=2" CEIL DILATIONS,                 .build = lp_pool},

  {"GlobalMaxPool",     1, "x: real",         .as = "amax(x, axes)",    .build = global_pool},
  {"GlobalAveragePool", 1, "x: real",         .as = "average(x, axes)", .build = global_pool},
  {"GlobalLpPool",      2, "x: real, *, p=2", .build = global_lp_pool},
  {0},
};
// clang-format on
