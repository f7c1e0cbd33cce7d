// Operators that scale elements by statistics of their row, channel or neighbours.
#include <inttypes.h>

#include "ops/formula.h"

// An argument with one value for each of `count` channels, in the type of `x`.
static Tensor channel_vector(Definition *d, const char *name, Tensor x, const Expr *count) {
  Tensor vector = call_tensor(d, name);
  require_rank(d, name, vector, 1, 1);
  require_extent(d, name, vector, 0, count);
  return tensor_of(LIST_OF(d->c, ExprList, count), expr_cast(d->c, x.value->type, vector.value));
}

// A vector at the shape of `x`, read at `index`.
static Tensor spread(Definition *d, Tensor vector, Tensor x, const Expr *index) {
  return tensor_view(d, vector, x.shape, LIST_OF(d->c, ExprList, index));
}

// One of BatchNormalization's parameters, which has this shape.
static Tensor parameter(Definition *d, const char *name, Tensor x, ExprList shape) {
  Tensor t = call_tensor(d, name);
  require_rank(d, name, t, shape.count, shape.count);
  FOR_RANGE (axis, shape.count) require_extent(d, name, t, axis, shape.items[axis]);
  return tensor_of(shape, expr_cast(d->c, x.value->type, t.value));
}

typedef struct Moments {
  Tensor mean, variance;
} Moments;

// Over all axes but the `count` that follow the first.
static Moments batch_moments(Definition *d, Tensor x, int count) {
  Context *c = d->c;
  IntegerList axes = LIST_OF(c, IntegerList, 0);
  APPEND(c, axes, axes_between(c, 1 + count, rank(x)));
  Formula f = {.d = d};
  formula_define(&f, "axes", (Operand){.axes = axes});
  OperandList operands = LIST_OF(c, OperandList, operand_typed(x));
  Operand mean = formula_with(f, "centre = average(_1, axes); centre", operands);
  PUSH(c, operands, mean);
  Operand variance = formula_with(f, "spread = variance(_1, _2, axes); spread", operands);
  return (Moments){tensor_drop_axes(d, mean.tensor, axes),
                   tensor_drop_axes(d, variance.tensor, axes)};
}

static void yield_running(Definition *d, const char *name, Tensor so_far, Tensor batch) {
  Tensor next = compute(d, "_1 * momentum + _2 * (1 - momentum)", so_far, batch);
  call_yield_exactly(d, tensor_cast(d, next, call_type(d, name)));
}

// Until opset 14, asking for the statistics meant training.
static void batch_normalization(Definition *d) {
  Context *c = d->c;
  bool trains = d->op->since < 14 ? d->result_count > 1 : call_integer(d, "training_mode");
  Tensor given = call_tensor(d, "x");
  require_rank(d, "x", given, 1, MAX_RANK);
  Tensor x = rank(given) > 1 ? given : tensor_insert_axes(d, given, LIST_OF(c, IntegerList, 1));
  int end = call_has(d, "spatial") && !call_integer(d, "spatial") ? rank(x) : 2;
  ExprList shape = SLICE(x.shape, 1, end), at = places(d, 1, end);
  Tensor scale = parameter(d, "scale", x, shape);
  Tensor bias = parameter(d, "bias", x, shape);
  Moments running = {.mean = parameter(d, "mean", x, shape)};
  running.variance = parameter(d, "variance", x, shape);
  Moments used = trains ? batch_moments(d, x, shape.count) : running;

  Tensor factor =
      tensor_store(d, "factor", compute(d, "_1 / sqrt(_2 + epsilon)", scale, used.variance));
  Tensor shift = tensor_store(d, "shift", compute(d, "_1 - _2 * _3", bias, used.mean, factor));
  Tensor y = compute(d, "fma(_1, _2, _3)", x, tensor_view(d, factor, x.shape, at),
                     tensor_view(d, shift, x.shape, at));
  call_yield(d, rank(given) > 1 ? y : tensor_reshape(d, y, given.shape));
  if (!trains) return;
  yield_running(d, "mean", running.mean, used.mean);
  yield_running(d, "variance", running.variance, used.variance);
  if (d->op->since >= 14) return;
  call_yield(d, used.mean);
  call_yield(d, used.variance);
}

