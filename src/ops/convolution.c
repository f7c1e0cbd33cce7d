// Convolutions: a block that pads, a contraction, and a block that adds the bias.
#include "ops/window.h"

ExprList convolution_taps(Definition *d, Tensor x, Tensor weight) {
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

static Tensor sum_terms(Definition *d, Tensor terms, int kept) {
  Tensor sums = tensor_fold(d, "conv", EXPR_ADD, terms, kept);
  sums.labels = SLICE(terms.labels, 0, kept);
  return sums;
}

// The sums, for groups of `outputs` channels each.
static Tensor convolve(Definition *d, Window window, Tensor x, Tensor weight, const Expr *groups,
                       const Expr *outputs, const Expr *fill) {
  Context *c = d->c;
  Tensor padded = window_pad(d, window, x, fill);
  Tensor terms = window_terms(d, window, extent(x, 0), extent(weight, 0), extent(weight, 1));
  const Expr *summed = place(d, rank(x)), *channel = summed;
  if (!expr_is(groups, 1))
    channel = quote(c, "_1 // _2 * _3 + _4", place(d, 1), outputs, extent(weight, 1), summed);
  ExprList tap =
      exprs_join(c, LIST_OF(c, ExprList, place(d, 1), summed), window_taps(d, window, terms));
  terms.value = expr_mul(c, tensor_at(d, padded, window_indices(d, window, terms, channel)),
                         tensor_at(d, weight, tap));
  return sum_terms(d, terms, rank(x));
}

const Expr *convolution_group_outputs(Definition *d, Tensor x, Tensor weight) {
  Context *c = d->c;
  const Expr *groups = window_attribute(d, "group", 1, 1).items[0];
  const Expr *outputs = per_group(d, extent(weight, 0), groups);
  const Expr *expected = expr_mul(c, extent(weight, 1), groups);
  require_equal(d, extent(x, 1), expected,
                (Message){"the input has {} channels; the weights are for {}",
                          LIST_OF(c, ExprList, extent(x, 1), expected)});
  return outputs;
}

Tensor convolution_sums(Definition *d, Tensor x, Tensor weight, const Expr *fill) {
  Window window = window_slide(d, x, convolution_taps(d, x, weight));
  const Expr *outputs = convolution_group_outputs(d, x, weight);
  const Expr *groups = window_attribute(d, "group", 1, 1).items[0];
  return convolve(d, window, x, weight, groups, outputs, fill);
}

static void convolution(Definition *d) {
  Tensor x = call_tensor(d, "x");
  Tensor y = convolution_sums(d, x, call_tensor(d, "weight"), expr_integer(d->c, x.value->type, 0));
  convolution_yield(d, y, y.labels);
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

// Results that lie a stride apart meet the same taps, so each such phase is a plain convolution of
// stride 1. This is its window, over the positions (result + padding) // stride that are not cut.
static Window phase_window(Definition *d, Window transposed) {
  Context *c = d->c;
  Window window = {0};
  FOR_EACH (s, transposed) {
    const Expr *one = expr_index(c, 1), *first = expr_floor_div(c, s.before, s.stride);
    Slide phase = {.input = s.input, .stride = one, .overhang = expr_index(c, 0)};
    phase.taps = s.stride == one ? s.taps : expr_ceil_div(c, s.span, s.stride);
    phase.dilation = s.stride == one ? s.dilation : one;
    phase.span = quote(c, "(_1 - 1) * _2 + 1", phase.taps, phase.dilation);
    phase.output =
        expr_ceil_div(c, quote(c, "_1 + _2 % _3", s.output, s.before, s.stride), s.stride);
    phase.before = quote(c, "_1 - 1 - _2", phase.span, first);
    phase.after = quote(c, "_1 + _2 - _3", phase.output, first, s.input);
    PUSH(c, window, phase);
  }
  return window;
}

// The weights of all phases, as those of one convolution. Its channels count the groups, then the
// phases, and then the members of a group. A phase with fewer taps than the others gets zeros.
static Tensor phase_weights(Definition *d, Window transposed, Window phases, Tensor weight,
                            ExprList channels) {
  Context *c = d->c;
  EXPECT(c, channels.count > 0);
  const Expr *inputs = expr_floor_div(c, extent(weight, 0), channels.items[0]);
  ExprList shape = LIST_OF(c, ExprList, expr_product(c, channels), inputs), digits = {0};
  FOR_RANGE (i, channels.count)
    PUSH(c, digits,
         quote(c, "_1 // _2 % _3", place(d, 0),
               expr_product(c, SLICE(channels, i + 1, channels.count)), channels.items[i]));
  const Expr *input = quote(c, "_1 * _2 + _3", digits.items[0], inputs, place(d, 1));
  ExprList at = LIST_OF(c, ExprList, input, LAST(digits)), present = {0};
  FOR_RANGE (i, phases.count) {
    Slide s = transposed.items[i], phase = phases.items[i];
    const Expr *offset = quote(c, "_1 + (_2 - 1 - _3) * _4 * _5", digits.items[1 + i], phase.taps,
                               place(d, 2 + i), phase.dilation, s.stride);
    PUSH(c, shape, phase.taps);
    PUSH(c, at, expr_floor_div(c, offset, s.dilation));
    PUSH(c, present, quote(c, "_1 < _2 and _1 % _3 == 0", offset, s.span, s.dilation));
  }
  const Expr *value =
      expr_ternary(c, EXPR_CONDITIONAL, expr_all(c, present), tensor_at(d, weight, at),
                   expr_integer(c, weight.value->type, 0));
  return tensor_of(shape, value);
}

// Where the results along one spatial axis lie, counted from the first position's first phase.
static const Expr *phase_offset(Definition *d, Slide s, int axis) {
  return quote(d->c, "_1 + _2 % _3", place(d, axis), s.before, s.stride);
}

// A group of one channel has too few phases to fill a vector. So each result sums its own phase's
// taps, and vectors run across the groups.
static Tensor convolve_depthwise(Definition *d, Window transposed, Window phases, Tensor x,
                                 Tensor weight) {
  Context *c = d->c;
  const Expr *count = expr_index(c, 1);
  FOR_EACH (s, transposed) count = expr_mul(c, count, s.stride);
  ExprList shape = exprs_with(c, exprs_with(c, weight.shape, 0, extent(x, 1)), 1, count);
  IntegerList channels_last = axes_between(c, 1, rank(x));
  PUSH(c, channels_last, 0);
  weight = tensor_transpose(d, tensor_reshape(d, weight, shape), channels_last);
  weight = tensor_store(d, "filters", weight);

  Tensor padded = window_pad(d, phases, x, expr_integer(c, x.value->type, 0));
  Window window = LIST_COPY(c, phases);
  FOR_RANGE (i, window.count) window.items[i].output = transposed.items[i].output;
  Tensor terms = window_terms(d, window, extent(x, 0), extent(x, 1), NULL);
  ExprList taps = window_taps(d, window, terms), at = places(d, 0, 2);
  const Expr *phase = expr_index(c, 0);
  FOR_RANGE (i, window.count) {
    const Expr *offset = phase_offset(d, transposed.items[i], 2 + i);
    const Expr *stride = transposed.items[i].stride;
    phase = quote(c, "_1 * _2 + _3 % _2", phase, stride, offset);
    PUSH(c, at,
         quote(c, "_1 // _2 + _3 * _4", offset, stride, taps.items[i], window.items[i].dilation));
  }
  ExprList tap = exprs_join(c, LIST_OF(c, ExprList, phase), taps);
  PUSH(c, tap, place(d, 1));
  terms.value = expr_mul(c, tensor_at(d, padded, at), tensor_at(d, weight, tap));
  return sum_terms(d, terms, rank(x));
}

// Each result from its phase. With the phases on axes of their own, which is only a view, the
// result's channels are seen to be the ones that lie side by side.
static Tensor interleave_phases(Definition *d, Window transposed, Tensor sums, ExprList channels) {
  Context *c = d->c;
  ExprList shape = exprs_join(c, SLICE(sums.shape, 0, 1), channels);
  shape = exprs_join(c, shape, SLICE(sums.shape, 2, rank(sums)));
  Tensor phases = tensor_store(d, "phases", tensor_reshape(d, sums, shape));
  const Expr *members = LAST(channels), *member = place(d, 1), *group = expr_index(c, 0);
  if (!expr_is(channels.items[0], 1)) {
    group = expr_floor_div(c, member, members);
    member = expr_floor_mod(c, member, members);
  }
  ExprList at = LIST_OF(c, ExprList, place(d, 0), group), positions = LIST_OF(c, ExprList, member);
  shape = LIST_OF(c, ExprList, extent(sums, 0), expr_mul(c, channels.items[0], members));
  FOR_EACH (s, transposed) {
    const Expr *offset = phase_offset(d, s, shape.count);
    PUSH(c, shape, s.output);
    PUSH(c, at, expr_floor_mod(c, offset, s.stride));
    PUSH(c, positions, expr_floor_div(c, offset, s.stride));
  }
  return tensor_view(d, phases, shape, exprs_join(c, at, positions));
}

static void transposed_convolution(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x"), weight = call_tensor(d, "weight");
  Window window = transposed_window(d, x, convolution_taps(d, x, weight));
  const Expr *groups = window_attribute(d, "group", 1, 1).items[0];
  per_group(d, extent(weight, 0), groups);
  require_extent(d, "x", x, 1, extent(weight, 0));

  ExprList channels = LIST_OF(c, ExprList, groups);
  FOR_EACH (s, window) PUSH(c, channels, s.stride);
  bool has_phases = expr_product(c, channels) != groups;
  PUSH(c, channels, extent(weight, 1));
  Window phases = phase_window(d, window);
  Tensor filters = phase_weights(d, window, phases, weight, channels);
  bool depthwise = groups == extent(weight, 0) && expr_is(extent(weight, 1), 1);
  const Expr *outputs = expr_product(c, SLICE(channels, 1, channels.count));
  Tensor y = depthwise && has_phases ? convolve_depthwise(d, window, phases, x, filters)
                                     : convolve(d, phases, x, tensor_store(d, "filters", filters),
                                                groups, outputs, expr_integer(c, x.value->type, 0));
  convolution_yield(d, has_phases && !depthwise ? interleave_phases(d, window, y, channels) : y,
                    y.labels);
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
