// A depthwise convolution over time that looks only backwards, and hands on the end of its input
// so that the next call can go on from there.
#include "ops/window.h"

// The `history` samples before the input.
static Tensor read_past(Definition *d, Tensor x, const Expr *history) {
  ExprList shape = exprs_with(d->c, x.shape, 2, history);
  Tensor past = call_tensor(d, "past");
  if (!past.value) return tensor_of(shape, expr_integer(d->c, x.value->type, 0));
  require_shape(d, "past", past, shape);
  return tensor_of(shape, past.value);
}

static void causal_convolution(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x"), weight = call_tensor(d, "weight"), bias = call_tensor(d, "bias");
  require_rank(d, "x", x, 3, 3);
  require_rank(d, "weight", weight, 3, 3);
  const Expr *channels = extent(x, 1), *length = extent(x, 2), *taps = extent(weight, 2);
  require_shape(d, "weight", weight, LIST_OF(c, ExprList, channels, expr_index(c, 1), taps));
  require(d, quote(c, "_1 > 0", taps), "the window has size {}; it must be positive", taps);
  const Expr *dilation = window_attribute(d, "dilation", 1, 1).items[0];
  const Expr *history = quote(c, "(_1 - 1) * _2", taps, dilation);
  Tensor joined = tensor_concatenate(d, LIST_OF(c, TensorList, read_past(d, x, history), x), 2);
  joined = tensor_store(d, "joined", joined);

  Tensor terms = {.shape = exprs_join(c, x.shape, LIST_OF(c, ExprList, taps))};
  const Expr *time = quote(c, "_1 + _2 * _3", place(d, 2), place(d, 3), dilation);
  ExprList tap = LIST_OF(c, ExprList, place(d, 1), expr_index(c, 0), place(d, 3));
  terms.value =
      expr_mul(c, tensor_along(d, joined, 2, length, time).value, tensor_at(d, weight, tap));
  Tensor y = tensor_fold(d, "conv", EXPR_ADD, terms, 3);
  if (bias.value) {
    require_shape(d, "bias", bias, LIST_OF(c, ExprList, channels));
    y.value = expr_add(c, y.value, tensor_at(d, bias, places(d, 1, 2)));
  }
  call_yield(d, call_string_is(d, "activation", "none") ? y : compute(d, "swish(_1, 1)", y));
  call_yield(d, tensor_along(d, joined, 2, history, expr_add(c, place(d, 2), length)));
}

#define CAUSAL "x: real, weight, bias=None, past=None, *, activation='none'|'silu'|'swish'"

const Operator causal_convolution_operators[] = {
    {"CausalConvWithState", 27, CAUSAL, .build = causal_convolution},
    {"CausalConvWithState", 29, CAUSAL ", dilation=1", .build = causal_convolution},
    {0},
};
