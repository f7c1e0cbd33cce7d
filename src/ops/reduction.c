// Operators that combine the elements along some axes.
#include "ops/definition.h"

static void reduction(Definition *d) {
  int axis_count = rank(call_tensor(d, "x"));
  IntegerList axes = call_axes(d, "axes", axis_count);
  if (!axes.count && !call_integer(d, "noop_with_empty_axes"))
    axes = axes_between(d->c, 0, axis_count);
  bool keep = call_integer(d, "keepdims");
  Tensor y = formula_reduce(d, axes, keep);
  call_yield(d, keep ? y : tensor_drop_axes(d, y, axes));
}

// Where the best element along an axis is. That axis remains, with extent 1, if `keep`.
static Tensor locate(Definition *d, ExprKind combiner, Tensor x, int axis, bool keep) {
  Context *c = d->c;
  IntegerList order = {0};
  Tensor spare = tensor_insert_axes(d, x, LIST_OF(c, IntegerList, rank(x)));
  FOR_RANGE (i, rank(x))
    if (i != axis || keep) PUSH(c, order, i == axis ? rank(x) : i);
  int kept = order.count;
  PUSH(c, order, axis);
  bool last = call_integer(d, "select_last_index");
  return tensor_fold_best(d, combiner, tensor_transpose(d, spare, order), kept, place(d, kept),
                          last)
      .position;
}

static void arg_best(Definition *d, ExprKind combiner) {
  Tensor x = call_tensor(d, "x");
  int axis = call_axis(d, "axis", rank(x));
  require(d, quote(d->c, "_1 > 0", extent(x, axis)),
          format(d->c, "axis %d has size {}; it must not be empty", axis), extent(x, axis));
  call_yield(d, locate(d, combiner, x, axis, call_integer(d, "keepdims")));
}

static void arg_min(Definition *d) { arg_best(d, EXPR_MIN); }
static void arg_max(Definition *d) { arg_best(d, EXPR_MAX); }

static void hardmax(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x"), rows = x;
  int axis = call_axis(d, "axis", rank(x));
  if (d->op->since < 13) {
    ExprList inner = LIST_OF(c, ExprList, shape_count(d, SLICE(x.shape, axis, rank(x))));
    rows = tensor_reshape(d, x, exprs_join(c, SLICE(x.shape, 0, axis), inner));
  }
  const Expr *best = locate(d, EXPR_MAX, rows, axis, true).value;
  const Expr *chosen = expr_eq(c, best, expr_cast(c, DTYPE_INT64, place(d, axis)));
  call_yield(
      d, tensor_reshape(d, tensor_of(rows.shape, expr_cast(c, x.value->type, chosen)), x.shape));
}

// The script sees [outer, n, inner]. The variants are views of its argument and its result.
static void scan(Definition *d, const char *script, int64_t identity) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  int axis = call_axis(d, "axis", rank(x));
  DType type = x.value->type;
  const Expr *n = extent(x, axis), *i = place(d, 1);
  ExprList shape = LIST_OF(c, ExprList, shape_count(d, SLICE(x.shape, 0, axis)), n,
                           shape_count(d, SLICE(x.shape, axis + 1, rank(x))));
  const Expr *along = call_integer(d, "reverse") ? quote(c, "_1 - 1 - _2", n, i) : i;
  Tensor terms = tensor_along(d, tensor_reshape(d, x, shape), 1, n, along);
  if (call_integer(d, "exclusive")) {
    const Expr *previous = tensor_along(d, terms, 1, n, quote(c, "_1 - 1", i)).value;
    terms.value = quote(c, "_2 if _1 < 1 else _3", i, expr_integer(c, type, identity), previous);
  }
  Tensor y = script_call(d, script, LIST_OF(c, TensorList, terms), type, shape);
  call_yield(d, tensor_reshape(d, tensor_along(d, y, 1, n, along), x.shape));
}

static void cumulative_sum(Definition *d) { scan(d, "running_sum", 0); }
static void cumulative_product(Definition *d) { scan(d, "running_product", 1); }

#define ARG_BEST "x: number, *, axis=0, keepdims=1"
#define SCAN "x: number, axis: integer, *, exclusive=0, reverse=0"

// clang-format off
// The axes were an attribute, and are an argument from opset `moved` on.
#define REDUCTION(name, moved, x, formula)                                                         \
  {name, 1, x ", *, axes: ints=None, keepdims=1", .as = formula, .build = reduction},              \
  {name, moved, x ", axes: integer=None, *, keepdims=1, noop_with_empty_axes=0", .as = formula,    \
   .build = reduction}

const Operator reduction_operators[] = {
  REDUCTION("ReduceSum",       13, "x: number", "sum(x, axes)"),
  REDUCTION("ReduceProd",      18, "x: number", "prod(x, axes)"),
  REDUCTION("ReduceMin",       18, "x",         "amin(x, axes)"),
  REDUCTION("ReduceMax",       18, "x",         "amax(x, axes)"),
  REDUCTION("ReduceMean",      18, "x: number", "average(x, axes)"),
  REDUCTION("ReduceSumSquare", 18, "x: number", "sum(x * x, axes)"),
  REDUCTION("ReduceL1",        18, "x: number", "sum(abs(x), axes)"),
  REDUCTION("ReduceL2",        18, "x: number", "like(sqrt(sum(square(real(x)), axes)), x)"),
  REDUCTION("ReduceLogSum",    18, "x: number", "like(log(sum(real(x), axes)), x)"),
  REDUCTION("ReduceLogSumExp", 18, "x: number",
            "top = amax(real(x), axes); shift = top if abs(top) < inf else 0;"
            "like(log(sum(exp(real(x) - shift), axes)) + shift, x)"),

  {"ArgMin",  1,  ARG_BEST,                         .build = arg_min},
  {"ArgMin",  12, ARG_BEST ", select_last_index=0", .build = arg_min},
  {"ArgMax",  1,  ARG_BEST,                         .build = arg_max},
  {"ArgMax",  12, ARG_BEST ", select_last_index=0", .build = arg_max},
  {"Hardmax", 1,  "x: real, *, axis=1",             .build = hardmax},
  {"Hardmax", 13, "x: real, *, axis=-1",            .build = hardmax},
  {"CumSum",  11, SCAN,                             .build = cumulative_sum},
  {"CumProd", 26, SCAN,                             .build = cumulative_product},
  {0},
};
// clang-format on
