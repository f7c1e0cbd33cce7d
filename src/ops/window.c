// The geometry of sliding windows.
#include "ops/window.h"

#include <inttypes.h>

#include "ops/widening.h"

// Products of two such numbers cannot overflow.
enum { LARGEST_ATTRIBUTE = 1 << 24 };

ExprList window_attribute(Definition *d, const char *name, int count, int least) {
  IntegerList given = call_integers(d, name);
  if (!given.count) return exprs_repeat(d->c, expr_index(d->c, least), count);
  require_length(d, name, given.count, count);
  ExprList values = {0};
  FOR_EACH (value, given) {
    if (value < least || value > LARGEST_ATTRIBUTE)
      invalid(d, "'%s' holds %" PRId64 "; it must be from %d to %d", name, value, least,
              LARGEST_ATTRIBUTE);
    PUSH(d->c, values, expr_index(d->c, value));
  }
  return values;
}

Window window_read(Definition *d, Tensor x, ExprList taps) {
  Context *c = d->c;
  ExprList strides = window_attribute(d, "strides", taps.count, 1);
  ExprList dilations = window_attribute(d, "dilations", taps.count, 1);
  ExprList pads = window_attribute(d, "pads", 2 * taps.count, 0);
  EXPECT(c, strides.count && dilations.count && pads.count);
  if (call_has(d, "auto_pad") && !call_string_is(d, "auto_pad", "NOTSET"))
    pads = exprs_repeat(c, expr_index(c, 0), pads.count);
  Window window = {0};
  FOR_RANGE (i, taps.count) {
    require(d, quote(c, "_1 > 0", taps.items[i]), "the window has size {}; it must be positive",
            taps.items[i]);
    PUSH(c, window,
         (Slide){.input = extent(x, 2 + i),
                 .taps = taps.items[i],
                 .stride = strides.items[i],
                 .dilation = dilations.items[i],
                 .span = quote(c, "(_1 - 1) * _2 + 1", taps.items[i], dilations.items[i]),
                 .before = pads.items[i],
                 .after = pads.items[taps.count + i],
                 .overhang = expr_index(c, 0)});
  }
  return window;
}

bool window_pads_to_same(Definition *d) {
  return call_string_is(d, "auto_pad", "SAME_UPPER") || call_string_is(d, "auto_pad", "SAME_LOWER");
}

void window_share_padding(Definition *d, Slide *slide, const Expr *total) {
  Context *c = d->c;
  total = simplify(c, d->facts, total);
  const Expr *less = quote(c, "_1 // 2", total), *more = expr_sub(c, total, less);
  bool upper = call_string_is(d, "auto_pad", "SAME_UPPER");
  slide->before = upper ? less : more;
  slide->after = upper ? more : less;
}

// How much of the padded axis the windows cover.
static const Expr *covered(Context *c, const Slide *s) {
  return quote(c, "(_1 - 1) * _2 + _3", s->output, s->stride, s->span);
}

static void fit_windows(Definition *d, Slide *s, int axis) {
  Context *c = d->c;
  bool ceil = call_integer(d, "ceil_mode") && call_string_is(d, "auto_pad", "NOTSET");
  const Expr *padded = quote(c, "_1 + _2 + _3", s->before, s->input, s->after);
  const Expr *room = expr_sub(c, padded, s->span);
  if (ceil) room = quote(c, "_1 + _2 - 1", room, s->stride);
  require(d, quote(c, "_1 >= 0", room),
          format(c, "axis %d has size {} with its padding; the window needs {}", axis), padded,
          s->span);
  s->output = quote(c, "_1 // _2 + 1", room, s->stride);
  if (!ceil) return;
  // No window starts in the trailing padding.
  const Expr *starts = expr_ceil_div(c, expr_add(c, s->before, s->input), s->stride);
  s->output = simplify(c, d->facts, expr_min(c, s->output, starts));
  s->overhang = simplify(c, d->facts, quote(c, "max(_1 - _2, 0)", covered(c, s), padded));
}

Window window_slide(Definition *d, Tensor x, ExprList taps) {
  Context *c = d->c;
  Window window = window_read(d, x, taps);
  FOR_RANGE (i, window.count) {
    Slide *s = &window.items[i];
    if (window_pads_to_same(d)) {
      s->output = expr_ceil_div(c, s->input, s->stride);
      window_share_padding(d, s, quote(c, "max(_1 - _2, 0)", covered(c, s), s->input));
    } else {
      fit_windows(d, s, 2 + i);
    }
  }
  return window;
}

Tensor window_pad(Definition *d, Window window, Tensor x, const Expr *fill) {
  Context *c = d->c;
  ExprList before = exprs_repeat(c, expr_index(c, 0), 2), after = before;
  FOR_EACH (slide, window) {
    PUSH(c, before, slide.before);
    PUSH(c, after, expr_add(c, slide.after, slide.overhang));
  }
  Tensor padded = tensor_pad(d, x, before, after, fill);
  if (padded.value == x.value && LISTS_EQUAL(padded.shape, x.shape)) return x;
  // The copy has the narrow type of a widened argument, which special instructions want.
  const Expr *narrow = expr_unwiden(c, padded.value);
  if (narrow) padded.value = narrow;
  return tensor_cast(d, tensor_store(d, "padded", padded), x.value->type);
}

// Depth, height and width, and numbers beyond those.
static const char *spatial_label(Context *c, const char *prefix, int axis, int count) {
  if (count > 3) return format(c, "%ss%d", prefix, axis);
  return format(c, "%s%c", prefix, "dhw"[3 - count + axis]);
}

Tensor window_terms(Definition *d, Window window, const Expr *images, const Expr *channels,
                    const Expr *depth) {
  Context *c = d->c;
  Tensor terms = {0};
  tensor_add_axis(d, &terms, "n", images);
  tensor_add_axis(d, &terms, depth ? "m" : "c", channels);
  FOR_RANGE (i, window.count)
    tensor_add_axis(d, &terms, spatial_label(c, "", i, window.count), window.items[i].output);
  if (depth) tensor_add_axis(d, &terms, "c", depth);
  FOR_RANGE (i, window.count)
    tensor_add_axis(d, &terms, spatial_label(c, "k", i, window.count), window.items[i].taps);
  return terms;
}

ExprList window_taps(Definition *d, Window window, Tensor terms) {
  return places(d, rank(terms) - window.count, rank(terms));
}

ExprList window_indices(Definition *d, Window window, Tensor terms, const Expr *channel) {
  Context *c = d->c;
  ExprList at = LIST_OF(c, ExprList, place(d, 0), channel), taps = window_taps(d, window, terms);
  FOR_RANGE (i, window.count) {
    Slide s = window.items[i];
    PUSH(c, at,
         quote(c, "_1 * _2 + _3 * _4", place(d, 2 + i), s.stride, taps.items[i], s.dilation));
  }
  return at;
}