// Normalises each group of channels of each image.
static void normalize_groups(Definition *d, Tensor x, const Expr *groups, const Expr *members) {
  Context *c = d->c;
  ExprList outer = LIST_OF(c, ExprList, extent(x, 0), groups, members);
  Tensor grouped = tensor_reshape(d, x, exprs_join(c, outer, SLICE(x.shape, 2, rank(x))));
  Tensor mean = compute(d, "mean = average(_1, onward(_1, 2)); mean", grouped);
  Tensor inverse = compute(
      d, "inverse = 1 / sqrt(variance(_1, _2, onward(_1, 2)) + epsilon); inverse", grouped, mean);

  const Expr *group = expr_floor_div(c, place(d, 1), members);
  ExprList at = exprs_join(c, LIST_OF(c, ExprList, place(d, 0), group),
                           exprs_repeat(c, expr_index(c, 0), rank(x) - 1));
  // GroupNormalization had a scale and a bias for each group until opset 21.
  bool by_group = d->op->since < 21;
  Tensor scale = channel_vector(d, "scale", x, by_group ? groups : extent(x, 1));
  Tensor bias = channel_vector(d, "bias", x, by_group ? groups : extent(x, 1));
  const Expr *index = by_group ? group : place(d, 1);
  call_yield(d, compute(d, "fma((_1 - _2) * _3, _4, _5)", x, tensor_view(d, mean, x.shape, at),
                        tensor_view(d, inverse, x.shape, at), spread(d, scale, x, index),
                        spread(d, bias, x, index)));
}

static void instance_normalization(Definition *d) {
  Tensor x = call_tensor(d, "x");
  require_rank(d, "x", x, 3, MAX_RANK);
  normalize_groups(d, x, extent(x, 1), expr_index(d->c, 1));
}

static const Expr *positive_size(Definition *d, const char *name) {
  const Expr *size = call_sizes(d, name).items[0];
  require(d, quote(d->c, "_1 > 0", size), format(d->c, "'%s' is {}; it must be positive", name),
          size);
  return size;
}

static void group_normalization(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  require_rank(d, "x", x, 2, MAX_RANK);
  const Expr *groups = positive_size(d, "num_groups");
  require(d, quote(c, "_1 % _2 == 0", extent(x, 1), groups),
          "there are {} channels; they must be a multiple of the {} groups", extent(x, 1), groups);
  normalize_groups(d, x, groups, expr_floor_div(c, extent(x, 1), groups));
}

static void local_response_normalization(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  require_rank(d, "x", x, 2, MAX_RANK);
  const Expr *size = positive_size(d, "size");
  ExprList none = exprs_repeat(c, expr_index(c, 0), rank(x));
  ExprList before = exprs_with(c, none, 1, quote(c, "(_1 - 1) // 2", size));
  ExprList after = exprs_with(c, none, 1, quote(c, "_1 // 2", size));
  Tensor padded = tensor_pad(d, x, before, after, expr_integer(c, x.value->type, 0));
  if (!expr_is(size, 1)) padded = tensor_store(d, "padded", padded);
  ExprList at =
      exprs_with(c, places(d, 0, rank(x)), 1, expr_add(c, place(d, 1), place(d, rank(x))));
  Tensor window = tensor_view(d, padded, exprs_join(c, x.shape, LIST_OF(c, ExprList, size)), at);
  Tensor energy = tensor_fold(d, "energy", EXPR_ADD, compute(d, "_1 * _1", window), rank(x));
  call_yield(d, compute(d, "_1 / power(bias + alpha / size * _2, beta)", x, energy));
}

static void layer_normalization(Definition *d) {
  if (d->result_count > 1 && call_integer(d, "stash_type") != 1)
    unsupported(d,
                "'stash_type' is %" PRId64 "; the mean and the deviation are given only as float32",
                call_integer(d, "stash_type"));
  formula_yield(d);
}

// The result has the type of the scale.
static void rms_normalization(Definition *d) {
  Tensor y = formula_compute(d, d->op->as, (TensorList){0});
  call_yield_exactly(d, tensor_cast(d, y, call_type(d, "scale")));
}

