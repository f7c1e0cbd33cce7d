// Operators that combine the elements along some axes.
#include "ops/axes.h"
#include "ops/formula.h"

// Each axis has a kept and a summed extent, and the run decides which of the two is 1.
static Tensor reduce_any_axes(Definition *d, Tensor x, ExprList axes, bool keep) {
  Context *c = d->c;
  if (2 * rank(x) > MAX_RANK)
    unsupported(d, "'x' has rank %d; with axes that are known only at run time, at most %d",
                rank(x), MAX_RANK / 2);
  ExprList kept = {0}, summed = {0}, at = {0};
  FOR_RANGE (axis, rank(x)) {
    const Expr *named = axes_include(c, axes, axis);
    PUSH(c, kept, quote(c, "select(_1, 1, _2)", named, extent(x, axis)));
    PUSH(c, summed, quote(c, "select(_1, _2, 1)", named, extent(x, axis)));
    PUSH(c, at, expr_add(c, place(d, axis), place(d, rank(x) + axis)));
  }
  ExprList shape = call_name_shape(d, keep ? kept : shape_drop_axes(c, x.shape, axes));
  if (keep) kept = shape;
  IntegerList inner = axes_between(c, rank(x), 2 * rank(x));
  Formula f = {.d = d, .drops_axes = true};
  formula_define(&f, "x", operand_typed(tensor_view(d, x, exprs_join(c, kept, summed), at)));
  formula_define(&f, "axes", (Operand){.axes = inner});
  Tensor y = tensor_drop_axes(d, formula_with(f, d->op->as, (OperandList){0}).tensor, inner);
  return keep ? y : tensor_reshape(d, y, shape);
}

static void reduction(Definition *d) {
  Tensor x = call_tensor(d, "x");
  ExprList given = call_any_axes(d, "axes", rank(x));
  bool keep = call_integer(d, "keepdims");
  IntegerList axes;
  if (!axes_are_fixed(d->c, given, &axes) && given.count < rank(x)) {
    call_yield(d, reduce_any_axes(d, x, given, keep));
    return;
  }
  if (given.count == rank(x) || (!given.count && !call_integer(d, "noop_with_empty_axes")))
    axes = axes_between(d->c, 0, rank(x));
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

// The scripts see [outer, n, inner].
static Tensor scanned_tensor(Definition *d) {
  Tensor x = call_tensor(d, "x");
  return tensor_reshape(d, x, shape_around(d, x.shape, call_any_axis(d, "axis", rank(x))));
}

static void yield_scanned(Definition *d, Tensor y) {
  call_yield(d, tensor_reshape(d, y, call_tensor(d, "x").shape));
}

// Each element's predecessor along the middle axis.
static Tensor delayed(Definition *d, Tensor t, const Expr *first) {
  const Expr *i = place(d, 1);
  const Expr *previous = tensor_along(d, t, 1, extent(t, 1), expr_offset(d->c, i, -1)).value;
  return tensor_of(t.shape, quote(d->c, "_2 if _1 < 1 else _3", i, first, previous));
}

static Tensor run_scan(Definition *d, const char *script, TensorList terms) {
  return script_call(d, script, terms, terms.items[0].value->type, terms.items[0].shape);
}

// The variants are views of the script's argument and its result.
static void scan(Definition *d, const char *script, int64_t identity) {
  Context *c = d->c;
  Tensor terms = scanned_tensor(d);
  const Expr *n = extent(terms, 1), *i = place(d, 1);
  const Expr *along = call_integer(d, "reverse") ? quote(c, "_1 - 1 - _2", n, i) : i;
  terms = tensor_along(d, terms, 1, n, along);
  if (call_integer(d, "exclusive"))
    terms = delayed(d, terms, expr_integer(c, terms.value->type, identity));
  Tensor y = run_scan(d, script, LIST_OF(c, TensorList, terms));
  yield_scanned(d, tensor_along(d, y, 1, n, along));
}

static void cumulative_sum(Definition *d) { scan(d, "running_sum", 0); }
static void cumulative_product(Definition *d) { scan(d, "running_product", 1); }

// The sum is relative to the greatest element so far, and shrinks whenever that grows.
static void cumulative_log_sum_exp(Definition *d) {
  Context *c = d->c;
  Tensor x = scanned_tensor(d);
  Tensor top = run_scan(d, "running_max", LIST_OF(c, TensorList, x));
  Tensor before = delayed(d, top, combiner_identity(c, EXPR_MAX, x.value->type));
  const char *relative = "relative = exp(_1 - (_2 if abs(_2) < inf else 0)); relative";
  Tensor terms = compute(d, relative, x, top);
  Tensor decay = compute(d, relative, before, top);
  Tensor total = run_scan(d, "decaying_sum", LIST_OF(c, TensorList, terms, decay));
  yield_scanned(d, compute(d, "_1 + log(_2) if abs(_1) < inf else _1", top, total));
}

#define ARG_BEST "x: number, *, axis=0, keepdims=1"
#define SCAN "x: number, axis: integer, *, exclusive=0, reverse=0"

// clang-format off
// The axes were an attribute, and are an argument from opset `moved` on.
#define REDUCTION(name, moved, x, formula)                                                         \
  {name, 1, x ", *, axes: ints=None, keepdims=1", .as = formula, .build = reduction},              \
  {name, moved, x ", axes: integer=None, *, keepdims=1, noop_with_empty_axes=0, " NAMED,            \
   .as = formula, .build = reduction}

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
  {"LogCumSumExp", 29, "x: real, *, axis=0",        .build = cumulative_log_sum_exp},
  {0},
};
// clang-format on
