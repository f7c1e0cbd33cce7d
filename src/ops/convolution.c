// Convolutions: a block that pads, a contraction, and a block that adds the bias.
#include "ops/window.h"

// The window's sizes, which are the weights'.
static ExprList read_taps(Definition *d, Tensor x, Tensor weight) {
  require_rank(d, "x", x, 3, MAX_RANK);
  require_rank(d, "weight", weight, rank(x), rank(x));
  if (call_integers(d, "kernel_shape").count) {
    ExprList declared = window_attribute(d, "kernel_shape", rank(x) - 2, 1);
    FOR_RANGE (i, declared.count) require_extent(d, "weight", weight, 2 + i, declared.items[i]);
  }
  return simplify_all(d->c, d->facts, SLICE(weight.shape, 2, rank(weight)));
}

static const Expr *per_group(Definition *d, const Expr *channels, const Expr *groups) {
  require(d, quote(d->c, "_1 % _2 == 0", channels, groups),
          "axis 0 of 'weight' has size {}; it must be a multiple of the {} groups", channels,
          groups);
  return expr_floor_div(d->c, channels, groups);
}

// The input channel that a term reads, when a group has `outputs` channels made of `inputs`.
static const Expr *input_channel(Definition *d, const Expr *groups, const Expr *outputs,
                                 const Expr *inputs, const Expr *summed) {
  if (expr_is(groups, 1)) return summed;
  return quote(d->c, "_1 // _2 * _3 + _4", place(d, 1), outputs, inputs, summed);
}

void convolution_yield(Definition *d, Tensor y, StringList labels) {
  Tensor bias = call_tensor(d, "bias");
  if (bias.value) {
    require_rank(d, "bias", bias, 1, 1);
    require_extent(d, "bias", bias, 0, extent(y, 1));
    y.value = expr_add(d->c, y.value, tensor_at(d, bias, places(d, 1, 2)));
    y.labels = labels;
    y = tensor_store(d, "biased", y);
  }
  call_yield(d, y);
}

static void sum_and_add_bias(Definition *d, Tensor terms, int kept) {
  convolution_yield(d, tensor_fold(d, "conv", EXPR_ADD, terms, kept), SLICE(terms.labels, 0, kept));
}

static void convolution(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x"), weight = call_tensor(d, "weight");
  Window window = window_slide(d, x, read_taps(d, x, weight));
  const Expr *groups = window_attribute(d, "group", 1, 1).items[0];
  const Expr *outputs = per_group(d, extent(weight, 0), groups), *inputs = extent(weight, 1);
  const Expr *expected = expr_mul(c, inputs, groups);
  require_equal(d, extent(x, 1), expected,
                (Message){"the input has {} channels; the weights are for {}",
                          LIST_OF(c, ExprList, extent(x, 1), expected)});

  Tensor padded = window_pad(d, window, x, expr_integer(c, x.value->type, 0));
  Tensor terms = window_terms(d, window, extent(x, 0), extent(weight, 0), inputs);
  const Expr *summed = place(d, rank(x));
  const Expr *channel = input_channel(d, groups, outputs, inputs, summed);
  ExprList tap =
      exprs_join(c, LIST_OF(c, ExprList, place(d, 1), summed), window_taps(d, window, terms));
  terms.value = expr_mul(c, tensor_at(d, padded, window_indices(d, window, terms, channel)),
                         tensor_at(d, weight, tap));
  sum_and_add_bias(d, terms, rank(x));
}

// Here padding is what is cut from the result.
static Window transposed_window(Definition *d, Tensor x, ExprList taps) {
  Context *c = d->c;
  Window window = window_read(d, x, taps);
  ExprList extra = window_attribute(d, "output_padding", window.count, 0);
  ExprList wanted = call_shape(d, "output_shape");
  if (wanted.count == rank(x)) wanted = SLICE(wanted, 2, wanted.count);
  if (wanted.count) require_length(d, "output_shape", wanted.count, window.count);
  FOR_RANGE (i, window.count) {
    Slide *s = &window.items[i];
    const Expr *whole =
        quote(c, "(_1 - 1) * _2 + _3 + _4", s->input, s->stride, s->span, extra.items[i]);
    if (wanted.count || window_pads_to_same(d)) {
      s->output = wanted.count ? wanted.items[i] : expr_mul(c, s->input, s->stride);
      window_share_padding(d, s, quote(c, "max(_1 - _2, 0)", whole, s->output));
    } else {
      s->output = quote(c, "_1 - _2 - _3", whole, s->before, s->after);
    }
    require(
        d, quote(c, "_1 >= 0", s->output),
        format(c, "axis %d of the result would have size {}; 'pads' must leave at least 0", 2 + i),
        s->output);
  }
  return window;
}

// The input with its elements a stride apart among zeros, and the border that makes the transposed
// convolution a plain one of stride 1.
static Tensor spread_input(Definition *d, Window window, Tensor x) {
  Context *c = d->c;
  ExprList shape = SLICE(x.shape, 0, 2), at = places(d, 0, 2), present = {0};
  FOR_EACH (s, window) {
    const Expr *offset = quote(c, "_1 + _2 - (_3 - 1)", place(d, at.count), s.before, s.span);
    PUSH(c, shape, quote(c, "_1 + _2 - 1", s.output, s.span));
    PUSH(c, at, expr_floor_div(c, offset, s.stride));
    PUSH(c, present, expr_within(c, offset, expr_mul(c, s.input, s.stride)));
    PUSH(c, present, quote(c, "_1 % _2 == 0", offset, s.stride));
  }
  const Expr *value = expr_ternary(c, EXPR_CONDITIONAL, expr_all(c, present), tensor_at(d, x, at),
                                   expr_integer(c, x.value->type, 0));
  return tensor_store(d, "spread", tensor_of(shape, value));
}

static void transposed_convolution(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x"), weight = call_tensor(d, "weight");
  Window window = transposed_window(d, x, read_taps(d, x, weight));
  const Expr *groups = window_attribute(d, "group", 1, 1).items[0];
  const Expr *inputs = per_group(d, extent(weight, 0), groups), *outputs = extent(weight, 1);
  require_extent(d, "x", x, 1, extent(weight, 0));

  Tensor spread = spread_input(d, window, x);
  FOR_RANGE (i, window.count) {
    Slide *s = &window.items[i];
    s->stride = expr_index(c, 1);
    weight =
        tensor_along(d, weight, 2 + i, s->taps, quote(c, "_1 - 1 - _2", s->taps, place(d, 2 + i)));
  }
  Tensor terms = window_terms(d, window, extent(x, 0), expr_mul(c, outputs, groups), inputs);
  const Expr *channel = input_channel(d, groups, outputs, inputs, place(d, rank(x)));
  const Expr *member = expr_floor_mod(c, place(d, 1), outputs);
  ExprList tap =
      exprs_join(c, LIST_OF(c, ExprList, channel, member), window_taps(d, window, terms));
  terms.value = expr_mul(c, tensor_at(d, spread, window_indices(d, window, terms, channel)),
                         tensor_at(d, weight, tap));
  sum_and_add_bias(d, terms, rank(x));
}

#define CONVOLUTION                                                                                \
  "x: real, weight, bias=None, *, group=1, kernel_shape: ints=None, dilations: ints=None, " WINDOW

// clang-format off
const Operator convolution_operators[] = {
  {"Conv",          1, CONVOLUTION, .build = convolution},
  {"ConvTranspose", 1, CONVOLUTION ", output_padding: ints=None, output_shape: ints=None",
   .build = transposed_convolution},
  {0},
};
// clang-format on