static void lp_normalization(Definition *d) {
  int64_t p = call_integer(d, "p");
  if (p != 1 && p != 2) invalid(d, "'p' is %" PRId64 "; it must be 1 or 2", p);
  formula_yield(d);
}

static void mean_variance_normalization(Definition *d) {
  int axis_count = rank(call_tensor(d, "x"));
  IntegerList axes = call_axes(d, "axes", axis_count);
  call_yield(d, formula_reduce(d, axes.count ? axes : axes_between(d->c, 0, axis_count), true));
}

#define SOFTMAX "e = exp(x - amax(x, axes)); share = 1 / sum(e, axes); e * share"
#define MOMENTUM "*, epsilon=1e-5, momentum=0.9"
#define STANDARD "mean = average(x, axes); deviation = sqrt(variance(x, mean, axes));"

// clang-format off
const Operator normalization_operators[] = {
  {"Softmax",    1,  "x: real, *, axis=1",  .as = "axes = onward(x, axis);" SOFTMAX},
  {"Softmax",    13, "x: real, *, axis=-1", .as = "axes = axis;" SOFTMAX},
  {"LogSoftmax", 1,  "x: real, *, axis=1",  .as = "log_softmax(x, onward(x, axis))"},
  {"LogSoftmax", 13, "x: real, *, axis=-1", .as = "log_softmax(x, axis)"},

  // ONNX Runtime wrote it long before opset 17 had it.
  {"LayerNormalization", 1, "x: real, scale, bias=None, *, axis=-1, epsilon=1e-5, stash_type=1",
   .as = "axes = onward(x, axis); mean = average(x, axes);"
         "inverse = 1 / sqrt(variance(x, mean, axes) + epsilon);"
         "(fma((x - mean) * inverse, fit(scale, x), fit(bias, x)) if given(bias)"
         " else (x - mean) * inverse * fit(scale, x), float32(mean), float32(inverse))",
   .build = layer_normalization},
  {"RMSNormalization", 23, "x: real, scale: real, *, axis=-1, epsilon=1e-5, stash_type=1",
   .as = "inverse = 1 / sqrt(average(x * x, onward(x, axis)) + epsilon);"
         "like(x * inverse, scale) * fit(scale, x)", .build = rms_normalization},
  {"LpNormalization", 1, "x: real, *, axis=-1, p=2", .build = lp_normalization,
   .as = "norm = sum(abs(x), axis) if p == 1 else sqrt(sum(x * x, axis));"
         "0 if norm == 0 else x / norm"},
  {"MeanVarianceNormalization", 9, "x: real, *, axes=[0, 2, 3]",
   .as = STANDARD "(x - mean) / (deviation + 1e-9)", .build = mean_variance_normalization},
  {"MeanVarianceNormalization", 29, "x: real, *, axes=[0, 2, 3], epsilon=1e-9",
   .as = STANDARD "(x - mean) / (deviation + epsilon)", .build = mean_variance_normalization},

  {"BatchNormalization", 7, "x: real, scale, bias, mean, variance, " MOMENTUM ", spatial=1",
   .build = batch_normalization},
  {"BatchNormalization", 9, "x: real, scale, bias, mean, variance, " MOMENTUM,
   .build = batch_normalization},
  {"BatchNormalization", 14,
   "x: real, scale: real, bias: scale, mean: real, variance: mean, " MOMENTUM ", training_mode=0",
   .build = batch_normalization},
  {"InstanceNormalization", 6, "x: real, scale, bias, *, epsilon=1e-5",
   .build = instance_normalization},
  {"GroupNormalization", 18, "x: real, scale, bias, *, num_groups: int, epsilon=1e-5",
   .build = group_normalization},
  {"GroupNormalization", 21, "x: real, scale, bias, *, num_groups: int, epsilon=1e-5, stash_type=1",
   .build = group_normalization},
  {"LRN", 1, "x: real, *, size: int, alpha=1e-4, beta=0.75, bias=1.0",
   .build = local_response_normalization},
  {0},
};
// clang-format on
