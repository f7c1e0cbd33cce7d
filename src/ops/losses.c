// Losses of a classifier. Axis 1 of the scores is the class, and each other position has a label.
#include "ops/indexing.h"

// Yields the loss, given the logarithms of the probabilities.
static void yield_loss(Definition *d, Tensor logarithms) {
  Context *c = d->c;
  Tensor labels = call_tensor(d, "labels"), weights = call_tensor(d, "weights");
  const Expr *classes = extent(logarithms, 1), *zero = expr_integer(c, logarithms.value->type, 0);
  require_shape(
      d, "labels", labels,
      exprs_join(c, SLICE(logarithms.shape, 0, 1), SLICE(logarithms.shape, 2, rank(logarithms))));
  require(d, quote(c, "_1 > 0", classes), "there are {} classes; there must be at least one",
          classes);
  const Expr *label = expr_cast(c, DTYPE_INT64, labels.value), *counts = expr_bool(c, true);
  if (call_has(d, "ignore_index"))
    counts =
        quote(c, "_1 != _2", label, expr_integer(c, DTYPE_INT64, call_integer(d, "ignore_index")));
  label = data_up_to(d, "labels", quote(c, "select(_1, _2, 0)", counts, label),
                     expr_offset(c, classes, -1));

  const Expr *weight = expr_integer(c, zero->type, 1);
  if (weights.value) {
    require_shape(d, "weights", weights, LIST_OF(c, ExprList, classes));
    weight = tensor_at(d, weights, LIST_OF(c, ExprList, label));
  }
  ExprList at = exprs_join(c, LIST_OF(c, ExprList, place(d, 0), label), places(d, 1, rank(labels)));
  // Testing the label checks it even where it picks nothing, as of a single class.
  const Expr *picks = quote(c, "_1 and int64(_2) >= 0", counts, label);
  Tensor loss = tensor_of(labels.shape, quote(c, "select(_1, -_2 * _3, _4)", picks,
                                              tensor_at(d, logarithms, at), weight, zero));
  if (!call_string_is(d, "reduction", "none")) loss = tensor_fold(d, "loss", EXPR_ADD, loss, 0);
  if (call_string_is(d, "reduction", "mean")) {
    Tensor shares = tensor_of(labels.shape, expr_ternary(c, EXPR_SELECT, counts, weight, zero));
    loss = compute(d, "_1 / _2", loss, tensor_fold(d, "weight", EXPR_ADD, shares, 0));
  }
  call_yield(d, loss);
}

static Tensor read_scores(Definition *d) {
  Tensor scores = call_tensor(d, "scores");
  require_rank(d, "scores", scores, 2, MAX_RANK);
  return scores;
}

static void negative_log_likelihood(Definition *d) { yield_loss(d, read_scores(d)); }

// The logarithms are a view, so unless the call asks for them only the labels' are computed.
static void softmax_cross_entropy(Definition *d) {
  Tensor logarithms = compute(d, "log_softmax(_1, 1)", read_scores(d));
  yield_loss(d, logarithms);
  call_yield(d, logarithms);
}

#define LOSS                                                                                       \
  "scores: real, labels: integer, weights=None, *, ignore_index: int=None, "                       \
  "reduction='mean'|'sum'|'none'"

const Operator losses_operators[] = {
    {"NegativeLogLikelihoodLoss", 12, LOSS, .build = negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", 12, LOSS, .build = softmax_cross_entropy},
    {0},
};
